import anyio
import pytest

from agentsim.engines.interface import Duty, Transcribe
from agentsim.errors import CannotRun
from tests.engines.asking import Answer, ask, opened
from tests.engines.remote.loopback import Unanswered, http_server, refuses, spelt
from tests.engines.remote.socket_servers import HEARD, PROTOCOLS, deepgram, socket_server, vllm

pytestmark = pytest.mark.anyio

LINE = "Where is it?"
each_protocol = pytest.mark.parametrize(("kind", "protocol"), PROTOCOLS.values(), ids=PROTOCOLS)


def live(seconds):
    now = anyio.current_time()
    return Transcribe(1, spelt(LINE), live=(now, now + seconds))


@each_protocol
async def test_no_audio_is_sent_before_it_is_spoken_and_the_transcript_follows_the_last(kind, protocol):
    async def timed(socket, request):
        receive = socket.receive

        async def stamped(timeout=None):
            message = await receive(timeout)
            if isinstance(message.data, bytes) or "append" in str(message.data):
                frames.append(anyio.current_time())
            return message

        socket.receive = stamped
        await protocol(socket, request)

    frames = []
    async with socket_server(protocol) as server, opened(kind, url=server.url, model="m") as engine:
        server.protocol = timed
        answer = await ask(engine, request := live(0.3))
    begins, cut_off = request.live
    assert engine.hears_live and (answer.text, answer.report.error) == (LINE, None)
    assert len(frames) == 6 and all(
        at >= begins + 0.05 * spoken - 0.002 for spoken, at in enumerate(frames, 1)
    )
    assert answer.arrivals[0] >= cut_off - 0.002


async def test_deepgram_gets_its_settings_in_the_query_and_its_key_as_a_token(monkeypatch):
    monkeypatch.setenv("AGENTSIM_KEY", "dg-key-123")
    options = {"keyterm": ["a", "b"], "smart_format": True}
    settings = {"model": "nova-3", "api_key_env": "AGENTSIM_KEY", "options": options}
    async with (
        socket_server(deepgram) as server,
        opened("deepgram-asr", Duty("pt_BR"), url=f"{server.url}?model=own", **settings),
    ):
        (sent,) = server.handshakes
    assert sent.headers["Authorization"] == "Token dg-key-123"
    assert (sent.query.getall("keyterm"), sent.query.getall("model")) == (["a", "b"], ["own"])
    assert (sent.query["smart_format"], sent.query["language"]) == ("true", "pt-BR")


@pytest.mark.parametrize(
    ("created", "model", "language"),
    [
        ({}, "voxtral", {"language": "pt"}),
        ({"session": {"type": "transcription"}}, "gpt-4o-transcribe", {"language": "pt"}),
        ({"session": {"type": "transcription"}}, "gpt-transcribe", {"languages": ["pt"]}),
        ({"session": {"type": "transcription"}}, "gpt-live-transcribe", {"languages": ["pt"]}),
    ],
)
async def test_realtime_tells_each_model_the_language_in_its_own_field(created, model, language):
    async def notes(socket, request):
        await socket.send_json({"type": "session.created"} | created)
        update = await socket.receive_json()
        del update["type"]
        told.append(update["session"]["audio"]["input"]["transcription"] if created else update)
        while (event := await socket.receive_json()).get("final") is False or "audio" in event:
            pass
        await socket.send_json({"type": "transcription.done", "text": ""})

    told, settings = [], {"model": model, "options": {"prompt": "Orders"}}
    async with (
        socket_server(notes) as server,
        opened("realtime-asr", Duty("pt-BR"), url=server.url, **settings),
    ):
        assert told == [{"model": model, "prompt": "Orders"} | language]


async def test_vllm_with_no_model_is_refused_with_the_key_to_set():
    async with socket_server(vllm) as server:
        with pytest.raises(CannotRun, match="give it as `model`"):
            async with opened("realtime-asr", url=server.url):
                pass


async def test_a_server_that_cuts_the_turn_up_itself_is_heard_whole_and_in_order():
    async def cuts(socket, request):
        await socket.send_json({"type": "session.created", "session": {}})
        await socket.send_json({"type": "input_audio_buffer.committed", "item_id": "a"})
        while (await socket.receive_json())["type"] != "input_audio_buffer.commit":
            pass
        await socket.send_json({"type": "input_audio_buffer.committed", "item_id": "b"})
        await socket.send_json({"type": f"{HEARD}.completed", "item_id": "b", "transcript": "is it?"})
        await socket.send_json({"type": f"{HEARD}.completed", "item_id": "a", "transcript": "Where"})

    async with socket_server(cuts) as server, opened("realtime-asr", url=server.url) as engine:
        assert (await ask(engine, Transcribe(1, spelt(LINE)))).text == LINE


async def reports(socket, request):
    await socket.send_json({"type": "error", "error": {"message": "Too many streams"}})


async def closes_with_a_reason(socket, request):
    await socket.close(code=1011, message=b"NET-0001")


async def closes(socket, request):
    await socket.send_json({"type": "session.created"})


async def drops(socket, request):
    request.transport.abort()


async def babbles(socket, request):
    await socket.send_str("[]")


@pytest.mark.parametrize(("kind", "protocol"), [PROTOCOLS["vllm"], PROTOCOLS["deepgram"]])
@pytest.mark.parametrize(
    ("misbehaves", "cause"),
    [
        (reports, "Too many streams"),
        (closes_with_a_reason, "1011 NET-0001"),
        (closes, "before the transcript"),
        (drops, "broke off"),
        (babbles, "not in this kind of engine's protocol"),
    ],
)
async def test_a_failure_during_the_speech_ends_the_request_when_the_speech_does(
    kind, protocol, misbehaves, cause
):
    async with socket_server(protocol) as server, opened(kind, url=server.url, model="m") as engine:
        server.protocol = misbehaves
        answer = await ask(engine, request := live(0.25))
    assert cause in answer.report.error and anyio.current_time() >= request.live[1] - 0.002


@each_protocol
async def test_cancelling_closes_the_socket(kind, protocol):
    async def only_listens(socket, request):
        async def hung_up():
            async for _ in socket:
                pass

        await unanswered.until(hung_up)

    unanswered = Unanswered()
    async with socket_server(protocol) as server, opened(kind, url=server.url, model="m") as engine:
        server.protocol = only_listens
        assert (await unanswered.cancel(Answer(engine, live(60)))).error is None


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (refuses(401, {"error": "Bad key"}), "HTTP 401: Bad key"),
        (refuses(307, {}, headers={"Location": "/elsewhere"}), "moved to /elsewhere"),
        (refuses(200, {}), "not a WebSocket"),
    ],
)
async def test_a_refused_handshake_is_found_before_the_run_and_not_followed(handler, cause):
    async with http_server(handler) as server:
        with pytest.raises(CannotRun, match=cause):
            async with opened("realtime-asr", url=server.url.replace("http", "ws")):
                pass
    assert len(server.requests) == 1
