"""Percentiles and shares of turns, with bounds that allow for turns being correlated.

Turns that share a queue are slow together, in spells. So n turns whose autocorrelation time is tau are only
n / tau effective samples, and every bound here is the exact binomial one for that smaller number. Bounds are
one-sided, and wrong with a chance of `alpha`. benchmarks/interval_coverage.py counts how often they hold.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agentsim.records.files import ms
from agentsim.results.model import Durations

BLOCKS = 10
ALPHA = 0.05
PERCENTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}

ByBlock = dict[str, list[float]]  # each percentile of all the turns, and then of each of their BLOCKS

_FEWEST_SPELLS = 5  # a run that holds fewer has no upper bounds
_SHORTFALL = 4  # a series that holds k spells understates their length by about this over the root of k
_LONG_RUN = 200  # times its autocorrelation time
_LONG_BATCHES = 20
_CROWDS = 5  # fitted on queues from 40% to 90% busy; see `Dependence`
_WOBBLE = 0.01  # seconds over the quickest silence: timers drift by as much, with no queue behind it
_LONG_SPELL = 10  # turns; a shorter one costs too little to be worth searching for a cycle
_FEWEST_CYCLES = 4
_UNEXPLAINED = 0.1  # of the variance, in a series that counts as a cycle
_CLEAN_SPELL = 4  # a whole spell with no marked turn in it shows at least as much as this many turns
_BITS = 11  # kept of each duration's microseconds, as in an HdrHistogram of three digits


@dataclass(frozen=True)
class Estimate:
    """Infinity stands for a turn that was never answered, or for a bound that too few turns cannot give."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(math.inf, -math.inf, math.inf)


def ratio(top: float | None, bottom: float | None) -> float | None:
    """Divides to four places for a result's field, and gives None where either is missing."""
    return None if top is None or not bottom else round(top / bottom, 4)


def nearest_rank(count: int, fraction: float) -> int:
    """Gives a percentile's rank among that many values, counted from 1."""
    return max(1, math.ceil(count * fraction - 1e-9))


def ranked(values: NDArray[np.float64], fraction: float) -> float:
    """Gives the nearest-rank percentile without bounds, or infinity where it has no value."""
    if not values.size:
        return math.inf
    place = nearest_rank(values.size, fraction) - 1
    return float(np.partition(values, place)[place])


def turns_needed(fraction: float, alpha: float = ALPHA) -> int:
    """Gives the fewest turns with which a percentile has an upper bound at all."""
    return math.ceil(math.log(alpha) / math.log(fraction))


@dataclass(frozen=True)
class Dependence:
    """Says how far a run's turns fall short of being an independent sample of its load."""

    autocorrelation_time: float = 1.0  # so many of them show as much as one independent turn
    stretch: float = 1.0  # their waits would have been so many times as long, had all the calls come
    # A long run of fixed lines shows the time of its tail by itself, which is often far shorter.
    tail_time: float | None = None

    @classmethod
    def of(cls, silences: NDArray[np.float64], turns_an_arrival: int = 0, shortfall: float = 1.0) -> Self:
        """`silences` are in the order of time. `shortfall` is the calls that were due, over those that came.

        Where calls arrive at random, the longest spells come from crowds of them, and a short run that met
        no crowd shows no sign of one. But even a short run shows the queue's memory, between neighbouring
        turns. By queueing theory the spells grow with that memory and with the turns that an arrival
        brings, and the waits grow with the load to a power of about twice its root.
        """
        if (count := silences.size) < BLOCKS:
            return cls()
        silences = np.maximum(silences, silences.min() + _WOBBLE)
        if (ordered := np.sort(silences))[0] == ordered[-1]:
            return cls()
        ranks = np.searchsorted(ordered, silences) + np.searchsorted(ordered, silences, side="right")
        slowest = silences > ordered[nearest_rank(count, 0.9) - 1]
        seen = max(_time_with_margin(ranks), _time_with_margin(slowest))
        neighbours = max(0.0, _autocorrelation(ranks)[1] - 1 / math.sqrt(count))
        memory = 2 * neighbours / (1 - neighbours)
        stretch, tail_time = max(1.0, shortfall) ** (2 * math.sqrt(memory)), None
        if not turns_an_arrival and count >= _LONG_RUN * seen:
            tails = (silences > ordered[nearest_rank(count, fraction) - 1] for fraction in (0.9, 0.95))
            tail_time = min(seen, max(_estimated_time(tail, _LONG_BATCHES) for tail in tails))
        return cls(max(seen, _CROWDS * turns_an_arrival * memory), stretch, tail_time)


