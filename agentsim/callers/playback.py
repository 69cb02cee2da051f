"""The caller's loudspeaker: audio plays at one second per second from the first chunk."""

import math
from typing import NamedTuple

from agentsim.audio.audibility import Onset
from agentsim.audio.clips import Audio


class _Gap(NamedTuple):
    position: float  # seconds of audio before it
    began: float
    seconds: float


class Playback:
    """Plays one reply. `tolerance` is the longest gap that is not an underrun."""

    def __init__(self, tolerance: float = 0.02) -> None:
        self.audible: float | None = None  # when the speech begins, which may be still to come
        self.leading_silence = 0.0  # audio played before that
        self.ends: float | None = None  # when what has come so far will have played
        self.seconds = 0.0  # of audio so far
        self.chunks = 0
        self.tolerance = tolerance
        self._onset = Onset()
        self._gaps: list[_Gap] = []
        self._began = 0.0

    def add(self, chunk: Audio, now: float) -> float:
        """Takes a chunk that arrived at `now`, and returns when it starts to play."""
        if self.ends is None:
            self._began = self.ends = now
        elif now > self.ends:
            self._gaps.append(_Gap(self.seconds, self.ends, now - self.ends))
            self.ends = now
        starts = self.ends
        self.ends += chunk.seconds
        self.seconds += chunk.seconds
        self.chunks += 1
        if self.audible is None and (quiet := self._onset.find(chunk)) is not None:
            self.leading_silence, self.audible = quiet, self._began + quiet
            if self._gaps:
                self.audible += sum(gap.seconds for gap in self._gaps if not self._in_speech(gap))
        return starts

    def cut(self, spoken_over: float, stops: float, more_was_coming: bool) -> float:
        """Returns the seconds of audio that are never played. Gaps count until the caller speaks."""
        assert self.ends is not None
        later_gaps = sum(max(0.0, min(gap.seconds, gap.began + gap.seconds - stops)) for gap in self._gaps)
        if more_was_coming:
            self._gaps.append(_Gap(self.seconds, self.ends, math.inf))
        self._gaps = [
            gap._replace(seconds=min(gap.seconds, spoken_over - gap.began))
            for gap in self._gaps
            if gap.began < spoken_over
        ]
        return max(0.0, self.ends - stops - later_gaps)

    @property
    def underruns(self) -> list[float]:
        """Lists the underruns' lengths. A gap before the speech has begun is part of the silence instead."""
        if self.audible is None or not self._gaps:
            return []
        return [
            gap.seconds for gap in self._gaps if self._in_speech(gap) and gap.seconds > self.tolerance + 1e-9
        ]

    def _in_speech(self, gap: _Gap) -> bool:
        return gap.position > self.leading_silence + 1e-9
