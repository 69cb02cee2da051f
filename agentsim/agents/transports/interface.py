"""Every transport connects, sends the caller's frames, and puts the agent's audio in a playout."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol, Self

from agentsim.agents.line import NotUnderstood
from agentsim.agents.playout import Playout
from agentsim.audio.clips import Samples
from agentsim.readers.document import Origin
from agentsim.scenarios.agent import AgentSettings
from agentsim.scenarios.endpoints import read_headers, read_secret

FRAME_SECONDS = 0.02


@dataclass(frozen=True)
class Destination:
    """Holds an agent's settings, with the secrets that they name."""

    settings: AgentSettings
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secret: str | None = field(default=None, repr=False)  # Twilio's token, SIP's password, or LiveKit's
    key: str | None = field(default=None, repr=False)  # LiveKit's

    @classmethod
    def of(cls, settings: AgentSettings, origin: Origin) -> Self:
        """Reads the secrets from the environment. Raises BadInput."""
        if settings.kind == "livekit":
            key = read_secret("LIVEKIT_API_KEY", origin.at("kind"))
            return cls(settings, {}, read_secret("LIVEKIT_API_SECRET", origin.at("kind")), key)
        headers, secret = read_headers(settings.headers, origin.at("headers")), None
        if settings.api_key_env:
            headers["Authorization"] = f"Bearer {read_secret(settings.api_key_env, origin.at('api_key_env'))}"
        if named := settings.auth_token or settings.password:
            secret = read_secret(named.env, origin.at("auth_token" if settings.auth_token else "password"))
        return cls(settings, headers, secret)


class AnsweredCall(Protocol):
    """Carries the audio of one answered call. Each method raises CallFailed or ServerFault."""

    rate: int  # of the samples in the caller's frames

    async def send(self, frame: Samples) -> None: ...

    async def press(self, key: str) -> None:
        """Tells the agent of a key that has just been let go. Only the `KEYPAD_KINDS` are asked to."""
        raise NotUnderstood("this protocol has no way to send a key")

    async def receive(self) -> None:
        """Plays the agent's audio, and returns when the agent hangs up in good order."""


# Entering waits for the answer, or raises CallFailed. Leaving hangs up.
Connect = Callable[[Destination, Playout], AbstractAsyncContextManager[AnsweredCall]]


def is_stale(sequence_number: int, latest: int) -> bool:
    """True for an RTP packet that is repeated or out of order. One far behind begins a new stream."""
    return (latest - sequence_number) % 2**16 < 100


def transport(kind: str) -> Connect:
    connect: Connect = import_module(f"{__package__}.{kind}").connect
    return connect
