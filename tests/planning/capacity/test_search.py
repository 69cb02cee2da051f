import json
from dataclasses import replace

import pytest

from agentsim.errors import BadInput
from agentsim.planning.capacity.load_axis import LoadAxis, SearchOptions
from agentsim.planning.capacity.report import first_to_give_out
from agentsim.planning.capacity.search import CapacityPlanner, Machine
from agentsim.planning.capacity.sizing import Demand
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.runner import report
from agentsim.results.statistics import turns_needed
from tests.planning.asking import answered, planned
from tests.planning.lockstep import command, lockstep
from tests.playing import play
from tests.profiles.test_ranges import WIDE

SHORT = SearchOptions(turns=80)
BEEPER = "engines.voice={kind: 'tests.engines.beeper:Beeper'}"


def plan(*settings, demand=None, limits=SHORT, executor=None, price=None, out=None):
    return answered(CapacityPlanner([Machine(lockstep(*settings), price)], demand, limits), executor, out)


def codes(summary):
    return [warning["code"] for warning in summary["warnings"]]


@pytest.fixture(scope="module")
def seven():
    return plan(demand=Demand(busy_hour_calls=7200), price=2)


def test_the_answer_is_the_last_load_that_meets_the_slo(seven):
    assert (seven["max_calls"], seven["undecided"], seven["verdict"]) == (7, None, "pass")
    by_calls = {point["concurrency"]: point for point in seven["points"]}
    assert (by_calls[7]["verdict"], by_calls[7]["silence_ms"]["p95"]) == ("pass", 1000)
    assert (by_calls[8]["verdict"], by_calls[8]["finding"]) == ("fail", "missed")


def test_a_narrow_pass_that_another_seed_does_not_repeat_is_not_counted(monkeypatch):
    def slower_on_its_own_seed(executor, spec, **how):
        if not spec.experiment.scenario.seed:
            spec = replace(
                spec, experiment=spec.experiment.with_changes({"turn_taking.endpointing": "312ms"})
            )
        return play(executor, spec, **how)

    narrow, options, play = (
        "slo={silence_p50: 410ms}",
        SearchOptions(ceiling=1, turns=7),
        RunExecutor.play,
    )  # too few to screen out
    assert plan(narrow, limits=options)["max_calls"] == 1
    monkeypatch.setattr(RunExecutor, "play", slower_on_its_own_seed)
    assert plan(narrow, limits=options)["max_calls"] == 0


@pytest.mark.parametrize("end", ["middle", "fast"])
def test_no_more_calls_are_promised_than_any_end_of_a_range_holds(monkeypatch, end):
    def crowded_at_that_end(executor, spec, **how):
        if spec.experiment.end == end and spec.experiment.scenario.load.concurrency > 3:
            spec = replace(spec, experiment=spec.experiment.with_changes({"turn_taking.endpointing": "3s"}))
        return play(executor, spec, **how)

    play, experiment = (
        RunExecutor.play,
        Experiment(lockstep("asr=hearing", "tts=speaking", "slo.silence_p95=2s").scenario, WIDE),
    )
    monkeypatch.setattr(RunExecutor, "play", crowded_at_that_end)
    summary = answered(CapacityPlanner([Machine(experiment)], None, SearchOptions(ceiling=6, turns=80)))
    (machine,) = summary["machines"]
    assert (summary["max_calls"], summary["gives_out"]["calls"]) == (3, 4)
    assert 3 == machine["max_calls_range"][0] <= summary["likely_calls"] <= machine["max_calls_range"][1]


def test_it_says_what_gives_out(seven):
    assert seven["gives_out"] == {
        "calls": 8,
        "slo": ["silence_p95"],
        "engine": "voice",
        "resource": "its cpu",
        "sentence": "At 8 calls 95% of turns are answered within 1.10 s (limit 1.00 s). First to give out: "
        "the cpu, used most by voice.",
    }


def test_one_engines_slots_are_never_said_to_be_used_by_another():
    result = play("engines.voice.slots=2").typed
    assert (result.saturation.resource, result.saturation.engine) == ("voice's 2 slots", "voice")
    assert result.saturation.resource_kind == "slots"
    sentence = first_to_give_out(replace(result, bottleneck="ear"))
    assert sentence.endswith("First to give out: ear, to which the load adds the most time.")


