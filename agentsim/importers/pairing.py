"""Pairs what a logged caller said with the reply, and makes the turn records that every report reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from agentsim.importers.logged import (
    FRAMEWORKS,
    AgentSpeech,
    CallerSpeech,
    LoggedCall,
    LoggedRequest,
    LoggedTurn,
)
from agentsim.records.turn import RequestTiming, StageName, Turn
from agentsim.text_length import CHARS_PER_SECOND, spoken_length

# A caller who speaks again or hangs up sooner than this had not been waiting. It is also the longest that
# either framework waits by default for a caller who seems unfinished.
PATIENCE = 3.0
_TIME_TO_HANG_UP = 10.0  # an agent that ends the call this soon after a goodbye has answered it
_AT_ONCE = 0.05  # a step that began this soon after another had been waiting for it


def pair_turns(call: LoggedCall, skipped: Counter[str]) -> LoggedCall:
    """Gives the call with its greeting and its exchanges."""
    pace, greeting = _pace(call), ""
    exchanges: list[LoggedTurn] = []
    waiting: CallerSpeech | None = None
    spoke_until = call.began  # the agent did; a caller who talks over it is not yet waiting

    def gave_up(said: CallerSpeech, at: float, patience: float = PATIENCE) -> bool:
        since = said.ended - said.seconds
        failed = next((stage for moment, stage in call.errors if since <= moment <= at), None)
        if lost := bool(failed) or at - max(said.ended, spoke_until) >= patience:
            exchanges.append(LoggedTurn(said, ended=at, error=_stage_error(failed)))
        return lost

    for speech in call.speech:
        if isinstance(speech, CallerSpeech):
            if waiting and not gave_up(waiting, speech.ended - speech.seconds):
                skipped["caller_went_on"] += 1
                text = f"{waiting.text} {speech.text}".strip()
                speech = replace(speech, text=text, began=speech.ended - speech.seconds - waiting.seconds)
            waiting = speech
            continue
        last = exchanges[-1].reply if exchanges else None
        if waiting is None and speech.latency and speech.began - speech.latency > (last.began if last else 0):
            # A speech-to-speech model may log no words.
            waiting = CallerSpeech("", speech.began - speech.latency)
        spoke_until = max(speech.began, speech.ended or speech.began + spoken_length(speech.text) / pace)
        if waiting:
            exchanges.append(LoggedTurn(waiting, speech, spoke_until))
            waiting = None
        elif last:  # the agent went on, as after a tool
            text = f"{last.text} {speech.text}"
            exchanges[-1].reply = replace(last, text=text, interrupted=speech.interrupted)
            exchanges[-1].ended = spoke_until
        else:
            greeting = greeting or speech.text
    if call.failure:
        said = waiting or CallerSpeech("", max(call.ended, spoke_until))
        exchanges.append(LoggedTurn(said, ended=call.ended, error=f"the call ended with {call.failure}"))
    elif waiting and not gave_up(waiting, call.ended, _TIME_TO_HANG_UP if call.agent_hung_up else PATIENCE):
        skipped["agent_hung_up" if call.agent_hung_up else "caller_hung_up"] += 1
    _add_pauses(exchanges)
    return replace(call, greeting=greeting, exchanges=exchanges)


def count_losses(calls: Sequence[LoggedCall]) -> None:
    """Marks each call that ended unanswered with the turns that it did not get.

    A log has no script, so those are the turns that whole calls went on to have from the same place.
    """
    greeted = [bool(call.greeting) for call in calls if call.speech]
    greets = sum(greeted) > len(greeted) / 2
    for call in calls:
        if not call.speech and not call.exchanges:
            error = next((_stage_error(stage) for _, stage in call.errors), None)
            if error or (greets and call.ended - call.began >= PATIENCE):
                call.exchanges.append(LoggedTurn(CallerSpeech("", call.began), ended=call.ended, error=error))
    endings = [(len(call.exchanges), call.exchanges[-1]) for call in calls if call.exchanges]
    whole = Counter(turns for turns, last in endings if last.reply)
    for turns, last in endings:
        if not last.reply:
            further = {length - turns: count for length, count in whole.items() if length >= turns} or {0: 1}
            last.forfeited = round(fmean(further, list(further.values())))


def _stage_error(stage: StageName | None) -> str | None:
    return stage and f"the log has an error from the {stage.upper()}"


def _pace(call: LoggedCall) -> float:
    """Measures the agent's characters a second, from the replies that were heard to a logged end."""
    timed = [
        (spoken_length(reply.text), reply.ended - reply.began)
        for reply in call.speech
        if isinstance(reply, AgentSpeech)
        and reply.text
        and reply.ended
        and reply.ended > reply.began
        and not reply.interrupted
    ]
    seconds = sum(seconds for _, seconds in timed)
    return sum(chars for chars, _ in timed) / seconds if timed else CHARS_PER_SECOND


