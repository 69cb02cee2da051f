"""Whether one run is worse than another, beyond what chance gives.

A figure has moved where the two runs' 90% intervals do not overlap. That is stricter than a test of the
difference at 95%, which makes up for looking at several figures. Runs of the same calls are also compared
turn by turn, which takes out the chance that they share and so shows far smaller changes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from agentsim.records.journal import read_turns
from agentsim.results import statistics
from agentsim.results.model import Result
from agentsim.results.statistics import PERCENTILES, ByBlock, Estimate

Finding = Literal["worse", "better", "within_noise", "unknown"]
Twins = tuple[ByBlock, ByBlock]  # the silences of the same turns in two runs

_PAIRED_ALPHA = 0.005  # as strict as two intervals that must not overlap
_PAIRED_SHARE = 0.5  # of the shorter run's turns must have a twin


@dataclass(frozen=True, kw_only=True)
class SavedRun(Result):
    label: str
    folder: str


@dataclass(frozen=True)
class Margin:
    """Says how much worse a figure may become: by a share of the base's, or a silence by a time."""

    share: float | None = None
    ms: float | None = None

    def __str__(self) -> str:
        return f"{self.ms:g} ms" if self.ms else f"{100 * (self.share or 0):g}%"

    def most(self, figure: str, base: float) -> float:
        return base * (1 + (self.share or 0)) + (0 if figure.endswith("_rate") else self.ms or 0)


@dataclass(frozen=True)
class Interval:
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class FigureChange:
    label: str
    figure: str
    base: Interval | None
    new: Interval | None
    change: float | None
    finding: Finding
    regression: bool | None = None
    paired: bool = False

    def exceeds(self, margin: Margin | None) -> bool:
        if not (self.base and self.new) or self.base.value is None:
            return False
        most = (margin or Margin()).most(self.figure, self.base.value)
        return self.new.value is None or self.new.value > most + 1e-9


def find_changes(
    base: SavedRun, new: SavedRun, margin: Margin | None, twins: Twins | None
) -> Iterator[FigureChange]:
    """Compares p50, p95, any percentile in either SLO, the answer if both limit it, and the rates."""
    for figure, before, after in _figures(base, new):
        apart = _apart(before, after)
        paired = twins and apart == "within_noise" and _turn_by_turn(twins, figure)
        was, now = _interval(before), _interval(after)
        moved = None
        if was and now and was.value and now.value is not None:
            moved = round(now.value / was.value - 1, 6)
        change = FigureChange(new.label, figure, was, now, moved, paired or apart, paired=bool(paired))
        if margin:
            change = replace(change, regression=change.finding == "worse" and change.exceeds(margin))
        yield change


def _figures(base: Result, new: Result) -> Iterator[tuple[str, Estimate | None, Estimate | None]]:
    for name in PERCENTILES:
        if name in ("p50", "p95") or f"silence_{name}" in base.slo | new.slo:
            yield f"silence_{name}", _silence(base, name), _silence(new, name)
    if "answer_p95" in base.slo.keys() & new.slo.keys():
        yield "answer_p95", _answer(base), _answer(new)
    yield "unanswered_rate", _unanswered(base), _unanswered(new)
    if None not in (base.underruns.count, new.underruns.count):
        yield "underrun_rate", _underruns(base), _underruns(new)
    if base.lines or new.lines:  # turning calls away makes every other figure better
        yield "blocked_rate", _blocked(base), _blocked(new)


def _apart(base: Estimate | None, new: Estimate | None) -> Finding:
    if base is None or new is None:
        return "unknown"
    if new.low > base.high:
        return "worse"
    if new.high < base.low:
        return "better"
    # With no upper bound on the base nothing could show as worse, and with none on the new, as no worse.
    return "within_noise" if math.isfinite(max(base.high, new.high)) else "unknown"


