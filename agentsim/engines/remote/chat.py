"""Asks a server for streamed chat completions, so that a replayed dialogue costs what a real one would."""

import secrets
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress
from itertools import accumulate
from typing import Any, Literal

import anyio
from pydantic import Field

from agentsim.engines.estimated import KvCacheDtype
from agentsim.engines.interface import Duty, Generate, Message, opening
from agentsim.engines.remote.chat_stream import TOKEN_LETTERS, ChatStream
from agentsim.engines.remote.client import Delivery, HttpClient, HttpSettings, from_json
from agentsim.records.warnings import warn
from agentsim.scenarios.endpoints import Address
from agentsim.sockets import ServerFault
from agentsim.text_length import split_tokens

PrefixCache = Literal["shared", "per_call", "none"]

# The best first. A count in every chunk shows where vLLM or SGLang has put several tokens in a delta.
_USAGE_OPTIONS = ({"include_usage": True, "continuous_usage_stats": True}, {"include_usage": True})
_REFUSALS = (400, 422, 500, 501)  # of a field that a server does not know

_PROBE_TOKENS = 4
_REASONING_TOKENS = 1024  # that a reasoning model is allowed before a scripted reply
_LISTENING_TOKENS, _LISTENING_SECONDS = 256, 10.0  # for a first reply to show whether the model reasons
_COUNTING_SECONDS = 5.0
_TOLERATED_SHORTFALL = 0.1  # of all the scripted tokens that were asked for
_SAMPLE_SCRIPT = "Thanks for waiting. Your order left our warehouse on May 4, and it should arrive tomorrow."


class ChatSettings(HttpSettings):
    max_tokens: int = Field(96, ge=1)
    prefix_cache: PrefixCache = "shared"
    tensor_parallel: int = Field(1, ge=1, le=16)
    context: int | None = Field(None, ge=32, le=1 << 20)
    kv_cache_dtype: KvCacheDtype = None


