"""Uses a server that speaks OpenAI's API, for transcription, streamed chat and streamed speech."""

import json
import re
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from agentsim.engines.interface import Duty, Speak, Transcribe
from agentsim.engines.remote.chat import ChatClient, ChatSettings
from agentsim.engines.remote.chat_stream import error_message
from agentsim.engines.remote.client import Client, Delivery, ServerFault
from agentsim.engines.remote.spec import HttpSettings, HttpSpec
from agentsim.engines.remote.speech_stream import PcmFormat, SpeechStream, wav_file
from agentsim.secrets import Public
from agentsim.text_length import longest_speech

if TYPE_CHECKING:
    from agentsim.engines.remote.http import Http

# Read as 16-bit samples, these would play for the wrong length of time.
_NOT_PCM_16 = re.compile(
    r"mpeg|mp[34]|ogg|opus|aac|flac|webm|law|pcm[ua]|basic|g7\d\d|^(?!.*wav).*(float|f32)"
)


class OpenAiTtsSettings(HttpSettings):
    voice: Public[str] | None = None
    format: Literal["pcm", "wav"] = "wav"  # which states its own rate, so none can be guessed wrongly
    sample_rate: int = Field(24_000, ge=1000, le=768_000)  # of pcm, unless Content-Type gives it


class OpenAiAsr(HttpSpec[HttpSettings]):
    stage = "asr"
    Settings = HttpSettings
    own_fields = ("file", "stream", "response_format")

    def client(self, http: "Http", duty: Duty) -> Client[Any]:
        fields = self.settings.fields(language=duty.base_language, response_format="json")
        return _OpenAiAsrClient(http, fields)


class OpenAiLlm(HttpSpec[ChatSettings]):
    stage = "llm"
    Settings = ChatSettings
    own_fields = ("messages", "stream", "max_tokens", "max_completion_tokens", "n")

    def client(self, http: "Http", duty: Duty) -> Client[Any]:
        return ChatClient(http, self.name, self.settings, duty)


class OpenAiTts(HttpSpec[OpenAiTtsSettings]):
    stage = "tts"
    Settings = OpenAiTtsSettings
    own_fields = ("input", "response_format", "stream_format")

    def client(self, http: "Http", duty: Duty) -> Client[Any]:
        settings = self.settings
        bare = PcmFormat(settings.sample_rate) if settings.format == "pcm" else None
        fields = settings.fields(voice=settings.voice, response_format=settings.format)
        return _OpenAiTtsClient(http, fields, bare)


class _OpenAiAsrClient(Client[Transcribe]):
    def __init__(self, http: "Http", fields: dict[str, Any]) -> None:
        super().__init__(http.address, http.versions)
        self._http = http
        self._fields = [
            (key, item if isinstance(item, str) else json.dumps(item))
            for key, value in fields.items()
            for item in (value if isinstance(value, list) else [value])
        ]

    async def exchange(self, request: Transcribe, delivery: Delivery) -> None:
        from aiohttp import FormData

        assert request.audio.samples is not None
        form = FormData(self._fields, quote_fields=False)  # a name such as include[] keeps its brackets
        clip = wav_file(request.audio.samples, request.audio.rate)
        form.add_field("file", clip, filename="caller.wav", content_type="audio/wav")
        answer = await self._http.ask(f"{self.address.path}/audio/transcriptions", data=form)
        if not isinstance(answer, dict) or not isinstance(answer.get("text"), str):
            raise ServerFault(f"the answer has no transcript: {error_message(answer)}")
        delivery.text(answer["text"].strip())


class _OpenAiTtsClient(Client[Speak]):
    def __init__(self, http: "Http", fields: dict[str, Any], bare: PcmFormat | None) -> None:
        super().__init__(http.address, http.versions)
        self._http, self._fields, self._bare = http, fields, bare

    async def exchange(self, request: Speak, delivery: Delivery) -> None:
        body = {**self._fields, "input": request.text}
        async with self._http.post(f"{self.address.path}/audio/speech", json=body) as response:
            # Any bytes can be played as samples, so what is plainly something else must be caught here.
            content_type = response.headers.get("Content-Type", "").lower()
            if content_type.startswith(("application/json", "text/")):
                raise ServerFault(f"the answer is not audio: {await self._http.complaint(response)}")
            if _NOT_PCM_16.search(content_type):
                raise ServerFault(f"the server sent {content_type}, not {self._fields['response_format']}")
            speech = SpeechStream(_stated_encoding(content_type) or self._bare, longest_speech(request.text))
            while data := await response.content.readany():
                for audio in speech.feed(data):
                    delivery.audio(audio)
            speech.close()


def _stated_encoding(content_type: str) -> PcmFormat | None:
    """Reads the encoding from a type such as `audio/pcm; rate=16000`."""
    stated = dict(re.findall(r'(rate|channels)="?(\d{1,9})', content_type))
    rate = stated.get("rate")
    return PcmFormat(int(rate), channels=int(stated.get("channels", 1))) if rate else None