def logged_twins(base: SavedRun, new: SavedRun) -> Twins | None:
    """Pairs the silences of the turns that both runs scored, if their folders still hold them."""

    def silences(run: SavedRun) -> dict[tuple[int, int, str], float]:
        turns = read_turns(Path(run.folder)) if Path(run.folder, "turns.jsonl").exists() else ()
        return {
            (turn.call, turn.turn, turn.caller_text): math.inf if turn.silence is None else turn.silence
            for turn in turns
            if turn.scored
        }

    if base.scenario.get("seed") != new.scenario.get("seed"):
        return None
    before, after = silences(base), silences(new)
    shared = [turn for turn in before if turn in after]
    if (len(before), len(after)) != (base.turns.scored, new.turns.scored):
        return None  # those are some other run's turns
    if not shared or len(shared) < _PAIRED_SHARE * min(len(before), len(after)):
        return None
    was, now = (statistics.by_block(np.array([run[turn] for turn in shared])) for run in (before, after))
    return was, now


def _turn_by_turn(twins: Twins, figure: str) -> Finding | None:
    if not figure.startswith("silence_"):
        return None
    before, after = (run[figure.removeprefix("silence_")] for run in twins)
    change = statistics.paired_change(before, after, _PAIRED_ALPHA)
    return "worse" if change.low > 1e-4 else "better" if change.high < -1e-4 else None


def _interval(estimate: Estimate | None) -> Interval | None:
    if estimate is None:
        return None
    return Interval(*(round(part, 6) if math.isfinite(part) else None for part in vars(estimate).values()))


def _silence(result: Result, name: str) -> Estimate | None:
    scored, value = result.turns.scored, result.silence_ms[name]
    if not scored:
        return None
    low, high = result.silence_bounds_ms[name].low, result.silence_bounds_ms[name].high
    if high is None and scored >= statistics.turns_needed(PERCENTILES[name]):
        high = result.silence_ms.max  # the interval reaches past the slowest turn, which is still a bound
    if low is None:
        # A file has null both for a bound among unanswered turns and for one that too few turns cannot give.
        low = math.inf if value is None and scored >= statistics.turns_needed(1 - PERCENTILES[name]) else 0.0
    return Estimate(math.inf if value is None else value, low, math.inf if high is None else high)


def _answer(result: Result) -> Estimate:
    """Takes the time to the answer from the SLO's check, which alone has its bounds."""
    check = result.slo["answer_p95"]
    value, high = (math.inf if part is None else part for part in (check.value, check.high))
    return Estimate(value, check.low or 0.0, high)


def _unanswered(result: Result) -> Estimate | None:
    """Bounds the losses as independent, since blocks of time would pass off a burst as noise.

    The turns that were lost with one call are one loss.
    """
    turns, lost = result.turns, result.lost_calls
    losses = turns.scored - turns.answered
    if lost and lost.unanswered:
        together = max(1.0, lost.unanswered / (losses + lost.causes.get("ungreeted", 0)))
        return statistics.binomial_share(lost.unanswered / together, lost.turns / together)
    if not turns.scored or any(warning.code == "lost_greetings" for warning in result.warnings):
        return None  # an older result does not count the calls that it never greeted
    return statistics.binomial_share(losses, turns.scored)


def _underruns(result: Result) -> Estimate | None:
    rate, answered = result.underrun_rate, result.turns.answered
    return None if rate is None else _rate(result, "underrun_rate", round(rate * answered), answered)


def _blocked(result: Result) -> Estimate | None:
    if not result.lines:
        return statistics.binomial_share(0, result.load.calls_started) if result.load.calls_started else None
    blocked, offered = result.lines.blocked or 0, result.lines.offered
    return _rate(result, "blocked_rate", blocked, offered) if offered else None


def _rate(result: Result, name: str, marked: int, count: int) -> Estimate:
    """Bounds a rate as the SLO's check did, which allows for autocorrelation, or else as a binomial."""
    check = result.slo.get(name)
    if check and check.value == round(marked / count, 6):
        return Estimate(marked / count, check.low or 0.0, 1.0 if check.high is None else check.high)
    return statistics.binomial_share(marked, count)
