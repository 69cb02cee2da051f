"""Builds a call from a table of its turns, and lays out whatever times the table lacks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from agentsim.importers import logged
from agentsim.importers.logged import FRAMEWORKS, AgentSpeech, CallerSpeech, LoggedCall, LoggedRequest
from agentsim.importers.platforms import AGENT_HUNG_UP, failure_of
from agentsim.readers.document import Place
from agentsim.readers.fields import Fields
from agentsim.readers.transcripts.finding import Finder
from agentsim.readers.transcripts.utterances import Speakers, Transcript
from agentsim.readers.turn_tables import TurnTable, merged
from agentsim.records.turn import STAGES
from agentsim.text_length import speaking_seconds

_PAUSE = 1.0  # seconds before a caller's line that has no time
_TIMES = ("began", "spoke", "stopped", "transcribed", "replied", "finished", "failed", "ended")


def with_transcript(table: TurnTable, report: Fields) -> TurnTable:
    """Takes the words from the report's transcript, in the replies' order, if its turns have none."""
    if any("agent" in turn for turn in table.turns):
        return table
    found = Finder(Speakers({}), {}).calls_in(report, lambda key: Place("", Path()))
    utterances = next((call.utterances for call in found if isinstance(call, Transcript)), [])
    sides = groupby((said for said in utterances if said.role in ("caller", "agent")), lambda said: said.role)
    runs = [Fields({str(role): " ".join(said.text for said in run)}) for role, run in sides]
    greeting = [runs.pop(0)] if runs and "agent" in runs[0] else []
    words = map(merged, zip(runs[::2], runs[1::2], strict=False))
    turns = [Fields(next(words, Fields()) | turn) if _sums(turn) else turn for turn in table.turns]
    return replace(table, turns=[*greeting, *turns, *words])


def read_call(table: TurnTable, undated: float, latency_field: str = "") -> LoggedCall:
    """Builds a table's call, which begins at `undated` if the table does not say when."""
    moments = [moment for turn in table.turns for moment in map(turn.moment, _TIMES) if moment]
    start = min(moments, default=table.call.moment("began") or undated)
    speech = [*_speech(table, start)]
    lines = [said.ended - said.seconds for said in speech if isinstance(said, CallerSpeech)]
    ends = (said.ended or start for said in speech)
    failure = "an error" if any("failed" in turn for turn in table.turns) else failure_of(table.call)
    ended = max([start + (table.call.number("seconds") or 0), *moments, *ends])
    while speech and isinstance(speech[-1], CallerSpeech) and not (moments or failure):
        speech.pop()  # with no times, nothing shows that the caller waited
    platform = FRAMEWORKS[table.platform]
    silence = platform.get("latency_field") or f"{latency_field}, in {logged.unit_name(table.unit)}"
    order = " with no start time, one after another" if start == undated else ""
    return LoggedCall(
        framework=table.platform,
        began=min([start, *lines]),
        ended=ended,
        speech=speech,
        turn_taking={},
        agent_hung_up=bool(AGENT_HUNG_UP.search(table.call.words("ended_reason", "outcome"))),
        failure=failure,
        read_as=f"{platform['title']} call reports{order}. A silence is {silence}",
    )


def _sums(turn: Fields) -> bool:
    """True if only its stages' delays time the turn."""
    return "llm" in turn and "tts" in turn and "replied" not in turn


def _speech(table: TurnTable, now: float) -> Iterator[CallerSpeech | AgentSpeech]:
    understated = FRAMEWORKS[table.platform].get("understated", False)
    for turn in table.turns:
        asr, llm, tts = (logged.delay(turn, stage, table.unit) for stage in STAGES)
        spoke, stopped, heard, replied = map(turn.moment, ("spoke", "stopped", "transcribed", "replied"))
        silence = logged.delay(turn, "latency", table.unit) or logged.between(stopped, replied)
        if llm and tts and _sums(turn):
            silence = (asr or 0) + llm + tts
        if "caller" in turn or silence:
            said = turn.words("caller")
            lasted = speaking_seconds(said)
            guess = stopped or heard or (spoke and spoke + lasted) or replied or now + _PAUSE + lasted
            now = replied - silence if replied and silence else min(guess, replied or guess)
            yield CallerSpeech(said, now, spoke, transcribed=heard or logged.after(now, asr))
        if "failed" in turn and not turn.first("finished", "latency"):
            continue  # nothing shows that its reply was heard
        if (words := turn.words("agent")) or replied or silence or "answered" in turn:
            began, finished = replied or now + (silence or 0), turn.moment("finished")
            passes, voice = logged.stages_before(began, llm, tts)
            if heard and not voice:  # all from the transcript to the reply is the LLM's
                passes, voice = (LoggedRequest("", heard, None),), LoggedRequest("", began, None)
            tool = logged.between(turn.moment("called"), turn.moment("returned"))
            yield AgentSpeech(
                words, began, finished, silence, tool=tool, llm=passes, tts=voice, understated=understated
            )
            now = finished or began + speaking_seconds(words)
