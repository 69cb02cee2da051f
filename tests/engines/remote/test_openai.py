import io
import resource

import anyio
import numpy as np
import pytest
import soundfile
from aiohttp import web

from agentsim.audio.clips import Audio, wav_file
from agentsim.engines.interface import Duty, Generate, Message, Speak, Transcribe
from agentsim.errors import CannotRun
from tests.engines.asking import Answer, ask, opened
from tests.engines.remote.loopback import (
    DONE,
    TONE,
    Unanswered,
    delta,
    event,
    http_server,
    refuses,
    sends,
    served,
    streaming,
    works,
)

pytestmark = pytest.mark.anyio

REQUESTS = {
    "openai-asr": Transcribe(1, Audio.of(TONE, 16_000)),
    "openai-llm": Generate(1, (Message("user", "Hello?"),)),
    "openai-tts": Speak(1, "Hello."),
}


async def test_transcription_uploads_the_callers_audio_with_the_language_and_options():
    async def listens(request):
        uploads.append((await request.post())["file"].file.read())
        return await works(request)

    uploads, options = [], {"temperature": 0.2, "vad_filter": True}
    async with served("openai-asr", listens, Duty("de-AT"), model="m", options=options) as (engine, server):
        answer = await ask(engine, REQUESTS["openai-asr"])
    samples, rate = soundfile.read(io.BytesIO(uploads[0]), dtype="int16")
    assert answer.text == "Hello there." and rate == 16_000 and np.array_equal(samples, TONE)
    form = {key: value for key, value in server.requests[0].items() if key != "file"}
    assert form == {
        "model": "m",
        "language": "de",
        "response_format": "json",
        "temperature": "0.2",
        "vad_filter": "true",
    }


async def test_openais_newer_model_is_told_the_language_as_a_list():
    async with served("openai-asr", works, Duty("de-AT"), model="gpt-transcribe") as (engine, server):
        await ask(engine, REQUESTS["openai-asr"])
    assert server.requests[0]["languages[]"] == "de" and "language" not in server.requests[0]


async def test_an_upload_stays_a_form_whatever_the_headers_say_and_a_list_is_sent_item_by_item():
    settings = {"headers": {"content-type": "application/json"}, "options": {"include[]": ["words", 2]}}
    async with served("openai-asr", works, **settings) as (engine, server):
        answer = await ask(engine, REQUESTS["openai-asr"])
    assert answer.text == "Hello there."
    assert server.requests[0].getall("include[]") == ["words", "2"]


async def test_pcm_is_played_at_the_stated_rate_though_a_sample_is_split():
    handler = sends(TONE.tobytes()[:1001], TONE.tobytes()[1001:], content_type="audio/pcm")
    async with served("openai-tts", handler, voice="amy", sample_rate=8000) as (engine, server):
        answer = await ask(engine, Speak(1, "Hello."))
    assert np.array_equal(answer.audio.samples, TONE) and answer.audio.seconds == 0.3
    assert server.requests == [{"voice": "amy", "response_format": "pcm", "input": "Hello."}]


async def test_the_rate_in_content_type_is_preferred_to_the_setting():
    async with served("openai-tts", sends(TONE.tobytes(), content_type="audio/pcm;rate=8000")) as (engine, _):
        assert (await ask(engine, Speak(1, "Hello."))).audio.seconds == 0.3


async def speaks_for_ever(request):
    response = await streaming(request, "audio/pcm")
    while True:
        await response.write(TONE.tobytes() * 10)
        await anyio.sleep(0)


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (sends(content_type="audio/pcm"), "sent no audio"),
        (sends(np.random.default_rng(0).bytes(20_000), content_type="audio/pcm"), "is noise"),
        (sends(TONE.byteswap().tobytes(), content_type="audio/L16"), "little-endian"),
        (speaks_for_ever, "does not end"),
    ],
)
async def test_a_server_whose_audio_is_not_speech_is_refused_before_the_run(handler, cause):
    async with http_server(handler) as server:
        with pytest.raises(CannotRun, match=cause):
            async with opened("openai-tts", url=server.url, format="pcm"):
                pass


async def test_an_early_wav_header_is_not_a_chunk():
    wav, chunks_before_audio = wav_file(TONE, 22_050), []

    async def header_first(request):
        response = await streaming(request, "audio/wav")
        await response.write(wav[:40] + b"\xff\xff\xff\x7f")
        await anyio.sleep(0.05)
        chunks_before_audio.append(answer and len(answer.chunks))
        await response.write(wav[44:])
        return response

    answer = None
    async with http_server(header_first) as server, opened("openai-tts", url=server.url) as engine:
        answer = Answer(engine, Speak(1, "Hello."))
        await answer.ended.wait()
    assert chunks_before_audio[-1] == 0 and answer.audio.rate == 22_050
    assert np.array_equal(answer.audio.samples, TONE)


