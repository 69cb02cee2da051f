"""Plays script.py's calls on real LiveKit AgentSessions. Usage: livekit_sessions.py FOLDER.

There is no room and no job, and turns and interruptions are found by the bundled VAD, so nothing connects to
anything. The three plugins only wait.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import script
import soundfile
from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, Agent, AgentSession, function_tool, llm, stt, tts
from livekit.agents.voice import io
from livekit.agents.voice.report import SessionReport

RATE, FRAME = 16_000, 320


class Stt(stt.STT):
    model = "scripted-stt"

    def __init__(self, lines):
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))
        self._lines = iter(lines)

    async def _recognize_impl(self, buffer, **_):
        await asyncio.sleep(script.TRANSCRIPTION)
        heard = stt.SpeechData(language="en", text=next(self._lines).caller)
        return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[heard])


class Llm(llm.LLM):
    model = "scripted-llm"

    def chat(self, *, chat_ctx, tools=None, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        return Tokens(self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options)


class Tokens(llm.LLMStream):
    async def _run(self):
        items = self.chat_ctx.items
        line = script.line_for([one for one in items if getattr(one, "role", "") == "user"][-1].text_content)
        deltas = [llm.ChoiceDelta(content=f" {word}") for word in (line.agent or "").split()]
        if line.tool and items[-1].type != "function_call_output":
            call = llm.FunctionToolCall(name="look_up", arguments="{}", call_id="1")
            deltas = [llm.ChoiceDelta(tool_calls=[call])]
        await asyncio.sleep(script.FIRST_TOKEN)
        for delta in deltas:
            self._event_ch.send_nowait(llm.ChatChunk(id="0", delta=delta))
            await asyncio.sleep(script.NEXT_TOKEN)


class Tts(tts.TTS):
    model = "scripted-tts"

    def __init__(self):
        super().__init__(capabilities=tts.TTSCapabilities(streaming=False), sample_rate=RATE, num_channels=1)

    def synthesize(self, text, *, conn_options=DEFAULT_API_CONNECT_OPTIONS):
        return Tone(tts=self, input_text=text, conn_options=conn_options)


class Tone(tts.ChunkedStream):
    async def _run(self, output_emitter):
        output_emitter.initialize(request_id="0", sample_rate=RATE, num_channels=1, mime_type="audio/pcm")
        await asyncio.sleep(script.FIRST_AUDIO)
        samples = RATE * len(self.input_text) // script.CHARS_PER_SECOND
        output_emitter.push((8000 * np.cos(np.arange(samples) / 8)).astype(np.int16).tobytes())


class Mouth(io.AudioInput):
    def __init__(self):
        super().__init__(label="mouth")
        self.frames, self.clock = asyncio.Queue(), time.time()

    async def __anext__(self):
        return await self.frames.get()

    async def say(self, samples):
        """Returns the time of the last sample."""
        last = self.clock + samples.size / RATE
        for frame in np.pad(samples, (0, -samples.size % FRAME)).reshape(-1, FRAME):
            self.clock += FRAME / RATE
            await asyncio.sleep(self.clock - time.time())
            self.frames.put_nowait(rtc.AudioFrame(frame.tobytes(), RATE, 1, FRAME))
        return last

    async def keep_quiet(self, until):
        while not until():
            await self.say(np.zeros(FRAME, np.int16))


class Ear(io.AudioOutput):
    def __init__(self):
        super().__init__(label="ear", capabilities=io.AudioOutputCapabilities(pause=False))
        self.heard, self.played_until, self._began, self._timer = None, 0.0, None, None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if self._began is None:
            self._began = self.heard = time.time()
            self.on_playback_started(created_at=self._began)
        self.played_until = max(self.played_until, time.time()) + frame.duration

    def flush(self):
        super().flush()
        self._timer = asyncio.get_running_loop().call_later(self.played_until - time.time(), self._end, False)

    def clear_buffer(self):
        self._end(True)

    def _end(self, interrupted):
        if self._timer:
            self._timer.cancel()
        if self._began is not None:
            played, self._began, self.played_until = time.time() - self._began, None, time.time()
            self.on_playback_finished(playback_position=played, interrupted=interrupted)


@function_tool
async def look_up():
    """Finds the caller's order."""
    await asyncio.sleep(script.TOOL)
    return script.PERSONAL


async def ask(line, mouth, ear):
    due = await mouth.say(soundfile.read(script.SPEECH, dtype="int16")[0])
    ear.heard = None
    await mouth.keep_quiet(
        lambda: ear.heard or mouth.clock > due + (script.TIMEOUT if line.agent else script.PATIENCE)
    )
    if ear.heard is None:
        return None
    if line.interrupt_after:
        await mouth.keep_quiet(lambda: mouth.clock > ear.heard + line.interrupt_after)
    else:
        await mouth.keep_quiet(lambda: mouth.clock > ear.played_until + line.think)
    return ear.heard - due


async def play(number, lines, folder):
    await asyncio.sleep(number * script.APART)
    session = AgentSession(
        stt=Stt(lines),
        llm=Llm(),
        tts=Tts(),
        turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
        aec_warmup_duration=None,
    )
    mouth, ear = session.input.audio, session.output.audio = Mouth(), Ear()
    await session.start(Agent(instructions=script.PROMPT, tools=[look_up]), record=False)
    session.say(script.GREETING)
    await mouth.keep_quiet(lambda: ear.heard)
    await mouth.keep_quiet(lambda: mouth.clock > ear.played_until + 0.8)
    silences = [await ask(line, mouth, ear) for line in lines]
    await close_and_report(session, f"{script.PERSONAL}-{number}", folder / f"livekit-{number}.json")
    return silences


async def close_and_report(session, name, path):
    began = session._started_at
    await session.aclose()
    # As JobContext.make_session_report fills it in.
    report = SessionReport(
        job_id=f"AJ_{name}",
        room_id=f"RM_{name}",
        room=script.PERSONAL,
        options=session.options,
        started_at=began,
        duration=time.time() - began,
        events=session._recorded_events,
        chat_history=session.history.copy(),
        model_usage=session.usage.model_usage,
        tags=[script.PERSONAL],
    )
    path.write_text(json.dumps(report.to_dict()) + "\n")


async def main(folder):
    heard = await asyncio.gather(*(play(number, lines, folder) for number, lines in enumerate(script.CALLS)))
    (folder / "livekit-heard.txt").write_text(json.dumps(heard) + "\n")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
