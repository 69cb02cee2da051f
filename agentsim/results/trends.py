"""Tells changes over a run from noise: slow drift, growing memory, and the recovery from a spike.

Neighbouring turns and samples are alike, so each test of slow change is on ten consecutive blocks of them. A
change is reported only if the blocks are nearly in order, and it is large enough to matter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from agentsim.records.files import moment_ms, ms
from agentsim.records.run import Run
from agentsim.results.model import SilenceDrift, Spike
from agentsim.results.statistics import BLOCKS, ranked
from agentsim.results.turn_series import TurnSeries

SHORTEST_RUN = 300.0  # under this, a change cannot be told from settling in

_FEWEST_TURNS = 20 * BLOCKS
_IN_ORDER = 33  # pairs of blocks that rise, less those that fall, of 45; chance gives that 1 time in 900
_DRIFT = 0.1  # of the median silence
_GROWTH = 0.03  # of the memory,
_GROWTH_MB = 20.0  # and at least this
_USUAL = 0.95  # a turn is slow above this percentile of those before the spike,
_MARGIN = 1.1  # times this
_FEWEST_SETTLED = 5  # turns, to show that it has recovered
_UNSETTLED = 0.25  # a share of slow turns that chance does not keep up
_EVIDENCE = 2.5  # slow turns in excess of that, before they are blamed on the spike


def find_drift(silences: NDArray[np.float64]) -> SilenceDrift | None:
    """Gives the median silence of the first and last fifth of the turns, if it moved steadily."""
    if silences.size < _FEWEST_TURNS:
        return None
    medians = [ranked(block, 0.5) for block in np.array_split(silences, BLOCKS)]
    first, *_, last = (ranked(fifth, 0.5) for fifth in np.array_split(silences, 5))
    # A sudden lasting change leaves the blocks in no order on each side, but the sides far apart.
    apart = any(
        min(side[cut:]) > (1 + 2 * _DRIFT) * max(side[:cut])
        for side in (medians, medians[::-1])
        for cut in range(4, BLOCKS - 3)
    )
    if (apart or abs(_order(medians)) >= _IN_ORDER) and max(first, last) > (1 + _DRIFT) * min(first, last):
        return SilenceDrift(ms(first), ms(last))
    return None


def is_rising(silences: NDArray[np.float64]) -> bool:
    """True if the median grew steadily, or doubled from the first third of the turns to the last."""
    if drift := find_drift(silences):
        return (drift.last_p50_ms or np.inf) > (drift.first_p50_ms or np.inf)
    first, second, last = (ranked(third, 0.5) for third in np.array_split(silences, 3))
    return silences.size >= 60 and first < second <= last and last > 2 * first


def find_memory_growth(run: Run) -> dict[str, float]:
    """Gives MB an hour for each engine whose memory was still growing in the run's second half."""
    growth = {}
    samples = [sample for sample in run.samples if run.scored_from <= sample.at <= run.scored_until]
    for name in dict.fromkeys(name for sample in samples for name in sample.engines):
        readings = [(sample.at, sample.engines[name]) for sample in samples if name in sample.engines]
        times = np.array([at for at, _ in readings])
        on_host = np.array([process.memory_mb for _, process in readings])
        on_card = np.array([process.gpu_memory_mb or 0.0 for _, process in readings])
        if rate := max(_growth(times, on_host), _growth(times, on_card)):
            growth[name] = round(rate * 3600, 1)
    return growth


def _growth(times: NDArray[np.float64], megabytes: NDArray[np.float64]) -> float:
    """Caches and allocators fill and then level off, so the first half is not judged."""
    if times.size < 4 * BLOCKS:
        return 0.0
    times, megabytes = times[times.size // 2 :], megabytes[times.size // 2 :]
    moments = [float(block.mean()) for block in np.array_split(times, BLOCKS)]
    levels = [float(np.median(block)) for block in np.array_split(megabytes, BLOCKS)]
    early, late = levels[BLOCKS // 2 - 1] - levels[0], levels[-1] - levels[BLOCKS // 2]
    large = levels[-1] - levels[0] > max(_GROWTH_MB, _GROWTH * levels[0]) / 2
    if not (large and _order(levels) >= _IN_ORDER and late > early / 2):
        return 0.0
    return (levels[-1] - levels[0]) / (moments[-1] - moments[0])


def _order(values: list[float]) -> int:
    """Gives Kendall's score against time."""
    return sum((later > earlier) - (later < earlier) for earlier, later in combinations(values, 2))


@dataclass(frozen=True)
class LoadStep:
    begins: float
    ends: float
    level: float


def find_spikes(series: TurnSeries, steps: list[LoadStep], origin: float) -> Iterator[Spike]:
    for before, spike, after in _spikes(steps):
        yield Spike(
            from_ms=moment_ms(spike.begins - origin),
            until_ms=moment_ms(spike.ends - origin),
            recovery_ms=ms(_recovery(series, before, spike, after)),
            watched_ms=moment_ms(after.ends - after.begins),
        )


def _spikes(steps: list[LoadStep]) -> Iterator[tuple[LoadStep, LoadStep, LoadStep]]:
    """A spike is a rise from some load, up to the step that is back at that load or as near as it gets."""
    first = 0
    while first < len(steps) - 2:
        base = steps[first]
        if not 0 < base.level < steps[first + 1].level:
            first += 1
            continue
        back = first + 1
        while back + 1 < len(steps) and steps[back + 1].level >= steps[back].level:
            back += 1
        if back + 1 == len(steps):
            return
        while back + 1 < len(steps) and base.level < steps[back].level >= steps[back + 1].level:
            back += 1
        last = back
        while last + 1 < len(steps) and steps[last + 1].level <= steps[last].level:
            last += 1
        spike = LoadStep(base.ends, steps[back].begins, max(step.level for step in steps[first:back]))
        yield base, spike, LoadStep(steps[back].begins, steps[last].ends, steps[back].level)
        first = last


def _recovery(series: TurnSeries, before: LoadStep, spike: LoadStep, after: LoadStep) -> float | None:
    """Times from the spike's end to the reply to its last slow turn. None if slow turns never stopped.

    One turn in twenty is slow at any time, so the last slow turn says nothing. The end of the run of them
    is where slow turns are furthest ahead of a share well above that.
    """
    usual = ranked(series.between(before.begins, before.ends).silences, _USUAL)
    slow = series.between(after.begins, after.ends).silences > usual * _MARGIN
    if not (slow.size and np.isfinite(usual)):
        return None
    lead = np.cumsum(slow - _UNSETTLED)
    left = int(np.argmax(lead)) + 1
    if lead[left - 1] < _EVIDENCE and not slow[:left].all():
        left = 0
    if slow.size - left < max(_FEWEST_SETTLED, slow.size // 10):
        return None
    since = series.between(spike.begins, after.ends)
    blamed = slice(since.dues.size - slow.size + left)
    silences = since.silences[blamed]
    replies = since.dues[blamed] + np.where(np.isfinite(silences), silences, 0.0)
    return float(np.max(replies[silences > usual * _MARGIN] - after.begins, initial=0.0))
