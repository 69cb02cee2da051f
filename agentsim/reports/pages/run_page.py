"""The page of one run: what the terminal says, with charts and single turns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from agentsim.records.facts import Sample
from agentsim.records.files import ms
from agentsim.records.run import RecordedCall
from agentsim.records.turn import Turn
from agentsim.reports.answer import answer, doubts
from agentsim.reports.blocks import Block, Heading, Paragraph, Table
from agentsim.reports.pages.page import Bar, Chart, Figure, Page, Player, Timeline
from agentsim.reports.pages.silence_charts import breakdown_chart, percentile_chart
from agentsim.reports.pages.time_charts import time_charts
from agentsim.reports.provenance import facts, provenance
from agentsim.reports.sections import (
    breakdown_rows,
    breakdown_table,
    engine_table,
    heard_table,
    sections,
    shown_parts,
)
from agentsim.reports.wording import NO_VALUE, counted, duration, percent, silence, size
from agentsim.results.model import Result
from agentsim.results.tally import Tally

_LEAD_IN_SECONDS = 2
_MOST_CHARACTERS = 400


def run_page(result: Result, tally: Tally, samples: Iterable[Sample], *, quote: bool = False) -> Page:
    """Lays out a run's page, which holds nothing that was said unless `quote` is set."""
    scored = result.turns.scored
    return Page(
        name=result.name,
        subject="Run",
        basis=result.basis,
        provenance=provenance([result]),
        answer=answer(result),
        verdict=result.verdict,
        figures=_figures(result) if scored else [],
        warnings=[warning.message for warning in dict.fromkeys([*doubts(result), *result.warnings])],
        body=[*(_body(result, tally, samples, quote) if scored else ()), *_memory(result)],
        facts=facts([result]),
        players=[*map(_player, result.recordings)],
    )


def _figures(result: Result) -> list[Figure]:
    turns = result.turns
    figures = [
        Figure("Median silence", silence(result.silence_ms.p50), "before the agent speaks"),
        Figure("p95 silence", silence(result.silence_ms.p95), "where the worst 5% begin"),
        Figure("Underruns", percent(result.underrun_rate), "of replies have a gap"),
        Figure("Unanswered", f"{turns.scored - turns.answered:,}", f"of {counted(turns.scored, 'turn')}"),
    ]
    if result.lines:
        figures.append(Figure("Blocked", percent(result.lines.blocked_rate), "of calls are turned away"))
    return [figure for figure in figures if figure.value != NO_VALUE]


def _body(
    result: Result, tally: Tally, samples: Iterable[Sample], quote: bool
) -> Iterator[Block | Chart | Timeline]:
    yield Heading("What callers hear")
    yield percentile_chart({"silence": (result, tally)})
    yield heard_table(result)
    yield Paragraph(f"{result.turns.answered:,} of {counted(result.turns.scored, 'turn')} got a reply.")
    if parts := shown_parts(result.breakdown_ms):
        yield Heading("Where the silence went")
    if result.saturation.sentence:
        yield Paragraph(result.saturation.sentence)
    if parts:
        caption = "Each bar is a mean. The median turns are those from the 45th to the 55th percentile."
        yield from (breakdown_chart(breakdown_rows(result), caption), breakdown_table(result))
    if result.engines:
        yield from (Heading("Engines"), engine_table(result))
    yield from sections(result)
    if not tally.scored:
        yield Paragraph("turns.jsonl is missing or does not match the result, so no single turn is drawn.")
        return
    yield Heading("Through the run")
    yield from time_charts(result, tally, samples)
    yield Heading("The worst turns")
    yield Paragraph("Each runs from the caller's last word to the reply. Hatched time was spent in a queue.")
    yield from (timeline(turn, tally.run.origin, quote=quote) for turn in tally.worst)


def _player(recorded: RecordedCall) -> Player:
    """Cues a recording a little before its slowest turn's silence."""
    title = f"Call {recorded.call}: {silence(recorded.silence_ms)} at its slowest"
    starts = max(0.0, (recorded.at_ms or 0.0) / 1000 - _LEAD_IN_SECONDS)
    return Player(title, f"call-{recorded.call}.wav", round(starts, 1))


def _memory(result: Result) -> Iterator[Block]:
    rows = []
    for name, pool in result.memory.items():
        if pool.needed_mb:
            rows += [[name, part, size(megabytes), ""] for part, megabytes in pool.parts_mb.items()]
            rows.append([name, "in all", size(pool.needed_mb), size(pool.size_mb)])
    if rows:
        yield Heading("Memory")
        yield Table(["device", "holds", "needed", "available"], rows, labels=(0, 1))


def timeline(turn: Turn, origin: float = 0.0, *, quote: bool = False) -> Timeline:
    until = turn.ended if turn.silence is None else turn.audible
    length = max((until or turn.due) - turn.due, 1e-6)
    lanes = defaultdict(list)
    for lane, part, began, ended in _stretches(turn):
        start = max(0.0, began - turn.due)
        seconds = (length if ended is None else min(length, ended - turn.due)) - start
        if seconds > 1e-4:
            note = duration(1000 * seconds)
            lanes[lane].append(Bar(part, start / length, seconds / length, note))
    title = f"call {turn.call}, turn {turn.turn}, {turn.due - origin:,.1f} s into the run"
    if turn.silence is None:
        title = f"{turn.outcome.replace('_', ' ')}; {title}"
    return Timeline(
        silence(ms(turn.silence)), title, [*_words(turn, quote)], [*lanes.items()], duration(1000 * length)
    )


def _stretches(turn: Turn) -> Iterator[tuple[str, str, float, float | None]]:
    """Yields the lane, part, beginning and end of each bar of a turn."""
    if turn.confirmed is None and not turn.jobs:
        yield "the agent", "other", turn.due, turn.audible
        return
    yield "endpointing", "endpointing", turn.due, turn.confirmed or turn.jobs[0].ready
    passes = [job for job in turn.jobs if job.stage == "llm"]
    for job in turn.jobs:
        if turn.tool and passes[1:] and job is passes[-1]:
            yield "tool", "tool", job.ready - turn.tool, job.ready
        yield job.engine, f"{job.stage}_queue", job.queued, job.ended if job.started is None else job.started
        if job.started is not None:
            yield job.engine, job.stage, job.started, job.ended or job.first_chunk
    if turn.audible is not None:
        played = turn.audible - turn.leading_silence
        yield "network", "network", played - turn.network, played
        yield "quiet audio", "leading_silence", played, turn.audible


def _words(turn: Turn, quote: bool) -> Iterator[tuple[str, str]]:
    misheard = turn.transcript if turn.transcript != turn.caller_text else None
    agent = "never said" if turn.silence is None else "agent"
    said = {"caller": turn.caller_text, "heard as": misheard, agent: turn.reply} if quote else {}
    for who, words in (said | {"error": turn.error}).items():
        if words:
            yield who, words if len(words) <= _MOST_CHARACTERS else f"{words[:_MOST_CHARACTERS]}…"
