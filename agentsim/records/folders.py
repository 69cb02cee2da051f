"""A result's folder: taking one that is free, and clearing one of agentsim's own files for --overwrite."""

import itertools
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from agentsim.errors import BadInput
from agentsim.records.files import PLANS, already_used, writing

EDITABLE = "scenario.yaml"  # `import` and `recommend` write it for the user to take further
SAMPLE = "call-0.wav"  # in the folder of a plan's run, for its page to play
KEPT_RUNS = "points"  # the folder in which a plan keeps each finished run, under its digest
PAGES = ("report.html", "report.md")
BENCH_PAGES = ("report.html", "bench.md")

_KEPT_RUN = f"{KEPT_RUNS}/{'[0-9a-f]' * 20}"
_OF_A_RUN = (*PAGES, "scenario.json", "turns.jsonl", "samples.jsonl", "silence.hlog")
_MEASURED_RUNS = (_KEPT_RUN, "confirmed", *(f"runs/{'[0-9]' * digits}-*" for digits in (2, 3, 4)))
_OF_A_PLAN = (
    *(*PAGES, "scenario.json", f"{_KEPT_RUN}.json"),
    *(f"{run}/{file}" for run in _MEASURED_RUNS for file in (SAMPLE, "")),
)
# By the name of its summary, the patterns of what else a result holds. A slash ends that of a run's folder.
_CONTENTS: dict[str, tuple[str, ...]] = {
    "result": _OF_A_RUN,
    "unfinished": _OF_A_RUN,
    "diff": PAGES,
    **dict.fromkeys(PLANS, _OF_A_PLAN),
    "sweep": (*_OF_A_PLAN, "sweep.csv"),
    "bench": BENCH_PAGES,
    "validation": (*_OF_A_PLAN, f"point-*-run-*/{SAMPLE}", "point-*-run-*/"),
}


def check_unused(out: Path | None, overwrite: bool = False, *, editable: bool = False) -> None:
    """Checks that a result may go there, with an EDITABLE scenario if it has one. Raises BadInput."""
    if out is None or not out.exists():
        return
    if not out.is_dir():
        raise BadInput(f"--out: {out} is a file; name a folder")
    taken = [*_summaries(out), *out.glob("turns.jsonl")]
    if taken and not overwrite:
        raise already_used(out)
    own = {*_own_files(out, editable)}
    if editable and (out / EDITABLE).exists() and out / EDITABLE not in own:
        raise BadInput(
            f"--out: {out} already holds a {EDITABLE} that may be your own work; name a new folder, or move "
            "that file"
        )
    for file in taken:
        if file not in own:
            raise BadInput(f"--overwrite: {file} is damaged, or not agentsim's; move it, or change --out")


def new_folder(out: Path | None, name: str, overwrite: bool = False, *, editable: bool = False) -> Path:
    """Readies `out`, or else makes a folder of its own under runs/. Raises BadInput and CannotRun."""
    check_unused(out, overwrite, editable=editable)
    if out is not None:
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
        clear(out, editable=editable)
        return out
    safe = "".join(char if char.isalnum() else "-" for char in name)[:40]
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{safe}"
    names = itertools.chain([stem], (f"{stem}-{attempt}" for attempt in itertools.count(2)))
    while True:
        with writing(folder := Path("runs", next(names))):
            folder.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir()
                return folder


def clear(folder: Path, *, editable: bool = False) -> None:
    """Removes the result that it holds, and leaves every other file. Raises CannotRun."""
    _remove(folder, [*_own_files(folder, editable)])


def clear_kept_runs(folder: Path) -> None:
    """Removes what a plan kept only so that it could go on after a kill. Raises CannotRun."""
    _remove(folder, [*folder.glob(f"{_KEPT_RUN}.json")])


def _remove(folder: Path, files: list[Path]) -> None:
    for file in files:
        with writing(file):
            file.unlink(missing_ok=True)
        for parent in file.relative_to(folder).parents[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()  # which succeeds only once it is empty


def _summaries(folder: Path) -> list[Path]:
    return [file for kind in _CONTENTS if (file := folder / f"{kind}.json").exists()]


def _own_files(folder: Path, editable: bool = False) -> Iterator[Path]:
    """Lists agentsim's files, each summary last, so that a clearing that stops part-way can be repeated."""
    for file in _summaries(folder):
        if not (summary := _read(file)):
            continue
        for pattern in _CONTENTS[file.stem]:
            for found in folder.glob(pattern):
                if not pattern.endswith("/"):
                    yield found
                elif not found.is_symlink():
                    yield from _own_files(found)
        yield from (sound for sound in folder.glob("*.wav") if sound.name in _sounds(summary))
        if editable and (file.stem == "recommend" or summary.get("basis") == "imported"):
            unchanged = file.stat().st_mtime_ns  # the summary is written after it
            yield from (found for found in folder.glob(EDITABLE) if found.stat().st_mtime_ns <= unchanged)
        yield file


def _read(file: Path) -> dict[str, Any] | None:
    """Reads a summary, or gives None unless agentsim wrote it."""
    with suppress(OSError, ValueError, RecursionError):
        summary = json.loads(file.read_bytes())
        if isinstance(summary, dict) and type(summary.get("format")) is int:
            return summary
    return None


def _sounds(summary: dict[str, Any]) -> set[str]:
    """Lists only the sounds that a summary names, since the folder may hold the user's own."""
    calls = {call.get("file") for call in summary.get("recordings", ())}
    return calls | {engine.get("wav") for engine in summary.get("engines", {}).values()}
