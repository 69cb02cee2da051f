"""A run that is judged at checkpoints, and goes on until it is decided."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

import agentsim
from agentsim.results.judge import judge
from agentsim.results.turn_series import TurnSeries
from agentsim.runtime.sequential import SequentialTest
from agentsim.runtime.setup import RunSetup
from tests.playing import EXAMPLE, play_setup, scenario
from tests.reports.saving import command

QUEUED = "engines.voice={kind: modelled, stage: tts, fixed: {median: 200ms, p95: 900ms}, slots: 1}"
LOADS = ["load={concurrency: 6}", "load={arrival_rate: 40/min, lines: 4}"]


def played(*settings, **test):
    setup = RunSetup.of(scenario(QUEUED, "warmup=10s", *settings))
    return play_setup(replace(setup, test=SequentialTest(**test)))


def scored(run):
    return sorted((turn.due, turn.call, turn.silence) for turn in run.turns if turn.scored)


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("first", ["turns=10", "duration=12s"])
def test_an_extended_run_is_the_run_of_that_fixed_length(load, first):
    limits = "slo={silence_p99: 20s, blocked_rate: 90%}"
    extended = played(load, first, limits, most_turns=300)
    fixed = played(load, "turns=300", limits)
    assert scored(extended) == scored(fixed) and len(scored(fixed)) == 300
    for key in ("scenario", "silence_ms", "breakdown_ms", "load", "lines", "clock"):
        assert extended.result[key] == fixed.result[key]


@pytest.mark.parametrize(("limit", "verdict", "turns"), [("20s", "pass", 160), ("100ms", "fail", 20)])
def test_it_ends_at_the_first_checkpoint_that_decides(limit, verdict, turns):
    run = played("load={concurrency: 1}", "turns=20", f"slo.silence_p95={limit}", most_turns=5000)
    assert (run.typed.verdict, run.typed.turns.scored, run.typed.stopped_early) == (verdict, turns, False)


def test_each_further_checkpoint_makes_a_pass_harder():
    settings = "load={concurrency: 1}", "turns=60", "engines.voice.fixed=1ms", "slo.silence_p95=5s"
    assert [played(*settings, most_turns=most).typed.turns.scored for most in (60, 1000)] == [60, 120]


def test_it_scores_for_no_longer_than_its_seconds():
    run = played(LOADS[0], "turns=10", "slo.silence_p99=20s", most_turns=5000, most_seconds=100)
    assert run.typed.clock.scored_until_ms - run.typed.clock.scored_from_ms == 100_000


def test_a_figure_that_sits_on_its_limit_is_given_up_on_only_where_that_is_allowed():
    at_the_limit = f"slo.silence_p50={played(LOADS[0], 'turns=1200').typed.silence_ms.p50 - 1}ms"
    runs = (
        played(LOADS[0], "turns=1200", at_the_limit, most_turns=1300, futile_after=turns)
        for turns in (1300, math.inf)
    )
    assert [run.typed.turns.scored for run in runs] == [1200, 1300]


def test_all_the_checkpoints_together_seldom_pass_a_limit_that_is_only_just_missed():
    test = SequentialTest(most_turns=3200)

    def passes(seed):
        silences, turns, none = np.random.default_rng(seed).random(3200), 100, np.empty(0)
        while turns:
            seen = silences[:turns]
            series = TurnSeries(np.arange(turns), seen, seen, None, none, none, none)
            [check] = judge({"silence_p95": 0.9499}, series, alpha=test.alpha_at_each(100)).values()
            if check.verdict != "inconclusive":
                return check.verdict == "pass"
            turns = test.next_checkpoint(turns, [check])
        return False

    assert sum(map(passes, range(100))) <= 5


def steady(folder, *lines):
    """Writes a scenario whose own 20 s hold too few turns to bound its p95."""
    text = EXAMPLE.replace("concurrency: 1, ramp: 0s, total_calls: 1", "concurrency: 2")
    (path := folder / "steady.yaml").write_text("\n".join([text.replace("warmup: 0s", ""), *lines]))
    return path


@pytest.mark.parametrize(
    ("slo", "verdict"), [("{silence_p95: 1s}", "pass"), ("{silence_p95: 700ms}", "fail"), ("{}", None)]
)
def test_a_prediction_goes_on_until_it_is_decided_and_replays_alike(tmp_path, slo, verdict):
    result = agentsim.run(steady(tmp_path, "duration: 20s", f"slo: {slo}"), out=tmp_path / "out")
    assert result["verdict"] == verdict and result["turns"]["scored"] < 300
    assert verdict == "fail" or None not in result["silence_bounds_ms"]["p95"].values()
    assert not [warning for warning in result["warnings"] if "Run " in warning["message"]]
    assert agentsim.run(tmp_path / "out" / "scenario.json") == result


@pytest.mark.parametrize(
    ("lines", "keys"),
    [
        (["turns: 7"], {}),
        (["duration: 20s", "extend_to: 0"], {}),
        ([], {"duration": "20s"}),
        (["extend_to: 500"], {"turns": 7}),
        (["duration: 20s"], {"changes": {"load.total_calls": 7}}),
    ],
)
def test_an_exact_length_is_kept_and_so_it_is_when_replayed(tmp_path, lines, keys):
    result = agentsim.run(steady(tmp_path, "slo: {silence_p95: 1s}", *lines), out=tmp_path / "out", **keys)
    assert (result["verdict"], result["likely_verdict"]) == ("inconclusive", "pass")
    assert result["turns"]["scored"] < 10
    assert "few_turns" in [warning["code"] for warning in result["warnings"]]
    assert agentsim.run(tmp_path / "out" / "scenario.json") == result


def test_a_prediction_that_nothing_decides_ends_at_its_cap(tmp_path):
    path = steady(tmp_path, "duration: 20s", "slo: {underrun_rate: 0%}")
    assert agentsim.load(path)._experiment.scenario.most_turns == 20_000
    result = agentsim.run(path, extend_to=150)
    assert (result["verdict"], result["turns"]["scored"]) == ("inconclusive", 150)


@pytest.mark.parametrize(
    ("limit", "verdict", "slow_is_longer"), [("2.2s", "pass", True), ("1.2s", "inconclusive", False)]
)
def test_only_an_end_that_can_decide_plays_on_and_the_range_replays_alike(
    tmp_path, limit, verdict, slow_is_longer
):
    costs = {"stage": "asr", "fixed": {"median": "100ms", "p95": "200ms"}, "source": "calibrated"}
    engine = {"describes": {}, "costs": costs, "fast": {"scale": 0.5}, "slow": {"scale": 6}}
    (profile := tmp_path / "box.json").write_text(
        json.dumps({"format": 1, "name": "box", "engines": {"hearing": engine}})
    )
    path = steady(tmp_path, "duration: 20s", f"slo: {{silence_p95: {limit}}}")
    result = agentsim.run(path, asr="hearing", profile=profile, out=tmp_path / "out")
    turns, ends = result["turns"]["scored"], result["ends"]
    assert (result["verdict"], result["likely_verdict"]) == (verdict, "pass")
    assert ends["fast"]["turns"] == turns < 300 and (ends["slow"]["turns"] > turns) == slow_is_longer
    again = agentsim.run(tmp_path / "out" / "scenario.json", profile=profile)
    assert all(again[key] == result[key] for key in ("verdict", "slo", "turns", "silence_bounds_ms"))


def test_each_point_of_a_sweep_goes_on_until_it_is_decided(tmp_path):
    path = steady(tmp_path, "duration: 20s", "slo: {silence_p95: 1s}")
    options = "--vary", "concurrency=1,3", "--workers", "1", "--json", "--out", tmp_path / "out"
    points = json.loads(command("sweep", path, *options).stdout)["points"]
    assert [point["verdict"] for point in points] == ["pass", "pass"]
