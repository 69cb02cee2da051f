"""A TTS engine's figures over the same replies in several runs.

A slower run gets through fewer turns, and a long sentence takes longer than a short one. So the turns scored
in the full pipeline are looked up in the other runs, and what differs is then the contention.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from agentsim.planning.compare.result import Speed
from agentsim.planning.run_spec import RunOutcome
from agentsim.records.files import ms
from agentsim.records.turn import RequestTiming, Turn, Work
from agentsim.results.engines import fit_alone
from agentsim.results.statistics import nearest_rank, ratio


def replies_in(run: RunOutcome, full: RunOutcome) -> list[list[RequestTiming]]:
    """Returns the run's TTS requests for each turn that was scored in the full pipeline."""
    scored = {(turn.call, turn.turn) for turn in full.turns if turn.scored}
    return [*filter(None, (_spoken(turn) for turn in run.turns if (turn.call, turn.turn) in scored))]


def solitary_requests(turns: Iterable[Turn]) -> Iterator[RequestTiming]:
    """Finds the TTS requests that ran to their end with no other beside them."""
    jobs = (job for turn in turns for job in _spoken(turn))
    spans = [
        (job.started, job.ended, job) for job in jobs if job.started is not None and job.ended is not None
    ]
    spans.sort(key=lambda span: span[:2])
    busy_until = list(accumulate((ended for _, ended, _ in spans), max))
    for index, (started, ended, job) in enumerate(spans):
        clear_before = index == 0 or busy_until[index - 1] <= started
        clear_after = index + 1 == len(spans) or ended <= spans[index + 1][0]
        if clear_before and clear_after and _whole(job):
            yield job


def speed(replies: Sequence[Sequence[RequestTiming]]) -> Speed | None:
    """A first sentence that was given up before its audio came ranks above all the others.

    Its wait runs from when it was sent, since an early LLM has it ready before the turn is confirmed.
    """
    firsts = [jobs[0] for jobs in replies if jobs[0].first_chunk is not None or not _whole(jobs[0])]
    waits = [math.inf if job.first_chunk is None else job.first_chunk - job.queued for job in firsts]
    work = _total(job for jobs in replies for job in jobs)
    return _speed(waits, work.running, work.audio)


def speed_alone(
    replies: Sequence[Sequence[RequestTiming]], solitary: Sequence[RequestTiming]
) -> Speed | None:
    """Reads a real engine's from a line through the requests that had the machine to themselves."""
    whole = fit_alone(list(solitary))
    opening = fit_alone([replace(job, ended=job.first_chunk) for job in solitary if job.first_chunk])
    if whole is None or opening is None:
        return None
    waits = [opening.seconds(_total(jobs[:1])) for jobs in replies if _whole(jobs[0])]
    work = _total(job for jobs in replies for job in jobs)
    return _speed(waits, whole.seconds(work), work.audio)


def _spoken(turn: Turn) -> list[RequestTiming]:
    return [job for job in turn.jobs if job.stage == "tts"]


def _whole(job: RequestTiming) -> bool:
    return not job.cancelled and job.error is None and job.ended is not None


def _total(jobs: Iterable[RequestTiming]) -> Work:
    work = Work()
    for job in filter(_whole, jobs):
        work.add(job)
    return work


def _speed(waits: list[float], running: float, audio: float) -> Speed | None:
    if not waits:
        return None
    waits.sort()
    ranks = {"p50": nearest_rank(len(waits), 0.5), "p95": nearest_rank(len(waits), 0.95)}
    return Speed(
        len(waits), {name: ms(waits[rank - 1]) for name, rank in ranks.items()}, ratio(running, audio)
    )
