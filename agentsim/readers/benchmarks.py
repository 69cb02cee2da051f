"""Reads the results of other tools' benchmarks, and of our own, by the table in benchmarks.yaml."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from agentsim.errors import BadInput
from agentsim.readers.document import data_file
from agentsim.readers.fields import Fields, find, one_line, positive, read_json, values_at
from agentsim.readers.text import read_text

MAX_BENCHMARK_BYTES = 250_000_000

_TOOLS: dict[str, dict[str, Any]] = data_file(__file__, "benchmarks.yaml")
_WORDS = ("model", "kind", "device", "card", "arrivals")


@dataclass(frozen=True)
class BenchmarkRow:
    """Holds the means of one benchmark at one load, in seconds. What its file does not say is None or ""."""

    path: Path
    tool: str
    stage: str
    serves: bool  # its times hold a server's work on the host
    settings: dict[str, str]
    model: str
    kind: str
    device: str
    card: str
    arrivals: str  # `poisson` or a rate, where requests came at random
    prompt: float | None = None  # tokens, with the cached ones, or a text's characters
    cached: float | None = None
    output: float | None = None  # tokens, or seconds of audio
    first: float | None = None  # until the first output
    token: float | None = None  # between tokens, after the first
    whole: float | None = None
    quiet: float | None = None  # that the audio begins with
    completed: float | None = None
    sent: float | None = None  # those and the failed ones
    unfinished: float | None = None  # cut off by the benchmark's end
    throughput: float | None = None  # requests completed in a second
    streams: float | None = None  # the limit on requests at once

    @property
    def seconds(self) -> float | None:
        """Gives the time of a whole request. A client that did not stream has none between its tokens."""
        if self.first and self.token and self.output:
            return self.first + self.token * (self.output - 1)
        return self.whole or (self.first if self.output == 1 else None)

    @property
    def at_once(self) -> float:
        """Counts the requests in flight by Little's law. One that comes at random finds all those there."""
        at_random = self.arrivals == "poisson" or positive(self.arrivals) is not None
        in_flight = (self.throughput or 0) * (self.seconds or 0) + at_random
        return max(1.0, min(in_flight, self.streams or in_flight))


def read_benchmark(path: Path) -> list[BenchmarkRow]:
    """Reads every row in a file of JSON or JSON Lines. Raises BadInput."""
    text = read_text(path, limit=MAX_BENCHMARK_BYTES)
    values = [value for _, value in read_json(text, str(path))] if text.lstrip()[:1] in "[{" else []
    if not (rows := [row for record in find(values, _tool_of) for row in _rows(record, path)]):
        raise BadInput(f"{path}: holds no benchmark; give the JSON results of one of: {', '.join(_TOOLS)}")
    return rows


def _tool_of(record: Fields) -> str | None:
    return next((name for name, tool in _TOOLS.items() if any(values_at(record, tool["marker"]))), None)


def _rows(record: Fields, path: Path) -> Iterator[BenchmarkRow]:
    tool, rows = _TOOLS[name := _tool_of(record) or ""], [record]
    for step in tool.get("rows", ()):
        rows = [Fields(row | part) for row in rows for part in _parts(row, step)]
    for row in rows:
        settings = {key: _words(row, paths) for key, paths in tool.get("settings", {}).items()}
        fields: dict[str, Any] = {key: _words(row, tool.get(key, [])) for key in _WORDS}
        fields |= {key: _number(row, formulas) for key, formulas in tool["numbers"].items()}
        yield BenchmarkRow(path, name, tool.get("stage", "llm"), tool.get("serves", True), settings, **fields)


def _parts(row: Fields, name: str) -> list[Fields]:
    """Lists the objects in a list, or those in a mapping with their names there as `key`."""
    named = (Fields(part, key=key) for key, part in row.part(name).items() if isinstance(part, Fields))
    return row.parts(name) or list(named)


def _words(row: Fields, paths: str | list[str]) -> str:
    listed = [paths] if isinstance(paths, str) else paths
    values = (value for path in listed for value in ([path[1:]] if path[0] == "=" else values_at(row, path)))
    return next((one_line(value)[-200:] for value in values if isinstance(value, str)), "")


def _number(row: Fields, formulas: str | list[str]) -> float | None:
    def mean(path: str) -> float | None:
        values = [positive(value) or 0.0 for value in values_at(row, path) if value is not None]
        return positive(path) or (fmean(values) if values else None)

    for formula in [formulas] if isinstance(formulas, str) else formulas:
        terms, _, divisor = formula.partition(" / ")
        parts = [part for part in map(mean, terms.split(" + ")) if part is not None]
        if parts and (per := mean(divisor or "1")):
            return sum(parts) / per
    return None
