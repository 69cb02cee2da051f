"""Which engine or cache speaks a sentence, and how soon: the scenario's `tts` policy at work."""

import math
from asyncio import Future
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import anyio

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Speak
from agentsim.errors import CannotRun
from agentsim.records.run import RoutingRecord, Run
from agentsim.records.turn import RequestTiming, Turn, Work
from agentsim.records.warnings import warn
from agentsim.scenarios.calls import Call
from agentsim.scenarios.schema import Scenario
from agentsim.stages.phrasing import as_spoken, set_phrases
from agentsim.stages.stage import RequestFailed, Stage
from agentsim.waiting import wake

Place = tuple[int, int]  # in the scripts: a dialogue, and a turn of it

_NO_CALL = -1_000_000
_MOST_WANTED = 32
_LEAST_CYCLE = 0.01  # so that an engine that takes no time cannot stop the clock
_REMEMBERED = 16  # sentences known by their words alone, for each whose audio may be kept


async def render(stage: Stage, text: str, patience: float) -> list[Audio]:
    """Synthesises a phrase before the run. Raises CannotRun."""
    chunks: list[Audio] = []
    try:
        with anyio.move_on_after(patience):
            await stage.serve(Speak(_NO_CALL, text), stage.job(), chunks.append)
            return chunks
        problem = (
            f"{stage.engine.facts.name} had not finished in {patience:g} s. "
            "If it is only slow, raise turn_taking.stall_timeout."
        )
    except RequestFailed as failure:
        problem = str(failure)
    raise CannotRun(f"cannot render the phrase {text!r}: {problem}")


class BackgroundRenderer:
    """Synthesises what no caller waits for, one request at a time, on the live calls' hardware.

    `last` is the deadline that puts its requests behind the live ones, where a queue goes by deadline.
    """

    def __init__(self, record: RoutingRecord, last: float) -> None:
        self._record, self._last = record, last
        self._wanted: dict[str, Callable[[list[Audio]], None]] = {}
        self._woken: Future[None] | None = None

    def want(self, text: str, keep: Callable[[list[Audio]], None]) -> None:
        """Asks for a sentence. A full backlog drops it, and it is asked for again when it next recurs."""
        if len(self._wanted) < _MOST_WANTED:
            self._wanted.setdefault(text, keep)
            wake(self._woken)

    async def render_wanted(self, stage: Stage) -> None:
        while True:
            if not self._wanted:
                self._woken = Future()
                await self._woken
            text = next(iter(self._wanted))
            chunks = await self._render(stage, text)
            keep = self._wanted.pop(text)
            if chunks:
                keep(chunks)

    async def render_for_ever(self, stage: Stage, text: str, pause: float) -> None:
        while True:
            began = stage.now()
            await self._render(stage, text)
            await anyio.sleep(max(pause, began + _LEAST_CYCLE - stage.now()))

    async def _render(self, stage: Stage, text: str) -> list[Audio]:
        job, chunks = stage.job(), list[Audio]()
        try:
            await stage.serve(Speak(_NO_CALL, text), job, chunks.append, self._last)
        except RequestFailed as failure:
            self._record.background_error = str(failure)
            return []
        finally:
            self._note_spell(job.queued, stage.now())
        self._record.renderings.setdefault(job.engine, Work()).add(job)
        return chunks

    def _note_spell(self, began: float, ended: float) -> None:
        """Joins it to the spells that it overlaps, or follows at once."""
        spells = self._record.background
        while spells and spells[-1][1] >= began - _LEAST_CYCLE:
            began = min(began, spells.pop()[0])
        spells.append((began, ended))


@dataclass(slots=True)
class SentenceToSpeak:
    call: Call
    turn: Turn  # whose jobs gain this sentence's
    text: str
    ready: float  # its text existed
    queued: float  # and its turn had come
    needed: float  # the caller will have nothing to hear from then on
    play: Callable[[Audio], None]


