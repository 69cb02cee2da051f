"""A reply on its way to the line: the LLM's text becomes sentences, and TTS's audio is sent."""

from asyncio import Future
from collections.abc import Callable
from dataclasses import dataclass, field

from agentsim.audio.clips import Audio
from agentsim.records.turn import RequestTiming
from agentsim.stages.phrasing import SentenceSplitter, without_markup
from agentsim.stages.stage import RequestFailed
from agentsim.waiting import wake

Sentence = tuple[str, float]  # its text, and when that was ready


@dataclass(slots=True, eq=False)
class Sentences:
    """Holds a reply's sentences until they are read."""

    _splitter: SentenceSplitter
    _job: RequestTiming | None  # the LLM's, if there is one
    _now: Callable[[], float]
    text: str = ""  # all that has been written
    _unread: list[Sentence] = field(default_factory=list)
    _closed: bool = False
    _reader: Future[None] | None = None

    def write(self, piece: str) -> None:
        self.text += piece
        for sentence in self._splitter.push(piece):
            self._offer(sentence)

    def close(self) -> None:
        self._closed = True
        for sentence in self._splitter.flush():
            self._offer(sentence)
        wake(self._reader)

    async def read(self) -> Sentence | None:
        """Returns the next sentence, or None after the last. Raises RequestFailed once the LLM has failed."""
        if not self._unread and not self._closed:
            self._reader = Future()
            await self._reader
        if self._job and self._job.error is not None:
            raise RequestFailed(self._job)
        return self._unread.pop(0) if self._unread else None

    def _offer(self, sentence: str) -> None:
        if text := without_markup(sentence):
            self._unread.append((text, self._now()))
            wake(self._reader)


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
