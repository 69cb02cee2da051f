"""A bench from start to end: each text on each idle engine, and then the streams.

Machines drift, so each text goes to every engine before the next one does, and the order turns with each run.
An engine that cannot go on drops out and leaves the others to finish. Each has an equal share of a budget.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

import anyio

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Speak
from agentsim.errors import CannotRun
from agentsim.planning.bench.config import BenchConfig, BenchEngine
from agentsim.planning.bench.streams import Streams, play_streams, streams_seconds
from agentsim.planning.executor import Budget
from agentsim.records.facts import EngineFacts, Sample
from agentsim.records.warnings import RunWarning
from agentsim.reports.wording import format_eta
from agentsim.runtime.clocks import on_virtual_clock, on_wall_clock
from agentsim.runtime.interrupts import interruptible
from agentsim.runtime.sampler import Sampler
from agentsim.runtime.timed_request import TimedRequest, time_request
from agentsim.stages.stage import Stage

_RECORDED_CHARACTERS = 200  # the text nearest to this length is kept, to listen to
_PATIENCE = 60.0  # seconds for a text, plus one for each character
_SHORTEST_STREAMS = 5.0  # seconds that a budget may cut their scoring to


@dataclass
class Findings:
    """About one engine."""

    engine: BenchEngine
    facts: EngineFacts | None = None  # once it has loaded
    error: str | None = None  # why it could not start, or not go on
    trials: dict[str, list[TimedRequest]] = field(default_factory=dict)  # by text
    failures: dict[str, str] = field(default_factory=dict)  # by text; one that has failed has no trials
    streams: list[Streams] = field(default_factory=list)
    recording: list[Audio] = field(default_factory=list)
    warnings: list[RunWarning] = field(default_factory=list)
    seconds_per_char: float = 0.0  # in its latest trial
    spent: float = 0.0  # seconds on loading and on texts
    warmed: dict[str, float] = field(default_factory=dict)  # the seconds that each text took in the warm-up
    hurried: bool = False  # the budget left some of its work undone


class Bench:
    """Filled in as it goes, so that an interrupted one holds whatever was reached."""

    def __init__(
        self,
        engines: Sequence[BenchEngine],
        config: BenchConfig,
        say: Callable[[str], None],
        budget: Budget | None = None,
    ) -> None:
        self.config, self.findings, self._say = config, [Findings(engine) for engine in engines], say
        self.samples: list[Sample] = []  # timed from the first trial
        self.interrupted = False
        self._on_wall_clock = any(engine.setup.on_wall_clock for engine in engines)
        self._stages: dict[str, Stage] = {}
        self._budget = (budget if self._on_wall_clock else None) or Budget()  # a prediction takes no time
        self._share = math.inf  # the seconds that each engine has for its texts

    def measure(self) -> None:
        for one in self.findings:
            try:
                one.engine.setup.stack.prepare()
            except CannotRun as error:
                self._drop(one, str(error))
        self._share = self._budget.share(len(self._still_in) * (2 if self.config.streams else 1)).seconds
        (on_wall_clock if self._on_wall_clock else on_virtual_clock)(self._time_texts)
        try:
            for place, count in enumerate(self.config.streams):
                for turn, one in enumerate(engines := self._still_in):
                    # A budget goes to the fewest streams first, and to all engines alike.
                    runs_left = len(engines) * (len(self.config.streams) - place) - turn
                    if not self.interrupted:
                        self._play_streams(one, count, runs_left, len(engines) - turn)
        except KeyboardInterrupt:  # between two runs; each catches its own
            self.interrupted = True

    @property
    def _still_in(self) -> list[Findings]:
        return [one for one in self.findings if one.error is None]

    async def _time_texts(self) -> None:
        with interruptible() as interrupt:
            interrupt.deadline = anyio.current_time() + self._budget.left
            async with AsyncExitStack() as loaded:
                for one in self._still_in:
                    began = time.monotonic()
                    await self._load(one, loaded)
                    one.spent += time.monotonic() - began
                engines = [stage.engine for stage in self._stages.values()]
                sampler = Sampler(engines) if any(engine.pids() for engine in engines) else None
                began = anyio.current_time()
                # Run 0 is the warm-up. It has every text, since engines allocate and tune for each new size.
                for run in range(self.config.runs + 1):
                    for index, text in enumerate(self.config.texts):
                        self._announce(run, index)
                        order = self._still_in
                        for turn in range(len(order)):
                            await self._time_text(order[(run + turn) % len(order)], text, run)
                        if sampler:
                            self.samples.append(sampler.take(anyio.current_time() - began))
        self.interrupted = interrupt.cancel_called and not self._budget.spent
        for one in self._still_in:
            one.hurried |= self._budget.spent
            if one.hurried and not one.trials:
                self._drop(one, "its share of the budget was too short to time one text; raise --budget")

    async def _load(self, one: Findings, loaded: AsyncExitStack) -> None:
        self._say(f"Loading {one.engine.name}")
        stack = one.engine.setup.stack
        try:
            engine = await loaded.enter_async_context(stack.specs["tts", one.engine.name].open(stack.duty))
        except CannotRun as error:
            self._drop(one, str(error))
        else:
            one.facts, one.warnings, self._stages[one.engine.name] = (
                engine.facts,
                engine.warnings,
                Stage(engine),
            )

    async def _time_text(self, one: Findings, text: str, run: int) -> None:
        if text in one.failures:
            return
        if not self._has_time(one, text, run):
            one.hurried = True
            return
        recording: list[Audio] = []
        trial = await self._try(one, text, run, recording)
        one.spent += trial.timing.running
        one.warmed.setdefault(text, trial.timing.running)
        if trial.error is None:
            one.seconds_per_char = trial.timing.running / len(text)
            if text == self.config.text_nearest(_RECORDED_CHARACTERS):
                one.recording = recording
            if run:
                one.trials.setdefault(text, []).append(trial)
            return
        one.failures[text] = trial.error
        one.trials.pop(text, None)  # those that got through would flatter it
        # An unscored trial, so that no later one meets cancelled work or a worker that is starting again.
        if not (others := [other for other in self.config.texts if other not in one.failures]):
            self._drop(one, f"it failed on every text: {trial.error}")
        elif error := (await self._try(one, others[0], 0)).error:
            self._drop(one, f"it keeps failing: {error}")

    def _has_time(self, one: Findings, text: str, run: int) -> bool:
        """A text is warmed up only if that leaves time to score it, and those before it, once."""
        if run:
            return text in one.warmed and (run == 1 or one.spent + one.warmed[text] <= self._share)
        needed = sum(one.warmed.values()) + 2 * len(text) * one.seconds_per_char
        return one.spent + needed <= self._share

    async def _try(
        self, one: Findings, text: str, call: int, recording: list[Audio] | None = None
    ) -> TimedRequest:
        trial = await time_request(
            self._stages[one.engine.name], Speak(call, text), _PATIENCE + len(text), recording
        )
        trial.error = trial.error or (None if trial.chunks else "no audio came")
        return trial

    def _play_streams(self, one: Findings, count: int, runs_left: int, engines_left: int) -> None:
        config = self.config
        overhead = streams_seconds(config, count, one.seconds_per_char) - config.duration
        if (share := self._budget.share(runs_left).seconds - overhead) < config.duration:
            one.hurried = True
            config = replace(config, duration=min(config.duration, max(share, _SHORTEST_STREAMS)))
            needed = streams_seconds(config, count, one.seconds_per_char)
            if needed > self._budget.share(engines_left).seconds:
                return
        self._say(f"{one.engine.name} at concurrency {count}{self._time_left(0)}")
        try:
            streams, warnings = play_streams(one.engine, config, count, one.seconds_per_char)
        except CannotRun as error:
            self._drop(one, str(error))
        else:
            one.streams.append(streams)
            one.warnings += warnings

    def _drop(self, one: Findings, reason: str) -> None:
        one.error = reason.removeprefix(f"{one.engine.name}: ")
        self._say(f"Leaving out {one.engine.name}: {one.error}")

    def _announce(self, run: int, index: int) -> None:
        """The longer half of the texts is most of the wait, so the first estimate comes before it."""
        texts, runs = self.config.texts, self.config.runs
        left = self._time_left(sum(map(len, texts[index:])) + (runs - run) * sum(map(len, texts)))
        if self._still_in and not index:
            self._say(f"Run {run} of {runs}{left}" if run else "Warming up")
        elif left and not run and index == len(texts) // 2:
            self._say(f"Still warming up{left}")

    def _time_left(self, characters: int) -> str:
        seconds = 0.0
        for one in self._still_in:
            if one.engine.setup.on_wall_clock:
                counts = self.config.streams[len(one.streams) :]
                seconds += sum(streams_seconds(self.config, count, one.seconds_per_char) for count in counts)
            seconds += characters * one.seconds_per_char
        seconds = min(seconds, self._budget.left)
        return f", about {format_eta(seconds)} to go" if self._on_wall_clock and seconds > 0 else ""
