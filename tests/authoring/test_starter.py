from dataclasses import replace

import pytest
from typer.testing import CliRunner

import agentsim
from agentsim.authoring.starter import SCHEMA_FILE, starter_scenario
from agentsim.cli.app import app
from agentsim.engines.kinds import list_engines
from agentsim.runtime.setup import RunSetup
from tests.authoring.test_json_schema import faults
from tests.playing import scenario


def starter(cores=2, memory_mb=16_000, card=False, without=()):
    def as_installed(listing):
        devices = ("cpu", "cuda") if card and listing.kind == "faster-whisper" else ("cpu",)
        return replace(listing, available=listing.kind not in without, devices=devices)

    gpus = [{"name": "RTX 3090", "memory_mb": 24_000}] * card
    machine = {"cpu": "N100", "cores": cores, "memory_mb": memory_mb, "gpus": gpus}
    text = starter_scenario(machine, [as_installed(listing) for listing in list_engines()])
    assert faults(text) == []
    return RunSetup.of(scenario(text=text)).scenario.resolved()


def test_init_writes_a_scenario_that_runs_and_names_its_schema(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "agentsim run scenario.yaml" in CliRunner().invoke(app, ["init"]).stdout
    text = (tmp_path / "scenario.yaml").read_text()
    assert text.startswith(f"# yaml-language-server: $schema={SCHEMA_FILE.as_uri()}\n")
    assert agentsim.run("scenario.yaml", profile="m5-max")["turns"]["answered"]


def test_init_never_overwrites(tmp_path):
    (tmp_path / "mine.yaml").write_text("my own")
    refusal = CliRunner().invoke(app, ["init", str(tmp_path / "mine.yaml")]).exception
    assert isinstance(refusal, agentsim.BadInput)
    assert (tmp_path / "mine.yaml").read_text() == "my own"


@pytest.mark.parametrize("cores", [3, 8, 64])
def test_the_threads_fit_the_cores(cores):
    engines = starter(cores)["engines"].values()
    assert cores / 2 < sum(engine["threads"] * engine.get("replicas", 1) for engine in engines) <= cores


def test_a_card_is_given_only_to_the_engines_that_can_use_it():
    devices = {name: engine["device"] for name, engine in starter(card=True)["engines"].items()}
    assert devices == {"whisper": "cuda", "smollm": "cpu", "piper": "cpu"}


@pytest.mark.parametrize(
    ("machine", "stages"),
    [
        ({"memory_mb": 1000}, ["whisper", "400ms", "piper"]),
        ({"without": ["llama-cpp", "piper"]}, ["200ms", "400ms", "kokoro"]),
        ({"without": ["llama-cpp", "piper", "kokoro"]}, ["200ms", "400ms", "100ms"]),
    ],
)
def test_a_stage_that_cannot_run_here_becomes_a_delay(machine, stages):
    written = starter(**machine)
    assert [written[stage] for stage in ("asr", "llm", "tts")] == stages
