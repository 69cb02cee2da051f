"""One run of a plan, in a form that can be sent to another process and played there."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agentsim.errors import CannotRun
from agentsim.planning.study import Study
from agentsim.records.folders import new_folder
from agentsim.records.run import Baseline, Progress
from agentsim.records.turn import Turn
from agentsim.results.judge import judge
from agentsim.results.model import Result, Verdict
from agentsim.results.statistics import ALPHA, ByBlock, by_block
from agentsim.results.tally import Tally
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunObserver, RunSetup

_HOPELESS_ALPHA = 0.0005  # it is spent at every look during a run
_FEWEST_TURNS = 30  # before the first look,
_TURNS_A_CALL = 3  # and these, since fewer could all be of one bad moment


@dataclass(frozen=True)
class Outcome:
    result: Result
    verdict: Verdict | None  # with the trial's chance of error, which may be less than the result's
    seems_met: bool  # by its figures, whatever their doubt
    hopeless: bool  # whether it all but surely misses
    turn_seconds: float | None  # from one turn of a call to its next
    speaking: float  # the share of that time in which the agent is heard
    baseline: Baseline
    silences: ByBlock


@dataclass
class Hopeless:
    """Ends a run that is all but sure to miss. Slow turns end last, so those so far can only flatter it."""

    slo: dict[str, float]
    calls: int
    looked_at: int = 0

    def __call__(self, tally: Tally) -> bool:
        if tally.scored < self.looked_at:  # another run has begun
            self.looked_at = 0
        if tally.scored < max(_FEWEST_TURNS, _TURNS_A_CALL * self.calls, 1.3 * self.looked_at):
            return False
        self.looked_at = tally.scored
        return _is_hopeless(self.slo, tally)


@dataclass(frozen=True)
class Trial:
    study: Study
    alpha: float = ALPHA  # the chance of a wrong verdict that this run may spend
    give_up: Callable[[Tally], bool] | None = None
    folder: Path | None = None
    baseline: Baseline | None = None  # an earlier run's
    sampled: bool = False  # whether its folder keeps the sound of its first call
    seconds: float = math.inf  # of wall time, after which it is stopped
    # These two keep a trial in this process.
    adjust: Callable[[RunSetup], RunSetup] | None = None
    on_turn: Callable[[Turn], None] | None = None

    def play(
        self,
        cancelled: Callable[[], bool] = lambda: False,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> Outcome:
        """Raises BadInput and CannotRun."""
        deadline, setup, heard = time.monotonic() + self.seconds, self.study.setup(), 0.0
        setup = setup.prepared() if setup.fits else setup
        scoring = False

        def listen(turn: Turn) -> None:
            nonlocal heard
            if turn.silence is not None and (turn.scored or (turn.greeting and scoring)):
                heard += sum(job.audio for job in turn.jobs) - turn.discarded
            if self.on_turn:
                self.on_turn(turn)

        def watch(progress: Progress) -> None:
            nonlocal scoring
            scoring = progress.phase in ("scoring", "finishing")
            on_progress(progress)

        def enough(tally: Tally) -> bool:
            return time.monotonic() > deadline or cancelled() or bool(self.give_up and self.give_up(tally))

        observer = RunObserver(listen, watch, enough)
        setup = self.adjust(setup) if self.adjust else setup
        folder = self.folder and new_folder(self.folder, "")
        played = play(setup, folder, observer, 0 if self.sampled else None, self.baseline)
        result, tally = played.result, played.tally
        if result.turns.failed == result.turns.scored > 0 and not result.stopped_early:
            raise setup_error(result)
        evidence = tally.evidence()
        judgement = judge(self.study.slo, evidence, result.warnings, self.alpha)
        # The run's own verdict has the last word, since it knows of memory, spans and ranges.
        sure = judgement.verdict == result.verdict or result.ends or result.worst_span
        verdict = result.verdict if sure or result.verdict == "does_not_fit" else "inconclusive"
        talk = (
            tally.conversation
            + sum(tally.band().parts.values())
            + sum(filter(math.isfinite, tally.greetings))
        )
        return Outcome(
            result,
            verdict,
            bool(judgement.seems_met),
            _is_hopeless(self.study.slo, tally),
            talk / tally.answered if tally.answered else None,
            heard / talk if talk else 0.0,
            played.baseline,
            by_block(evidence.silences),
        )


def _is_hopeless(slo: dict[str, float], tally: Tally) -> bool:
    return judge(slo, tally.evidence(), alpha=_HOPELESS_ALPHA).verdict == "fail"


def setup_error(result: Result) -> CannotRun:
    """For a run whose turns end in errors, which says nothing of the machine."""
    causes = " ".join(one.message for one in result.warnings if one.code == "failed_turns")
    return CannotRun(f"turns end in errors, so the SLO cannot be judged. {causes}")
