"""One sweep held against another, point by point. A point that cannot be compared withholds the pass."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from agentsim.errors import BadInput
from agentsim.planning.run_spec import Blocks
from agentsim.planning.sweep.grid import full_key
from agentsim.planning.sweep.report import settings_line
from agentsim.planning.sweep.result import MissingPoint, SweepPlan, SweepPoint
from agentsim.records.warnings import merge_warnings
from agentsim.reports.diff.regression import Margin, SavedRun
from agentsim.reports.diff.summary import (
    Diff,
    GatedPoint,
    Pair,
    beyond,
    gathered,
    labels_of,
    mismatches,
    why_unlike,
)
from agentsim.reports.saved import load
from agentsim.reports.wording import counted
from agentsim.results.judge import WORST_FIRST
from agentsim.results.model import Result
from agentsim.results.statistics import ByBlock

_NOISE_MARGIN = Margin(share=0.1)  # at 0%, chance alone would leave nearly every measured sweep undecided


@dataclass(frozen=True)
class _SavedSweep:
    label: str
    folder: Path
    plan: SweepPlan

    def points(self) -> dict[str, SweepPoint]:
        return {_key(point.varied): point for point in self.plan.points}

    def grid(self) -> dict[str, dict[str, Any]]:
        """Lists the settings of every point, including those that have no result."""
        everywhere: list[SweepPoint | MissingPoint] = [*self.plan.points, *self.plan.missing]
        return {_key(point.varied): point.varied for point in everywhere}

    def run(self, point: SweepPoint) -> SavedRun:
        return SavedRun(
            **{field.name: getattr(point, field.name) for field in fields(Result)},
            label=f"{self.label} at {settings_line(point.varied)}",
            folder=str(self.folder / (point.folder or "")),
        )


def gate(base_file: Path, new_file: Path, margin: Margin | None) -> Diff:
    """With no margin, any change for the worse that is beyond the noise fails. Raises BadInput."""
    margin, noise_margin = margin or Margin(share=0.0), margin or _NOISE_MARGIN
    files = [base_file, new_file]
    labelled = zip(labels_of([file.parent for file in files]), files, strict=True)
    base, new = (_SavedSweep(label, file.parent, load(SweepPlan, file)) for label, file in labelled)
    before, after = base.points(), new.points()
    pairs = {
        key: replace(_pair(base, before[key], new, after[key], margin), noise_margin=noise_margin)
        for key in before
        if key in after
    }
    if not pairs:
        raise BadInput(
            f"{base.label} and {new.label} have a result for no point in common; run both to their end, "
            "with the same --vary"
        )
    gated = []
    for key, varied in (base.grid() | new.grid()).items():
        settings = settings_line(varied)
        if pair := pairs.get(key):
            gated.append(GatedPoint(varied, settings, pair.new.label, pair.verdict, pair.answer))
        else:
            lack = f"{(new if key not in after else base).label} has no result at {settings}."
            gated.append(GatedPoint(varied, settings, None, "inconclusive", lack))
    worst = min(gated, key=lambda point: WORST_FIRST.index(point.verdict))
    runs = [run for pair in pairs.values() for run in (pair.base, pair.new)]
    answer = _answer(base.label, new.label, gated, worst, margin)
    diff = gathered(runs, [*pairs.values()], margin, answer, worst.verdict)
    unlike = {
        note.code: note for pair in reversed(pairs.values()) for note in mismatches(pair.base, pair.new)
    }
    own = merge_warnings({run.label: run.warnings for run in runs})
    return replace(diff, sweep=gated, warnings=[*unlike.values(), *own])


def _key(varied: dict[str, Any]) -> str:
    """A point has one key, however its settings were written and in whatever order."""
    return json.dumps({full_key(name): value for name, value in varied.items()}, sort_keys=True)


def _pair(base: _SavedSweep, before: SweepPoint, new: _SavedSweep, after: SweepPoint, margin: Margin) -> Pair:
    was, now = base.run(before), new.run(after)
    twins = None
    if before.silence_blocks_ms and after.silence_blocks_ms:
        twins = _as_numbers(before.silence_blocks_ms), _as_numbers(after.silence_blocks_ms)
    return Pair(was, now, margin, twins, why_unlike(was, now))


def _as_numbers(blocks: Blocks) -> ByBlock:
    return {name: [math.inf if ms is None else ms for ms in values] for name, values in blocks.items()}


def _answer(base: str, new: str, gated: Sequence[GatedPoint], worst: GatedPoint, margin: Margin) -> str:
    points = counted(len(gated), "point")
    if worst.verdict == "pass":
        return f"{new} is nowhere worse than {base}{beyond(margin)}, beyond the noise, in {points}."
    alike = sum(point.verdict == worst.verdict for point in gated)
    found = "fails" if worst.verdict == "fail" else "is undecided"
    return f"The gate {found} at {alike:,} of {points}. {worst.answer}"