def percentiles(
    in_time_order: NDArray[np.float64], alpha: float = ALPHA, dependence: Dependence | None = None
) -> dict[str, Estimate]:
    if not in_time_order.size:
        return dict.fromkeys(PERCENTILES, UNKNOWN)
    ordered, dependence = np.sort(in_time_order), dependence or Dependence.of(in_time_order)
    estimates, high = {}, -math.inf
    for name, fraction in PERCENTILES.items():
        estimate = _percentile(ordered, fraction, dependence, alpha)
        high = max(high, estimate.high)  # never below a lower percentile's
        estimates[name] = replace(estimate, high=high)
    return estimates


def share(in_time_order: NDArray[np.bool_], alpha: float = ALPHA, tau: float = 1.0) -> Estimate:
    """Bounds the share of marked turns. `tau` is that of their silences, which a rare mark would not show."""
    count, marked = in_time_order.size, int(in_time_order.sum())
    if not count:
        return UNKNOWN
    tau = max(tau, _time_with_margin(in_time_order)) if marked else max(1.0, tau / _CLEAN_SPELL)
    shortest = min(tau, max(1.0, count / BLOCKS))  # as for a percentile's lower bound
    low = binomial_share(marked / shortest, count / shortest, alpha).low
    return Estimate(marked / count, low, binomial_share(marked / tau, count / tau, alpha).high)


def binomial_share(marked: float, count: float, alpha: float = ALPHA) -> Estimate:
    """Gives Clopper and Pearson's bounds, which take the turns to be independent."""
    from scipy.special import betaincinv

    low = betaincinv(marked, count - marked + 1, alpha) if marked else 0.0
    high = betaincinv(marked + 1, count - marked, 1 - alpha) if marked < count else 1.0
    return Estimate(marked / count, float(low), float(high))


def by_block(in_time_order: NDArray[np.float64]) -> ByBlock:
    parts = [in_time_order, *np.array_split(in_time_order, BLOCKS)]
    return {name: [ranked(part, fraction) for part in parts] for name, fraction in PERCENTILES.items()}


def paired_change(before: Sequence[float], after: Sequence[float], alpha: float) -> Estimate:
    """Gives the log of a percentile's ratio between runs of the same calls, bounded by its blocks'."""
    from scipy.special import stdtrit

    pairs = np.column_stack([before, after])
    if not (np.isfinite(pairs) & (pairs > 0)).all():
        return UNKNOWN
    whole, *parts = np.log(pairs[:, 1] / pairs[:, 0]).tolist()
    margin = float(stdtrit(BLOCKS - 1, 1 - alpha) * np.std(parts, ddof=1) / math.sqrt(BLOCKS))
    return Estimate(whole, whole - margin, whole + margin)


def _percentile(
    ordered: NDArray[np.float64], fraction: float, dependence: Dependence, alpha: float
) -> Estimate:
    from scipy.special import bdtr, stdtrit

    count, needed = ordered.size, turns_needed(fraction, alpha)
    tau = (dependence.tail_time if fraction > 0.5 else None) or dependence.autocorrelation_time
    value, effective_samples = float(ordered[nearest_rank(count, fraction) - 1]), max(1, round(count / tau))

    def place(independent: int, chance: float, side: int) -> float:
        """The turns under the true percentile are binomial, so the tails of that pick the bounding ranks."""
        rank = bisect(range(independent), chance, key=lambda under: bdtr(under, independent, fraction))
        return (rank + side) * (count + 1) / (independent + 1)

    # An overloaded run is one long spell, and must still be able to fail.
    below = math.floor(place(max(effective_samples, min(count, BLOCKS)), alpha, 0))
    low = float(ordered[below - 1]) if below else -math.inf
    if count < needed or effective_samples < _FEWEST_SPELLS or math.isinf(value):
        return Estimate(value, low, math.inf)
    quickest = float(ordered[0])
    above = math.ceil(place(max(effective_samples, needed), 1 - alpha, 1))
    wait = float(ordered[min(count, above) - 1]) - quickest
    if effective_samples < needed:
        # The bound lies beyond the turns that were seen. A queue's waits have an exponential tail, for
        # which this is the percentile's standard error, as a share of its height above the quickest turn.
        error = math.sqrt(fraction / (1 - fraction) / effective_samples) / -math.log(1 - fraction)
        wait = max(wait, (value - quickest) * math.exp(stdtrit(effective_samples - 1, 1 - alpha) * error))
    return Estimate(value, low, quickest + wait * dependence.stretch)


