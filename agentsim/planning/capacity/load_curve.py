"""What the runs so far say of each load, and where between them the SLO gives way. It plays nothing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from agentsim.planning.capacity.load_axis import LoadAxis
from agentsim.planning.run_spec import RunOutcome
from agentsim.results.model import Result

Finding = Literal["met", "missed", "undecided"]

_LOWEST_RATIO, _HIGHEST_RATIO = 0.2, 5.0  # beyond these, a figure says no more of where the limit is
_NEAR = 1.4  # times a load; so near, the log of a figure is nearly straight
_FIT_SPREAD = 1.15  # loads that are closer together show a level, but no slope


@dataclass(frozen=True)
class LoadVerdict:
    """One run's answer for one load."""

    load: float
    outcome: RunOutcome
    tested: bool = False  # by a long run on a fresh seed, as a pass must be
    left_early: bool = False  # whether such a run was begun, and seemed unlikely to pass

    @property
    def result(self) -> Result:
        return self.outcome.result

    @property
    def finding(self) -> Finding:
        findings: dict[str | None, Finding] = {"pass": "met", "fail": "missed", "does_not_fit": "missed"}
        return findings.get(self.result.verdict, "undecided")


@dataclass(frozen=True)
class LoadCurve:
    """It assumes that more calls never help."""

    axis: LoadAxis
    runs: tuple[LoadVerdict, ...] = ()

    def plus(self, run: LoadVerdict) -> "LoadCurve":
        return replace(self, runs=(*self.runs, run))

    @cached_property
    def by_load(self) -> dict[float, LoadVerdict]:
        """Each load has its last run, in ascending order."""
        return {run.load: run for run in sorted(self.runs, key=lambda run: run.load)}

    @property
    def tested(self) -> dict[float, LoadVerdict]:
        return {run.load: run for run in self.runs if run.tested}

    @property
    def left_early(self) -> list[float]:
        return [run.load for run in self.runs if run.left_early]

    @cached_property
    def missed(self) -> float:
        """This is the lowest load that was shown to miss the SLO, or else infinity."""
        return min((run.load for run in self.runs if run.finding == "missed"), default=math.inf)

    @cached_property
    def held(self) -> LoadVerdict | None:
        """This is the run at the highest load that was shown to meet the SLO and to be kept up with."""
        passes = [run for run in self.runs if run.tested and run.finding == "met"]
        standing = [run for run in passes if run.load < self.missed and run.load <= self.ceiling]
        return max(standing, key=lambda run: run.load, default=None)

    @property
    def met(self) -> float:
        return self.held.load if self.held else 0

    @cached_property
    def saturation(self) -> float:
        """An engine that batches does more at a higher load, so the run that showed the most calls counts."""
        return max(filter(None, (run.result.saturation.calls for run in self.runs)), default=math.inf)

    @cached_property
    def ceiling(self) -> float:
        """Callers who wait ask less often, so a loose SLO can be met by more calls than are kept up with."""
        return self.axis.at_most(self.saturation)

    @property
    def is_throttled(self) -> bool:
        """True if it is saturation, and not the SLO, that sets the limit."""
        return self.ceiling < self.axis.at_most(self.crossing)

    @cached_property
    def crossing(self) -> float:
        """This is the best guess of the load at which the figures reach their limits."""
        return min(self.crossing_for({}), self.missed * (1 - 1e-4))

    @cached_property
    def limit(self) -> float:
        """This is the best guess of the highest load, which need not be a whole number."""
        return max(self.met, min(self.crossing, self.ceiling))

    @property
    def likely(self) -> float:
        return self.axis.at_most(self.limit) if self.axis.at_least(0) <= self.limit + 1e-6 else 0

    def crossing_for(self, limits: Mapping[str, float]) -> float:
        """An SLO changes no run, so the same runs serve for other limits, which are in ms by key."""
        if not (runs := [run for run in self.runs if run.result.turns.scored or run.finding == "missed"]):
            return 0.0
        loads = np.array([run.load for run in runs], float)
        excess = np.log([slo_ratio(run.result, limits) for run in runs])
        turns = np.array([max(1, run.result.turns.scored) for run in runs])
        rough = _interpolated(loads, excess, turns)
        near = (loads > rough / _NEAR) & (loads < rough * _NEAR) & (excess < math.log(_NEAR))
        if near.any() and loads[near].max() > _FIT_SPREAD * loads[near].min():
            slope, level = np.polyfit(loads[near], excess[near], 1, w=np.sqrt(turns[near]))
            if slope > 0 and rough / _FIT_SPREAD < -level / slope < rough * _FIT_SPREAD:
                return float(-level / slope)
        return rough


def slo_ratio(result: Result, limits: Mapping[str, float]) -> float:
    """Returns the worst of its figures as a share of its limit. A rate's root grows about as a time does."""
    ratios = [
        (_HIGHEST_RATIO**2 if check.value is None else check.value / (limits.get(key, check.limit) or 1e-9))
        ** (0.5 if key.endswith("_rate") else 1)
        for key, check in result.slo.items()
    ]
    return min(_HIGHEST_RATIO, max([_LOWEST_RATIO, *ratios]))


def _interpolated(loads: np.ndarray, excess: np.ndarray, turns: np.ndarray) -> float:
    """Finds where the excess is zero, after pooling neighbours that are out of order."""
    pools: list[np.ndarray] = []  # each has its load, its excess and its turns
    for point in np.column_stack([loads, excess, turns])[np.argsort(loads, kind="stable")]:
        while pools and (pools[-1][0] == point[0] or pools[-1][1] > point[1]):
            before = pools.pop()
            both = np.average([before, point], axis=0, weights=[before[2], point[2]])
            point = np.array([*both[:2], before[2] + point[2]])
        pools.append(point)
    at, over, _ = np.transpose(pools)
    if over[0] > 0:
        return float(min(loads.min(), at[0] / math.exp(over[0])) * (1 - 1e-4))
    if over[-1] > 0:
        last_under = np.count_nonzero(over <= 0) - 1
        return float(np.interp(0, over[last_under:], at[last_under:]))
    slope = (over[-1] - over[-2]) / (at[-1] - at[-2]) if at.size > 1 else 0
    return float(max(loads.max(), at[-1] - over[-1] / slope if slope else at[-1] / math.exp(over[-1])))
