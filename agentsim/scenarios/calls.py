"""Turns a scenario into seeded calls. Call k is the same whatever the engines, the load or the clock."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple, Protocol

from agentsim.audio.clips import KEY_SECONDS
from agentsim.scenarios.dialogues import Calls, Channel, Exchange
from agentsim.scenarios.slots import fill_slots
from agentsim.scenarios.turn_taking import TurnTaking
from agentsim.text_length import CHARS_PER_SECOND, speaking_seconds

REHEARSED_CALLS = 48  # those with negative numbers, which baselines and calibration draw on

_SAMPLED_CALLS = 500
_KEPT_CALLS = 4096
_GUESSED_SECONDS = 2.0  # of a recording with no text, for planning; a run listens to it
_GUESSED_REPLY_SECONDS = 100 / CHARS_PER_SECOND  # of a generated reply
_EARLIEST, _LATEST = 0.1, 0.75  # of a reply's likely length, so that it is still playing when interrupted


def stream(seed: int, *purpose: object) -> Random:
    """Returns a random stream for one purpose, so that drawing more for one never shifts another."""
    return Random("/".join(map(str, (seed, *purpose))))


@dataclass(frozen=True, slots=True)
class Recording:
    files: tuple[Path, ...]
    channel: Channel | None = None
    start: float = 0.0
    end: float | None = None


class CallerUtterance(NamedTuple):
    text: str  # empty where only the recording is known
    speaker: int  # picks the voice
    seconds: float  # where no audio is needed
    recording: Recording | None
    keys: str = ""  # pressed in place of speaking

    @property
    def needs_a_voice(self) -> bool:
        return not (self.recording or self.keys)


@dataclass(slots=True)  # not frozen, which would make it slow to create
class TurnScript:
    line: CallerUtterance
    reply: str | None
    think: float  # the caller's pause after the reply
    tool: float | None = None
    interrupt_after: float | None = None

    @property
    def likely_reply_seconds(self) -> float:
        return speaking_seconds(self.reply) if self.reply else _GUESSED_REPLY_SECONDS

    @property
    def likely_seconds(self) -> float:
        """Estimates the length of the whole turn, less the silence that the engines cause."""
        reply, cut = self.likely_reply_seconds, self.interrupt_after
        listening = cut if cut is not None and cut < reply else reply + self.think
        return self.line.seconds + (self.tool or 0.0) + listening


@dataclass(slots=True)  # likewise; runs share their calls, so neither is ever changed
class Call:
    number: int
    turns: tuple[TurnScript, ...]
    dialogue: int = 0
    kind: str | None = None
    greeting: str | None = None
    think: float = 0.0  # the caller's pause after the greeting
    dialled: bool = False  # to a running agent, which may greet whatever the script says


@dataclass(frozen=True)
class _Variant:
    lines: tuple[CallerUtterance, ...]
    values: dict[str, str]  # of the slots in those lines


class Scripted(Protocol):
    """Calls follow from these parts of a scenario."""

    @property
    def seed(self) -> int: ...
    @property
    def calls(self) -> Calls: ...
    @property
    def turn_taking(self) -> TurnTaking: ...
    @property
    def agent(self) -> object: ...


@lru_cache(maxsize=8)
def _made_from(*settings: Hashable) -> tuple[dict[tuple[int, int], _Variant], dict[int, Call], bytearray]:
    """Keeps the pool, the first calls, and a flag for each of those that has been asked for before."""
    return {}, {}, bytearray(_KEPT_CALLS)


class CallScripts:
    """Callers come from a pool, `variants` for each dialogue, because their audio is made before the run.

    The pool does not depend on the seed, so its audio is cached once. Which call gets which caller does,
    as do the pauses and the slots that only the agent says. Unless `scripted`, turns have no reply.

    `reach` is how many calls there will be audio for. Any beyond it have the earlier ones' callers.
    """

    def __init__(self, scenario: Scripted, scripted: bool = True, reach: int | None = None) -> None:
        self._scripted = scripted
        self._seed, self._calls = scenario.seed, scenario.calls
        self._rules, self._dialled = scenario.turn_taking, scenario.agent is not None
        self._slots = scenario.calls.slots
        self._size = len(scenario.calls.dialogues)
        self._everyone = self._size * scenario.calls.variants
        self._reach = min(reach or self._everyone, self._everyone)
        rules = self._rules.greeting, self._rules.tool_calls, self._rules.barge_in, self._dialled
        self._pool, self._kept, self._seen = _made_from(self._calls, self._seed, self._reach, scripted, rules)

    @property
    def lines(self) -> list[CallerUtterance]:
        """Lists every line that a caller can say, once each."""
        callers = (self._caller(*self._dealt(number)) for number in range(-REHEARSED_CALLS, self._reach))
        return list({line: None for caller in callers for line in caller.lines})

    def call(self, number: int) -> Call:
        """Keeps a call only once it recurs: a plan plays the same ones at many loads, and a run each once."""
        call = self._kept.get(number) or self._make_call(number)
        if number < 0 or (number < _KEPT_CALLS and self._seen[number]):
            self._kept[number] = call
        elif number < _KEPT_CALLS:
            self._seen[number] = True
        return call

    def _make_call(self, number: int) -> Call:
        index, variant = self._dealt(number)
        dialogue, caller = self._calls.dialogues[index], self._caller(index, variant)
        values = dict(caller.values)
        words, pauses = stream(self._seed, number, "slots"), stream(self._seed, number, "think")
        turns = tuple(
            TurnScript(
                line,
                fill_slots(turn.agent, self._slots, values, words) if turn.agent and self._scripted else None,
                self._calls.think_time.draw(pauses) if turn.think is None else turn.think,
                turn.tool,
                turn.interrupt_after,
            )
            for line, turn in zip(caller.lines, dialogue.turns, strict=True)
        )
        turns, think = self._directed(number, turns, dialogue.turns), 0.0
        if greeting := dialogue.greeting or self._rules.greeting:
            greeting = fill_slots(greeting, self._slots, values, words)
        if greeting or self._dialled:
            think = self._calls.think_time.draw(stream(self._seed, number, "greeting"))
        return Call(number, turns, index, dialogue.kind, greeting, think, self._dialled)

    def typical_seconds(self, silence: float = 1.5) -> float:
        """Estimates how long a call lasts when each reply begins after that silence."""
        return fmean(self.likely_lengths(silence))

    def likely_lengths(self, silence: float = 1.5) -> list[float]:
        """Estimates the length of a call with each dialogue, or with a sample of them."""
        return [
            speaking_seconds(call.greeting or "")
            + call.think
            + sum(turn.likely_seconds + silence for turn in call.turns)
            for call in map(self.call, range(min(self._size, _SAMPLED_CALLS)))
        ]

    def _directed(
        self, number: int, turns: tuple[TurnScript, ...], written: list[Exchange]
    ) -> tuple[TurnScript, ...]:
        """Adds the shares of tool calls and interruptions. What a dialogue says of a turn stands."""
        tools, barge_in = self._rules.tool_calls, self._rules.barge_in
        if not (tools.share or barge_in.share or any(exchange.calls_tool for exchange in written)):
            return turns
        for_tools, for_barging = stream(self._seed, number, "tools"), stream(self._seed, number, "barge-in")

        def direct(turn: TurnScript, exchange: Exchange) -> TurnScript:
            # Each is drawn whether or not it is used, so that a larger share adds to the same turns.
            drew_a_tool, delay = for_tools.random() < tools.share, tools.delay.draw(for_tools)
            barges_in = for_barging.random() < barge_in.share
            if barge_in.after:
                after = barge_in.after.draw(for_barging)
            else:
                after = for_barging.uniform(_EARLIEST, _LATEST) * turn.likely_reply_seconds
            if turn.tool is None and (drew_a_tool if exchange.calls_tool is None else exchange.calls_tool):
                turn = replace(turn, tool=delay)
            if barges_in and turn.interrupt_after is None:
                turn = replace(turn, interrupt_after=after)
            return turn

        return tuple(map(direct, turns, written))

    def _dealt(self, number: int) -> tuple[int, int]:
        """Picks a call's dialogue and variant. All the dialogues are dealt before any comes again."""
        if self._reach < self._everyone:
            number = number % self._reach if number >= 0 else ~(~number % REHEARSED_CALLS)
        deal, place = divmod(number, self._size)
        index = place if self._calls.order == "listed" else _shuffled(self._size, self._seed, deal)[place]
        return index, (self._seed + deal) % self._calls.variants

    def _caller(self, index: int, variant: int) -> _Variant:
        if (index, variant) not in self._pool:
            values: dict[str, str] = {}
            random = stream(0, "caller", index, variant)
            turns = self._calls.dialogues[index].turns
            lines = tuple(self._line(turn, index + variant, values, random) for turn in turns)
            self._pool[index, variant] = _Variant(lines, values)
        return self._pool[index, variant]

    def _line(self, turn: Exchange, speaker: int, values: dict[str, str], random: Random) -> CallerUtterance:
        if keys := turn.press:  # an LLM is told of them as Pipecat tells it
            return CallerUtterance(f"DTMF: {keys}", speaker, len(keys) * KEY_SECONDS, None, keys)
        text = turn.caller or ""
        if not turn.audio:  # a recording says what it says, so its text has no slots
            text = fill_slots(text, self._slots, values, random)
        seconds, recording = turn.duration or speaking_seconds(text, self._calls.chars_per_second), None
        if turn.audio:
            files = (turn.audio,) if isinstance(turn.audio, Path) else tuple(turn.audio)
            recording = Recording(files, self._calls.channel, turn.audio_start or 0.0, turn.audio_end)
        return CallerUtterance(text, speaker, seconds or _GUESSED_SECONDS, recording)


@lru_cache(maxsize=1024)
def _shuffled(size: int, seed: int, deal: int) -> list[int]:
    return stream(seed, "deal", deal).sample(range(size), size)
