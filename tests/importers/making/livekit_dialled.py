"""Runs a real LiveKit agent that keeps its logs. Usage: livekit_dialled.py PORT ASR_SECONDS FOLDER.

It needs no LiveKit server, since each session hears and speaks bare PCM over a WebSocket. FOLDER gets the
sessions' reports, and their metrics lines as a worker prints them in production. A call's file in ended/ says
that they are whole.
"""

import contextvars
import itertools
import logging
import sys
import uuid
from pathlib import Path

from livekit_sessions import RATE, Ear, Llm, Mouth, Stt, Tts, close_and_report  # first, for its environment

# isort: split

import script
from aiohttp import web
from livekit import rtc
from livekit.agents import Agent, AgentSession, metrics
from livekit.agents.cli.log import JsonFormatter

PORT, script.TRANSCRIPTION, FOLDER = int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
JOB = contextvars.ContextVar("job", default="")


class SocketEar(Ear):
    def __init__(self, socket):
        super().__init__()
        self._socket = socket

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        await self._socket.send_bytes(bytes(frame.data))


async def answer(request):
    JOB.set(job := uuid.uuid4().hex)
    socket = web.WebSocketResponse()
    session = AgentSession(
        stt=Stt(itertools.repeat(script.CALLS[1][1])),
        llm=Llm(),
        tts=Tts(),
        turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
        aec_warmup_duration=None,
    )
    session.on("metrics_collected", lambda event: metrics.log_metrics(event.metrics))
    mouth, _ = session.input.audio, session.output.audio = Mouth(), SocketEar(socket)
    await session.start(Agent(instructions=script.PROMPT), record=False)
    await socket.prepare(request)  # only now, so that no audio waits for the models to load
    async for message in socket:
        mouth.frames.put_nowait(rtc.AudioFrame(message.data, RATE, 1, len(message.data) // 2))
    await close_and_report(session, job, FOLDER / f"reports/{job}.json")
    (FOLDER / "ended" / job).touch()
    return socket


def with_job_id(record):
    """Adds the field that a worker's JobContext adds."""
    record.job_id = JOB.get()
    return True


(FOLDER / "reports").mkdir()
handler = logging.FileHandler(FOLDER / "metrics.log")
handler.setFormatter(JsonFormatter())
handler.addFilter(with_job_id)
logging.basicConfig(level="DEBUG", handlers=[handler])
app = web.Application()
app.router.add_get("/", answer)
web.run_app(app, host="127.0.0.1", port=PORT)
