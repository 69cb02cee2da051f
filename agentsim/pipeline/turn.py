"""The agent's side of a turn: it listens, transcribes, thinks and speaks, and adds to the call's history."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVarTuple

from agentsim.agents.line import ReplyListener
from agentsim.audio.clips import Audio
from agentsim.engines.interface import Generate, Message, Transcribe, opening
from agentsim.pipeline.reply import AudioSender, Sentences
from agentsim.records.turn import RequestTiming
from agentsim.scenarios.calls import Call, TurnScript
from agentsim.scenarios.schema import Scenario
from agentsim.scenarios.slots import filled
from agentsim.stages.phrasing import splitter_for
from agentsim.stages.router import Router, SentenceToSpeak
from agentsim.stages.stage import RequestFailed, Stage
from agentsim.waiting import at, clock

Ts = TypeVarTuple("Ts")


class History:
    """Keeps all that the caller said and the LLM wrote, heard or not, so overload never shortens it.

    Its messages alternate, and begin with the user's, since Gemma's and Mistral's templates refuse others.
    """

    def __init__(self, system_prompt: str) -> None:
        self._system_prompt = system_prompt
        self._messages: list[Message] = []

    def add(self, role: Literal["user", "assistant"], text: str) -> None:
        if not self._messages and role == "assistant":
            self._messages.append(Message("user", "Hello."))
        elif self._messages and self._messages[-1].role == role:
            text = f"{self._messages.pop().content} {text}".strip()
        self._messages.append(Message(role, text))

    def prompt(self, call: int, turn: int) -> tuple[Message, ...]:
        return (*opening(filled(self._system_prompt, call, turn)), *self._messages)


@dataclass(slots=True)
class CallContext:
    """Holds what a call's turns share."""

    scenario: Scenario
    asr: Stage | None
    llm: Stage | None
    tts: Router
    call: Call
    history: History
    tasks: asyncio.TaskGroup
    now: Callable[[], float] = field(default_factory=clock)


