"""The modelled LLM: the real worker's scheduler, with a cost where the decoding would be."""

import math
from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from random import Random

from agentsim.engines.batching import Generation, Scheduler, fit_prompt
from agentsim.engines.interface import Cancel, EngineReport, Generate, Listener, Message, Request, opening
from agentsim.engines.modelled.batch import ActiveRequest, Batch, Placement, RandomStreams
from agentsim.engines.modelled.costs import NO_HOST, LlmCosts
from agentsim.scenarios.units import Spread
from agentsim.text_length import split_tokens

_UNLIMITED = 1 << 30
_REPLY_OPENING = Message("assistant", "")


def prompt_tokens(messages: Sequence[Message], token_chars: int | None, message_tokens: int) -> "array[int]":
    """Gives each token its hash as an id. An array is copied and compared far sooner than a list."""
    tokens = array("q")
    for message in (*messages, _REPLY_OPENING):
        tokens += _message_ids(message, token_chars, message_tokens)
    return tokens


@lru_cache(maxsize=2048)
def _message_ids(message: Message, token_chars: int | None, message_tokens: int) -> "array[int]":
    tokens = (message.role,) * message_tokens + split_tokens.__wrapped__(message.content, token_chars)
    return array("q", map(hash, tokens))


@dataclass(slots=True, eq=False)
class _LlmRequest(ActiveRequest):
    random: Random
    call: int
    prompt: "array[int]"
    reply: tuple[str, ...]
    context: int  # the tokens that it holds by its next step
    reading: float = 0.0  # what it costs in that step to read its prompt, or its context
    joined: bool = False
    generation: Generation[int] | None = None  # while it has a sequence
    tokens: int = 0
    prompt_tokens: int = 0


class LlmReplica:
    def __init__(
        self,
        costs: LlmCosts,
        placement: Placement,
        streams: RandomStreams,
        system_prompt: str,
        kv_tokens: float,
    ) -> None:
        self._placement, self._streams = placement, streams
        self._token_chars, self._together = costs.token_chars, costs.batches
        self._context = int(min(costs.context or _UNLIMITED, kv_tokens))
        self._tokenize = partial(
            prompt_tokens, token_chars=costs.token_chars, message_tokens=costs.message_tokens
        )
        shared = self._tokenize(opening(system_prompt)) if costs.prefix_cache == "shared" else []
        self._new_batch = partial(_LlmBatch, costs, placement, shared, kv_tokens)
        self._batches: dict[int | None, _LlmBatch] = {}  # the one for all calls, or else one for each

    def submit(self, request: Request, listener: Listener) -> Cancel:
        assert isinstance(request, Generate)
        call, reply = request.call, split_tokens(request.script or "", self._token_chars)
        prompt = fit_prompt(request.messages, self._tokenize, self._context - len(reply))
        if prompt is None:
            listener.end(EngineReport(f"the prompt and reply do not fit in a context of {self._context}"))
            return lambda: None
        random, factor = self._streams.draw(call)
        prompt = prompt or array("q", [0])
        answer = _LlmRequest(listener, factor, self._placement, random, call, prompt, reply, len(prompt))
        key = None if self._together else call
        batch = self._batches.get(key) or self._batches.setdefault(key, self._new_batch())
        batch.submit(answer)
        return partial(batch.cancel, answer)

    def end_call(self, call: int) -> None:
        self._streams.forget(call)
        self._batches.pop(call, None)
        if None in self._batches:
            self._batches[None].scheduler.end_call(call)


def _step_costs(
    costs: LlmCosts, placement: Placement, replying: int, members: int
) -> tuple[Spread, float, float, float, float, float]:
    """Divides a step among its members. Each bears an equal part of `per_step`, and of the decoding."""
    host = costs.host or NO_HOST
    decoding_part = placement.batch_cost(replying) / (replying or 1)
    unshared = costs.per_step + host.per_step + host.per_token
    on_host = host.per_step / members + host.per_token
    return (
        costs.per_token,
        costs.per_context_token,
        decoding_part,
        costs.per_step / members,
        unshared,
        on_host,
    )


