"""Builds a call from a table of its turns, with the words and times that the table lacks filled in."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from agentsim.importers import logged
from agentsim.importers.logged import FRAMEWORKS, AgentSpeech, CallerSpeech, LoggedCall, LoggedRequest
from agentsim.readers.document import Place
from agentsim.readers.fields import Fields, one_line
from agentsim.readers.transcripts.finding import Finder
from agentsim.readers.transcripts.pairing import without_notes
from agentsim.readers.transcripts.utterances import Speakers, Transcript, Utterance
from agentsim.readers.turn_tables import ENDINGS, TurnTable, failure_of, merged, replies_in
from agentsim.text_length import has_words, speaking_seconds

_PAUSE = 1.0  # seconds before a caller's line that has no time
_TIMES = ("began", "spoke", "stopped", "paused", "transcribed", "replied", "finished", "failed", "ended")
_DELAYS = ("latency", "asr", "endpointing", "llm", "sentence", "tts")
_OFFSETS = ("seconds_from_start", "time_in_call_secs", "time_sec")


def read_call(table: TurnTable, undated: float, latency_field: str = "") -> LoggedCall:
    """Builds a table's call, which begins at `undated` if the table does not say when."""
    about, platform = table.call, FRAMEWORKS[table.platform]
    moments = [moment for turn in table.turns for moment in map(turn.moment, _TIMES) if moment]
    start = min(moments, default=about.moment("began") or undated)
    start = (about.moment("started") or undated) if "started" in about else start
    unit = table.unit or logged.unit_of(turn.number("latency") for turn in table.turns)
    speech = [*_speech(table, unit, start)]
    lines = [said.ended - said.seconds for said in speech if isinstance(said, CallerSpeech)]
    ends = (said.ended or start for said in speech)
    failure = "an error" if any("failed" in turn for turn in table.turns) else failure_of(about)
    ended = about.moment("ended") or max([start + (about.number("seconds") or 0), *moments, *ends])
    while speech and isinstance(speech[-1], CallerSpeech) and not (moments or failure):
        speech.pop()  # with no times, nothing shows that the caller waited
    silence = platform.get("latency_field") or f"{latency_field}, in {logged.unit_name(unit)}"
    if speech and not any("latency" in turn for turn in table.turns):
        silence = platform.get("without_latencies", silence)
    order = " with no start time, one after another" if start == undated else ""
    return LoggedCall(
        framework=table.platform,
        began=min([start, *lines]),
        ended=start if ENDINGS["nobody_there"].search(about.words("ended_reason")) and not speech else ended,
        speech=speech,
        turn_taking={},
        prompt=about.words("prompt"),
        agent_hung_up=bool(ENDINGS["agent_hung_up"].search(about.words("ended_reason", "outcome"))),
        failure=failure,
        read_as=f"{platform['title']} call reports{order}. A silence is {silence}",
    )


def _speech(table: TurnTable, unit: float, now: float) -> Iterator[CallerSpeech | AgentSpeech]:
    understated = FRAMEWORKS[table.platform].get("understated", False)
    for turn in table.turns:
        latency, asr, endpointing, llm, sentence, tts = (logged.delay(turn, name, unit) for name in _DELAYS)
        spoke, stopped, heard, replied = map(turn.moment, ("spoke", "stopped", "transcribed", "replied"))
        silence = latency or logged.between(stopped, replied)
        if llm and tts and understated:  # only its stages time the turn
            silence = (asr or 0) + llm + tts
        if "caller" in turn or silence:
            said, lasted = turn.words("caller"), turn.number("lasted")
            usual = speaking_seconds(said)
            guess = stopped or heard or (spoke and spoke + usual) or replied or now + _PAUSE + usual
            guess = turn.moment("paused") or min(guess, replied or guess)
            # A transcript's own times are coarser than a latency, so the line is moved to fit that.
            now = replied - silence if replied and silence else guess
            transcribed = heard or logged.after(now, asr)
            confirmed = logged.after(transcribed or now, endpointing)
            yield CallerSpeech(said, now, now - lasted if lasted else spoke, "", transcribed, confirmed)
        if "failed" in turn and not turn.first("finished", "latency"):
            continue  # nothing shows that its reply was heard
        if (words := turn.words("agent")) or replied or silence or "answered" in turn:
            began, finished = replied or now + (silence or 0), turn.moment("finished")
            passes, voice = logged.stages_before(began, llm, tts, sentence)
            if heard and not voice:  # all from the transcript to the reply is the LLM's
                passes, voice = (LoggedRequest("", heard, None),), LoggedRequest("", began, None)
            tool, cut = logged.between(turn.moment("called"), turn.moment("returned")), "interrupted" in turn
            yield AgentSpeech(words, began, finished, silence, cut, tool, passes, voice, understated)
            now = finished or began + speaking_seconds(words)


