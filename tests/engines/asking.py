"""Drives an engine through its bare interface, as a stage would."""

from contextlib import asynccontextmanager

import anyio
import numpy as np

from agentsim.audio.clips import Audio
from agentsim.engines.interface import Duty
from agentsim.engines.resolved import ResolvedEngine


class Answer:
    """Submits a request and keeps all that comes back."""

    def __init__(self, engine, request, replica=0):
        self.chunks, self.arrivals, self.report = [], [], None
        self.began, self.ended = anyio.Event(), anyio.Event()
        self.cancel = engine.replicas[replica].submit(request, self)

    def chunk(self, chunk):
        assert self.report is None, "a chunk came after the end"
        self.chunks.append(chunk)
        self.arrivals.append(anyio.current_time())
        self.began.set()

    def end(self, report):
        assert self.report is None, "the request ended twice"
        self.report = report
        self.began.set()
        self.ended.set()

    @property
    def text(self):
        return "".join(self.chunks)

    @property
    def audio(self):
        return Audio.of(np.concatenate([chunk.samples for chunk in self.chunks]), self.chunks[0].rate)


async def ask(engine, request):
    answer = Answer(engine, request)
    await answer.ended.wait()
    return answer


@asynccontextmanager
async def opened(kind, duty=None, **settings):
    plan, duty = ResolvedEngine(kind, kind, settings).spec(), duty or Duty()
    plan.prepare(duty)
    async with plan.open(duty) as engine:
        yield engine
