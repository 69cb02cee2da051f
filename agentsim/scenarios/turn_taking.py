"""The `turn_taking` keys say how the agent's framework takes turns with the caller."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from agentsim.errors import BadSetting
from agentsim.readers.document import data_file
from agentsim.scenarios.checking import Section, Words, suggest
from agentsim.scenarios.units import Megabytes, PositiveSeconds, Seconds, Share, Spread, SpreadSeconds
from agentsim.secrets import Public

PRESETS: dict[str, dict[str, Any]] = data_file(__file__, "presets.yaml")
_BY_KIND = "with_engine"  # a preset's keys that apply only beside an engine of some kind


def _count_or_per_call(value: Any) -> Any:
    if value != "per_call" and not (str(value).isdecimal() and int(value)):
        raise ValueError("write a number of processes, or per_call")
    return value


class BargeIn(Section):
    share: Share = 0.0
    after: SpreadSeconds | None = None
    detection: Seconds = 0.2


class ToolCalls(Section):
    share: Share = 0.0
    delay: SpreadSeconds = Spread(0.3)
    request: Words = '{"name": "look_up", "arguments": {"id": "48151"}}'
    response: Words = '{"found": true, "status": "in progress", "updated": "today"}'
    filler: Words | None = None


class LongWait(Section):
    share: Share = 0.0
    endpointing: Seconds = 3.0


class FrameworkCosts(Section):
    cores_per_call: float = Field(0.0, ge=0, le=1)
    memory_per_call: Megabytes = 0.0
    memory: Megabytes = 0.0
    processes: Annotated[int | Literal["per_call"], BeforeValidator(_count_or_per_call)] = "per_call"
    max_load: Annotated[Share, Field(gt=0)] = 1.0

    @property
    def calls_in_processes(self) -> float:
        """Gives the calls that keep its processes fully busy."""
        bounded = self.cores_per_call and self.processes != "per_call"
        return int(self.processes) / self.cores_per_call if bounded else math.inf

    def calls_on(self, cores: float) -> float:
        return cores * self.max_load / self.cores_per_call if self.cores_per_call else math.inf

    def megabytes(self, calls: int) -> float:
        copies = 1 if self.processes == "per_call" else self.processes
        return self.memory * copies + self.memory_per_call * calls


class TurnTaking(Section):
    preset: Annotated[Public[str] | None, WithJsonSchema({"enum": [*PRESETS, None]})] = None
    endpointing: Seconds = 0.3
    asr_after: Seconds | None = None
    transcript_wait: Seconds = 0.0
    long_wait: LongWait = Field(default_factory=LongWait)
    early_llm: bool = False
    shortest_sentence: int = Field(0, ge=0, le=1000)
    first_clause: int | None = Field(None, ge=1, le=1000)
    prebuffer: Seconds = 0.0
    greeting: Words | None = None
    network: Seconds = 0.0
    transport: Seconds = 0.0
    framework: FrameworkCosts = Field(default_factory=FrameworkCosts)
    barge_in: BargeIn = Field(default_factory=BargeIn)
    tool_calls: ToolCalls = Field(default_factory=ToolCalls)
    timeout: PositiveSeconds = 30.0
    stall_timeout: PositiveSeconds = 120.0
    underrun_gap: Seconds = 0.02

    @model_validator(mode="before")
    @classmethod
    def _on_top_of_the_preset(cls, written: Any) -> Any:
        name = written.get("preset") if isinstance(written, dict) else None
        if not isinstance(name, str):
            return written
        if (preset := PRESETS.get(name.strip().lower())) is None:
            raise BadSetting("preset", f"unknown preset {name!r}; {suggest(name, PRESETS)}")
        nested = {
            key: preset[key] | value
            for key, value in written.items()
            if isinstance(value, dict) and isinstance(preset.get(key), dict)
        }
        return {key: value for key, value in preset.items() if key != _BY_KIND} | written | nested

    @model_validator(mode="after")
    def _time_to_answer(self) -> Self:
        if self.timeout <= self.least_silence(0):
            raise BadSetting("timeout", "leaves no time after the endpointing; make it longer than that")
        return self

    def beside(self, kinds: Iterable[object]) -> Self:
        """Adds what the preset does with engines of those kinds, unless the scenario says otherwise."""
        by_kind = PRESETS.get((self.preset or "").strip().lower(), {}).get(_BY_KIND, {})
        keys = {key: value for kind in kinds for key, value in by_kind.get(str(kind), {}).items()}
        unsaid, checked = keys.keys() - self.model_fields_set, self.model_validate(keys)
        return self.model_copy(update={key: getattr(checked, key) for key in unsaid})

    def least_silence(self, quantile: float) -> float:
        """Gives that quantile of the silence with engines that take no time."""
        long = self.long_wait.endpointing if self.long_wait.share + quantile > 1 else 0
        return max(self.endpointing, self.transcript_wait, long) + 2 * self.one_way

    @property
    def one_way(self) -> float:
        """Gives the delay between the caller and the pipeline, in each direction."""
        return self.network + self.transport / 2

    @property
    def asr_waits(self) -> float:
        """Gives the quiet after which the ASR is asked for the transcript."""
        return self.endpointing if self.asr_after is None else min(self.asr_after, self.endpointing)
