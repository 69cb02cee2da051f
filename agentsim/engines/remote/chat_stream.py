"""Reads a streamed chat completion, and keeps only what would be spoken. It does no I/O."""

import json
from typing import Any

from agentsim.sockets import ServerFault, error_message
from agentsim.text_length import split_tokens

TOKEN_LETTERS = 10  # a common tokenizer has a token for most words, and two for a long one

_LONGEST_LINE = 4 << 20
_OPEN, _CLOSE = "<think>", "</think>"
_decode = json.JSONDecoder().decode


class ChatStream:
    """Turns server-sent events into words.

    Some chat templates end the prompt with `<think>`, so that the reply `begins_thinking` with no tag.
    """

    def __init__(self, begins_thinking: bool = False) -> None:
        self.done = False
        self.finish_reason: str | None = None
        self.tokens = 0  # by the server's count where it gives one
        self.reasoning_tokens = 0
        self.prompt_tokens = 0
        self.cached_tokens: int | None = None
        self.speaking = False
        self.spoke_its_thoughts = False  # `</think>` came with no `<think>`, too late to hold them back
        self._begins_thinking = begins_thinking
        self._held = ""  # content that is, or may yet prove to be, reasoning
        self._latest = ""  # the end of what was spoken
        self._line = b""
        self._event: list[bytes] = []

    @property
    def spoken_tokens(self) -> int:
        return max(0, self.tokens - self.reasoning_tokens)

    def feed(self, data: bytes) -> str:
        """Gives the words that these bytes complete. Raises ServerFault."""
        *lines, self._line = (self._line + data).split(b"\n")
        if len(self._line) > _LONGEST_LINE:
            raise ServerFault("the answer is not a stream of events")
        words = ""
        for line in lines:
            if line.startswith(b"data:"):
                self._event.append(line[5:])
            elif line.startswith(b"error:"):  # older llama-servers
                raise ServerFault(f"error in the stream: {line[6:].decode(errors='replace')}")
            elif self._event and not line.strip():
                event, self._event = b"\n".join(self._event), []
                words += self._read(event.decode(errors="replace").strip())
        return words

    def close(self) -> str:
        """The body has ended, perhaps without the blank line after its last event."""
        words = self.feed(b"\n\n")
        if not self.done and self.finish_reason is None:
            raise ServerFault("the stream ended before the reply did; the server's log should say why")
        self.done = True
        return words

    def _read(self, event: str) -> str:
        if event == "[DONE]":
            self.done = True
        if self.done or not event:
            return ""
        try:
            return self._read_chunk(_decode(event))
        except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError):
            raise ServerFault(f"cannot read this event of the stream: {event}") from None

    def _read_chunk(self, chunk: dict[str, Any]) -> str:
        if chunk.get("error") or chunk.get("object") == "error":
            raise ServerFault(f"error in the stream: {error_message(chunk)}")
        choice = (chunk.get("choices") or [{}])[0]
        text, reasoning = _text_and_reasoning(choice.get("delta") or {})
        self.tokens += _tokens_in(reasoning + text)
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        if self.finish_reason in ("error", "abort"):
            raise ServerFault(f"the server gave up on the reply (finish_reason: {self.finish_reason})")
        if usage := chunk.get("usage"):
            self._read_usage(usage)
        if self.speaking:
            self._latest = self._latest[-len(_CLOSE) :] + text
            self.spoke_its_thoughts |= _CLOSE in self._latest
            return text
        words = self._after_reasoning(text)
        self.speaking, self._latest = bool(words), words
        thinking = self._begins_thinking or self._held.startswith(_OPEN)
        if not words and (reasoning or thinking or self.reasoning_tokens):
            self.reasoning_tokens = self.tokens
        return words

    def _read_usage(self, usage: dict[str, Any]) -> None:
        self.tokens = int(usage.get("completion_tokens") or self.tokens)
        self.prompt_tokens = int(usage.get("prompt_tokens") or self.prompt_tokens)
        if (cached := (usage.get("prompt_tokens_details") or {}).get("cached_tokens")) is not None:
            self.cached_tokens = int(cached)
        # OpenAI's models reason out of sight, and only this shows it.
        if unseen := (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"):
            self.reasoning_tokens = int(unseen)

    def _after_reasoning(self, text: str) -> str:
        """A server with no reasoning parser leaves the thoughts in the content, and may split their tags."""
        held = self._held = (self._held + text).lstrip()
        if _CLOSE in held and (self._begins_thinking or held.startswith(_OPEN)):
            held, self._begins_thinking = held.partition(_CLOSE)[2].lstrip(), False
        elif _OPEN.startswith(held[: len(_OPEN)]):
            return ""
        elif self._begins_thinking:
            if self.finish_reason != "stop":
                return ""
            self.reasoning_tokens = 0  # this time it did not think
        self.spoke_its_thoughts, self._held = _CLOSE in held, ""
        return held


def _text_and_reasoning(delta: dict[str, Any]) -> tuple[str, str]:
    content, reasoning = delta.get("content") or "", delta.get("reasoning_content") or delta.get("reasoning")
    if isinstance(content, str):
        return content, str(reasoning or "")
    thoughts = (part["thinking"] for part in content if part.get("type") == "thinking")  # as Mistral's are
    return _text_of(content), "".join(map(_text_of, thoughts))


def _text_of(parts: str | list[dict[str, Any]]) -> str:
    if isinstance(parts, str):
        return parts
    return "".join(part["text"] for part in parts if part.get("type", "text") == "text")


def _tokens_in(text: str) -> int:
    """A delta is one token, unless it plainly holds several: servers merge them when they fall behind."""
    if len(text.split()) > 1 or len(split_tokens(text)) > 4:
        return len(split_tokens(text, TOKEN_LETTERS))
    return int(bool(text))