class SpeechCache:
    """Keeps audio by voice and sentence. Phrases stay for good, and learned sentences are evicted by LRU.

    A run plays each dialogue many times, and real callers do not. So a learned sentence is a hit only once
    it has been said at two places in the scripts.
    """

    def __init__(self, most_learned: int, record: RoutingRecord) -> None:
        self.most_learned, self._record = most_learned, record
        self._phrases: dict[tuple[str, str], Sequence[Audio]] = {}
        self._learned: OrderedDict[tuple[str, str], Sequence[Audio]] = OrderedDict()
        self._only_place: OrderedDict[str, Place | None] = OrderedDict()

    def pin(self, voice: str, text: str, chunks: Sequence[Audio]) -> None:
        self._phrases[voice, _tidy(text)] = chunks

    def phrase(self, voice: str, text: str) -> Sequence[Audio] | None:
        return self._phrases.get((voice, _tidy(text)))

    def recurs(self, text: str, place: Place) -> bool:
        """Notes that it is said here, and tells whether it has been said anywhere else."""
        text = _tidy(text)
        recurs = self._only_place.pop(text, place) != place
        self._only_place[text] = None if recurs else place
        if len(self._only_place) > _REMEMBERED * self.most_learned:
            self._only_place.popitem(last=False)
        return recurs

    def learned(self, voice: str, text: str, recurs: bool) -> Sequence[Audio] | None:
        if (key := (voice, _tidy(text))) not in self._learned:
            return None
        self._learned.move_to_end(key)
        self._record.learned_hits += 1
        self._record.replayed_hits += not recurs
        return self._learned[key] if recurs else None

    def learn(self, voice: str, text: str, chunks: Sequence[Audio]) -> None:
        self._learned.setdefault((voice, _tidy(text)), chunks)
        if len(self._learned) > self.most_learned:
            self._learned.popitem(last=False)
            self._record.evicted += 1
        self._record.learned = len(self._learned)


def _tidy(text: str) -> str:
    return " ".join(text.split())


