import json

import pytest
import yaml
from typer.testing import CliRunner

from agentsim.cli.app import app
from agentsim.planning.executor import Budget
from agentsim.planning.recommend.export import export_warnings, scenario_text
from agentsim.scenarios.loading import Override, load_scenario
from tests.planning.recommend.asking import SHOP, advise
from tests.playing import EXAMPLE


@pytest.mark.parametrize(("limit", "status", "words"), [("1s", 0, "Use plain"), ("200ms", 3, "Nothing fits")])
def test_the_report_leads_with_the_answer_and_check_follows_it(tmp_path, limit, status, words):
    (tmp_path / "shop.yaml").write_text(SHOP)
    flags = "--tts", "plain, warm", "--turns", "60", "--set", f"slo.silence_p95={limit}", "--check"
    flags += "--workers", "1"
    done = CliRunner().invoke(
        app, ["recommend", str(tmp_path / "shop.yaml"), *flags, "--out", str(tmp_path / "o")]
    )
    assert (done.exit_code, done.stdout.strip()[: len(words)]) == (status, words)
    assert words in (tmp_path / "o" / "report.md").read_text()


def test_the_scenario_file_works_from_another_folder_and_holds_no_secret(tmp_path):
    (tmp_path / "voice.onnx").touch()
    (tmp_path / "s.yaml").write_text(EXAMPLE)
    settings = {"ear": {"kind": "openai-asr", "url": "http://me:hunter2@127.0.0.1:9/v1?key=hunter2"}}
    settings["voice"] = {"kind": "piper", "voice": "voice.onnx"}
    written = yaml.safe_load(EXAMPLE)
    written["engines"] |= settings
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(written))
    scenario = load_scenario(tmp_path / "s.yaml", [Override.parse("calls.dialogues.0.turns.0.caller=No")])
    (moved := tmp_path / "elsewhere").mkdir()
    (moved / "s.yaml").write_text(text := scenario_text(scenario))
    again = load_scenario(moved / "s.yaml")
    assert (again.engines["voice"]["voice"], again.calls) == (str(tmp_path / "voice.onnx"), scenario.calls)
    assert "hunter2" not in text
    assert [warning.code for warning in export_warnings(scenario)] == ["file_incomplete"]


@pytest.mark.parametrize("name", ["callcenter", "callcenter-gpu", "assistant", "home-assistant"])
def test_a_bundled_scenario_reads_back_as_it_was(tmp_path, name):
    scenario = load_scenario(name)
    (tmp_path / "s.yaml").write_text(scenario_text(scenario), encoding="utf-8")
    assert load_scenario(tmp_path / "s.yaml").resolved() == scenario.resolved()


@pytest.mark.slow
def test_with_no_profile_it_calibrates_this_machine_and_can_then_measure_its_choice(tmp_path):
    real = "asr=none", "llm=50ms", "engines.voice={kind: 'tests.engines.beeper:Beeper'}"
    settings, asked = (
        (*real, "calls.dialogues.0.turns.0.duration=100ms"),
        {"text": EXAMPLE, "voices": ["voice"]},
    )
    first = advise(tmp_path / "first", *settings, budget=Budget(3), **asked)
    profile = first.folder / "profile.json"
    threads = [one["describes"]["threads"] for one in json.loads(profile.read_text())["engines"].values()]
    assert first.first["settings"]["voice"]["threads_described"] == threads

    second = advise(tmp_path / "second", *settings, profile=profile, confirm=True, **asked)
    assert (second.summary["confirmed"]["basis"], second.summary["confirmed"]["turns"]["answered"]) == (
        "mixed",
        1,
    )
    assert "Measured here, 95% of turns are answered within" in second.summary["answer"]
    assert "other_machine" not in second.warnings
