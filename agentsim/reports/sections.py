"""A run's tables and sections. Each says nothing where its part of the result is absent."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from agentsim.records.summaries import routing_policy
from agentsim.records.turn import STAGES
from agentsim.reports.answer import helpful_changes, limited_percentile
from agentsim.reports.blocks import Block, Command, Heading, Options, Paragraph, Table
from agentsim.reports.offered import is_steady, moment
from agentsim.reports.provenance import engine_names
from agentsim.reports.wording import (
    FINDINGS,
    NO_REPLY,
    NO_VALUE,
    counted,
    finding,
    format_ms,
    format_seconds,
    number,
    percent,
    silence,
    size,
    slo_figure,
    slo_limit,
)
from agentsim.results.model import (
    Bounds,
    Check,
    EngineResult,
    Group,
    Result,
    RoutingResult,
    SingleChange,
    Spike,
    TimeSpan,
)
from agentsim.results.statistics import PERCENTILES

Wording = Callable[[float | None], str]
Parts = dict[str, float]  # of the silence, in ms; empty for turns that had no reply

_BRIEF_ROWS = ("p50", "p95", "p99", "p95 to answer", "underruns", "blocked")
_MOST_SPANS = 12
_MOST_SPIKES = 5


def heard_table(result: Result, *, brief: bool = False) -> Table:
    """Gives each figure, and beside it any other that the verdict was judged on."""
    judged = "worst span" if result.worst_span else "with lost turns"
    own = "whole run" if result.worst_span else "best guess" if result.ends else "value"
    headers = ["silence", own, judged, "fast end", "slow end", "limit", "SLO", "90% interval"]
    rows = [
        row for row in _heard(result) if not brief or row[0] in _BRIEF_ROWS or row[headers.index("limit")]
    ]
    table = Table(headers, rows).less_empty_columns()
    return table.without("fast end", "SLO", "90% interval") if brief else table


def contention_table(result: Result) -> Table:
    """Gives what the load costs in each engine, or the parts of the silence where that was not seen."""
    names = engine_names(result)
    rows = [
        [engine.stage.upper(), names[key], _mean_queue(engine), _slowdown(engine)]
        for key, engine in result.engines.items()
    ]
    table = Table(["", "model", "queue", "slowdown"], rows, labels=(0, 1)).less_empty_columns()
    return table if len(table.headers) > 2 else breakdown_table(result).without("median turns", "mean")


def breakdown_rows(result: Result) -> dict[str, Parts]:
    """Gives the parts of the silence for the median turns, those in the tail, and all that were answered."""
    rows, mean = {}, shown_parts(result.breakdown_ms)
    if tail := result.tail:
        slowest = less_unanswered(f"slowest {1 - PERCENTILES[tail.percentile]:.0%}", tail.unanswered)
        for name, band in {"median turns": tail.median_breakdown_ms, slowest: tail.breakdown_ms}.items():
            rows[name] = {part: band.get(part) or 0.0 for part in mean} if band else {}
    return rows | {"mean": mean}


def breakdown_table(result: Result) -> Table:
    columns = breakdown_rows(result)
    rows = [
        [part_name(part), *(format_ms(parts[part]) if parts else NO_REPLY for parts in columns.values())]
        for part, mean in columns["mean"].items()
        if mean >= 0.5
    ]
    return Table(["where it went", *columns] if rows else [], rows)


def engines_section(result: Result) -> Iterator[Block]:
    """Gives each engine a column, and then what the engines need of each device's memory."""
    columns = [*map(_engine_figures, result.engines.values())] if result.turns.scored else []
    if columns:
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        known = [row for row in rows if {*row[1:]} != {NO_VALUE}]
        yield from (Heading("Engines"), Table(["", *engine_names(result).values()], known))
    held = [
        [
            name,
            " + ".join(f"{part} {size(mb)}" for part, mb in pool.parts_mb.items()),
            size(pool.needed_mb),
            size(pool.size_mb),
        ]
        for name, pool in result.memory.items()
        if pool.needed_mb
    ]
    if held:
        yield from (Heading("Memory"), Table(["device", "holds", "needed", "available"], held, labels=(0, 1)))


