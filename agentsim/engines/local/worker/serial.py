"""Serves ASR or TTS. Its engine has one slot, so no request comes until the one before it has ended."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import NoReturn

import numpy as np

from agentsim.audio.clips import CALLER_RATE, Audio
from agentsim.engines.interface import Chunk, EngineReport, Request, Speak, Transcribe
from agentsim.engines.local.adapter import AsrAdapter, TtsAdapter
from agentsim.engines.local.wire import Ended, Piece, Submit, Withdraw, WorkerSocket, error_line
from agentsim.text_length import has_words

_LONGEST_WARM_UP_AUDIO = 10.0  # seconds


class SerialServer:
    def __init__(self, adapter: AsrAdapter | TtsAdapter, link: WorkerSocket) -> None:
        self._adapter, self._link = adapter, link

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
            for order in (orders := self._link.receive(wait=True)):
                match order:
                    case Submit(id) if Withdraw(id) in orders:
                        self._link.send(Ended(id, EngineReport(device_seconds=0.0)))
                    case Submit(id, request):
                        self._serve(id, request)

    def _serve(self, id: int, request: Request) -> None:
        started, cpu, error = time.monotonic(), time.process_time(), None
        try:
            with closing(self._answer(request)) as chunks:
                for chunk in chunks:
                    if Withdraw(id) in self._link.receive(wait=False):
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
