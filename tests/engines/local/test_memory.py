"""Stacks that do not fit, and a generator that must not grow."""

import gc
import itertools
import sys
from statistics import fmean

import gguf
import psutil
import pytest

from agentsim.engines.interface import Duty
from agentsim.engines.local import memory
from agentsim.engines.local.models.gguf_header import cached_values
from agentsim.engines.resolved import ResolvedEngine
from agentsim.planning.experiment import Experiment
from agentsim.planning.run_spec import RunSpec
from agentsim.records.facts import GpuSample, ProcessSample, Sample
from agentsim.records.samples import MOST_KEPT, keep_sample
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunObserver, RunSetup
from agentsim.scenarios.calls import CallScripts
from agentsim.scenarios.loading import load_scenario
from tests.playing import scenario
from tests.running import HUMMER, reported, run, written

# Llama 3 8B's, which keeps 128 KiB a token.
SHAPE = {
    "block_count": 32,
    "embedding_length": 4096,
    "attention.head_count": 32,
    "attention.head_count_kv": 8,
}


def header(path, **more):
    """A GGUF file with no weights, which nothing could load."""
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in (SHAPE | {f"attention.{key}": value for key, value in more.items()}).items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"llama.{key}", value)
    writer.add_token_list(["a", "b"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(
    ("more", "values"),
    [
        ({}, (1000 * 32 * 8 * 128,) * 2),
        ({"key_length": 192, "value_length": 64}, (1000 * 32 * 8 * 192, 1000 * 32 * 8 * 64)),
        ({"head_count_kv": [8, 0, 4]}, (1000 * 12 * 128,) * 2),
        ({"sliding_window": 100}, (1000 * 32 * 8 * 128,) * 2),
        ({"kv_lora_rank": 512}, (0, 0)),
    ],
)
def test_the_kv_cache_is_sized_from_the_header_and_never_overstated(tmp_path, more, values):
    assert cached_values(header(tmp_path / "m.gguf", **more), 1000) == values


def test_a_header_that_is_cut_anywhere_gives_the_true_size_or_none(tmp_path):
    whole = header(path := tmp_path / "m.gguf").read_bytes()
    sizes = {(0, 0), cached_values(path, 10)}
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert cached_values(path, 10) in sizes


def too_large(tmp_path):
    brain = {"kind": "llama-cpp", "model": str(header(tmp_path / "m.gguf")), "device": "cpu"}
    engines = {"voice": HUMMER, "brain": brain | {"context": 1 << 20, "replicas": "per_call"}}
    return written(tmp_path, calls=200, llm="brain", engines=engines)


def test_a_stack_too_large_for_this_machine_is_refused_with_the_sum_and_never_loaded(tmp_path):
    ended = run(too_large(tmp_path))
    pool = reported(tmp_path / "out").result["memory"]["this machine"]
    assert (ended.status, ended.result["verdict"], pool["fits"]) == (1, "does_not_fit", False)
    assert pool["parts_mb"]["brain KV cache"] == pytest.approx(200 * 2**20 * 131_072 / 1e6)
    assert (
        "brain KV cache 27487.79 + brain processes 2.40 + voice processes 0.01 = 27490.20 GB" in ended.stderr
    )


def test_a_plan_is_told_by_the_verdict_and_check_by_its_status(tmp_path):
    assert RunSpec(Experiment(load_scenario(too_large(tmp_path)))).play().result.verdict == "does_not_fit"
    assert run(too_large(tmp_path), "--check").status == 3


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells a process's own memory from shared files")
def test_replicas_of_unknown_size_are_refused_once_the_first_has_shown_it(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "usable_memory_mb", lambda: 5000)  # as a container's limit would make it
    ended = run(written(tmp_path, HUMMER | {"voice": "fat", "replicas": "per_call"}, calls=100))
    assert (ended.status, ended.result["verdict"]) == (1, "does_not_fit")
    assert 6000 < ended.result["memory"]["this machine"]["parts_mb"]["100 replicas of voice"] < 20_000


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("piper", {}),
        ("faster-whisper", {}),
        ("llama-cpp", {"context": 512, "sequences": 40}),
        (HUMMER["kind"], {}),
    ],
)
async def test_the_estimate_is_less_than_an_engine_really_takes(kind, settings):
    plan = ResolvedEngine(kind, kind, settings | {"device": "cpu"}).spec()
    async with plan.open(Duty()) as engine:
        real = psutil.Process(engine.pids()[0]).memory_info().rss / 1e6
    assert real / 10 < sum(plan.least_memory(Duty())[memory.HOST].values()) < real


def test_a_long_runs_samples_stay_few_and_keep_their_means_and_peaks():
    def sample(second):
        engine = ProcessSample(second % 7, 900 if second == 1234 else 100)
        return Sample(
            second, second % 3, None, 1, engine, {"voice": engine}, {"cuda:0": GpuSample(0.5, second)}
        )

    kept, seconds = [], range(1, 4 * MOST_KEPT + 1)
    for second in seconds:
        keep_sample(kept, sample(second))
        assert len(kept) <= MOST_KEPT and kept[-1].at == second
    assert {one.readings for one in kept} == {4}
    assert fmean(one.engines["voice"].cpu_cores for one in kept) == fmean(second % 7 for second in seconds)
    assert [one.at for one in kept if one.engines["voice"].memory_mb == 900] == [1236]
    assert (kept[0].steal, kept[0].gpus) == (None, {"cuda:0": GpuSample(0.5, 4)})


def test_a_run_keeps_no_object_for_each_turn_or_call():
    """Turns are counted in batches, so the two readings are a whole number of those apart."""
    settings = "load={concurrency: 4}", "turns=1282", "calls.order=listed", "turn_taking.stall_timeout=5s"
    settings += ("seed=770",)  # calls that another test has played would be kept, as a plan's are
    held, turns = {}, itertools.count(1)

    def count(_):
        if (ended := next(turns)) in (768, 1280):
            gc.collect()
            held[ended] = sys.getallocatedblocks()

    play(RunSetup.of(scenario(*settings)), observer=RunObserver(on_turn=count))
    assert held[1280] - held[768] < 512 / 2


def test_a_call_is_kept_only_once_it_has_been_asked_for_twice():
    first, second, third = (CallScripts(scenario("seed=771")).call(3) for _ in range(3))
    assert first == second and first is not second and second is third
