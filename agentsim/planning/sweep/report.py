"""What is said of a sweep."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentsim.planning.charts import breakdown_charts, silence_charts
from agentsim.planning.report import Content, Report, as_text, verdict_word
from agentsim.planning.sweep.result import SweepPlan, SweepPoint
from agentsim.reports.blocks import Command, Heading, Paragraph, Table
from agentsim.reports.wording import NO_VALUE, counted, format_ms, number, percent, silence_at, size


def sweep_report(plan: SweepPlan, folder: Path) -> Report:
    gate = shlex.join(["agentsim", "report", str(folder), "NEW", "--check", "--max-regression", "10%"])
    step = Command("To gate a later sweep, saved in NEW, against this one", gate) if plan.complete else None
    return Report("Sweep", _headline(plan), _body(plan), breakdown_charts(plan.points), step)


def settings_line(varied: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_text(value)}" for key, value in varied.items())


def _headline(plan: SweepPlan) -> str:
    points, missing = plan.points, len(plan.missing)
    if not points:
        return f"The sweep has no result yet for its {counted(missing, 'point')}."
    tried = counted(len(points), "point") + (f" run, of {len(points) + missing:,}" if missing else "")
    passed = [point for point in points if point.verdict == "pass"]
    found = f"No SLO was set for the {tried}"
    if any(point.slo for point in points):
        found = f"The SLO is met at {len(passed) or 'none'} of {tried}"
        if undecided := sum(point.verdict == "inconclusive" for point in points):
            found += f" and undecided at {undecided:,}"
    if not (candidates := [point for point in passed or points if point.silence_ms.p95 is not None]):
        return f"{found}."
    if passed and len({point.concurrency for point in points}) > 1:
        best = min(candidates, key=lambda point: (-(point.concurrency or 0), point.silence_ms.p95))
        return f"{found}; the most calls that meet it are at {settings_line(best.varied)}."
    best = min(candidates, key=lambda point: point.silence_ms.p95 or 0)
    lowest = f"the lowest p95 silence{' of those' * bool(passed)} is {format_ms(best.silence_ms.p95)}"
    return f"{found}; {lowest}, at {settings_line(best.varied)}."


def _body(plan: SweepPlan) -> Iterator[Content]:
    yield from silence_charts(plan.points)
    if plan.points:
        headers = [*plan.vary, "SLO", "turns", "p50", "p95", "underruns", "word\nerrors", "memory"]
        headers += ["agent's\ncores", "bottleneck"]
        labels = (*range(len(plan.vary) + 1), len(headers) - 1)
        yield Heading("The points")
        yield Table(headers, [*map(_cells, plan.points)], labels).less_empty_columns()
    by_problem = defaultdict(list)
    for point in plan.missing:
        by_problem[point.problem].append(point)
    for problem, (first, *others) in by_problem.items():
        more = f" and {counted(len(others), 'other point')}" if others else ""
        if problem:
            yield Paragraph(f"Could not run {settings_line(first.varied)}{more}: {problem}")
    if plan.missing:
        yield Paragraph("To run the rest, repeat the command with the sweep's folder as --out.")


def _cells(point: SweepPoint) -> list[str]:
    return [
        *map(as_text, point.varied.values()),
        "cut short" if point.stopped_early else verdict_word(point),
        f"{point.turns.scored:,}",
        *(silence_at(point, percentile) for percentile in ("p50", "p95")),
        percent(point.underrun_rate),
        percent(point.word_error_rate),
        size(point.memory_mb),
        number(point.agent.cpu_cores if point.agent else None),
        point.bottleneck or NO_VALUE,
    ]
