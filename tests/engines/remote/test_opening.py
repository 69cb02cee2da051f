"""Settings, secrets, and what is found out before a run starts."""

import base64
import os
import socket
import subprocess
import sys

import anyio
import pytest
from aiohttp import web

from agentsim.engines.interface import Duty, Speak
from agentsim.engines.resolved import ResolvedEngine
from agentsim.errors import BadInput, CannotRun
from tests.engines.asking import ask, opened
from tests.engines.remote.loopback import http_server, refuses, served

pytestmark = pytest.mark.anyio

KEY = 'sk-very/secret"key'
LOCAL = "http://127.0.0.1:8000/v1"


def refusal(kind, **settings):
    with pytest.raises(BadInput) as raised:
        ResolvedEngine("server", kind, settings).spec().prepare(Duty())
    return str(raised.value)


async def failure(kind, **settings):
    with pytest.raises(CannotRun) as raised:
        async with opened(kind, **settings):
            pass
    return str(raised.value)


@pytest.mark.parametrize(
    ("kind", "settings", "problem"),
    [
        ("openai-llm", {}, "url: is missing"),
        ("openai-llm", {"url": "localhost:8000"}, "url: is not an address"),
        ("openai-llm", {"url": "http://localhost:port/v1"}, "url: its host or port"),
        ("wyoming-tts", {"url": LOCAL}, "write it like tcp://"),
        ("wyoming-asr", {"url": "tcp://localhost"}, "write it like tcp://"),
        ("openai-tts", {"url": LOCAL, "format": "mp3"}, "format: should be 'pcm' or 'wav'"),
        ("openai-tts", {"url": LOCAL, "voise": "amy"}, "did you mean voice"),
        ("openai-llm", {"url": LOCAL, "slots": 0}, "slots: should be greater"),
        ("openai-llm", {"url": LOCAL, "device": "gpu"}, "device: use cpu, cuda"),
        ("openai-llm", {"url": LOCAL, "process": []}, "process: should be one process's id or name"),
        ("openai-llm", {"url": LOCAL, "options": {"stream": False}}, "options.stream: agentsim sets"),
        ("openai-llm", {"url": LOCAL, "api_key_env": "AGENTSIM_UNSET"}, "AGENTSIM_UNSET is not set"),
        (
            "openai-llm",
            {"url": "http://gpu.invalid/v1", "device": "cuda"},
            "device: http://gpu.invalid/v1 is not on",
        ),
        ("openai-llm", {"url": LOCAL, "headers": {"a": {"env": "UNSET"}}}, "headers.a: the environment"),
        ("openai-llm", {"url": LOCAL, "headers": {"a": {"var": "KEY"}}}, "headers.a: should be text, or"),
        ("openai-llm", {"url": LOCAL, "headers": {"a": "one\ntwo"}}, "headers.a: should be one line"),
        ("openai-llm", {"url": LOCAL, "headers": {"a b": "c"}}, "headers: a header's name"),
        ("wyoming-tts", {"url": "tcp://pi.invalid:1", "process": "piper"}, "is not on this machine"),
    ],
)
def test_a_bad_setting_is_refused_with_its_key_and_fix(kind, settings, problem):
    assert problem in refusal(kind, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "ftp://me:hunter2@localhost/v1"},
        {"url": "http://me:hunter2/@localhost/v1"},
        {"url": "http://me:12/hunter2@localhost/v1"},
        {"url": "http://me:hunter2@gpu.invalid/v1?key=hunter2", "device": "cpu"},
        {"url": LOCAL, "api_key_env": "sk_hunter2"},
        {"url": LOCAL, "api_key": "hunter2"},
    ],
)
def test_a_refusal_does_not_repeat_a_secret(settings):
    assert "hunter2" not in refusal("openai-llm", **settings)


@pytest.mark.parametrize("kind", ["openai-asr", "openai-llm", "openai-tts", "wyoming-asr", "wyoming-tts"])
async def test_a_server_that_is_down_is_named_by_its_url(kind):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"{'http' if 'openai' in kind else 'tcp'}://127.0.0.1:{deaf.getsockname()[1]}"
        message = await failure(kind, url=url)
    assert url in message and "Connection refused" in message


