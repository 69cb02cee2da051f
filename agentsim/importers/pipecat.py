"""Pipecat's spans, conversation > turn > stt, llm and tts, as calls.

An `stt` span runs from the start of speech to the transcript, and its `metrics.ttfb` from the end of speech.
A `turn` runs until the caller speaks after the reply, or else until 2.5 s after the reply.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from statistics import median

from agentsim.importers.logged import AgentSpeech, CallerSpeech, LoggedCall, LoggedRequest, after, model_name
from agentsim.importers.spans import Span
from agentsim.readers.fields import one_line
from agentsim.records.turn import StageName

_LATENCY, _TTFB, _MODEL = "turn_user_bot_latency_seconds", "metrics_ttfb", "gen_ai_request_model"
_DURATION, _INTERRUPTED = "turn_duration_seconds", "turn_was_interrupted"
_PROMPT = "gen_ai_system_instructions"
_WORDS = ("transcript", "text", "output", "language")
ATTRIBUTES = {_LATENCY, _TTFB, _MODEL, _DURATION, _INTERRUPTED, _PROMPT, *_WORDS}

_STAGES: dict[str, StageName] = {"stt": "asr", "llm": "llm", "tts": "tts"}
NAMES = {"conversation", "turn", *_STAGES}

_TURN_END_TIMEOUT = 2.5
_SPEECH_TIMEOUT = (0.79, 1.1)  # its 0.8 s after speech, and what a busy pipeline adds


def read_calls(spans: Collection[Span], skipped: Counter[str]) -> Iterator[LoggedCall]:
    children: defaultdict[str, list[Span]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.began):
        children[span.parent].append(span)
    unused = sum(span.name in _STAGES for span in spans)
    for family in children.values():
        if turns := [span for span in family if span.name == "turn"]:
            inside = [[one for one in children.get(turn.id, ()) if one.name in _STAGES] for turn in turns]
            starts = [turn.began for turn in turns]
            for stray in (span for span in family if span.name in _STAGES):  # it began between two turns
                inside[max(0, bisect_right(starts, stray.began) - 1)].append(stray)
            unused -= sum(map(len, inside))
            yield _call(turns, inside)
    skipped["no_turn_span"] += unused


def _call(turns: list[Span], inside: list[list[Span]]) -> LoggedCall:
    services = [span for spans in inside for span in spans]
    metered = any(_TTFB in span.attributes for span in services)
    speech: list[CallerSpeech | AgentSpeech] = []
    waits = []
    for turn, spans in zip(turns, inside, strict=True):
        said = [_heard(span) for span in spans if span.name == "stt"]
        if (reply := _reply(turn, spans, said, metered)) is None:
            speech += said
            continue
        before = [one for one in said if one.ended <= reply.began]
        speech += [*before, reply, *(one for one in said if one.ended > reply.began)]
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


def _heard(span: Span) -> CallerSpeech:
    text, delay = span.attributes.words("transcript"), span.attributes.number(_TTFB)
    if delay is None:
        return CallerSpeech(text, span.ended, span.began if span.ended - span.began > 0.1 else None)
    return CallerSpeech(
        text, span.ended - delay, span.began, model_name(span.attributes.words(_MODEL)), span.ended
    )


def _reply(turn: Span, spans: list[Span], said: list[CallerSpeech], metered: bool) -> AgentSpeech | None:
    """With metrics on, a `tts` span with no time to its first byte gave no sound."""
    voiced = [one for one in spans if one.name == "tts" and (_TTFB in one.attributes or not metered)]
    if not voiced and _LATENCY not in turn.attributes:
        return None
    latency = turn.attributes.number(_LATENCY)
    first = _first_heard(voiced, said, latency)
    tts = _pass(first) if first else None
    due = max((one.ended for one in said if tts is None or one.ended <= tts.began), default=None)
    passes = [one for one in spans if one.name == "llm" and one.began >= (due or turn.began)]
    before = [one for one in passes if tts and one.began <= tts.began]
    began = after(due, latency) or (tts and (tts.first_chunk or tts.began)) or after(turn.began, latency)
    spoken = one_line(
        " ".join(one.attributes.words("text") for one in voiced if first and one.began >= first.began)
    )
    interrupted = turn.attributes.get(_INTERRUPTED) is True
    # The duration stops with the reply only in a turn that ended by waiting.
    lasted = turn.began + seconds if (seconds := turn.attributes.number(_DURATION)) else None
    return AgentSpeech(
        text=spoken or one_line(" ".join(one.attributes.words("output") for one in passes)),
        began=began or due or turn.began,
        ended=lasted if lasted and turn.ended - lasted > _TURN_END_TIMEOUT / 2 else None,
        latency=latency,
        interrupted=interrupted,
        tool=max(0.0, sum(b.began - a.ended for a, b in pairwise(before))) or None,
        llm=tuple(map(_pass, before)),
        tts=tts if tts and tts.first_chunk else None,
    )


def _first_heard(voiced: list[Span], said: list[CallerSpeech], latency: float | None) -> Span | None:
    """Speech that was made and then dropped, because the caller went on, may come before it."""
    if latency is None or not said:
        return voiced[0] if voiced else None

    def misfit(span: Span) -> float:
        due = max((one.ended for one in said if one.ended <= span.began), default=0.0)
        return abs((_pass(span).first_chunk or span.began) - due - latency)

    return min(voiced, key=misfit, default=None)


def _pass(span: Span) -> LoggedRequest:
    model = model_name(span.attributes.words(_MODEL))
    return LoggedRequest(model, span.began, after(span.began, span.attributes.number(_TTFB)))