def _add_pauses(exchanges: list[LoggedTurn]) -> None:
    for exchange, following in pairwise(exchanges):
        if exchange.reply is None:
            continue
        speaks = following.said.ended - following.said.seconds
        if exchange.reply.interrupted and speaks < exchange.ended + PATIENCE:
            exchange.interrupt_after = max(0.0, speaks - exchange.reply.began)
            exchange.ended = min(exchange.ended, max(speaks, exchange.reply.began))
        else:
            exchange.think = max(0.0, speaks - exchange.ended)


def turns_of(calls: Sequence[LoggedCall], *, at_worst: bool = False) -> list[Turn]:
    """Makes turn records in order, timed from the first call. A reply whose latency is missing gives none.

    With `at_worst`, a reply that the log does not time in full counts as one that never came.
    """
    origin, turns = calls[0].began, []
    for number, call in enumerate(calls):
        vad_wait = FRAMEWORKS[call.framework].get("vad_wait", 0.0)
        for index, exchange in enumerate(call.exchanges):
            said, reply = exchange.said, exchange.reply
            due = (reply.began - reply.latency if reply and reply.latency else said.ended) - origin
            turn = Turn(number, index, True, said.text, due - said.seconds, due, transcript=said.text or None)
            turn.ended, turn.think = exchange.ended - origin, exchange.think or 0.0
            if reply is None or (at_worst and reply.doubtful):
                turn.outcome = "failed" if exchange.error else "timed_out"
                turn.error, turn.forfeited = exchange.error, exchange.forfeited
            elif reply.latency is None:
                continue
            else:
                _answer(turn, exchange, reply, reply.latency, vad_wait)
            turns.append(turn)
    return sorted(turns, key=lambda turn: turn.due)


def _answer(turn: Turn, exchange: LoggedTurn, reply: AgentSpeech, silence: float, vad_wait: float) -> None:
    turn.outcome, turn.reply, turn.audible = "answered", reply.text, turn.due + silence
    if exchange.interrupt_after is not None:
        turn.barged_in = turn.audible + exchange.interrupt_after
    turn.jobs, endpointing, turn.tool = _path(exchange.said, reply, silence, vad_wait)
    turn.confirmed = None if endpointing is None else turn.due + endpointing
    for job in turn.jobs:
        job.ready, job.queued = turn.due + job.ready, turn.due + job.queued
        job.started, job.first_chunk = job.queued, job.first_chunk and turn.due + job.first_chunk


def _path(
    said: CallerSpeech, reply: AgentSpeech, silence: float, vad_wait: float
) -> tuple[list[RequestTiming], float | None, float]:
    """Returns the requests, the end of the endpointing and the wait for tools, timed from the last word.

    A job's `ready` and `first_chunk` are as logged. Its `queued` is where it joins the critical path, which
    is kept in order and inside the silence, so that no part of the breakdown is negative.
    """
    due = reply.began - silence

    def job(stage: StageName, request: LoggedRequest, joins: float) -> RequestTiming:
        name, first = f"{stage} {request.model}".strip(), request.first_chunk and request.first_chunk - due
        return RequestTiming(name, stage, request.began - due, max(0.0, joins), first_chunk=first)

    confirmed = said.confirmed and min(max(0.0, said.confirmed - due), silence)
    if reply.tts is None or not reply.llm:  # one stage's time would pass for its neighbour's
        return [], confirmed, min(reply.tool or 0.0, silence - (confirmed or 0.0))
    last = reply.llm[-1]
    tts = job("tts", reply.tts, min(reply.tts.began - due, silence))
    passes = [job("llm", last, min(last.began - due, tts.queued))]
    if tool := min(reply.tool or 0.0, passes[0].queued):
        # Most logs have no timings of the pass that asked for the tool.
        untimed = LoggedRequest(last.model, said.confirmed or said.ended, None)
        first = reply.llm[0] if reply.llm[1:] else untimed
        passes.insert(0, job("llm", first, min(first.began - due, passes[0].queued - tool)))
    if confirmed is not None:  # the agent's own hook, which runs between the two, counts with the LLM
        passes[0].queued = min(passes[0].queued, confirmed)
    asked = passes[0].queued
    if said.transcribed is None:
        return [*passes, tts], confirmed, tool

    heard = said.transcribed - due
    asr = job("asr", LoggedRequest(said.model, said.ended, said.transcribed), min(vad_wait, heard, asked))
    if confirmed is not None and asked + _AT_ONCE < confirmed and abs(tts.queued - confirmed) < _AT_ONCE:
        endpointing = tts.queued  # the LLM ran early, and its words were held
    elif asked > heard + _AT_ONCE:
        endpointing = asked  # the transcript was held
    else:
        endpointing = asr.queued
    return [asr, *passes, tts], endpointing, tool
