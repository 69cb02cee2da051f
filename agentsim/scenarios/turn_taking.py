"""The `turn_taking` keys: how the agent's framework takes turns with the caller."""

from typing import Annotated, Any, Self

from pydantic import Field, WithJsonSchema, model_validator

from agentsim.errors import BadSetting
from agentsim.scenarios.checking import Section, Words, suggest
from agentsim.scenarios.units import PositiveSeconds, Seconds, Share, Spread, SpreadSeconds

# Each framework's defaults, from the source of pipecat-ai 1.14.0 and livekit-agents 1.8.10. Where a turn
# model decides, these are the waits after it finds the caller finished. When it doubts that, Pipecat waits
# 3 s and LiveKit 2.5 s, which no key expresses.
_PIPECAT = {
    # VAD_STOP_SECS is 0.2 (audio/vad/vad_analyzer.py), and SegmentedSTTService starts there. Silero's windows
    # and the line's packets add to it: the stop came a median of 217 ms after the last word of 71 clips.
    # Pipecat then took 25 ms longer than agentsim over the rest of a turn, on a 2.0 GHz Xeon.
    "asr_after": "245ms",
    "prebuffer": "500ms",  # TTSService.chunk_size (services/tts_service.py), by which HTTP services read
    "barge_in": {"detection": "200ms"},  # VAD_START_SECS
}

PRESETS: dict[str, dict[str, Any]] = {
    # default_user_turn_stop_strategies (turns/user_turn_strategies.py) runs Smart Turn from the VAD's stop,
    # beside the ASR. The source cannot say how long that takes: 195 ms on that Xeon, and Pipecat's own 15.
    "pipecat": _PIPECAT | {"endpointing": "430ms"},
    # SpeechTimeoutUserTurnStopStrategy in its place waits user_speech_timeout, 0.6 s, from the VAD's stop.
    "pipecat-timeout": _PIPECAT | {"endpointing": "820ms"},
    "livekit": {
        # min_delay in _STREAMING_ENDPOINTING_DEFAULTS (voice/turn.py), as AgentSession has a TurnDetector
        # by default. It is 0.5 s without one.
        "endpointing": "300ms",
        "asr_after": "250ms",  # min_silence_duration (inference/vad.py)
        "early_llm": True,  # _PREEMPTIVE_GENERATION_DEFAULTS (voice/turn.py): enabled, without preemptive_tts
        "shortest_sentence": 20,  # min_sentence_len (tokenize/blingfire.py)
        "barge_in": {"detection": "500ms"},  # min_duration in _INTERRUPTION_DEFAULTS (voice/turn.py)
    },
}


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
    preset: Annotated[str | None, WithJsonSchema({"enum": [*PRESETS, None]})] = None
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
