"""Whole scenarios on a card of the catalogue."""

import pytest

from agentsim.engines.resolved import listed_engine
from agentsim.errors import BadInput
from agentsim.profiles.describing import same_model
from agentsim.profiles.estimates.cards import all_cards
from agentsim.profiles.estimates.estimator import estimate
from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.readers.document import Origin
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunSetup
from tests.playing import scenario
from tests.profiles.estimates.asking import middle

SERVER = {"kind": "openai-llm", "url": "http://127.0.0.1:1/v1", "model": "llama-3.1-8b"}


def set_up(card, *settings, bundled="callcenter-vllm"):
    profile = load_profile(card)
    return predicted_setup(scenario(*settings, bundled=bundled, devices=profile.devices), profile, "middle")


def on(card, *settings, **source):
    return play(
        set_up(card, "baseline=false", "turns=40", "warmup=10s", *settings, **source).prepared()
    ).result


def entry(name="mine", **written):
    return listed_engine(name, written, Origin())


@pytest.mark.parametrize("bundled", ["assistant", "callcenter", "callcenter-gpu", "home-assistant"])
def test_a_bundled_scenario_can_be_set_up_on_every_kind_of_card(bundled):
    one_of_each = {card.architecture: name for name, card in all_cards().items()}
    for card in ["rtx-3090", "m5-max", *one_of_each.values()]:
        assert set_up(card, bundled=bundled).basis == "predicted"


@pytest.mark.parametrize(
    ("stage", "written", "estimated"),
    [
        ("asr", {"kind": "faster-whisper"}, "whisper-tiny f16 on faster-whisper"),
        ("asr", {"kind": "parakeet"}, "parakeet-tdt-0.6b-v2 f32 on onnx"),
        ("asr", {"kind": "moonshine"}, "moonshine-tiny f32 on onnx"),
        ("llm", {"kind": "llama-cpp"}, "SmolLM2-135M-Instruct q8_0 on llama.cpp"),
        (
            "llm",
            {"kind": "llama-cpp", "model": "a/b", "file": "Qwen3-8B-Q5_K_M.gguf"},
            "8B q5_k_m on llama.cpp",
        ),
        ("llm", SERVER, "Llama-3.1-8B-Instruct bf16 on vllm"),
        ("llm", SERVER | {"runtime": "SGLang", "quantisation": "FP8"}, "Instruct fp8 on sglang"),
        ("llm", SERVER | {"model": "Llama-3.1-8B-Instruct-Q4_K_M.gguf"}, "Instruct q4_k_m on llama.cpp"),
        ("llm", SERVER | {"model": "llama3.1:8b"}, "8B-Instruct q4_k_m on ollama"),
        ("llm", SERVER | {"model": "llama3.2:latest"}, "3B-Instruct q4_k_m on ollama"),
        ("llm", SERVER | {"model": "qwen3:30b-a3b-q8_0"}, "Qwen3-30B-A3B q8_0 on ollama"),
        ("llm", SERVER | {"model": "hf.co/unsloth/Qwen3-8B-GGUF:Q5_K_M"}, "Qwen3-8B q5_k_m on ollama"),
        ("llm", SERVER | {"model": "gpt-oss:20b"}, "gpt-oss-20b mxfp4 on ollama"),
        ("llm", SERVER | {"url": "http://127.0.0.1:11434/v1"}, "Instruct q4_k_m on ollama"),
        ("tts", {"kind": "kokoro"}, "kokoro f32 on onnx"),
        ("tts", {"kind": "supertonic"}, "supertonic f32 on onnx"),
        ("tts", SERVER | {"kind": "openai-tts", "model": "kokoro"}, "kokoro f32 on kokoro-fastapi"),
        ("tts", {"kind": "kokoro-torch"}, "kokoro f32 on torch"),
        ("tts", SERVER | {"kind": "openai-tts", "model": "tts-1", "name": "xtts"}, "xtts f32 on torch"),
    ],
)
def test_a_real_engine_is_estimated_from_its_own_entry(stage, written, estimated):
    assert estimate(entry(**written), "l4").engine.costs["model"].endswith(estimated)


@pytest.mark.parametrize(
    ("stage", "written", "words"),
    [
        ("llm", SERVER | {"model": None}, "model: is needed to estimate mine"),
        ("llm", SERVER | {"model": "gpt-4o-mini"}, "model: unknown model 'gpt-4o-mini'"),
        (
            "llm",
            SERVER | {"device": "cpu", "runtime": "vllm"},
            "vllm does not run on the CPU; use one of: llama",
        ),
        ("llm", SERVER | {"runtime": "vllm", "quantisation": "q4_k_m"}, "estimated only on llama.cpp"),
        ("llm", {"kind": "llama-cpp", "gpu_layers": 10}, "split with the CPU"),
        ("asr", {"kind": "parakeet", "quantisation": "int8"}, "estimated on the CPU alone"),
        (
            "asr",
            {"kind": "estimated", "stage": "asr", "model": "small", "streaming": "1s"},
            "is for Parakeet",
        ),
        ("tts", {"kind": "estimated", "stage": "tts", "model": "piper", "device": "tpu"}, "'tpu' is no card"),
    ],
)
def test_what_cannot_be_estimated_is_refused_with_what_is_missing(stage, written, words):
    with pytest.raises(BadInput, match=words):
        estimate(entry(**written), "l4")


