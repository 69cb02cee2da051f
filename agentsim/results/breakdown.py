"""Where one turn's time went: its silence along the critical path, and the compute that it wasted."""

import math

from agentsim.records.turn import STAGES, RequestTiming, Turn

PARTS = ("endpointing", "asr_queue", "asr", "llm_queue", "llm", "tts_queue", "tts", "leading_silence")

_NO_TIME = dict.fromkeys(PARTS, 0.0)
_QUEUES = {stage: f"{stage}_queue" for stage in STAGES}
_ROUNDING = 2e-6  # of times that were read back from a file


def breakdown(turn: Turn) -> dict[str, float]:
    """Walks back from the first audible sample of an answered turn, asking each time what was waited for.

    Besides PARTS it gives `network` and `tool` where they occur, and `other` for what no job accounts
    for, which is all of it where the agent shows nothing of its stages. The parts sum to the silence.
    """
    assert turn.audible is not None
    if not turn.jobs and turn.confirmed is None and not turn.tool:
        return {"other": turn.audible - turn.due}
    parts = _NO_TIME.copy()
    parts["leading_silence"] = turn.leading_silence
    moment = turn.audible - turn.leading_silence - turn.network
    heard, tool, needed_by = turn.due + turn.network, turn.tool, math.inf
    if turn.answer_audible is not None:  # a filler ended the silence, before the tool had run
        tool = 0.0
    confirmed = heard if turn.confirmed is None else turn.confirmed
    first_sound = next((index for index, job in enumerate(turn.jobs) if job.audio), len(turn.jobs))
    later = None  # the stage of the job that was looked at last
    for job in reversed(turn.jobs[: first_sound + 1]):
        if job.stage == later == "tts" and job.ended is not None and job.ended <= needed_by:
            continue  # a sentence that gave no sound, and was done before the next one's text existed
        if tool and job.stage != "tts" and (later == "llm" or job.stage == "asr"):
            parts["tool"] = min(tool, moment - heard)
            moment, tool = moment - parts["tool"], 0.0
        if later and abs(moment - confirmed) < _ROUNDING:
            break  # this job was done sooner, and what it gave was held until the turn was confirmed
        started = moment if job.started is None else job.started
        parts[job.stage] += moment - started
        parts[_QUEUES[job.stage]] += started - job.queued
        moment, needed_by, later = job.queued, job.ready, job.stage
    if tool:
        parts["tool"] = min(tool, moment - heard)
        moment -= parts["tool"]
    if moment > confirmed + _ROUNDING:
        parts["other"], moment = moment - confirmed, confirmed
    parts["endpointing"] = moment - heard
    if turn.network:
        parts["network"] = 2 * turn.network
    return parts


def wasted_by_barge_in(turn: Turn) -> list[float]:
    """Returns the seconds that each job of an interrupted reply spent on speech that nobody heard.

    All that ran after the agent stopped is wasted. Of what ran before, a sentence wasted the share of its
    audio that was never played, and the LLM the share of its text.
    """
    assert turn.ended is not None
    stopped, unplayed, heard_chars = turn.ended - turn.network, turn.discarded, 0.0
    wasted, replied = [], False
    for job in reversed(turn.jobs):
        unheard = 0.0
        if job.stage == "tts":
            unheard = min(1.0, unplayed / job.audio) if job.audio else float(job.cancelled or job.moved)
            unplayed = max(0.0, unplayed - job.audio)
            heard_chars += (job.work + 1) * (1 - unheard)  # and the space after it
        elif job.stage == "llm" and not replied:  # an earlier pass asked for a tool, which was of use
            unheard, replied = max(0.0, 1 - heard_chars / (len(turn.reply) + 1)), True
        wasted.append(_wasted(job, unheard, stopped))
    return wasted[::-1]


def _wasted(job: RequestTiming, unheard: float, stopped: float) -> float:
    after = min(job.running, max(0.0, (job.ended or stopped) - stopped))
    return after + (job.running - after) * unheard