@pytest.mark.parametrize("text", ["", " \n", "...?!", "🙂"])
async def test_text_with_nothing_to_pronounce_is_not_sent(text):
    async with served("openai-tts") as (engine, server):
        answer = await ask(engine, Speak(1, text))
    assert (answer.chunks, answer.report.error, server.requests) == ([], None, [])


async def hangs_up(request):
    request.transport.close()
    return web.Response()


async def babbles(request):
    request.transport.write(b"this is not HTTP\r\n\r\n")
    return await hangs_up(request)


@pytest.mark.parametrize("kind", REQUESTS)
@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (refuses(503, {"error": {"message": "Too \x1b[2J\nbusy"}}), "HTTP 503: Too [2J busy"),
        (refuses(429, {"detail": "Slow down"}, headers={"Retry-After": "0"}), "HTTP 429: Slow down"),
        (refuses(307, {}, headers={"Location": "/v1/elsewhere"}), "HTTP 307: moved to /v1/elsewhere"),
        (refuses(200, {"error": "Out of memory"}), "Out of memory"),
        (hangs_up, "closed the connection without answering"),  # on the connection kept from the warm-up
        (babbles, "not HTTP"),
        (sends(b"  ", content_type="application/octet-stream", then_drop=True), "broke off"),
    ],
)
async def test_a_failure_is_reported_with_its_cause_and_never_retried(kind, handler, cause):
    async with served(kind, handler) as (engine, server):
        assert cause in (await ask(engine, REQUESTS[kind])).report.error
        assert len(server.requests) == 1
        server.handler = works
        assert (await ask(engine, REQUESTS[kind])).report.error is None


@pytest.mark.parametrize(
    ("kind", "handler", "cause"),
    [
        ("openai-llm", sends(delta("Hi")), "ended before the reply did"),
        (
            "openai-llm",
            sends(delta("Hi"), event({"error": {"message": "No KV"}}), DONE),
            "in the stream: No KV",
        ),
        ("openai-llm", sends(b'error: {"message": "No KV"}\n\n', DONE), "No KV"),
        ("openai-llm", sends(delta("Hi"), delta(finish="abort"), DONE), "gave up"),
        ("openai-llm", sends(b"data: {not json\n\n", DONE), "cannot read this event"),
        ("openai-llm", sends(delta("Hi"), delta(["a", "list"]), DONE), "cannot read this event"),
        ("openai-asr", sends(b"<html>", content_type="text/html"), "not JSON"),
        ("openai-tts", sends(bytes(8000), content_type="audio/x-mulaw; rate=8000"), "sent audio/x-mulaw"),
        ("openai-tts", sends(b"ID3.", content_type="audio/mpeg"), "sent audio/mpeg, not pcm"),
        ("openai-tts", sends(wav_file(TONE, 24_000)[:-100], content_type="audio/wav"), "100 bytes short"),
    ],
)
async def test_a_bad_answer_is_a_failure(kind, handler, cause):
    async with served(kind, handler) as (engine, _):
        assert cause in (await ask(engine, REQUESTS[kind])).report.error


@pytest.mark.parametrize("kind", REQUESTS)
async def test_cancelling_closes_the_request(kind):
    request = Unanswered()
    async with served(kind, request.over_http) as (engine, _):
        assert (await request.cancel(Answer(engine, REQUESTS[kind]))).error is None


async def test_a_request_cancelled_at_once_ends_and_is_not_sent():
    async with served("openai-tts") as (engine, server):
        answer = Answer(engine, Speak(1, "Hello."))
        answer.cancel()
        await answer.ended.wait()
    assert server.requests == []


async def test_closing_the_engine_ends_its_requests():
    async with served("openai-tts", lambda request: anyio.sleep_forever()) as (engine, _):
        answer = Answer(engine, Speak(1, "Hello."))
    assert answer.report.error == "the run ended first"


async def test_neither_the_client_nor_the_open_files_limit_caps_connections():
    everyone = anyio.Event()

    async def waits_for_everyone(request):
        if len(server.requests) == 300:
            everyone.set()
        await everyone.wait()
        return await works(request)

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        async with served("openai-tts", waits_for_everyone) as (engine, server):
            answers = [Answer(engine, Speak(call, "Hello.")) for call in range(300)]
            with anyio.fail_after(30):
                for answer in answers:
                    await answer.ended.wait()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert {answer.report.error for answer in answers} == {None}
