import json
import os
import subprocess
import sys

import pytest

from agentsim.errors import BadInput
from agentsim.profiles.files import bundled_profiles, load_profile
from tests.playing import agentsim, play


def predict(*settings, profile="m5-max"):
    return play("duration=20s", *settings, bundled="callcenter", profile=profile)


def edited(tmp_path, change):
    profile = json.loads(bundled_profiles()["m5-max"].read_text())
    change(profile)
    (tmp_path / "edited.json").write_text(json.dumps(profile, indent=2))
    return tmp_path / "edited.json"


def test_a_prediction_says_where_each_engines_costs_came_from():
    played = predict()
    assert (played.result["basis"], played.result["profile"]["name"]) == ("predicted", "m5-max")
    assert played.result["scenario"]["engines"]["piper"]["kind"] == "piper"
    assert "piper is Piper" in played.warnings["single_stream_profile"]
    assert "smollm is HuggingFaceTB/SmolLM2-135M" in played.warnings["estimated_costs"]
    assert "engine_differs" not in played.warnings


def test_the_scenario_keeps_its_delays_and_replicas():
    result = predict("asr=400ms", "engines.piper.replicas=3").result
    assert result["breakdown_ms"]["asr"] == 400
    assert result["memory"]["gpu"]["parts_mb"]["piper weights"] == 900


def test_a_scenario_can_change_one_key_of_the_profiles_device():
    assert predict("devices.gpu.memory=200MB").result["verdict"] == "does_not_fit"


def test_generated_replies_are_predicted_from_the_dialogues_and_say_so():
    assert "scripted_stand_in" in play(bundled="assistant", profile="m5-max").warnings


def test_work_beyond_the_calibrated_range_is_flagged(tmp_path):
    narrow = edited(tmp_path, lambda profile: profile["engines"]["piper"].update(most_work=20))
    played = predict(profile=narrow)
    assert "where the profile goes up to 20" in played.warnings["outside_calibration"]
    assert {one.effect for one in played.typed.warnings if one.code == "outside_calibration"} == {"no_pass"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda profile: profile.update(format=2, novelty=1), "newer format 2"),
        (lambda profile: profile.pop("format"), "is not a profile"),
        (lambda profile: profile.update(engines={}, card=None), "engines: is empty"),
        (lambda profile: profile.pop("devices"), "not under `devices`"),
        (lambda profile: profile["engines"]["piper"]["costs"].pop("stage"), "needs its stage"),
        (
            lambda profile: profile["engines"]["piper"]["costs"].update(per_char="-2ms"),
            r"json:\d+: .* is negative",
        ),
    ],
)
def test_a_wrong_profile_gets_a_clear_error(tmp_path, change, words):
    with pytest.raises(BadInput, match=words):
        load_profile(edited(tmp_path, change))


def test_a_profile_that_holds_an_emoji_as_json_escapes_it_is_read(tmp_path):
    named = edited(tmp_path, lambda profile: profile.update(name="box \N{ROCKET}"))
    assert load_profile(named).name == "box \N{ROCKET}"


@pytest.mark.parametrize("length", [0, 1, 2000])
def test_a_profile_cut_short_is_called_damaged(tmp_path, length):
    (tmp_path / "cut.json").write_bytes(bundled_profiles()["m5-max"].read_bytes()[:length])
    with pytest.raises(BadInput, match=r"cut\.json:\d+: the profile is damaged"):
        load_profile(tmp_path / "cut.json")


@pytest.mark.slow
def test_the_same_seed_gives_the_same_files_in_another_process(tmp_path):
    def files(name, *settings):
        crowded = "--concurrency", 60, "--duration", "30s", "--set", "turn_taking.timeout=3s"
        environment = os.environ | {"PYTHONHASHSEED": name}
        agentsim(
            "run",
            "callcenter",
            "--profile",
            "m5-max",
            *crowded,
            *settings,
            "--out",
            tmp_path / name,
            env=environment,
        )
        return [(tmp_path / name / file).read_bytes() for file in ("turns.jsonl", "result.json")]

    assert files("1") == files("2") != files("3", "--seed", 8)


WATCHED = """
import sys
from agentsim.cli.app import main

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen"):
        raise SystemExit(f"a prediction used {event}")

sys.addaudithook(refuse)
try:
    main()
finally:
    print(*sorted({name.partition(".")[0] for name in sys.modules}))
"""


def test_a_prediction_needs_no_model_no_network_and_no_engine_library(tmp_path):
    arguments = ["run", "callcenter", "--profile", "m5-max", "--duration", "10s"]
    nowhere = {name: str(tmp_path / "cache") for name in ("AGENTSIM_CACHE", "AGENTSIM_MODELS", "HF_HOME")}
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *arguments],
        cwd=tmp_path,
        env=os.environ | nowhere,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "anyio" in loaded
    assert not loaded & {
        "llama_cpp",
        "onnxruntime",
        "faster_whisper",
        "ctranslate2",
        "piper",
        "huggingface_hub",
    }
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("setting", "sequences"), [("engines.smollm.sequences=64", 64), ("load.concurrency=300", 256)]
)
def test_the_kv_cache_is_what_the_real_engine_would_allocate(setting, sequences):
    llama = "engines.smollm.model=Llama 2 7B Q4_0"
    memory = predict(llama, setting, "devices.gpu.memory=1GB").result["memory"]["gpu"]
    assert memory["parts_mb"]["smollm KV cache"] == pytest.approx(sequences * 512 * 0.524288, abs=0.1)


def test_a_device_written_whole_keeps_the_profiles_other_keys_and_a_change_is_flagged():
    played = predict("devices.gpu={kind: gpu, sharing: sliced}")
    assert played.result["memory"]["gpu"]["size_mb"] == 48_000
    assert "gpu, which was changed" in played.warnings["outside_calibration"]


def test_a_result_records_the_callers_pace_that_the_profile_gave(tmp_path):
    slow = edited(tmp_path, lambda profile: profile.update(caller_chars_per_second=11))
    assert predict(profile=slow).result["scenario"]["calls"]["chars_per_second"] == 11


@pytest.mark.parametrize("card", [None, "l40s"])
@pytest.mark.parametrize("name", ["moonshine", "parakeet"])
def test_a_profiles_own_name_wins_over_a_built_in_one(tmp_path, name, card):
    engine = {"describes": {"kind": "openai-asr"}, "costs": {"stage": "asr", "fixed": "70ms"}}
    profile = {"format": 1, "name": "box", "card": card, "engines": {name: engine}}
    (tmp_path / "box.json").write_text(json.dumps(profile))
    played = predict(f"asr={name}", "llm=200ms", "tts=100ms", profile=tmp_path / "box.json")
    assert played.result["breakdown_ms"]["asr"] == 70
