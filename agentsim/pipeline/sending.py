"""A reply's audio on its way from TTS to the line."""

from collections.abc import Callable

from agentsim.audio.clips import Audio


class AudioSender:
    """Holds each sentence's audio until `prebuffer` of it has come, and counts what has been sent."""

    def __init__(
        self, deliver: Callable[[Audio, float], None], prebuffer: float, now: Callable[[], float]
    ) -> None:
        self._deliver, self._prebuffer, self._now = deliver, prebuffer, now
        self._held: list[Audio] | None = None
        self.runs_dry: float | None = None  # more must be sent by then, for the caller to hear no gap

    @property
    def held_seconds(self) -> float:
        return sum(chunk.seconds for chunk in self._held or ())

    def begin_sentence(self) -> None:
        self._held = [] if self._prebuffer else None

    def send(self, chunk: Audio) -> None:
        if self._held is None:
            now, runs_dry = self._now(), self.runs_dry
            self.runs_dry = (runs_dry if runs_dry and runs_dry > now else now) + chunk.seconds
            self._deliver(chunk, now)
            return
        self._held.append(chunk)
        if self.held_seconds >= self._prebuffer - 1e-9:
            self.release()

    def release(self) -> None:
        """Sends what was held of the sentence, and the rest of it as it comes."""
        held, self._held = self._held, None
        for chunk in held or ():
            self.send(chunk)
