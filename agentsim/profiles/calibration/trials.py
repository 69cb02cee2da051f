"""Times real engines' requests alone, in batches, and beside each other."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import anyio

from agentsim.callers.call import Speech
from agentsim.engines.interface import Generate, Message, Request, Transcribe, opening
from agentsim.errors import CannotRun
from agentsim.runtime.timed_request import TimedRequest, at_sizes, requests_by_call, time_request
from agentsim.scenarios.schema import Scenario
from agentsim.scenarios.slots import filled, shared_part
from agentsim.stages.stage import Stage

BATCH_SCRIPT = "We will send it out to you by the end of the week"
_GOLDEN = (5**0.5 - 1) / 2
_PATIENCE = 300  # seconds for one request

Asked = tuple[Request, Request | None]  # and the one before it in its call


@dataclass(frozen=True)
class Mix:
    """Holds an engine's trials while `loops` requests ran without pause on each engine, itself included."""

    loops: Mapping[str, int]
    trials: list[TimedRequest]
    alone: list[TimedRequest]  # of the same round, which show how fast the machine was just then


@dataclass
class Timings:
    """Holds all that was seen of one engine."""

    shared_prompt: str = ""
    rounds: list[list[TimedRequest]] = field(default_factory=list)  # the trials alone
    extremes: list[TimedRequest] = field(default_factory=list)  # the smallest and the largest, also alone
    live: list[TimedRequest] = field(default_factory=list)  # an ASR's, sent as they were spoken
    batches: dict[int, list[float]] = field(default_factory=dict)  # seconds per step, by batch size
    mixes: list[Mix] = field(default_factory=list)
    memory_mb: float = 0.0  # of one replica at its peak
    memory_per_token_mb: float = 0.0

    @property
    def alone(self) -> list[TimedRequest]:
        return [*self.extremes, *itertools.chain.from_iterable(self.rounds)]


class TimedEngine:
    """Gives an engine under calibration an endless supply of the scenario's requests."""

    _numbers = itertools.count()

    def __init__(self, stage: Stage, name: str, scenario: Scenario, speech: Speech) -> None:
        self.stage, self.facts, self._scenario = stage, replace(stage.engine.facts, name=name), scenario
        self.speech, self.timings = speech, Timings(shared_part(scenario.calls.system_prompt))
        calls = requests_by_call(scenario, speech)[self.facts.stage]
        self._smallest, self._largest = at_sizes(calls, 0, 1)
        if self.facts.stage != "llm":
            # Steps of the golden ratio cover the sizes evenly, however few trials there is time for.
            # Each is a call of its own, so that loops side by side send different ones.
            fractions = [step * _GOLDEN % 1 for step in range(1, 1 + sum(map(len, calls)))]
            calls = [[request] for request in at_sizes(calls, *fractions)]
        self._calls = itertools.cycle(calls)
        self._alone = self._requests()
        self._loops: dict[int, Iterator[Asked]] = defaultdict(self._requests)

    async def run_extremes(self) -> None:
        """Times the extreme sizes. The largest goes first untimed, as a library allocates for it."""
        trials = []
        for request in (self._largest, self._smallest, self._largest):
            number = next(self._numbers)
            trials.append(await self._try(self._in_call(request, number, 0)))
            self.stage.end_call(number)
        self.timings.extremes = trials[1:]

    async def run_alone(self) -> None:
        self.timings.rounds[-1].append(await self._try(*next(self._alone)))

    async def run_live(self) -> None:
        """Sends speech at its own pace, timed from when the transcript is asked for."""
        request, _ = next(self._alone)
        assert isinstance(request, Transcribe)
        begins = anyio.current_time()
        asked = begins + request.audio.seconds + self._scenario.turn_taking.asr_waits
        self.timings.live.append(await self._try(replace(request, live=(begins, asked)), queued=asked))

    async def run_batch(self, size: int) -> None:
        """Times the steps in which every one of `size` replies is past its prompt and not yet done."""
        size_in_all = size * self.facts.replicas  # calls are dealt evenly to replicas
        requests = [
            Generate(next(self._numbers), (Message("user", "Yes"),), BATCH_SCRIPT) for _ in range(size_in_all)
        ]
        arrivals: list[list[float]] = [[] for _ in requests]

        async def reply(request: Generate, times: list[float]) -> None:
            times += [at for at, _ in (await self._try(request)).chunks]

        async with anyio.create_task_group() as replies:
            for request, times in zip(requests, arrivals, strict=True):
                replies.start_soon(reply, request, times)
        for request in requests:
            self.stage.end_call(request.call)
        own = arrivals[:: self.facts.replicas]
        steady = [at for at in max(own) if at <= min(times[-1] for times in own)]
        if len(steady) > 2:
            self.timings.batches.setdefault(size, []).append((steady[-1] - steady[0]) / (len(steady) - 1))

    @property
    def stagger(self) -> float:
        """Gives the span over which a server's loops begin. In lockstep they would share every batch."""
        return self.timings.rounds[-1][-1].timing.running if self.facts.server else 0.0

    async def keep_busy(self, loop: int, trials: list[TimedRequest], counted_from: float) -> None:
        await anyio.sleep(loop * _GOLDEN % 1 * self.stagger)
        for asked in self._loops[loop]:
            trial = await self._try(*asked)
            if trial.timing.queued >= counted_from:
                trials.append(trial)

    def _requests(self) -> Iterator[Asked]:
        """Yields whole calls in order, so that an LLM finds in its KV cache what it would in a run."""
        for requests in self._calls:
            number = next(self._numbers)
            own = [self._in_call(request, number, turn) for turn, request in enumerate(requests)]
            yield from zip(own, [None, *own], strict=False)
            self.stage.end_call(number)

    def _in_call(self, request: Request, call: int, turn: int) -> Request:
        """A system prompt that changes is filled anew, or a server would find it in its cache."""
        if not isinstance(request, Generate):
            return replace(request, call=call)
        system = opening(filled(self._scenario.calls.system_prompt, call, turn))
        return replace(request, call=call, messages=(*system, *request.messages[len(system) :]))

    async def _try(
        self, request: Request, previous: Request | None = None, queued: float | None = None
    ) -> TimedRequest:
        trial = await time_request(self.stage, request, _PATIENCE, queued=queued)
        if trial.error is not None:
            raise CannotRun(f"calibration stopped, since a request failed: {self.facts.name}: {trial.error}")
        return replace(trial, previous=previous)


async def run_mix(loops: Mapping[TimedEngine, int], seconds: float) -> None:
    """Keeps all of them busy, and counts only the requests that ran their whole course under that load."""
    trials: dict[TimedEngine, list[TimedRequest]] = {engine: [] for engine in loops}
    all_begun = anyio.current_time() + max(engine.stagger for engine in loops)
    async with anyio.create_task_group() as load:
        for engine, count in loops.items():
            for loop in range(count):
                load.start_soon(engine.keep_busy, loop, trials[engine], all_begun)
        await anyio.sleep(seconds)
        while any(len(trials[engine]) < count for engine, count in loops.items()):
            await anyio.sleep(0.05)
        load.cancel_scope.cancel()
    by_name = {engine.facts.name: count for engine, count in loops.items()}
    for engine in loops:
        await engine.stage.wait_until_idle()
        engine.timings.mixes.append(Mix(by_name, trials[engine], engine.timings.rounds[-1]))
