"""How the silence grows with the calls on one setup, from a few short runs.

A curve is a best guess. It steers the search, and no figure of the answer is read from it.
"""

import math
from dataclasses import dataclass, field

from agentsim.planning.capacity.schedule import Limits, Schedule
from agentsim.planning.recommend.setups import Setup
from agentsim.planning.recommend.standing import Standing, main_limit
from agentsim.planning.series import Series
from agentsim.planning.study import Study
from agentsim.planning.trial import Hopeless, Trial
from agentsim.reports.wording import counted

LOOSEST = 2.0  # times the SLO's limit; a curve goes no further

_TURNS = 300
_TURNS_A_CALL = 5
_RESOLUTION = 0.15


def at_load(study: Study, calls: int, limits: Limits) -> Study:
    """For a short run with that many busy lines, and with a range, at its slow end."""
    turns = min(max(_TURNS, _TURNS_A_CALL * calls), limits.turns or math.inf)
    return Schedule(study, limits).lines(calls, {"turns": turns})


def with_limit(study: Study, limit_ms: float) -> Study:
    """In place of its main limit on the silence."""
    percentile, own = main_limit(study.scenario)
    return study if limit_ms == own else study.with_changes({f"slo.silence_{percentile}": f"{limit_ms:g}ms"})


@dataclass
class Curve:
    setup: Setup
    study: Study  # with that setup
    limits: Limits
    runs: dict[int, Standing] = field(default_factory=dict)  # by calls

    def __post_init__(self) -> None:
        self._percentile, self._limit = main_limit(self.study.scenario)

    def trace(self, series: Series) -> None:
        """From one call up to the loosest limit, and then more closely about the SLO's own."""
        calls, loosest = 1, LOOSEST * self._limit
        while self._play(series, calls) <= loosest and calls < min(
            self.limits.ceiling, 1.5 * self.saturation
        ):
            calls = min(self.limits.ceiling, math.ceil(min(4 * calls, max(self.saturation, 1.5 * calls))))
        self.refine(series, self._limit)

    def refine(self, series: Series, limit_ms: float) -> None:
        while (ends := self._bracket(limit_ms)) and ends[1] - ends[0] > max(1, _RESOLUTION * ends[1]):
            self._play(series, sum(ends) // 2)

    def calls_within(self, limit_ms: float | None = None) -> int:
        """The most, at that limit or else at the SLO's."""
        limit = limit_ms or self._limit
        if ends := self._bracket(limit):
            under, over = map(self._silence, ends)
            calls = ends[0] + int((ends[1] - ends[0]) * (limit - under) / (over - under))
        else:
            calls = max(self.runs) if self.runs and self._silence(1) <= limit else 0
        return int(min(calls, max(1, self.saturation)))

    @property
    def saturation(self) -> float:
        """The calls that keep something fully busy, by the run that showed the most."""
        return max(
            filter(None, (one.result.saturation.calls for one in self.runs.values())), default=math.inf
        )

    @property
    def most_calls(self) -> float:
        """That would saturate it, with all the replicas that there is room for if slots are what fills."""
        heaviest = self.runs[max(self.runs)]
        if heaviest.result.saturation.resource_kind != "slots":
            return self.saturation
        room = (dial.most_replicas(threads=1) / dial.replicas for dial in heaviest.dials if dial.replicas)
        return self.saturation * max([1, *room])

    def _bracket(self, limit: float) -> tuple[int, int] | None:
        """The first load that is over the limit, after the one before it."""
        loads = sorted(self.runs)
        over = next((place for place, calls in enumerate(loads) if self._silence(calls) > limit), 0)
        return (loads[over - 1], loads[over]) if over else None

    def _silence(self, calls: int) -> float:
        """Infinite where the run missed another part of the SLO."""
        result, own = self.runs[calls].result, f"silence_{self._percentile}"
        value = result.silence_ms[self._percentile]
        if value is None or any(one.verdict == "fail" for key, one in result.slo.items() if key != own):
            return math.inf
        return value if own in result.slo else 0.0

    def _play(self, series: Series, calls: int) -> float:
        if calls not in self.runs:
            study = at_load(self.study, calls, self.limits)
            loosest = {
                key: LOOSEST * limit if "silence" in key else limit for key, limit in study.slo.items()
            }
            trial = Trial(study, give_up=Hopeless(loosest, calls) if calls > 1 else None)
            doing = f"{self.setup.routing.label}, {counted(calls, 'call')}"
            self.runs[calls] = Standing(self.setup, study, series.play(trial, doing).result)
        return self._silence(calls)
