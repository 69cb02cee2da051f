"""compare.json, whose fields docs/compare.md describes."""

from dataclasses import dataclass

from agentsim.planning.plan import LoadPlan
from agentsim.records.turn import StageName
from agentsim.results.model import Figures


@dataclass(frozen=True)
class Speed:
    """This is a TTS engine's, in one setting."""

    replies: int
    first_audio_ms: Figures
    rtf: float | None


@dataclass(frozen=True)
class Neighbour:
    """This is the ASR's or the LLM's part of the mean silence."""

    engine: str
    alone_ms: float | None
    full_ms: float | None


@dataclass(frozen=True)
class ContentionRow:
    tts: str
    concurrency: int | None
    alone: Speed | None
    isolated: Speed | None
    full: Speed | None
    neighbours: dict[StageName, Neighbour]


@dataclass(frozen=True)
class Skipped:
    tts: str
    concurrency: int | None  # where only that load did not fit
    reason: str


@dataclass(frozen=True, kw_only=True)
class ComparePlan(LoadPlan):
    rows: list[ContentionRow]
    skipped: list[Skipped]
    profile_argument: str | None = None  # what --profile takes for its machine
