"""A run's progress, and all that it leaves behind besides its turns, which are streamed instead."""

from array import array
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from agentsim.records.facts import EngineFacts, MemoryPool, Sample
from agentsim.records.summaries import MachineSummary, ProfileSummary, ScenarioSummary
from agentsim.records.turn import RequestTiming, Turn, Work
from agentsim.records.warnings import RunWarning

Basis = Literal["measured", "predicted", "mixed", "imported"]
Phase = Literal["loading", "trial", "baseline", "warm-up", "scoring", "finishing", "range"]

_MOST_PADDED = 0.1  # of the limit on underruns


@dataclass
class RoutingRecord:
    phrases: int = 0  # sentences rendered before the run
    rendering: float = 0.0  # and the seconds that took
    learned: int = 0  # sentences that the cache has learned and still holds
    evicted: int = 0
    learned_hits: int = 0
    replayed_hits: int = 0  # those on a sentence that only one dialogue has ever said
    background: list[tuple[float, float]] = field(default_factory=list)  # when such work was under way
    renderings: dict[str, Work] = field(default_factory=dict)  # and its sums, by engine
    background_error: str | None = None


@dataclass
class Baseline:
    """Holds the same engines' timings with nothing else running."""

    probes: list[RequestTiming] = field(default_factory=list)  # each engine alone, on three sizes of work
    turns: list[Turn] = field(default_factory=list)  # one call alone


@dataclass
class CallCounts:
    """Counts the calls to a dialled agent. One that is refused or dropped also fails a turn."""

    dialled: int = 0
    refused: int = 0
    dropped: int = 0


@dataclass(frozen=True)
class RecordedCall:
    """Names the file in the run's folder that holds one of the slowest calls."""

    call: int
    file: str
    silence_ms: float | None
    at_ms: float | None


@dataclass
class Run:
    """Records a run as it goes, so that an interrupted one holds what was reached."""

    basis: Basis
    scenario: ScenarioSummary
    machine: MachineSummary | None
    slo: dict[str, float]
    capacity: dict[str, float]  # of each modelled device: its cores, or 1 for a GPU
    alpha: float = 0.05  # the chance of a wrong verdict; less for a run that was judged more than once
    cores: float | None = None  # that real engines could use
    memory: list[MemoryPool] = field(default_factory=list)
    profile: ProfileSummary | None = None
    imported: dict[str, Any] | None = None  # what was read, where the turns come from a log
    call_lengths: dict[int, int] = field(default_factory=dict)  # the dialogues, by their numbers of turns
    engines: list[EngineFacts] = field(default_factory=list)
    baseline: Baseline = field(default_factory=Baseline)
    warnings: Annotated[list[RunWarning], Field(alias="caveats")] = field(default_factory=list)  # format 1

    origin: float = 0.0  # the first call began
    scored_from: float = 0.0
    scored_until: float = 0.0
    ended: float = 0.0
    calls_started: int = 0
    calls: CallCounts | None = None
    padded_share: float = 0.0  # of a dialled agent's replies, in which it sent long quiet as audio
    mean_calls: float | None = None  # on the line while turns were scored
    most_at_once: dict[str, int] = field(default_factory=dict)  # requests, by engine
    recordings: list[RecordedCall] = field(default_factory=list)
    interrupted: bool = False
    stopped_early: bool = False  # on purpose, by whoever asked for the run
    unfinished: bool = False  # it wrote no result, and this was rebuilt from its folder
    in_progress: bool = False  # and that is because it is still going
    routing: RoutingRecord | None = None

    samples: list[Sample] = field(default_factory=list)

    # These two are not fields, because the fields are written to disk again and again as the run goes.
    @cached_property
    def stays(self) -> "array[float]":
        """Holds when each call began and ended, in pairs."""
        return array("d")

    @cached_property
    def blockings(self) -> "array[float]":
        """Holds when each call was turned away."""
        return array("d")

    @property
    def played(self) -> bool:
        """False for a log, which has no audio, no view of the queues, and only calls that got through."""
        return self.basis != "imported"

    @property
    def unseen_limits(self) -> frozenset[str]:
        """Names the SLO's figures that may be worse than this run could observe. They can only fail."""
        unseen = {
            "answer_p95": not self.played or self.calls is not None,
            "underrun_rate": self.padded_share > self.slo.get("underrun_rate", 1) * _MOST_PADDED,
            "blocked_rate": self.calls is not None and self.calls.refused > 0,
        }
        return frozenset(name for name in self.slo if unseen.get(name))

    @property
    def scored_samples(self) -> list[Sample]:
        """Takes every sample after the warm-up, since the load stays the same to the run's end."""
        return [sample for sample in self.samples if sample.at > self.scored_from]

    @property
    def fits(self) -> bool:
        return all(pool.fits for pool in self.memory)


@dataclass(slots=True)
class Progress:
    phase: Phase
    elapsed: float | None = None  # on the run's clock, once calls have begun
    done: float = 0.0  # the fraction of the scoring
    calls: int = 0
    unanswered: int = 0  # scored turns that have not ended
    queues: dict[str, tuple[int, int]] = field(default_factory=dict)  # by engine: waiting and running
    blocked: int = 0  # calls
