"""How a run changed as it went, and which span of a changing load its verdict rests on.

Neighbouring turns and samples are alike, so each test of slow change is on ten consecutive blocks of them. A
change is reported only if the blocks are nearly in order, and it is large enough to matter.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from agentsim.records.files import moment_ms, ms
from agentsim.records.run import Run
from agentsim.results.judge import WORST_FIRST, allowance, judge, seems_met
from agentsim.results.model import Check, OverTime, SilenceDrift, Spike, TimeSpan
from agentsim.results.statistics import ALPHA, BLOCKS, ranked, turns_needed
from agentsim.results.tally import group
from agentsim.results.turn_series import Seconds, TurnSeries
from agentsim.scenarios.loads.schema import Load
from agentsim.scenarios.loads.traffic import ClosedLoop, InBursts, ListedCalls, SteadyRate

_MOST_WINDOWS = 60
_TURNS_IN_A_WINDOW = 60  # on average; with fewer, a window's p95 is mostly chance
_WINDOW_SECONDS = (5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400)

_SHORTEST_RUN = 300.0  # under this, a change cannot be told from settling in
_FEWEST_TURNS = 20 * BLOCKS
_IN_ORDER = 33  # pairs of blocks that rise, less those that fall, of 45; chance gives that 1 time in 900
_DRIFT = 0.1  # of the median silence
_GROWTH = 0.03  # of the memory,
_GROWTH_MB = 20.0  # and at least this
_USUAL = 0.95  # a turn is slow above this percentile of those before the spike,
_MARGIN = 1.1  # times this
_FEWEST_SETTLED = 5  # turns, to show that it has recovered
_UNSETTLED = 0.25  # a share of slow turns that chance does not keep up
_EVIDENCE = 2.5  # slow turns in excess of that, before they are blamed on the spike


@dataclass(frozen=True)
class LoadStep:
    begins: float
    ends: float
    level: float


class RunOverTime:
    """Cuts a run's turns into spans of time."""

    def __init__(self, run: Run, load: Load, series: TurnSeries) -> None:
        self._run, self._series = run, series
        self.load, self.traffic = load, load.traffic
        self._stays = np.array(run.stays).reshape(-1, 2)
        self._scored = series.dues.size > 0 and run.scored_until > run.scored_from

    @property
    def steady(self) -> bool:
        """True if one part of the run is offered the same load as any other."""
        lasting = not (self.traffic.steps or self.load.last_call)
        return self._run.played and (lasting or isinstance(self.traffic, InBursts))

    @property
    def changing(self) -> bool:
        levels = {step.level for step in self.traffic.steps}
        return len(levels) > 1 or (isinstance(self.traffic, ListedCalls) and self.traffic.span > 0)

    @property
    def mean_stay(self) -> float:
        return float(np.diff(self._stays).mean()) if self._stays.size else 0.0

    @property
    def rising(self) -> bool:
        """A rate stays the same though a number of calls ends it, so its queue may still be growing."""
        at_one_rate = self._run.played and isinstance(self.traffic, SteadyRate)
        return (self.steady or at_one_rate) and _is_rising(self._series.silences)

    def describe(self) -> OverTime | None:
        run, steps = self._run, self._steps()
        if not self._scored:
            return None
        long = run.scored_until - run.scored_from >= _SHORTEST_RUN - 1e-6
        return OverTime(
            windows=[self._span(*edges) for edges in self._windows()],
            steps=[self._step(step) for step in steps],
            spikes=[self._spike(*spike) for spike in _spikes(steps)],
            drift=find_drift(self._series.silences) if long and self.steady else None,
            memory_growth_mb_per_hour=find_memory_growth(run) if long else {},
        )

    def worst_span(self) -> tuple[TimeSpan, dict[str, Check]] | None:
        """Finds the worst span of a changing load, whose quiet spans would hide its peak if pooled with it.

        The peak must be shown to meet the SLO, and no other span may seem to miss it. Most spans are too
        short to show more than that.
        """
        run = self._run
        if not (self.changing and run.slo and self._scored):
            return None
        spans = [(step.begins, step.ends) for step in self._steps()] or self._windows()
        if len(spans) < 2:
            return None
        suspects = [self._peak(spans), *(edges for edges in spans if self._span(*edges).meets_slo is False)]
        judged = [(self._with_its_load(*edges), self._checks(*edges, len(spans))) for edges in suspects]
        return min(judged, key=_badness)

    def _with_its_load(self, begins: float, ends: float) -> TimeSpan:
        """Gives a span with its load, so that it can be played by itself as a steady one."""
        levels = [step.level for step in self._steps() if begins <= step.begins < ends]
        series = self._between(begins, ends)
        calls = series.taken.size + (0 if series.refused is None else series.refused.size)
        return self._step(LoadStep(begins, ends, max(levels, default=calls / (ends - begins))))

    def _checks(self, begins: float, ends: float, spans: int) -> dict[str, Check]:
        """Each span is a chance to fail the run wrongly, so to fail it takes more than to pass."""
        rates = {(step.begins, step.ends): step.level for step in self._steps() if self._series.arriving}
        series = replace(self._between(begins, ends), rate=rates.get((begins, ends)))
        usual, strict = (judge(self._run.slo, series, alpha=a) for a in (ALPHA, ALPHA / spans))
        return {name: strict[name] if check.verdict == "fail" else check for name, check in usual.items()}

    def _peak(self, spans: list[tuple[float, float]]) -> tuple[float, float]:
        """Finds the busiest span, with as many neighbours as it takes to have turns enough for a pass."""
        strictest = min(allowance(name, limit) for name, limit in self._run.slo.items())
        enough = 2 * turns_needed(1 - strictest) if 0 < strictest < 1 else 0
        turns = [self._between(*edges).dues.size for edges in spans]
        rates = [count / (ends - begins) for count, (begins, ends) in zip(turns, spans, strict=True)]
        first = last = rates.index(max(rates))
        while sum(turns[first : last + 1]) < enough and last - first + 1 < len(spans):
            if last + 1 == len(spans) or (first and rates[first - 1] > rates[last + 1]):
                first -= 1
            else:
                last += 1
        return spans[first][0], spans[last][1]

    def _windows(self) -> list[tuple[float, float]]:
        """Cuts the run into windows of a round length. The last takes in any remainder under half of one."""
        begins, ends = self._run.scored_from, self._run.scored_until
        wanted = (ends - begins) / min(_MOST_WINDOWS, max(1, self._series.dues.size // _TURNS_IN_A_WINDOW))
        days = 86400 * math.ceil(wanted / 86400)
        length: float = next((length for length in _WINDOW_SECONDS if length >= wanted - 1e-6), days)
        if (counts := self.load.counts) and len(counts.calls) > 1:  # the user's own intervals, or several
            length = counts.interval * math.ceil((ends - begins) / counts.interval / _MOST_WINDOWS - 1e-9)
        edges = [begins + index * length for index in range(max(1, round((ends - begins) / length)))]
        return list(itertools.pairwise([*edges, ends]))

    def _steps(self) -> list[LoadStep]:
        """Gives the load's steps as far as they were scored. The last lasts until the scoring ends."""
        run, levels = self._run, self.traffic.steps if self.load.steps else ()
        edges = list(itertools.accumulate((seconds for seconds, _ in levels), initial=run.scored_from))
        return [
            LoadStep(begins, min(ends, run.scored_until), level)
            for begins, ends, (_, level) in zip(edges, [*edges[1:-1], math.inf], levels, strict=False)
            if begins < run.scored_until - 1e-6
        ]

    def _step(self, step: LoadStep) -> TimeSpan:
        span = self._span(step.begins, step.ends)
        if isinstance(self.traffic, ClosedLoop):
            return replace(span, concurrency=step.level)
        return replace(span, arrivals_per_minute=round(60 * step.level, 6))

    def _spike(self, before: LoadStep, spike: LoadStep, after: LoadStep) -> Spike:
        begins, ends = (moment_ms(moment - self._run.origin) for moment in (spike.begins, spike.ends))
        recovery = _recovery(self._series, before, spike, after)
        return Spike(begins, ends, ms(recovery), watched_ms=moment_ms(after.ends - after.begins))

    def _between(self, begins: float, ends: float) -> TurnSeries:
        # A run that ends on a number of turns stops scoring at the very moment that its last was due.
        return self._series.between(begins, math.inf if ends >= self._run.scored_until else ends)

    def _span(self, begins: float, ends: float) -> TimeSpan:
        run, series = self._run, self._between(begins, ends)
        on_the_line = float(np.diff(self._stays.clip(begins, ends)).sum())
        return TimeSpan(
            turns=series.dues.size,
            silence_ms=group(series.silences, "p50", "p95").silence_ms,
            from_ms=moment_ms(begins - run.origin),
            until_ms=moment_ms(ends - run.origin),
            unanswered=int(np.isinf(series.silences).sum()),
            underrun_rate=series.underrun_rate,
            mean_calls=round(on_the_line / (ends - begins), 3) if self._stays.size else None,
            blocked=None if series.refused is None else series.refused.size,
            meets_slo=seems_met(run.slo, series) if run.slo else None,
        )


def _badness(judged: tuple[TimeSpan, dict[str, Check]]) -> tuple[int, float]:
    """Sorts the worst span first: by its verdict, and then by how far its figures go towards their limits."""
    checks = judged[1].values()
    reach = max(math.inf if check.value is None else check.value / (check.limit or 1e-9) for check in checks)
    return min(WORST_FIRST.index(check.verdict) for check in checks), -reach


def find_drift(silences: Seconds) -> SilenceDrift | None:
    """Gives the median silence of the first and last fifth of the turns, if it moved steadily."""
    if silences.size < _FEWEST_TURNS:
        return None
    medians = [ranked(block, 0.5) for block in np.array_split(silences, BLOCKS)]
    first, *_, last = (ranked(fifth, 0.5) for fifth in np.array_split(silences, 5))
    # A sudden lasting change leaves the blocks in no order on each side, but the sides far apart.
    apart = any(
        min(side[cut:]) > (1 + 2 * _DRIFT) * max(side[:cut])
        for side in (medians, medians[::-1])
        for cut in range(4, BLOCKS - 3)
    )
    if (apart or abs(_order(medians)) >= _IN_ORDER) and max(first, last) > (1 + _DRIFT) * min(first, last):
        return SilenceDrift(ms(first), ms(last))
    return None


def _is_rising(silences: Seconds) -> bool:
    """True if the median grew steadily, or doubled from the first third of the turns to the last."""
    if drift := find_drift(silences):
        return (drift.last_p50_ms or np.inf) > (drift.first_p50_ms or np.inf)
    first, second, last = (ranked(third, 0.5) for third in np.array_split(silences, 3))
    return silences.size >= 60 and first < second <= last and last > 2 * first


def find_memory_growth(run: Run) -> dict[str, float]:
    """Gives MB an hour for each engine whose memory was still growing in the run's second half."""
    growth = {}
    samples = [sample for sample in run.samples if run.scored_from <= sample.at <= run.scored_until]
    for name in dict.fromkeys(name for sample in samples for name in sample.engines):
        readings = [(sample.at, sample.engines[name]) for sample in samples if name in sample.engines]
        times = np.array([at for at, _ in readings])
        on_host = np.array([process.memory_mb for _, process in readings])
        on_card = np.array([process.gpu_memory_mb or 0.0 for _, process in readings])
        if rate := max(_growth(times, on_host), _growth(times, on_card)):
            growth[name] = round(rate * 3600, 1)
    return growth


def _growth(times: NDArray[np.float64], megabytes: NDArray[np.float64]) -> float:
    """Caches and allocators fill and then level off, so the first half is not judged."""
    if times.size < 4 * BLOCKS:
        return 0.0
    times, megabytes = times[times.size // 2 :], megabytes[times.size // 2 :]
    moments = [float(block.mean()) for block in np.array_split(times, BLOCKS)]
    levels = [float(np.median(block)) for block in np.array_split(megabytes, BLOCKS)]
    early, late = levels[BLOCKS // 2 - 1] - levels[0], levels[-1] - levels[BLOCKS // 2]
    large = levels[-1] - levels[0] > max(_GROWTH_MB, _GROWTH * levels[0]) / 2
    if not (large and _order(levels) >= _IN_ORDER and late > early / 2):
        return 0.0
    return (levels[-1] - levels[0]) / (moments[-1] - moments[0])


def _order(values: list[float]) -> int:
    """Gives Kendall's score against time."""
    return sum((later > earlier) - (later < earlier) for earlier, later in combinations(values, 2))


def _spikes(steps: list[LoadStep]) -> Iterator[tuple[LoadStep, LoadStep, LoadStep]]:
    """A spike is a rise from some load, up to the step that is back at that load or as near as it gets."""
    first = 0
    while first < len(steps) - 2:
        base = steps[first]
        if not 0 < base.level < steps[first + 1].level:
            first += 1
            continue
        back = first + 1
        while back + 1 < len(steps) and steps[back + 1].level >= steps[back].level:
            back += 1
        if back + 1 == len(steps):
            return
        while back + 1 < len(steps) and base.level < steps[back].level >= steps[back + 1].level:
            back += 1
        last = back
        while last + 1 < len(steps) and steps[last + 1].level <= steps[last].level:
            last += 1
        spike = LoadStep(base.ends, steps[back].begins, max(step.level for step in steps[first:back]))
        yield base, spike, LoadStep(steps[back].begins, steps[last].ends, steps[back].level)
        first = last


def _recovery(series: TurnSeries, before: LoadStep, spike: LoadStep, after: LoadStep) -> float | None:
    """Times from the spike's end to the reply to its last slow turn. None if slow turns never stopped.

    One turn in twenty is slow at any time, so the last slow turn says nothing. The end of the run of them
    is where slow turns are furthest ahead of a share well above that.
    """
    usual = ranked(series.between(before.begins, before.ends).silences, _USUAL)
    slow = series.between(after.begins, after.ends).silences > usual * _MARGIN
    if not (slow.size and np.isfinite(usual)):
        return None
    lead = np.cumsum(slow - _UNSETTLED)
    left = int(np.argmax(lead)) + 1
    if lead[left - 1] < _EVIDENCE and not slow[:left].all():
        left = 0
    if slow.size - left < max(_FEWEST_SETTLED, slow.size // 10):
        return None
    since = series.between(spike.begins, after.ends)
    blamed = slice(since.dues.size - slow.size + left)
    silences = since.silences[blamed]
    replies = since.dues[blamed] + np.where(np.isfinite(silences), silences, 0.0)
    return float(np.max(replies[silences > usual * _MARGIN] - after.begins, initial=0.0))
