"""The compute that an interrupted reply spent on speech that nobody heard."""

from agentsim.records.turn import RequestTiming, Turn


def wasted_by_barge_in(turn: Turn) -> list[float]:
    """Returns the seconds that each of the turn's jobs wasted.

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
