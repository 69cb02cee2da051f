"""Reads Pipecat's OpenTelemetry traces as calls.

Spans nest as conversation > turn > stt, llm and tts, in the JSON of OTLP, the console exporter or Jaeger.
An `stt` span runs from the start of speech to the transcript, and its `metrics.ttfb` from the end of speech.
A `turn` runs until the caller speaks after the reply, or else until 2.5 s after the reply.
"""

import base64
import binascii
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from agentsim.importers import logged
from agentsim.importers.logged import AgentSpeech, CallerSpeech, LoggedCall, LoggedRequest, after
from agentsim.readers.fields import Fields, one_line
from agentsim.records.turn import StageName

_LATENCY, _TTFB, _MODEL = "turn_user_bot_latency_seconds", "metrics_ttfb", "gen_ai_request_model"
_DURATION, _INTERRUPTED = "turn_duration_seconds", "turn_was_interrupted"
_PROMPT = "gen_ai_system_instructions"
_WORDS = ("transcript", "text", "output", "language")
_ATTRIBUTES = {_LATENCY, _TTFB, _MODEL, _DURATION, _INTERRUPTED, _PROMPT, *_WORDS}

_STAGES: dict[str, StageName] = {"stt": "asr", "llm": "llm", "tts": "tts"}
NAMES = {"conversation", "turn", *_STAGES}

_TURN_END_TIMEOUT = 2.5
_SPEECH_TIMEOUT = (0.79, 1.1)  # its 0.8 s after speech, and what a busy pipeline adds


@dataclass(frozen=True, slots=True)
class TraceSpan:
    name: str
    id: str  # with its trace's, as `parent` is
    parent: str
    began: float
    ended: float
    failed: bool
    attributes: Fields


def is_span(record: Fields) -> bool:
    """True for a span, and false for a line of a log that only names its span."""
    return "span_id" in (record.part("context") or record) and record.keys().isdisjoint(("message", "msg"))


def read_span(span: Fields) -> TraceSpan | None:
    """Keeps only the attributes that are read later. Returns None for a span with no times."""
    began = span.moment("start_time_unix_nano", "start_time")
    ended = span.moment("end_time_unix_nano", "end_time")
    if began and "duration" in span:  # Jaeger's, in microseconds
        ended = ended or began + (span.number("duration") or 0) / 1e6
    if began is None or ended is None:
        return None
    attributes = span.part("attributes") or Fields.of(
        (tag.words("key"), next(iter(tag.part("value").values()), tag.get("value")))
        for tag in span.parts("attributes", "tags")
    )
    context, reference = span.part("context") or span, next(iter(span.parts("references")), Fields())
    parent = span.words("parent_span_id", "parent_id") or reference.words("span_id")
    trace, own, parent = map(_plain_id, (context.words("trace_id"), context.words("span_id"), parent))
    status = span.part("status").words("code", "status_code")
    failed = status in ("2", "ERROR", "STATUS_CODE_ERROR") or attributes.get("error") is True
    kept = Fields({name: attributes[name] for name in attributes.keys() & _ATTRIBUTES})
    name = span.words("name", "operation_name")
    return TraceSpan(name, f"{trace}/{own}", f"{trace}/{parent}", began, ended, failed, kept)


def _plain_id(text: str) -> str:
    """Spells an id the same in every form, so that a span exported twice is known again."""
    if text.endswith("="):  # protobuf's own JSON, where OTLP asks for hex
        with suppress(binascii.Error):
            text = base64.b64decode(text.encode()).hex()
    return text.lower().removeprefix("0x").lstrip("0")


def read_traces(spans: Collection[TraceSpan], skipped: Counter[str]) -> Iterator[LoggedCall]:
    children: defaultdict[str, list[TraceSpan]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.began):
        children[span.parent].append(span)
    unused = sum(span.name in _STAGES for span in spans)
    for family in children.values():
        if turns := [span for span in family if span.name == "turn"]:
            inside = [
                [child for child in children.get(turn.id, ()) if child.name in _STAGES] for turn in turns
            ]
            starts = [turn.began for turn in turns]
            for stray in (span for span in family if span.name in _STAGES):  # it began between two turns
                inside[max(0, bisect_right(starts, stray.began) - 1)].append(stray)
            unused -= sum(map(len, inside))
            yield _traced_call(turns, inside)
    skipped["no_turn_span"] += unused