def _engine_figures(engine: EngineResult) -> dict[str, str]:
    return {
        "stage": engine.stage.upper(),
        "on": engine.device or ("server" if engine.server else NO_VALUE),
        "first output p50": format_ms(engine.first_chunk_ms.p50),
        "first output p95": format_ms(engine.first_chunk_ms.p95),
        "real-time factor": number(engine.rtf),
        "mean queue": _mean_queue(engine),
        "slowdown under load": _slowdown(engine),
        "wasted time": percent(engine.wasted_share or None),
        "CPU": percent(engine.cpu_cores),
        "busy": percent(engine.device_busy),
        "peak memory": size(engine.peak_gpu_memory_mb or engine.peak_memory_mb),
    }


def _mean_queue(engine: EngineResult) -> str:
    return format_ms(engine.queue_wait_ms.mean if engine.queue_wait_ms else None)


def _slowdown(engine: EngineResult) -> str:
    return number(engine.slowdown, "{:.2f}x")


def shown_parts(breakdown: Mapping[str, float | None]) -> Parts:
    """Gives the known parts of a silence, or none where nothing shows what the agent did with the time."""
    parts = {part: value for part, value in breakdown.items() if value is not None}
    return {} if [*parts] == ["other"] else parts


def part_name(part: str) -> str:
    return " ".join(word.upper() if word in STAGES else word for word in part.split("_"))


def less_unanswered(name: str, share: float) -> str:
    return f"{name} (less {percent(share)} unanswered)" if 0 < share < 1 else name


def _heard(result: Result) -> Iterator[list[str]]:
    ends = (result.ends.fast, result.ends.slow) if result.ends else (None, None)

    def row(label: str, key: str, value: float | None, bounds: Bounds | Check | None = None) -> list[str]:
        check = result.slo.get(key)
        shown = partial(slo_figure, key, beside=check.limit if check else None)
        interval = _interval(bounds, shown) if bounds else ""
        if not check:
            ranged = label in PERCENTILES and not result.worst_span
            at_ends = (silence(end.silence_ms[label]) if end and ranged else "" for end in ends)
            return [label, shown(value), "", *at_ends, "", "", interval]
        judged = shown(check.value) if result.worst_span or shown(check.value) != shown(value) else ""
        unseen = check.value is None and key.endswith("_rate")
        found = FINDINGS[check.verdict] if unseen else finding(check.verdict, check.seems_missed)
        at_ends = (shown(end.slo[key].value) if end else "" for end in ends)
        return [label, shown(value), judged, *at_ends, slo_limit(key, check.limit), found, interval]

    for name, bounds in result.silence_bounds_ms.items():
        yield row(name, f"silence_{name}", result.silence_ms[name], bounds)
    yield row("longest", "", result.silence_ms.max)
    if (answers := result.answer_ms) and (answers != result.silence_ms or "answer_p95" in result.slo):
        yield row("p95 to answer", "answer_p95", answers.p95)
    if (sounds := result.first_sound_ms) and sounds.p50 != result.silence_ms.p50:
        yield row("p50 to any sound", "", sounds.p50)
    if (alone := result.baseline) and alone.turns:
        yield row("p50 alone", "", alone.silence_ms["p50"])
    rates = [
        ("underrun_rate", "underruns", result.underrun_rate),
        ("blocked_rate", "blocked", result.lines.blocked_rate if result.lines else None),
    ]
    for name, label, rate in rates:
        check = result.slo.get(name)
        if rate is not None or check:
            yield row(label, name, rate, check if check and check.value == rate else None)
    if result.underruns.count:
        yield row("longest gap", "", result.underruns.gap_ms.max)


def _interval(bounds: Bounds | Check, shown: Wording) -> str:
    if bounds.high is None:
        return "" if bounds.low is None else f"{shown(bounds.low)} or more"
    low = "up" if bounds.low is None else shown(bounds.low)
    return f"{low} to {shown(bounds.high)}"


def sections(result: Result) -> Iterator[Block]:
    for section in (_range, _routing, _kinds, _barge_in, _over_time, calls_lost, _agent, _accuracy):
        yield from section(result)


def what_if(result: Result) -> Iterator[Block]:
    def row(change: SingleChange) -> list[str]:
        saves = f"to {silence(change.silence_ms)}" if change.saved_ms is None else format_ms(change.saved_ms)
        return [saves, change.option, change.gives_up]

    if gains := helpful_changes(result):
        yield Heading(f"What to change first, by the {limited_percentile(result)} silence saved")
        yield Options(["saves", "add", "what it gives up"], [*map(row, gains)], labels=(1, 2))
    elif result.changes is not None:
        yield Paragraph("No single change was found to shorten the silence.")
    if others := [change.words for change in result.changes or () if change not in gains]:
        yield Paragraph(f"These gain little or nothing: {'; '.join(others)}.")


