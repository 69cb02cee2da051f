"""Reads LiveKit Agents' session reports, chat histories and printed metrics lines, from Python or Node.js."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from statistics import median_low
from typing import Any

from agentsim.importers import logged
from agentsim.importers.log_lines import LogEntry, by_call, read_entries
from agentsim.importers.logged import LONGEST_DELAY, AgentSpeech, CallerSpeech, LoggedCall, after, delay
from agentsim.readers.fields import Fields, one_line
from agentsim.records.turn import StageName
from agentsim.scenarios.units import format_duration

_ERRORS: dict[str, StageName] = {"stt_error": "asr", "llm_error": "llm", "tts_error": "tts"}
_CLOSED_BY_THE_AGENT = ("user_initiated", "task_completed")  # the user is the one who wrote the agent
_DELAYS = ("e2e_latency", "end_of_turn_delay", "llm_node_ttft", "tts_node_ttfb")
_MOMENTS = ("created_at", "started_speaking_at", "stopped_speaking_at")
_EXPRESSION = re.compile(r"</?expr\b[^<>]*>")  # markup for the TTS, which is not spoken
_VAD_SILENCE = 0.25  # no turn ends sooner
_AGREES_WITHIN = 0.05
_CLOCK_TICK = 1.0  # a console gives its lines whole seconds
_DAY = 86400
_METRICS = re.compile(
    r"(?i)\b(eou|llm|tts)[ _]metrics\b|using (preemptive) generation|received user (transcript)"
)
_LOGGED_DELAYS = ("end_of_utterance_delay", "ttft", "ttfb")
_TRANSCRIPT = re.compile(r'(?s)user_transcript"?: "(.*?)(?<!\\)"')


def is_report(record: Fields) -> bool:
    return any(
        item.get("type") == "message" or ("role" in item and "metrics" in item) for item in _items(record)
    )


def _items(report: Fields) -> list[Fields]:
    history = report.part("chat_history", "history") or report
    return history.parts("items", "chat_history", "history", "transcript", "messages")


class SessionReport:
    """Reads one session report, whose impossible values are left out and counted."""

    def __init__(self, report: Fields, skipped: Counter[str]) -> None:
        self._report, self._skipped, self._events = report, skipped, report.parts("events")
        self._items = [Fields(item | item.part("metrics")) for item in _items(report)]
        self._unit = logged.unit_of(item.number(name) for item in self._items for name in _DELAYS)
        written = [at for record in self._items + self._events for at in map(record.moment, _MOMENTS) if at]
        self._middle = median_low(written or [0.0])
        self._moments = [moment for moment in written if abs(moment - self._middle) < _DAY]
        skipped["impossible_time"] += len(written) - len(self._moments)

    @property
    def identity(self) -> str:
        """Gives a key that every report of one session shares, however far that had got."""
        return repr((self._report.get("job_id"), self._items[0].get("id"), self._moment(self._items[0])))

    def call(self) -> LoggedCall | None:
        """Builds the call, or returns None where the report holds no time at all."""
        if not self._moments:
            return None
        close = next((event for event in self._events if event.get("type") == "close"), Fields())
        hung_up = close.words("reason") in _CLOSED_BY_THE_AGENT
        # A report is made some time after its session closes.
        written = self._moment(self._report, "timestamp") or 0.0
        moments = logged.unit_name(0.001 if (self._items[0].number("created_at") or 0) > 1e11 else 1)
        return LoggedCall(
            framework="livekit",
            began=min(self._moments),
            ended=self._moment(close) or max(*self._moments, written),
            speech=self._speech(hung_up),
            turn_taking=_turn_taking(self._report.part("options")),
            errors=[
                (moment, _ERRORS[kind])
                for event in self._events
                if (kind := event.part("error").words("type")) in _ERRORS and (moment := self._moment(event))
            ],
            prompt=next(filter(None, (item.words("instructions") for item in self._items)), ""),
            language=next(filter(None, (event.words("language") for event in self._events)), ""),
            agent_hung_up=hung_up,
            failure="error" if close.words("reason") == "error" else "",
            read_as=f"LiveKit session reports, with times in {moments} and metrics in "
            f"{logged.unit_name(self._unit)}. A silence runs from the caller's stopped_speaking_at to the "
            "reply's started_speaking_at, or else is e2e_latency",
        )

    def _moment(self, record: Fields, *names: str) -> float | None:
        moments = map(record.moment, names or _MOMENTS)
        return next((moment for moment in moments if moment and abs(moment - self._middle) < _DAY), None)

    def _delay(self, item: Fields, name: str) -> float | None:
        seconds = delay(item, name, self._unit)
        self._skipped["impossible_time"] += (impossible := (seconds or 0) >= LONGEST_DELAY)
        return None if impossible else seconds

    def _speech(self, hung_up: bool) -> list[CallerSpeech | AgentSpeech]:
        speech: list[CallerSpeech | AgentSpeech] = []
        tools: list[float] = []  # when each was called or returned, since the last message
        now, stale = min(self._moments), False
        for item in self._items:
            now = self._moment(item) or now
            if item.get("type") in ("function_call", "function_call_output"):
                tools.append(now)
            elif item.get("role") == "user":
                self._skipped["impossible_time"] += (stale := self._is_stale(item, speech))
                speech.append(CallerSpeech(_text(item), now) if stale else self._heard(item, now))
                tools = []
            elif item.get("role") == "assistant":
                asked = speech[-1] if speech and isinstance(speech[-1], CallerSpeech) else None
                reply = self._reply(item, now, asked, tools)
                speech.append(replace(reply, latency=None) if stale else reply)
                now, tools = reply.ended or now, []
        if (
            speech
            and isinstance(last := speech[-1], CallerSpeech)
            and (began := self._spoke_after(last.ended))
        ):
            # The session's end cut the reply short, so it is in no message.
            self._skipped["agent_hung_up"] += hung_up
            return speech[:-1] if hung_up else [*speech, AgentSpeech("", began)]
        return speech

    def _spoke_after(self, moment: float) -> float | None:
        states = (event for event in self._events if event.get("type") == "agent_state_changed")
        spoke = (self._moment(event) for event in states if event.get("new_state") == "speaking")
        return next((began for began in spoke if began and began > moment), None)

    def _is_stale(self, item: Fields, speech: list[CallerSpeech | AgentSpeech]) -> bool:
        """True if a line has an earlier line's end, as it does where the VAD missed its own."""
        ended = self._moment(item, "stopped_speaking_at")
        earlier = next((said.ended for said in reversed(speech) if isinstance(said, CallerSpeech)), None)
        repeated = ended == earlier and isinstance(speech[-1], AgentSpeech) if speech else False
        return ended is not None and (repeated or ended < (self._moment(item, "started_speaking_at") or 0))

    def _heard(self, item: Fields, now: float) -> CallerSpeech:
        ended = self._moment(item, "stopped_speaking_at")
        return CallerSpeech(
            text=_text(item),
            ended=ended or now,
            began=self._moment(item, "started_speaking_at") if ended else None,
            model=_model(item, "stt"),
            transcribed=after(ended, self._delay(item, "transcription_delay")),
            confirmed=after(ended, self._delay(item, "end_of_turn_delay")),
        )

    def _reply(self, item: Fields, now: float, asked: CallerSpeech | None, tools: list[float]) -> AgentSpeech:
        began, latency = self._moment(item, "started_speaking_at"), self._delay(item, "e2e_latency")
        # After a task hands the call back, e2e_latency counts from an earlier line of the caller's.
        shown = logged.between(asked.ended, began) if asked and asked.began else None
        if shown and abs(shown - (latency or -1)) > _AGREES_WITHIN:
            self._skipped["latency_disagrees"] += latency is not None
            latency = shown
        began = began or after(asked.ended if asked else None, latency) or now
        llm, tts = logged.stages_before(
            began - (self._delay(item, "playback_latency") or 0.0),
            first_token=self._delay(item, "llm_node_ttft"),
            first_audio=self._delay(item, "tts_node_ttfb"),
            first_sentence=self._delay(item, "llm_node_ttfs"),
            models=(_model(item, "llm"), _model(item, "tts")),
        )
        tool = logged.between(min(tools), max(tools)) if tools and max(tools) < began else None
        ended = self._moment(item, "stopped_speaking_at")
        return AgentSpeech(
            _text(item), began, ended, latency, item.get("interrupted") is True, tool, llm, tts
        )


