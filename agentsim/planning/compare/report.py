"""What is said of a comparison."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from agentsim.planning.charts import breakdown_charts, silence_charts
from agentsim.planning.compare.result import ComparePlan, ContentionRow, Speed
from agentsim.planning.plan import Point
from agentsim.planning.report import Content, Report, next_command, verdict_word
from agentsim.records.journal import SCENARIO
from agentsim.records.turn import STAGES
from agentsim.reports.blocks import Command, Heading, Paragraph, Table
from agentsim.reports.wording import (
    NO_VALUE,
    counted,
    format_ms,
    in_a_list,
    number,
    percent,
    silence,
    silence_at,
)

_LEGEND = (
    "Alone: nothing else runs. Isolated: all the calls, but the ASR and LLM take their time and no "
    "hardware, so the engine contends only with itself. Full: the whole pipeline. First audio is the median, "
    "from a reply's first sentence to its first chunk, over the same replies in all three. For a real "
    "engine, alone is a line fitted to the sentences that overlapped no other."
)


def compare_report(plan: ComparePlan, folder: Path) -> Report:
    played = [point for point in plan.points if point.verdict != "does_not_fit"]
    ranked, step = sorted(_at_the_widest_load(played), key=_slowness), None
    if ranked and (best := ranked[0]).slo:
        command = next_command("capacity", folder / SCENARIO, plan.profile_argument, "--tts", best.tts)
        step = Command(f"To find how many calls meet the SLO with {best.tts}", command)
    nothing = "No engine fits in memory." if plan.points else "No run had ended."
    headline = _headline(ranked, plan.basis == "predicted") if played else nothing
    return Report("Comparison", headline, _body(plan, played), breakdown_charts(plan.points), step)


def _headline(ranked: Sequence[Point], predicted: bool) -> str:
    if not ranked:
        return "The runs were too short to compare: at each load, one of them scored no turn."
    best, at = ranked[0], f"At {load_words(ranked[0].concurrency)}"
    each = in_a_list([f"{silence_at(point, 'p95')} on {point.tts}" for point in ranked])
    figures = f"{'predicted ' * predicted}p95 silence is {each}"
    if best.silence_ms.p95 is None:
        said = f"{at}, over 5% of turns go unanswered on {in_a_list([point.tts for point in ranked])}"
    elif len(ranked) == 1:
        said = f"{at}, {figures}"
    elif all(_apart(best, other) for other in ranked[1:]):
        said = f"{at}, {best.tts} answers soonest: {figures}"
    else:
        unsure = "their ranges overlap" if best.ends else "these turns cannot tell which is soonest"
        said = f"{at}, {figures}, and {unsure}"
    return f"{said}; TTS is not the bottleneck." if all(map(_held_up_by, ranked)) else f"{said}."


def _body(plan: ComparePlan, played: Sequence[Point]) -> Iterator[Content]:
    yield from silence_charts(plan.points)
    if played:
        yield from (Heading("What callers hear"), _heard(played))
        yield from map(Paragraph, filter(None, [" ".join(_other_bottlenecks(played))]))
        yield from (Heading("What contention does to the TTS"), _contention(plan.rows), Paragraph(_LEGEND))
    if any(row.neighbours for row in plan.rows):
        yield Heading("The ASR's and LLM's part of the mean silence, beside each engine")
        yield _neighbours(plan.rows)
    if plan.skipped:
        yield Heading("Could not run")
    for skipped in plan.skipped:
        at = "" if skipped.concurrency is None else f" at {load_words(skipped.concurrency)}"
        yield Paragraph(f"{skipped.tts}{at}: {skipped.reason}")


def load_words(calls: int | None) -> str:
    return "the scenario's load" if calls is None else counted(calls, "call")


def _at_the_widest_load(points: Sequence[Point]) -> list[Point]:
    """Returns the points at the highest of the loads at which the most engines ran."""
    loads = sorted({point.concurrency or 0 for point in points}, reverse=True)
    groups = [[point for point in points if (point.concurrency or 0) == calls] for calls in loads]
    return max((group for group in groups if all(point.turns.scored for point in group)), key=len, default=[])


def _slowness(point: Point) -> list[float]:
    return [math.inf if ms is None else ms for ms in (point.silence_ms.p95, point.silence_ms.p50)]


def _apart(best: Point, second: Point) -> bool:
    """True if their intervals are apart, at the median or in the tail."""

    def clear(name: str) -> bool:
        high, low = best.silence_bounds_ms[name].high, second.silence_bounds_ms[name].low
        if low is None and second.silence_ms[name] is None:  # even its bound is among unanswered turns
            low = math.inf
        return high is not None and low is not None and high < low

    return second.silence_ms.p50 is None or clear("p50") or clear("p95")


def _held_up_by(point: Point) -> str | None:
    """Names the bottleneck, where the TTS neither weighs most on the machine nor is the longest wait."""
    name, parts = point.bottleneck, point.breakdown_ms
    longest = max(STAGES, key=lambda stage: (parts[stage] or 0) + (parts[f"{stage}_queue"] or 0))
    return name if name and "tts" not in (longest, point.engines[name].stage) else None


def _other_bottlenecks(points: Sequence[Point]) -> Iterator[str]:
    groups: dict[tuple[str, int | None], list[str]] = {}
    for voice, highest in {point.tts: point for point in points}.items():
        if name := _held_up_by(highest):
            groups.setdefault((name, highest.concurrency), []).append(voice)
    for (name, calls), voices in groups.items():
        yield f"With {in_a_list(voices)} at {load_words(calls)}, TTS is not the bottleneck: {name} is."


def _heard(points: Sequence[Point]) -> Table:
    rows = [
        [
            *_label(point),
            f"{point.turns.scored:,}",
            silence_at(point, "p50"),
            silence_at(point, "p95"),
            percent(point.underrun_rate),
            verdict_word(point),
            point.bottleneck or NO_VALUE,
        ]
        for point in points
    ]
    headers = ["TTS", "calls", "turns", "silence\np50", "p95", "underruns", "SLO", "bottleneck"]
    return Table(headers, rows, labels=(0, 6, 7))


def _contention(rows: Sequence[ContentionRow]) -> Table:
    def cells(*speeds: Speed | None) -> Iterator[str]:
        yield from (silence(speed.first_audio_ms["p50"]) if speed else NO_VALUE for speed in speeds)
        yield from (number(speed.rtf if speed else None, "{:.3f}") for speed in speeds)

    headers = ["TTS", "calls", "first audio\nalone", "isolated", "full", "RTF\nalone", "isolated", "full"]
    return Table(headers, [[*_label(row), *cells(row.alone, row.isolated, row.full)] for row in rows])


def _neighbours(rows: Sequence[ContentionRow]) -> Table:
    def cells(row: ContentionRow) -> Iterator[str]:
        for part in row.neighbours.values():
            change = part.full_ms / part.alone_ms if part.full_ms and part.alone_ms else None
            yield from (format_ms(part.alone_ms), format_ms(part.full_ms), number(change, "{:.2f}x"))

    headers = [word for stage in rows[0].neighbours for word in (f"{stage.upper()}\nalone", "full", "change")]
    return Table(["TTS", "calls", *headers], [[*_label(row), *cells(row)] for row in rows])


def _label(row: Point | ContentionRow) -> list[str]:
    return [row.tts, number(row.concurrency, "{:,}")]
