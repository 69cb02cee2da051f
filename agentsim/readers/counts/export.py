"""Finds the calls per interval, or the arrivals, in an export. Each choice is noted for the user."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentsim.errors import BadInput
from agentsim.readers.counts import switches, times
from agentsim.readers.counts.times import VOCABULARY, WORDS, any_word, is_time_name, read_stamp
from agentsim.readers.tables import Sheet, SheetRow, read_table
from agentsim.readers.text import plain_name, read_text, unfenced

Names = str | list[str] | None

_CALL_IDS = {*VOCABULARY["call_ids"], *VOCABULARY["leg_links"]}
_OF_ONE_CALL = {*_CALL_IDS, *VOCABULARY["of_one_call"]}
_NUMBER = re.compile(r"\d[^:/-]*")

ALL_CALLS = ("offered", "queued", "calls")
SOME_CALLS = ("handled", "lost")  # these add up to all of them
TURNED_COUNTS = "the columns"  # the name of the counts, in a table that was turned round

_MEASURES = {kind: any_word(lists) for kind, lists in VOCABULARY["measures"].items()}
_VOICE, _NOT_VOICE, _OUTGOING = WORDS["voice"], WORDS["not_voice"], WORDS["outgoing"]
_TOTAL = re.compile(
    r"\b((sub|grand ?)?total(e?s|e)?|sum|summe|gesamt\w*|average|avg|mean|max(imum)?|minimum|overall|all)\b",
    re.IGNORECASE,
)
_INNER_LEG = re.compile(r"local_.*_2")  # Asterisk rings a group's phones through Local/201@group-0000002a;2
_MOST_LABELS = 100  # a column with more different values holds ids, times or numbers


class Export:
    """Reads a file of call counts. The arguments are the keys of `load.counts`. Raises BadInput."""

    def __init__(
        self,
        path: Path,
        column: Names = None,
        where: Mapping[str, Names] | None = None,
        each_row: str | None = None,
        empty: str | None = None,
        day_first: bool | None = None,
        interval: float | None = None,
    ) -> None:
        self._named, self._each_row, self._empty = _names(column), each_row, empty
        self._day_first, self._interval = day_first, interval
        self.notes: list[str] = []
        text = unfenced(read_text(path, self.notes))
        wanted = "a time column and a calls column; or set load.counts.column, or each_row: call"
        tests = self._is_header, runs_across, self._is_untimed_header
        chosen = {plain_name(name): _names(values) for name, values in (where or {}).items()}
        table = read_table(path, text, wanted, *tests, implied=switches.columns_of)
        self._rows = CallRows(table, chosen, self.notes)
        if self._rows.turned:
            self._named = _names(TURNED_COUNTS)

    def read(self) -> tuple[dict[str, Any], list[float] | None]:
        """Returns the keys of `load.counts` and, if each row is a call, their seconds from `start`."""
        names = self._rows.table.names
        one_call = not self._named and (not set(names).isdisjoint(_CALL_IDS) or not self._columns())
        if self._each_row == "call" or (one_call and self._each_row is None and _OF_ONE_CALL & {*names}):
            return self._calls()
        return self._intervals(), None

    def _is_header(self, cells: Sequence[str]) -> bool:
        names = list(map(plain_name, cells))
        counts = [name for name in names if measure(name) in (*ALL_CALLS, "handled", "some count")]
        if any(is_time_name(name) for name in names if name not in counts):
            return bool(counts or {*names} & {*self._named, *_OF_ONE_CALL} or self._each_row == "call")
        return bool({*names} & {*self._named})

    def _is_untimed_header(self, cells: Sequence[str]) -> bool:
        return bool(self._interval) and any(
            measure(plain_name(cell)) not in (None, "other") for cell in cells
        )

    def _columns(self) -> list[int]:
        """Finds the columns that add up to the calls that were offered."""
        if self._named:
            return [self._rows.column(name, "column") for name in self._named]
        if offered := self._only(*ALL_CALLS):
            return offered
        if handled := self._only("handled"):
            return handled + self._only("lost")
        names = self._rows.table.names
        if (some := self._only("some count")) and "_" in names[some[0]]:
            # Its other words may make it a part of the calls, whose other parts have names unknown here.
            rivals = [column for column in self._numeric(None, "lost") if not is_time_name(names[column])]
            self._refuse_several(sorted(some + rivals))
        return some

    def _only(self, *kinds: str) -> list[int]:
        """Finds the one numeric column of the first of these kinds that the table has."""
        found = next(filter(None, map(self._numeric, kinds)), [])
        self._refuse_several(found)
        return found

    def _numeric(self, *kinds: str | None) -> list[int]:
        table = self._rows.table
        named = (column for column, name in enumerate(table.names) if name and measure(name) in kinds)
        return [column for column in named if any(_NUMBER.fullmatch(row.cells[column]) for row in table.rows)]

    def _refuse_several(self, columns: list[int]) -> None:
        if len(columns) > 1:
            table, fix = self._rows.table, "name one as load.counts.column, or a list to add up"
            choices = ", ".join(table.header[column] for column in columns)
            raise BadInput(f"{table.path}: several columns could be the calls ({choices}); {fix}")

    def _intervals(self) -> dict[str, Any]:
        self._rows.count_each_call_once()
        columns = self._columns() or [self._rows.column("calls", "column")]
        table = self._rows.table
        numbers = [table.numbers(column) for column in columns]
        counts = [sum(filter(None, parts)) for parts in zip(*numbers, strict=True)]
        others = [column for column in range(len(table.names)) if column not in columns]
        if timed := times.time_rows(table, others, counts, self._day_first):
            slots, length, back = times.in_intervals(table, timed, columns, self._interval)
            start = timed.written(min(timed.moments.values()))
        elif self._interval:
            slots, length, back, start = dict(enumerate(range(len(counts)))), self._interval, [], None
        else:
            fix = (
                "write them like 09:30 or 2026-03-02 09:30, or give each row's length as load.counts.interval"
            )
            raise BadInput(f"{table.path}: found no column of times; {fix}")
        calls = self._room_for(max(slots.values()) + 1)
        for index, slot in slots.items():
            if counts[index] < 0:
                raise table.error(table.rows[index], f"{counts[index]:g} calls is negative; use zero or more")
            if not self._empty and any(column[index] is None for column in numbers):
                fix = "fill it in, or if there were no calls, set load.counts.empty: zero"
                raise table.error(table.rows[index], f"a count is empty; {fix}")
            calls[slot] += counts[index]
        source = " + ".join(table.header[column] for column in columns)
        if not any(calls):
            raise BadInput(f"{table.path}: {source} is zero in every row; set load.counts.column")
        self._note(f"{sum(calls):,.0f} calls, from {source}, in intervals of {length / 60:g} min")
        if [measure(table.names[column]) for column in columns] == ["handled"]:
            self.notes.append("Those are the calls that were answered, and more may have been offered.")
        if missing := len(calls) - len(set(slots.values())):
            self.notes.append(f"Intervals with no row ({missing:,}) have no calls.")
        read: dict[str, Any] = {"calls": calls, "interval": f"{length}s", "start": start}
        if timed and back:
            read["clocks_back"] = list(map(timed.written, back))
            self.notes.append("The hour that repeats as the clocks go back is played twice.")
        return {key: value for key, value in read.items() if value}

    def _calls(self) -> tuple[dict[str, Any], list[float]]:
        self._rows.keep_arrivals()
        table = self._rows.table
        others = [column for column, name in enumerate(table.names) if name != "from"]  # a phone number
        timed = times.time_rows(table, others, [0.0] * len(table.rows), self._day_first)
        if timed is None or not any(stamp.clock for stamp in timed.stamps.values()):
            raise BadInput(
                f"{table.path}: has a row for each call and no time of day; export when each began"
            )
        ids = switches.id_columns(table)
        if not ids and not self._each_row and not any(moment % 300 for moment in timed.moments.values()):
            fix = "name their counts as load.counts.column, or set load.counts.each_row: call"
            raise BadInput(f"{table.path}: its rows look like intervals; {fix}")
        began: dict[object, int] = {}
        call_of = switches.calls_of_rows(table, ids)
        for index, moment in sorted(timed.in_one_zone().items(), key=lambda item: item[1]):
            began.setdefault(call_of[index], moment)
        first = min(began.values()) // 60 * 60
        calls = self._room_for((max(began.values()) - first) // 60 + 1)
        for moment in began.values():
            calls[(moment - first) // 60] += 1
        self._note(f"{len(began):,} calls, one in each row, timed by {table.header[timed.columns[0]]}")
        if legs := len(timed.moments) - len(began):
            shared = " or ".join(table.header[column] for column in ids)
            self.notes.append(f"Rows with an earlier row's {shared} ({legs:,}) are the same call.")
        if untimed := len(table.rows) - len(timed.moments):
            self.notes.append(f"Rows with no time ({untimed:,}) are left out.")
        counts = {"calls": calls, "interval": "60s", "start": timed.written(first)}
        return counts, [moment - first for moment in began.values()]

    def _room_for(self, intervals: int) -> list[float]:
        if intervals > times.MAX_INTERVALS:
            problem = f"spans over the limit of {times.MAX_INTERVALS:,} intervals; check its dates"
            raise BadInput(f"{self._rows.table.path}: {problem}")
        return [0.0] * intervals

    def _note(self, found: str) -> None:
        self.notes.insert(0, f"{self._rows.table.path.name} gave {found}.")


def _names(written: Names) -> list[str]:
    return list(map(plain_name, [written] if isinstance(written, str) else written or ()))


def measure(name: str) -> str | None:
    """Says what a column or a row with this plain name counts."""
    return next((kind for kind, pattern in _MEASURES.items() if pattern.search(name)), None)


def runs_across(header: Sequence[str]) -> bool:
    """True if times head the columns. A data row may hold several too, but it ends in a count."""
    across = _across(header)
    return len(across) > 1 and (len(header) - 1 in across or not header[-1][:1].isdigit())


def _gives_the_medium(name: str, values: list[str]) -> bool:
    """True if the column tells voice from chat or email. A call's type may instead be its topic."""
    if WORDS["medium"].search(name):
        return any(_VOICE.fullmatch(value) or _NOT_VOICE.search(value) for value in values)
    return name.endswith(("type", "method")) and any(map(_NOT_VOICE.fullmatch, values))


