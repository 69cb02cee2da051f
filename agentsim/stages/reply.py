"""The LLM's reply on its way to TTS: text goes in as it streams, and sentences come out."""

from asyncio import Future
from collections.abc import Callable
from dataclasses import dataclass, field

from agentsim.records.turn import RequestTiming
from agentsim.stages.markup import without_markup
from agentsim.stages.sentences import SentenceSplitter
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
