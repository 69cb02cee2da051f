"""Every transcript is read into utterances, by the names of speakers and fields in vocabulary.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from agentsim.readers.document import Place, data_file
from agentsim.readers.fields import Fields
from agentsim.readers.text import plain_name

Role = Literal["caller", "agent", "system", "tool", "nobody"]

_WORDS = data_file(__file__, "vocabulary.yaml")
_SPEAKERS: dict[Role, str] = _WORDS["speakers"]
FIELDS = {name: tuple(spellings.split()) for name, spellings in _WORDS["fields"].items()} | {
    side: tuple(name + ending for ending in _WORDS["side_endings"] for name in _SPEAKERS[side].split())
    for side in ("caller", "agent")
}
HOLDERS = tuple(_WORDS["holders"].split())


@dataclass(slots=True)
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
    """Holds what was said in one call."""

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
