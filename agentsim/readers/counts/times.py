"""Reads the dates and times in a phone system's export, and finds each row's interval."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median

from agentsim.errors import BadInput
from agentsim.readers.document import data_file
from agentsim.readers.tables import Sheet

DAY = 86400

Dates = tuple[date | None, date | None]  # read day first, and month first

_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # a spreadsheet's date that lost its format
_SERIAL_ZERO = datetime(1899, 12, 30)
_UNIX_TIME = re.compile(r"(1\d{9})(\.\d+|\d{3})?")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)(|s|r|rs|[a-z]*day)\b\.?")
_ZONE = re.compile(
    r"(?<=:\d\d:\d\d)(\.\d+)?( ?[-+]\d\d(:?\d\d)?$)?|(?<![a-z])(z|utc|gmt|uhr|[a-z]{1,2}[sd]t|cet)\b"
)
_OFFSET = re.compile(r":\d\d:\d\d(?:\.\d+)? ?([-+])(\d\d):?(\d\d)?$")
_SUMMER = re.compile(r"\b([a-z]{1,2}dt|[cew]est|bst)\b")
_ISO_END = re.compile(r"/\d{4}-\d\d-\d\dt.*")  # of an interval such as 2026-03-02T09:00Z/2026-03-02T09:30Z
_END_DATE = re.compile(r" (?:[-\u2013]|to) \d+[-/.]\d+[-/.]\d+ ")  # of a range that gives its date twice
_TO = r" ?(?:[-\u2013\u2014]|to|bis) ?"
_CLOCK = r"(\d\d?)(?:[:.h]?(\d\d)(?::(\d\d))?)? ?(?:h|([ap])\.?m\.?)?"
_CLOCKS = re.compile(rf"{_CLOCK}(?:{_TO}{_CLOCK})?")
# Beside a date, a time must look like one, or come last.
_BESIDE_A_DATE = re.compile(
    rf"t?(?<!\d)(?=\d\d?(?:[:h]\d\d| ?[ap]m))(?P<times>{_CLOCKS.pattern})"
    rf"|(?:(?<=\d{{4}} )|(?<=[-/.]\d\d ))(?P<last>{_CLOCKS.pattern})$"
)
MAX_INTERVALS = 600_000  # a year of minutes
HOUR = 3600


@dataclass(frozen=True, slots=True)
class Stamp:
    dates: Dates | None
    weekday: str | None
    clock: int | None  # seconds from midnight
    length: int | None  # of a range
    zone: int = 0  # seconds ahead of UTC, or where the zone is only named, of its winter time


def read_stamp(cell: str, *, hours: bool = False) -> Stamp | None:
    """Parses a cell, or returns None. A bare 9 is a time only in a column of `hours`."""
    text = _END_DATE.sub("-", _ISO_END.sub("", " ".join(cell.lower().split())))
    if _SERIAL.fullmatch(text):
        return _stamp_of(_SERIAL_ZERO + timedelta(seconds=_serial_seconds(text)))
    if unix := _UNIX_TIME.fullmatch(text):
        return _stamp_of(datetime.fromtimestamp(int(unix[1]), UTC))
    if text.isdigit() and len(text) < 3 and not hours:
        return None
    weekday = _WEEKDAY.search(text)
    times, day = _ZONE.sub("", _WEEKDAY.sub("", text)).strip(" ,"), ""
    if not _CLOCKS.fullmatch(times):
        found = _BESIDE_A_DATE.search(times)
        times, day = (found["times"] or found["last"], times.replace(found[0], " ")) if found else ("", times)
    clocks, dates = _clocks(times), _dates(day.strip(" ,")) if day else None
    if clocks is None or dates == (None, None) or not (clocks or dates or weekday):
        return None
    length = (clocks[1] - clocks[0]) % DAY if len(clocks) == 2 else None
    return Stamp(dates, weekday and weekday[1], clocks[0] if clocks else None, length, _zone(text))


def _zone(text: str) -> int:
    if offset := _OFFSET.search(text):
        return int(f"{offset[1]}1") * (3600 * int(offset[2]) + 60 * int(offset[3] or 0))
    return 3600 if _SUMMER.search(text) else 0


def _serial_seconds(text: str) -> int:
    """Converts a spreadsheet's serial date, and snaps to the minute where its decimals were cut short."""
    seconds = float(text.replace(",", ".")) * DAY
    minute = 60 * round(seconds / 60)
    return minute if abs(seconds - minute) < max(1, DAY / 10 ** len(text[6:])) else round(seconds)


