"""A TTS engine's figures over the same replies in several runs.

A slower run gets through fewer turns, and a long sentence takes longer than a short one. So the turns scored
in the full pipeline are looked up in the other runs, and what differs is then the contention.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from agentsim.planning.compare.result import FEWEST_TURNS, Speed
from agentsim.planning.turn_figures import TurnFigures, finished_work, is_finished, sentences_of
from agentsim.records.turn import RequestTiming, Turn
from agentsim.results.engines import fit_alone
from agentsim.results.statistics import PERCENTILES, nearest_rank, ratio


def solitary_requests(turns: Iterable[Turn]) -> Iterator[RequestTiming]:
    """Finds the TTS requests that ran to their end with no other beside them."""
    jobs = (job for turn in turns for job in sentences_of(turn))
    spans = [
        (job.started, job.ended, job) for job in jobs if job.started is not None and job.ended is not None
    ]
    spans.sort(key=lambda span: span[:2])
    busy_until = list(accumulate((ended for _, ended, _ in spans), max))
    for index, (started, ended, job) in enumerate(spans):
        clear_before = index == 0 or busy_until[index - 1] <= started
        clear_after = index + 1 == len(spans) or ended <= spans[index + 1][0]
        if clear_before and clear_after and is_finished(job):
            yield job


def speed(turns: Sequence[TurnFigures]) -> Speed | None:
    """A first sentence that was given up before its audio came ranks above all the others.

    Its wait runs from when it was sent, since an early LLM has it ready before the turn is confirmed.
    """
    waits = [turn.first_audio for turn in turns if turn.first_audio is not None]
    waits += [math.inf for turn in turns if turn.given_up]
    return _speed(waits, sum(turn.running for turn in turns), sum(turn.audio for turn in turns))


def speed_alone(turns: Iterable[Turn], solitary: Sequence[RequestTiming]) -> Speed | None:
    """Reads a real engine's from a line through the requests that had the machine to themselves."""
    whole = fit_alone(list(solitary))
    opening = fit_alone([replace(job, ended=job.first_chunk) for job in solitary if job.first_chunk])
    if whole is None or opening is None:
        return None
    replies = [*filter(None, (sentences_of(turn) for turn in turns if turn.scored))]
    waits = [1000 * opening.seconds(finished_work(jobs[:1])) for jobs in replies if is_finished(jobs[0])]
    work = finished_work([job for jobs in replies for job in jobs])
    return _speed(waits, whole.seconds(work), work.audio)


def _speed(waits_ms: list[float], running: float, audio: float) -> Speed | None:
    def percentile(name: str) -> float | None:
        wait = sorted(waits_ms)[nearest_rank(count, PERCENTILES[name]) - 1]
        return round(wait, 3) if count >= FEWEST_TURNS[name] and math.isfinite(wait) else None

    if not (count := len(waits_ms)):
        return None
    return Speed(count, {name: percentile(name) for name in FEWEST_TURNS}, ratio(running, audio))
