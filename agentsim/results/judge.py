"""The one judge of an SLO. Runs, spans of a run and plans all get their verdicts here.

A limit is met when the upper bound of its figure meets it, and missed when the lower bound misses it.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from agentsim.records.files import ms
from agentsim.records.warnings import RunWarning
from agentsim.results.model import Bounds, Check, CostCaseResult, Ends, Result, TopUncertainty, Verdict
from agentsim.results.statistics import (
    ALPHA,
    PERCENTILES,
    UNKNOWN,
    Estimate,
    percentiles,
    ranked,
    share,
    turns_needed,
)
from agentsim.results.turn_series import Marks, Seconds, TurnSeries

WORST_FIRST: tuple[Verdict, ...] = ("does_not_fit", "fail", "inconclusive", "pass")

_WITHHELD_BY = {"pass": ("no_pass", "no_verdict"), "fail": ("no_fail", "no_verdict")}
_CURED_BY_TIME = {"short_run", "early_turns", "still_rising"}
_ROUNDING = 1e-9  # a silence equal to its limit meets it, whichever way the sums round


def judge(slo: Mapping[str, float], series: TurnSeries, alpha: float = ALPHA) -> dict[str, Check]:
    """Limits are in seconds or fractions. Each bound is wrong with a chance of `alpha`."""
    estimates = _estimates(slo, series, alpha)
    return {name: _check(name, limit, estimates[name]) for name, limit in slo.items()}


def seems_met(slo: Mapping[str, float], series: TurnSeries) -> bool | None:
    """Goes by the figures alone, whatever their doubt. Returns None where there is no figure to go by."""
    estimates = _estimates(slo, series, alpha=None)
    met = [estimates[name].value <= slo[name] + _ROUNDING for name in slo if estimates[name] != UNKNOWN]
    return all(met) if met and series.silences.size else None


def verdict_of(checks: Mapping[str, Check], warnings: Iterable[RunWarning] = ()) -> Verdict | None:
    """Gives the worst of the checks' verdicts unless a warning withholds it, and None with no SLO."""
    verdict = worst(check.verdict for check in checks.values())
    return "inconclusive" if withholding(verdict, warnings) else verdict