def _text(item: Fields) -> str:
    parts = content if isinstance(content := item.get("content"), list) else [content]
    return one_line(_EXPRESSION.sub("", " ".join(part for part in parts if isinstance(part, str))))


def _model(item: Fields, service: str) -> str:
    return logged.model_name(item.part(f"{service}_metadata").words("model_name"))


def _turn_taking(options: Fields) -> dict[str, Any]:
    keys: dict[str, Any] = {"preset": "livekit"}
    endpointing, speech = options.number("min_endpointing_delay"), options.number("min_interruption_duration")
    unit = logged.unit_of([endpointing, speech, options.number("max_endpointing_delay")])
    if options.words("min_endpointing_delay") and (endpointing or 0) * unit < 10:  # 0 is a real setting here
        keys["endpointing"] = format_duration(max((endpointing or 0) * unit, _VAD_SILENCE))
    early = options.part("preemptive_generation").get("enabled", options.get("preemptive_generation"))
    if isinstance(early, bool):
        keys["early_llm"] = early
    if speech and speech * unit < 10:
        keys["barge_in"] = {"detection": format_duration(speech * unit)}
    return keys


def read_metrics_log(text: str) -> list[LoggedCall]:
    if not _METRICS.search(text):
        return []
    metrics = (entry for entry in read_entries(text) if _METRICS.search(entry.text))
    calls = by_call(metrics, lambda entry: entry.values.words("job_id", "room_id", "room", "pid"))
    return list(map(_logged_call, calls))


