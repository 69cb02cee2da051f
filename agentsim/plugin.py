"""All that an engine from outside agentsim needs, under names that will stay. See docs/custom-engines.md."""

from agentsim.audio.clips import Audio
from agentsim.engines.batching import Feed
from agentsim.engines.interface import About, Duty, Message
from agentsim.engines.local.adapter import (
    AsrAdapter,
    Files,
    LlmAdapter,
    LlmSettings,
    Settings,
    TtsAdapter,
)
from agentsim.errors import BadSetting, CannotRun
from agentsim.secrets import Public

__all__ = [
    "About",
    "AsrAdapter",
    "Audio",
    "BadSetting",
    "CannotRun",
    "Duty",
    "Feed",
    "Files",
    "LlmAdapter",
    "LlmSettings",
    "Message",
    "Public",
    "Settings",
    "TtsAdapter",
]
