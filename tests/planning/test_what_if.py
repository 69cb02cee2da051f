"""`run --what-if`, on engines whose times are exact."""

import json
import shlex
from pathlib import Path

import pytest
from rich.console import Console

import agentsim
from agentsim.errors import BadInput
from agentsim.planning.changes import made, more_hardware, other_models, quicker_turns
from agentsim.planning.experiment import Experiment
from agentsim.profiles.files import load_profile
from agentsim.reports.blocks import Options
from agentsim.reports.terminal import render_blocks
from agentsim.scenarios.loading import Override, load_scenario
from tests.planning.asking import result_of
from tests.planning.lockstep import command

SHOP = """\
load: {concurrency: 1}
turns: 8
calls:
  variants: 1
  dialogues:
    - turns: [{caller: "Hello?", agent: "It left on Monday, by road.", duration: 2s, tool: 400ms}]
turn_taking: {endpointing: 500ms, asr_after: 200ms, greeting: Welcome to Secret Shop.}
asr: ear
llm: brain
tts: voice
engines:
  ear: {kind: modelled, stage: asr, per_audio_second: 100ms}
  brain: {kind: modelled, stage: llm, fixed: 150ms}
  voice: {kind: modelled, stage: tts, per_char: 10ms}
slo: {silence_p95: 1s}
"""


@pytest.fixture
def shop(tmp_path):
    (path := tmp_path / "shop.yaml").write_text(SHOP)
    return path


def by_key(result):
    return {change["key"]: change for change in result["changes"]}


def test_changes_are_ranked_and_each_gives_its_silence_when_it_is_typed(shop):
    result = agentsim.run(shop, what_if=True)
    saved = {key: change["saved_ms"] for key, change in by_key(result).items()}
    assert [*saved.values()] == sorted(saved.values(), reverse=True)
    assert next(iter(saved)) == "turn_taking.tool_calls.filler"
    # The transcript is ready 100 ms before the turn is confirmed, and " by road." is 9 characters.
    assert saved["turn_taking.endpointing"] == saved["turn_taking.early_llm"] == pytest.approx(100)
    assert saved["turn_taking.first_clause"] == pytest.approx(90)
    assert {"engines.ear.streaming", "tts.cache.greeting_and_filler"} < saved.keys()
    for change in result["changes"]:
        typed = agentsim.run(shop, {change["key"]: change["value"]})
        assert typed["silence_ms"]["p95"] == change["silence_ms"]
        assert change["silence_ms"] + change["saved_ms"] == pytest.approx(result["silence_ms"]["p95"])
        assert change["gives_up"] and "changes" not in typed


def test_a_turn_models_long_wait_comes_first_where_it_sets_the_tail(shop):
    doubting = {"turn_taking.long_wait": {"share": "100%", "endpointing": "3s"}}
    best = agentsim.run(shop, doubting, turns=2, what_if=True)["changes"][0]
    assert (best["key"], best["saved_ms"]) == ("turn_taking.long_wait.endpointing", pytest.approx(2400))


def test_a_cached_filler_is_heard_at_once_whatever_the_voice(shop):
    slow_voice = {"turn_taking.tool_calls.filler": "One moment.", "tts": "{median: 300ms, p95: 300ms}"}
    cached = by_key(agentsim.run(shop, slow_voice, what_if=True))["tts.cache.greeting_and_filler"]
    assert cached["saved_ms"] == pytest.approx(300)


def test_a_queue_gets_another_replica_and_a_shared_card_another_card(shop):
    crowded = {
        "load": {"concurrency": 2, "ramp": "0s", "total_calls": 2},
        "calls.think_time": "1s",
        "turn_taking.greeting": None,
    }
    queueing = agentsim.run(shop, crowded | {"engines.voice.slots": 1}, what_if=True)
    assert by_key(queueing)["engines.voice.replicas"]["saved_ms"] == pytest.approx(270)
    cards = {"devices": {"one": {"kind": "gpu"}, "two": {"kind": "gpu"}}}
    cards |= {"engines.voice.device": "one", "engines.brain.device": "one"}
    shared = by_key(agentsim.run(shop, crowded | cards, what_if=True))
    assert shared["engines.voice.device"]["value"] == "two"
    assert "engines.ear.device" not in shared


