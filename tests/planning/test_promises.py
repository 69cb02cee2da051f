"""Whatever a plan promises passes a long run on another seed."""

import json
import re
import shlex
from pathlib import Path
from random import Random

import pytest
from typer.testing import CliRunner

from agentsim.cli.app import app
from agentsim.planning.capacity.load_axis import SearchOptions
from agentsim.planning.capacity.search import CapacityPlanner, Machine
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.experiment import Experiment
from agentsim.planning.recommend.planner import RecommendOptions, RecommendPlanner
from agentsim.scenarios.loading import load_scenario
from tests.planning.asking import planned, result_of
from tests.planning.lockstep import command, lockstep

LONG_RUN = {"seed": 4321, "turns": 8000, "baseline": False}
SLOW = pytest.mark.slow


def drawn(seed):
    """A voice on a few cores, with callers from regular to erratic and a limit from tight to loose."""
    random = Random(seed)
    cost = random.randint(250, 700)
    return lockstep(
        f"seed={seed}",
        "load={concurrency: 9}",
        f"devices.cpu.cores={random.randint(3, 5)}",
        f"engines.voice={{kind: modelled, stage: tts, fixed: {cost}ms, slots: 1, device: cpu}}",
        f"engines.voice.jitter={random.choice([3, 10, 30])}%",
        f"calls.think_time={random.choice(['600ms', '{median: 1s, p95: 3s}'])}",
        f"slo.silence_p95={300 + round(cost * random.choice([2, 3, 6]))}ms",
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_capacity_and_its_fleet_hold(seed):
    experiment = drawn(seed)
    planner = CapacityPlanner(
        [Machine(experiment)], Demand(busy_hour_calls=9000, spares=0), SearchOptions(turns=1500)
    )
    plan = planned(planner)
    lines = result_of(experiment.with_changes(LONG_RUN | {"load.concurrency": plan.max_calls}))
    assert lines.verdict == "pass"
    assert plan.max_calls <= 1.05 * lines.saturation.calls  # which the search's short runs give only so well
    share = {"arrival_rate": f"{9000 / plan.sizing.machines}/h"}
    assert result_of(experiment.with_changes(LONG_RUN | {"load": share})).verdict == "pass"
    doubled = {"arrival_rate": f"{2 * 9000 / plan.sizing.machines}/h"}
    assert result_of(experiment.with_changes(LONG_RUN | {"load": doubled})).verdict == "fail"


@pytest.mark.parametrize("seed", [10, *(pytest.param(seed, marks=SLOW) for seed in (11, 12, 13))])
def test_a_plan_agrees_with_itself_and_its_next_command_passes(tmp_path, monkeypatch, seed):
    random, file = Random(seed), tmp_path / "line.json"
    file.write_text(json.dumps(drawn(seed).scenario.resolved()))
    demand = random.choice(["--target-calls", "--busy-hour-calls"]), str(random.randint(1, 3000))
    monkeypatch.chdir(tmp_path)
    words = command(Path(), "capacity", *demand, "--turns", "400", "--price", "1", scenario=file).stdout
    plan = json.loads(Path("out/capacity.json").read_text())
    likely, safe = plan["likely_sizing"], plan["sizing"]
    assert likely["machines"] <= safe["machines"] <= safe["lines"] + safe["spares"]
    (row,) = (line.split() for line in words.splitlines() if line.startswith("the model"))
    counts = plan["likely_calls"], plan["max_calls"], likely["machines"], safe["machines"]
    assert row[2:6] == [f"{count:,}" for count in counts]
    assert f"takes {likely['machines']:,} machines" in plan["answer"]
    assert f"at ${safe['machines']:,}.00 an hour" in plan["answer"]
    assert len(words.split()) <= 280
    _, verb, scenario, *options = shlex.split(re.search("agentsim .*", words)[0])
    ran = CliRunner().invoke(app, [verb, scenario, *options, "--json"])
    assert ran.exit_code == 0, ran.output
    assert (int(options[1]), json.loads(ran.stdout)["verdict"]) == (plan["max_calls"], "pass")


@pytest.mark.parametrize("seed", [4, *(pytest.param(seed, marks=SLOW) for seed in (5, 6))])
def test_a_recommendation_holds(tmp_path, seed):
    assert (
        planned(RecommendPlanner([Machine(drawn(seed))], RecommendOptions()), out=tmp_path).verdict == "pass"
    )
    assert (
        result_of(Experiment(load_scenario(tmp_path / "scenario.yaml")).with_changes(LONG_RUN)).verdict
        == "pass"
    )


@pytest.mark.slow
def test_a_recommended_fleet_holds(tmp_path):
    brief = RecommendOptions(demand=Demand(40, spares=0), own_length=True)
    experiment = drawn(8).with_changes({"turns": 400})
    fleet = planned(RecommendPlanner([Machine(experiment)], brief), out=tmp_path).fleets[0]
    share = LONG_RUN | {"load.concurrency": -(-40 // fleet.machines)}
    assert (
        result_of(Experiment(load_scenario(tmp_path / "scenario.yaml")).with_changes(share)).verdict == "pass"
    )