def test_a_hopeless_run_ends_at_its_first_checkpoint():
    missed = [point for point in plan(limits=SearchOptions())["points"] if point["finding"] == "missed"]
    assert missed and all(point["turns"]["scored"] == 150 for point in missed)


def test_a_busy_hours_answer_gives_what_callers_hear_when_they_come_at_random():
    demand = Demand(busy_hour_calls=7200, spares=0)
    said = planned(CapacityPlanner([Machine(lockstep())], demand, SHORT))
    assert "arrival_rate" in said.busy_hour_run.scenario["load"] and said.busy_hour_run.verdict == "pass"
    assert f"hold {round(7200 / said.sizing.machines):,} calls an hour within" in said.answer


def test_the_fleet_is_sized_from_the_calls_as_they_ran(seven):
    # A call is 2 s of the caller, 1 s of silence, 1 s of reply and 1 s of thought.
    sizing = seven["sizing"]
    assert (sizing["busy_hour"]["call_ms"], sizing["lines"], sizing["machines"]) == (5000, 18, 2)
    assert sizing["cost_per_audio_hour"] == pytest.approx(60 * 5 * sizing["cost_per_call_minute"], rel=1e-4)


@pytest.mark.parametrize(
    ("setting", "speaking"),
    [
        ("turn_taking.greeting=It left on Monday.", 2 / (4.4 + 2.1)),
        ("turn_taking.barge_in={share: 100%, after: 200ms, detection: 100ms}", 0.3 / 2.6),
    ],
)
def test_an_hour_of_audio_is_an_hour_that_callers_heard(setting, speaking):
    sizing = plan(setting, limits=SearchOptions(ceiling=1, turns=80), price=1)["sizing"]
    assert 1 / sizing["cost_per_audio_hour"] == pytest.approx(speaking, rel=0.005)


def test_a_limit_on_blocked_calls_is_no_limit_on_the_engines():
    summary = plan("slo.blocked_rate=1%")
    assert (summary["max_calls"], codes(summary)) == (7, ["blocked_rate_unused"])
    assert list(summary["points"][0]["slo"]) == ["silence_p95"]


def test_an_underrun_rate_met_by_replies_that_cannot_underrun_is_warned_of():
    assert "single_chunk" in codes(plan("slo.underrun_rate=20%"))


def test_an_slo_that_one_call_misses_gives_no_calls_and_no_fleet():
    summary = plan("slo.silence_p95=350ms", demand=Demand(target_calls=10))
    assert (summary["max_calls"], summary["undecided"], summary["sizing"]) == (0, None, None)
    assert summary["verdict"] == "fail"
    assert "longest part of the slow turns is endpointing" in summary["gives_out"]["sentence"]


def test_memory_can_give_out_first():
    summary = plan("engines.voice.memory_per_request=3GB")
    assert (summary["max_calls"], summary["gives_out"]["resource"]) == (3, "memory")


def test_an_slo_that_never_fails_gives_at_least_the_ceiling():
    summary = plan("engines.voice.device=null", limits=SearchOptions(ceiling=20, turns=80))
    assert (summary["max_calls"], summary["undecided"]) == (20, {"from": 21, "to": None})
    assert "at least 20 calls" in summary["answer"]


def test_runs_too_short_to_bound_an_underrun_rate_claim_nothing():
    summary = plan("slo.underrun_rate=1%")
    assert (summary["max_calls"], summary["likely_calls"]) == (0, 7)
    assert (summary["undecided"], summary["verdict"]) == ({"from": 1, "to": 7}, "inconclusive")
    assert "few_turns" in codes(summary)


def test_a_load_that_drops_its_turns_does_not_pass_on_underruns_alone():
    assert plan("slo={underrun_rate: 20%}", "turn_taking.timeout=850ms")["max_calls"] == 5


def test_arrivals_give_way_to_lines_and_say_so():
    summary = plan("load.arrival_rate=1/s")
    assert (summary["max_calls"], codes(summary)) == (7, ["load_replaced"])


def test_lines_that_pass_only_by_throttling_themselves_are_not_counted():
    # A call that never waits takes 6.3 s, of which the core works for 2.
    summary = plan("slo.silence_p95=20s", "turn_taking.timeout=30s", "engines.voice.fixed=2s")
    assert (summary["max_calls"], summary["undecided"], summary["verdict"]) == (3, None, "fail")
    assert summary["gives_out"]["sentence"].startswith("Beyond 3 calls the machine does not keep up.")
    assert "throttled" in codes(summary)


