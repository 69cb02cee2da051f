"""Interpolates a measured relation, with straight lines between its points."""

from bisect import bisect_left
from collections.abc import Mapping


class Curve:
    def __init__(self, points: Mapping[float, float]) -> None:
        self._xs, self._ys = zip(*sorted(points.items()), strict=True)

    def level(self, x: float) -> float:
        """Interpolates, and beyond the points takes the nearest one's value."""
        xs, ys = self._xs, self._ys
        right = bisect_left(xs, x)
        if right == 0 or right == len(xs):
            return float(ys[0] if right == 0 else ys[-1])
        left = right - 1
        return float(ys[left] + (ys[right] - ys[left]) * (x - xs[left]) / (xs[right] - xs[left]))

    def proportional(self, x: float) -> float:
        """Grows in proportion to x beyond the last point, so no gain is assumed that was not seen."""
        return self.level(x) * max(1.0, x / float(self._xs[-1]))