class Router:
    """`stages` are the live engines, by the names that the policy uses. Fill it in before any sentence."""

    def __init__(self, scenario: Scenario) -> None:
        self.stages: dict[str, Stage] = {}
        self.record = RoutingRecord()
        self._scenario, self._policy = scenario, scenario.tts
        rules, self._by_deadline = self._policy.cache, self._policy.order == "deadline"
        self._cache = SpeechCache(rules.learn, self.record) if rules else None
        self._renderer = rules.render_with if rules else None
        self._voices: dict[str, str] = {}  # the engines' own names, which differ for a delay
        self._background = BackgroundRenderer(self.record, math.inf if self._by_deadline else 0.0)
        self._has_a_choice = bool(rules or self._policy.overflow)
        self._learning = False

    async def render_phrases(self, name: str, stage: Stage) -> None:
        """Renders the cache's phrases, if that is this engine's job. Raises CannotRun."""
        policy, began = self._policy, stage.now()
        self._voices[name] = stage.engine.facts.name
        renderers = [self._renderer] if self._renderer else [policy.engine, *policy.by_kind.values()]
        if not (self._cache and policy.cache and name in renderers):
            return
        phrases = [text for phrase in policy.cache.phrases for text in as_spoken(self._scenario, phrase)]
        phrases += set_phrases(self._scenario) if policy.cache.greeting_and_filler else []
        rules = self._scenario.turn_taking
        for text in dict.fromkeys(phrases):
            self._cache.pin(name, text, await render(stage, text, rules.timeout + rules.stall_timeout))
            self.record.phrases += 1
        self.record.rendering += stage.now() - began

    @asynccontextmanager
    async def on_duty(self, run: Run) -> AsyncIterator[None]:
        """The cache learns and the background renders only here, so that the baseline meets neither."""
        if not (policy := self._policy).plain:
            run.routing = self.record
        if policy.overflow or self._by_deadline:
            first_choices = dict.fromkeys([policy.engine, *policy.by_kind.values()])
            if unqueued := [name for name in first_choices if self.stages[name].engine.facts.slots is None]:
                run.warnings.append(warn("no_queue_to_route", engines=", ".join(unqueued)))
        self._learning = bool(self._cache and self._cache.most_learned)
        async with anyio.create_task_group() as tasks:
            if self._learning and self._renderer:
                tasks.start_soon(self._background.render_wanted, self.stages[self._renderer])
            if work := policy.background:
                stage = self.stages[work.engine]
                tasks.start_soon(self._background.render_for_ever, stage, work.text, work.pause)
            yield
            tasks.cancel_scope.cancel()

    def speak(self, sentence: SentenceToSpeak) -> Awaitable[None]:
        """Speaks the sentence by the policy. Raises RequestFailed."""
        name = self._policy.engine_for(sentence.call.kind)
        return self._route(sentence, name) if self._has_a_choice else self._serve(sentence, name)

    async def _route(self, sentence: SentenceToSpeak, name: str) -> None:
        overflow, cache, voice = self._policy.overflow, self._cache, self._renderer or name
        if overflow and overflow.stay and any(job.moved for job in sentence.turn.jobs):
            await self._serve(sentence, overflow.engine)
        elif cache and (chunks := cache.phrase(voice, sentence.text)) is not None:
            _replay(sentence, self._voices[voice], chunks)
        elif cache and self._learning:
            await self._recall_or_learn(sentence, name, cache, voice)
        else:
            await self._synthesise(sentence, name)

    async def _recall_or_learn(
        self, sentence: SentenceToSpeak, name: str, cache: SpeechCache, voice: str
    ) -> None:
        text = sentence.text
        recurs = cache.recurs(text, (sentence.call.dialogue, sentence.turn.turn))
        if (chunks := cache.learned(voice, text, recurs)) is not None:
            _replay(sentence, self._voices[voice], chunks)
        elif voice != name:
            if recurs:
                self._background.want(text, partial(cache.learn, voice, text))
            await self._synthesise(sentence, name)
        else:
            heard: list[Audio] = []
            sentence.play = partial(_keep_and_play, heard, sentence.play)
            if await self._synthesise(sentence, name) == name:
                cache.learn(voice, text, heard)

    async def _synthesise(self, sentence: SentenceToSpeak, name: str) -> str:
        """Returns the name of the engine that spoke it."""
        overflow = self._policy.overflow
        if overflow and overflow.engine != name:
            place = len(sentence.turn.jobs)  # not the last by then, if the LLM began during a filler
            await self._serve(sentence, name, overflow.after)
            if not (job := sentence.turn.jobs[place]).moved:
                return name
            name, sentence.queued = overflow.engine, job.ended or job.queued
        await self._serve(sentence, name)
        return name

    def _serve(self, sentence: SentenceToSpeak, name: str, patience: float | None = None) -> Awaitable[None]:
        stage, deadline = self.stages[name], sentence.needed if self._by_deadline else 0.0
        sentence.turn.jobs.append(job := stage.job(sentence.ready, sentence.queued))
        return stage.serve(Speak(sentence.call.number, sentence.text), job, sentence.play, deadline, patience)


def _replay(sentence: SentenceToSpeak, voice: str, chunks: Sequence[Audio]) -> None:
    now, seconds = sentence.queued, sum(chunk.seconds for chunk in chunks)
    job = RequestTiming(voice, "tts", sentence.ready, now, len(sentence.text), audio=seconds, cached=True)
    job.started = job.first_chunk = job.ended = now
    sentence.turn.jobs.append(job)
    for chunk in chunks:
        sentence.play(chunk)


def _keep_and_play(kept: list[Audio], play: Callable[[Audio], None], chunk: Audio) -> None:
    kept.append(chunk)
    play(chunk)