class _LlmBatch(Batch):
    """The scheduler admits, evicts and cuts up prompts. It hears of a reply's tokens only at their end."""

    def __init__(
        self, costs: LlmCosts, placement: Placement, shared: Sequence[int], kv_tokens: float
    ) -> None:
        super().__init__(placement)
        self.scheduler = Scheduler(costs.slots or _UNLIMITED, costs.step_tokens, shared, kv_tokens)
        self._costs, self._host, self._paged = costs, costs.host or NO_HOST, kv_tokens < math.inf
        self._step_costs = cache(partial(_step_costs, costs, placement))
        self._waiting: deque[_LlmRequest] = deque()  # for room in the KV pool
        self._prompting: dict[Generation[int], _LlmRequest] = {}
        self._replying: list[_LlmRequest] = []  # each gets a token from the step under way
        self._cancelled: deque[_LlmRequest] = deque()

    def submit(self, answer: _LlmRequest) -> None:
        if self._host.fixed:
            answer.alone = answer.admission = self._host.fixed * answer.factor
            self._device.loop.call_later(answer.admission, self._join, answer)
        else:
            self._join(answer)

    def cancel(self, answer: _LlmRequest) -> None:
        if not answer.over:
            answer.over = True
            if answer.joined:
                self._cancelled.append(answer)

    def _join(self, answer: _LlmRequest) -> None:
        if answer.over:
            self._finish(answer)
            return
        answer.joined = True
        self._waiting.append(answer)
        self._admit_waiting()
        self._wake()

    def _admit_waiting(self) -> None:
        while self._waiting:
            answer = self._waiting[0]
            if not answer.over:
                if self._paged and not self.scheduler.has_room(answer.prompt, len(answer.reply)):
                    return
                answer.generation = self.scheduler.admit(answer.call, answer.prompt, len(answer.reply))
                self._prompting[answer.generation] = answer
            self._waiting.popleft()

    def _plan_step(self) -> tuple[float, float] | None:
        replying = self._replying
        if not replying and not self._prompting:
            return None
        host, unread = self._add_prompts() if self._prompting else (0.0, None)
        size, seconds = len(replying), 0.0
        members = size + 1 if unread else size
        per_token, per_context_token, part, step_part, unshared, on_host = self._step_costs(size, members)
        decoding, varies = per_token.median, per_token.sigma > 0.0
        for answer in replying:
            factor, reading = answer.factor, answer.reading
            if varies:
                decoding = per_token.draw(answer.random)
            share = (step_part + reading + decoding * part) * factor
            answer.alone += (unshared + reading + decoding) * factor
            answer.device_seconds += share
            answer.reading = per_context_token * answer.context
            answer.context += 1
            seconds += share
            host += on_host * factor
        if unread:
            share = (step_part + unread.reading) * unread.factor
            unread.alone += (self._costs.per_step + self._host.per_step + unread.reading) * unread.factor
            unread.device_seconds += share
            seconds += share
            host += self._host.per_step / members * unread.factor
        return host, seconds

    def _add_prompts(self) -> tuple[float, _LlmRequest | None]:
        """Adds prompts to the step. Returns their time on the host, and any that the step cuts short."""
        costs, host, unread = self._costs, 0.0, None
        for generation, tokens, position, _, yields in self.scheduler.next_prompts():
            answer = self._prompting[generation]
            answer.prompt_tokens += len(tokens)
            answer.reading = costs.per_context_token * position + costs.per_prompt_token * len(tokens)
            if answer.started is None:
                answer.started = self._device.loop.time() - answer.admission
                answer.reading += costs.fixed.draw(answer.random)
            on_host = self._host.per_prompt_token * len(tokens) * answer.factor
            answer.alone += on_host
            host += on_host
            if yields:
                self._replying.append(self._prompting.pop(generation))
            else:
                unread = answer
        return host, unread

    def _deliver(self) -> None:
        finished = False
        for answer in self._replying:
            if answer.over:
                continue
            reply, tokens = answer.reply, answer.tokens
            if reply:
                answer.listener.chunk(reply[tokens])
                answer.tokens = tokens = tokens + 1
            if tokens == len(reply) and not answer.over:
                finished = answer.over = True
                self._finish(answer)
        while self._cancelled:
            finished = True
            self._finish(self._cancelled.popleft())
        if finished:
            self._replying = [answer for answer in self._replying if not answer.over]
            self._admit_waiting()

    def _finish(self, answer: _LlmRequest) -> None:
        if generation := answer.generation:
            self._prompting.pop(generation, None)
            fed_back = answer.reply[: max(0, answer.context - len(answer.prompt) - 1)]
            generation.held.extend(map(hash, fed_back))
            if self._costs.prefix_cache == "none":
                del generation.held[:]
            self.scheduler.finish(generation)
        if answer.started is None:  # it only waited
            answer.started = self._device.loop.time()
        answer.report(answer.tokens, answer.prompt_tokens)
