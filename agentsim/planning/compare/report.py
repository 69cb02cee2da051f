"""What is said of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from agentsim.planning.charts import silence_charts
from agentsim.planning.compare.ranking import deciding_figure, ranked, winner
from agentsim.planning.compare.result import FEWEST_TURNS, CallsHeld, ComparePlan, ContentionRow, Skipped
from agentsim.planning.plan import Point
from agentsim.planning.report import Content, Report, next_command, points_table, verdict_word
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
    silence,
    silence_at,
)

_MOST_NAMED = 3  # engines in the summary's sentences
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
    return Report(
        "Comparison", headline, _body(plan, played, rivals, rows), _details(plan, rivals, rows), step
    )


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
    met = [point.concurrency for point in plan.points if point.tts == best.tts and point.verdict == "pass"]
    if met and not (plan.capacity and met[-1] == 1):  # The calls that it holds say more than that.
        said += f" {'It' if winner(rivals) else best.tts} meets the limits at {load_words(met[-1])}."
    return f"{said} {_holds(plan, named)}".strip()


def _holds(plan: ComparePlan, points: Sequence[Point]) -> str:
    def calls(held: CallsHeld, noun: str = "") -> str:
        if not held.likely_calls:
            return "no calls" if noun else "none"
        likely = counted(held.likely_calls, noun) if noun else f"{held.likely_calls:,}"
        likely = f"{likely} or more" if held.at_ceiling else likely
        if held.max_calls == held.likely_calls:
            return likely
        return f"{'about ' * (not held.at_ceiling)}{likely} (safely {held.max_calls:,})"

    capacity = plan.capacity or {}
    if not (known := [(point.tts, capacity[point.tts]) for point in points if point.tts in capacity]):
        return ""
    (first, most), *others = known
    parts = [f"{first} holds {calls(most, 'call')}", *(f"{name} {calls(held)}" for name, held in others)]
    return f"{in_a_list(parts)}."


def _causes(points: Sequence[Point], rows: _Rows) -> str:
    """Says whether each engine waits for itself or holds up its neighbours, and what hardware would save."""
    contended = [(point, rows[point.tts, point.concurrency]) for point in points]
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


def _body(
    plan: ComparePlan, played: Sequence[Point], rivals: Sequence[Point], rows: _Rows
) -> Iterator[Content]:
    yield from _added_chart(played if len(played) <= _MOST_BARS else rivals[:_MOST_BARS], rows)
    if played:
        yield _summary(played, rivals, rows)
    if causes := _causes(rivals[:_MOST_NAMED], rows):
        yield Paragraph(causes)
    if plan.skipped:
        others = f" --details lists {counted(len(plan.skipped) - 1, 'other')}." * bool(plan.skipped[1:])
        yield Paragraph(_why_skipped(plan.skipped[0]) + others)


def _details(plan: ComparePlan, rivals: Sequence[Point], rows: _Rows) -> Iterator[Content]:
    yield from map(Paragraph, map(_why_skipped, plan.skipped[1:]))
    if others := rivals[_MOST_NAMED:]:
        yield Paragraph(f"{_holds(plan, others)} {_causes(others, rows)}".strip())
    if heard := [point for point in plan.points if not 0 < point.turns.scored < FEWEST_TURNS["p50"]]:
        tails = [point for point in heard if not 0 < point.turns.scored < FEWEST_TURNS["p95"]]
        named = [(_label(point), point) for point in tails or heard]
        yield Heading("What callers hear")
        yield from silence_charts(heard)
        yield points_table(["TTS", "calls"], named, "p95" if tails else "p50")
    if plan.rows:
        yield from (Heading("The TTS's own speed"), _speeds(plan.rows), Paragraph(_SETTINGS))


def _why_skipped(skipped: Skipped) -> str:
    return f"Could not run {skipped.tts}{_at(skipped.concurrency)}: {skipped.reason.rstrip('.')}."


def _at(calls: int | None) -> str:
    return "" if calls is None else f" at {load_words(calls)}"


def _summary(points: Sequence[Point], rivals: Sequence[Point], rows: _Rows) -> Table:
    figure = deciding_figure(rivals)

    def cells(point: Point) -> list[str]:
        added, turns = rows[point.tts, point.concurrency].added_ms, point.turns.scored
        heard, finding = silence_at(point, figure), verdict_word(point)
        if turns < FEWEST_TURNS["p95"]:  # a percentile, or its verdict's figure, would be that of one turn
            heard = heard if figure == "mean" else f"mean {silence_at(point, 'mean')}"
            word = FINDINGS.get(point.verdict or "")
            finding = f"{word} ({counted(turns, 'turn')})" if word else NO_VALUE
        stages = [f"{round(added[stage]):,}" if added else NO_VALUE for stage in STAGES]
        return [*_label(point), heard, finding, *stages]

    basis = "likely" if any(point.ends for point in points) else "silence"
    headers = ["TTS", "calls", f"{basis}\n{figure}", "SLO", "added ms\nASR", "LLM", "TTS"]
    cited = [*map(points.index, rivals[:_MOST_NAMED])]
    return Table(headers, [*map(cells, points)], (0, 3), cited).less_empty_columns()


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


def _speeds(rows: Sequence[ContentionRow]) -> Table:
    def cells(row: ContentionRow) -> list[str]:
        speeds = row.alone, row.isolated, row.full
        waits = (
            silence(speed.first_audio_ms["p50"])
            if speed and speed.replies >= FEWEST_TURNS["p50"]
            else NO_VALUE
            for speed in speeds
        )
        return [*_label(row), *waits, *(number(speed.rtf if speed else None, "{:.3f}") for speed in speeds)]

    headers = ["TTS", "calls", "first audio\nalone", "isolated", "full", "RTF\nalone", "isolated", "full"]
    return Table(headers, [*map(cells, rows)])


def _label(row: Point | ContentionRow) -> list[str]:
    return [row.tts, number(row.concurrency, "{:,}")]
