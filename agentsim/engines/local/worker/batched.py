"""Serves an LLM: many replies advance in each step, and orders are taken between steps."""

import codecs
import time
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NoReturn

from agentsim.engines.batching import Feed, Generation, Scheduler, common_prefix, fit_prompt
from agentsim.engines.interface import Duty, EngineReport, Generate, Message, opening
from agentsim.engines.local import wire
from agentsim.engines.local.adapter import LlmAdapter, LlmSettings
from agentsim.engines.local.wire import EndCall, Ended, Event, Order, Piece, Submit, Withdraw
from agentsim.errors import BadSetting, CannotRun

_Utf8 = codecs.getincrementaldecoder("utf-8")
_WARM_UP = -1  # as a call and as an id, which no real request has


class GeneratedTokens:
    def __init__(self, adapter: LlmAdapter, max_tokens: int) -> None:
        self._adapter, self._utf8 = adapter, _Utf8("replace")
        self.most, self.tokens = max_tokens, 0

    def take(self, sampled: int) -> tuple[str, int | None]:
        """Gives the text that this step adds, and the token to feed next, or None at the reply's end."""
        piece = self._adapter.piece(sampled)
        if piece is None:
            return "", None
        self.tokens += 1
        return self._utf8.decode(piece), sampled if self.tokens < self.most else None


class ScriptedTokens:
    def __init__(self, adapter: LlmAdapter, script: str) -> None:
        self._script = adapter.tokenize(script) if script else []
        self._texts = cut_like(script, [adapter.piece(token) or b"" for token in self._script])
        self.most, self.tokens = len(self._script), 0

    def take(self, sampled: int) -> tuple[str, int | None]:
        index = self.tokens
        self.tokens = min(index + 1, self.most)
        return self._texts[index], self._script[index] if self.tokens < self.most else None