def _logged_call(entries: list[LogEntry]) -> LoggedCall:
    unit = logged.unit_of(entry.values.number(name) for entry in entries for name in _LOGGED_DELAYS)
    turns: list[defaultdict[str, list[LogEntry]]] = [defaultdict(list)]
    coming: defaultdict[str, list[LogEntry]] = defaultdict(list)  # what is logged before its turn's end
    for entry in entries:
        kind = next(filter(None, _METRICS.findall(entry.text)[0])).lower()
        if kind == "eou":
            turns.append(coming)
            coming = defaultdict(list)
        if kind in ("transcript", "preemptive"):
            coming[kind].append(entry)
        elif kind != "llm" or _wrote_the_first_sentence(entry, turns[-1]):
            turns[-1][kind].append(entry)
    speech = [said for before, turn in pairwise(turns) for said in _turn(turn, before, unit)]
    units = logged.unit_name(0.001 if any("ttfb_ms" in entry.values for entry in entries) else unit)
    read_as = (
        f"LiveKit's metrics lines, in {units}. A silence is the sum of the end-of-utterance delay, the LLM's "
        "ttft and the TTS's ttfb. Such lines do not show which turns went unanswered"
    )
    began = min(
        [entries[0].at, *(said.ended - said.seconds for said in speech if isinstance(said, CallerSpeech))]
    )
    return LoggedCall("livekit", began, entries[-1].at, speech, {"preset": "livekit"}, read_as=read_as)


def _wrote_the_first_sentence(llm: LogEntry, turn: dict[str, list[LogEntry]]) -> bool:
    """True if the request wrote the first sentence. It is logged as it ends, maybe after the TTS's."""
    return not turn["tts"] or (not turn["llm"] and (_asked(llm) or 0) < turn["tts"][0].at)


def _asked(llm: LogEntry) -> float | None:
    pace = llm.values.number("tokens_per_second")
    return pace and llm.at - (llm.values.number("completion_tokens") or 0) / pace


def _turn(
    turn: dict[str, list[LogEntry]], before: dict[str, list[LogEntry]], unit: float
) -> tuple[CallerSpeech, AgentSpeech]:
    eou = turn["eou"][0]
    llm = turn["llm"][-1].values if turn["llm"] else Fields()
    tts = turn["tts"][0].values if turn["tts"] else Fields()
    waited = delay(eou.values, "end_of_utterance_delay", unit)
    if waited and before["eou"] and eou.at - waited < before["eou"][0].at - _CLOCK_TICK:
        waited = None  # it counts from an earlier line's end
    first_token, first_audio = delay(llm, "ttft", unit), delay(tts, "ttfb", unit)
    due = eou.at - (waited or 0)
    words = one_line(
        " ".join(said for entry in turn["transcript"] for said in _TRANSCRIPT.findall(entry.text))
    )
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
    models = logged.model_name(llm.words("model_name")), logged.model_name(tts.words("model_name"))
    passes, voice = logged.stages_before(began, first_token, first_audio, models=models)
    tool = logged.between(turn["llm"][0].at, asked) if turn["llm"][1:] else None
    ended = after(began, delay(tts, "audio_duration", unit))
    return heard, AgentSpeech(
        "", began, ended, began - due, tool=tool, llm=passes, tts=voice, understated=True
    )
