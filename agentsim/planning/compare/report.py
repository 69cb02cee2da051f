"""What is said of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from agentsim.planning.charts import silence_charts
from agentsim.planning.compare.ranking import deciding_figure, ranked, winner
from agentsim.planning.compare.result import (
    FEWEST_TURNS,
    CallsHeld,
    ComparePlan,
    ContentionRow,
    Skipped,
    Speed,
)
from agentsim.planning.plan import Point
from agentsim.planning.report import Content, Report, next_command, verdict_word
from agentsim.records.journal import SCENARIO
from agentsim.records.turn import STAGES
from agentsim.reports.blocks import Command, Heading, Paragraph, Table
from agentsim.reports.pages.page import Chart
from agentsim.reports.pages.silence_charts import breakdown_chart
from agentsim.reports.sections import less_unanswered
from agentsim.reports.wording import (
    FINDINGS,
    NO_VALUE,
    counted,
    format_ms,
    in_a_list,
    number,
    percent,
    silence,
)

_MOST_ROWS, _MOST_NAMED = 9, 3  # in a screenful
_MOST_BARS = 24
_NOTICEABLE = 0.1  # of the mean silence, or of what the load added to it
_SETTINGS = (
    "Alone: nothing else runs. Isolated: all the calls, but the ASR and LLM take their time and no "
    "hardware, so the engine contends only with itself. Full: the whole pipeline. First audio is the median, "
    "from a reply's first sentence to its first chunk, over the same replies in all three. It leaves out the "
    "wait for the LLM, so it can be shortest where the engine holds the LLM up."
)

_Rows = Mapping[tuple[str, int | None], ContentionRow]  # by engine and load


def compare_report(plan: ComparePlan, folder: Path) -> Report:
    played = [point for point in plan.points if point.verdict != "does_not_fit"]
    rivals, rows = ranked(plan.points), {(row.tts, row.concurrency): row for row in plan.rows}
    step = None
    if rivals and (best := rivals[0]).slo:
        command = next_command("capacity", folder / SCENARIO, plan.profile_argument, "--tts", best.tts)
        purpose = "To see what gives out first" if plan.capacity else "To find how many calls meet the SLO"
        step = Command(f"{purpose} with {best.tts}", command)
    nothing = "No engine fits in memory." if plan.points else "No run had ended."
    headline = _headline(plan, rivals) if played else nothing
    shown = _screenful(played, rivals)
    contended = [(point, rows[point.tts, point.concurrency]) for point in rivals]
    body = _body(plan, played, shown, rows, _causes(contended[:_MOST_NAMED]))
    details = _details(plan, played, shown, rows, _causes(contended[_MOST_NAMED:]))
    return Report("Comparison", headline, body, details, step)


def load_words(calls: int | None) -> str:
    return "the scenario's load" if calls is None else counted(calls, "call")


def _headline(plan: ComparePlan, rivals: Sequence[Point]) -> str:
    if not rivals:
        return "The runs were too short to compare: they scored no turn."
    best, figure, at = rivals[0], deciding_figure(rivals), load_words(rivals[0].concurrency)
    if not best.turns.answered:
        return f"At {at}, no turn is answered on {in_a_list([point.tts for point in rivals])}."
    named = rivals[:_MOST_NAMED]
    each = in_a_list([f"{silence(point.silence_ms[figure])} on {point.tts}" for point in named])
    figures = f"{at}, {'predicted ' * (plan.basis == 'predicted')}{figure} silence is {each}"
    if len(rivals) == 1:
        said = f"At {figures}."
    elif winner(rivals) is None:
        said = f"{best.tts} and {rivals[1].tts} tie: at {figures}."
    else:
        said = f"{best.tts} is {'likely ' * bool(plan.close_rivals)}quickest: at {figures}."
    if best.slo and (met := _highest_met(plan.points, best.tts)):
        said += f" {'It' if winner(rivals) else best.tts} meets the limits at {load_words(met.concurrency)}."
    capacity = plan.capacity or {}
    held = {point.tts: capacity[point.tts] for point in named if point.tts in capacity}
    return f"{said} {_holds(held)}" if held else said


def _highest_met(points: Sequence[Point], engine: str) -> Point | None:
    passes = (point for point in points if point.tts == engine and point.verdict == "pass")
    return max(passes, key=lambda point: point.concurrency or 0, default=None)


def _holds(capacity: Mapping[str, CallsHeld]) -> str:
    def calls(held: CallsHeld, noun: str = "") -> str:
        if not held.likely_calls:
            return "no calls" if noun else "none"
        likely = counted(held.likely_calls, noun) if noun else f"{held.likely_calls:,}"
        likely = f"{likely} or more" if held.at_ceiling else likely
        if held.max_calls == held.likely_calls:
            return likely
        return f"{'about ' * (not held.at_ceiling)}{likely} (safely {held.max_calls:,})"

    (first, most), *others = capacity.items()
    parts = [f"{first} holds {calls(most, 'call')}", *(f"{name} {calls(held)}" for name, held in others)]
    return f"{in_a_list(parts)}."


def _causes(contended: Sequence[tuple[Point, ContentionRow]]) -> str:
    """Says whether each engine waits for itself or holds up its neighbours, and what hardware would save."""
    engines: dict[str, list[str]] = {}
    for point, row in contended:
        if cause := _cause(point, row):
            engines.setdefault(cause, []).append(row.tts)
    if not engines:
        return ""
    causes = (f"{'each of ' * bool(names[1:])}{in_a_list(names)} {cause}" for cause, names in engines.items())
    said = f"At {load_words(contended[0][0].concurrency)}, {'; '.join(causes)}."
    savings = [
        f"{row.tts} {format_ms(saved) if saved >= 1 else 'nothing'}"
        for point, row in contended
        if (saved := _saved(point, row)) is not None
    ]
    bound = "" if contended[0][1].isolated_added_ms else ", at most,"
    return f"{said} Hardware of its own would{bound} save {in_a_list(savings)}." if savings else said


def _cause(point: Point, row: ContentionRow) -> str | None:
    added, own, mean = row.added_ms, row.isolated_added_ms, point.silence_ms.mean
    if not added or mean is None:
        return None
    if (total := sum(added.values())) <= _NOTICEABLE * mean:
        return "is hardly slowed"
    stage = max(STAGES[:2], key=added.__getitem__)
    if own:
        for_itself, holding_up = own["tts"], added[stage] - own[stage]
    else:  # a measurement cannot move the engine, so its isolated run and its bottleneck say who is to blame
        for_itself = min(added["tts"], total - (_saved(point, row) or 0))
        holding_up = added[stage] if point.bottleneck == row.tts else 0
    if added[stage] - holding_up > total / 2:
        return f"is not the bottleneck (the {stage.upper()} is)"
    causes = {
        "waits for itself": for_itself,
        f"holds up the {stage.upper()}": holding_up,
        "waits for its neighbours": added["tts"] - for_itself,
    }
    return in_a_list(
        [cause for cause, ms in causes.items() if ms > _NOTICEABLE * total] or ["is not the bottleneck"]
    )


def _saved(point: Point, row: ContentionRow) -> float | None:
    mean, isolated = point.silence_ms.mean, row.isolated.silence_ms if row.isolated else None
    return None if mean is None or isolated is None else mean - isolated


def _screenful(points: Sequence[Point], rivals: Sequence[Point]) -> Sequence[Point]:
    """Keeps the quickest engines at the highest loads, where there are too many rows."""
    if len(points) <= _MOST_ROWS:
        return points
    engines = [*dict.fromkeys(point.tts for point in (*rivals, *points))][:_MOST_ROWS]
    loads = sorted({point.concurrency or 0 for point in points})[-(_MOST_ROWS // len(engines)) :]
    return [point for point in points if point.tts in engines and (point.concurrency or 0) in loads]


def _body(
    plan: ComparePlan, played: Sequence[Point], shown: Sequence[Point], rows: _Rows, causes: str
) -> Iterator[Content]:
    yield from _added_chart(played if len(played) <= _MOST_BARS else shown, rows)
    if shown:
        yield _summary(plan, shown, rows)
    if left_out := len(played) - len(shown):
        yield Paragraph(f"--details and the page have {counted(left_out, 'more row')}.")
    if causes:
        yield Paragraph(causes)
    if plan.skipped:
        others = f" --details lists {counted(len(plan.skipped) - 1, 'other')}." * bool(plan.skipped[1:])
        yield Paragraph(f"Could not run {_why_skipped(plan.skipped[0]).rstrip('.')}.{others}")


def _details(
    plan: ComparePlan, played: Sequence[Point], shown: Sequence[Point], rows: _Rows, causes: str
) -> Iterator[Content]:
    yield from map(Paragraph, filter(None, [causes]))
    if len(shown) < len(played):
        yield from (Heading("Every engine and load"), _summary(plan, played, rows))
    if plan.capacity:
        held = [
            [name, f"{calls.likely_calls:,}", f"{calls.max_calls:,}"] for name, calls in plan.capacity.items()
        ]
        yield from (Heading("The calls that each engine holds"), Table(["TTS", "best guess", "safe"], held))
    if played:
        yield Heading("What callers hear")
        yield from silence_charts(
            [point for point in plan.points if not 0 < point.turns.scored < FEWEST_TURNS["p50"]]
        )
        yield _heard(played, rows)
        yield from (Heading("The TTS's own speed"), _speeds(plan.rows), Paragraph(_SETTINGS))
    if others := plan.skipped[1:]:
        yield Heading("Others that could not run")
        yield from (Paragraph(_why_skipped(skipped)) for skipped in others)


def _why_skipped(skipped: Skipped) -> str:
    return f"{skipped.tts}{_at(skipped.concurrency)}: {skipped.reason}"


def _at(calls: int | None) -> str:
    return "" if calls is None else f" at {load_words(calls)}"


def _summary(plan: ComparePlan, points: Sequence[Point], rows: _Rows) -> Table:
    figure = deciding_figure(ranked(plan.points))

    def cells(point: Point) -> list[str]:
        added, heard, finding = (
            rows[point.tts, point.concurrency].added_ms,
            _silence(point, figure),
            verdict_word(point),
        )
        if point.turns.scored < FEWEST_TURNS["p95"]:  # its verdict's figure would be that of one turn
            word = FINDINGS.get(point.verdict or "")
            finding = f"{word} ({counted(point.turns.scored, 'turn')})" if word else NO_VALUE
        if heard == NO_VALUE and point.turns.scored:
            heard = f"mean {_silence(point, 'mean')}"
        stages = [f"{round(added[stage]):,}" if added else NO_VALUE for stage in STAGES]
        return [*_label(point), heard, finding, *stages]

    basis = "likely" if any(point.ends for point in points) else "silence"
    headers = ["TTS", "calls", f"{basis}\n{figure}", "SLO", "added ms\nASR", "LLM", "TTS"]
    return Table(headers, [*map(cells, points)], labels=(0, 3)).less_empty_columns()


def _added_chart(points: Sequence[Point], rows: _Rows) -> Iterator[Chart]:
    bars = {}
    for point in points:
        if (added := rows[point.tts, point.concurrency].added_ms) and any(added.values()):
            name = less_unanswered(
                f"{point.tts}{_at(point.concurrency)}", 1 - point.turns.answered / point.turns.scored
            )
            # A stage can gain a little where another spaces its requests out, and a bar has no negative part.
            scale = max(0.0, sum(added.values())) / (sum(max(0.0, ms) for ms in added.values()) or 1)
            bars[name] = {str(stage): scale * max(0.0, ms) for stage, ms in added.items()}
    if any(any(parts.values()) for parts in bars.values()):
        caption = (
            "Each bar is the mean silence under that load, less that of the same turns with no other call."
        )
        yield replace(
            breakdown_chart(bars, ""), name="added", title="The silence that the load added", caption=caption
        )


def _silence(point: Point, figure: str) -> str:
    return (
        silence(point.silence_ms[figure]) if point.turns.scored >= FEWEST_TURNS.get(figure, 1) else NO_VALUE
    )


def _heard(points: Sequence[Point], rows: _Rows) -> Table:
    def cells(point: Point) -> list[str]:
        isolated = rows[point.tts, point.concurrency].isolated
        return [
            *_label(point),
            f"{point.turns.scored:,}",
            *(_silence(point, figure) for figure in ("p50", "p95", "mean")),
            format_ms(isolated.silence_ms if isolated else None),
            percent(point.underrun_rate),
            point.bottleneck or NO_VALUE,
        ]

    headers = [
        "TTS",
        "calls",
        "turns",
        "silence\np50",
        "p95",
        "mean",
        "mean on own\nhardware",
        "underruns",
        "bottleneck",
    ]
    return Table(headers, [*map(cells, points)], labels=(0, 8)).less_empty_columns()


def _speeds(rows: Sequence[ContentionRow]) -> Table:
    def cells(*speeds: Speed | None) -> Iterator[str]:
        for speed in speeds:
            yield (
                silence(speed.first_audio_ms["p50"])
                if speed and speed.replies >= FEWEST_TURNS["p50"]
                else NO_VALUE
            )
        yield from (number(speed.rtf if speed else None, "{:.3f}") for speed in speeds)

    headers = ["TTS", "calls", "first audio\nalone", "isolated", "full", "RTF\nalone", "isolated", "full"]
    return Table(headers, [[*_label(row), *cells(row.alone, row.isolated, row.full)] for row in rows])


def _label(row: Point | ContentionRow) -> list[str]:
    return [row.tts, number(row.concurrency, "{:,}")]
