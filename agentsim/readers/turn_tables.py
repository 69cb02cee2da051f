"""Reads a platform's report of a call as a table of turns. turn_tables.yaml describes each platform."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from agentsim.readers.document import data_file
from agentsim.readers.fields import Fields, values_at

Paths = str | list[str]

_TABLES = data_file(__file__, "turn_tables.yaml")
_PLATFORMS: dict[str, dict[str, Any]] = _TABLES["platforms"]
# Every object of a log or a transcript is asked about, and most have none of these.
_TELLING_KEYS = {
    name: {platform.get("failed_call_has"), *(path.partition(".")[0] for path in platform["known_by"])}
    for name, platform in _PLATFORMS.items()
}
ENDINGS = {name: re.compile("|".join(words.split())) for name, words in _TABLES["endings"].items()}
# Where several events give a turn's column, it takes the first value, except in these.
_JOINED, _LAST = ("caller", "agent"), ("stopped", "finished", "returned", "ended", "llm")


@dataclass(frozen=True)
class TurnTable:
    platform: str
    call: Fields  # its id, start, length and reason for ending
    turns: list[Fields]
    unit: float | None  # of the delays, in seconds, where the platform keeps to one


def platform_of(record: Fields) -> str | None:
    for name, platform in _PLATFORMS.items():
        if record.keys().isdisjoint(_TELLING_KEYS[name]):
            continue
        failed = platform.get("failed_call_has") in record and failure_of(record)
        if failed or any(_fits(record, platform["known_by"])):
            return name
    return None


def failure_of(report: Fields) -> str:
    """Gives the code of the platform's error that ended a call. Free text may be private."""
    why = report.words(*_TABLES["ended_reason"])
    failed = ENDINGS["platform_failed"].search(why) or report.words("status") == "failed"
    if not failed or ENDINGS["nobody_there"].search(why):
        return ""
    return why if re.fullmatch(r"[a-z\d._-]{1,100}", why) else "failed"


def tabulate(report: Fields) -> TurnTable | None:
    """Builds the table of a known platform's report, and returns None for any other record."""
    if (name := platform_of(report)) is None:
        return None
    platform = _PLATFORMS[name]
    events = [
        (event, _cells(event, rule["cells"]))
        for rule in platform.get("events", ())
        for event in values_at(report, rule["at"])
        if isinstance(event, Fields) and all(_fits(event, rule.get("when", {})))
    ]
    if order := platform.get("order"):
        events.sort(key=lambda pair: _cells(pair[0], {"time": order}).moment("time") or 0)
    turns: defaultdict[float, list[Fields]] = defaultdict(list)
    number = 0.0
    for event, cells in events:
        if "turn" in platform:
            number = event.number(platform["turn"]) or 0
        elif order and cells.words("caller"):
            number += 1
        turns[number].append(cells)
    rows = [merged(turns[number]) for number in sorted(turns)]
    rows += (Fields(reply, answered="yes") for reply in replies_in(report, name))
    return TurnTable(name, _cells(report, platform["call"]), rows, platform.get("unit"))


def replies_in(record: Fields, platform: str) -> list[Fields]:
    """Reads the delays that a report or one of its messages lists, with a row for each reply."""
    lists = [
        [_cells(item, rule["cells"]) for item in _found(record, rule["at"])]
        for rule in _PLATFORMS[platform].get("replies", ())
    ]
    # Retell also times requests that never became a reply, and then they cannot be matched.
    matched = lists if len(set(map(len, lists))) == 1 else lists[:1]
    return list(map(merged, zip(*matched, strict=True)))


def merged(events: Iterable[Fields]) -> Fields:
    """Makes one row of the cells that a turn's events give."""
    turn = Fields()
    for cells in events:
        for column in filter(cells.get, cells):
            if column in _JOINED:
                turn[column] = f"{turn.get(column, '')} {cells[column]}".strip()
            elif column in _LAST or column not in turn:
                turn[column] = cells[column]
    return turn


def _fits(record: Fields, patterns: dict[str, str]) -> Iterator[bool]:
    for path, pattern in patterns.items():
        yield any(re.fullmatch(pattern, str(value), re.IGNORECASE) for value in values_at(record, path))


def _cells(record: Any, paths: dict[str, Paths]) -> Fields:
    """Takes the last text at each column's path."""
    cells = Fields()
    for column, path in paths.items():
        texts = [value for value in _found(record, path) if value and isinstance(value, str)]
        cells[column] = texts[-1] if texts else ""
    return cells


def _found(record: Any, paths: Paths) -> list[Any]:
    """Lists what is at the first of these paths that has anything."""
    found = (list(values_at(record, path)) for path in ([paths] if isinstance(paths, str) else paths))
    return next(filter(any, found), [])
