"""A distribution of durations, in constant memory."""

from collections import defaultdict

import numpy as np

from agentsim.records.files import ms
from agentsim.results.model import Durations
from agentsim.results.statistics import nearest_rank

_BITS = 11  # kept of each duration's microseconds, as in an HdrHistogram of three digits


class Distribution:
    """Counts durations, each to a thousandth of its size."""

    def __init__(self) -> None:
        self._counts: defaultdict[int, int] = defaultdict(
            int
        )  # by the most microseconds that each bucket holds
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
