"""One call as a stereo WAV, the caller left and the agent right, so that its silence can be heard."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from agentsim.audio.clips import Audio, Samples
from agentsim.records.files import writing
from agentsim.records.turn import Turn

RATE = 24_000
_HUM_HZ = (220, 330)


class CallRecording:
    def __init__(self, call: int) -> None:
        self.call, self.file = call, f"call-{call}.wav"
        self._clips: list[tuple[int, float, Audio]] = []

    def caller(self, at: float, audio: Audio) -> None:
        self._clips.append((0, at, audio))

    def agent(self, at: float, audio: Audio) -> None:
        self._clips.append((1, at, audio))

    def cut_agent(self, stops: float) -> None:
        """The caller interrupted, so nothing of the agent's plays after this moment."""
        self._clips = [
            (side, at, _first(audio, stops - at) if side else audio)
            for side, at, audio in self._clips
            if not side or at < stops
        ]

    @property
    def blank(self) -> bool:
        return not self._clips

    @property
    def has_speech(self) -> bool:
        """A call that was refused has no speech."""
        return any(audio.seconds for _, _, audio in self._clips)

    @property
    def began(self) -> float:
        return self._clips[0][1]

    def save(self, path: Path) -> None:
        import soundfile

        placed = [
            (side, round((at - self.began) * RATE), _sound(audio, side)) for side, at, audio in self._clips
        ]
        stereo = np.zeros((max(start + sound.size for _, start, sound in placed), 2), np.int16)
        for side, start, sound in placed:
            stereo[start : start + sound.size, side] = sound
        with writing(path), path.open("wb") as file:
            soundfile.write(file, stereo, RATE, format="WAV")


class Recorder:
    """Records call number `chosen`, and that many of the `slowest`, by their longest scored silence."""

    def __init__(self, chosen: int | None = None, slowest: int = 0) -> None:
        self.chosen = None if chosen is None else CallRecording(chosen)
        self._most = slowest
        self._live: dict[int, CallRecording] = {}
        self._slowest: dict[int, tuple[CallRecording, Turn]] = {}  # with its slowest turn

    @contextmanager
    def recording(self, call: int) -> Iterator[None]:
        if self.chosen and self.chosen.call == call:
            self._live[call] = self.chosen
        elif self._most:
            self._live[call] = CallRecording(call)
        try:
            yield
        finally:
            self._live.pop(call, None)

    def of(self, call: int) -> CallRecording | None:
        return self._live.get(call)

    def weigh(self, turn: Turn) -> None:
        if not (self._most and turn.scored and (recording := self.of(turn.call)) and recording.has_speech):
            return
        if turn.call not in self._slowest or _wait(turn) > _wait(self._slowest[turn.call][1]):
            self._slowest[turn.call] = recording, turn
        if len(self._slowest) > self._most:
            del self._slowest[self.slowest[-1][0].call]

    @property
    def slowest(self) -> list[tuple[CallRecording, Turn]]:
        return sorted(self._slowest.values(), key=lambda kept: -_wait(kept[1]))


def _wait(turn: Turn) -> float:
    return math.inf if turn.silence is None else turn.silence


def _first(audio: Audio, seconds: float) -> Audio:
    if audio.samples is None:
        return replace(audio, seconds=min(audio.seconds, seconds))
    return Audio.of(audio.samples[: math.ceil(seconds * audio.rate)], audio.rate)


def _sound(audio: Audio, side: int) -> Samples:
    """Modelled speech has no samples, so a hum stands for it."""
    import soxr

    if audio.samples is not None:
        resampled: Samples = soxr.resample(audio.samples, audio.rate, RATE)
        return resampled
    time = np.arange(round(audio.seconds * RATE)) / RATE
    return np.array(3000 * np.sin(2 * np.pi * _HUM_HZ[side] * time) * (time >= audio.quiet), np.int16)
