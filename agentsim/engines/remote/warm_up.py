"""A server's first request, which finds out before the run whether it works, and says what to do if not."""

from typing import Any

import anyio
import numpy as np

from agentsim.audio.clips import CALLER_RATE, Audio, Samples, is_static
from agentsim.engines.interface import Duty, Generate, Message, Request, Speak, Transcribe, opening
from agentsim.engines.remote.client import Client, Delivery, ServerFault
from agentsim.errors import CannotRun
from agentsim.records.turn import StageName
from agentsim.text_length import longest_speech

_WARM_UP_TEXT = "Hello, 1, 2, 3."  # digits can be spoken in any language


async def warm_up(name: str, client: Client[Any], stage: StageName, duty: Duty, patience: float) -> None:
    """Raises CannotRun."""
    try:
        with anyio.move_on_after(patience):
            await client.warm_up(_first_request(stage, duty), heard := _SpeechCheck())
            if stage == "tts":
                heard.finish()
            return
        problem = f"no answer in {patience:g} s. If it is still loading, raise `warmup_timeout`"
    except ServerFault as fault:
        problem = f"{fault.one_line().rstrip('.')}. {_advice(fault)}"
    raise CannotRun(f"{name}: the server at {client.address} failed its warm-up request: {problem}.")


class _SpeechCheck(Delivery):
    """Listens to a TTS server's first answer, since any bytes at all can be played as samples."""

    def __init__(self) -> None:
        super().__init__()
        self._seconds = 0.0
        self._samples: list[Samples] = []

    def audio(self, audio: Audio) -> None:
        assert audio.samples is not None
        self._samples.append(audio.samples)
        self._seconds += audio.seconds
        if self._seconds > 10 * longest_speech(_WARM_UP_TEXT):
            raise ServerFault("the audio of a few words does not end")

    def finish(self) -> None:
        if not self._seconds:
            raise ServerFault("the server sent no audio")
        if is_static(np.concatenate(self._samples)):
            raise ServerFault("the audio is noise: it is compressed, or is not 16-bit and little-endian")


def _first_request(stage: StageName, duty: Duty) -> Request:
    if stage == "asr":
        hum = 0.1 * np.sin(2 * np.pi * 220 * np.arange(CALLER_RATE) / CALLER_RATE)
        return Transcribe(0, Audio.of(hum, CALLER_RATE))
    if stage == "llm":
        return Generate(0, (*opening(duty.system_prompt), Message("user", "Hello. Answer in one word.")))
    return Speak(0, _WARM_UP_TEXT)


def _advice(fault: ServerFault) -> str:
    status = fault.status
    if status in (401, 403):
        return "Name a variable that holds a valid key in `api_key_env` or `headers`"
    if status in (404, 405):
        return "Check `model`, and that `url` has the server's prefix, usually /v1"
    if fault.refused or (status or 0) >= 500:
        return "Check that it is running and ready, and that the engine's settings match it"
    return "Check the engine's settings against what the server offers"