def read_report(table: TurnTable, report: Fields, undated: float) -> LoggedCall:
    """Builds a known platform's call. Where its transcript has the words, they join the delays in order."""
    if "started" not in table.call:
        return read_call(table, undated)
    found = Finder(Speakers({}), {}).calls_in(report, lambda key: Place("", Path()))
    whole = next((call.utterances for call in found if isinstance(call, Transcript)), [])
    # After a call is handed to a person, the replies are not the agent's.
    utterances = list(takewhile(lambda said: said.speaker != "transfer_target", whole))
    prompt = next((said.text for said in utterances if said.role == "system"), "")
    turns = _turns(table, utterances, table.call.moment("started") or undated)
    failures = (Fields(failed="yes") for turn in table.turns if "failed" in turn)
    about = Fields(table.call, prompt=prompt)
    return read_call(replace(table, call=about, turns=[*turns, *failures]), undated)


def _turns(table: TurnTable, utterances: list[Utterance], start: float) -> Iterator[Fields]:
    """Yields a row for each line, but for a reply, which joins the line that it answers."""
    listed, asked = (turn for turn in table.turns if "answered" in turn), Fields()
    tools: list[float] = []  # when each was called or returned, since the last message
    for said in utterances:
        began, ended = _times(said.fields, start)
        text, own = one_line(without_notes(said.text)), merged(replies_in(said.fields, table.platform))
        if said.role == "tool":
            tools += [began] if began else []
        elif said.role == "caller" and has_words(text):
            yield asked
            # The gap to the reply is a silence only if the line's end is known, and no latency is listed.
            end = "stopped" if ended and not table.turns else "paused"
            times = {end: ended or logged.after(began, speaking_seconds(text))}
            asked, tools = _row(**own, **times, caller=text, lasted=logged.between(began, ended)), []
        elif said.role == "agent" and text:  # a reply that was cut off at once is "..."
            delays = asked and asked | own | next(listed, Fields())
            times = {"called": min(tools, default=None), "returned": max(tools, default=None)}
            cut = said.fields.get("interrupted") is True
            yield _row(**delays, **times, agent=text, replied=began, finished=ended, interrupted=cut)
            asked, tools = Fields(), []
    for turn in listed:  # the transcript is withheld, or has fewer replies
        yield Fields({"caller": ""} | asked | turn)
        asked = Fields()
    yield asked


def _row(**cells: object) -> Fields:
    return Fields({column: str(value) for column, value in cells.items() if value})


def _times(said: Fields, start: float) -> tuple[float | None, float | None]:
    if words := said.parts("words"):
        ended = words[-1].number("end")
        return start + (words[0].number("start") or 0), ended and start + ended
    if said.keys().isdisjoint(_OFFSETS):
        return None, None
    began, milliseconds = start + (said.number(*_OFFSETS) or 0), said.number("duration") or 0
    lasted = logged.between(said.moment("time"), said.moment("end_time")) or milliseconds / 1000
    return began, logged.after(began, lasted)
