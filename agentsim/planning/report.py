"""What a plan says, once, and its two forms: the terminal's and the page's."""

import json
import math
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agentsim.planning.plan import Plan, Point
from agentsim.reports.answer import deciding_limits, only_the_slow_end_misses
from agentsim.reports.blocks import Answer, Block, Command, Heading, Paragraph, Table, Warnings
from agentsim.reports.pages.page import Chart, Figure, Page, Player
from agentsim.reports.provenance import facts, provenance, toy_sized
from agentsim.reports.screenful import PLAN_WORDS, sort_doubts, with_fewer_rows, within_words
from agentsim.reports.wording import (
    FINDINGS,
    NO_VALUE,
    finding,
    percent,
    silence_at,
    size,
    slo_figure,
    slo_part,
)
from agentsim.results.judge import times_longer
from agentsim.results.model import Result, Verdict

HOURS_A_MONTH = 730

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
    reason: str = ""  # a sentence or two under the headline
    short_rows: Collection[str] | None = None  # the names of the summary's rows that are not details, or all


def as_blocks(plan: Plan, report: Report, details: bool = False) -> list[Block]:
    """Gives the terminal the answer, the reason, the body's table, a few warnings and the next step."""
    pressing, notes = sort_doubts(plan.warnings, "run_failed")
    said: list[Block] = [Answer(plan.answer or report.headline)]
    said += map(Paragraph, filter(None, [plan.note, report.reason]))
    short = report.short_rows
    if rows := [row for row in report.summary if details or short is None or row[0] in short]:
        said.append(Table(["", ""], rows, labels=(0, 1)))
    content = [*report.body, *(report.details if details else ())]
    said += (block for block in content if not isinstance(block, Chart))
    if not rows and (basis := _basis(plan, report)):
        said.append(Paragraph(basis))
    said += (warnings := [Warnings([message]) for message in pressing])
    said += [Heading("Notes"), Warnings(notes)] if details and notes else []
    said += filter(None, [report.next_step])
    brief = within_words(PLAN_WORDS, with_fewer_rows(PLAN_WORDS, said), warnings[1:])
    has_more = report.details or notes or short is not None or any(block not in brief for block in said)
    return brief if has_more and not details else said


def as_page(plan: Plan, report: Report) -> Page:
    summary, (warnings, notes) = [*report.summary], sort_doubts(plan.warnings, "run_failed")
    closing: list[Block] = [Heading("What to do next"), report.next_step] if report.next_step else []
    return Page(
        name=plan.title or plan.name,
        subject=report.subject,
        basis=plan.basis or "no result",
        provenance="" if summary else _basis(plan, report),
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
        players=[Player(voice, file, 0) for voice, file in plan.samples.items()],
        players_heading="How it sounds",
    )


def _basis(plan: Plan, report: Report) -> str:
    """Says where the figures came from and whether the models flatter them, for a plan with no summary."""
    origin = report.provenance or provenance(plan.results)
    decidable = (times_longer(result) for result in plan.results if not only_the_slow_end_misses(result))
    if not report.provenance and any(decidable):
        longer = "--until-decided" if plan.basis == "predicted" else "a longer --duration, or --turns"
        origin += f" To settle the points that are undecided, give {longer}."
    return f"{origin} {toy_sized(plan.results)}".strip()


def next_command(verb: str, scenario: Path, profile: str | None, *options: str) -> str:
    """Words a command for a shell, for the machine that the plan was about."""
    machine = ["--profile", profile] if profile else []
    return shlex.join(["agentsim", verb, str(scenario), *machine, *options])


def points_table(
    headers: Sequence[str], named: Sequence[tuple[Sequence[str], Point]], percentile: str = "p95"
) -> Table:
    """Gives each point a row of what its callers heard, after the cells that name it under those headers."""
    guess = "\nbest guess" * any(point.ends for _, point in named)
    columns = [*headers, "p50", percentile + guess, "underruns", "word\nerrors", "memory", "SLO"]
    rows = [
        [
            *names,
            NO_VALUE if percentile == "p50" else silence_at(point, "p50"),
            silence_at(point, percentile),
            percent(point.underrun_rate),
            percent(point.word_error_rate),
            size(point.memory_mb),
            "cut short" if point.stopped_early else verdict_word(point),
        ]
        for names, point in named
    ]
    return Table(columns, rows, labels=(*range(len(headers)), len(columns) - 1)).less_empty_columns()


def verdict_word(result: Result) -> str:
    """Words its verdict for a column headed SLO, with the figure behind it unless that is the row's p95."""
    if result.verdict == "does_not_fit":
        return "no memory"
    if result.verdict in ("pass", None) or not (result.likely_verdict and result.turns.scored):
        return FINDINGS.get(result.verdict or "", NO_VALUE)
    word, name = finding(result.verdict, result.likely_verdict == "fail"), deciding_limits(result)[0]
    check, part = result.slo[name], slo_part(name).removesuffix(" silence")
    slow = result.ends.slow.slo[name] if result.ends else check
    shown = partial(slo_figure, name, beside=check.limit)
    if check.seems_missed and name == "silence_p95" and check.value == result.silence_ms.p95:
        return word
    if check.seems_missed:
        return f"{word} ({part} {shown(check.value)})"
    if slow.seems_missed:
        return f"{word} (slow-end {part} {shown(slow.value)})"
    doubted = check.verdict != "pass" and check.high is not None
    return f"{word} ({part} up to {shown(check.high)})" if doubted else word


def money(amount: float | None, currency: str | None = None) -> str:
    """A small amount has three figures. A sign such as $ goes before it, and a name such as EUR after."""
    if amount is None:
        return NO_VALUE
    written = f"{amount:,.{2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2}f}"
    return f"{written} {currency}" if currency and currency.isalpha() else f"{currency or ''}{written}"


def monthly(per_hour: float | None, currency: str | None) -> str:
    """Words the cost of a month on machines that never stop."""
    return money(per_hour and round(HOURS_A_MONTH * per_hour), currency).replace(".00", "")


def as_text(setting: Any) -> str:
    return setting if isinstance(setting, str) else json.dumps(setting, ensure_ascii=False)
