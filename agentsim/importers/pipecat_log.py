"""Reads Pipecat's DEBUG log as calls.

"User stopped speaking" marks the end of the caller's turn, which comes after the VAD's wait, the turn model,
the transcript and any time-out. The silence begins before all of those, so other lines have to date it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from math import inf

from agentsim.errors import BadInput
from agentsim.importers import logged
from agentsim.importers.log_lines import LogEntry, by_call, columns, read_entries
from agentsim.importers.logged import AgentSpeech, CallerSpeech, LoggedCall, LoggedRequest
from agentsim.readers.fields import one_line, positive
from agentsim.records.turn import StageName

_SPEAKING = re.compile(r"(?m)\b(User|Bot)(?: \[\S+\])? (started|stopped) speaking(?: \(strategy.*)?\s*$")
_OWN_MODULE = re.compile(r"\| (?!pipecat\b)[\w.]+:[\w<>]+:\d+ [-|] ")  # a bot may repeat Pipecat's words
_TURN_KEEPER = re.compile(r"\w*UserAggregator#\d+(?=: User st)")  # each call has its own
_RUNNER = re.compile(r"Runner (\S+?):? (?:started|finished) running")
_OF_A_CALL = re.compile(rf"(?:User|Bot) started speaking|{_RUNNER.pattern}")  # a dead call's bot never speaks
_VAD_WAIT = re.compile(r"VAD params.*stop_secs=(\d+\.?\d*)")
_SENTENCE = re.compile(r"Generating TTS:? \[(.*)\]")
_CALLERS_WORDS = re.compile(r"""Transcription.*?: \[(.*)\]|.role.: .user., .content.: (["'])(.*?)(?<!\\)\2""")

_STAGES: dict[str, StageName] = {"STT": "asr", "LLM": "llm", "TTS": "tts"}
_SERVICE = r"\b(\w*(STT|LLM|TTS)(?![a-z])\w*)#\d+"  # "STTService" holds the letters TTS too
_TTFB = re.compile(rf"{_SERVICE} TTFB: (\d+\.?\d*)(s?)")
_ERROR = re.compile(rf"\bERROR\b.*?{_SERVICE}")

_LATENCY = re.compile(r"Turn \d+ user-bot latency: (\d+\.?\d*)")
_VAD_STOPPED = re.compile(r"VADUserStoppedSpeakingFrame received|VADProcessor#\d+: User stopped speaking")
_TURN_MODEL_ANSWERED = re.compile(r"End of Turn result")
_TURN_MODEL_GAVE_UP = re.compile(r"End of Turn complete due to stop_secs\. Silence in ms: (\d+\.?\d*)")
_BY_A_TRANSCRIPT = "(strategy: TranscriptionUserTurnStart"
_NOT_THE_VADS = re.compile(r"\(strategy|STTService|pipecat\.services\.")
_STT_REPORTS_AFTER = 2.0  # from the VAD's stop, where no transcript was marked final: stt_ttfb_timeout
_NEXT_LINE = 0.05  # at most, between two lines of one step
_AT_ONCE = 0.5  # at most, from one step to the next in a busy pipeline


@dataclass
class _TurnLines:
    """Holds the entries from the caller's speech to their next, and among them those of each event."""

    entries: list[LogEntry] = field(default_factory=list)
    events: defaultdict[str, list[LogEntry]] = field(default_factory=lambda: defaultdict(list))

    def times(self, event: str) -> list[float]:
        return [entry.at for entry in self.events[event]]

    def is_over_at(self, start: LogEntry) -> bool:
        """True if the caller speaks anew. A transcript that comes late also starts a turn of Pipecat's."""
        by_words = [_BY_A_TRANSCRIPT in entry.text for entry in (self.events["User started"][0], start)]
        late = by_words == [False, True] and not self.events["Bot started"]
        return bool(self.events["User stopped"]) and not late

    def last(self, pattern: re.Pattern[str], until: float) -> tuple[float, re.Match[str]] | None:
        found = ((entry.at, pattern.search(entry.text)) for entry in reversed(self.entries))
        return next(((at, match) for at, match in found if match and at <= until), None)

    def requests(self, service: str) -> Iterator[LoggedRequest]:
        """Yields a service's requests. An STT's TTFB counts from the end of speech only if it has a unit."""
        for entry in self.entries:
            timed = _TTFB.search(entry.text)
            if timed and timed[2] == service and (timed[4] or service != "STT") and positive(timed[3]):
                yield LoggedRequest(timed[1], entry.at - float(timed[3]), entry.at)


def read_debug_log(text: str, name: str) -> list[LoggedCall]:
    if not _OF_A_CALL.search(text):
        return []
    entries, calls = read_entries(text), []
    usual_wait = _vad_wait(entries)
    for own in by_call(entries, _call_id(entries)):
        if _mixes_calls(own):
            fix = "import Pipecat's traces or a log for each call, or put the call's id before each message"
            raise BadInput(f"{name}: mixes calls that overlap, and does not say whose each line is; {fix}")
        broke = _RUNNER.search(own[0].text) and any(_ERROR.search(entry.text) for entry in own)
        if broke or any(map(_event, own)):
            calls.append(_call(own, _vad_wait(own) or usual_wait))
    return calls


def _event(entry: LogEntry) -> str:
    """Gives "User started", "Bot stopped" or the like, and nothing for any other entry."""
    event = _SPEAKING.search(entry.text) if " speaking" in entry.text else None
    return f"{event[1]} {event[2]}" if event and not _OWN_MODULE.search(entry.text) else ""


def _vad_wait(entries: Iterable[LogEntry]) -> float:
    return next((float(wait[1]) for entry in entries if (wait := _VAD_WAIT.search(entry.text))), 0.0)


def _call_id(entries: list[LogEntry]) -> Callable[[LogEntry], object]:
    """Finds the columns that name a line's call, since each bot has a format of its own.

    Such a column has several values, and one of them lasts through a whole turn.
    """
    seen: defaultdict[int, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for entry in entries:
        if event := _event(entry):
            for place, value in enumerate(columns(_SPEAKING.split(entry.text)[0])):
                seen[place][value].add(event)
    places = [
        place
        for place, values in seen.items()
        if len(values) > 1 and any(len(events) > 2 for events in values.values())
    ]
    return lambda entry: tuple(columns(entry.text)[place : place + 1] for place in places)


def _mixes_calls(entries: list[LogEntry]) -> bool:
    bot = [event for event in map(_event, entries) if event.startswith("Bot")]
    if any(event == "Bot started" and len(list(run)) > 1 for event, run in groupby(bot)):
        return True
    keepers = (keeper[0] for entry in entries if (keeper := _TURN_KEEPER.search(entry.text)))
    if in_turn := [keeper for keeper, _ in groupby(keepers)]:
        return len(in_turn) > len(set(in_turn))
    # Older versions name nobody, but an earlier call's runner then finishes amid this call's turns.
    spoke = next((index for index, entry in enumerate(entries) if _event(entry) == "User stopped"), None)
    later = entries[:1] + entries[spoke:] if spoke else []
    return len({runner[1] for entry in later if (runner := _RUNNER.search(entry.text))}) > 1


def _call(entries: list[LogEntry], vad_wait: float) -> LoggedCall:
    turns = [_TurnLines()]
    for entry in entries:
        event = _event(entry)
        if event == "User started" and (len(turns) == 1 or turns[-1].is_over_at(entry)):
            turns.append(_TurnLines())
        turns[-1].entries.append(entry)
        turns[-1].events[event].append(entry)
    timeout = any("(strategy: SpeechTimeout" in entry.text for entry in entries)
    return LoggedCall(
        framework="pipecat",
        began=entries[0].at,
        ended=entries[-1].at,
        speech=[said for turn in turns for said in _speech(turn, vad_wait, last=turn is turns[-1])],
        turn_taking={"preset": "pipecat-timeout" if timeout else "pipecat"},
        errors=[(entry.at, _STAGES[error[2]]) for entry in entries if (error := _ERROR.search(entry.text))],
        read_as='Pipecat\'s DEBUG log. A silence runs from the end of speech to "Bot started speaking"'
        + (f", and includes the VAD's stop_secs of {vad_wait:g} s" if vad_wait else ""),
    )


def _speech(turn: _TurnLines, vad_wait: float, last: bool) -> Iterator[CallerSpeech | AgentSpeech]:
    text = "\n".join(entry.text for entry in turn.entries)
    stopped, stt = turn.times("User stopped"), next(reversed([*turn.requests("STT")]), None)
    due, exact = _end_of_speech(turn, stt, vad_wait) if stopped else (None, True)
    if due:
        said = [one_line(match[0] or match[2]) for match in _CALLERS_WORDS.findall(text)]
        yield CallerSpeech(
            text=said[-1] if said else "",
            ended=due,
            began=min(turn.times("User started"), default=None),
            model=stt.model if stt else "",
            transcribed=logged.after(due, logged.between(stt.began, stt.first_chunk)) if stt else None,
            confirmed=stopped[-1],
        )
    elif quiet := turn.last(_VAD_STOPPED, inf) or turn.last(_TURN_MODEL_ANSWERED, inf):
        yield CallerSpeech("", quiet[0] - vad_wait)  # the call ended before Pipecat had ended the turn
    # The end of the last reply may begin to play while the caller still speaks.
    began = next((at for at in turn.times("Bot started") if at > (due or 0)), None)
    if began is None:
        return
    llm, tts = (
        [request for request in turn.requests(service) if (due or 0) <= (request.first_chunk or 0) <= began]
        for service in ("LLM", "TTS")
    )
    called = next((entry.at for entry in turn.entries if "Calling function" in entry.text), None)
    ended = max((at for at in turn.times("Bot stopped") if at > began), default=None)
    yield AgentSpeech(
        text=one_line(" ".join(_SENTENCE.findall(text))),
        began=began,
        ended=ended,
        latency=logged.between(due, began),
        interrupted=ended is None and not last,
        tool=logged.between(called, llm[-1].began) if llm else None,
        llm=tuple(llm),
        tts=next(iter(tts), None),
        understated=not exact,
    )


def _end_of_speech(turn: _TurnLines, stt: LoggedRequest | None, vad_wait: float) -> tuple[float, bool]:
    """Dates the caller's last word by the best line. With False, the word may have come earlier."""
    stop, confirmed = turn.events["User stopped"][0], turn.times("User stopped")[-1]
    replies = [at for at in turn.times("Bot started") if at >= stop.at]
    if replies and (latency := turn.last(_LATENCY, replies[0] + _AT_ONCE)) and latency[0] >= replies[0]:
        return replies[0] - float(latency[1][1]), True
    if vad_wait and (vad := turn.last(_VAD_STOPPED, confirmed)):
        # In a busy pipeline this line comes late, while the STT counts from the frame's own time.
        return min(vad[0] - vad_wait, stt.began if stt else confirmed), True
    if (waited := turn.last(_TURN_MODEL_GAVE_UP, confirmed)) and confirmed - waited[0] < _AT_ONCE:
        quiet_since = waited[0] - float(waited[1][1]) / 1000
        # A turn strategy begins to count at the VAD's stop. The transport used to at the last word.
        return (quiet_since - vad_wait, bool(vad_wait)) if "(strategy" in stop.text else (quiet_since, True)
    answered = turn.last(_TURN_MODEL_ANSWERED, confirmed)
    latest = (answered[0] if answered else stop.at) - vad_wait
    if stt and stt.first_chunk:
        # A TTFB that would begin too late was logged after its transcript, by a timer or by the tracer.
        timed = stt.first_chunk - _STT_REPORTS_AFTER - vad_wait
        if vad_wait and stt.began - _NEXT_LINE > latest >= timed:
            by_the_tracer = 0 <= stt.first_chunk - confirmed < _NEXT_LINE
            return (latest, False) if by_the_tracer else (timed, True)
        return min(stt.began, latest), stt.first_chunk <= confirmed
    return latest, bool(vad_wait) and not answered and not _NOT_THE_VADS.search(stop.text)
