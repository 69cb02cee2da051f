"""Times each text on each idle engine. An engine that cannot go on drops out, and the others finish.

Machines drift, so each text goes to every engine before the next one does, and the order turns with each run.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import product

import anyio

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Speak
from agentsim.errors import CannotRun
from agentsim.planning.bench.config import BenchConfig
from agentsim.planning.executor import BUDGET_SPENT, RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.records.facts import Sample
from agentsim.reports.wording import format_eta
from agentsim.runtime.clocks import interruptible
from agentsim.runtime.sampler import Sampler
from agentsim.runtime.timed_request import TimedRequest, time_request
from agentsim.stages.stage import Stage

_RECORDED_CHARACTERS = 200  # the text nearest to this length is kept, to listen to
_TIMEOUT = 60.0  # seconds for a text, plus one for each character


@dataclass
class EngineTimings:
    """It is filled in as the engine speaks, so that a bench that is stopped has whatever was reached."""

    experiment: Experiment
    stage: Stage | None = None  # once it has loaded
    error: str | None = None  # why it could not start, or not go on
    trials: dict[str, list[TimedRequest]] = field(default_factory=dict)  # by text
    failures: dict[str, str] = field(default_factory=dict)  # by text; one that has failed has no trials
    recording: list[Audio] = field(default_factory=list)
    warm_ups: dict[str, float] = field(default_factory=dict)  # by text, in seconds
    spent: float = 0.0  # seconds on texts

    @property
    def name(self) -> str:
        return self.experiment.scenario.tts.engine

    @property
    def seconds_per_char(self) -> float:
        return sum(self.warm_ups.values()) / (sum(map(len, self.warm_ups)) or 1)

    def drop(self, reason: object, executor: RunExecutor) -> None:
        self.error = str(reason).removeprefix(f"{self.name}: ")
        executor.say(f"Leaving out {self.name}: {self.error}")

    def has_time(self, text: str, run: int, share: float) -> bool:
        """A text is warmed up only if that leaves time to score it, and those before it, once."""
        if run:
            return text in self.warm_ups and (run == 1 or self.spent + self.warm_ups[text] <= share)
        return self.spent + sum(self.warm_ups.values()) + 2 * len(text) * self.seconds_per_char <= share


async def time_texts(
    executor: RunExecutor, engines: Sequence[EngineTimings], config: BenchConfig, samples: list[Sample]
) -> None:
    """Loads the engines together, and adds a sample of the machine after each text."""
    with interruptible() as interrupt:
        interrupt.deadline = anyio.current_time() + executor.budget.left
        async with AsyncExitStack() as loaded:
            for engine in engines:
                executor.say(f"Loading {engine.name}")
                try:
                    (stack := engine.experiment.setup().stack).prepare()
                    opened = stack.specs["tts", engine.name].open(stack.duty)
                    engine.stage = Stage(await loaded.enter_async_context(opened))
                except CannotRun as error:
                    engine.drop(error, executor)
            running = [engine.stage.engine for engine in engines if engine.stage]
            sampler = Sampler(running) if any(engine.pids() for engine in running) else None
            # The streams have a share for each engine too.
            share = executor.share(len(running) * (2 if config.streams else 1)).budget.seconds
            began = anyio.current_time()
            # Run 0 is the warm-up. It has every text, since engines allocate and tune for each new size.
            for run, (place, text) in product(range(config.runs + 1), enumerate(config.texts)):
                order = [engine for engine in engines if not engine.error]
                if order and not place:
                    executor.say(_announcement(executor, order, config, run))
                executor.show_progress(f"{len(text):,} characters", run / (config.runs + 1))
                for turn in range(len(order)):
                    engine = order[(run + turn) % len(order)]
                    if text in engine.failures:
                        continue
                    if engine.has_time(text, run, share):
                        await _time_text(executor, engine, config, text, run)
                    else:
                        executor.endings[BUDGET_SPENT] = None
                if sampler:
                    samples.append(sampler.take(anyio.current_time() - began))
    if interrupt.cancel_called and not executor.budget.spent:
        executor.interrupted.set()


async def _time_text(
    executor: RunExecutor, engine: EngineTimings, config: BenchConfig, text: str, run: int
) -> None:
    recording: list[Audio] = []
    trial = await _speak(engine, Speak(run, text), recording)
    if trial.error is None:
        engine.warm_ups.setdefault(text, trial.timing.running)
        if text == config.text_nearest(_RECORDED_CHARACTERS):
            engine.recording = recording
        if run:
            engine.trials.setdefault(text, []).append(trial)
        return
    engine.failures[text] = trial.error
    engine.trials.pop(text, None)  # those that got through would flatter it
    # An unscored trial follows, so that no later one meets cancelled work or a worker that is starting again.
    if not (others := [other for other in config.texts if other not in engine.failures]):
        engine.drop(f"it failed on every text: {trial.error}", executor)
    elif error := (await _speak(engine, Speak(0, others[0]), [])).error:
        engine.drop(f"it keeps failing: {error}", executor)


async def _speak(engine: EngineTimings, request: Speak, recording: list[Audio]) -> TimedRequest:
    assert engine.stage
    trial = await time_request(engine.stage, request, _TIMEOUT + len(request.text), recording)
    trial.error = trial.error or (None if trial.chunks else "no audio came")
    engine.spent += trial.timing.running
    return trial


def _announcement(executor: RunExecutor, engines: list[EngineTimings], config: BenchConfig, run: int) -> str:
    a_run = sum(sum(engine.warm_ups.values()) for engine in engines if engine.experiment.on_wall_clock)
    left = min(a_run * (config.runs + 1 - run), executor.budget.left)
    wait = f", about {format_eta(left)} to go{' before the streams' * bool(config.streams)}" * (left > 0)
    return f"Run {run} of {config.runs}{wait}" if run else "Warming up"
