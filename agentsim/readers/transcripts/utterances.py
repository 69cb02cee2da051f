"""What every transcript is read into, and the words that vendors use for its speakers and fields.

All names here are as `plain_name` writes them, and the first of a list wins.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from agentsim.readers.document import Place
from agentsim.readers.fields import Fields
from agentsim.readers.text import plain_name

Role = Literal["caller", "agent", "system", "tool", "nobody"]

_SPEAKERS: dict[Role, str] = {
    "caller": "caller customer user client human patient guest visitor end_user",
    "agent": "agent assistant bot ai model gpt chatbot voicebot operator rep representative advisor ivr "
    "ai_agent ai_assistant virtual_agent virtual_assistant automated_agent voice_agent support_agent "
    "human_agent live_agent custom_bot receptionist",
    "system": "system developer",
    "tool": "tool tool_call tool_calls tool_result tool_call_result tool_call_invocation function "
    "function_call function_call_output function_call_request function_call_response action "
    "agent_action observation",
    "nobody": "node_transition dtmf agent_handoff agent_config_update",
}


def _side(role: Role) -> str:
    ends = "_text", "_message", "_says", "_utterance", "_input", "_response", "_reply", ""
    return " ".join(name + end for end in ends for name in _SPEAKERS[role].split())


_FIELDS = {
    "speaker": "speaker role speaker_role participant_role participant participant_id speaker_label "
    "speaker_name speaker_id from who author sender channel channel_label media_channel",
    # These name a speaker only where their value is one.
    "maybe_speaker": "type user source name",
    "text": "human_transcript human_transcription corrected_transcript corrected_text reference_text "
    "manual_transcript manual_transcription reference_transcript ground_truth_text ground_truth text "
    "content utterance message transcript transcription sentences words value parts punctuated_word word",
    "caller": _side("caller"),
    "agent": _side("agent"),
    "call": "call_id conversation_id dialogue_id dialog_id session_id contact_id call_sid chat_id "
    "interaction_id transcript_id thread_id conv_id call_uuid call conversation dialogue dialog session",
    "order": "sequence start start_time start_ms begin_offset_millis timestamp time created_at turn "
    "turn_index turn_number",
    "kind": "kind call_kind call_type",
    "audio": "audio audio_file audio_path audio_filepath caller_audio recording",
    "system": "system system_prompt",
    "tool": "tool_calls tool_results function_call",
}
FIELDS = {name: tuple(spellings.split()) for name, spellings in _FIELDS.items()}

# Where a call's words may be. Exports hold a call several times over, so the fullest form comes first.
_HOLDERS = (
    "transcript_with_tool_calls transcript_object artifact messages turns original items utterances "
    "chat_history history transcripts conversations contents paragraphs audio_segments segments transcript "
    "transcription call_transcript full_transcript conversation dialogue words"
)
HOLDERS = tuple(_HOLDERS.split())


@dataclass(frozen=True, slots=True)
class Utterance:
    speaker: str  # as it was written
    role: Role | None  # None where the speaker's name does not say
    text: str
    place: Place
    fields: Fields = field(default_factory=Fields)  # the record that it came from
    audio: str = ""
    not_text: bool = False  # some of it was a picture or the like


@dataclass
class Transcript:
    """What was said in one call."""

    utterances: list[Utterance] = field(default_factory=list)
    kind: str | None = None
    id: str = ""  # where the record that holds it gives one
    unread: list[Place] = field(default_factory=list)  # lines that are nobody's words


class Speakers:
    """Knows which side each name stands for, from the usual names and `calls.speakers`."""

    def __init__(self, own: Mapping[str, Role]) -> None:
        usual = {name: role for role, names in _SPEAKERS.items() for name in names.split()}
        self._roles = usual | {plain_name(name): role for name, role in own.items()}

    def known_as(self, written: str) -> str:
        """Reduces a label such as `Agent 2`, `Agent (Dana)` or `Dana (Agent)` to the name that is known."""
        if (name := plain_name(written).removeprefix("message_role_")) in self._roles:
            return name
        parts = (plain_name(part).rstrip("0123456789_") for part in written.split("(", 1))
        return next((part for part in parts if part in self._roles), name)

    def role(self, written: str) -> Role | None:
        return self._roles.get(self.known_as(written))
