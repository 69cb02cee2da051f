"""The `load` keys say who calls when. docs/load.md describes them for users."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from agentsim.errors import BadSetting
from agentsim.readers.counts.times import HOUR, MAX_INTERVALS
from agentsim.readers.document import Document, Origin
from agentsim.scenarios.checking import NAME, OrWrittenAs, Section, Words, check, needs_one_of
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
from agentsim.scenarios.units import PerSecond, PositiveSeconds, Rate, Seconds
from agentsim.secrets import Public

_NO_DATE = date(1, 1, 1)  # that of a time of day that came without one
MAX_CALLS = 20_000  # at once
MAX_PLANNED_CALLS = 1_000_000  # in all, of a load that lists or counts them
MAX_STEPS = 1_000
MAX_DAYS = 100

KINDS = ("concurrency", "arrival_rate", "steps", "bursts", "counts", "arrivals")  # a load is one of these
ADJUSTMENTS = ("scale", "lines")  # these would keep `--concurrency N` from meaning N calls

_COLD_SECONDS = 60.0


def _read_moment(written: Any) -> datetime:
    day, _, clock = str(written).strip().upper().replace("T", " ").rpartition(" ")
    if "-" in clock and not day:
        day, clock = clock, "0:00"
    try:
        midnight = datetime.combine(date.fromisoformat(day) if day else _NO_DATE, time())
        if day and not 1900 < midnight.year < 3000:
            raise ValueError(day)
        if clock == "24:00":
            return midnight + timedelta(days=1)
        return datetime.combine(midnight, time.fromisoformat(clock.zfill(5)), tzinfo=None)
    except ValueError:
        raise ValueError(f"cannot read {written!r}; write it like 09:30 or 2026-03-02 09:30") from None


def write_moment(moment: datetime) -> str:
    written = moment.isoformat(" ", "seconds" if moment.second else "minutes")
    return written.partition(" ")[2] if moment.year == _NO_DATE.year else written


Moment = Annotated[datetime, PlainValidator(_read_moment), PlainSerializer(write_moment)]


class CountFile(Section):
    """These keys under `load.counts` say how to read the file."""

    file: Public[Words] | None = None
    column: Public[Words | list[Words]] | None = None
    where: Public[dict[str, Words | list[Words]]] | None = None
    each_row: Literal["call", "interval"] | None = None
    empty: Literal["zero"] | None = None
    day_first: bool | None = None
    interval: PositiveSeconds | None = None


class Counts(CountFile):
    """Calls per interval. Once it is checked, it holds only the intervals that were chosen."""

    model_config = ConfigDict(json_schema_extra=needs_one_of(["file"], ["calls", "interval"]))

    calls: list[Annotated[float, Field(ge=0, le=1e12)]] = Field(min_length=1, max_length=MAX_INTERVALS)
    interval: PositiveSeconds
    start: Moment | None = None
    clocks_back: list[Moment] | None = None
    since: Moment | None = None
    until: Moment | None = None
    busiest: PositiveSeconds | None = None

    @model_validator(mode="after")
    def _only_those_chosen(self) -> Self:
        if not 1 <= self.interval <= 86400:
            raise BadSetting("interval", "is out of range; use between 1s and 1d")
        first, last = self._between()
        if self.busiest:
            first, last = self._busiest(self.busiest, first, last)
        if not any(self.calls[first:last]):
            raise BadSetting("calls", "holds no call in the intervals that were chosen; choose others")
        start = self.start and self._on_the_wall(self.start + timedelta(seconds=first * self.interval))
        chosen = {"calls": self.calls[first:last], "start": start, "clocks_back": None}
        return self.model_copy(update=chosen | dict.fromkeys(("since", "until", "busiest")))

    def _between(self) -> tuple[int, int]:
        """Finds the intervals that overlap the span from `since` to `until`."""
        if not (self.since or self.until):
            return 0, len(self.calls)
        key = "since" if self.since else "until"
        if self.start is None:
            raise BadSetting(key, "needs the time of the first interval; give it as start")
        step = timedelta(seconds=self.interval)
        since = _dated(self.since, self.start) if self.since else self.start
        if self.since and self.since.year == _NO_DATE.year and since < self.start:
            tomorrow = since + timedelta(days=1)  # in a night shift's file
            since = tomorrow if tomorrow < self.start + step * len(self.calls) else since
        first, last = max(0, math.floor((self._unwound(since) - self.start) / step)), len(self.calls)
        if self.until:
            until = _dated(self.until, since)
            if self.until.year == _NO_DATE.year and until <= since:
                until += timedelta(days=1)
            last = min(last, math.ceil((self._unwound(until) - self.start) / step))
        if first >= last:
            held = f"{write_moment(self.start)} to {write_moment(self.start + step * len(self.calls))}"
            raise BadSetting(key, f"leaves no interval; the counts run from {held}")
        return first, last

    def _unwound(self, moment: datetime) -> datetime:
        """Converts a time to what a clock that was never put back would show."""
        return moment + timedelta(seconds=HOUR * sum(end <= moment for end in self.clocks_back or ()))

    def _on_the_wall(self, moment: datetime) -> datetime:
        for end in self.clocks_back or ():
            moment -= timedelta(seconds=HOUR * (end <= moment))
        return moment

    def _busiest(self, seconds: float, first: int, last: int) -> tuple[int, int]:
        width = min(last - first, math.ceil(seconds / self.interval - 1e-9) or 1)
        sums = [0.0, *accumulate(self.calls)]
        best = max(range(first, last - width + 1), key=lambda index: sums[index + width] - sums[index])
        return best, best + width


def _dated(moment: datetime, like: datetime) -> datetime:
    """Puts a bare time of day on the date of `like`."""
    if moment.year != _NO_DATE.year:
        return moment
    return datetime.combine(like, time()) + (moment - datetime.min)


def read_in_counts(load: dict[str, Any], document: Document) -> None:
    """Replaces a file's name under `load` with what the file holds."""
    origin, written = document.origin.at("load", "counts"), load.get("counts")
    counts = {"file": written} if isinstance(written, str) else written
    if not isinstance(counts, dict) or ("calls" in counts and counts.get("file") is None):
        return
    how = {key: counts[key] for key in CountFile.model_fields if key in counts}
    if (keys := check(CountFile, how, origin)).file is None:
        raise origin.at("file").error("is missing; name a CSV file of calls per interval")
    from agentsim.readers.counts.export import Export  # its patterns are slow to compile

    path, place = origin.at("file").existing_file(keys.file), origin.at("file").place
    export = Export(path, **{name: value for name, value in keys if name != "file"})
    read, arrivals = export.read()
    here, noted = Origin({(): place}), Origin({(): replace(place, read=(" ".join(export.notes),))})
    for key, value in (dict.fromkeys(how) | read).items():
        document.set(("load", "counts", key), Document(value, noted if key == "calls" else here))
    if arrivals:
        chosen, start = check(Counts, load["counts"], origin), _read_moment(read["start"])
        first = ((chosen.start or datetime.min) - start).total_seconds()
        arrivals = [at for at in arrivals if 0 <= at - first < len(chosen.calls) * chosen.interval]
        begins = write_moment(start + timedelta(seconds=arrivals[0]))
        document.set(("load", "counts"), Document(None, here))
        document.set(("load", "arrivals_from"), Document(begins, here))
        document.set(("load", "arrivals"), Document([f"{at - arrivals[0]}s" for at in arrivals], noted))