def test_a_profiles_entry_is_the_same_model_only_in_the_same_runtime_and_packing():
    published = load_profile("rtx-3090").engines["llama-3-8b"].describes

    def same(model, **keys):
        return same_model(entry(kind="estimated", stage="llm", model=model, **keys), published)

    assert same("meta-llama/Meta-Llama-3-8B-Instruct", runtime="llama.cpp")
    assert not same("llama-3-8b", runtime="llama.cpp", quantisation="q8_0")
    assert not same("llama-3-8b") and not same("llama-3-70b", runtime="llama.cpp")


def test_an_estimated_engine_asks_for_a_card():
    with pytest.raises(BadInput, match=r"callcenter-vllm.yaml:\d+: engines.ear.kind: .*--profile l4"):
        RunSetup.of(scenario(bundled="callcenter-vllm"))


def test_a_model_that_is_too_large_does_not_fit_and_gets_the_sum():
    result = on("rtx-4090", "engines.brain.model=meta-llama/Llama-3.1-405B-Instruct")
    assert result.verdict == "does_not_fit"
    assert "brain weights 813.20" in result.saturation.sentence


def test_engines_contend_for_a_card_that_they_share_and_not_for_one_of_their_own():
    shared = on("l4", "load.concurrency=12").engines["voice"]
    apart = on("l4", "load.concurrency=12", "engines.voice.device=cuda:1").engines["voice"]
    assert (shared.device, apart.device) == ("gpu", "gpu1")
    assert apart.slowdown < 1.1 < 1.2 < shared.slowdown  # apart, its two replicas still meet


def test_slots_do_not_speed_up_a_voice_whose_runtime_cannot_batch():
    one, many = (on("l40s", "load.concurrency=12", f"engines.voice.slots={slots}") for slots in (1, 32))
    assert many.silence_ms == one.silence_ms


def test_a_stage_on_the_host_is_slower_and_takes_none_of_the_cards_memory():
    on_card, on_host = (
        on("l4", "load.concurrency=1", f"engines.voice.device={one}") for one in ("cuda", "cpu")
    )
    assert on_host.engines["voice"].rtf > 3 * on_card.engines["voice"].rtf
    fits = "devices.gpu.memory=22GB"
    assert set_up("l4", fits, "engines.voice.device=cpu").fits and not set_up("l4", fits).fits


def test_the_rtx_3090_holds_calls_with_kokoro():
    result = on("rtx-3090", "tts=kokoro", "load.concurrency=4", bundled="callcenter")
    # Sources time 13 times real time or more on long texts. A call's sentences are short.
    assert middle("request", "rtx-3090 --tts kokoro --runtime onnx --audio 8s") < 8000 / 13
    assert result.silence_ms.p95 < 1200


def test_an_apple_chips_cpu_and_gpu_draw_on_one_memory():
    brain = "engines.brain={kind: estimated, stage: llm, model: qwen3-32b, quantisation: q4_0, device: cpu}"
    result = on("m2", brain, "load.concurrency=1")
    assert (result.verdict, list(result.memory)) == ("does_not_fit", ["gpu"])


def llm_costs(*settings):
    return set_up("h100", *settings).scenario.engines["brain"]


def test_room_that_no_call_fills_costs_no_time():
    assert llm_costs("engines.brain.context=131072")["per_prompt_token"] == llm_costs()["per_prompt_token"]


def test_a_server_keeps_the_whole_of_a_long_call_and_attends_to_it():
    turn = f"{{caller: {'word ' * 100}, agent: {'word ' * 100}}}"
    long = llm_costs(
        f"calls.system_prompt={'word ' * 3000}", f"calls.dialogues=[{{turns: [{', '.join([turn] * 20)}]}}]"
    )
    assert long["context"] > 7000 and llm_costs()["context"] == 4096
    assert float(long["per_prompt_token"][:-2]) > float(llm_costs()["per_prompt_token"][:-2])


def test_cards_beyond_the_kv_heads_each_hold_a_copy():
    def per_token(cards):
        model = "engines.brain.model=qwen3-30b-a3b"
        return float(llm_costs(model, f"engines.brain.tensor_parallel={cards}")["memory_per_token"][:-2])

    assert per_token(1) == per_token(4) == per_token(8) / 2
