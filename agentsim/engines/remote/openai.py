"""Uses a server that speaks OpenAI's API, for transcription and streamed speech."""

import re
from typing import Literal

from pydantic import Field

from agentsim.audio.clips import wav_file
from agentsim.engines.interface import Speak, Transcribe
from agentsim.engines.remote.client import Delivery, HttpClient, HttpSettings, as_pairs, from_json
from agentsim.engines.remote.speech_stream import PcmStream, play_speech
from agentsim.secrets import Public
from agentsim.sockets import ServerFault, error_message
from agentsim.text_length import longest_speech

# Read as 16-bit samples, these would play for the wrong length of time.
_NOT_PCM_16 = re.compile(
    r"mpeg|mp[34]|ogg|opus|aac|flac|webm|law|pcm[ua]|basic|g7\d\d|^(?!.*wav).*(float|f32)"
)


class OpenAiTtsSettings(HttpSettings):
    voice: Public[str] | None = None
    format: Literal["pcm", "wav"] = "wav"  # which states its own rate, so none can be guessed wrongly
    sample_rate: int = Field(24_000, ge=1000, le=768_000)


class OpenAiAsr(HttpClient[Transcribe, HttpSettings]):
    stage = "asr"
    Settings = HttpSettings
    own_fields = ("file", "stream", "response_format")

    async def exchange(self, request: Transcribe, delivery: Delivery) -> None:
        from aiohttp import FormData

        assert request.audio.samples is not None
        fields = self._settings.fields(**self._settings.language(self._duty, "[]"), response_format="json")
        form = FormData(as_pairs(fields), quote_fields=False)  # a name such as include[] keeps its brackets
        clip = wav_file(request.audio.samples, request.audio.rate)
        form.add_field("file", clip, filename="caller.wav", content_type="audio/wav")
        answer = from_json(await self._http.fetch(self._url("/audio/transcriptions"), data=form))
        if not isinstance(answer, dict) or not isinstance(answer.get("text"), str):
            raise ServerFault(f"the answer has no transcript: {error_message(answer)}")
        delivery.text(answer["text"].strip())


class OpenAiTts(HttpClient[Speak, OpenAiTtsSettings]):
    stage = "tts"
    Settings = OpenAiTtsSettings
    own_fields = ("input", "response_format", "stream_format")

    async def exchange(self, request: Speak, delivery: Delivery) -> None:
        settings = self._settings
        bare = PcmStream(settings.sample_rate) if settings.format == "pcm" else None
        body = settings.fields(voice=settings.voice, response_format=settings.format, input=request.text)
        async with self._http.post(self._url("/audio/speech"), json=body) as response:
            # Any bytes can be played as samples, so what is plainly something else must be caught here.
            content_type = response.headers.get("Content-Type", "").lower()
            if content_type.startswith(("application/json", "text/")):
                raise ServerFault(f"the answer is not audio: {await self._http.complaint(response)}")
            if _NOT_PCM_16.search(content_type):
                raise ServerFault(f"the server sent {content_type}, not {settings.format}")
            bare = _stated_encoding(content_type) or bare
            await play_speech(response.content, bare, longest_speech(request.text), delivery.audio)


def _stated_encoding(content_type: str) -> PcmStream | None:
    """Reads the encoding from a type such as `audio/pcm; rate=16000`."""
    stated = dict(re.findall(r'(rate|channels)="?(\d{1,9})', content_type))
    rate = stated.get("rate")
    return PcmStream(int(rate), channels=int(stated.get("channels", 1))) if rate else None