def worst(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    return min(filter(None, verdicts), key=WORST_FIRST.index, default=None)


def withholding(verdict: Verdict | None, warnings: Iterable[RunWarning]) -> list[RunWarning]:
    """Finds the warnings under which that verdict cannot be given."""
    return [warning for warning in warnings if warning.effect in _WITHHELD_BY.get(verdict or "", ())]


def allowance(name: str, limit: float) -> float:
    """Gives a limit as the share of turns or calls that may miss it."""
    return limit if name.endswith("_rate") else 1 - PERCENTILES[name.rpartition("_")[2]]


def times_longer(result: Result) -> float | None:
    """Estimates how many times as long an undecided run must be, or gives None if length cannot help."""
    # A fail is the middle's to show, and a pass the slow end's.
    checks = result.ends.slow.slo if result.ends and result.likely_verdict == "pass" else result.slo
    seems = worst("fail" if check.seems_missed else "pass" for check in checks.values())
    doubts = {warning.code for warning in withholding(seems, result.warnings)}
    if result.verdict != "inconclusive" or doubts - _CURED_BY_TIME or result.worst_span or result.imported:
        return None
    if range_spans_a_limit(result):
        return None
    needs = [
        _times_longer(name, check, result.turns.scored)
        for name, check in checks.items()
        if check.verdict == "inconclusive"
    ]
    # One sure miss decides it, and a pass needs every limit.
    return max(2.0, min(16.0, (min if seems == "fail" else max)(needs, default=0.0)))


def range_spans_a_limit(result: Result) -> bool:
    """True if the middle seems to meet the SLO and an end misses it, which no longer run can decide."""
    ends = result.ends if result.likely_verdict == "pass" else None
    return ends is not None and "fail" in (ends.fast.verdict, ends.slow.verdict)


def wants_more_turns(result: Result) -> bool:
    """True if a longer run could decide the verdict or, with no SLO, bound the p95."""
    if result.slo:
        return times_longer(result) is not None
    if result.turns.scored and result.silence_ms.p95 is None:  # no length puts a bound on "no reply"
        return False
    bounds, doubts = result.silence_bounds_ms["p95"], {warning.code for warning in result.warnings}
    return bounds.low is None or bounds.high is None or bool(doubts & _CURED_BY_TIME)


def with_ends(middle: Result, *, fast: Result, slow: Result, doubt: TopUncertainty | None = None) -> Result:
    """Adds a prediction's range. The figures stay the middle's, and only a miss of its own is a fail.

    Slower is not always worse, since a slow stage shields the ones after it. So a pass needs the middle to
    pass as well, and the fast end, which may be only a sample, not to fail.
    """
    if not middle.turns.scored:
        return middle
    known = {warning.code for warning in middle.warnings}
    doubts = [] if "fail" in (middle.verdict, slow.verdict) else slow.warnings
    added = [warning for warning in doubts if warning.effect != "note" and warning.code not in known]
    ends = [
        CostCaseResult(case.verdict, case.slo, case.silence_ms, case.turns.scored) for case in (fast, slow)
    ]
    judged = [slow, middle, fast] if fast.verdict == "fail" else [slow, middle]

    def check(name: str) -> Check:
        worse = min((case.slo[name] for case in judged), key=lambda check: WORST_FIRST.index(check.verdict))
        verdict = _across_range(middle.slo[name].verdict, worse.verdict)
        return replace(worse, value=middle.slo[name].value, low=fast.slo[name].low, verdict=verdict)

    return replace(
        middle,
        verdict=middle.verdict and _across_range(middle.verdict, worst(case.verdict for case in judged)),
        slo={name: check(name) for name in middle.slo},
        silence_bounds_ms={
            name: Bounds(fast.silence_bounds_ms[name].low, bounds.high)
            for name, bounds in slow.silence_bounds_ms.items()
        },
        ends=Ends(ends[0], ends[1], doubt),
        warnings=[*middle.warnings, *added],
    )


def _across_range(middle: Verdict, worst_case: Verdict | None) -> Verdict:
    return "inconclusive" if middle == "pass" and worst_case != "pass" else middle


def _estimates(slo: Mapping[str, float], series: TurnSeries, alpha: float | None) -> dict[str, Estimate]:
    """With no `alpha` it finds no bounds, which take far longer than the figures."""
    # Refused calls count against every limit, unless the SLO gives them one of their own.
    turns = series.with_lost_calls(refused="blocked_rate" not in slo)

    def times(seconds: Seconds) -> dict[str, Estimate]:
        if alpha:
            return percentiles(seconds, alpha, turns.dependence)
        return {name: Estimate(ranked(seconds, at), 0, math.inf) for name, at in PERCENTILES.items()}

    def rate(marks: Marks, of_turns: bool) -> Estimate:
        if alpha or not marks.size:
            return share(marks, alpha or ALPHA, turns.dependence.autocorrelation_time if of_turns else 1.0)
        return Estimate(float(marks.mean()), 0, 1)

    estimates = {f"silence_{name}": estimate for name, estimate in times(turns.silences).items()}
    if "answer_p95" in slo:
        estimates["answer_p95"] = times(turns.answers)["p95"]
    estimates |= dict.fromkeys(("underrun_rate", "blocked_rate"), UNKNOWN)
    if "underrun_rate" in slo and turns.underran is not None:
        # A reply that never came counts as broken, or a load that drops most of its turns could pass.
        estimates["underrun_rate"] = rate(turns.underran | np.isinf(turns.silences), of_turns=True)
    if "blocked_rate" in slo and series.refused is not None:
        order = np.argsort(np.concatenate([series.taken, series.refused]), kind="stable")
        blocked = rate(order >= series.taken.size, of_turns=False)
        estimates["blocked_rate"] = blocked if series.capped else Estimate(0.0, 0.0, 0.0)
    return estimates | {name: replace(estimates[name], high=math.inf) for name in series.unseen & slo.keys()}


def _check(name: str, limit: float, estimate: Estimate) -> Check:
    def shown(value: float) -> float | None:
        return (round(value, 6) if math.isfinite(value) else None) if name.endswith("_rate") else ms(value)

    most = limit + _ROUNDING
    verdict: Verdict = "fail" if estimate.low > most else "pass" if estimate.high <= most else "inconclusive"
    return Check(
        shown(limit) or 0.0, shown(estimate.value), shown(estimate.low), shown(estimate.high), verdict
    )


def _times_longer(name: str, check: Check, turns: int) -> float:
    """An interval narrows with the root of the run's length. Half as much again allows for chance."""
    bound = check.low if check.seems_missed else check.high
    if check.value is None or bound is None or check.value == check.limit:
        fewest = turns_needed(1 - allowance(name, check.limit)) if check.limit else 0
        return max(4.0, 1.5 * fewest / max(1, turns))
    return 1.5 * ((bound - check.value) / (check.limit - check.value)) ** 2