def test_an_llm_that_batches_is_not_full_just_because_it_is_always_busy():
    brain = "engines.brain={kind: modelled, stage: llm, per_token: 200ms, device: gpu, slots: 64}"
    roomy = (
        "devices.gpu={kind: gpu}",
        "engines.voice.device=null",
        "slo.silence_p95=3s",
        "load={concurrency: 4}",
    )
    summary = plan(
        brain,
        "engines.brain.batch={64: 1.1}",
        "llm=brain",
        *roomy,
        limits=SearchOptions(ceiling=20, turns=200),
    )
    assert (summary["max_calls"], summary["gives_out"]) == (20, None)
    assert next(one for one in summary["points"] if one["concurrency"] == 20)["saturation"]["calls"] < 20


def test_measured_and_predicted_runs_warm_up_alike():
    long_call = "calls.dialogues=[{turns: [{caller: Hi, agent: Yes., duration: 40s}]}]", "warmup=1s"
    experiments = [
        LoadAxis.of_lines(lockstep(*long_call, *real), SearchOptions()).under(4) for real in ([], [BEEPER])
    ]
    assert experiments[0].scenario.scored_from == experiments[1].scenario.scored_from > 40


def test_ctrl_c_keeps_the_runs_that_had_ended():
    def interrupt(line):
        if line.startswith("7 calls: met"):
            executor.interrupted.set()

    summary = plan(
        "load.concurrency=7", limits=SearchOptions(), executor=(executor := RunExecutor(say=interrupt))
    )
    assert (summary["interrupted"], summary["max_calls"], summary["likely_calls"]) == (True, 0, 7)
    assert "about 7 calls within the SLO, but in too few turns to be sure" in summary["answer"]


def test_a_spent_budget_gives_an_open_answer():
    summary = plan(executor=RunExecutor(Budget(0)))
    assert (summary["max_calls"], summary["undecided"]) == (0, {"from": 1, "to": None})
    assert codes(summary) == ["budget_spent"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("slo={}", "slo: is missing"),
        ("slo={blocked_rate: 1%}", "no limit on silence"),
        ("slo.underrun_rate=0%", "no run can show"),
    ],
)
def test_an_slo_that_cannot_be_searched_is_refused(setting, message):
    with pytest.raises(BadInput, match=message):
        plan(setting)


def test_a_measured_search_is_foreseen_and_its_runs_are_long_enough_to_pass():
    experiment, said = lockstep(BEEPER, "slo.underrun_rate=1%"), []
    CapacityPlanner([Machine(experiment)]).prepare(RunExecutor(Budget(300), said.append))
    assert "It stops after 5 min" in said[0]
    test = (spec := LoadAxis.of_lines(experiment, SearchOptions()).long_run(4)).test
    assert test.most_turns >= turns_needed(0.99, test.alpha_at_each(spec.experiment.scenario.turns))


@pytest.mark.slow
def test_a_measured_search_takes_one_baseline_and_keeps_each_run(tmp_path):
    # The beeper takes 15 ms at the least, so no load can meet this however quick the machine.
    quick = [
        "calls.dialogues=[{turns: [{caller: Hi, agent: Yes okay., duration: 10ms}]}]",
        "calls.think_time=0s",
    ]
    quick += ["turn_taking.endpointing=0s", "warmup=0s", "load.concurrency=2", "slo.silence_p95=10ms"]
    summary = plan(BEEPER, *quick, out=tmp_path)
    assert (summary["basis"], summary["max_calls"], summary["undecided"]) == ("measured", 0, None)
    assert [point["scenario"]["baseline"] for point in summary["points"]] == [False, True]
    assert all(point["engines"]["voice"]["slowdown"] for point in summary["points"])
    assert len(list(tmp_path.glob("runs/*/turns.jsonl"))) == 2