def _traced_call(turns: list[TraceSpan], inside: list[list[TraceSpan]]) -> LoggedCall:
    services = [span for spans in inside for span in spans]
    metered = any(_TTFB in span.attributes for span in services)
    speech: list[CallerSpeech | AgentSpeech] = []
    waits = []
    for turn, spans in zip(turns, inside, strict=True):
        said = [_heard(span) for span in spans if span.name == "stt"]
        if (reply := _reply(turn, spans, said, metered)) is None:
            speech += said
            continue
        before = [line for line in said if line.ended <= reply.began]
        speech += [*before, reply, *(line for line in said if line.ended > reply.began)]
        if before and reply.llm and (heard := before[-1].transcribed) and reply.llm[0].began > heard + 0.05:
            waits.append(reply.llm[0].began - before[-1].ended)
    # No span names the turn strategy, but the time-out shows in how long ready transcripts were held.
    timeout = waits and _SPEECH_TIMEOUT[0] <= median(waits) <= _SPEECH_TIMEOUT[1]
    return LoggedCall(
        framework="pipecat",
        began=turns[0].began,
        ended=max(turn.ended for turn in turns),
        speech=speech,
        turn_taking={"preset": "pipecat-timeout" if timeout else "pipecat"},
        errors=[(span.ended, _STAGES[span.name]) for span in services if span.failed],
        prompt=next(filter(None, (span.attributes.words(_PROMPT) for span in services)), ""),
        language=next(filter(None, (span.attributes.words("language") for span in services)), ""),
        read_as="Pipecat's traces. A silence is turn.user_bot_latency_seconds",
    )


def _heard(span: TraceSpan) -> CallerSpeech:
    text, delay = span.attributes.words("transcript"), span.attributes.number(_TTFB)
    if delay is None:
        return CallerSpeech(text, span.ended, span.began if span.ended - span.began > 0.1 else None)
    return CallerSpeech(
        text, span.ended - delay, span.began, logged.model_name(span.attributes.words(_MODEL)), span.ended
    )


def _reply(
    turn: TraceSpan, spans: list[TraceSpan], said: list[CallerSpeech], metered: bool
) -> AgentSpeech | None:
    """Builds a turn's reply, if any. With metrics on, a `tts` span with no first byte gave no sound."""
    voiced = [span for span in spans if span.name == "tts" and (_TTFB in span.attributes or not metered)]
    if not voiced and _LATENCY not in turn.attributes:
        return None
    latency = turn.attributes.number(_LATENCY)
    first = _first_heard(voiced, said, latency)
    tts = _pass(first) if first else None
    due = max((line.ended for line in said if tts is None or line.ended <= tts.began), default=None)
    passes = [span for span in spans if span.name == "llm" and span.began >= (due or turn.began)]
    before = [span for span in passes if tts and span.began <= tts.began]
    began = after(due, latency) or (tts and (tts.first_chunk or tts.began)) or after(turn.began, latency)
    spoken = one_line(
        " ".join(span.attributes.words("text") for span in voiced if first and span.began >= first.began)
    )
    interrupted = turn.attributes.get(_INTERRUPTED) is True
    # The duration stops with the reply only in a turn that ended by waiting.
    lasted = turn.began + seconds if (seconds := turn.attributes.number(_DURATION)) else None
    return AgentSpeech(
        text=spoken or one_line(" ".join(span.attributes.words("output") for span in passes)),
        began=began or due or turn.began,
        ended=lasted if lasted and turn.ended - lasted > _TURN_END_TIMEOUT / 2 else None,
        latency=latency,
        interrupted=interrupted,
        tool=max(0.0, sum(b.began - a.ended for a, b in pairwise(before))) or None,
        llm=tuple(map(_pass, before)),
        tts=tts if tts and tts.first_chunk else None,
    )


def _first_heard(
    voiced: list[TraceSpan], said: list[CallerSpeech], latency: float | None
) -> TraceSpan | None:
    """Finds the speech that fits the latency, since some that was made before it may have been dropped."""
    if latency is None or not said:
        return voiced[0] if voiced else None

    def misfit(span: TraceSpan) -> float:
        due = max((line.ended for line in said if line.ended <= span.began), default=0.0)
        return abs((_pass(span).first_chunk or span.began) - due - latency)

    return min(voiced, key=misfit, default=None)


def _pass(span: TraceSpan) -> LoggedRequest:
    model = logged.model_name(span.attributes.words(_MODEL))
    return LoggedRequest(model, span.began, after(span.began, span.attributes.number(_TTFB)))
