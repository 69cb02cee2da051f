"""turns.jsonl: written as the run goes, and read back."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_type_hints

from pydantic_core import to_json

from agentsim.records.files import from_plain, moment_ms, ms, read_lines, writing
from agentsim.records.turn import Length, Moment, RequestTiming, Turn
from agentsim.secrets import hide

TURNS = "turns.jsonl"

_FLUSH_SECONDS = 0.1  # of wall time, in which a prediction ends hundreds of turns
_IN_MS: dict[Any, str] = {  # to the nearest microsecond
    Moment: "None if {0} is None else (({0} - origin) * 1e6 + 0.5) // 1 / 1000",
    Length: "{0} and ({0} * 1e6 + 0.5) // 1 / 1000",
}


class TurnLog:
    """Only whole lines reach the file, so it can be read at any moment."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / TURNS
        self._lines: list[bytes] = []
        self._flushed = 0.0
        with writing(self._path):
            self._file = self._path.open("xb")

    def write(self, turn: Turn, origin: float) -> None:
        line = _TURN.in_file(turn, origin)
        line["silence_ms"] = ms(turn.silence)
        line["underruns_ms"] = [*map(moment_ms, line.pop("underruns"))]
        line["jobs"] = [_JOB.in_file(job, origin) for job in line.pop("jobs")]
        self._lines.append(to_json(line))  # several times as fast as the json module
        self.flush_now_and_then()

    def flush_now_and_then(self) -> None:
        if self._lines and time.monotonic() > self._flushed + _FLUSH_SECONDS:
            self._flush()

    def close(self) -> None:
        with writing(self._path), self._file:
            self._flush()

    def _flush(self) -> None:
        lines, self._lines, self._flushed = self._lines, [], time.monotonic()
        with writing(self._path):
            self._file.write(hide(b"\n".join([*lines, b""]).decode()).encode())
            self._file.flush()


def read_turns(folder: Path) -> Iterator[Turn]:
    """With times counted from the first call. Raises BadInput."""

    def turn(line: dict[str, Any]) -> Turn:
        jobs = [_JOB.from_file(job) for job in line["jobs"]]
        underruns = [gap / 1000 for gap in line["underruns_ms"]]
        return from_plain(Turn, _TURN.from_file(line) | {"jobs": jobs, "underruns": underruns})

    return read_lines(folder / TURNS, "turn", turn)


class _Layout:
    """A record's keys in the file, from its types. A time gets `_ms` after its name."""

    def __init__(self, record: type) -> None:
        self._keys, entries = {}, []
        for name, kind in get_type_hints(record, include_extras=True).items():
            in_ms = next((sums for unit, sums in _IN_MS.items() if kind in (unit, unit | None)), None)
            self._keys[name] = key = f"{name.removesuffix('_seconds')}_ms" if in_ms else name
            entries.append(f"{key!r}: {(in_ms or '{0}').format(f'record.{name}')}")
        # Compiled once, as a dataclass's methods are: a loop over the fields takes twice as long.
        self.in_file: Callable[[object, float], dict[str, Any]] = eval(
            f"lambda record, origin: {{{', '.join(entries)}}}"
        )

    def from_file(self, line: dict[str, Any]) -> dict[str, Any]:
        """Less what is derived, and what a later version added."""
        return {
            name: line[key] / 1000 if name != key and line[key] else line[key]
            for name, key in self._keys.items()
            if key in line
        }


_TURN, _JOB = _Layout(Turn), _Layout(RequestTiming)
