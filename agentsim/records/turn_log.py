"""turns.jsonl: written as the run goes, and read back."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic_core import to_json

from agentsim.records.files import from_plain, moment_ms, ms, read_lines, writing
from agentsim.records.turn import Length, Moment, RequestTiming, Turn
from agentsim.secrets import hide

TURNS = "turns.jsonl"

_FLUSH_SECONDS = 0.1  # of wall time, in which a prediction ends hundreds of turns


class TurnLog:
    """Only whole lines reach the file, so it can be read at any moment."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / TURNS
        self._lines: list[bytes] = []
        self._flushed = 0.0
        with writing(self._path):
            self._file = self._path.open("xb")

    def write(self, turns: Sequence[Turn], origin: float) -> None:
        jobs = iter(_JOB.in_file([job for turn in turns for job in turn.jobs], origin))
        for turn, line in zip(turns, _TURN.in_file(turns, origin), strict=True):
            line["silence_ms"] = ms(turn.silence)
            line["underruns_ms"] = [*map(moment_ms, line.pop("underruns"))]
            line["jobs"] = [*islice(jobs, len(line.pop("jobs")))]
            self._lines.append(to_json(line, inf_nan_mode="null"))  # far quicker than the json module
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
    """Reads the turns, with times counted from the first call. Raises BadInput."""

    def turn(line: dict[str, Any]) -> Turn:
        jobs = [_JOB.from_file(job) for job in line["jobs"]]
        underruns = [gap / 1000 for gap in line["underruns_ms"]]
        return from_plain(Turn, _TURN.from_file(line) | {"jobs": jobs, "underruns": underruns})

    return read_lines(folder / TURNS, "turn", turn)


class _Layout:
    """Derives a record's keys in the file from its types. A time gets `_ms` after its name."""

    def __init__(self, record: type) -> None:
        kinds = get_type_hints(record, include_extras=True)
        units = {Moment: Moment, Moment | None: Moment, Length: Length, Length | None: Length}
        self._units = [units.get(kind) for kind in kinds.values()]
        self._keys = {
            name: f"{name.removesuffix('_seconds')}_ms" if unit else name
            for name, unit in zip(kinds, self._units, strict=True)
        }

    def in_file(self, records: Sequence[object], origin: float) -> list[dict[str, Any]]:
        """Gives times in ms, to the nearest microsecond, and NaN for none. It converts a field at a time."""
        blank = dict.fromkeys(self._keys.values())
        lines, rows = [blank.copy() for _ in records], map(attrgetter(*self._keys), records)
        for key, unit, column in zip(blank, self._units, zip(*rows, strict=True), strict=False):
            if unit:
                seconds = np.array(column, float) - (origin if unit is Moment else 0.0)
                column = (np.floor(seconds * 1e6 + 0.5) / 1000).tolist()
            for line, value in zip(lines, column, strict=True):
                line[key] = value
        return lines

    def from_file(self, line: dict[str, Any]) -> dict[str, Any]:
        """Leaves out what is derived, and what a later version added."""
        return {
            name: line[key] / 1000 if name != key and line[key] else line[key]
            for name, key in self._keys.items()
            if key in line
        }


_TURN, _JOB = _Layout(Turn), _Layout(RequestTiming)
