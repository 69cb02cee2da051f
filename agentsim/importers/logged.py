"""Describes a call as a log tells it, whichever framework wrote the log.

Times are seconds since the epoch, and None is what the log does not say. There is no field for a room, a
participant or an id, so none can reach an output.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from agentsim.readers.document import data_file
from agentsim.readers.fields import Fields
from agentsim.records.turn import StageName
from agentsim.text_length import speaking_seconds

FRAMEWORKS: dict[str, dict[str, Any]] = data_file(__file__, "frameworks.yaml")
LONGEST_DELAY = 300.0  # nobody holds the line through a longer silence, so it is a fault of the log

_MILLISECONDS_FROM = 30  # no stage usually takes 30 s, or as little as 30 ms


@dataclass(frozen=True)
class LoggedRequest:
    """Times one request to the LLM or the TTS."""

    model: str
    began: float
    first_chunk: float | None


@dataclass(frozen=True)
class CallerSpeech:
    text: str
    ended: float
    began: float | None = None
    model: str = ""
    transcribed: float | None = None
    confirmed: float | None = None  # the framework ended the caller's turn

    @property
    def seconds(self) -> float:
        if self.began is not None and self.began < self.ended:
            return self.ended - self.began
        return speaking_seconds(self.text)


@dataclass(frozen=True)
class AgentSpeech:
    text: str
    began: float
    ended: float | None = None
    latency: float | None = None  # the silence before it, as far as the log shows
    interrupted: bool = False
    tool: float | None = None  # seconds that it waited for tools
    llm: tuple[LoggedRequest, ...] = ()  # the last one wrote it
    tts: LoggedRequest | None = None
    understated: bool = False  # the log leaves a part of the silence out of `latency`

    @property
    def doubtful(self) -> bool:
        """True if the caller may have waited for any length of time."""
        return self.latency is None or self.understated


@dataclass
class LoggedTurn:
    said: CallerSpeech
    reply: AgentSpeech | None = None
    ended: float = 0.0  # the reply did, or the caller gave up on one
    error: str | None = None
    forfeited: int | None = None  # as on a Turn
    think: float | None = None
    interrupt_after: float | None = None


@dataclass(frozen=True)
class LoggedCall:
    framework: str
    began: float
    ended: float
    speech: list[CallerSpeech | AgentSpeech]  # in order
    turn_taking: dict[str, Any]  # as scenario keys
    errors: list[tuple[float, StageName]] = field(default_factory=list)
    prompt: str = ""
    language: str = ""
    agent_hung_up: bool = False
    failure: str = ""  # the platform's code for the error that ended it
    read_as: str = ""  # for the user: the kind of log, its units, and what its silence is
    greeting: str = ""  # this and the exchanges are what pairing makes of the speech
    exchanges: list[LoggedTurn] = field(default_factory=list)

    @property
    def replies(self) -> list[AgentSpeech]:
        return [exchange.reply for exchange in self.exchanges if exchange.reply]


def stages_before(
    sound: float,
    first_token: float | None,
    first_audio: float | None,
    first_sentence: float | None = None,
    models: tuple[str, str] = ("", ""),
) -> tuple[tuple[LoggedRequest, ...], LoggedRequest | None]:
    """Lays the LLM's and the TTS's delays end to end, back from the sound, for a log that has no more."""
    if first_audio is None:
        return (), None
    tts = LoggedRequest(models[1], sound - first_audio, sound)
    if first_token is None:
        return (), tts
    began = tts.began - (first_sentence or first_token)
    return (LoggedRequest(models[0], began, began + first_token),), tts


def unit_of(delays: Iterable[float | None]) -> float:
    """Infers the delays' unit in seconds, since one vendor uses seconds and ms under the same names."""
    known = [delay for delay in delays if delay and delay < LONGEST_DELAY * 1000]
    return 0.001 if known and median(known) > _MILLISECONDS_FROM else 1.0


def unit_name(unit: float) -> str:
    return "seconds" if unit == 1 else "milliseconds"


def delay(record: Fields, name: str, unit: float = 1.0) -> float | None:
    """Reads a delay as seconds, from `name_ms` or from `name` in that unit."""
    written = record.number(f"{name}_ms")
    return written / 1000 if written else (written := record.number(name)) and written * unit


def after(moment: float | None, seconds: float | None) -> float | None:
    return moment + seconds if moment and seconds and seconds < LONGEST_DELAY else None


def between(earlier: float | None, later: float | None) -> float | None:
    return later - earlier if earlier and later and later > earlier else None


def model_name(written: str) -> str:
    """Strips a model's folders, which may name a person."""
    name = written.replace("\\", "/").rstrip("/").rpartition("/")[2][:60]
    return "" if name == "unknown" else name