class AgentTurn:
    """Attaches its stages' timestamps to the caller's record of the turn.

    Work that waits for a set moment is queued from that moment, so that a busy loop cannot hide its delay.
    """

    def __init__(self, context: CallContext, listener: ReplyListener) -> None:
        self._context, self._listener, self._turn = context, listener, listener.turn
        self._rules, self._now = context.scenario.turn_taking, context.now
        self._audio = AudioSender(listener.sound, self._rules.prebuffer, self._now)
        self._confirmed = 0.0  # the agent is sure that the caller has finished
        self._heard = False  # the caller's line is in the history
        self._reply: Sentences | None = None
        self._working: list[asyncio.Task[None]] = []
        self._filling: asyncio.Task[None] | None = None

    async def greet(self, greeting: str, connected: float) -> None:
        self._confirmed = self._turn.confirmed = connected
        self._reply = self._recite(greeting, connected)
        await self._speak(self._reply, self._audio)
        self._finish()

    async def answer(self, script: TurnScript, speech: Audio, begins: float, endpointing: float) -> None:
        endpointing = 0.0 if script.line.keys else endpointing
        self._confirmed = self._turn.confirmed = begins + speech.seconds + endpointing
        self._turn.tool = script.tool or 0.0  # now, so that a turn that never gets to it still counts
        if script.line.keys:  # they need no ASR
            self._hear(self._turn.caller_text)
            ready = await self._once_confirmed(begins)
        else:
            ready = await self._transcribe(speech, begins)
        if ready < self._confirmed and not self._rules.early_llm:
            ready = await self._once_confirmed(ready)
        if script.tool is not None:
            ready = await self._use_a_tool(ready, script.tool)
        await self._think_and_speak(ready, script.reply)
        self._finish()

    async def _transcribe(self, speech: Audio, begins: float) -> float:
        """Returns when the transcript was ready."""
        turn, asr = self._turn, self._context.asr
        ready = begins + speech.seconds + self._rules.asr_waits
        live = (begins, ready) if asr and asr.engine.hears_live else None
        await at(begins if live else ready)
        heard = [] if asr else [turn.caller_text]
        if asr:
            request = Transcribe(turn.call, speech, turn.caller_text, live)
            await asr.serve(request, self._new_request(asr, ready), heard.append)
            ready = self._now()
        turn.transcript = "".join(heard).strip()
        self._hear(turn.transcript)
        return ready

    def _hear(self, words: str) -> None:
        self._context.history.add("user", words)
        self._heard = True

    async def _use_a_tool(self, ready: float, delay: float) -> float:
        """The LLM asks for a tool, which runs once the turn is confirmed. Returns when it has answered."""
        llm, tool = self._context.llm, self._rules.tool_calls
        if llm:
            await llm.serve(self._prompt(tool.request), self._new_request(llm, ready), lambda text: None)
            ready = self._now()
        asked = await self._once_confirmed(ready)
        if tool.filler:
            audio = AudioSender(self._listener.filler, self._rules.prebuffer, self._now)
            self._filling = self.start(self._speak, self._recite(tool.filler, asked), audio)
        await at(asked + delay)
        self._context.history.add("assistant", tool.request)
        self._context.history.add("user", tool.response)
        return asked + delay

    async def _think_and_speak(self, ready: float, script: str | None) -> None:
        thinking = None
        if llm := self._context.llm:
            timing = self._new_request(llm, ready)
            self._reply = Sentences(splitter_for(self._context.scenario), timing, self._now)
            thinking = llm.start(self._prompt(script), timing, self._reply.write, self._reply.close)
        else:
            self._reply = self._recite(script or "", ready)
        try:
            if self._filling:
                await self._filling
            await self._speak(self._reply, self._audio)
        finally:
            if thinking:
                thinking.cancel()

    async def _speak(self, sentences: Sentences, audio: AudioSender) -> None:
        first = True
        while sentence := await sentences.read():
            text, ready = sentence
            queued = await self._once_confirmed(ready) if first else self._now()
            needed, first = audio.runs_dry or queued, False
            audio.begin_sentence()
            await self._context.tts.speak(
                SentenceToSpeak(self._context.call, self._turn, text, ready, queued, needed, audio.send)
            )
            audio.release()

    async def _once_confirmed(self, ready: float) -> float:
        if self._now() < self._confirmed:
            await at(self._confirmed)
        return max(ready, self._confirmed)

    def _recite(self, text: str, ready: float) -> Sentences:
        sentences = Sentences(splitter_for(self._context.scenario), None, lambda: ready)
        sentences.write(text)
        sentences.close()
        return sentences

    def _prompt(self, script: str | None) -> Generate:
        turn = self._turn
        return Generate(turn.call, self._context.history.prompt(turn.call, turn.turn), script)

    def _new_request(self, stage: Stage, ready: float) -> RequestTiming:
        self._turn.jobs.append(timing := stage.job(queued=ready))
        return timing

    # How it begins and ends.

    def start(self, work: Callable[[*Ts], Awaitable[None]], *arguments: *Ts) -> asyncio.Task[None]:
        self._working.append(task := self._context.tasks.create_task(self._carry_out(work, *arguments)))
        return task

    async def _carry_out(self, work: Callable[[*Ts], Awaitable[None]], *arguments: *Ts) -> None:
        try:
            await work(*arguments)
        except RequestFailed as failure:
            self._finish(str(failure))

    def interrupt(self, noticed: float) -> None:
        """The caller speaks again, and the agent notices at that moment."""
        if self._working:
            asyncio.get_running_loop().call_at(noticed, self._stop, noticed)
        else:
            self._listener.stop(noticed)

    def _stop(self, noticed: float) -> None:
        self._turn.discarded += self._audio.held_seconds if self._working else 0.0
        self.wind_up()
        self._listener.stop(noticed)

    def wind_up(self) -> None:
        """Cancels whatever work is left, and puts what was said in the history."""
        if not self._working:
            return
        while self._working:
            if (task := self._working.pop()) is not asyncio.current_task():
                task.cancel()
        turn, history = self._turn, self._context.history
        if not self._heard and not turn.greeting:
            history.add("user", turn.caller_text)
        if self._reply and (text := self._reply.text.strip()):
            turn.reply = text
            history.add("assistant", text)

    def _finish(self, error: str | None = None) -> None:
        self.wind_up()
        self._listener.end(self._now(), error)
