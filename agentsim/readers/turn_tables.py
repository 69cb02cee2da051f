"""Reads a platform's report of a call as a table of turns. turn_tables.yaml describes each platform."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from agentsim.readers.document import data_file
from agentsim.readers.fields import Fields
from agentsim.readers.text import plain_name

_PLATFORMS: dict[str, dict[str, Any]] = data_file(__file__, "turn_tables.yaml")
_TELLING_KEYS = {path.partition(".")[0] for platform in _PLATFORMS.values() for path in platform["known_by"]}
# Where several events give a turn's column, it takes the first value, except in these.
_JOINED, _LAST = ("caller", "agent"), ("stopped", "finished", "returned", "ended", "llm")


@dataclass(frozen=True)
class TurnTable:
    platform: str
    call: Fields  # its id, start, length and reason for ending
    turns: list[Fields]
    unit: float  # of the delays, in seconds


def values_at(value: Any, path: str) -> Iterator[Any]:
    """Yields what is at a path with dots between its keys, going through any list on the way."""
    if isinstance(value, list):
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, Fields):
        # A flat table may have the whole path as one column's name.
        key, _, rest = (path, "", "") if plain_name(path) in value else path.partition(".")
        if plain_name(key) in value:
            yield from values_at(value[plain_name(key)], rest)


def platform_of(record: Fields) -> str | None:
    if _TELLING_KEYS.isdisjoint(record):  # every object of a log or a transcript is asked about
        return None
    known = (name for name, platform in _PLATFORMS.items() if any(_fits(record, platform["known_by"])))
    return next(known, None)


def tabulate(report: Fields) -> TurnTable | None:
    """Builds the table of a known platform's report, and returns None for any other record."""
    if (name := platform_of(report)) is None:
        return None
    platform = _PLATFORMS[name]
    events = [
        (event, Fields((column, _text(event, path)) for column, path in rule["cells"].items()))
        for rule in platform["events"]
        for event in values_at(report, rule["at"])
        if isinstance(event, Fields) and all(_fits(event, rule.get("when", {})))
    ]
    if order := platform.get("order"):
        events.sort(key=lambda pair: Fields(time=_text(pair[0], *order)).moment("time") or 0)
    turns: defaultdict[float, list[Fields]] = defaultdict(list)
    number = 0.0
    for event, cells in events:
        if "turn" in platform:
            number = event.number(platform["turn"]) or 0
        elif order and cells.words("caller"):
            number += 1
        turns[number].append(cells)
    call = Fields((column, _text(report, *paths)) for column, paths in platform["call"].items())
    return TurnTable(name, call, [merged(turns[number]) for number in sorted(turns)], platform["unit"])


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


def _text(record: Fields, *paths: str) -> str:
    """Gives the last text at the first of these paths that has any."""
    found = (
        [value for value in values_at(record, path) if value and isinstance(value, str)] for path in paths
    )
    return next((texts[-1] for texts in found if texts), "")
