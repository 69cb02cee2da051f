"""Reads CSV and TSV as people and spreadsheets save them. What could be misread is refused, with its line."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from agentsim.errors import BadInput
from agentsim.readers.text import plain_name

MAX_TITLE_ROWS = 30

_DELIMITERS = "\t;,|"
_DASHES = ("-", "--", "\u2013", "\u2014")  # a spreadsheet's zero
_SEP_LINE = re.compile(r'"?sep=(.)"?[ ,;\t]*\n', re.IGNORECASE)
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d{1,2})?"),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d{1,2})?"),
}


@dataclass(frozen=True, slots=True)
class SheetRow:
    line: int  # where it starts, from 1
    cells: tuple[str, ...]  # stripped, one for each column


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: tuple[str, ...]
    rows: tuple[SheetRow, ...]  # less empty rows and repeats of the header
    delimiter: str

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(plain_name, self.header))

    def refuse_twins(self, names: Iterable[str]) -> None:
        if twin := next((name for name in names if self.names.count(name) > 1), None):
            raise BadInput(f"{self.path}: two columns are named {twin}; rename or remove one")

    def numbers(self, column: int) -> list[float | None]:
        """Reads a column, with None for an empty cell. The whole column settles what 1,234 means."""
        readings = [self._readings(row, column) for row in self.rows]
        marks = set(_WITH_DECIMAL_MARK)
        for row, reading in zip(self.rows, readings, strict=True):
            marks &= set(reading or marks)
            if not marks:
                raise self.error(row, f"{row.cells[column]} has another decimal mark than above; use one")
        unsure = [len({reading[mark] for mark in marks}) > 1 if reading else False for reading in readings]
        if any(unsure):
            marks = {self._decimal_mark(self.rows[unsure.index(True)], column)}
        return [reading[min(marks)] if reading else None for reading in readings]

    def error(self, row: SheetRow, problem: str) -> BadInput:
        return BadInput(f"{self.path}:{row.line}: {problem}")

    def _readings(self, row: SheetRow, column: int) -> dict[str, float]:
        """Reads a cell under each decimal mark that it could have been written with."""
        written = "0" if row.cells[column] in _DASHES else row.cells[column]
        cell = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", unicodedata.normalize("NFKC", written))
        readings = {
            mark: float(cell.replace("," if mark == "." else ".", "").replace(",", "."))
            for mark, pattern in _WITH_DECIMAL_MARK.items()
            if len(cell) < 40 and re.match(r"[-+]?[.,]?\d", cell) and pattern.fullmatch(cell)
        }
        if written and not readings:
            raise self.error(row, f"{self.header[column]}: {written!r} is not a number; write it like 12.5")
        return readings

    def _decimal_mark(self, unsure: SheetRow, column: int) -> str:
        """Settles the decimal mark of a column in which every mark has three digits after it."""
        cell = unsure.cells[column]
        written, other = (",", ".") if "," in cell else (".", ",")
        beside_hundreds = any(re.fullmatch(r"[1-9]\d\d", row.cells[column]) for row in self.rows)
        if beside_hundreds or written == self.delimiter:
            return other
        fix = f"write {cell.replace(written, '')} for thousands, or {cell}0 for decimals"
        raise self.error(unsure, f"{self.header[column]}: {cell} can be read in two ways; {fix}")


def read_table(
    path: Path,
    text: str,
    wanted: str,
    *header_tests: Callable[[Sequence[str]], bool],
    implied: Callable[[Sequence[str]], tuple[str, ...]] = lambda cells: (),
) -> Sheet:
    """Reads the rows under the first header that the tests find, in turn. `wanted` words them for users.

    `implied` names the columns of a row that it knows as data of a format which has no header.
    """
    delimiters = _DELIMITERS
    if declared := _SEP_LINE.match(text):
        text, delimiters = "\n" + text[declared.end() :], declared[1]
    for test in header_tests:
        if found := [(row, mark) for mark in delimiters if (row := _top(path, text, mark, implied, test))]:
            break
    else:
        raise BadInput(f"{path}: found no header row; above the data, add one that names {wanted}")
    top, delimiter = min(found, key=lambda pair: (-sum(map(bool, pair[0].cells)), pair[0].line))
    written = list(_rows(path, text, delimiter))
    if not (header := implied(_filled(top.cells))):
        header, written = _filled(top.cells), written[written.index(top) :]
        _refuse_split_cells(path, written, delimiter)
    # Columns past the last name, such as notes beside a spreadsheet's table, are left out.
    fitted = (SheetRow(row.line, (row.cells + ("",) * len(header))[: len(header)]) for row in written)
    if not (rows := tuple(row for row in fitted if any(row.cells) and row.cells != header)):
        raise BadInput(f"{path}:{top.line}: there are no rows under the header; add some")
    return Sheet(path, header, rows, delimiter)


def _refuse_split_cells(path: Path, rows: Sequence[SheetRow], delimiter: str) -> None:
    """Refuses cells past the header's names, unless all rows are equally long, as in a spreadsheet."""
    width, even = len(_filled(rows[0].cells)), len({len(row.cells) for row in rows}) == 1
    if not even and (long := [row for row in rows if any(row.cells[width:])]):
        line = max(long, key=lambda row: len(row.cells) > len(rows[0].cells)).line
        fix = f"put quotes around a cell that holds {delimiter!r}, or name the column"
        raise BadInput(f"{path}:{line}: has more cells than the header's {width}; {fix}")


def _top(path: Path, text: str, delimiter: str, *tests: Callable[[Sequence[str]], object]) -> SheetRow | None:
    """Finds the table's first row, which is the first to pass any of the tests."""
    try:
        top = islice(_rows(path, text, delimiter), MAX_TITLE_ROWS + 1)
        return next((row for row in top for test in tests if test(_filled(row.cells))), None)
    except BadInput:
        return None  # the quotes make no sense with this delimiter


def _filled(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Drops the empty cells at the end of a row that is not empty."""
    return cells[: max(column for column, cell in enumerate(cells, 1) if cell)]


def _rows(path: Path, text: str, delimiter: str) -> Iterator[SheetRow]:
    """Yields the rows that are not empty."""
    lines = io.StringIO(text).readlines()
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for written in reader:
            if reader.line_num > start + 1:
                # A stray quote is harmless within a line, but over several it swallows rows.
                list(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            if any(cells := tuple(map(str.strip, written))):
                yield SheetRow(start + 1, cells)
            start = reader.line_num
    except csv.Error:
        raise BadInput(
            f"{path}:{start + 1}: a quote opens here and is not closed; close or remove it"
        ) from None
