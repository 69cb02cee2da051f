"""The metrics lines that a LiveKit agent prints as it runs."""

import re
from collections import defaultdict

from agentsim.importers.log_lines import Entry, by_call, read_entries
from agentsim.importers.logged import (
    LONGEST_DELAY,
    AgentSpeech,
    CallerSpeech,
    LoggedCall,
    after,
    between,
    delay,
    model_name,
    stages_before,
    unit_name,
    unit_of,
)
from agentsim.readers.fields import Fields, one_line

_METRICS = re.compile(
    r"(?i)\b(eou|llm|tts)[ _]metrics\b|using (preemptive) generation|received user (transcript)"
)
_DELAYS = ("end_of_utterance_delay", "ttft", "ttfb")
_TRANSCRIPT = re.compile(r'(?s)user_transcript"?: "(.*?)(?<!\\)"')


def read_calls(text: str) -> list[LoggedCall]:
    metrics = (entry for entry in read_entries(text) if _METRICS.search(entry.text))
    return (
        list(map(_call, by_call(metrics, "job_id", "room_id", "room", "pid")))
        if _METRICS.search(text)
        else []
    )


def _call(entries: list[Entry]) -> LoggedCall:
    unit = unit_of(entry.values.number(name) for entry in entries for name in _DELAYS)
    turns: list[defaultdict[str, list[Entry]]] = [defaultdict(list)]
    coming: defaultdict[str, list[Entry]] = defaultdict(list)  # what is logged before its turn's end
    for entry in entries:
        kind = next(filter(None, _METRICS.findall(entry.text)[0])).lower()
        if kind == "eou":
            turns.append(coming)
            coming = defaultdict(list)
        if kind in ("transcript", "preemptive"):
            coming[kind].append(entry)
        elif kind != "llm" or _wrote_the_first_sentence(entry, turns[-1]):
            turns[-1][kind].append(entry)
    speech = [one for turn in turns[1:] for one in _turn(turn, unit)]
    units = unit_name(0.001 if any("ttfb_ms" in entry.values for entry in entries) else unit)
    read_as = (
        f"LiveKit's metrics lines, in {units}. A silence is the sum of the end-of-utterance delay, the LLM's "
        "ttft and the TTS's ttfb. Such lines do not show which turns went unanswered"
    )
    began = min(
        [entries[0].at, *(one.ended - one.seconds for one in speech if isinstance(one, CallerSpeech))]
    )
    return LoggedCall("livekit", began, entries[-1].at, speech, {"preset": "livekit"}, read_as=read_as)


def _wrote_the_first_sentence(llm: Entry, turn: dict[str, list[Entry]]) -> bool:
    """A line is printed when its request ends, so a long reply's follows that of its first sentence's TTS."""
    return not turn["tts"] or (not turn["llm"] and (_asked(llm) or 0) < turn["tts"][0].at)


def _asked(llm: Entry) -> float | None:
    pace = llm.values.number("tokens_per_second")
    return pace and llm.at - (llm.values.number("completion_tokens") or 0) / pace


def _turn(turn: dict[str, list[Entry]], unit: float) -> tuple[CallerSpeech, AgentSpeech]:
    eou = turn["eou"][0]
    llm = turn["llm"][-1].values if turn["llm"] else Fields()
    tts = turn["tts"][0].values if turn["tts"] else Fields()
    waited = delay(eou.values, "end_of_utterance_delay", unit)
    first_token, first_audio = delay(llm, "ttft", unit), delay(tts, "ttfb", unit)
    due = eou.at - (waited or 0)
    words = one_line(" ".join(one for entry in turn["transcript"] for one in _TRANSCRIPT.findall(entry.text)))
    transcribed = after(due, delay(eou.values, "transcription_delay", unit))
    ended_speaking = due if eou.at - due < LONGEST_DELAY else eou.at  # LiveKit may count from 1970
    heard = CallerSpeech(words, ended_speaking, transcribed=transcribed, confirmed=eou.at)
    early = delay(turn["preemptive"][-1].values, "preemptive_lead_time", unit) if turn["preemptive"] else None
    if not (waited and first_audio and (first_token or early)):
        return heard, AgentSpeech("", eou.at, eou.at)
    asked = eou.at - (early or 0)
    if turn["llm"][1:]:  # it called a tool, and was asked again
        asked = max(asked, _asked(turn["llm"][-1]) or 0)
    began = max(eou.at, asked + (first_token or 0)) + first_audio
    models = model_name(llm.words("model_name")), model_name(tts.words("model_name"))
    passes, voice = stages_before(began, first_token, first_audio, models=models)
    tool = between(turn["llm"][0].at, asked) if turn["llm"][1:] else None
    ended = after(began, delay(tts, "audio_duration", unit))
    return heard, AgentSpeech("", began, ended, latency=began - due, tool=tool, llm=passes, tts=voice)