def _time_with_margin(series: NDArray[np.generic]) -> float:
    """Estimates the autocorrelation time, with a margin for what a short series cannot show."""
    count = series.size
    tau = _estimated_time(series, max(BLOCKS, round(count ** (1 / 3))))
    if tau > _LONG_SPELL:
        tau = min(tau, _time_beside_a_cycle(series.astype(float)))
    tau += min(1.0, tau - 1)  # an estimate misses the faint, slow correlations that come with quick ones
    return tau * (1 + _SHORTFALL * math.sqrt((tau - 1) / count))


def _time_beside_a_cycle(values: NDArray[np.float64]) -> float:
    """Gives the autocorrelation time of a series that is nearly all one repeated cycle, and else infinity.

    Calls that run in step are slow together, but not by chance: every whole cycle has the same turns. The
    doubt that is left is what the cycle does not explain, and the last cycle's being incomplete. With k
    cycles that moves a share by at most 1/4k, which is the standard error of 4k² independent turns.
    """
    count = values.size
    correlations = _autocorrelation(values)[: count // _FEWEST_CYCLES + 1]
    if not (negative := np.flatnonzero(correlations < 0)).size:
        return math.inf
    period = int(negative[0] + correlations[negative[0] :].argmax())
    phases, cycles = np.arange(count) % period, count // period
    residuals = values - (np.bincount(phases, values) / np.bincount(phases))[phases]
    unexplained = float(residuals.var() / values.var()) * cycles / (cycles - 1)
    if unexplained > _UNEXPLAINED:
        return math.inf
    return max(1.0, count / (4 * cycles**2) + unexplained * _estimated_time(residuals, BLOCKS))


def _estimated_time(series: NDArray[np.generic], batches: int) -> float:
    """Returns the longer of two estimates: Geyer's sum of autocorrelations, and that of batch means."""
    count, values = series.size, series.astype(float)
    if count < BLOCKS or not values.var():
        return 1.0
    pairs = _autocorrelation(values)[: count // 2 * 2].reshape(-1, 2).sum(axis=1)
    summed = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    means = [batch.mean() for batch in np.array_split(values, batches)]
    return max(1.0, float(summed), float(np.var(means, ddof=1) * count / batches / values.var()))


def _autocorrelation(series: NDArray[np.float64] | NDArray[np.intp]) -> NDArray[np.float64]:
    padded = 1 << (2 * series.size).bit_length()
    sums = np.fft.irfft(np.abs(np.fft.rfft(series - series.mean(), padded)) ** 2)[: series.size]
    return np.array(sums / sums[0])


class Distribution:
    """Counts durations in constant memory, each to a thousandth of its size."""

    def __init__(self) -> None:
        self._counts = defaultdict[int, int](int)  # by the most microseconds that each bucket holds
        self.count, self.total, self.most = 0, 0.0, 0.0

    def add(self, seconds: float) -> None:
        self.count += 1
        self.total += seconds
        if seconds > self.most:
            self.most = seconds
        microseconds = round(seconds * 1e6) if seconds > 0 else 0
        dropped = (microseconds >> _BITS).bit_length()
        self._counts[microseconds | ((1 << dropped) - 1)] += 1

    def percentile(self, fraction: float) -> float | None:
        if not self.count:
            return None
        buckets, counts = zip(*sorted(self._counts.items()), strict=True)
        place = np.searchsorted(np.cumsum(counts), nearest_rank(self.count, fraction))
        return min(self.most, int(buckets[place]) / 1e6)

    def in_ms(self) -> Durations:
        if not self.count:
            return Durations(None, None, None, None)
        p50, p95 = self.percentile(0.5), self.percentile(0.95)
        return Durations(ms(p50), ms(p95), ms(self.most), ms(self.total / self.count))
