"""Runs that are lengthened until they are decided."""

import json

import pytest

from agentsim.planning.executor import RunExecutor
from agentsim.planning.run_spec import RunSpec
from agentsim.runtime.sequential import SequentialTest
from tests.planning.lockstep import command, lockstep

BEEPER = "engines.voice={kind: 'tests.engines.beeper:Beeper'}"


def decided(*settings, most_turns=100_000):
    return RunExecutor().play(RunSpec(lockstep(*settings), test=SequentialTest(most_turns))).result


@pytest.mark.parametrize(
    ("name", "more"), [("run", []), ("compare", []), ("recommend", []), ("sweep", ["--vary", "seed=1"])]
)
def test_a_run_too_short_to_pass_is_lengthened_until_it_does(tmp_path, name, more):
    def verdict(folder, *flags):
        folder.mkdir()
        return json.loads(command(folder, name, "--turns", "20", "--json", *more, *flags).stdout)["verdict"]

    assert (verdict(tmp_path / "a"), verdict(tmp_path / "b", "--until-decided")) == ("inconclusive", "pass")


def test_capacity_lifts_its_longest_run(tmp_path):
    done = command(tmp_path, "capacity", "--turns", "20", "--until-decided", "--json")
    assert [json.loads(done.stdout)[key] for key in ("max_calls", "undecided")] == [7, None]


@pytest.mark.parametrize(
    "load", ["{concurrency: 2, total_calls: 10}", "{bursts: {calls: 2, idle: 5s, count: 3}}"]
)
def test_a_load_that_ends_by_itself_gets_more_calls(load):
    assert decided(f"load={load}").verdict == "pass"


def test_a_run_is_lengthened_no_further_than_its_cap():
    result = decided("turns=20", "slo.underrun_rate=0.1%", most_turns=300)
    assert (result.verdict, result.turns.scored) == ("inconclusive", 300)


def test_a_timetable_is_played_once():
    assert decided("load={arrivals: [0s, 5s]}").turns.scored == 2


def test_a_run_that_ends_undecided_is_not_judged_again_as_if_it_had_been_looked_at_once():
    assert [decided(f"turns={first}", most_turns=60).verdict for first in (60, 15)] == [
        "pass",
        "inconclusive",
    ]


def test_the_saved_scenario_has_the_length_that_was_played(tmp_path):
    scored = json.loads(command(tmp_path, "run", "--turns", "20", "--until-decided", "--json").stdout)[
        "turns"
    ]
    assert json.loads((tmp_path / "out" / "scenario.json").read_text())["turns"] == scored["scored"] > 20


@pytest.mark.parametrize(
    ("setting", "message"), [(BEEPER, "only predictions"), ("slo={}", "no SLO to decide")]
)
def test_until_decided_is_refused_where_it_could_do_nothing(tmp_path, setting, message):
    assert message in str(command(tmp_path, "run", "--set", setting, "--until-decided").exception)
    assert not (tmp_path / "out").exists()
