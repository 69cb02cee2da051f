"""Accumulators of constant memory: a distribution of durations, and a level over time."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from agentsim.records.files import ms
from agentsim.results.model import Durations
from agentsim.results.statistics import nearest_rank

_BITS = 11  # kept of each duration's microseconds, as in an HdrHistogram of three digits
_MOST_PENDING = 512  # few enough that counting them does not stall a measured run
_MOST_STEPS = 72
_BINS = 8192  # so many to a step that a step's edge may fall inside one
_MOST_PENDING_CHANGES = 3 * 1024


class Distribution:
    """Counts durations, each to a thousandth of its size."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()  # by the most microseconds that each bucket holds
        self._pending: list[float] = []
        self._count, self._total, self._most = 0, 0.0, 0.0

    def add(self, seconds: float) -> None:
        self._pending.append(seconds)
        if len(self._pending) == _MOST_PENDING:
            self._count_pending()

    @property
    def count(self) -> int:
        return self._count + len(self._pending)

    @property
    def total(self) -> float:
        return sum(self._pending, self._total)

    @property
    def most(self) -> float:
        return max([self._most, *self._pending])

    def percentile(self, fraction: float) -> float | None:
        if not self.count:
            return None
        self._count_pending()
        buckets, counts = zip(*sorted(self._counts.items()), strict=True)
        place = np.searchsorted(np.cumsum(counts), nearest_rank(self.count, fraction))
        return min(self.most, int(buckets[place]) / 1e6)

    def in_ms(self) -> Durations:
        if not self.count:
            return Durations(None, None, None, None)
        p50, p95 = self.percentile(0.5), self.percentile(0.95)
        return Durations(ms(p50), ms(p95), ms(self.most), ms(self.total / self.count))

    def _count_pending(self) -> None:
        microseconds = np.rint(np.array(self._pending) * 1e6).clip(min=0).astype(np.int64)
        dropped = (np.frexp(microseconds)[1].astype(np.int64) - _BITS).clip(min=0)
        self._counts.update((microseconds | ((1 << dropped) - 1)).tolist())
        self._count, self._total, self._most = self.count, self.total, self.most
        self._pending.clear()


class Level:
    """Follows something that rises and falls, such as a queue, in bins that widen as the run grows."""

    def __init__(self) -> None:
        self._pending: list[float] = []
        self._width = 1 / 64
        self._sums = np.zeros((2, _BINS))  # in each bin: of the changes, and of each one times its moment

    def hold(self, begin: float, end: float, height: float = 1.0) -> None:
        self._pending += begin, end, height
        if len(self._pending) >= _MOST_PENDING_CHANGES:
            self._bin()

    def means(self, span: float) -> NDArray[np.float64]:
        """Averages the level over equal steps of the first `span` seconds."""
        self._bin(span)
        edges = self._width * np.arange(_BINS + 1)
        heights, moments = np.pad(np.cumsum(self._sums, axis=1), ((0, 0), (1, 0)))
        steps = np.linspace(0, span, min(_MOST_STEPS, math.ceil(span)) + 1)
        areas = np.interp(steps, edges, edges * heights - moments)
        return np.array(np.diff(areas) / np.diff(steps)).clip(min=0)

    def _bin(self, reach: float = 0.0) -> None:
        begins, ends, heights = np.array(self._pending, float).reshape(-1, 3).T
        self._pending = []
        moments, changes = np.concatenate([begins, ends]).clip(min=0), np.concatenate([heights, -heights])
        while moments.max(initial=reach) >= self._width * _BINS:
            self._sums = np.pad(self._sums.reshape(2, -1, 2).sum(axis=2), ((0, 0), (0, _BINS // 2)))
            self._width *= 2
        bins = (moments / self._width).astype(int)
        self._sums += [np.bincount(bins, weights, _BINS) for weights in (changes, changes * moments)]
