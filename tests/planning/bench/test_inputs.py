import pytest

from agentsim.errors import BadInput
from agentsim.planning.bench.config import BenchConfig, engines_alone
from agentsim.planning.bench.result import engine_figures
from agentsim.planning.bench.timing import EngineTimings
from agentsim.readers.bench_texts import read_texts

CONFIG = BenchConfig(("Yes.",))


def planned(engines, settings):
    return [engine.setup() for engine in engines_alone(engines, settings, CONFIG)]


def shown_settings(engines, settings):
    timings = map(EngineTimings, engines_alone(engines, settings, CONFIG))
    return {engine.name: engine_figures(engine, CONFIG, [], [], None).settings for engine in timings}


def test_a_setting_goes_to_every_engine_unless_it_names_one():
    shown = shown_settings(["one=piper", "two=piper", "supertonic-5"], ["one.threads=1", "threads=2"])
    assert shown == {"one": {"threads": 1}, "two": {"threads": 2}, "supertonic-5": {"steps": 5, "threads": 2}}


def test_replicas_divide_the_cores(monkeypatch):
    monkeypatch.setattr("agentsim.engines.stack.performance_cores", lambda: 8)
    setups = planned(["a=piper", "b=piper"], ["b.replicas=2"])
    assert [setup.stack.duty.threads for setup in setups] == [8, 4]


def test_a_url_names_a_server_by_its_host_and_keeps_its_secrets():
    urls = ["http://me:hunter2@127.0.0.1:8880/v1?key=sesame", "tcp://127.0.0.1:10200"]
    settings = ["127.0.0.1:8880.options.speed=1.5"]
    shown = shown_settings(urls, settings)
    assert [*shown] == ["127.0.0.1:8880", "127.0.0.1:10200"]
    assert shown["127.0.0.1:8880"] == {"url": "http://127.0.0.1:8880/v1", "options": {"speed": 1.5}}
    kinds = [setup.stack.spec("tts").entry.kind for setup in planned(urls, settings)]
    assert kinds == ["openai-tts", "wyoming-tts"]


@pytest.mark.parametrize(
    ("engines", "settings", "message"),
    [
        ("pipr", "", "did you mean piper"),
        ("whisper", "", "whisper is an engine for asr"),
        ("piper piper", "", "given twice"),
        ("400", "", "has no unit"),
        ("localhost:8880/v1", "", "needs its scheme"),
        ("me:hunter2@localhost", "", "needs its scheme"),
        ("http://me:hunter2@localhost:port/v1", "", "host or port cannot be read"),
        ("ftp://me:hunter2@localhost/v1", "", "not an address of this kind"),
        ("piper", "thread=2", "--set: engines.piper.thread: unknown key; did you mean threads"),
        ("piper", "threads", "write it as"),
    ],
)
def test_a_bad_engine_or_setting_is_explained(engines, settings, message):
    with pytest.raises(BadInput, match=message) as raised:
        planned(engines.split(), settings.split())
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_texts_are_counted_as_they_are_seen(tmp_path, encoding):
    written = "The cafe\u0301\xa0is  open.\u200b \r\n\r\n\t\x1b[32mYes.\x1b[0m\r\nYes.\r\n\x1a"
    (tmp_path / "texts.txt").write_bytes(written.encode(encoding))
    assert read_texts(tmp_path / "texts.txt") == ("Yes.", "The café is open.")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("\n \n", "has 0 texts"),
        ("Hello.\n---\n", "texts.txt:2: has nothing to pronounce"),
        ("a" * 10_001, "texts.txt:1: over the limit"),
        ("\n".join(map(str, range(201))), "has 201 texts"),
    ],
    ids=["empty", "rule", "long", "many"],
)
def test_a_bad_file_of_texts_is_explained(tmp_path, written, message):
    (tmp_path / "texts.txt").write_text(written)
    with pytest.raises(BadInput, match=message):
        read_texts(tmp_path / "texts.txt")