def cut_like(script: str, pieces: list[bytes]) -> list[str]:
    """Cuts the script where its tokens are. The parts join into exactly the script, as pieces may not."""
    utf8 = _Utf8("replace")
    texts = [utf8.decode(piece) for piece in pieces]
    spelt, cuts = "".join(texts), list(accumulate(map(len, texts[:-1])))
    if spelt.endswith(script):  # SentencePiece puts a space before the first word
        cuts = [max(0, cut - (len(spelt) - len(script))) for cut in cuts]
    else:  # the tokenizer changed some characters
        cuts = [cut * len(script) // max(1, len(spelt)) for cut in cuts]
    return [script[start:end] for start, end in pairwise([0, *cuts, len(script)])]


@dataclass(slots=True)
class _Job:
    id: int
    reply: GeneratedTokens | ScriptedTokens
    device_seconds: float
    started: float | None = None
    prompt_tokens: int = 0


class BatchingServer:
    def __init__(
        self, adapter: LlmAdapter, settings: LlmSettings, duty: Duty, link: wire.WorkerSocket
    ) -> None:
        self._adapter, self._settings, self._link = adapter, settings, link
        self._system = opening(duty.system_prompt)
        self._require_room(duty.longest_turn or Generate(_WARM_UP, self._opening("Hi"), script=""))
        shared = self._share_system_prompt()
        self._scheduler = Scheduler(settings.sequences_for(duty), settings.step_tokens, shared)
        self._jobs: dict[Generation[int], _Job] = {}
        self._events: list[Event] = []  # not yet sent

    def warm_up(self) -> None:
        self._take(Submit(_WARM_UP, Generate(_WARM_UP, self._opening("Hi"), script="Hi there.")))
        self._take(EndCall(_WARM_UP))
        while self._jobs:
            self._step()
        last = self._events[-1]
        self._events.clear()
        if isinstance(last, Ended) and last.report.error:
            raise CannotRun(f"failed its first request: {last.report.error}")

    def serve(self) -> NoReturn:
        while True:
            for order in self._link.receive(wait=not self._jobs):
                self._take(order)
            self._flush()
            if self._jobs:
                self._step()
                self._flush()

    def _opening(self, words: str) -> tuple[Message, ...]:
        return (*self._system, Message("user", words))

    def _require_room(self, request: Generate) -> None:
        """A turn that overflows with no history would fail at any load."""
        prompt, reply = len(self._adapter.prompt(request.messages)), self._reply_to(request).most
        if prompt + reply > self._settings.context:
            raise BadSetting(
                "context",
                f"{self._settings.context} tokens cannot hold the longest turn, which takes {prompt} with "
                f"the system prompt and {reply} more for its reply; raise it to at least {prompt + reply}",
            )

    def _share_system_prompt(self) -> list[int]:
        """Gives every sequence whatever the chat template puts before the caller's first words.

        A call whose system message goes on past the common part keeps these tokens only as far as they match.
        """
        first, other = (self._adapter.prompt(self._opening(words)) for words in ("A", "7"))
        shared = first[: common_prefix(first, other)] if self._settings.prefix_cache == "shared" else []
        self._adapter.share(shared)
        return shared

    def _flush(self) -> None:
        self._link.send(*self._events)
        self._events.clear()

    def _take(self, order: Order) -> None:
        match order:
            case Submit(id, Generate() as request):
                self._admit(id, request)
            case Withdraw(id):
                for generation in [generation for generation, job in self._jobs.items() if job.id == id]:
                    self._finish(generation)
            case EndCall(call):
                self._scheduler.end_call(call)

    def _admit(self, id: int, request: Generate) -> None:
        """A sequence is always free for it, since the engine has a slot for each."""
        cpu, context = time.process_time(), self._settings.context
        try:
            reply = self._reply_to(request)
            prompt = fit_prompt(request.messages, self._adapter.prompt, context - reply.most)
        except Exception as error:
            self._events.append(Ended(id, EngineReport(wire.error_line(error))))
            return
        if not prompt:
            problem = (
                f"the system prompt, the caller's words and a reply of {reply.most} tokens "
                f"do not fit in a context of {context}; raise context"
            )
            self._events.append(Ended(id, EngineReport(problem)))
            return
        if self._settings.prefix_cache == "none":
            self._scheduler.end_call(request.call)
        generation = self._scheduler.admit(request.call, prompt)
        self._jobs[generation] = _Job(id, reply, device_seconds=time.process_time() - cpu)

    def _reply_to(self, request: Generate) -> GeneratedTokens | ScriptedTokens:
        if request.script is None:
            return GeneratedTokens(self._adapter, self._settings.max_tokens)
        return ScriptedTokens(self._adapter, request.script)

    def _step(self) -> None:
        began, cpu = time.monotonic(), time.process_time()
        feeds, error = self._scheduler.next_step(), None
        yielding = [feed.generation for feed in feeds if feed.yields]
        try:
            sampled = list(zip(yielding, self._adapter.step(feeds), strict=True))
        except Exception as failure:
            sampled, error = [], wire.error_line(failure)
        self._charge(feeds, began, time.process_time() - cpu)
        for generation, token in sampled:
            self._say(generation, token)
        if error:
            for feed in feeds:
                feed.generation.held.clear()  # what a failed step left in the cache is unknown
                self._finish(feed.generation, error)

    def _charge(self, feeds: list[Feed[int]], began: float, cpu: float) -> None:
        per_token = cpu / sum(len(feed.tokens) for feed in feeds)
        for feed in feeds:
            job = self._jobs[feed.generation]
            job.device_seconds += per_token * len(feed.tokens)
            if feed.is_prompt:
                job.prompt_tokens += len(feed.tokens)
            if job.started is None:
                job.started = began

    def _say(self, generation: Generation[int], sampled: int) -> None:
        job = self._jobs[generation]
        try:
            text, token = job.reply.take(sampled)
        except Exception as failure:
            self._finish(generation, wire.error_line(failure))
            return
        if text:
            self._events.append(Piece(job.id, text))
        if token is None:
            self._finish(generation)
        else:
            self._scheduler.advance(generation, token)

    def _finish(self, generation: Generation[int], error: str | None = None) -> None:
        job = self._jobs.pop(generation)
        self._scheduler.finish(generation)
        ended = None if job.started is None else time.monotonic()
        counts = job.reply.tokens, job.prompt_tokens, job.device_seconds
        report = EngineReport(error, job.started, ended, *counts)
        self._events.append(Ended(job.id, report))
