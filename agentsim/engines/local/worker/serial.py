"""Serves ASR or TTS, one request at a time."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import NoReturn

import numpy as np

from agentsim.audio.clips import CALLER_RATE, Audio
from agentsim.engines.interface import Chunk, EngineReport, Request, Speak, Transcribe
from agentsim.engines.local.adapter import AsrAdapter, TtsAdapter
from agentsim.engines.local.wire import Began, Ended, Piece, Submit, Withdraw, WorkerSocket, error_line
from agentsim.text_length import has_words

_LONGEST_WARM_UP_AUDIO = 10.0  # seconds


class SerialServer:
    def __init__(self, adapter: AsrAdapter | TtsAdapter, link: WorkerSocket) -> None:
        self._adapter, self._link = adapter, link
        self._waiting: dict[int, Request] = {}  # by id, the oldest first
        self._wanted: int | None = None  # the request being served, until it is cancelled

    def warm_up(self) -> None:
        quiet = Audio.of(np.zeros(CALLER_RATE, np.int16), CALLER_RATE)
        request = Transcribe(0, quiet) if self._adapter.stage == "asr" else Speak(0, "Hello there.")
        seconds = 0.0
        with closing(self._answer(request)) as chunks:
            for chunk in chunks:
                if isinstance(chunk, Audio) and (seconds := seconds + chunk.seconds) > _LONGEST_WARM_UP_AUDIO:
                    break  # it may never end

    def serve(self) -> NoReturn:
        while True:
            self._take_orders(wait=not self._waiting)
            if self._waiting:
                oldest = next(iter(self._waiting))
                self._serve(oldest, self._waiting.pop(oldest))

    def _take_orders(self, *, wait: bool) -> None:
        for order in self._link.receive(wait=wait):
            match order:
                case Submit(id, request):
                    self._waiting[id] = request
                case Withdraw(id) if id == self._wanted:
                    self._wanted = None
                case Withdraw(id) if id in self._waiting:
                    del self._waiting[id]
                    self._link.send(Ended(id, EngineReport(device_seconds=0.0)))

    def _serve(self, id: int, request: Request) -> None:
        self._wanted, error = id, None
        started, cpu = time.monotonic(), time.process_time()
        self._link.send(Began(id))
        try:
            with closing(self._answer(request)) as chunks:
                for chunk in chunks:
                    self._take_orders(wait=False)
                    if self._wanted is None:
                        break
                    self._link.send(Piece(id, chunk))
        except Exception as failure:
            error = error_line(failure)
        report = EngineReport(error, started, time.monotonic(), device_seconds=time.process_time() - cpu)
        self._link.send(Ended(id, report))

    def _answer(self, request: Request) -> Generator[Chunk, None, None]:
        """Yields the adapter's chunks, less the empty ones."""
        match self._adapter, request:
            case AsrAdapter() as asr, Transcribe(audio=audio):
                for text in asr.transcribe(audio):
                    if not isinstance(text, str):
                        raise TypeError(f"transcribe must yield text, not {type(text).__name__}")
                    if text:
                        yield text
            case TtsAdapter() as tts, Speak(text=text):
                # With no letter or digit, one library raises, one hums and one names the emoji.
                for sound in tts.speak(text) if has_words(text) else ():
                    if not isinstance(sound, Audio) or sound.samples is None:
                        raise TypeError("speak must yield Audio.of(samples, rate)")
                    if sound.samples.size:
                        yield Audio.of(sound.samples, int(sound.rate))
            case _:
                raise TypeError(f"{self._adapter.stage} cannot serve {type(request).__name__}")