def _range(result: Result) -> Iterator[Block]:
    if result.ends and (doubt := result.ends.doubt):
        yield from (Heading("Range"), Command(doubt.sentence.removesuffix(":"), doubt.command))


def _routing(result: Result) -> Iterator[Block]:
    routing = result.routing
    if not (routing and routing.sentences and result.turns.answered):
        return
    yield Heading("Routing")
    rows = [
        [
            name,
            f"{voice.live_sentences:,}",
            f"{voice.cached_sentences:,}",
            percent(voice.share),
            percent(voice.audio_share),
        ]
        for name, voice in routing.voices.items()
    ]
    yield Table(["voice", "live sentences", "from the cache", "share", "of the audio"], rows)
    yield Paragraph(" ".join(_routing_sentences(routing)))


def _routing_sentences(routing: RoutingResult) -> Iterator[str]:
    if cache := routing.cache:
        opened = percent(cache.first_sentence_hit_rate)
        yield f"The cache served {percent(cache.hit_rate)} of sentences, and opened {opened} of replies."
    if routing.overflowed:
        yield f"{counted(routing.overflowed, 'sentence')} overflowed."
    changed = f"{percent(routing.changed_voice_rate)} of replies ({routing.changed_voice:,})"
    yield f"The voice changed midway in {changed}."
    if background := routing.background:
        audio = format_ms(sum(engine.audio_ms or 0.0 for engine in background.engines.values()))
        yield f"Background rendering ran {percent(background.busy)} of the time, and made {audio} of audio."
        if not background.otherwise.turns:
            yield "It never rested, so to see its cost, run the same calls without it."


def _kinds(result: Result) -> Iterator[Block]:
    """Gives the silence of each kind of turn that the run tells apart."""
    groups = {"before the greeting": result.greetings, "with a tool call": result.tool_calls}
    if (routing := result.routing) and routing_policy(result.scenario).get("by_kind"):
        groups |= {f"{kind} calls": group for kind, group in routing.kinds.items()}
    if routing and (background := routing.background):
        groups |= {"during background rendering": background.during, "with none": background.otherwise}
    modelled = bool(result.engines) and all(engine.is_modelled for engine in result.engines.values())
    cold = None if modelled and "bursts" not in result.scenario.get("load", {}) else result.cold
    if cold:
        groups |= {f"cold, after {format_seconds(cold.after_ms / 1000)} idle": cold.cold, "warm": cold.warm}
    if rows := [[name, *_cells(group, "p50", "p95", "max")] for name, group in groups.items() if group]:
        yield Heading("Kinds of turn")
        yield Table(["silence", "turns", "p50", "p95", "longest"], rows).less_empty_columns()
    if cold and modelled:
        yield Paragraph("Modelled engines do not go cold, so only a measured run shows what waking costs.")


def _barge_in(result: Result) -> Iterator[Block]:
    if not (barge_in := result.barge_in):
        return
    said = f"Callers interrupted {percent(barge_in.rate)} of replies ({barge_in.replies:,})."
    if (stop := barge_in.stop_ms) and stop.p50 is not None:
        said += f" The agent stopped after {format_ms(stop.p50)} at p50, and {format_ms(stop.p95)} at p95."
    if barge_in.discarded_audio_ms is not None:
        said += f" {format_ms(barge_in.discarded_audio_ms)} of speech was made and never played."
    yield from (Heading("Interruptions"), Paragraph(said))


def _over_time(result: Result) -> Iterator[Block]:
    if not (over_time := result.over_time):
        return
    if steps := over_time.steps:
        yield from _spans(result, steps, "steps")
    elif len(windows := over_time.windows) > 1 and (over_time.drift or not is_steady(result)):
        seconds = (windows[0].until_ms - windows[0].from_ms) / 1000
        yield from _spans(result, windows, f"windows of {format_seconds(seconds)}")
    slowest = sorted(over_time.spikes, key=lambda spike: (spike.recovery_ms is None, spike.recovery_ms or 0))
    if spikes := [spike for spike in over_time.spikes if spike in slowest[-_MOST_SPIKES:]]:
        yield Paragraph(" ".join(_recovery(result, spike) for spike in spikes))


