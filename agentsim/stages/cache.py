"""Speech that need not be synthesised again."""

from collections import OrderedDict
from collections.abc import Sequence

from agentsim.audio.clips import Audio
from agentsim.records.run import RoutingRecord

Place = tuple[int, int]  # in the scripts: a dialogue, and a turn of it

_REMEMBERED = 16  # sentences known by their words alone, for each whose audio may be kept


class SpeechCache:
    """Keeps audio by voice and sentence. Phrases stay for good, and learned sentences are evicted by LRU.

    A run plays each dialogue many times, and real callers do not. So a learned sentence is a hit only once
    it has been said at two places in the scripts.
    """

    def __init__(self, most_learned: int, record: RoutingRecord) -> None:
        self.most_learned, self._record = most_learned, record
        self._phrases: dict[tuple[str, str], Sequence[Audio]] = {}
        self._learned: OrderedDict[tuple[str, str], Sequence[Audio]] = OrderedDict()
        self._only_place: OrderedDict[str, Place | None] = OrderedDict()

    def pin(self, voice: str, text: str, chunks: Sequence[Audio]) -> None:
        self._phrases[voice, _tidy(text)] = chunks

    def phrase(self, voice: str, text: str) -> Sequence[Audio] | None:
        return self._phrases.get((voice, _tidy(text)))

    def recurs(self, text: str, place: Place) -> bool:
        """Notes that it is said here, and tells whether it has been said anywhere else."""
        text = _tidy(text)
        recurs = self._only_place.pop(text, place) != place
        self._only_place[text] = None if recurs else place
        if len(self._only_place) > _REMEMBERED * self.most_learned:
            self._only_place.popitem(last=False)
        return recurs

    def learned(self, voice: str, text: str, recurs: bool) -> Sequence[Audio] | None:
        if (key := (voice, _tidy(text))) not in self._learned:
            return None
        self._learned.move_to_end(key)
        self._record.learned_hits += 1
        self._record.replayed_hits += not recurs
        return self._learned[key] if recurs else None

    def learn(self, voice: str, text: str, chunks: Sequence[Audio]) -> None:
        self._learned.setdefault((voice, _tidy(text)), chunks)
        if len(self._learned) > self.most_learned:
            self._learned.popitem(last=False)
            self._record.evicted += 1
        self._record.learned = len(self._learned)


def _tidy(text: str) -> str:
    return " ".join(text.split())
