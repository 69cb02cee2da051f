"""Reads the call reports of Vapi, Retell and ElevenLabs, which hold a transcript and each reply's latency."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from agentsim.importers import logged
from agentsim.importers.logged import FRAMEWORKS, AgentSpeech, CallerSpeech, LoggedCall
from agentsim.readers.document import Place
from agentsim.readers.fields import Fields, one_line, positive
from agentsim.readers.transcripts.finding import Finder
from agentsim.readers.transcripts.pairing import without_notes
from agentsim.readers.transcripts.utterances import Speakers, Transcript, Utterance
from agentsim.text_length import has_words, speaking_seconds

_OFFSETS = ("seconds_from_start", "time_in_call_secs", "time_sec")
AGENT_HUNG_UP = re.compile(
    "assistant-(ended|said|forwarded)|agent_hangup|transfer|end_call|voicemail|machine_detected|max.*duration"
    "|duration_exceeded|qualified|prompted_hangup"
)
_END_REASONS = ("ended_reason", "disconnection_reason", "termination_reason")
# A call that failed may have no transcript, and then only these keys tell its platform.
_FAILED_CALLS = {"ended_reason": "vapi", "disconnection_reason": "retell", "conversation_id": "elevenlabs"}
_NOBODY_THERE = re.compile(
    "customer-(busy|did-not)|did-not-receive-customer|not_joined|no_audio_received|^dial_|failed-to-connect"
    "|misdialed|declined|rejected|invalid_destination|spam|registered_call|cancel|deleted|voicemail|machine_det"
)
_PLATFORM_FAILED = re.compile(
    "error|failed|shutdown|no-.*available|join-timed-out|assistant-(not|request)|concurrency_limit|no_valid_pay"
)


@dataclass(frozen=True)
class _Latency:
    """Holds the delays of one reply, in seconds."""

    silence: float | None = None
    llm: float | None = None
    tts: float | None = None
    asr: float | None = None
    endpointing: float | None = None  # after the ASR
    first_sentence: float | None = None


def platform_of(record: Fields) -> str | None:
    messages = record.part("artifact").parts("messages") or record.parts("messages")
    named = [platform for key, platform in _FAILED_CALLS.items() if key in record]
    if named and failure_of(record):
        return named[0]
    if "performance_metrics" in record.part("artifact") or any(
        "seconds_from_start" in message for message in messages
    ):
        return "vapi"
    if "e2e" in record.part("latency") or record.first("transcript_object", "transcript_with_tool_calls"):
        return "retell"
    return "elevenlabs" if any("time_in_call_secs" in said for said in record.parts("transcript")) else None


def identity(report: Fields) -> str:
    """Gives a key that every report of one call shares, since a platform reports it as it goes on."""
    return report.words("call_id", "conversation_id", "id") or report.part("call").words("id") or repr(report)


def read_call(report: Fields, platform: str, undated: float) -> LoggedCall:
    """Builds a report's call, which begins at `undated` if the report does not say when."""
    found = Finder(Speakers({}), {}).calls_in(report, lambda key: Place("", Path()))
    utterances = next((call.utterances for call in found if isinstance(call, Transcript)), [])
    about = Fields(report.part("call") | report.part("metadata") | report)
    began = about.moment("started_at", "start_timestamp", "start_time_unix_secs", "created_at") or undated
    listed = _listed_latencies(report)
    speech = _speech(utterances, began, listed)
    last = max((said.ended or began for said in speech), default=began)
    name, silence = FRAMEWORKS[platform]["title"], FRAMEWORKS[platform]["latency_field"]
    if speech and not listed and platform != "elevenlabs":
        silence = "the time from a caller's last word to the reply"
    why = about.words(*_END_REASONS)
    lasted = about.number("call_duration_secs") or 0
    ended = about.moment("ended_at", "end_timestamp") or max(last, began + lasted)
    return LoggedCall(
        framework=platform,
        began=began,
        ended=began if _NOBODY_THERE.search(why) and not speech else ended,
        speech=speech,
        turn_taking={},
        prompt=next((one_line(said.text) for said in utterances if said.role == "system"), ""),
        agent_hung_up=bool(AGENT_HUNG_UP.search(why)),
        failure=failure_of(about),
        read_as=f"{name} call reports{' with no start time, one after another' * (began == undated)}. "
        f"A silence is {silence}",
    )


def failure_of(report: Fields) -> str:
    """Gives the code of the platform's error that ended a call. Free text may be private."""
    why = report.words(*_END_REASONS)
    failed = _PLATFORM_FAILED.search(why) or report.words("status") == "failed"
    if not failed or _NOBODY_THERE.search(why):
        return ""
    return why if re.fullmatch(r"[a-z\d._-]{1,100}", why) else "failed"


