"""Reads any platform's log as tables of turns, given the name of the field that holds a turn's latency."""

from collections import defaultdict
from collections.abc import Iterator, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentsim.errors import BadInput
from agentsim.importers.logged import unit_of
from agentsim.readers.fields import Fields, find, positive, values_at
from agentsim.readers.tables import read_table
from agentsim.readers.text import plain_name, unfenced
from agentsim.readers.transcripts.utterances import FIELDS, Role, Speakers
from agentsim.readers.turn_tables import TurnTable, failure_of, merged

PLATFORM = "other"

_UNITS = {"ms": 0.001, "millis": 0.001, "milliseconds": 0.001, "s": 1, "sec": 1, "secs": 1, "seconds": 1}
_TIMES = ("timestamp", "time", "created_at", "started_at", "start_time", "start", "datetime", "date_time")
_ENDINGS = ("ended_reason", "end_reason", "disconnection_reason", "termination_reason", "hangup_reason")
_SUMMARIES = ("total", "totals", "grand_total", "sum", "average", "mean", "median")  # such a row is no turn
_EPOCH_FROM = 1e9  # a smaller number counts from the call's start
_SPEAKERS = Speakers({})


class LatencyField:
    """Finds the lists whose items have the field, which is written NAME, NAME:ms or NAME:s."""

    def __init__(self, written: str) -> None:
        name, _, unit = written.rpartition(":")
        self.path = name if name and unit in _UNITS else written
        if not plain_name(self.path):
            raise BadInput("--latency-field: give a field's name, as in --latency-field metrics.latency_ms")
        self._unit = _UNITS.get(plain_name(written).rpartition("_")[2])

    def rows_in(self, text: str, path: Path) -> Iterator[Fields]:
        """Yields the records of a file that is a table."""
        name = plain_name(self.path)
        table = read_table(path, unfenced(text), self.path, lambda cells: name in map(plain_name, cells))
        table.refuse_twins([name])
        for row, latency in zip(table.rows, table.numbers(table.names.index(name)), strict=True):
            if plain_name(row.cells[0]) not in _SUMMARIES:
                yield Fields(zip(table.names, row.cells, strict=True), **{name: str(latency or "")})

    def tables(self, files: list[list[Any]]) -> list[TurnTable]:
        """Lists a table for each call, given each file's records. Raises BadInput."""
        calls = self._calls(files)
        tables = [TurnTable(PLATFORM, _about(call), [*self._turns(rows)], 1) for call, rows in calls]
        if not tables:
            numeric = ", ".join(list(dict.fromkeys(_numeric_paths(files)))[:12]) or "none"
            raise BadInput(f"--latency-field: no record has a number in {self.path}. These do: {numeric}")
        unit = self._unit or unit_of(turn.number("latency") for table in tables for turn in table.turns)
        return [replace(table, unit=unit) for table in tables]

    def _calls(self, files: list[list[Any]]) -> Iterator[tuple[Fields, list[Fields]]]:
        """Yields each call's own record, and its rows."""
        keys_by_file = list(map(self._keys_of_turns, files))
        # A call that got no reply has no latency, and is known by the key of the other calls' turns.
        keys = sorted(set().union(*keys_by_file))
        loose: defaultdict[object, list[Fields]] = defaultdict(list)
        for records, own_keys in zip(files, keys_by_file, strict=True):
            if not own_keys and self._are_turns(records):
                self._gather(records, loose)
                continue
            for holder in find(records, lambda record: record.keys() & keys):
                rows = holder.parts(*keys)
                if holder.first("id", *FIELDS["call"]) or len(self._gather(rows, defaultdict(list))) < 2:
                    yield holder, rows
                else:  # it is an envelope around the rows of several calls
                    self._gather(rows, loose)
        for rows in loose.values():
            endings = (row for row in reversed(rows) if row.words(*_ENDINGS) or failure_of(row))
            yield Fields(next(endings, rows[0]), id=""), rows

    def _gather(self, rows: list[Any], calls: defaultdict[object, list[Fields]]) -> Sized:
        """Groups rows by their call's id. One with no id goes with the row above, as under a merged cell."""
        call, each_is_a_call = object(), any(len([*values_at(row, self.path)]) > 1 for row in rows)
        for row in (row for row in rows if isinstance(row, Fields) and _role(row) != "tool"):
            call = row.words(*FIELDS["call"]) or (object() if each_is_a_call else call)
            calls[call].append(row)
        return calls

    def _are_turns(self, items: Any) -> bool:
        return isinstance(items, list) and any(map(positive, values_at(items, self.path)))

    def _keys_of_turns(self, value: Any) -> set[str]:
        """Finds the keys of the innermost lists with the field, since a call may have its mean there too."""
        keys: set[str] = set()
        for record in values_at(value, ""):
            for key, inner in record.items() if isinstance(record, Fields) else ():
                keys |= self._keys_of_turns(inner) or ({key} if self._are_turns(inner) else set())
        return keys

    def _turns(self, rows: list[Fields]) -> Iterator[Fields]:
        """Makes a turn of each caller's line and its replies or, with no such lines, of each latency."""
        if all(map(_time, rows)):
            rows = sorted(rows, key=_time)
        events = [cells for row in rows for cells in self._cells(row)]
        starts = [index for index, cells in enumerate(events) if "caller" in cells]
        if not starts:
            yield from events
            return
        yield merged(Fields(cells | {"latency": ""}) for cells in events[: starts[0]])  # the greeting
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            yield Fields({"caller": ""} | merged(events[start:end]))  # a line with no words is still a turn

    def _cells(self, row: Fields) -> Iterator[Fields]:
        latencies, at = list(values_at(row, self.path)), str(_time(row))
        role, text, first = _role(row), row.words(*FIELDS["text"]), next(iter(latencies), "")
        said, reply = row.words(*FIELDS["caller"]), row.words(*FIELDS["agent"])
        if role == "caller":
            yield Fields(caller=text, spoke=at, latency=first)
        elif role == "agent":
            yield Fields(agent=text, replied=at, latency=first, answered="yes")
        elif (
            role is None
            and len(latencies) == 1
            and " " in said
            and not row.keys().isdisjoint(FIELDS["agent"])
        ):
            # Only sentences are taken for words, since a column named caller may hold a number or a name.
            answered = bool(reply or positive(first))
            yield Fields(caller=said, agent=reply, latency=first, **{"replied" if answered else "spoke": at})
        elif role is None:
            at = at if len(latencies) == 1 else ""
            yield from (Fields(caller="", replied=at, latency=each, answered="yes") for each in latencies)


def _role(row: Fields) -> Role | None:
    return _SPEAKERS.role(row.words(*FIELDS["speaker"])) or _SPEAKERS.role(row.words("type"))


def _about(call: Fields) -> Fields:
    name, why = call.words(*FIELDS["call"], "id"), call.words(*_ENDINGS)
    return Fields(id=name, began=str(_time(call)), ended_reason=why, status=call.words("status"))


def _time(row: Fields) -> float:
    return next((moment for name in _TIMES if (moment := row.moment(name) or 0) > _EPOCH_FROM), 0.0)


def _numeric_paths(value: Any, path: str = "") -> Iterator[str]:
    """Yields the path of each number, from the innermost list of records that holds it."""
    if isinstance(value, Fields):
        for key, inner in value.items():
            yield from _numeric_paths(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _numeric_paths(item, "" if isinstance(item, Fields) else path)
    elif path and positive(value):
        yield path
