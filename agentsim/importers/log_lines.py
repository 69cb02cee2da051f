"""Reads what a process printed as timed entries, whatever wrapped its lines or put a prefix before them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

from agentsim.readers.fields import Fields, find
from agentsim.readers.text import COLOUR_CODE

_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+][\d:]+)"
# What journalctl, docker compose and kubectl put before each line. It names the process that printed it.
PREFIX = re.compile(
    rf"(?m)^(?:(?:[A-Z][a-z]{{2}} [ \d]\d [\d:.]{{8,15}}|{_ISO_TIME}) (?P<unit>\S+ \S+\[\d+\]): ?"
    rf"|(?P<container>(?!DEBUG|INFO)[A-Za-z][\w.-]* +\||\[pod/\S+\]) ?(?:{_ISO_TIME} (?![A-Z]{{4}}|[-|]))?"
    rf"|{_ISO_TIME} (?:std(?:out|err) F |(?=[\s{{}}]|\d{{4}}-)))"
)
_HEADING = re.compile(r".{0,120}?\b(TRACE|DEBUG|INFO|WARN|ERROR)")
_NEW_ENTRY = re.compile(rf"\{{|\s*\[?(\d{{4}}-\d\d-\d\d.)?\d\d:\d\d:\d\d|{_HEADING.pattern}")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)?[ T]?(\d\d:\d\d:\d\d(?:[.,]\d{1,6})?)")
_JSON_TIME = re.compile(rf'time\w*": ?"{_TIME.pattern}')
_VALUE = re.compile(r"""\b([A-Za-z_]{1,40})["']?\s*[:=]\s*["']?(?=([^\s"',={}]+))""")
_COLUMN = re.compile(r"[^\s|]+")
_CALL_BEGINS = re.compile(r"Runner \S+ started running")
_IDLE = 600.0  # a process that prints nothing for this long is between calls


@dataclass(frozen=True)
class LogEntry:
    at: float
    process: str
    text: str  # with the lines that it was wrapped onto

    @cached_property
    def values(self) -> Fields:
        return Fields.of(_VALUE.findall(self.text))


def shipped(value: Any) -> Iterator[str]:
    """Yields the lines that Docker, a log shipper or a database holds as strings in its own JSON."""
    return (_shipped_line(record).rstrip("\n") for record in find(value, _shipped_line))


def _shipped_line(record: Fields) -> str:
    for name, value in record.items():
        text = re.sub(COLOUR_CODE, "", value) if isinstance(value, str) else ""
        if text and (
            name in ("log", "text_payload")
            or text.startswith(('{"', '[{"'))
            or (name in ("text", "message", "line") and _HEADING.match(text))
        ):
            return text
    return ""


def read_entries(text: str) -> list[LogEntry]:
    """Parses a log with its oldest entry first, though a log service may export it the other way round."""
    entries = list(_as_written(text))
    falls = sum((after.at < before.at) - (after.at > before.at) for before, after in pairwise(entries))
    return entries[::-1] if falls > 0 else entries


def _as_written(text: str) -> Iterator[LogEntry]:
    entries: list[tuple[str, str, list[str]]] = []
    for line in text.split("\n"):
        prefix = PREFIX.match(line)
        process, body = (
            (prefix["unit"] or prefix["container"] or "", line[prefix.end() :]) if prefix else ("", line)
        )
        if _NEW_ENTRY.match(body) or not entries or entries[-1][0] != process:
            entries.append((process, line, []))
        entries[-1][2].append(body)
    day, at = "2000-01-01", 0.0
    for process, first, lines in entries:
        entry = LogEntry(at, process, "\n".join(lines))
        is_json = lines[0].startswith("{")
        own = _JSON_TIME.search(lines[0]) if is_json else _own_time(lines[0])
        if is_json and entry.values.number("timestamp", "time"):
            at = entry.values.moment("timestamp", "time") or at
        elif written := own or _TIME.search(first, 0, 60):
            with suppress(ValueError):
                moment = datetime.fromisoformat(f"{written[1] or day} {written[2]}+00:00").timestamp()
                # A time with no date that falls back by half a day has passed midnight.
                midnights = 0 if written[1] else round(max(0, at - moment) / 86400)
                at, day = moment + 86400 * midnights, written[1] or day
        if at:  # a console leaves out a time that is the same as the last
            yield replace(entry, at=at)


def _own_time(line: str) -> re.Match[str] | None:
    """Finds the last time before the level. An earlier one is a host's, which is later and coarser."""
    heading = _HEADING.match(line)
    times = list(_TIME.finditer(heading[0])) if heading else []
    return times[-1] if times else _TIME.search(line, 0, 60)


def columns(text: str) -> tuple[str, ...]:
    """Splits the start of an entry at its spaces and bars, leaving out its times."""
    return tuple(_COLUMN.findall(_TIME.sub(" ", text[:400])))


def by_call(entries: Iterable[LogEntry], call_id: Callable[[LogEntry], object]) -> Iterator[list[LogEntry]]:
    """Groups entries by call. `call_id` gives what tells one process's calls apart."""
    calls: defaultdict[tuple[str, object], list[list[LogEntry]]] = defaultdict(list)
    for entry in entries:
        own = calls[entry.process, call_id(entry)]
        if not own or abs(entry.at - own[-1][-1].at) > _IDLE or _CALL_BEGINS.search(entry.text):
            own.append([])
        own[-1].append(entry)
    return (call for own in calls.values() for call in own)