def _spans(result: Result, spans: list[TimeSpan], noun: str) -> Iterator[Block]:
    judged = [_span_finding(result, span) for span in spans if span.meets_slo is not None]
    heading = "Over time"
    if judged:
        likely = judged.count("likely met")
        heading += f": the SLO held in {judged.count('met')} of {len(judged)} {noun}"
        heading += f", and is likely to in {likely} more" if likely else ""
    if len(spans) > _MOST_SPANS:
        worst = sorted(spans, key=_badness, reverse=True)[: _MOST_SPANS // 2]
        spans = [span for span in spans if span in worst]
        heading += f"; the worst {len(spans)}"
    rows = [
        [
            moment(result, span.from_ms),
            number(span.arrivals_per_minute, "{:,.4g}/min")
            if span.concurrency is None
            else counted(span.concurrency, "call"),
            number(span.mean_calls, "{:.1f}"),
            *_cells(span, "p50", "p95"),
            percent(span.underrun_rate),
            number(span.blocked if result.lines else None, "{:,}"),
            _span_finding(result, span),
        ]
        for span in spans
    ]
    yield Heading(heading)
    headers = ["from", "load", "calls", "turns", "p50", "p95", "underruns", "blocked", "SLO"]
    yield Table(headers, rows).less_empty_columns()


def _span_finding(result: Result, span: TimeSpan) -> str:
    """Goes by a span's own figures, which are only likely where they are what left the run undecided."""
    if span.meets_slo is None:
        return NO_VALUE
    worst, missed = result.worst_span, not span.meets_slo
    judged = worst is not None and worst.from_ms <= span.from_ms < worst.until_ms
    if result.verdict == "inconclusive" and (missed or judged):
        return finding(result.verdict, missed)
    return FINDINGS["fail" if missed else "pass"]


def _badness(span: TimeSpan) -> tuple[bool, float]:
    p95 = span.silence_ms.get("p95")
    return span.meets_slo is False, math.inf if p95 is None and span.turns else p95 or 0.0


def _recovery(result: Result, spike: Spike) -> str:
    name = f"the spike at {moment(result, spike.from_ms)}"
    if spike.recovery_ms is None:
        watched = format_seconds(spike.watched_ms / 1000)
        return f"No recovery from {name} was seen in the {watched} after it; lengthen the steps around it."
    if spike.recovery_ms < 500:
        return f"Silence was back to normal as soon as {name} ended."
    return f"Silence was back to normal {format_seconds(spike.recovery_ms / 1000)} after {name} ended."


def calls_lost(result: Result) -> Iterator[Block]:
    unfinished = any(warning.code == "unfinished" for warning in result.warnings)
    if (calls := result.calls) and not unfinished:  # they are counted when the run ends
        lost = f"refused {calls.refused:,} and dropped {calls.dropped:,}"
        yield Paragraph(f"Of {counted(calls.dialled, 'call')} dialled, the agent {lost}.")
    if (took := result.connect_ms) and result.scenario.get("agent", {}).get("kind") == "livekit":
        yield Paragraph(
            f"The agent joined its room in {took.p50:,.0f} ms at p50, and {took.p95:,.0f} at p95."
        )
    if (lines := result.lines) and lines.offered:
        blocked = f"{lines.blocked:,} of {counted(lines.offered, 'call')} ({percent(lines.blocked_rate)})"
        yield Paragraph(f"With {counted(lines.limit, 'line')}, {blocked} were blocked.")


def _agent(result: Result) -> Iterator[Block]:
    if agent := result.agent:
        rows = [
            [number(load.mean_calls, "{:.1f}"), f"{load.cpu_cores:.2f}", size(load.peak_memory_mb)]
            for load in agent.by_load
        ]
        yield from (Heading("The agent's processes"), Table(["calls", "CPU cores", "peak memory"], rows, ()))


def _accuracy(result: Result) -> Iterator[Block]:
    if heard := result.word_errors:
        errors = f"{counted(heard.errors, 'error')} in {counted(heard.words, heard.unit)}"
        yield Paragraph(f"The ASR's {heard.unit} error rate was {percent(result.word_error_rate)}: {errors}.")


def _cells(group: Group, *figures: str) -> list[str]:
    """Words a group's turns, and then those figures of their silence."""
    known = group.silence_ms if group.turns else {}
    return [f"{group.turns:,}", *(silence(known[name]) if name in known else NO_VALUE for name in figures)]
