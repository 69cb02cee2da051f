"""The `load` keys: who calls when. docs/load.md describes them for users."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from agentsim.errors import BadSetting
from agentsim.scenarios.checking import NAME, OrWrittenAs, Section
from agentsim.scenarios.loads.counts import Counts
from agentsim.scenarios.loads.traffic import (
    ChangingRate,
    ClosedLoop,
    CountedCalls,
    InBursts,
    ListedCalls,
    SteadyRate,
    Stretch,
    Traffic,
)
from agentsim.scenarios.units import PerSecond, PositiveSeconds, Seconds

MAX_CALLS = 20_000  # at once
MAX_PLANNED_CALLS = 1_000_000  # in all, of a load that lists or counts them
MAX_STEPS = 1_000
MAX_DAYS = 100

KINDS = ("concurrency", "arrival_rate", "steps", "bursts", "counts", "arrivals")  # a load is one of these
ADJUSTMENTS = ("scale", "lines")  # these would keep `--concurrency N` from meaning N calls

_COLD_SECONDS = 60.0


class StepSettings(Section):
    duration: PositiveSeconds
    concurrency: int | None = Field(None, ge=0, le=MAX_CALLS)
    arrival_rate: PerSecond | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_rate_is_no_calls(cls, written: Any) -> Any:
        if isinstance(written, dict) and re.fullmatch(r"0[.0]* *(/ *\w+)?", str(written.get("arrival_rate"))):
            return {"concurrency": 0} | written | {"arrival_rate": None}
        return written

    @model_validator(mode="after")
    def _one_level(self) -> Self:
        if self.concurrency is None and self.arrival_rate is None:
            raise BadSetting("concurrency", "is missing; give the step a concurrency or an arrival_rate")
        if self.concurrency is not None and self.arrival_rate:
            raise BadSetting("arrival_rate", "cannot stand beside concurrency; remove one of them")
        return self


class Bursts(Section):
    calls: int = Field(ge=1, le=MAX_CALLS)
    idle: PositiveSeconds  # from the end of one burst's last call to the next burst
    within: Seconds = 0.0
    count: int = Field(10, ge=1)


class Load(Section):
    concurrency: int | None = Field(None, ge=1, le=MAX_CALLS)
    arrival_rate: PerSecond | None = None
    steps: list[StepSettings] | None = Field(None, min_length=1, max_length=MAX_STEPS)
    bursts: Bursts | None = None
    counts: Annotated[Counts | None, OrWrittenAs(NAME)] = None
    arrivals: list[Seconds] | None = Field(None, min_length=1)
    scale: float | None = Field(None, gt=0, le=MAX_PLANNED_CALLS)
    lines: int | None = Field(None, ge=1, le=MAX_CALLS)
    ramp: Seconds = 10.0
    total_calls: int | None = Field(None, ge=1)
    cold_after: PositiveSeconds | None = None

    @model_validator(mode="after")
    def _one_kind_of_load(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind)]
        if len(given) > 1:
            raise BadSetting(given[1], f"cannot stand beside {given[0]}; remove one of them")
        if self.steps and not any(step.concurrency or step.arrival_rate for step in self.steps):
            raise BadSetting("steps", "has no calls; raise the concurrency of a step")
        if self.steps and len({bool(step.arrival_rate) for step in self.steps if step.concurrency != 0}) > 1:
            raise BadSetting("steps", "mixes concurrency and arrival_rate; use the same one in every step")
        if self.lines and isinstance(self.traffic, ClosedLoop):
            raise BadSetting(
                "lines", "turns away calls that arrive, and a concurrency has none; use an arrival_rate"
            )
        return self

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        traffic = self.traffic
        calls = traffic.planned_calls or 0
        if calls > MAX_PLANNED_CALLS:
            problem = f"means {calls:,} calls, over the limit of {MAX_PLANNED_CALLS:,}; play fewer of them"
            raise BadSetting("scale" if self.scale else self.kind, problem)
        if traffic.planned_calls == 0:
            raise BadSetting("scale", "leaves no call to play; raise it")
        if traffic.span > MAX_DAYS * 86400:
            raise BadSetting(self.kind, f"lasts over the limit of {MAX_DAYS} days; play a part of it")
        return self

    @model_validator(mode="after")
    def _steady_loads_scaled(self) -> Self:
        """Folds the scale into `concurrency` or `arrival_rate`, so that they say what is played."""
        if self.scale and self.arrival_rate:
            return self.model_copy(update={"arrival_rate": self.arrival_rate * self.scale, "scale": None})
        if self.scale and self.kind == "concurrency":
            return self.model_copy(update={"concurrency": self._scaled(self.concurrency or 1), "scale": None})
        return self

    @property
    def kind(self) -> str:
        return next((kind for kind in KINDS if getattr(self, kind)), "concurrency")

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        if update:
            vars(copy).pop("traffic", None)  # it was built from the old values
        return copy

    @cached_property
    def traffic(self) -> Traffic:
        scale = self.scale or 1.0
        if self.arrival_rate:
            return SteadyRate(self.arrival_rate * scale)
        if self.steps and any(step.arrival_rate for step in self.steps):
            return ChangingRate(
                [Stretch(step.duration, (step.arrival_rate or 0) * scale) for step in self.steps]
            )
        if self.steps:
            steps = [Stretch(step.duration, self._scaled(step.concurrency or 0)) for step in self.steps]
            return ClosedLoop(int(max(step.level for step in steps)), steps)
        if bursts := self.bursts:
            return InBursts(self._scaled(bursts.calls), bursts.idle, bursts.within, bursts.count)
        if counts := self.counts:
            return CountedCalls(
                [Stretch(counts.interval, calls * scale / counts.interval) for calls in counts.calls]
            )
        if self.arrivals:
            return ListedCalls(self.arrivals, scale, max(self.ramp, 1.0))
        return ClosedLoop(self._scaled(self.concurrency or 1))

    @property
    def last_call(self) -> int | None:
        """Counts the calls of a run that ends with the last of them, and is None for any other."""
        return min(filter(None, (self.total_calls, self.traffic.last_call)), default=None)

    @property
    def goes_cold(self) -> float:
        """Gives the seconds with no call on the line after which the next turn is cold."""
        return self.cold_after or min(_COLD_SECONDS, self.bursts.idle if self.bursts else _COLD_SECONDS)

    def _scaled(self, calls: int) -> int:
        """Scales to the nearest whole call, and never down to none."""
        return max(1, int(calls * (self.scale or 1) + 0.5)) if calls else 0
