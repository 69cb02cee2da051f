"""A date, a time of day or a range of times in a spreadsheet's cell, as exports write them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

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
