"""Makes a replayed dialogue cost a chat server what a real one would. It does no I/O."""

import secrets
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Literal

from agentsim.engines.interface import Message
from agentsim.engines.remote.chat_stream import TOKEN_LETTERS
from agentsim.text_length import split_tokens

PrefixCache = Literal["shared", "per_call", "none"]


class TokenCounter:
    """Counts exactly the texts that the server has counted, and scales an estimate of others to agree."""

    def __init__(self, counted: Mapping[str, int]) -> None:
        self._counted = counted
        self.has_counts = any(counted.values())
        estimated = sum(len(split_tokens(text, TOKEN_LETTERS)) for text in counted)
        self._scale = sum(counted.values()) / estimated if estimated and self.has_counts else 1.0

    def count(self, text: str) -> int:
        return self._counted.get(text) or max(1, round(len(split_tokens(text, TOKEN_LETTERS)) * self._scale))


class ScriptedReply:
    """A server cannot be made to say a script, so each token that it sends releases a share of the words."""

    def __init__(self, text: str, tokens: int) -> None:
        self._text, self.tokens = text, tokens
        self._ends = list(accumulate(map(len, split_tokens(text, TOKEN_LETTERS)))) or [len(text)]
        self._released = 0

    def release(self, tokens: int) -> str:
        """Gives the words that are newly due, now that this many tokens have come in all."""
        pieces = min(len(self._ends), max(1, tokens * len(self._ends) // self.tokens))
        start, self._released = self._released, max(self._released, self._ends[pieces - 1])
        return self._text[start : self._released]


class PromptMarks:
    """Keeps replayed calls out of each other's entries in a server's prompt cache.

    Real calls share only the system prompt, but a server would find whole replayed conversations in its
    cache. A cache matches from a prompt's start, so a few random characters end the match on any server.
    """

    def __init__(self, prefix_cache: PrefixCache, shared_prompt: str) -> None:
        self._shared = shared_prompt if prefix_cache == "shared" else ""
        self._lasts_the_call = prefix_cache != "none"
        self._marks: dict[int, str] = {}

    def marked(self, call: int, messages: Sequence[Message]) -> list[Message]:
        """Puts the call's mark where the part that it may share ends."""
        mark = f"[{secrets.token_hex(3)}]"
        if self._lasts_the_call:
            mark = self._marks.setdefault(call, mark)
        (role, content), *later = messages
        shared = len(self._shared) if role == "system" and content.startswith(self._shared) else 0
        parts = content[:shared].rstrip(" "), mark, content[shared:].lstrip(" ")
        return [Message(role, " ".join(filter(None, parts))), *later]

    def end_call(self, call: int) -> None:
        self._marks.pop(call, None)
