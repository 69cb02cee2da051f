"""A turn's life as timestamps. Durations are derived later, by reports.

Times are seconds on the event loop's clock. None means that the moment never came. Every field is in
turns.jsonl, by its name and its type.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

Moment = Annotated[float, "moment"]  # a file has it in ms, counted from the first call
Length = Annotated[float, "length"]  # and this in ms
StageName = Literal["asr", "llm", "tts"]
Outcome = Literal["answered", "timed_out", "failed", "cut_short"]

STAGES: tuple[StageName, ...] = ("asr", "llm", "tts")


@dataclass(slots=True)
class RequestTiming:
    """Records one request's passage through one engine."""

    engine: str
    stage: StageName
    ready: Moment  # its input existed
    queued: Moment  # later than `ready` for a sentence that waited for the one before it
    work: float = 0.0  # seconds of speech heard, tokens generated, or characters spoken
    prompt_tokens: int = 0  # those that were processed, not those found in the KV cache
    started: Moment | None = None
    first_chunk: Moment | None = None
    ended: Moment | None = None
    audio: Length = 0.0  # seconds of speech produced
    device_seconds: Length | None = None  # core-seconds on a CPU; its share, where it ran in a batch
    alone: Length | None = None  # its running time on an idle machine, where the engine can know that
    cancelled: bool = False
    error: str | None = None
    cached: bool = False  # played from the cache, in this engine's voice
    moved: bool = False  # it only waited here, and went on to another engine
    host_seconds: Length = 0.0  # of a core, that a modelled engine spent off its device

    @property
    def running(self) -> float:
        started, ended = self.started, self.ended
        return 0.0 if started is None or ended is None or ended < started else ended - started


@dataclass(slots=True)
class Work:
    """Holds sums over requests."""

    jobs: int = 0
    running: float = 0.0
    work: float = 0.0
    prompt_tokens: int = 0
    audio: float = 0.0
    device_seconds: float = 0.0
    alone: float = 0.0  # of those whose engine knew it
    host_seconds: float = 0.0

    def add(self, job: RequestTiming) -> None:
        self.jobs += 1
        self.running += job.running
        self.work += job.work
        self.prompt_tokens += job.prompt_tokens
        self.audio += job.audio
        self.device_seconds += job.device_seconds or 0.0
        self.alone += job.alone or 0.0
        self.host_seconds += job.host_seconds


@dataclass(slots=True)
class Turn:
    """The caller says one thing, and the agent replies."""

    call: int
    turn: int
    scored: bool
    caller_text: str
    spoke: Moment  # the caller's speech began
    due: Moment  # and ended
    outcome: Outcome = "cut_short"  # until it ends by itself
    error: str | None = None
    transcript: str | None = None
    reply: str = ""
    jobs: list[RequestTiming] = field(default_factory=list)
    audible: Moment | None = None
    first_sound: Moment | None = None  # from a dialled agent, whether speech or not
    answer_audible: Moment | None = None  # where a filler was heard first
    leading_silence: Length = 0.0  # quiet audio played before `audible`
    received: Length = 0.0  # seconds of the reply's audio that reached the caller
    chunks: int = 0
    underruns: list[Length] = field(default_factory=list)  # the length of each
    ended: Moment | None = None
    think: Length = 0.0  # the caller's pause after it
    kind: str | None = None  # of its call
    confirmed: Moment | None = None  # the agent was sure that the caller had finished
    network: Length = 0.0  # each way
    tool: Length = 0.0  # the wait for one, between the LLM's two passes
    barged_in: Moment | None = None  # the caller began to speak over the reply
    discarded: Length = 0.0  # seconds of the reply that were synthesised and never played
    cold: bool = False  # it came after the engines had been idle
    greeting: bool = False  # the agent spoke first; never scored
    forfeited: int | None = None  # where its call was lost here, the later turns that it did not get

    @property
    def silence(self) -> float | None:
        if self.outcome != "answered" or self.audible is None:
            return None
        return self.audible - self.due
