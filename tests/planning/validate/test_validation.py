"""The machine here is modelled too, so the truth that validation should find is known."""

import json
import signal
import sys

import pytest

from agentsim.planning.executor import RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.run_spec import RunSpec
from agentsim.planning.runner import report, run_plan
from agentsim.planning.validate.result import compare, validation_of
from agentsim.planning.validate.search import ValidationPlanner, predict
from agentsim.profiles.schema import Profile
from agentsim.records.files import to_plain
from tests.playing import scenario

ENGINE = {
    "describes": {"kind": "tests.engines.beeper:Beeper"},
    "costs": {"stage": "tts", "fixed": "500ms"},
    "fast": {"scale": 0.8},
    "slow": {"scale": 1.2},
}
PROFILE = Profile.model_validate({"format": 1, "name": "box", "engines": {"speaking": ENGINE}})


def point_measured_at(real_cost, turns=30):
    calls = "asr=none", "llm=none", f"load.total_calls={turns}"
    point, machine = (
        Experiment(scenario(*calls, "tts=speaking"), PROFILE),
        scenario(*calls, f"tts={real_cost}"),
    )
    run = RunSpec(Experiment(machine), keeps_turns=True).play()
    return compare(point.scenario, predict(RunExecutor(), point), [run])


def test_each_measured_median_is_set_against_its_predicted_interval():
    validation = validation_of("box", [point_measured_at("550ms"), point_measured_at("700ms")])
    near, far = (point.silence_ms["p50"] for point in validation.points)
    assert (near.predicted, near.low, near.high) == (800, 700, 900)
    assert [(median.measured, median.inside) for median in (near, far)] == [(850, True), (1000, False)]
    assert validation.worst_absolute_error["p50"] == pytest.approx(0.2)
    assert report(validation).headline.startswith("1 of 2 measured medians are inside")


def test_a_run_too_short_for_an_interval_is_not_counted_as_inside():
    validation = validation_of("box", [point_measured_at("500ms", turns=2)])
    assert (validation.points[0].silence_ms["p50"].inside, validation.medians_inside) == (None, 0)
    assert "too few turns" in report(validation).headline


def test_each_draw_of_a_prediction_has_other_luck():
    costs = {"stage": "tts", "fixed": {"median": "500ms", "p95": "900ms"}}
    lucky = Profile.model_validate(
        {"format": 1, "name": "box", "engines": {"speaking": ENGINE | {"costs": costs}}}
    )
    draws = predict(RunExecutor(), Experiment(scenario("tts=speaking"), lucky))
    assert len({draw.result.silence_ms.p50 for draw in draws}) == 20


def validated(out, say, *voices, settings=()):
    points = [Experiment(scenario(f"tts={voice}", *settings), PROFILE) for voice in voices]
    run_plan(ValidationPlanner(points, repeats=2), RunExecutor(say=say), out, overwrite=True)
    return json.loads((out / "validation.json").read_text())


def test_repeats_are_interleaved(tmp_path):
    said = []
    saved = validated(tmp_path, said.append, "100ms", "200ms")
    assert [line.replace(", 1 call, run", "") for line in said[-4:]] == [
        f"{delay} {repeat} of 2" for repeat in (1, 2) for delay in ("100ms", "200ms")
    ]
    assert [len(point["measured"]) for point in saved["points"]] == [2, 2]


def test_ctrl_c_keeps_the_runs_that_had_finished(tmp_path):
    def say(line):
        if line == "100ms, 1 call, run 2 of 2":
            signal.raise_signal(signal.SIGINT)

    saved = validated(tmp_path, say, "100ms", "200ms")
    assert saved["interrupted"]
    assert [len(point["measured"]) for point in saved["points"]][1] == 1


def test_each_measured_run_has_a_folder_that_overwrite_clears(tmp_path):
    real = "engines.speaking={kind: 'tests.engines.beeper:Beeper'}"
    brief = "calls.dialogues=[{turns: [{caller: Hi, agent: Ok., duration: 100ms}]}]"
    validated(tmp_path, lambda line: None, "speaking", settings=(real, brief))
    assert [file.parent.name for file in sorted(tmp_path.glob("*/result.json"))] == [
        "point-1-run-1",
        "point-1-run-2",
    ]
    validated(tmp_path, lambda line: None, "100ms")
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_a_validation_that_is_killed_goes_on_from_its_finished_runs(tmp_path):
    def dying(line):
        if line.endswith("run 2 of 2"):
            sys.exit(9)

    planner, said = ValidationPlanner([Experiment(scenario("tts=100ms"), PROFILE)], repeats=2), []
    with pytest.raises(SystemExit):
        run_plan(planner, RunExecutor(say=dying), tmp_path)
    resumed = run_plan(planner, RunExecutor(say=said.append), tmp_path).plan
    assert said[1:] == ["Reusing 21 runs; the rest follow.", "100ms, 1 call, run 2 of 2"]
    assert to_plain(resumed) == to_plain(run_plan(planner, RunExecutor(), saving=False).plan)
