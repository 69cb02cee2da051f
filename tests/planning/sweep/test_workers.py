import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from agentsim.errors import CannotRun
from agentsim.planning import cluster
from agentsim.planning.experiment import Experiment
from agentsim.planning.inputs import Inputs
from agentsim.planning.run_spec import RunSpec
from agentsim.scenarios.loading import load_scenario
from tests.planning.sweep.sweeping import sweep
from tests.playing import AGENTSIM, EXAMPLE, scenario

LUCKY = (
    *("--set", "engines.voice.fixed={median: 80ms, p95: 300ms}", "--set", "load.total_calls=20"),
    *("--vary", "seed=1,2", "--vary", "concurrency=1,4"),
)
ENDLESS = "--set", "load.total_calls=null", "--vary", "turns=1,2,100000000"

PLUG_IN = """
from dataclasses import dataclass
from agentsim.plugin import Settings
from tests.engines.beeper import Beeper

@dataclass(frozen=True, kw_only=True)
class Weighted(Settings):
    paths = ("model",)
    model: str = ""

class Voice(Beeper):
    Settings = Weighted
"""


def test_two_workers_give_the_files_that_one_gives(example, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    sweep(example, one, *LUCKY)
    points = sweep(example, two, *LUCKY, workers=2).summary["points"]
    assert len({point["silence_ms"]["mean"] for point in points}) > 1
    for name in ("sweep.json", "sweep.csv"):
        assert (one / name).read_text() == (two / name).read_text()


@pytest.mark.slow
def test_an_interrupted_sweep_keeps_its_finished_points_and_leaves_no_process(example, out):
    command = [*AGENTSIM, "sweep", example, *ENDLESS, "--workers", "2", "--out", out]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, text=True, **options) as process:
        assert [process.stderr.readline()[:3] for _ in range(2)] == ["1/3", "2/3"]
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, len(workers), psutil.wait_procs(workers, timeout=30)[1]) == (130, 2, [])
    summary = json.loads((out / "sweep.json").read_text())
    assert summary["missing"] == [{"varied": {"turns": 100_000_000}, "problem": None}]
    assert len(list((out / "points").glob("*.json"))) == 2


@pytest.mark.slow
def test_measured_points_never_overlap_however_many_workers_are_asked_for(example, out):
    brief = "--set", "calls.dialogues=[{turns: [{caller: Hi, agent: Ok., duration: 100ms}]}]"
    real = "--set", "engines.voice={kind: 'tests.engines.beeper:Beeper'}"
    done = sweep(example, out, *brief, *real, "--vary", "seed=1,2", workers=2)
    first, second = (point["clock"] for point in done.summary["points"])
    assert first["monotonic_origin_s"] + first["ended_ms"] / 1000 < second["monotonic_origin_s"]
    assert "Measuring 2 points, one at a time, will take about" in done.stderr
    assert all((out / point["folder"] / "turns.jsonl").exists() for point in done.summary["points"])


def test_a_measured_point_depends_on_its_model_its_plug_in_and_its_threads(tmp_path, monkeypatch):
    source, weights = tmp_path / "weighted_voice.py", tmp_path / "weights.bin"
    source.write_text(PLUG_IN)
    weights.write_bytes(b"one")
    own = "  own: {kind: 'weighted_voice:Voice', model: weights.bin}\n"
    (tmp_path / "own.yaml").write_text(EXAMPLE.replace("tts: voice", "tts: own") + own)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def digest():
        return Inputs().digest(Experiment(load_scenario(tmp_path / "own.yaml")))

    seen = [digest()]
    assert digest() == seen[0]
    for change in (
        lambda: weights.write_bytes(b"other"),
        lambda: source.write_text(PLUG_IN + "# faster\n"),
        lambda: monkeypatch.setenv("OMP_NUM_THREADS", "77"),
    ):
        change()
        seen.append(digest())
    assert len(set(seen)) == 4


def test_a_worker_with_other_code_gives_no_result():
    with pytest.raises(CannotRun, match="other code"):
        cluster._play(RunSpec(Experiment(scenario())), 1.0, {}, code="another digest")


@pytest.mark.slow
def test_a_dask_cluster_without_the_clients_files_gives_the_same_results(example, record, tmp_path):
    import distributed

    class DeletesTheFiles(distributed.SchedulerPlugin):
        """Once the client has sent its work, and before any worker has it."""

        def __init__(self, folder):
            self.folder = folder

        def update_graph(self, scheduler, **_):
            for file in self.folder.glob("*.*"):
                file.unlink()

    record(3)
    here = sweep(example, tmp_path / "here", *LUCKY).summary
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"plugins": [DeletesTheFiles(tmp_path)]},
    ) as local:
        there = sweep(
            example, tmp_path / "there", *LUCKY, "--scheduler", local.scheduler_address, workers=None
        )
    assert not example.with_name("order.wav").exists()
    assert there.summary == here