def _listed_latencies(report: Fields) -> list[_Latency]:
    """Reads the latencies that Vapi and Retell list apart from the transcript, in the replies' order."""
    turns = (report.part("artifact") or report).part("performance_metrics").parts("turn_latencies")
    names = ("turn_latency", "model_latency", "voice_latency", "transcriber_latency", "endpointing_latency")
    rows = [[turn.number(name) for name in names] for turn in turns]
    if not rows:
        lists = [report.part("latency").part(name).get("values") for name in ("e2e", "llm", "tts")]
        e2e, *stages = (
            [positive(value) for value in values] if isinstance(values, list) else [] for values in lists
        )
        # Retell also times requests that never became a reply, and then they cannot be matched.
        matched = stages if all(len(stage) == len(e2e) for stage in stages) else []
        rows = list(map(list, zip(e2e, *matched, strict=True)))
    unit = logged.unit_of(row[0] for row in rows)
    return [_Latency(*(value and value * unit for value in row)) for row in rows]


def _own_latency(asked: Utterance, reply: Utterance) -> _Latency:
    """Reads the latencies that ElevenLabs keeps in the messages."""
    holders = (said.fields.part("conversation_turn_metrics") for said in (asked, reply))
    metrics = Fields(pair for holder in holders for pair in (holder.part("metrics") or holder).items())
    names = "ttf_audio_since_silence", "llm_service_ttfb", "tts_service_ttfb", "asr_trailing_service_latency"
    silence, llm, tts, asr, sentence = (
        metrics.part(f"convai_{name}").number("elapsed_time") for name in (*names, "llm_service_ttf_sentence")
    )
    return _Latency(silence, llm, tts, asr, first_sentence=sentence)


def _speech(
    utterances: list[Utterance], start: float, listed: list[_Latency]
) -> list[CallerSpeech | AgentSpeech]:
    speech: list[CallerSpeech | AgentSpeech] = []
    tools: list[float] = []  # when each was called or returned, since the last message
    latencies, asked, now = iter(listed), None, start
    for said in utterances:
        began, ended = _times(said.fields, start)
        now, text = began or now, one_line(without_notes(said.text))
        if said.speaker == "transfer_target":
            break  # the call was handed to a person, whose replies are not the agent's
        if said.role == "tool":
            tools.append(now)
        elif said.role == "caller" and has_words(text):
            speech.append(CallerSpeech(text, ended or now + speaking_seconds(text), ended and began))
            asked, tools = said, []
        elif said.role == "agent" and text:  # a reply that was cut off at once is "..."
            tool = logged.between(min(tools), max(tools)) if tools else None
            reply = AgentSpeech(
                text, now, ended, interrupted=said.fields.get("interrupted") is True, tool=tool
            )
            if asked and isinstance(heard := speech[-1], CallerSpeech):
                latency = next(latencies, _Latency()) if listed else _own_latency(asked, said)
                if not listed and not latency.silence and heard.began:
                    latency = _Latency(logged.between(heard.ended, began))
                speech[-1], reply = _timed(heard, reply, latency)
            speech.append(reply)
            asked, tools = None, []
        now = ended or now
    for latency in latencies:  # the transcript is withheld, or has fewer replies
        heard = CallerSpeech("", now + 1)
        if speech and isinstance(last := speech[-1], CallerSpeech):
            heard, speech = last, speech[:-1]
        now = heard.ended + (latency.silence or 0)
        speech += _timed(heard, AgentSpeech("", now, now), latency)
    timed = any(_times(said.fields, start)[0] for said in utterances)
    while speech and isinstance(speech[-1], CallerSpeech) and not timed:
        speech.pop()  # in a transcript with no times, nothing shows that the caller waited
    return speech


def _times(said: Fields, start: float) -> tuple[float | None, float | None]:
    if words := said.parts("words"):
        ended = words[-1].number("end")
        return start + (words[0].number("start") or 0), ended and start + ended
    if said.keys().isdisjoint(_OFFSETS):
        return None, None
    began, milliseconds = start + (said.number(*_OFFSETS) or 0), said.number("duration")
    lasted = logged.between(said.moment("time"), said.moment("end_time")) or (
        milliseconds and milliseconds / 1000
    )
    return began, logged.after(began, lasted)


def _timed(heard: CallerSpeech, reply: AgentSpeech, latency: _Latency) -> tuple[CallerSpeech, AgentSpeech]:
    """Moves the caller's line to fit the latency, since the transcript's own times are coarser."""
    if latency.silence is None:
        return heard, reply
    due = reply.began - latency.silence
    transcribed = logged.after(due, latency.asr)
    confirmed = logged.after(transcribed or due, latency.endpointing)
    llm, tts = logged.stages_before(reply.began, latency.llm, latency.tts, latency.first_sentence)
    moved = CallerSpeech(heard.text, due, heard.began and due - heard.seconds, "", transcribed, confirmed)
    return moved, replace(reply, latency=latency.silence, llm=llm, tts=tts)