class OpenAiLlm(HttpClient[Generate, ChatSettings]):
    stage = "llm"
    Settings = ChatSettings
    own_fields = ("messages", "stream", "max_tokens", "max_completion_tokens", "n")

    def __init__(self, name: str, settings: ChatSettings, address: Address, duty: Duty) -> None:
        super().__init__(name, settings, address, duty)
        self._fields = {**settings.fields(), "stream": True}
        self._marks = PromptMarks(settings.prefix_cache, duty.system_prompt)
        # What is learnt of the server, in the warm-up and after it.
        self._limit_field = "max_tokens"
        self._scripted_fields: dict[str, Any] = {}
        self._counter = TokenCounter({})
        self._reasons = self._begins_thinking = self._reports_cache = False
        self._seconds_per_token = 0.0
        self._tokens_asked = self._tokens_missing = 0

    async def exchange(self, request: Generate, delivery: Delivery) -> None:
        if request.script is None:
            await self._generate(request, delivery)
        else:
            script = ScriptedReply(request.script, self._counter.count(request.script))
            await self._recite(request, script, delivery)

    def end_call(self, call: int) -> None:
        self._marks.end_call(call)

    async def _generate(self, request: Generate, delivery: Delivery) -> None:
        stream = ChatStream(self._begins_thinking)
        async with aclosing(self._words(request, self._settings.max_tokens, {}, stream, delivery)) as reply:
            async for words in reply:
                if stream.spoke_its_thoughts:
                    self._begins_thinking = True
                    self.warn_once(warn("spoken_reasoning", engine=self._name))
                delivery.text(words)
                if stream.done and stream.speaking:
                    delivery.end()  # now, and not when the connection has been drained
        if stream.reasoning_tokens and not stream.speaking:
            raise ServerFault(
                f"the model spent all {stream.tokens} tokens on reasoning; raise `max_tokens`, or turn "
                "reasoning off in `options`"
            )

    async def _recite(self, request: Generate, script: "ScriptedReply", delivery: Delivery) -> None:
        if not self._counter.has_counts:
            self.warn_once(warn("estimated_tokens", engine=self._name))
        stream = ChatStream(self._begins_thinking)
        limit = script.tokens + (_REASONING_TOKENS if self._reasons else 0)
        async with aclosing(self._words(request, limit, self._scripted_fields, stream, delivery)) as reply:
            async for _ in reply:
                if stream.spoken_tokens and (stream.speaking or stream.done):
                    delivery.text(script.release(stream.spoken_tokens))
                if stream.done and stream.spoken_tokens >= script.tokens:
                    delivery.end()
                elif stream.speaking and stream.spoken_tokens > script.tokens:
                    break  # the rest would be time that the script does not take
        if not stream.tokens and stream.finish_reason != "stop":
            raise ServerFault("the server generated nothing; its context may be full")
        self._note_shortfall(script.tokens, stream.spoken_tokens)
        # A reply that stopped short goes on at the server's pace, so that the silence is not flattered.
        stopped = anyio.current_time()
        for late, token in enumerate(range(stream.spoken_tokens + 1, script.tokens + 1), 1):
            await anyio.sleep_until(stopped + late * self._seconds_per_token)
            delivery.text(script.release(token))

    def _note_shortfall(self, asked: int, generated: int) -> None:
        """The warning stands for as long as the server has been spared much of its work."""
        self._tokens_asked += asked
        self._tokens_missing += max(0, asked - generated)
        self.warnings[:] = [warning for warning in self.warnings if warning.code != "short_reply"]
        if (missing := self._tokens_missing / self._tokens_asked) > _TOLERATED_SHORTFALL:
            self.warnings.append(warn("short_reply", engine=self._name, share=1 - missing))

    async def _words(
        self, request: Generate, limit: int, fields: dict[str, Any], stream: ChatStream, delivery: Delivery
    ) -> AsyncGenerator[str, None]:
        """Yields what there is to speak after each read, which may be nothing. Closing it early hangs up."""
        marked = self._marks.marked(request.call, request.messages)
        messages = [{"role": role, "content": content} for role, content in marked]
        body = {**self._fields, **fields, self._limit_field: limit, "messages": messages}
        async with self._http.post(self._url("/chat/completions"), json=body) as response:
            if response.headers.get("Content-Type", "").startswith(("application/json", "text/html")):
                raise ServerFault(f"the answer is not a stream: {await self._http.complaint(response)}")
            began, first_tokens = 0.0, 0
            while not stream.done:
                data = await response.content.readany()
                words = stream.feed(data) if data else stream.close()
                if not first_tokens:
                    began, first_tokens = anyio.current_time(), stream.tokens
                elif words and stream.tokens > first_tokens:
                    self._seconds_per_token = (anyio.current_time() - began) / (stream.tokens - first_tokens)
                self._learn_from(stream, delivery)
                yield words
                if stream.tokens > 2 * max(limit, self._settings.max_tokens) and not stream.done:
                    return  # it ignores the limit, and may never end
            await self._http.drain(response)

    def _learn_from(self, stream: ChatStream, delivery: Delivery) -> None:
        self._reasons |= stream.reasoning_tokens > 0
        self._reports_cache |= stream.cached_tokens is not None
        delivery.tokens = stream.tokens
        if self._reports_cache:  # or else there is no telling how much of the prompt was processed
            delivery.prompt_tokens = max(0, stream.prompt_tokens - (stream.cached_tokens or 0))

    async def probe(self) -> None:
        # OpenAI's newer models take only the newer name, which other servers may silently ignore.
        if refusal := await self._refusal({}):
            self._limit_field = "max_completion_tokens"
            if await self._refusal({}):
                raise refusal
        for usage in () if "stream_options" in self._fields else _USAGE_OPTIONS:
            if not await self._refusal({"stream_options": usage}):
                self._fields["stream_options"] = usage
                break
        if "ignore_eos" not in self._fields and not await self._refusal({"ignore_eos": True}):
            self._scripted_fields = {"ignore_eos": True}
        # Thoughts with no opening tag look like a reply until they close, so one whole reply is heard.
        with anyio.move_on_after(_LISTENING_SECONDS), suppress(ServerFault):
            await self._say_hello(_LISTENING_TOKENS, {}, stream := ChatStream())
        self._begins_thinking = stream.spoke_its_thoughts
        self._reasons |= stream.spoke_its_thoughts
        self._counter = TokenCounter(await self._count_tokens(self._duty.scripts or [_SAMPLE_SCRIPT]))
        self.end_call(0)

    async def _refusal(self, fields: dict[str, Any]) -> ServerFault | None:
        """Tries a request with these fields, and returns the fault if the server does not take them."""
        try:
            await self._say_hello(_PROBE_TOKENS, fields, ChatStream())
        except ServerFault as fault:
            if fault.status not in _REFUSALS:
                raise
            return fault
        return None

    async def _say_hello(self, limit: int, fields: dict[str, Any], stream: ChatStream) -> None:
        messages = *opening(self._duty.system_prompt), Message("user", "Hello. Answer in one word.")
        async for _ in self._words(Generate(0, messages), limit, fields, stream, Delivery()):
            pass

    async def _count_tokens(self, texts: Sequence[str]) -> dict[str, int]:
        """Has the server count the scripts now, as asking in the run would add a round trip to each turn."""
        url, counted = self.address.url(f"{self.address.path.removesuffix('/v1')}/tokenize"), {}
        with anyio.move_on_after(_COUNTING_SECONDS), suppress(ServerFault, LookupError, TypeError):
            for text in dict.fromkeys(texts):
                # llama-server reads `content`, and vLLM the others.
                body = {"content": text, "prompt": text, "add_special_tokens": False}
                body |= {"model": self._fields["model"]} if "model" in self._fields else {}
                counted[text] = len(from_json(await self._http.fetch(url, json=body))["tokens"])
        return counted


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