def _stems(label: str) -> set[str]:
    """Gives a label's words in the singular, less those that mark a total."""
    return {word.rstrip("s") for word in re.findall(r"[^\W\d]+", _TOTAL.sub(" ", label.lower()))}


def _across(header: Sequence[str]) -> list[int]:
    """Finds the columns that are named for a time or a day. Bare numbers are times only if they count up."""
    written = [column for column, cell in enumerate(header) if not cell.isdecimal() and read_stamp(cell)]
    numbers = [int(cell) for cell in header if cell.isdecimal() and len(cell) <= 4]
    if written or len(numbers) < 3 or numbers != sorted(set(numbers)):
        return written
    return [column for column, cell in enumerate(header) if read_stamp(cell, hours=True)]


class CallRows:
    """Narrows `table` to its calls, and adds what it leaves out to `notes`. Raises BadInput."""

    def __init__(self, table: Sheet, where: Mapping[str, Sequence[str]], notes: list[str]) -> None:
        self.table, self._where, self._notes = table, where, notes
        for name, values in where.items():
            self._keep(self.column(name, "where"), values.__contains__, "another")
        self._keep_incoming_voice()
        self.turned = runs_across(table.header)
        if self.turned:
            self._turn_round()

    def column(self, name: str, key: str) -> int:
        """Finds the column that the user named under `key`."""
        table = self.table
        table.refuse_twins([name])
        if name not in table.names:
            columns = ", ".join(filter(None, table.header))
            raise BadInput(f"{table.path}: has no column {name}; set load.counts.{key} to one of: {columns}")
        return table.names.index(name)

    def keep_arrivals(self) -> None:
        """Leaves out the rows that a phone switch writes for a call's later events and inner legs."""
        names = self.table.names
        if {"queuename", "event"} <= {*names} and "event" not in self._where:
            self._keep(names.index("event"), "enterqueue".__eq__, "not ENTERQUEUE")
        if "channel" in names and "linkedid" not in names:
            column = names.index("channel")
            if not all(_INNER_LEG.fullmatch(plain_name(row.cells[column])) for row in self.table.rows):
                self._keep(column, lambda value: not _INNER_LEG.fullmatch(value), "a Local leg")

    def count_each_call_once(self) -> None:
        """Leaves out totals. Refuses rows that may not be calls, and offered calls beside answered ones."""
        for column, name in enumerate(self.table.names):
            cells = [row.cells[column].replace("_", " ") for row in self.table.rows]
            totals = list(filter(_TOTAL.search, cells))
            # A word that most rows have, as in a queue named All, marks no total.
            if totals and len(totals) <= len(cells) / 2 and name not in self._where:
                self._refuse_a_doubtful_total(column, totals, {*cells} - {*totals})
                self._keep(column, lambda value: not _TOTAL.search(value.replace("_", " ")))
        for column, values in self._labels():
            if doubtful := next(filter(_NOT_VOICE.search, values), None):  # a queue named Sales chat
                calls = ", ".join([label for label in values if not _NOT_VOICE.search(label)][:3]) or doubtful
                raise BadInput(
                    f"{self.table.path}: cannot tell whether the rows of {doubtful!r} are calls; list the "
                    f"rows to count, as in load.counts.where: {{{self.table.header[column]}: [{calls}]}}"
                )
            found = {kind: value for value in values if (kind := measure(value))}
            parts = found.keys() & SOME_CALLS
            if len(found) > max(1, len(parts)) and (parts or self.turned):
                best = next(found[kind] for kind in (*ALL_CALLS, *SOME_CALLS, *found) if kind in found)
                fix = f"choose, as in load.counts.where: {{{self.table.header[column]}: {best}}}"
                raise BadInput(f"{self.table.path}: its rows count different things; {fix}")

    def _refuse_a_doubtful_total(self, column: int, totals: list[str], others: set[str]) -> None:
        """Asks about a label such as `All Saints`, which may be a queue and not a total."""
        header = self.table.header[column]
        usual = _stems(" ".join([header, VOCABULARY["of_a_total"], *others]))
        doubtful = [name for name, rows in Counter(totals).items() if rows > 1 and _stems(name) - usual]
        if doubtful and not any(map(read_stamp, others)):
            raise BadInput(
                f"{self.table.path}: cannot tell whether {doubtful[0]!r} is a total; list the rows to count, "
                f"as in load.counts.where: {{{header}: [{', '.join(sorted(others)[:3])}]}}"
            )

    def _labels(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each column that sorts the rows into a few groups, unless the user chose among them."""
        for column, name in enumerate(self.table.names):
            cells = {row.cells[column] for row in self.table.rows}
            if name not in self._where and len(cells) <= _MOST_LABELS:
                yield column, sorted(map(plain_name, cells))

    def _keep_incoming_voice(self) -> None:
        """Leaves out other media and outgoing calls, unless all are outgoing, as a dialler's are."""
        for column, values in self._labels():
            name = self.table.names[column]
            if _gives_the_medium(name, values):
                voice = {label for label in values if _VOICE.search(label) and not _NOT_VOICE.search(label)}
                self._keep(
                    column, voice.__contains__ if voice else lambda label: not _NOT_VOICE.search(label)
                )
            directed = "direction" in name or any(map(WORDS["direction"].search, values))
            if directed and not all(map(_OUTGOING.search, values)):
                self._keep(column, lambda value: not _OUTGOING.search(value))

    def _keep(self, column: int, wanted: Callable[[str], object], others_are: str = "") -> None:
        table = self.table
        others = {cell for cell in {row.cells[column] for row in table.rows} if not wanted(plain_name(cell))}
        if not others:
            return
        kept = tuple(row for row in table.rows if row.cells[column] not in others)
        values = others_are or " or ".join(map(repr, sorted(others)[:4]))
        which = f"whose {table.header[column] or 'label'} is {values}"
        if not kept:
            raise BadInput(f"{table.path}: has only rows {which}; choose rows with load.counts.where")
        self._notes.append(f"Rows {which} are left out ({len(table.rows) - len(kept):,}).")
        self.table = replace(table, rows=kept)

    def _turn_round(self) -> None:
        """Gives each count a row of its own, where times or days run across the columns."""
        table, across = self.table, _across(self.table.header)
        labels = [column for column in range(min(across)) if not _TOTAL.search(table.header[column])]
        header = [table.header[column] or "period" for column in labels]
        rows = (
            SheetRow(row.line, (*(row.cells[at] for at in labels), table.header[column], row.cells[column]))
            for row in table.rows
            for column in across
        )
        by_day = (stamp := read_stamp(table.header[across[0]])) and stamp.clock is None
        header += ["day" if by_day else "hour", TURNED_COUNTS]
        self.table = replace(table, header=tuple(header), rows=tuple(rows))