def test_profiles_stand_side_by_side_each_at_its_own_price(tmp_path):
    for name, cost in (("slow", "300ms"), ("quick", "200ms")):
        costs = {"stage": "tts", "fixed": cost, "device": "cpu"}
        profile = {"format": 1, "name": name, "engines": {"say": {"describes": {}, "costs": costs}}}
        profile["devices"] = {"cpu": {"kind": "cpu", "cores": 1}}
        (tmp_path / f"{name}.json").write_text(json.dumps(profile))
    profiles = ["--profile", str(tmp_path / "slow.json"), "--profile", str(tmp_path / "quick.json")]
    flags = ["--tts", "say", "--price", "1,3", "--target-calls", "12", "--turns", "80", "--json", "--check"]
    done = command(tmp_path, "capacity", *profiles, *flags)
    assert done.exit_code == 3, done.exception
    summary = json.loads(done.stdout)
    assert [(one["max_calls"], one["sizing"]["cost_per_hour"]) for one in summary["machines"]] == [
        (2, 7),
        (3, 15),
    ]
    assert summary["answer"] == (
        "Carrying 12 calls at once takes 7 slow machines, 1 of them spare, at $7.00 an hour. "
        "Each is predicted to hold 2 calls within the SLO."
    )
    assert json.loads((tmp_path / "out" / "capacity.json").read_text()) == summary
    assert "the silence is the server" in (tmp_path / "out" / "report.md").read_text()


def test_a_machine_does_not_win_outright_over_one_that_is_undecided():
    sure, doubted = Machine(lockstep(), own_name="A"), Machine(lockstep("slo.underrun_rate=1%"), own_name="B")
    assert answered(CapacityPlanner([sure, doubted], options=SHORT))["answer"].endswith(
        "though B may hold as many."
    )


def test_the_busy_hour_is_sized_for_the_slos_blocked_rate(tmp_path):
    flags = "--turns 80 --ceiling 4 --busy-hour-calls 3600 --call-length 10s --set slo.blocked_rate=5% --json"
    assert (
        json.loads(command(tmp_path, "capacity", *flags.split()).stdout)["sizing"]["lines"] == 15
    )  # 18 at 1%


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--price 0,45", "a point for decimals"),
        ("--price nan", "cannot read"),
        ("--budget 0s", "--budget: must be more than zero"),
        ("--target-calls 5 --busy-hour-calls 5", "give one of them"),
        ("--blocking 2%", "add --busy-hour-calls"),
        ("--busy-hour-calls 5 --blocking 0", "use a share"),
        ("--busy-hour-calls 5 --call-length 3", "has no unit"),
        ("--busy-hour-calls 5 --call-length 9h", "turns, over the limit"),
        ("--busy-hour-calls 999999999 --call-length 1h", "over the limit"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(tmp_path, arguments, message):
    error = command(tmp_path, "capacity", *arguments.split()).exception
    assert isinstance(error, BadInput)
    assert message in str(error)
    assert not (tmp_path / "out").exists()


def test_the_ceiling_of_a_search_is_not_given_as_the_most_that_a_machine_holds():
    found = planned(CapacityPlanner([Machine(lockstep())], None, SearchOptions(ceiling=1, turns=80)))
    ranged = replace(found.machines[0], max_calls_range=(10, 30), likely_calls=30)
    for ceiling, most in ((30, "30+"), (99, "30")):
        details = report(replace(found, machines=[ranged], ceiling=ceiling)).details
        assert f"fast end of its range it would hold {most}." in str([*details])


@pytest.mark.slow
def test_longer_calls_are_played_with_their_history():
    brain = "engines.brain={kind: modelled, stage: llm, per_prompt_token: 2ms, prefix_cache: none}"
    short, long = (
        plan(brain, "llm=brain", demand=Demand(busy_hour_calls=900, call_seconds=seconds))
        for seconds in (None, 100)
    )
    assert (short["assumed"]["turns_per_call"], long["assumed"]["turns_per_call"]) == (1, 18)
    assert long["max_calls"] < short["max_calls"]
    assert long["sizing"] is None or long["sizing"]["busy_hour"]["call_ms"] == 100_000


@pytest.mark.slow
def test_a_change_is_named_only_where_it_would_cut_the_fleet():
    greeted = plan("turn_taking.greeting=Hello there.", "load.ramp=5s", demand=Demand(40))
    assert greeted["improvement"]["words"] == "a cache of the greeting and the filler"
    cached = greeted["improvement"]["option"].removeprefix("--set ")
    helped = plan("turn_taking.greeting=Hello there.", "load.ramp=5s", cached, demand=Demand(40))
    assert helped["sizing"]["machines"] < greeted["sizing"]["machines"]
    assert helped["improvement"] is None
