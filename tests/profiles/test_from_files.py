"""`calibrate --from`. benchmark_files/README.md says how the real tools' files were made."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from agentsim.engines.resolved import ResolvedEngine
from agentsim.profiles.calibration.correcting import CostVectors
from agentsim.profiles.estimates.alone import Workload, play_alone
from agentsim.profiles.estimates.estimator import estimate
from agentsim.profiles.files import load_profile
from agentsim.readers.benchmarks import read_benchmark
from tests.running import command

FILES = Path(__file__).with_name("benchmark_files")
LLAMA = "meta-llama/Llama-3.1-8B-Instruct"
BRAIN = {"stage": "llm", "model": LLAMA, "runtime": "vllm"}
SMOLLM = {"kind": "openai-llm", "url": "http://127.0.0.1:9/v1", "model": "SmolLM2-135M-Instruct", "slots": 4}
SMOLLM |= {"runtime": "llama.cpp", "quantisation": "q8_0"}
ESTIMATE = estimate(ResolvedEngine("brain", "estimated", BRAIN), "h100")
VLLM = {
    "model_id": LLAMA,
    "num_prompts": 100,
    "completed": 100,
    "request_rate": "inf",
    "max_concurrency": 1,
    "duration": 60.0,
    "total_input_tokens": 51200,
    "total_output_tokens": 6400,
    "mean_ttft_ms": 33.0,
    "mean_tpot_ms": 9.0,
}
SGLANG = {key: value for key, value in VLLM.items() if key not in ("model_id", "num_prompts")}
SGLANG |= {"total_output_tokens_retokenized": 6390, "server_info": {"model_path": LLAMA, "tp_size": 1}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def calibrate(*files, options=("--card", "h100"), brain=None, **keys):
    """A file is a path, or the results that vLLM would have appended to one."""
    turn = {"caller": "Do you have a table?", "agent": "We do, at seven or at nine. Which suits you?"}
    scenario = {"calls": {"dialogues": [{"turns": [turn]}]}, "asr": "0ms", "llm": "brain", "tts": "0ms"}
    scenario["engines"] = {"brain": brain or {"kind": "estimated", **BRAIN}}
    Path("s.json").write_text(json.dumps(scenario | keys))
    Path("bench.json").write_text("\n".join(json.dumps(file) for file in files if isinstance(file, dict)))
    paths = dict.fromkeys("bench.json" if isinstance(file, dict) else file for file in files)
    return command("calibrate", "s.json", *(f"--from={path}" for path in paths), *options, "--out=box.json")


def fitted(*files, **keys):
    ended = calibrate(*files, **keys)
    assert ended.status == 0, ended.stderr
    return replace(ESTIMATE, engine=load_profile("box.json").engines["brain"])


def server(**factors):
    """The truth is the estimate, with these of its costs multiplied on the card and on the host."""
    model = CostVectors(ESTIMATE.engine)
    times = model.times() * [factors.get(key.removeprefix("host_"), 1) for key in model.keys]
    costs = ESTIMATE.engine.costs | model.written(times)
    return replace(ESTIMATE, engine=ESTIMATE.engine.model_copy(update={"costs": costs}))


def benchmark(truth, streams, prompt=512, said_prompt=None):
    times = play_alone(truth, Workload(streams, prompt, 32))
    return VLLM | {
        "max_concurrency": streams,
        "duration": 100 * times.request / streams,
        "total_input_tokens": 100 * (said_prompt or prompt),
        "total_output_tokens": 3200,
        "mean_ttft_ms": 1000 * times.first,
        "mean_tpot_ms": 1000 * times.token,
    }


def span(engine, streams, prompt=512):
    workload = Workload(streams, prompt, 32)
    return [play_alone(engine, workload, end).request for end in ("fast", "middle", "slow")]


def width(engine, streams, prompt=512):
    fast, _, slow = span(engine, streams, prompt)
    return slow / fast - 1


@pytest.mark.parametrize(
    "truth", [server(per_step=1.5, per_token=2), server(per_step=0.85, per_prompt_token=1.6)], ids=["a", "b"]
)
def test_two_loads_predict_a_third_with_other_prompts_in_a_narrower_range(truth):
    engine = fitted(benchmark(truth, 1), benchmark(truth, 32))
    fast, middle, slow = span(engine, 12, prompt=200)
    seconds = play_alone(truth, Workload(12, 200, 32)).request
    assert middle == pytest.approx(seconds, rel=0.07)
    assert fast < seconds < slow
    assert width(engine, 12) < 0.7 * width(ESTIMATE, 12)


def test_one_stream_narrows_its_own_load_and_promises_nothing_more_of_a_large_batch():
    engine = fitted(benchmark(server(per_step=0.8, per_token=0.8), 1))
    assert width(engine, 1) < 0.7 * width(ESTIMATE, 1)
    assert span(engine, 1)[2] < 0.85 * span(ESTIMATE, 1)[2]
    crowd = Workload(64, 8, 100, arrivals=[0.0] * 64)
    assert play_alone(engine, crowd, "slow").token > 0.97 * play_alone(ESTIMATE, crowd, "slow").token


def test_short_prompts_leave_the_cost_of_long_ones_in_doubt():
    def doubt(words):
        calls = {"system_prompt": "rule " * words, "dialogues": [{"turns": [{"caller": "a", "agent": "b"}]}]}
        model = CostVectors(fitted(benchmark(ESTIMATE, 1), calls=calls).engine)
        return (model.times("slow") / model.times("fast"))[model.keys.index("per_prompt_token")] - 1

    assert doubt(12_000) > 1.5 * doubt(10)


def test_cache_hits_that_a_file_does_not_count_never_make_prompts_cheap():
    engine = fitted(
        benchmark(ESTIMATE, 1, 64, said_prompt=4000), benchmark(ESTIMATE, 8, 64, said_prompt=4000)
    )
    assert span(engine, 4, 4000)[1] == pytest.approx(span(ESTIMATE, 4, 4000)[1], rel=0.15)
    assert "taken for cache hits" in load_profile("box.json").notes[0]


def test_cache_hits_that_a_file_counts_are_not_charged_to_its_prompts():
    hits = {"cache_report": {"total_cached_tokens": 100 * 3500}}
    truth = server(per_prompt_token=2)
    engine = fitted(benchmark(truth, 1, 2000, said_prompt=5500) | hits)
    assert play_alone(engine, Workload(1, 2000)).first == pytest.approx(
        play_alone(truth, Workload(1, 2000)).first, rel=0.15
    )


def test_requests_that_waited_for_a_slot_are_not_taken_for_a_large_batch():
    few = estimate(ResolvedEngine("brain", "estimated", BRAIN | {"slots": 4}), "h100")
    engine = fitted(benchmark(few, 32), brain={"kind": "estimated", **BRAIN, "slots": 4})
    assert span(engine, 4)[1] == pytest.approx(span(few, 4)[1], rel=0.15)
    assert engine.engine.most_at_once == 4


def test_requests_that_come_at_random_meet_those_already_there():
    calibrate(VLLM | {"request_rate": 2.0, "max_concurrency": None}, VLLM | {"max_concurrency": None})
    assert [row.at_once for row in read_benchmark(Path("bench.json"))] == pytest.approx([2, 1])


def sglang(**settings):
    return SGLANG | {"server_info": SGLANG["server_info"] | settings}


@pytest.mark.parametrize(
    ("file", "said"),
    [
        (VLLM | {"model_id": "Qwen/Qwen3-8B"}, f"of Qwen/Qwen3-8B, and in the scenario brain is {LLAMA}"),
        (VLLM | {"model_id": "meta-llama/Llama-3.2-1B"}, "is a benchmark of meta-llama/Llama-3.2-1B"),
        (VLLM | {"model_id": f"{LLAMA}-FP8"}, "--set engines.brain.quantisation=fp8"),
        (VLLM | {"completed": 80}, "has 20% failed requests"),
        (VLLM | {"completed": 0}, "has 100% failed requests"),
        (VLLM | {"mean_tpot_ms": 0}, "lacks its times"),
        (VLLM | {"mean_ttft_ms": "soon", "total_input_tokens": []}, "lacks its times"),
        (VLLM | {"duration": None}, "lacks its times"),
        (VLLM | {"mean_tpot_ms": 1e-9, "mean_ttft_ms": 1e-9}, "check their units"),
        (sglang(tp_size=4), "--set engines.brain.tensor_parallel=4"),
        (sglang(quantization="awq"), "has quantisation int4, and brain has bf16"),
        (sglang(kv_cache_dtype="fp8_e4m3"), "--set engines.brain.kv_cache_dtype=fp8_e4m3"),
        (sglang(dp_size=2), "has dp_size 2, and brain has 1"),
        (FILES / "bench.json", "no tts is estimated"),
        (FILES / "llama-bench.json", "is a benchmark of SmolLM2-135M-Instruct-Q8_0.gguf"),
        (FILES / "README.md", "holds no benchmark; give the JSON results of one of: vllm bench serve"),
        ({"turns": []}, "holds no benchmark"),
    ],
)
def test_a_file_that_cannot_correct_the_engine_is_refused_with_the_reason(file, said):
    ended = calibrate(file)
    assert ended.status == 2
    assert said in ended.stderr
    assert not Path("box.json").exists()


def test_a_row_that_is_left_out_is_named_and_changes_nothing():
    alone = fitted(VLLM).engine
    assert fitted(VLLM, VLLM | {"completed": 10, "mean_tpot_ms": 1}).engine == alone
    assert "bench.json had 1 of its 2 rows left out" in load_profile("box.json").notes[0]


@pytest.mark.slow
def test_a_model_on_two_cards_is_fitted_and_predicted_on_two():
    fitted(sglang(tp_size=2), brain={"kind": "estimated", **BRAIN, "tensor_parallel": 2})
    result = command("run", "s.json", "--profile=box.json", "--turns=20", "--json").result
    assert result["profile"]["engines"]["brain"]["costs"]["source"] == "calibrated"
    assert {"gpu", "gpu1"} <= result["profile"]["devices"].keys()


@pytest.mark.slow
def test_the_other_engines_keep_the_estimates_and_the_ranges_of_the_card():
    fitted(VLLM, tts="kokoro")
    on_card, on_box = (
        command("run", "s.json", f"--profile={name}", "--turns=20", "--json").result["profile"]["engines"]
        for name in ("h100", "box.json")
    )
    assert on_box["kokoro"] == on_card["kokoro"]
    assert on_box["brain"]["tools"] == ["vllm bench serve"]


@pytest.mark.slow
def test_the_advice_names_this_command_before_and_after_a_fit():
    fitted(VLLM)
    for profile, words in ("h100", "`vllm bench serve`"), ("box.json", "each earlier file"):
        doubt = command("run", "s.json", f"--profile={profile}", "--turns=20", "--json").result["ends"][
            "doubt"
        ]
        assert (
            doubt["command"] == "agentsim calibrate s.json --from bench.json --card h100 --out measured.json"
        )
        assert words in doubt["sentence"]


@pytest.mark.parametrize(
    ("name", "tool", "rows", "last"),
    [
        ("guidellm.json.gz", "guidellm", 3, (46, 25.5, 8, 0.366, 0.551, 1)),
        ("aiperf.json", "AIPerf", 1, (46, 16, 8, 2.1025, 3.8335, 1.983)),
        ("llama-bench.json", "llama-bench", 6, (256, 256, 16, None, 1.2772, 1)),
        ("bench.json", "agentsim bench", 3, (121, None, 7.5, 2.0506, 2.0481, 1)),
    ],
)
@pytest.mark.slow
def test_each_real_file_is_read_fitted_with_no_card_and_turned_away_by_import(name, tool, rows, last):
    *earlier, row = read_benchmark(FILES / name)
    assert len(earlier) + 1 == rows
    assert (row.prompt, row.cached, row.output, row.first, row.seconds, row.at_once) == pytest.approx(
        last, abs=0.006
    )

    ended = calibrate(FILES / name, options=(), brain=SMOLLM, tts="piper")
    assert f"was fitted to {tool}" in ended.stdout, ended.stderr
    profile = load_profile("box.json")
    assert (profile.card, [*profile.devices]) == (None, ["cpu"])
    model = CostVectors(profile.engines["piper" if row.stage == "tts" else "brain"])
    assert model.seconds(row, "fast") < row.seconds < model.seconds(row, "slow")
    assert command("run", "s.json", "--profile=box.json", "--turns=5", "--concurrency=1").status == 0

    assert "agentsim calibrate SCENARIO --from" in command("import", FILES / name).stderr


def test_a_benchmark_on_a_cpu_does_not_correct_an_engine_on_a_card():
    ended = calibrate(FILES / "llama-bench.json", brain=SMOLLM)
    assert "ran on the CPU, and brain is on h100; add --set engines.brain.device=cpu" in ended.stderr


def test_a_file_that_names_its_card_needs_no_card_and_takes_no_other():
    row = json.loads((FILES / "llama-bench.json").read_text())[0] | {"gpu_info": "NVIDIA L4"}
    fitted(row, options=(), brain=SMOLLM)
    assert load_profile("box.json").card == "l4"
    assert "use --card l4" in calibrate(row, brain=SMOLLM).stderr


def test_a_runtime_that_needs_a_card_asks_for_one():
    assert "name that with --card" in calibrate(VLLM, options=()).stderr


@pytest.mark.slow
def test_a_server_reads_the_scripted_reply_again_as_it_does_in_a_measured_run():
    def read(brain):
        turn = {"caller": "Yes.", "agent": "word " * 40}
        fitted(VLLM, brain=brain, calls={"dialogues": [{"turns": [turn, turn]}]})
        command(
            "run", "s.json", "--profile=box.json", "--turns=4", "--concurrency=1", "--out=r", "--overwrite"
        )
        turns = map(json.loads, Path("r/turns.jsonl").read_text().splitlines())
        return max(job.get("prompt_tokens") or 0 for turn in turns for job in turn["jobs"])

    assert read(None) < 40 < read({"kind": "openai-llm", "url": SMOLLM["url"], "model": LLAMA})


def test_a_voice_that_was_estimated_to_stream_and_did_not_is_fitted_as_it_spoke():
    bench = json.loads((FILES / "bench.json").read_text())
    bench["engines"] = {"voice": bench["engines"]["piper"] | {"kind": "openai-tts", "device": None}}
    voice = {"kind": "estimated", "stage": "tts", "model": "qwen3-tts-1.7b", "runtime": "vllm"}
    assert calibrate(bench, llm="0ms", tts="voice", engines={"voice": voice}).status == 0
    engine = replace(ESTIMATE, engine=load_profile("box.json").engines["voice"])
    assert play_alone(engine, Workload(audio=4)).first == pytest.approx(1.3, rel=0.2)


def test_a_benchmark_far_quicker_than_the_card_allows_is_questioned():
    fitted(VLLM | {"mean_tpot_ms": 2.0})
    assert "no more cards or replicas" in load_profile("box.json").notes[-1]


@pytest.mark.slow
def test_calls_that_outgrow_those_of_the_fit_cannot_pass():
    fitted(VLLM)
    turn = {"caller": "word " * 900, "agent": "Yes."}
    longer = f"--set=calls.dialogues={json.dumps([{'turns': [turn] * 6}])}"
    ended = command("run", "s.json", "--profile=box.json", "--turns=5", "--json", longer)
    assert "brain has longer calls" in ended.warnings["engine_differs"]


def test_one_slow_load_leaves_room_for_all_of_its_excess_to_grow_with_the_batch():
    truth = server(per_token=8)
    engine = fitted(benchmark(truth, 16, 64))
    for crowd in Workload(32, 64, 32), Workload(64, 64, 32):
        assert play_alone(engine, crowd, "slow").request > play_alone(truth, crowd).request