def _stamp_of(moment: datetime) -> Stamp:
    clock = 3600 * moment.hour + 60 * moment.minute + moment.second
    return Stamp((moment.date(), moment.date()), None, clock or None, None)


@lru_cache(maxsize=4096)
def _dates(text: str) -> Dates:
    if not re.fullmatch(r"\d{8}|(\w+\W+){2}\d+", text) or len(text) > 30:
        return None, None
    numbers = re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2\d+", text)
    day_first, month_first = _date(text, day_first=bool(numbers)), _date(text, day_first=False)
    if not numbers or numbers[2] == ".":
        return day_first, day_first
    # dateutil turns 13/02 round unasked, where the whole file must be read one way.
    return day_first if int(numbers[3]) <= 12 else None, month_first if int(numbers[1]) <= 12 else None


def _date(text: str, *, day_first: bool) -> date | None:
    from dateutil import parser

    try:
        day = parser.parse(text, default=datetime.min, dayfirst=day_first, ignoretz=True).date()
    except (ValueError, OverflowError):
        return None
    return day if 1900 < day.year < 3000 else None


def _clocks(times: str) -> list[int] | None:
    """Parses one time, or the two of a range, as seconds from midnight."""
    found = _CLOCKS.fullmatch(times)
    groups, clocks = found.groups() if found else (), []
    for *numbers, half in filter(any, (groups[:4], groups[4:])):
        hour, minute, second = (int(number or 0) for number in numbers)
        if hour > 24 or minute > 59 or second > 59:
            return None
        hour = hour % 12 + (12 if half == "p" else 0) if half and hour <= 12 else hour
        clocks.append(3600 * hour + 60 * minute + second)
    if len(clocks) == 2 and groups[7] and not groups[3]:  # in 11:30-12:00 PM, the start is the nearer 11:30
        clocks[0] = (clocks[1] - (clocks[1] - clocks[0]) % (DAY // 2)) % DAY
    return clocks


def any_word(lists: Sequence[str]) -> re.Pattern[str]:
    """Compiles a pattern that finds any word of these lists in a column's plain name."""
    return re.compile(rf"(?<![^_])({'|'.join(lists).replace(' ', '|')})(?![^_])")


VOCABULARY = data_file(__file__, "vocabulary.yaml")
WORDS = {meaning: any_word(lists) for meaning, lists in VOCABULARY["patterns"].items()}


@dataclass(frozen=True)
class Timed:
    moments: dict[int, int]  # seconds from the first day's midnight, by row. Notes and totals have none.
    first_day: date | None
    stamps: dict[int, Stamp]
    columns: Sequence[int]  # those that give the time, the main one first

    def in_one_zone(self) -> dict[int, int]:
        """Puts the moments on the earliest row's clock, as if it had never been changed."""
        universal = {index: moment - self.stamps[index].zone for index, moment in self.moments.items()}
        zone = self.stamps[min(universal, key=universal.__getitem__)].zone
        return {index: moment + zone for index, moment in universal.items()}

    def written(self, moment: float) -> str:
        at = datetime.combine(self.first_day or date.min, time()) + timedelta(seconds=moment)
        return str(at if self.first_day else at.time())


def is_time_name(name: str) -> bool:
    return bool(WORDS["time"].search(name)) and not WORDS["duration"].search(name)


def time_rows(table: Sheet, others: list[int], counts: list[float], day_first: bool | None) -> Timed | None:
    """Finds each row's time among the `others` columns, or returns None if they hold no times."""
    named = [column for column in others if is_time_name(table.names[column])]
    read = [(column, _stamps(table, column)) for column in named or others[:1]]
    columns = dict(sorted(read, key=lambda pair: _doubts(table.names[pair[0]], pair[1])))
    clocks = next((index for index in columns if any(_has_clock(stamp) for stamp in columns[index])), None)
    dates = next((index for index in columns if any(stamp and stamp.dates for stamp in columns[index])), None)
    if (main := dates if clocks is None else clocks) is None:
        return None
    stamps = _timed_rows(table, main, columns[main], counts, clocked=clocks is not None)
    if dates is None:
        days, first_day = _named_days(table, columns, stamps), None
    else:
        days, first_day = _dated_days(table, dates, columns[dates], stamps, day_first)
    moments = {index: DAY * days[index] + (stamp.clock or 0) for index, stamp in stamps.items()}
    _refuse_twelve_hours(table, moments)
    if dates is None and not any(days.values()):
        moments = _past_midnight(moments)
    return Timed(moments, first_day, stamps, [main, *columns])


def in_intervals(
    table: Sheet, timed: Timed, counted: Collection[int], given: float | None
) -> tuple[dict[int, int], float, list[int]]:
    """Returns each row's interval, their length, and the end of each hour that the clocks repeated."""
    labels = [
        column for column in range(len(table.names)) if column not in counted and column not in timed.columns
    ]
    again = _repeats(table, timed, labels)
    back = sorted({(timed.moments[index] // HOUR + 1) * HOUR for index in again})
    moments = {
        index: moment + HOUR * (sum(end <= moment for end in back) + (index in again))
        for index, moment in timed.moments.items()
    }
    length, first = _interval(table, moments, timed.stamps, given), min(moments.values())
    return {index: round((moment - first) / length) for index, moment in moments.items()}, length, back


def _doubts(name: str, stamps: list[Stamp | None]) -> tuple[bool, ...]:
    """Ranks a column as the calls' start, the likeliest lowest. Times under an hour are likely lengths."""
    clocks = [stamp.clock for stamp in stamps if stamp and stamp.clock is not None]
    return median(clocks or [HOUR]) < HOUR, bool(WORDS["end"].search(name)), not WORDS["start"].search(name)


def _has_clock(stamp: Stamp | None) -> bool:
    return stamp is not None and stamp.clock is not None


def _stamps(table: Sheet, column: int) -> list[Stamp | None]:
    hours = WORDS["hour"].search(table.names[column]) is not None
    read = {cell: read_stamp(cell, hours=hours) for cell in {row.cells[column] for row in table.rows}}
    return [read[row.cells[column]] for row in table.rows]


def _timed_rows(
    table: Sheet, column: int, stamps: list[Stamp | None], counts: list[float], *, clocked: bool
) -> dict[int, Stamp]:
    """Keeps the rows with times. Any other must be a note with no calls, or the total of those above."""
    timed, whole, part = {}, 0.0, 0.0
    for index, (row, stamp, count) in enumerate(zip(table.rows, stamps, counts, strict=True)):
        # A spreadsheet writes midnight as the bare date.
        if stamp and (_has_clock(stamp) or not clocked or (stamp.dates and not math.isclose(count, part))):
            timed[index], whole, part = stamp, whole + count, part + count
        elif math.isclose(count, whole) or math.isclose(count, part):
            part = 0.0
        elif count:
            problem = f"{row.cells[column]!r} is not a time" if row.cells[column] else "the time is missing"
            raise table.error(row, f"{problem}; write it like 09:30 or 2026-03-02 09:30, or remove the row")
    return timed


def _dated_days(
    table: Sheet, column: int, stamps: list[Stamp | None], timed: dict[int, Stamp], day_first: bool | None
) -> tuple[dict[int, int], date | None]:
    """Returns each row's day counted from the first, and the first's date unless that is ambiguous."""
    dates, latest = {}, None
    for index, (row, stamp) in enumerate(zip(table.rows, stamps, strict=True)):
        if stamp and stamp.dates:
            latest = stamp.dates  # a merged cell is saved in its first row only
        if index in timed:
            if latest is None or (row.cells[column] and not stamp):
                raise table.error(row, f"{row.cells[column]!r} is not a date; write it like 2026-03-02")
            dates[index] = latest
    orders = (0, 1) if day_first is None else (int(not day_first),)
    readings = [{index: day for index, both in dates.items() if (day := both[order])} for order in orders]
    whole = [reading for reading in readings if len(reading) == len(dates)]
    if not whole:
        raise BadInput(f"{table.path}: some dates have the day first and some the month; write 2026-03-02")
    # 02/03 and 03/03 are two days in a row, and not a month apart.
    best = min(whole, key=lambda reading: max(reading.values()) - min(reading.values()))
    first, unsure = min(best.values()), len(set(best.values())) == 1 and whole[0] != whole[-1]
    return {index: (day - first).days for index, day in best.items()}, None if unsure else first


def _named_days(
    table: Sheet, columns: dict[int, list[Stamp | None]], timed: dict[int, Stamp]
) -> dict[int, int]:
    """Numbers days that have names, or dates that cannot be read, in the order of their first rows."""
    bare = [re.sub("_(of_week|name)$", "", name) for name in table.names]
    named = [column for column in columns if WORDS["day"].fullmatch(bare[column])]
    order: dict[str, int] = {}
    days, name = {}, ""
    for index, stamp in timed.items():
        name = stamp.weekday or (table.rows[index].cells[named[0]] if named else "") or name
        days[index] = order.setdefault(name, len(order))
    return days


def _refuse_twelve_hours(table: Sheet, moments: dict[int, int]) -> None:
    """Refuses a day that goes on from noon to 1:00 where no time is past 12:59, since it has lost its PM."""
    if all(moment % DAY < 13 * HOUR for moment in moments.values()):
        for (_, before), (index, after) in pairwise(moments.items()):
            if before % DAY >= 11 * HOUR and HOUR <= after - before // DAY * DAY < 3 * HOUR:
                raise table.error(table.rows[index], "the time goes back here; add AM and PM, or use 13:00")


def _past_midnight(moments: dict[int, int]) -> dict[int, int]:
    """Carries a night shift into the next day: its undated times fall back once, and never repeat."""
    falls = [after for before, after in pairwise(moments) if moments[after] < moments[before]]
    clocks = list(moments.values())
    if len(falls) != 1 or clocks[-1] >= clocks[0] or max(clocks) < 13 * HOUR:
        return moments
    if clocks[0] - clocks[-1] == max(clocks) - min(clocks) < DAY / 2:  # two rows, the newest first
        return moments
    return {index: moment + DAY * (index >= falls[0]) for index, moment in moments.items()}


def _repeats(table: Sheet, timed: Timed, labels: list[int]) -> set[int]:
    """Finds the rows of the hour that repeats as the clocks go back. Any other repeat is an error.

    Rows of one interval are added up only where words, such as a queue's name, tell them apart.
    """
    seen: dict[tuple[object, ...], int] = {}
    again: set[int] = set()
    hours: dict[int, int] = {}  # the one that repeats, by day
    for index, moment in timed.moments.items():
        row = table.rows[index]
        key = (
            moment,
            *(row.cells[column] for column in labels if _is_label(table.names[column], row.cells[column])),
        )
        day, clock = divmod(moment, DAY)
        if key in seen and _clocks_may_go_back(timed.first_day, day, clock):
            again.add(index)
            key = (*key, "again") if hours.setdefault(day, clock // HOUR) == clock // HOUR else key
        if (first := seen.setdefault(key, index)) != index:
            fix = "remove one, or add a column with each row's date or queue"
            raise table.error(
                row, f"{row.cells[timed.columns[0]]} is also on line {table.rows[first].line}; {fix}"
            )
    return again


def _clocks_may_go_back(first_day: date | None, days: int, clock: int) -> bool:
    """True early on a Sunday in the autumn of either hemisphere."""
    if first_day is None:
        return HOUR <= clock < 3 * HOUR
    day = first_day + timedelta(days)
    return day.isoweekday() == 7 and day.month in (3, 4, 10, 11) and clock < 4 * HOUR


def _is_label(name: str, cell: str) -> bool:
    return bool(re.search(r"[^\W\d_]{2}|^[^\W\d_]", cell) or WORDS["label"].search(name))


def _interval(table: Sheet, moments: dict[int, int], stamps: dict[int, Stamp], given: float | None) -> float:
    gaps = Counter(after - before for before, after in pairwise(sorted(set(moments.values()))))
    # 09:00-09:29 lasts half an hour.
    ranges = Counter(300 * math.ceil(stamp.length / 300) for stamp in stamps.values() if stamp.length)
    usual = min(gaps, key=lambda gap: (-gaps[gap], gap), default=None)
    found = min(filter(None, (usual, *ranges)), default=None)
    if given and found and given not in (found, *gaps):
        raise BadInput(f"{table.path}: its intervals last {found / 60:g} min; remove load.counts.interval")
    if (length := given or found) is None:
        raise BadInput(f"{table.path}: one row cannot show an interval's length; set load.counts.interval")
    usual_start = Counter(moment % length for moment in moments.values()).most_common(1)[0][0]
    for index, moment in moments.items():
        own = stamps[index].length
        if moment % length != usual_start or (own and own > length):
            fix = "mend its time, or if rows are missing, set load.counts.interval"
            raise table.error(table.rows[index], f"does not fit intervals of {length / 60:g} min; {fix}")
    return length
