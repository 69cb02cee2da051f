"""A small bot for Twilio Media Streams, to try `agentsim run examples/dialling/scenario.yaml` on.

It takes a caller to have finished after 400 ms of quiet, "thinks" for 600 ms on one of two workers, and
answers with a tune. So one caller waits a second, and many callers wait for a worker as well.
"""

import argparse
import asyncio
import base64
import os

import numpy as np
from aiohttp import web

from agentsim.audio.clips import decode, encode

RATE = 8000
QUIET_FRAMES = 20
THINKING = 0.6
WORKERS = asyncio.Semaphore(2)


def tune(*pitches: float) -> str:
    time = np.arange(RATE // 2) / RATE
    notes = [6000 * np.exp(-2 * time) * np.sin(2 * np.pi * pitch * time) for pitch in pitches]
    return base64.b64encode(encode(np.concatenate(notes).astype(np.int16), "ULAW")).decode()


GREETING, ANSWER = tune(392, 523), tune(523, 440, 392, 330)


async def take_call(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    stream, quiet, answering = None, QUIET_FRAMES, None

    async def say(audio: str) -> None:
        await socket.send_json({"event": "media", "streamSid": stream, "media": {"payload": audio}})

    async def answer() -> None:
        async with WORKERS:
            await asyncio.sleep(THINKING)
        await say(ANSWER)

    async for message in socket:
        event = message.json()
        if event["event"] == "start":
            stream = event["streamSid"]
            await say(GREETING)
        elif event["event"] == "media":
            loud = decode(base64.b64decode(event["media"]["payload"]), "ULAW").std() > 200
            if loud and answering:  # the caller speaks again, perhaps over the answer
                answering.cancel()
                answering = None
                await socket.send_json({"event": "clear", "streamSid": stream})
            quiet = 0 if loud else quiet + 1
            if quiet == QUIET_FRAMES:
                answering = asyncio.create_task(answer())
    if answering:
        answering.cancel()
    return socket


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=7860)
    port = parser.parse_args().port
    app = web.Application()
    app.router.add_get("/ws", take_call)
    ready = f"The bot is process {os.getpid()}, and takes calls at ws://127.0.0.1:{port}/ws"
    web.run_app(app, host="127.0.0.1", port=port, print=lambda _: print(ready, flush=True))
