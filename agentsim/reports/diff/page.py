"""The page of saved runs side by side. Its words are the terminal's."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from agentsim.reports.blocks import Answer, Block, Heading, Paragraph, Table, Warnings
from agentsim.reports.diff.regression import FigureChange
from agentsim.reports.diff.summary import Diff, before_and_after, changed_settings
from agentsim.reports.offered import offered_load
from agentsim.reports.pages.page import Chart, Page
from agentsim.reports.pages.silence_charts import mean_breakdown, percentile_chart
from agentsim.reports.provenance import facts, provenance
from agentsim.reports.saved import load_turns
from agentsim.reports.screenful import sort_doubts
from agentsim.reports.wording import NO_VALUE, format_ms, silence_at, slo_part
from agentsim.results.model import Result

_MOST_SETTINGS = 12


def diff_blocks(diff: Diff, details: bool = False) -> list[Block]:
    warnings, notes = sort_doubts(diff.warnings, "different_")
    shown = [*warnings, *notes] if details else warnings
    return [Answer(diff.answer), *_tables(diff), *([Warnings(shown)] if shown else [])]


def diff_page(diff: Diff) -> Page:
    body: list[Block | Chart] = [*_tables(diff)]
    if not diff.sweep and (runs := {point.label: point for point in diff.points if point.turns.scored}):
        curves = {label: (run, load_turns(Path(run.folder), run)) for label, run in runs.items()}
        body.insert(0, percentile_chart(curves))
        if breakdown := [*mean_breakdown(runs)]:
            body += [Heading("Where the silence went"), *breakdown]
    warnings, notes = sort_doubts(diff.warnings, "different_")
    return Page(
        name=diff.name,
        subject="Side by side",
        basis=diff.basis,
        provenance=provenance(diff.points),
        answer=diff.answer,
        verdict=diff.verdict,
        figures=[],
        warnings=warnings,
        notes=notes,
        body=body,
        facts=facts(diff.points),
    )


def _tables(diff: Diff) -> Iterator[Block]:
    return _of_sweeps(diff) if diff.sweep else _of_runs(diff)


def _of_sweeps(diff: Diff) -> Iterator[Block]:
    """Tabulates each point's silences, and any other figure that has moved."""
    by_run = defaultdict(list)
    for change in diff.changes:
        if change.figure in ("silence_p50", "silence_p95") or change.finding in ("worse", "better"):
            by_run[change.label].append(_row(change))
    rows = []
    for point in diff.sweep:
        first, *others = by_run[point.label or ""] or [[NO_VALUE] * 4 + ["missing"]]
        rows += [[point.settings, point.verdict, *first], *(["", "", *row] for row in others)]
    yield Table(["point", "gate", "", "base", "new", "change", ""], rows, labels=(0, 1, 2, 6))
    for point in [gated for gated in diff.sweep if gated.verdict == "inconclusive"][:_MOST_SETTINGS]:
        if point.answer not in diff.answer:
            yield Paragraph(point.answer)


def _of_runs(diff: Diff) -> Iterator[Block]:
    base, *others = points = diff.points
    for new in others:
        yield Heading(f"{new.label} against {base.label}")
        rows = [_row(change) for change in diff.changes if change.label == new.label]
        yield Table(["", "base", "new", "change", ""], rows, labels=(0, 4))
    yield Heading("The runs")
    headers, columns = ["", *(point.label for point in points)], [*map(_column, points)]
    names = dict.fromkeys(name for column in columns for name in column)
    yield Table(headers, [[name, *(column.get(name, NO_VALUE) for column in columns)] for name in names])
    if settings := changed_settings(points):
        yield Heading("Settings that differ")
        rows = [[key, *values] for key, values in settings.items()][:_MOST_SETTINGS]
        yield Table(headers, rows, labels=range(len(points) + 1))
        if len(settings) > len(rows):
            yield Paragraph(f"And {len(settings) - len(rows)} more; diff.json has each run's settings.")


def _row(change: FigureChange) -> list[str]:
    figure, finding = change.figure, change.finding.replace("_", " ")
    if change.finding == "worse" and change.regression is not None:
        finding = "REGRESSION" if change.regression else "worse, within the margin"
    moved = NO_VALUE if change.change is None else f"{change.change:+.{1 if change.change < 1 else 0}%}"
    return [slo_part(figure), *before_and_after(change), moved, finding]


def _column(result: Result) -> dict[str, str]:
    return {
        "basis": result.basis,
        "load": offered_load(result),
        "SLO": (result.verdict or NO_VALUE).replace("_", " "),
        "bottleneck": result.bottleneck or NO_VALUE,
        "turns scored": f"{result.turns.scored:,}",
        "longest silence": silence_at(result, "max"),
        "mean silence": format_ms(result.silence_ms.mean),
    } | {
        f"mean {part.replace('_', ' ')}": format_ms(value)
        for part, value in result.breakdown_ms.items()
        if value
    }