def test_a_long_option_stays_on_one_line():
    option = "--set engines.brain.model=" + "long-" * 20
    console = Console(width=60)
    with console.capture() as shown:
        table = Options(["saves", "add", "what it gives up"], [["200 ms", option, "its answers are weaker"]])
        console.print(render_blocks([table]), crop=False)
    assert f"200 ms  {option}\n        its answers are weaker" in shown.get()


def test_the_command_gives_options_to_type_and_forwards_no_words_of_the_calls(tmp_path):
    screen = command(tmp_path, "run", "--what-if", text=SHOP).stdout
    assert len(screen.split()) <= 280
    typed = next(line for line in screen.splitlines() if "agentsim run" in line)
    assert shlex.split(typed)[-2:] == ["--set", "turn_taking.tool_calls.filler=One moment."]
    assert json.loads((tmp_path / "out/result.json").read_text())["changes"]
    assert "What to change first" in (tmp_path / "out/report.md").read_text()
    for name in ("result.json", "report.md", "report.html"):
        assert "Secret Shop" not in (tmp_path / "out" / name).read_text()


def test_a_measured_run_is_refused_before_it_begins(tmp_path):
    error = command(tmp_path, "run", "--what-if", scenario="callcenter").exception
    assert isinstance(error, BadInput) and "add --profile" in str(error)
    assert not (tmp_path / "out").exists()


def test_a_calibrated_profile_is_asked_only_what_it_has_timings_for():
    calibrated = Path(__file__).parents[1] / "formats/1/profile.json"
    result = agentsim.run("callcenter", profile=calibrated, concurrency=1, turns=5, what_if=True)
    assert {engine["source"] for engine in result["engines"].values()} == {"calibrated"}
    assert by_key(result)["turn_taking.endpointing"]["saved_ms"] > 0
    assert not [key for key in by_key(result) if key.endswith(("device", "quantisation", "streaming"))]


def test_on_a_card_formats_streaming_and_cards_are_offered():
    stack = [
        "engines.ear={kind: estimated, stage: asr, model: whisper-small}",
        "engines.brain={kind: estimated, stage: llm, model: Qwen/Qwen3-8B, quantisation: fp8}",
        *("asr=ear", "llm=brain", "tts=100ms", "turns=2", "load.concurrency=1"),
    ]
    own = Experiment(load_scenario("callcenter", [*map(Override.parse, stack)]), load_profile("h100")).at(
        "middle"
    )
    offered = made([*other_models(own), *more_hardware(own, result_of(own))], own)
    values = {change.key: change.value for change, _ in offered}
    assert [change.value for change, _ in offered if "quantisation" in change.key] == ["int4"]
    assert "parakeet, streaming" in values["engines.ear"]
    assert values["engines.ear.device"] == values["engines.brain.device"] == "cuda:1"


def test_a_voices_leading_quiet_is_trimmed_and_a_sliced_card_gets_mps():
    stack = ["turns=2", "load.concurrency=1"]
    own = Experiment(load_scenario("callcenter-vllm", [*map(Override.parse, stack)]), load_profile("h100"))
    result = result_of(own := own.at("middle"))
    offered = made([*quicker_turns(own, result), *more_hardware(own, result)], own)
    changed = {change.key: experiment for change, experiment in offered}
    saved = result.silence_ms.p95 - result_of(changed["engines.voice.trim"]).silence_ms.p95
    assert saved == pytest.approx(320 - 50, abs=5)  # less audio is also a little less work
    assert changed["devices.gpu.sharing"].setup().scenario.devices["gpu"].sharing == "mps"
