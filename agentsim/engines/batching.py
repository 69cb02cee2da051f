"""Does continuous batching with one KV sequence per call, as a state machine with no I/O and no clock.

The real LLM worker and the modelled LLM both drive it, so they admit, batch and evict alike.

Invariants:
- A sequence serves one generation at a time, and `Generation.held` is what its KV cache holds.
- A call finds its own sequence again unless that was evicted; then it pays for its prompt again.
- Only the system prompt ever passes from one call to another, however alike their words are.
- In a paged pool the system prompt is held once, and a generation reserves all that it will need.
"""

import math
import operator
from bisect import bisect_left
from collections import OrderedDict, deque
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Generic, NamedTuple, TypeVar

from agentsim.engines.interface import Message

Token = TypeVar("Token")
Tokens = TypeVar("Tokens", bound=Sequence[object])


@dataclass(slots=True, eq=False)
class Generation(Generic[Token]):
    """Follows one request from its admission to its last token."""

    call: int | None  # None once the call has ended
    sequence: int
    held: MutableSequence[Token]
    pending: MutableSequence[Token]  # what is left of the prompt, and after that the token just generated
    prompted: bool = False  # the whole prompt has been fed
    shared: int = 0  # how many of its first tokens are the system prompt's
    size: int = 0  # the tokens that it takes of the pool


class Feed(NamedTuple, Generic[Token]):
    """This is a generation's part in a step. Whatever its sequence holds from `position` on is stale."""

    generation: Generation[Token]
    tokens: Sequence[Token]
    position: int
    is_prompt: bool
    yields: bool  # the step gives it a token, to be answered with `advance` or `finish`


class Scheduler(Generic[Token]):
    """Every sequence is taken to begin with `shared`, the system prompt, already in its cache.

    It is of the same type as the prompts. `pool` limits the tokens of all the sequences together, as a paged
    KV cache does.
    """

    def __init__(
        self, sequences: int, step_tokens: int, shared: Sequence[Token] = (), pool: float = math.inf
    ) -> None:
        self._step_tokens = step_tokens
        self._shared = shared
        self._unused = iter(range(sequences))
        self._free: list[tuple[int, Sequence[Token]]] = []
        self._idle: OrderedDict[int, Generation[Token]] = OrderedDict()  # by call, the longest idle first
        self._unreserved = pool - len(self._shared)
        self._idle_tokens = 0
        self.running: list[Generation[Token]] = []
        self.prompting: deque[Generation[Token]] = deque()  # those of them with some prompt left to feed

    def has_room(self, prompt: MutableSequence[Token], reply: int) -> bool:
        """Tells whether the pool holds this much more, once the idle calls are evicted."""
        excess = len(prompt) + reply - self._unreserved
        return excess <= 0 or not self.running or excess <= common_prefix(self._shared, prompt)

    def admit(self, call: int, prompt: MutableSequence[Token], reply: int = 0) -> Generation[Token]:
        """Starts a generation. There must be fewer running than there are sequences, and room in the pool."""
        cached: Sequence[Token]
        if call in self._idle:
            last = self._wake(call)
            sequence, cached = last.sequence, last.held
        else:
            sequence, cached = self._take_sequence()
        # The last token is always fed, since its logits are what the reply starts from.
        kept = min(common_prefix(cached, prompt), len(prompt) - 1)
        shared = common_prefix(self._shared, prompt)
        size = len(prompt) - shared + reply
        generation = Generation(call, sequence, prompt[:kept], prompt[kept:], False, shared, size)
        self.running.append(generation)
        self.prompting.append(generation)
        self._unreserved -= size
        while self._idle and self._idle_tokens > self._unreserved:
            self._evict()
        return generation

    def next_step(self) -> list[Feed[Token]]:
        """Feeds a token from each generation that is replying, then prompts in the room left."""
        replies = [self._feed(generation, 1) for generation in self.running if generation.prompted]
        return replies + self.next_prompts()

    def next_prompts(self) -> list[Feed[Token]]:
        """Feeds the prompts' part of a step, oldest first."""
        feeds, room = [], self._step_tokens - len(self.running) + len(self.prompting)
        while room > 0 and self.prompting:
            feeds.append(feed := self._feed(self.prompting[0], room))
            room -= len(feed.tokens)
            if feed.yields:
                self.prompting.popleft()
        return feeds

    def advance(self, generation: Generation[Token], token: Token) -> None:
        generation.pending.append(token)

    def finish(self, generation: Generation[Token]) -> None:
        """The reply is complete or cancelled. Its sequence waits for the call's next turn."""
        self.running.remove(generation)
        if not generation.prompted:
            self.prompting.remove(generation)
        self._unreserved += generation.size
        if generation.call is None:
            self._release(generation)
            return
        if generation.call in self._idle:  # a cancelled turn outlived the one after it
            self._release(self._wake(generation.call))
        generation.size = max(0, len(generation.held) - generation.shared)
        self._idle[generation.call] = generation
        self._idle_tokens += generation.size

    def end_call(self, call: int) -> None:
        if call in self._idle:
            self._release(self._wake(call))
        for generation in self.running:
            if generation.call == call:
                generation.call = None

    def _feed(self, generation: Generation[Token], most: int) -> Feed[Token]:
        tokens, generation.pending = generation.pending[:most], generation.pending[most:]
        feed = Feed(generation, tokens, len(generation.held), not generation.prompted, not generation.pending)
        generation.held += tokens
        generation.prompted = feed.yields
        return feed

    def _take_sequence(self) -> tuple[int, Sequence[Token]]:
        if not self._free:
            unused = next(self._unused, None)
            if unused is not None:
                return unused, self._shared
            self._evict()
        return self._free.pop()

    def _evict(self) -> None:
        self._release(self._wake(next(iter(self._idle))))

    def _wake(self, call: int) -> Generation[Token]:
        generation = self._idle.pop(call)
        self._idle_tokens -= generation.size
        return generation

    def _release(self, generation: Generation[Token]) -> None:
        self._free.append((generation.sequence, generation.held[: generation.shared]))


def fit_prompt(
    messages: Sequence[Message], tokenize: Callable[[Sequence[Message]], Tokens], room: int
) -> Tokens | None:
    """Drops as many of the call's oldest exchanges as it takes for the prompt to fit in `room` tokens.

    Returns None if even the system prompt and the caller's last words are too long.
    """
    if len(whole := tokenize(messages)) <= room:
        return whole
    system = [message for message in messages if message.role == "system"]
    starts = [index for index, message in enumerate(messages) if message.role == "user"]

    def since(start: int) -> Tokens:
        return tokenize([*system, *messages[start:]])

    first = bisect_left(starts, True, lo=1, key=lambda start: len(since(start)) <= room)
    return since(starts[first]) if first < len(starts) else None


def common_prefix(a: Sequence[Token], b: Sequence[Token]) -> int:
    """Counts the first tokens that two sequences of one type share. Most differ only near their end."""
    same = size = min(len(a), len(b))
    while same and a[:same] != b[:same]:
        same = max(0, same - 8 * (size - same + 1))
    return next(compress(count(same), map(operator.ne, a[same:size], b[same:size])), size)
