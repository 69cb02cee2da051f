"""Defines a scenario file's top-level keys. docs/reference/scenario.md describes them for users."""

import math
import re
from collections.abc import Callable, Hashable
from statistics import fmean
from typing import Annotated, Any, Literal, Self, TypeVar, cast

from pydantic import Field, PrivateAttr, field_validator, model_validator

from agentsim.errors import BadSetting
from agentsim.readers.document import Document, Origin, typed
from agentsim.records.summaries import DeviceSummary
from agentsim.scenarios.agent import AgentSettings
from agentsim.scenarios.calls import CallScripts
from agentsim.scenarios.checking import NAME, OrWrittenAs, Section, Words, suggest
from agentsim.scenarios.dialogues import Calls, Dialogue
from agentsim.scenarios.entry import SPREAD, EngineName
from agentsim.scenarios.loads.schema import MAX_CALLS, Load
from agentsim.scenarios.routing import Routing
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.scenarios.units import Megabytes, PositiveSeconds, Seconds, Share
from agentsim.secrets import Public, conceal

DEFAULT_TTS = "piper"
EXTEND_TO = 20_000  # turns
LEAST_SPREAD = 0.6  # seconds of standard deviation in each call; a third of it lets lines bunch

T = TypeVar("T")

_MEMO_ENTRIES = 4
_SHORTEST_DURATION = 60.0
_LONGEST_SETTLING = 900.0
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


class Slo(Section):
    silence_p50: PositiveSeconds | None = None
    silence_p90: PositiveSeconds | None = None
    silence_p95: PositiveSeconds | None = None
    silence_p99: PositiveSeconds | None = None
    answer_p95: PositiveSeconds | None = None
    underrun_rate: Share | None = None
    blocked_rate: Share | None = None


class Device(Section):
    kind: Literal["cpu", "gpu"]
    cores: float | None = Field(None, gt=0)
    sharing: Literal["serial", "sliced", "mps"] | None = None
    switching: Share | None = None
    memory: Megabytes | None = None
    shares_memory_with: Public[str] | None = None

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        if self.kind == "cpu" and self.cores is None:
            raise BadSetting("cores", "is missing; say how many cores the CPU has")
        if self.kind == "cpu" and self.sharing:
            raise BadSetting("sharing", "is for a GPU; remove it")
        if self.kind == "gpu" and self.cores:
            raise BadSetting("cores", "is for a CPU; remove it")
        if self.switching == 1:
            raise BadSetting("switching", "would leave no time for work; use less than 100%")
        if self.memory is not None and self.shares_memory_with:
            raise BadSetting(
                "memory", "belongs to the device that this one shares memory with; move it there"
            )
        return self

    def summary(self) -> DeviceSummary:
        return cast(DeviceSummary, self.model_dump(mode="json", exclude_none=True))


