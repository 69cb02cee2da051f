"""Something that rises and falls through a run, such as a queue's length, in constant memory."""

import math

import numpy as np
from numpy.typing import NDArray

_MOST_STEPS = 72
_BINS = 8192  # so many to a step that a step's edge may fall inside one
_MOST_PENDING = 3 * 1024


class Level:
    """Its bins double in width as the run grows, since nobody knows yet how long that will be."""

    def __init__(self) -> None:
        self._pending: list[float] = []
        self._width = 1 / 64
        self._sums = np.zeros((2, _BINS))  # in each bin: of the changes, and of each one times its moment

    def hold(self, begin: float, end: float, height: float = 1.0) -> None:
        self._pending += begin, end, height
        if len(self._pending) >= _MOST_PENDING:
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
