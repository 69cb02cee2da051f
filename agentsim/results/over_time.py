"""How a run changed as it went, and which span of a changing load its verdict rests on."""

import itertools
import math
from dataclasses import replace

import numpy as np

from agentsim.records.files import moment_ms
from agentsim.records.run import Run
from agentsim.results import trends
from agentsim.results.judge import WORST_FIRST, allowance, judge, seems_met
from agentsim.results.model import Check, OverTime, TimeSpan
from agentsim.results.statistics import ALPHA, turns_needed
from agentsim.results.tally import group
from agentsim.results.turn_series import TurnSeries
from agentsim.scenarios.loads.schema import Load
from agentsim.scenarios.loads.traffic import ClosedLoop, InBursts, ListedCalls, SteadyRate

_MOST_WINDOWS = 60
_TURNS_IN_A_WINDOW = 60  # on average; with fewer, a window's p95 is mostly chance
_WINDOW_SECONDS = (5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400)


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
        return (self.steady or at_one_rate) and trends.is_rising(self._series.silences)

    def describe(self) -> OverTime | None:
        run, steps = self._run, self._steps()
        if not self._scored:
            return None
        long = run.scored_until - run.scored_from >= trends.SHORTEST_RUN - 1e-6
        return OverTime(
            windows=[self._span(*edges) for edges in self._windows()],
            steps=[self._step(step) for step in steps],
            spikes=list(trends.find_spikes(self._series, steps, run.origin)),
            drift=trends.find_drift(self._series.silences) if long and self.steady else None,
            memory_growth_mb_per_hour=trends.find_memory_growth(run) if long else {},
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
        return self._step(trends.LoadStep(begins, ends, max(levels, default=calls / (ends - begins))))

    def _checks(self, begins: float, ends: float, spans: int) -> dict[str, Check]:
        """Each span is a chance to fail the run wrongly, so to fail it takes more than to pass."""
        rates = {(step.begins, step.ends): step.level for step in self._steps() if self._series.arriving}
        series = replace(self._between(begins, ends), rate=rates.get((begins, ends)))
        usual, strict = (judge(self._run.slo, series, alpha=a).checks for a in (ALPHA, ALPHA / spans))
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

    def _steps(self) -> list[trends.LoadStep]:
        """Gives the load's steps as far as they were scored. The last lasts until the scoring ends."""
        run, levels = self._run, self.traffic.steps if self.load.steps else ()
        edges = list(itertools.accumulate((seconds for seconds, _ in levels), initial=run.scored_from))
        return [
            trends.LoadStep(begins, min(ends, run.scored_until), level)
            for begins, ends, (_, level) in zip(edges, [*edges[1:-1], math.inf], levels, strict=False)
            if begins < run.scored_until - 1e-6
        ]

    def _step(self, step: trends.LoadStep) -> TimeSpan:
        span = self._span(step.begins, step.ends)
        if isinstance(self.traffic, ClosedLoop):
            return replace(span, concurrency=step.level)
        return replace(span, arrivals_per_minute=round(60 * step.level, 6))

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
