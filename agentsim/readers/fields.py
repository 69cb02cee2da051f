"""Reads users' JSON, for transcripts and logs alike. Keys get one spelling, and numbers stay text.

Exports and log shippers write any value in any type, so one that is not what it should be counts as missing.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from agentsim.errors import BadInput
from agentsim.readers.text import COLOUR_CODE, plain_name

MAX_JSON_DEPTH = 100
MAX_DAMAGED_RECORDS = 1_000  # in one log

_SECONDS_BELOW = 1e11  # since the epoch. A larger number counts milliseconds, microseconds or nanoseconds.
_NEXT_VALUE = re.compile(r"\s*(?=\S)")
_RECORD = r'(?=(?:\[\s*)?\{\s*")'
_NEXT_RECORD, _LINE_WITH_A_RECORD = re.compile(rf"\s*{_RECORD}"), re.compile(rf"\n{_RECORD}")


class Fields(dict[str, Any]):
    """Holds an object or a row by `plain_name`. Of several names, a method takes the first with a value."""

    __slots__ = ()

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, Any]]) -> "Fields":
        return cls({plain_name(name): value for name, value in pairs})

    def first(self, *names: str) -> Any:
        return next(filter(None, map(self.get, names)), None)

    def part(self, *names: str) -> "Fields":
        return value if isinstance(value := self.first(*names), Fields) else Fields()

    def parts(self, *names: str) -> list["Fields"]:
        value = self.first(*names)
        return [item for item in value if isinstance(item, Fields)] if isinstance(value, list) else []

    def words(self, *names: str) -> str:
        return one_line(value) if isinstance(value := self.first(*names), str) else ""

    def number(self, *names: str) -> float | None:
        return positive(self.first(*names))

    def moment(self, *names: str) -> float | None:
        """Reads a number in any unit, or an ISO date, as seconds since the epoch."""
        if (count := self.number(*names)) is None:
            with suppress(ValueError, OverflowError):
                return datetime.fromisoformat(self.words(*names)).timestamp()
        while count and count >= _SECONDS_BELOW:
            count /= 1000
        return count


def positive(value: Any) -> float | None:
    """Reads a number above zero, since frameworks write -1, 0 and null for what they did not measure."""
    with suppress(ValueError):
        if isinstance(value, str) and 0 < (number := float(value)) < 1e20:
            return number
    return None


def one_line(text: str) -> str:
    """Joins lines, and removes the colour codes, controls and half surrogates that YAML would refuse."""
    if not text.isprintable():
        text = re.sub(rf"{COLOUR_CODE}|[\xad\u200b\ufeff]", "", text)
        text = "".join(char if char.isprintable() or char in "\u200c\u200d" else " " for char in text)
    return " ".join(text.split())


def as_fields(value: Any) -> Any:
    """Converts what was read from YAML or the like, as if it had been JSON."""
    if isinstance(value, dict):
        return Fields.of((str(name), as_fields(item)) for name, item in value.items())
    if isinstance(value, list):
        return list(map(as_fields, value))
    return str(value) if type(value) in (int, float) else value


def read_json(text: str, name: str, damaged: list[int] | None = None) -> Iterator[tuple[int, Any]]:
    """Yields each value in the text, with the line that it starts on.

    With `damaged`, the text is a log: lines that are not JSON are passed over, and `damaged` is given the
    line of each record that is not whole.
    """
    # A caller may say 42 or 3.50, so numbers stay as they were written.
    decoder = json.JSONDecoder(
        object_pairs_hook=Fields.of, parse_int=str, parse_float=str, parse_constant=str, strict=False
    )
    opening, line, start, end = _NEXT_VALUE if damaged is None else _NEXT_RECORD, 1, 0, 0
    while found := opening.match(text, end) or _LINE_WITH_A_RECORD.search(text, end):
        line, start = line + text.count("\n", start, found.end()), found.end()
        too_deep = f"{name}:{line}: is nested over the limit of {MAX_JSON_DEPTH} levels; flatten it"
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise BadInput(too_deep) from None
        except json.JSONDecodeError as error:
            if damaged is None:
                begun = f", in the value that starts on line {line}" if error.lineno > line else ""
                problem = f"not valid JSON ({error.msg}, at column {error.colno}{begun}); mend or remove it"
                raise BadInput(f"{name}:{error.lineno}: {problem}") from None
            damaged.append(line)
            if len(damaged) > MAX_DAMAGED_RECORDS:
                problem = f"over {MAX_DAMAGED_RECORDS:,} records are not JSON; export it again"
                raise BadInput(f"{name}:{line}: {problem}") from None
            end = start + 1
            continue
        if _too_deep(value):
            raise BadInput(too_deep)
        yield line, value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (level := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer)]
    return True


def find(value: Any, wanted: Callable[[Fields], object]) -> Iterator[Fields]:
    """Yields the outermost objects that are wanted, in whatever envelopes they sit."""
    if isinstance(value, Fields) and wanted(value):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from find(inner, wanted)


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
