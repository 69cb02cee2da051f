"""The pipeline as an agent: its stages, the framework around them, and the line that each call gets."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count, repeat

from agentsim.agents.line import Line, ReplyListener
from agentsim.audio.clips import Audio
from agentsim.engines.modelled.devices import Host
from agentsim.engines.stack import Stack
from agentsim.pipeline.turn import AgentTurn, CallContext, History
from agentsim.scenarios.calls import Call, stream
from agentsim.scenarios.schema import Scenario
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.stages.router import Router
from agentsim.stages.stage import Stage

# The framework's own time in a turn, which queues as in M/M/1. Pipecat took this much longer than its waits.
_OWN_SECONDS = 0.025


class Framework:
    """It moves every call's audio and listens to it, which takes a steady part of a core for each."""

    def __init__(self, rules: TurnTaking, host: Host) -> None:
        self._cores_per_call, self._host, self._never = rules.framework.cores_per_call, host, rules.timeout
        self._most_calls = min(rules.framework.calls_in_processes, rules.framework.calls_on(host.cores))
        self._calls = 0
        self.lag = 0.0  # how late it is to notice that a caller has finished

    def count_calls(self, change: int) -> None:
        """Audio keeps coming however late it is, so a framework that is overrun answers nobody."""
        self._calls += change
        self._host.reserve(self._calls * self._cores_per_call)
        others = max(0, self._calls - 1) / self._most_calls  # the presets' waits were timed with one call
        overrun = self._calls > self._most_calls
        self.lag = self._never if overrun else _OWN_SECONDS * others / (1 - others)


def endpointings(scenario: Scenario, call: int) -> Iterator[float]:
    """Gives the quiet that confirms each turn of a call. The seed alone chooses which get the long wait."""
    rules, long = scenario.turn_taking, scenario.turn_taking.long_wait
    usual = max(rules.endpointing, rules.transcript_wait)
    if not long.share or call < 0:  # a baseline is of the usual turn
        return repeat(usual)
    random = stream(scenario.seed, call, "long wait")
    return (max(usual, long.endpointing) if random.random() < long.share else usual for _ in count())


@dataclass(frozen=True)
class Pipeline:
    scenario: Scenario
    asr: Stage | None
    llm: Stage | None
    tts: Router
    framework: Framework

    @cached_property
    def stages(self) -> list[Stage]:
        return [stage for stage in (self.asr, self.llm, *self.tts.stages.values()) if stage]

    @asynccontextmanager
    async def dial(self, call: Call) -> AsyncIterator[Line]:
        history = History(self.scenario.calls.system_prompt)
        self.framework.count_calls(+1)
        try:
            async with asyncio.TaskGroup() as tasks:  # unlike anyio's, its tasks can be cancelled one by one
                context = CallContext(self.scenario, self.asr, self.llm, self.tts, call, history, tasks)
                yield (line := _PipelineLine(context, self.framework))
                line.give_up()
        finally:
            self.framework.count_calls(-1)
            for stage in self.stages:
                stage.end_call(call.number)

    async def wait_until_idle(self) -> None:
        for stage in self.stages:
            await stage.wait_until_idle()


class _PipelineLine:
    """Each thing that the caller says begins a turn, and interrupts the one before."""

    def __init__(self, context: CallContext, framework: Framework) -> None:
        self._context, self._framework = context, framework
        self._detection = context.scenario.turn_taking.barge_in.detection
        self._endpointings = endpointings(context.scenario, context.call.number)
        self._scripts = iter(context.call.turns)
        self._turn: AgentTurn | None = None

    def greet(self, listener: ReplyListener, at: float) -> None:
        self._turn = turn = AgentTurn(self._context, listener)
        turn.start(turn.greet, self._context.call.greeting or "", at)

    def say(self, speech: Audio, at: float, listener: ReplyListener | None) -> None:
        if self._turn:
            self._turn.interrupt(at + min(self._detection, speech.seconds))
        if listener:
            self._turn = turn = AgentTurn(self._context, listener)
            turn.start(
                turn.answer, next(self._scripts), speech, at + self._framework.lag, next(self._endpointings)
            )

    def give_up(self) -> None:
        if self._turn:
            self._turn.wind_up()


@asynccontextmanager
async def open_pipeline(scenario: Scenario, stack: Stack) -> AsyncIterator[Pipeline]:
    """Loads the engines, and renders the cache's phrases."""
    router, front = Router(scenario), dict[str, Stage]()
    if stack.renderer:
        async with stack.specs["tts", stack.renderer].open(stack.duty) as engine:
            await router.render_phrases(stack.renderer, Stage(engine))
    async with AsyncExitStack() as engines:
        for (stage_name, name), plan in stack.live.items():
            stage = Stage(await engines.enter_async_context(plan.open(stack.duty)), name in stack.per_call)
            if stage_name == "tts":
                router.stages[name] = stage
                await router.render_phrases(name, stage)
            else:
                front[stage_name] = stage
        framework = Framework(scenario.turn_taking, stack.hardware.host)
        yield Pipeline(scenario, front.get("asr"), front.get("llm"), router, framework)
