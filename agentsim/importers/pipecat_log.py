"""Pipecat's DEBUG log."""

import re
from collections import defaultdict
from collections.abc import Iterator

from agentsim.errors import BadInput
from agentsim.importers.log_lines import Entry, by_call, read_entries
from agentsim.importers.logged import AgentSpeech, CallerSpeech, LoggedCall, LoggedRequest, between
from agentsim.readers.fields import one_line, positive

_SPEAKING = re.compile(r"(?m)\b(User|Bot)(?: \[\S+\])? (started|stopped) speaking(?: \(strategy.*)?\s*$")
_OWN_MODULE = re.compile(r"\| (?!pipecat\.)[\w.]+:[\w<>]+:\d+ - ")  # a bot's code may repeat Pipecat's words
_TTFB = re.compile(r"(\w*(STT|LLM|TTS)\w*)#\d+ TTFB: ([\d.]+)")
_SENTENCE = re.compile(r"Generating TTS:? \[(.*)\]")
_WORDS = re.compile(r"""Transcription.*?: \[(.*)\]|.role.: .user., .content.: (["'])(.*?)(?<!\\)\2""")


def read_calls(text: str, name: str) -> list[LoggedCall]:
    if "Bot started speaking" not in text:
        return []
    wait = re.search(r"VAD.*stop_secs=(\d+\.?\d*)", text)
    return [_call(entries, float(wait[1]) if wait else 0.0, name) for entries in by_call(read_entries(text))]


def _call(entries: list[Entry], vad_wait: float, name: str) -> LoggedCall:
    """A turn here runs from the caller's speech to their next."""
    turns: list[tuple[defaultdict[str, list[float]], list[Entry]]] = [(defaultdict(list), [])]
    bot_speaks = False
    for entry in entries:
        if (event := _SPEAKING.search(entry.text)) and not _OWN_MODULE.search(entry.text):
            if event.groups() == ("User", "started") and (len(turns) == 1 or turns[-1][0]["User stopped"]):
                turns.append((defaultdict(list), []))
            if event.groups() == ("Bot", "started") and bot_speaks:
                fix = "import Pipecat's traces instead, or a log for each call"
                raise BadInput(
                    f"{name}: mixes calls that overlap, and does not say whose each line is; {fix}"
                )
            bot_speaks = event[2] == "started" if event[1] == "Bot" else bot_speaks
            turns[-1][0][f"{event[1]} {event[2]}"].append(entry.at)
        turns[-1][1].append(entry)
    speech = [one for turn in turns for one in _turn(*turn, vad_wait, last=turn is turns[-1])]
    wait = f", plus the VAD's stop_secs of {vad_wait:g} s" if vad_wait else ", so it lacks the VAD's wait"
    read_as = (
        f'Pipecat\'s DEBUG log. A silence runs from "User stopped speaking" to "Bot started speaking"{wait}'
    )
    return LoggedCall(
        "pipecat", entries[0].at, entries[-1].at, speech, {"preset": "pipecat"}, read_as=read_as
    )


def _turn(
    events: dict[str, list[float]], entries: list[Entry], vad_wait: float, last: bool
) -> Iterator[CallerSpeech | AgentSpeech]:
    text = "\n".join(entry.text for entry in entries)
    stopped = events["User stopped"]
    due = stopped[0] - vad_wait if stopped else None
    if due:
        said = [one_line(one[0] or one[2]) for one in _WORDS.findall(text)]
        started = min(events["User started"], default=None)
        yield CallerSpeech(said[-1] if said else "", due, started, confirmed=stopped[-1])
    if not events["Bot started"]:
        return
    began = events["Bot started"][0]
    passes: defaultdict[str, list[LoggedRequest]] = defaultdict(list)
    for entry in entries:
        timed = _TTFB.search(entry.text)
        if timed and (due or 0) <= entry.at <= began and (ttfb := positive(timed[3])):
            passes[timed[2]].append(LoggedRequest(timed[1], entry.at - ttfb, entry.at))
    called = next((entry.at for entry in entries if "Calling function" in entry.text), None)
    ended = max((at for at in events["Bot stopped"] if at > began), default=None)
    yield AgentSpeech(
        text=one_line(" ".join(_SENTENCE.findall(text))),
        began=began,
        ended=ended,
        latency=between(due, began),
        interrupted=ended is None and not last,
        tool=between(called, passes["LLM"][-1].began) if passes["LLM"] else None,
        llm=tuple(passes["LLM"]),
        tts=next(iter(passes["TTS"]), None),
    )
