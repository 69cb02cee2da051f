"""What a plan says, once, and its two forms: the terminal's and the page's."""

import json
import math
import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsim.planning.plan import Plan
from agentsim.reports.blocks import Answer, Block, Command, Heading, Paragraph, Table, Warnings
from agentsim.reports.notes import sort_warnings
from agentsim.reports.pages.page import Chart, Figure, Page, Player
from agentsim.reports.provenance import facts, provenance
from agentsim.reports.wording import FINDINGS, NO_VALUE
from agentsim.results.judge import times_longer
from agentsim.results.model import Result, Verdict

_HOURS_A_MONTH = 730

Content = Block | Chart


@dataclass(frozen=True)
class Report:
    """Its parts are made as they are read, so it serves once."""

    subject: str  # the page's heading
    headline: str
    body: Iterable[Content]  # the terminal always shows this: one table, after the page's main chart
    details: Iterable[Content] = ()  # which --details and the page add
    next_step: Command | None = None
    summary: Iterable[tuple[str, str]] = ()  # what a buyer reads first, in place of the bare provenance
    figures: Iterable[Figure] = ()  # which the page sets large
    badge: Verdict | None = None  # the verdict that the page shows, where that is what the answer is about
    provenance: str = ""  # in place of what the plan's runs say of themselves
    facts: Iterable[tuple[str, str]] = ()  # what is needed to repeat it, besides those runs' own
    sample_title: str = "A call with {voice}"
    reason: str = ""  # a sentence or two under the headline
    short_rows: Collection[str] | None = None  # the names of the summary's rows that are not details, or all


def as_blocks(plan: Plan, report: Report, details: bool = False) -> Iterator[Block]:
    """Gives the terminal the answer, the reason, the body's table, a few warnings and the next step."""
    warnings, notes = _warnings(plan)
    yield Answer(plan.answer or report.headline)
    yield from map(Paragraph, filter(None, [plan.note, report.reason]))
    short = report.short_rows
    if rows := [row for row in report.summary if details or short is None or row[0] in short]:
        yield Table(["", ""], rows, labels=(0, 1))
    content = [*report.body, *(report.details if details else ())]
    yield from (block for block in content if not isinstance(block, Chart))
    if not rows and (basis := report.provenance or _basis(plan, details)):
        yield Paragraph(basis)
    if warnings:
        yield Warnings(warnings)
    if details and notes:
        yield from (Heading("Notes"), Warnings(notes))
    yield from filter(None, [report.next_step])


def as_page(plan: Plan, report: Report) -> Page:
    summary, (warnings, notes) = [*report.summary], _warnings(plan)
    closing: list[Block] = [Heading("What to do next"), report.next_step] if report.next_step else []
    return Page(
        name=plan.title or plan.name,
        subject=report.subject,
        basis=plan.basis or "no result",
        provenance="" if summary else report.provenance or provenance(plan.results),
        answer=plan.answer or report.headline,
        reason=report.reason,
        verdict=report.badge,
        figures=[*report.figures],
        warnings=warnings,
        notes=notes,
        summary=summary,
        body=[*report.body, *report.details, *closing],
        facts=[*facts(plan.results), *report.facts],
        note=plan.note or "",
        players=[
            Player(report.sample_title.format(voice=voice), file, 0) for voice, file in plan.samples.items()
        ],
        players_heading="How it sounds",
    )


def _basis(plan: Plan, details: bool) -> str:
    basis = provenance(plan.results, details)
    if any(times_longer(result) for result in plan.results):
        longer = "--until-decided" if plan.basis == "predicted" else "a longer --duration, or --turns"
        basis += f" To settle the points that are undecided, give {longer}."
    return basis


def _warnings(plan: Plan) -> tuple[list[str], list[str]]:
    return sort_warnings(plan.warnings, [warning for warning in plan.warnings if warning.effect != "note"])


def next_command(verb: str, scenario: Path, profile: str | None, *options: str) -> str:
    """Words a command for a shell, for the machine that the plan was about."""
    machine = ["--profile", profile] if profile else []
    return shlex.join(["agentsim", verb, str(scenario), *machine, *options])


def verdict_word(result: Result) -> str:
    """Words its verdict for a column headed SLO."""
    return "no memory" if result.verdict == "does_not_fit" else FINDINGS.get(result.verdict or "", NO_VALUE)


def money(amount: float | None, currency: str | None = None) -> str:
    """A small amount has three figures. A sign such as $ goes before it, and a name such as EUR after."""
    if amount is None:
        return NO_VALUE
    written = f"{amount:,.{2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2}f}"
    return f"{written} {currency}" if currency and currency.isalpha() else f"{currency or ''}{written}"


def monthly(per_hour: float | None, currency: str | None) -> str:
    """Words the cost of a month on machines that never stop."""
    return money(per_hour and round(_HOURS_A_MONTH * per_hour), currency).replace(".00", "")


def as_text(setting: Any) -> str:
    return setting if isinstance(setting, str) else json.dumps(setting, ensure_ascii=False)