class StepSettings(Section):
    duration: PositiveSeconds
    concurrency: int | None = Field(None, ge=0, le=MAX_CALLS)
    arrival_rate: Rate | None = None

    @model_validator(mode="after")
    def _one_level(self) -> Self:
        if self.concurrency is None and self.arrival_rate is None:
            raise BadSetting("concurrency", "is missing; give the step a concurrency or an arrival_rate")
        if self.concurrency is not None and self.arrival_rate:
            raise BadSetting("arrival_rate", "cannot stand beside concurrency; remove one of them")
        return self


class Bursts(Section):
    calls: int = Field(ge=1, le=MAX_CALLS)
    idle: PositiveSeconds
    within: Seconds = 0.0
    count: int = Field(10, ge=1)


class Load(Section):
    concurrency: int | None = Field(None, ge=1, le=MAX_CALLS)
    arrival_rate: PerSecond | None = None
    steps: list[StepSettings] | None = Field(None, min_length=1, max_length=MAX_STEPS)
    bursts: Bursts | None = None
    counts: Annotated[Counts | None, OrWrittenAs(NAME)] = None
    arrivals: list[Seconds] | None = Field(None, min_length=1)
    arrivals_from: Moment | None = None
    scale: float | None = Field(None, gt=0, le=MAX_PLANNED_CALLS)
    lines: int | None = Field(None, ge=1, le=MAX_CALLS)
    ramp: Seconds = 10.0
    exact_gaps: bool | None = None
    total_calls: int | None = Field(None, ge=1)
    cold_after: PositiveSeconds | None = None

    @model_validator(mode="after")
    def _one_kind_of_load(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind)]
        if len(given) > 1:
            raise BadSetting(given[1], f"cannot stand beside {given[0]}; remove one of them")
        busy = {bool(step.arrival_rate) for step in self.steps or () if step.concurrency or step.arrival_rate}
        if self.steps and not busy:
            raise BadSetting("steps", "has no calls; raise the concurrency of a step")
        if len(busy) > 1:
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

    @property
    def is_timed(self) -> bool:
        """True if its calls come at times of day, so that machines can be scheduled for them."""
        return bool(self.counts or (self.arrivals and self.arrivals_from))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        if update:
            vars(copy).pop("traffic", None)  # it was built from the old values
        return copy

    def offering(self, traffic: Traffic) -> Self:
        """Makes a copy whose calls come as that traffic's do, which no key can say."""
        vars(copy := self.model_copy())["traffic"] = traffic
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
