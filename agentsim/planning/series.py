"""The runs of one plan. They share a budget, a folder, their baselines and the processes that play them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import TypeVar

from agentsim.errors import BadInput
from agentsim.planning.study import Study
from agentsim.planning.trial import Outcome, Trial
from agentsim.planning.workers import Cores, Workers
from agentsim.readers.document import Document
from agentsim.records.folders import SAMPLE
from agentsim.records.run import Baseline
from agentsim.records.warnings import RunWarning
from agentsim.reports.offered import offered_load
from agentsim.results.judge import times_longer
from agentsim.results.model import Result
from agentsim.scenarios.checking import check
from agentsim.scenarios.units import PositiveSeconds

Item = TypeVar("Item")

MAX_TURNS = 100_000  # that --until-decided lengthens a run to
SEARCH_TURNS = 40_000  # and that a search does unasked

_FEWEST_TURNS = 50  # that a run too short to have scored any is lengthened from
_REDRAW_SECONDS = 0.2


class OutOfTime(Exception):
    """The budget ended before the run did."""


@dataclass(frozen=True)
class Budget:
    """Wall time, from when this was made."""

    seconds: float = math.inf
    _began: float = field(default_factory=time.monotonic)

    @classmethod
    def read(cls, written: str | None, label: str = "--budget") -> "Budget":
        """Such as "5m". None has no end. Raises BadInput."""
        if written is None:
            return cls()
        return cls(check(PositiveSeconds, written, Document.scalar(written, label).origin))

    @property
    def left(self) -> float:
        return self.seconds - (time.monotonic() - self._began)

    @property
    def spent(self) -> bool:
        return self.left <= 0

    def share(self, among: float) -> "Budget":
        """Of what is left. Time that it does not use goes to the later shares."""
        return Budget(self.left / max(1, among))


@dataclass
class Series:
    budget: Budget = field(default_factory=Budget)
    say: Callable[[str], None] = lambda line: None
    show_progress: Callable[[str, float], None] = lambda doing, done: None
    workers: Workers = field(default_factory=Cores)
    folder: Path | None = None
    interrupted: Event = field(default_factory=Event)  # any thread may set it
    baselines: dict[str, Baseline] = field(default_factory=dict)  # by TTS engine; each is taken only once
    samples: dict[str, str] = field(default_factory=dict)  # by TTS engine: a call of it, in the folder
    runs: list[int] = field(default_factory=list)  # the turns that each has scored
    play_elsewhere: Callable[[Trial], Outcome] | None = None

    def play(self, trial: Trial, doing: str = "") -> Outcome:
        """Raises OutOfTime, KeyboardInterrupt, BadInput and CannotRun."""
        if self.budget.spent:
            raise OutOfTime
        trial = replace(trial, seconds=self.budget.left)
        if self.play_elsewhere:
            outcome = self.play_elsewhere(trial)
        else:
            outcome = trial.play(self.interrupted.is_set, lambda now: self.show_progress(doing, now.done))
        self.runs.append(outcome.result.turns.scored)
        if outcome.result.interrupted or self.interrupted.is_set():
            raise KeyboardInterrupt
        if outcome.result.stopped_early and self.budget.spent:
            raise OutOfTime
        return outcome

    def play_and_keep(self, trial: Trial, name: str) -> Outcome:
        """A measured run keeps its turns in the plan's folder, and hands its baseline on to later ones.

        The first with each real voice also keeps the sound of a call. A prediction can be made again from its
        scenario, so it leaves nothing.
        """
        voice, folder = trial.study.scenario.tts.label, trial.folder
        if self.folder and trial.study.on_wall_clock and not folder:
            runs, safe = self.folder / "runs", "".join(char if char.isalnum() else "-" for char in name)[:60]
            folder = runs / f"{len([*runs.glob('*')]) + 1:02}-{safe}"
        speaker = "the agent" if trial.study.scenario.agent else voice
        sampled = bool(folder) and speaker not in self.samples and trial.study.has_real_voice
        trial = replace(trial, folder=folder, baseline=self.baselines.get(voice), sampled=sampled)
        outcome = self.play(trial, name)
        if sampled and folder and self.folder and (folder / SAMPLE).exists():
            self.samples[speaker] = (folder / SAMPLE).relative_to(self.folder).as_posix()
        if outcome.baseline.probes:
            self.baselines.setdefault(voice, outcome.baseline)
        return outcome

    def decide(
        self, trial: Trial, most_turns: int = MAX_TURNS, first: Result | None = None
    ) -> tuple[Study, Result]:
        """The last of its `longer_runs`. `first` is its result at its own length, if that has been played."""
        study, result = trial.study, first or self.play(trial, trial.study.scenario.tts.label).result
        for longer, outcome in self.longer_runs(trial, result, most_turns):
            study, result = longer, outcome.result
        return study, result

    def longer_runs(
        self, trial: Trial, result: Result, most_turns: int = MAX_TURNS
    ) -> Iterator[tuple[Study, Outcome]]:
        """Plays it at greater and greater lengths, until it passes or fails or can be no longer.

        Each look is another chance of a wrong verdict, so each may spend half of what the one before did.
        """
        verdict = result.verdict
        while verdict == "inconclusive":
            turns = max(_FEWEST_TURNS, result.turns.scored)
            times = min((times_longer(result) or 0) if result.verdict == verdict else 2, most_turns / turns)
            if times < 1.25 or not (longer := trial.study.lengthened(times, turns)):
                return
            trial = replace(trial, study=longer, alpha=trial.alpha / 2)
            doing = f"{longer.scenario.tts.label} at {offered_load(result)}, {round(times * turns):,} turns"
            outcome = self.play(trial, doing)
            yield longer, outcome
            result, verdict = outcome.result, outcome.verdict

    def long_enough(self, study: Study) -> Study:
        """At the length that decides it. With a range only the slow end is played, as the verdict is its."""
        if study.on_wall_clock or not study.slo:
            return study
        return replace(study, scenario=self.decide(Trial(study.at("slow")))[0].scenario)

    def each(self, work: Callable[["Series", Item], object], items: Sequence[Item], doing: str) -> None:
        """Does the work for each item, for several at once if there are workers. All its runs are predicted.

        Only the runs leave this process, so whatever the work has learnt is here however it ends.
        """
        if self.play_elsewhere or not self.workers.are_worth_starting(len(items)):
            for item in items:
                work(self, item)
            return
        with ThreadPoolExecutor(min(len(items), self.workers.count)) as threads:
            try:
                with self.workers.started() as play_elsewhere:
                    shared = replace(self, play_elsewhere=play_elsewhere)
                    pending = {threads.submit(work, shared, item) for item in items}
                    while pending and not self.interrupted.is_set():
                        self.show_progress(doing, 1 - len(pending) / len(items))
                        ended, pending = wait(pending, _REDRAW_SECONDS, FIRST_EXCEPTION)
                        for future in ended:
                            future.result()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
        if self.interrupted.is_set():
            raise KeyboardInterrupt


def left_out(engines: Iterable[str]) -> Iterator[RunWarning]:
    """Of the engines that a budget had no time for, if there are any."""
    if names := ", ".join(dict.fromkeys(engines)):
        yield RunWarning("engines_left_out", f"The budget left no time for {names}. Raise --budget.")


def check_can_lengthen(studies: Sequence[Study]) -> None:
    """For --until-decided. Raises BadInput."""
    if all(study.on_wall_clock for study in studies):
        raise BadInput("--until-decided: only predictions are lengthened; add --profile, or use --turns")
    if not any(study.slo for study in studies):
        raise BadInput(
            "--until-decided: there is no SLO to decide; set one, as in --set slo.silence_p95=1.2s"
        )
