"""Where models come from, with a hub of the test's own on loopback, and the cache."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from agentsim.engines.interface import Duty
from agentsim.engines.local.adapters.llama import Llama
from agentsim.engines.local.adapters.whisper import Whisper
from agentsim.engines.local.models.cache import cache_folder, cached
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.errors import CannotRun

REVISION = "0123456789" * 4
TOKEN = "hf_not_a_real_token"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        self.server.asked.append(name)
        self.server.last_path = self.path
        self.body = self.server.files.get(name, b"")
        self.send_response(self.server.status or (200 if self.body else 404))
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", sha256(name.encode()).hexdigest())
        self.send_header("Content-Length", len(self.body))
        if self.server.status:
            self.send_header("X-Error-Message", f"refused {self.headers['Authorization']}")
        elif not self.body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body[: self.server.cut_at])

    def log_message(self, *_):
        pass


def point_at(monkeypatch, port):
    """As HF_ENDPOINT would, had the client not read it already."""
    url = f"http://127.0.0.1:{port}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
    )


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    monkeypatch.setenv("AGENTSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("AGENTSIM_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked, server.status, server.cut_at = {}, [], None, None
        point_at(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def fetch(adapter, **settings):
    return adapter.fetch(adapter.Settings(**settings), Duty())


def test_a_ctranslate2_repository_is_fetched_once_and_only_as_far_as_needed(hub):
    needed = {"config.json", "model.bin", "tokenizer.json", "vocabulary.txt"}
    hub.files = dict.fromkeys([*needed, "README.md"], b"{}")
    files = fetch(Whisper, model="acme/ears")
    assert {path.name for path in Path(files.paths["model"]).iterdir()} == needed
    assert files.version == REVISION[:12]

    hub.asked.clear()
    assert fetch(Whisper, model="acme/ears") == files
    assert hub.asked == []


def test_a_split_gguf_in_a_repository_is_fetched_whole(hub):
    hub.files = dict.fromkeys(["q4/m-00001-of-00002.gguf", "q4/m-00002-of-00002.gguf", "q8.gguf"], b"GGUF")
    files = fetch(Llama, model="acme/brain", file="q4/m-00001-of-00002.gguf")
    assert files.paths["model"].endswith("q4/m-00001-of-00002.gguf")
    assert set(hub.asked) == set(hub.files) - {"q8.gguf"}


def test_the_models_folder_comes_before_the_hub(hub, tmp_path):
    hub.files = {"a.bin": b"theirs"}
    (tmp_path / "models/acme/ears").mkdir(parents=True)
    (tmp_path / "models/acme/ears/a.bin").write_bytes(b"mine")
    assert ModelSource("acme/ears").file("a.bin").read_bytes() == b"mine"
    assert hub.asked == []


def test_a_users_folder_is_never_completed_from_the_hub(hub, tmp_path):
    with pytest.raises(CannotRun, match=r"has no a\.bin"):
        ModelSource(str(tmp_path)).file("a.bin")
    assert hub.asked == []


def assert_says_how_to_supply_it(cause):
    with pytest.raises(CannotRun, match=cause) as raised:
        ModelSource("acme/ears").file("a.bin")
    assert "`model`" in str(raised.value)
    assert "$AGENTSIM_MODELS/acme/ears/a.bin" in str(raised.value)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(("status", "cause"), [(401, "HF_TOKEN"), (403, "will not serve"), (503, "HTTP 503")])
def test_a_hub_that_refuses_is_asked_once_and_the_user_told_what_to_do(hub, status, cause):
    hub.status = status
    assert_says_how_to_supply_it(cause)
    assert hub.asked == ["a.bin"]


def test_a_hub_that_is_down_says_how_to_supply_the_model(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(monkeypatch, deaf.getsockname()[1])
        assert_says_how_to_supply_it("cannot be reached")


def test_offline_mode_says_how_to_supply_the_model(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_says_how_to_supply_it("HF_HUB_OFFLINE")
    assert hub.asked == []


@pytest.mark.slow
def test_a_download_that_is_cut_short_is_never_used_and_the_next_try_gets_it_whole(hub):
    hub.files, hub.cut_at = {"a.bin": b"weights" * 1000}, 3000
    assert_says_how_to_supply_it("the download was cut short")
    assert not ModelSource("acme/ears").has_on_disk("a.bin")
    hub.cut_at = None
    assert ModelSource("acme/ears").file("a.bin").read_bytes() == b"weights" * 1000


def test_those_who_fetch_the_same_file_at_once_each_get_it_whole(hub):
    hub.files = {"a.bin": b"weights" * 100_000}
    with ThreadPoolExecutor(3) as pool:
        fetched = set(pool.map(lambda _: ModelSource("acme/ears").file("a.bin").read_bytes(), range(3)))
    assert fetched == {hub.files["a.bin"]}


def test_a_users_weights_are_versioned_by_their_contents(tmp_path):
    for name, content in {"a": b"one", "b": b"one", "c": b"two"}.items():
        (tmp_path / name).write_bytes(content)
    assert version_of(tmp_path / "a") == version_of(tmp_path / "b") != version_of(tmp_path / "c")


def test_an_interrupted_build_leaves_nothing_to_be_taken_for_whole():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", interrupted)
    folder = cached("thing", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_those_who_want_the_same_thing_at_once_build_it_once():
    builds = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cached("thing", builds.append), range(8)))
    assert len(builds) == len(folders) == 1


BUILDER = """
import sys
from agentsim.engines.local.models.cache import cache_folder, cached

def build(folder):
    (folder / sys.argv[1]).touch()
    print("building", flush=True)
    sys.stdin.read()

print(*(path.name for path in cached("thing", build).iterdir()))
"""


@pytest.mark.parametrize(("killed", "expected"), [(False, "first\n"), (True, "building\nsecond\n")])
def test_a_second_process_waits_for_the_first_and_takes_over_if_that_is_killed(killed, expected):
    def builder(name):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-c", BUILDER, name], text=True, **pipes)

    with builder("first") as first:
        assert first.stdout.readline() == "building\n"
        with builder("second") as second:
            waiting = second.stderr.readline()
            if killed:
                first.kill()
            first.communicate()
            assert second.communicate()[0] == expected
    assert waiting.startswith("Waiting for another run")


def test_a_pinned_revision_is_the_one_asked_for_and_is_then_found_on_disk(hub):
    hub.files["config.json"] = b"{}"
    source = ModelSource("maker/model", revision=REVISION)
    found = source.file("config.json")
    assert hub.last_path == f"/maker/model/resolve/{REVISION}/config.json"
    hub.asked.clear()
    assert (source.file("config.json"), hub.asked) == (found, [])


def test_the_cache_is_in_the_documented_folder(monkeypatch, tmp_path):
    assert cache_folder() == tmp_path / "cache"
    monkeypatch.delenv("AGENTSIM_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == tmp_path / "xdg" / "agentsim"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == tmp_path / ".cache" / "agentsim"
