"""Chat and Wyoming speech meet the contract on real servers, and the other kinds on small ones."""

import io

import anyio
import pytest
import soundfile
from aiohttp import web
from wyoming.event import Event, async_write_event

from agentsim.audio.clips import wav_file
from tests.engines import contract
from tests.engines.asking import opened
from tests.engines.remote.loopback import (
    TONE,
    WyomingServer,
    audio_chunk,
    http_server,
    read_spelt,
    spelt,
    streaming,
    wyoming_server,
)
from tests.engines.remote.socket_servers import PROTOCOLS, socket_server


class SpelledAsr(contract.AsrContract):
    """The audio spells the line, so a transcript is right only if its audio arrived whole."""

    @pytest.fixture(scope="class")
    @classmethod
    def speech(cls):
        return [spelt(line) for line in cls.lines]


class TestOpenAiAsr(SpelledAsr):
    @pytest.fixture(scope="class")
    @classmethod
    async def engine(cls):
        async def transcribe(request):
            upload = io.BytesIO((await request.post())["file"].file.read())
            return web.json_response({"text": read_spelt(soundfile.read(upload, dtype="int16")[0])})

        async with http_server(transcribe) as server, opened("openai-asr", url=server.url) as engine:
            yield engine


class TestWyomingAsr(SpelledAsr):
    @pytest.fixture(scope="class")
    @classmethod
    async def engine(cls):
        async def transcribe(audio, reader, writer):
            await async_write_event(Event("transcript", {"text": read_spelt(audio)}), writer)

        async with (
            wyoming_server(WyomingServer("asr")) as server,
            opened("wyoming-asr", url=server.url) as engine,
        ):
            server.respond = transcribe
            yield engine


class TestStreamingAsr(SpelledAsr):
    @pytest.fixture(scope="class", params=PROTOCOLS)
    @classmethod
    async def engine(cls, request):
        kind, protocol = PROTOCOLS[request.param]
        async with socket_server(protocol) as server, opened(kind, url=server.url, model="m") as engine:
            yield engine


@pytest.mark.conda
class TestOpenAiLlm(contract.LlmContract):
    @pytest.fixture(scope="class")
    @classmethod
    async def engine(cls, llama_server):
        async with opened("openai-llm", url=llama_server.url, max_tokens=8) as engine:
            yield engine


class TestOpenAiTts(contract.TtsContract):
    streams = True

    @pytest.fixture(scope="class")
    @classmethod
    async def engine(cls):
        async def speak(request):
            response = await streaming(request, "audio/wav")
            await response.write(wav_file(TONE[:0], 24_000))
            for word in (await request.json())["input"].split():
                await response.write(TONE.tobytes() * len(word))
                await anyio.sleep(0.001)
            return response

        async with http_server(speak) as server, opened("openai-tts", url=server.url) as engine:
            yield engine


class TestWyomingTts(contract.TtsContract):
    streams = True

    @pytest.fixture(scope="class")
    @classmethod
    async def engine(cls, wyoming_piper):
        async with opened("wyoming-tts", url=wyoming_piper.url) as engine:
            yield engine

    async def test_2000_characters_with_no_full_stop_are_spoken(self):
        """wyoming-piper makes them in one long pass that cannot be cancelled, so a small server stands in."""
        server = WyomingServer("tts")
        async with wyoming_server(server), opened("wyoming-tts", url=server.url) as engine:
            server.answer = [*[audio_chunk(TONE.tobytes())] * 800, Event("audio-stop")]
            await super().test_2000_characters_with_no_full_stop_are_spoken(engine)
        assert server.received[-1].data["text"] == contract.ENDLESS
