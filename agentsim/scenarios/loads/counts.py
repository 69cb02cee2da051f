"""The `load.counts` keys: calls per interval, and which of those intervals to play."""

import math
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from agentsim.errors import BadSetting
from agentsim.readers.counts.export import Export
from agentsim.readers.counts.times import HOUR, MAX_INTERVALS
from agentsim.readers.document import Document, Origin
from agentsim.scenarios.checking import Section, Words, check, needs_one_of
from agentsim.scenarios.units import PositiveSeconds

_NO_DATE = date(1, 1, 1)  # that of a time of day that came without one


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
    """The keys under `load.counts` that say how to read the file."""

    file: Words | None = None
    column: Words | list[Words] | None = None
    where: dict[str, Words | list[Words]] | None = None
    each_row: Literal["call", "interval"] | None = None
    empty: Literal["zero"] | None = None
    day_first: bool | None = None
    interval: PositiveSeconds | None = None


class Counts(CountFile):
    """Calls per interval. Once it is checked, it holds only the intervals that were chosen."""

    model_config = ConfigDict(json_schema_extra=needs_one_of(["file"], ["calls", "interval"]))

    calls: list[Annotated[float, Field(ge=0, le=1e12)]] = Field(min_length=1, max_length=MAX_INTERVALS)
    interval: PositiveSeconds
    start: Moment | None = None  # of the first interval
    clocks_back: list[Moment] | None = None  # the end of each hour that came twice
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
    export = Export(
        origin.at("file").existing_file(keys.file), **{name: value for name, value in keys if name != "file"}
    )
    read, arrivals = export.read()
    place = origin.at("file").place
    for key, value in (dict.fromkeys(how) | read).items():
        document.set(("load", "counts", key), Document(value, Origin({(): place})))
    noted = Origin({(): replace(place, read=(" ".join(export.notes),))})
    document.set(("load", "counts", "calls"), Document(read["calls"], noted))
    if arrivals:
        chosen = check(Counts, load["counts"], origin)
        first = ((chosen.start or datetime.min) - _read_moment(read["start"])).total_seconds()
        arrivals = [
            moment for moment in arrivals if 0 <= moment - first < len(chosen.calls) * chosen.interval
        ]
        document.set(("load", "counts"), Document(None, Origin({(): place})))
        document.set(
            ("load", "arrivals"), Document([f"{moment - arrivals[0]}s" for moment in arrivals], noted)
        )
