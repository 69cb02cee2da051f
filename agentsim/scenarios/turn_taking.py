"""The `turn_taking` keys say how the agent's framework takes turns with the caller."""

from typing import Annotated, Any, Self

from pydantic import Field, WithJsonSchema, model_validator

from agentsim.errors import BadSetting
from agentsim.readers.document import data_file
from agentsim.scenarios.checking import Section, Words, suggest
from agentsim.scenarios.units import PositiveSeconds, Seconds, Share, Spread, SpreadSeconds
from agentsim.secrets import Public

PRESETS: dict[str, dict[str, Any]] = data_file(__file__, "presets.yaml")


class BargeIn(Section):
    share: Share = 0.0  # of replies
    after: SpreadSeconds | None = None  # of the reply has been heard; without it, anywhere in the reply
    detection: Seconds = 0.2  # of the caller's speech, before the agent stops


class ToolCalls(Section):
    share: Share = 0.0  # of turns
    delay: SpreadSeconds = Spread(0.3)
    request: Words = '{"name": "look_up", "arguments": {"id": "48151"}}'  # what the LLM's first pass writes
    response: Words = '{"found": true, "status": "in progress", "updated": "today"}'
    filler: Words | None = None  # spoken while the tool runs


class TurnTaking(Section):
    preset: Annotated[Public[str] | None, WithJsonSchema({"enum": [*PRESETS, None]})] = None
    endpointing: Seconds = 0.3
    asr_after: Seconds | None = None
    early_llm: bool = False
    shortest_sentence: int = Field(0, ge=0, le=1000)
    first_clause: int | None = Field(None, ge=1, le=1000)
    prebuffer: Seconds = 0.0
    greeting: Words | None = None
    network: Seconds = 0.0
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
        return preset | written | nested

    @model_validator(mode="after")
    def _time_to_answer(self) -> Self:
        if self.timeout <= self.endpointing + 2 * self.network:
            raise BadSetting("timeout", "leaves no time after the endpointing; make it longer than that")
        return self

    @property
    def asr_waits(self) -> float:
        """Gives the quiet after which the ASR is asked for the transcript."""
        return self.endpointing if self.asr_after is None else min(self.asr_after, self.endpointing)
