"""Which engine is quickest, and whether the same calls show that beyond doubt. It plays nothing."""

import math
from collections.abc import Sequence

import numpy as np

from agentsim.planning.compare.result import FEWEST_TURNS
from agentsim.planning.plan import Point
from agentsim.planning.run_spec import RunOutcome
from agentsim.results.model import Result
from agentsim.results.statistics import ALPHA, BLOCKS, by_block, paired_change


def ranked(points: Sequence[Point]) -> list[Point]:
    """Gives the points at the highest of the loads at which the most engines were tried, quickest first."""
    tried = [point for point in points if point.turns.scored or point.verdict == "does_not_fit"]
    loads = sorted({point.concurrency or 0 for point in tried if point.turns.scored}, reverse=True)
    groups = [[point for point in tried if (point.concurrency or 0) == calls] for calls in loads]
    rivals = [point for point in max(groups, key=len, default=[]) if point.turns.scored]
    figure = deciding_figure(rivals)
    return sorted(rivals, key=lambda point: _slowness(point, figure))


def deciding_figure(rivals: Sequence[Point]) -> str:
    """This is p95, unless a run is so short that its p95 would be one turn."""
    return "p95" if all(point.turns.scored >= FEWEST_TURNS["p95"] for point in rivals) else "mean"


def winner(rivals: Sequence[Point]) -> str | None:
    """Names the first of the ranked points, unless the second's callers heard the very same."""
    firsts = [_slowness(point, deciding_figure(rivals)) for point in rivals[:2]]
    return rivals[0].tts if firsts and firsts[0] not in firsts[1:] else None


def surely_quicker(run: RunOutcome, other: RunOutcome) -> bool:
    """Compares the turns that both scored, so that the calls' own luck cancels.

    Each end of a prediction's range is held against the same end, which cancels the errors of the ASR's and
    the LLM's costs. Under overload few turns are shared, and intervals that lie apart decide.
    """
    ends, theirs = run.result.ends, other.result.ends
    pairs = [(ends.fast, theirs.fast), (ends.slow, theirs.slow)] if ends and theirs else []
    if any(_endless(own.silence_ms.p50) > _endless(same.silence_ms.p50) for own, same in pairs):
        return False
    if _apart(run.result, other.result):
        return True
    others = {turn.key: turn.silence for turn in other.figures if turn.scored}
    shared = [(turn.silence, others[turn.key]) for turn in run.figures if turn.scored and turn.key in others]
    if len(shared) < BLOCKS:
        return False
    silences = np.array(shared, float)
    silences = np.nan_to_num(silences, nan=2 * np.nan_to_num(silences).max())  # no reply ranks above any
    before, after = by_block(silences[:, 0]), by_block(silences[:, 1])
    median, tail = (paired_change(before[name], after[name], ALPHA / 2) for name in ("p50", "p95"))
    return tail.low > 0 or (median.low > 0 and tail.value >= 0)


def _apart(result: Result, other: Result) -> bool:
    low = other.silence_bounds_ms["p50"].low
    if low is None and other.silence_ms.p50 is None:  # even its bound is among unanswered turns
        low = math.inf
    return _endless(result.silence_bounds_ms["p50"].high) < (low or 0)


def _slowness(point: Point, figure: str) -> list[float]:
    """A mean leaves out the turns with no reply, so their share comes before it."""
    silence, lost = point.silence_ms, 1 - point.turns.answered / point.turns.scored
    tail = [_endless(silence.p95)] if figure == "p95" else []
    return [*tail, lost, _endless(silence.mean)]


def _endless(milliseconds: float | None) -> float:
    return math.inf if milliseconds is None else milliseconds