@pytest.mark.parametrize(
    ("handler", "advice"),
    [
        (refuses(401, {"error": "Bad key"}), "HTTP 401: Bad key. Name a variable that holds a valid key"),
        (refuses(404, {"error": "No model"}), "HTTP 404: No model. Check `model`"),
    ],
)
async def test_a_server_that_refuses_is_found_before_the_run(handler, advice):
    async with http_server(handler) as server:
        message = await failure("openai-llm", url=server.url)
    assert server.url in message and advice in message


def test_an_engine_that_is_only_listed_needs_no_key():
    entry = ResolvedEngine("cloud", "openai-llm", {"url": LOCAL, "api_key_env": "AGENTSIM_UNSET"})
    assert entry.spec().stage == "llm"


async def test_a_silent_server_is_given_up_on():
    async with http_server(lambda request: anyio.sleep_forever()) as server:
        assert "no answer in 0.05 s" in await failure("openai-asr", url=server.url, warmup_timeout="50ms")


async def test_the_key_is_sent_and_is_hidden_when_the_server_echoes_it(monkeypatch):
    async def echoes(request):
        sent.append(request.headers["Authorization"])
        return web.json_response({"seen": "." * padding + sent[-1]}, status=500)

    sent = []
    monkeypatch.setenv("AGENTSIM_KEY", KEY + "\n")
    async with served("openai-tts", echoes, api_key_env="AGENTSIM_KEY") as (engine, server):
        for padding in (0, 265):  # noqa: B007 - with the second, the message is cut where the key stands
            error = (await ask(engine, Speak(1, "Hello."))).report.error
            assert "Bearer ***" in error and "sk-" not in error
        assert "sk-" not in await failure("openai-llm", url=server.url, api_key_env="AGENTSIM_KEY")
    assert set(sent) == {f"Bearer {KEY}"}


async def test_headers_are_sent_from_the_file_and_from_the_environment(monkeypatch):
    async def echoes(request):
        return web.Response(status=403, text=f"{request.headers['X-Team']} {request.headers['api-key']}")

    monkeypatch.setenv("AGENTSIM_KEY", "azure-key-1")
    async with http_server(echoes) as server:
        headers = {"X-Team": "purple", "api-key": {"env": "AGENTSIM_KEY"}}
        assert "HTTP 403: purple ***." in await failure("openai-llm", url=server.url, headers=headers)


async def test_credentials_in_a_url_are_sent_and_hidden():
    async def echoes(request):
        sent.extend([request.headers["Authorization"], request.query["token"]])
        return web.Response(status=403, text=f"ann with p@ss sent {sent} to {request.raw_path}")

    sent, token = [], base64.b64encode(b"ann:p@ss").decode()
    async with http_server(echoes) as server:
        message = await failure("openai-llm", url=server.url.replace("//", "//ann:p%40ss@") + "?token=t0ken")
    assert sent == [f"Basic {token}", "t0ken"] and server.url in message
    assert not any(secret in message for secret in ("ann ", "p@ss", "p%40ss", "t0ken", token))


async def test_a_local_server_states_its_process_and_device():
    async with served("openai-llm", process=str(os.getpid()), device="cuda", slots=4) as (engine, _):
        assert os.getpid() in engine.pids()
    assert (engine.facts.server, engine.facts.device, engine.facts.slots) == (True, "cuda:0", 4)


async def test_a_server_is_unlimited_and_unsampled_by_default():
    async with served("openai-llm") as (engine, _):
        assert (list(engine.pids()), engine.facts.device, engine.facts.slots) == ([], None, None)


async def test_a_process_that_does_not_exist_stops_the_run():
    async with http_server() as server:
        assert "no process 'not-running'" in await failure(
            "openai-llm", url=server.url, process="not-running"
        )


async def test_the_callers_own_error_leaves_an_open_engine_unwrapped():
    with pytest.raises(CannotRun, match="another engine"):
        async with served("openai-llm"):
            raise CannotRun("another engine")


def test_checking_settings_imports_neither_client_library():
    code = "import sys, agentsim.engines.remote.openai, agentsim.engines.remote.wyoming; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"aiohttp", "wyoming"} & set(modules.split())