class Scenario(Section):
    name: Public[str] = "scenario"
    seed: int = 0
    warmup: Seconds | None = None
    duration: PositiveSeconds | None = None
    turns: int | None = Field(None, ge=1)
    extend_to: int | None = Field(None, ge=0)
    baseline: bool = True
    language: Public[Words] = "en"
    load: Load = Field(default_factory=Load)
    calls: Calls
    turn_taking: TurnTaking = Field(default_factory=TurnTaking)
    agent: AgentSettings | None = None
    asr: EngineName = "whisper"
    llm: EngineName = "smollm"
    tts: Annotated[Routing, OrWrittenAs({"anyOf": [NAME, SPREAD]})] = Field(
        default_factory=lambda: Routing(engine=DEFAULT_TTS)
    )
    engines: dict[Public[str], dict[str, Any]] = {}
    devices: dict[Public[str], Device] = {}
    slo: Slo = Field(default_factory=Slo)

    _document: Document = PrivateAttr(default_factory=lambda: Document({}, Origin()))  # as it was written
    # Its copies share this, which keeps what was worked out from the last few sets of calls.
    _memo: list[tuple[object, dict[Hashable, Any]]] = PrivateAttr(default_factory=list)

    @field_validator("name")
    @classmethod
    def _on_one_line(cls, name: str) -> str:
        return _CONTROLS.sub(" ", name).strip()

    @field_validator("engines", "devices")
    @classmethod
    def _plainly_named(cls, named: dict[str, Any]) -> dict[str, Any]:
        for name in filter(_CONTROLS.search, named):
            raise ValueError(f"the name {name!r} holds a control character; remove it")
        return named

    @model_validator(mode="after")
    def _preset_suits_the_engines(self) -> Self:
        """This is settled as the file is read, before a profile hides the engines' kinds."""
        kinds = (self.engines.get(name, {}).get("kind") for name in (self.asr, self.tts.engine))
        object.__setattr__(self, "turn_taking", self.turn_taking.beside(kinds))
        return self

    @model_validator(mode="after")
    def _one_way_to_end(self) -> Self:
        if self.duration and self.turns:
            raise BadSetting("turns", "cannot stand beside duration; remove one of them")
        return self

    @model_validator(mode="after")
    def _routes_have_calls(self) -> Self:
        kinds = dict.fromkeys(dialogue.kind for dialogue in self.calls.dialogues if dialogue.kind)
        for kind in self.tts.by_kind:
            if kind.casefold() not in map(str.casefold, kinds):
                raise BadSetting("tts", f"no dialogue has `kind: {kind}`; {suggest(kind, kinds)}")
        return self

    @property
    def origin(self) -> Origin:
        return self._document.origin

    @property
    def call_seconds(self) -> float:
        """Estimates the mean length of a call."""
        return fmean(self._call_lengths)

    @property
    def ramp(self) -> float:
        """Steady lines open over a call's length, so that their calls are at every stage."""
        load = self.load
        if "ramp" in load.model_fields_set or load.kind != "concurrency" or load.total_calls:
            return load.ramp
        return max(load.ramp, min(self._settling_call, math.inf if self.warmup is None else self.warmup))

    def draws_gap_after(self, dialogue: Dialogue) -> bool:
        """True if its pauses vary too little to keep the lines apart, so that a random gap must follow it.

        Calls of one length bunch behind a batching engine, as buses do, and the run gets slower and slower.
        """
        load, think = self.load, self.calls.think_time
        several_lines = bool(load.steps) or (load.concurrency or 0) * (load.scale or 1) > 1
        exact = load.ramp == 0 if load.exact_gaps is None else load.exact_gaps
        drawn = sum(turn.think is None for turn in dialogue.turns)
        return several_lines and not exact and think.median * think.sigma * math.sqrt(drawn) < LEAST_SPREAD

    @property
    def scored_from(self) -> float:
        if self.warmup is not None:
            return self.warmup
        if self.load.last_call:  # a set number of calls is scored whole
            return 0.0
        return max(self.load.ramp, self.load.traffic.settles_in(self._settling_call))

    @property
    def scored_for(self) -> float | None:
        """Gives the seconds to score, or None where a number of turns or of calls ends the run."""
        if self.duration or self.turns:
            return self.duration
        if (traffic := self.load.traffic).steps:
            return traffic.span
        return None if self.load.last_call else max(_SHORTEST_DURATION, self._settling_call)

    @property
    def most_turns(self) -> int:
        """Gives the turns up to which an undecided prediction goes on, which is 0 for an exact length."""
        if self.extend_to is not None:
            return self.extend_to
        return 0 if self.turns else EXTEND_TO

    @property
    def _settling_call(self) -> float:
        """Gives the length-weighted mean of the calls, which is that of those on the line at a moment."""
        lengths = self._call_lengths
        return min(_LONGEST_SETTLING, float(math.ceil(fmean(lengths, lengths))))

    @property
    def _call_lengths(self) -> list[float]:
        return self.memoised(_likely_lengths, self.seed)

    def memoised(self, scan: Callable[["Scenario"], T], *also: Hashable) -> T:
        """Gives `scan(self)`, which may depend only on `calls`, `turn_taking`, `agent` and those `also`.

        A plan plays hundreds of copies of one scenario, and reading all its dialogues for each would be slow.
        """
        entries, scripted_by = self._memo, (self.calls, self.turn_taking, self.agent)
        known = next((values for key, values in entries if key == scripted_by), None)
        if known is None:
            entries[:] = [(scripted_by, known := {}), *entries[: _MEMO_ENTRIES - 1]]
        if (scan, also) not in known:
            known[scan, also] = scan(self)
        return cast(T, known[scan, also])

    def resolved(self, *, dialogues: bool = True) -> dict[str, Any]:
        """Dumps it with defaults filled in and files read in. With its dialogues, that is a scenario file."""
        load = self.load.model_copy(update={"ramp": self.ramp})
        complete = self.model_copy(
            update={"warmup": self.scored_from, "duration": self.scored_for, "load": load}
        )
        engines = {name: conceal(settings) for name, settings in typed(self.engines).items()}
        left_out = None if dialogues else {"calls": {"dialogues"}}
        dumped = complete.model_dump(mode="json", exclude=left_out, exclude_none=True) | {"engines": engines}
        return dumped | {"agent": conceal(dumped["agent"])} if self.agent else dumped


def _likely_lengths(scenario: Scenario) -> list[float]:
    return CallScripts(scenario).likely_lengths()


def expected_calls(scenario: Scenario) -> int:
    """Estimates the most calls on the line at once, if the agent keeps up. Raises BadInput."""
    load = scenario.load
    calls = load.traffic.most_at_once(scenario.call_seconds, scenario.seed)
    calls = min(calls, load.total_calls or calls)
    if calls > MAX_CALLS:
        written = scenario.origin.at("load", "scale")
        origin = written if written.key in written.places else scenario.origin.at("load", load.kind)
        raise origin.error(f"means about {calls:,} calls at once, over the limit of {MAX_CALLS:,}; lower it")
    return max(1, min(calls, load.lines or calls))


def expected_seconds(scenario: Scenario) -> float:
    """Estimates the time from the first call to the end of the run, if the agent keeps up."""
    load, dialogues, call = scenario.load, scenario.calls.dialogues, scenario.call_seconds
    traffic = load.traffic
    ends = [scenario.scored_from + scenario.scored_for] if scenario.scored_for else []
    if scenario.turns:
        turns = sum(len(dialogue.turns) for dialogue in dialogues) / len(dialogues)
        calls_needed = scenario.turns / turns
        # A fixed number of lines has that many turns long before any call has had all of its own.
        share = min(1.0, math.ceil(scenario.turns / lines) / turns) if (lines := load.concurrency) else 1.0
        ends.append(scenario.scored_from + share * traffic.seconds_for(calls_needed, call))
    if calls := load.last_call:
        ends.append(traffic.seconds_for(calls, call))
    return min(ends)
