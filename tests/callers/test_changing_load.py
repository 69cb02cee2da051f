import json
from collections import Counter

import numpy as np
import pytest

from agentsim.errors import BadInput
from agentsim.scenarios.loading import Override, with_changes
from agentsim.scenarios.loads.schema import Load
from agentsim.scenarios.schema import expected_calls, expected_seconds
from tests.playing import EXAMPLE, play, scenario

OPEN = "load.total_calls=null"
AT_ONCE = "warmup=0s"
CALL = 5.388  # how long the example's call lasts

LOADS = {
    "concurrency": ["load.concurrency=2", "load.scale=1.5", "duration=20s"],
    "arrival_rate": ["load.arrival_rate=30/min", "load.lines=2", "load.scale=2", "duration=20s"],
    "steps": ["load.steps=[{duration: 9s, concurrency: 1}, {duration: 9s, concurrency: 2}]", "load.scale=2"],
    "rates": ["load.steps=[{duration: 9s, arrival_rate: 0/s}, {duration: 9s, arrival_rate: 1/s}]"],
    "bursts": ["load.bursts={calls: 2, idle: 1min, within: 1s, count: 2}", "load.lines=1"],
    "counts": ["load.counts={calls: [1, 3, 2], interval: 1min, start: '23:58', busiest: 2min}"],
    "arrivals": ["load.arrivals=[3s, 0s]", "load.scale=2.5"],
}


def steps(*levels, key="concurrency"):
    return f"load.steps={json.dumps([{'duration': f'{seconds}s', key: level} for seconds, level in levels])}"


def starts(played):
    return sorted((round(turn.spoke, 3), turn.call) for turn in played.turns)


def planned(*settings):
    loaded = scenario(OPEN, AT_ONCE, *settings)
    return loaded.load.traffic.arrivals(loaded.seed, loaded.scored_from)


def test_a_step_up_opens_its_lines_over_the_ramp_and_a_step_down_lets_calls_finish():
    played = play(OPEN, AT_ONCE, "load.ramp=2s", "load.exact_gaps=true", steps((10, 1), (4, 3), (11, 1)))
    assert starts(played) == [(0, 0), (5.988, 3), (10, 1), (11, 2), (11.976, 6), (17.964, 9)]
    assert [step["turns"] for step in played.result["over_time"]["steps"]] == [2, 3, 1]


def test_the_warm_up_has_the_first_step_s_load_and_comes_before_it():
    played = play(OPEN, "warmup=7s", steps((5, 1), (5, 2)))
    assert (12, 1) in starts(played)
    assert played.result["clock"]["scored_until_ms"] == 17_000


def test_total_calls_is_shared_among_the_lines_of_steps():
    assert play("load.total_calls=5", steps((100, 1), (10, 9))).result["load"]["calls_started"] == 5


def test_each_step_of_arrivals_has_its_own_rate():
    rates = steps((1000, "1/s"), (500, "0/s"), (1000, "4/s"), (1, "0/s"), key="arrival_rate")
    counts, _ = np.histogram([moment for _, moment in planned(rates)], [0, 1000, 1500, 2500, 9999])
    assert counts == pytest.approx([1000, 0, 4000, 0], rel=0.08)


def test_each_interval_gets_exactly_its_count_and_fractions_carry_over():
    counts = "load.counts={calls: [4, 0, 10, 0], interval: 1min}"
    assert Counter(moment // 60 for _, moment in planned(counts)) == {0: 4, 2: 10}
    halves = planned("load.counts={calls: [1, 1, 1, 1, 0], interval: 1min}", "load.scale=0.5")
    assert [moment // 60 for _, moment in halves] == [0, 2]


def test_listed_calls_start_when_listed_and_play_the_listed_dialogue():
    dialogues = [{"turns": [{"caller": words, "agent": "Yes."}]} for words in ("Late?", "Early?")]
    listed = OPEN, "load.arrivals=[30s, 2s]", "calls.order=listed", f"calls.dialogues={json.dumps(dialogues)}"
    assert [(turn.spoke, turn.caller_text) for turn in play(*listed).turns] == [(2, "Early?"), (30, "Late?")]
    assert Counter(turn.caller_text for turn in play(*listed, "load.scale=3").turns)["Late?"] == 3


@pytest.mark.parametrize("scale", [0.25, 1, 2.5, 5])
def test_scaled_traffic_keeps_the_shape_of_the_day_and_copies_do_not_land_together(scale):
    times = [*range(0, 7200, 120), *range(7200, 10_800, 15), *range(10_800, 18_000, 120)]
    calls = list(planned(f"load.arrivals={json.dumps([f'{one}s' for one in times])}", f"load.scale={scale}"))
    assert len(calls) == len({moment for _, moment in calls}) == len(dict(calls)) == 360 * scale
    assert all(abs(moment - times[number % 360]) <= 300 for number, moment in calls)
    assert sum(7200 <= moment < 10_800 for _, moment in calls) == pytest.approx(240 * scale, rel=0.05)


def test_turns_that_begin_before_the_first_reply_after_idle_time_are_cold():
    dialogue = [{"turns": [{"caller": "Hi.", "agent": "Hello.", "duration": "2s"}] * 2}]
    played = play(
        OPEN, "load.bursts={calls: 2, idle: 30d, count: 3}", f"calls.dialogues={json.dumps(dialogue)}"
    )
    assert sorted((turn.call, turn.turn) for turn in played.turns if turn.cold) == [
        (n, 0) for n in (2, 3, 4, 5)
    ]
    assert [played.result["cold"][group]["turns"] for group in ("cold", "warm")] == [4, 8]


def test_a_burst_comes_an_idle_time_after_the_last_call_ended():
    played = play(OPEN, "load.bursts={calls: 1, idle: 10s, count: 2}")
    assert [(turn.spoke, turn.cold) for turn in played.turns] == [
        (0, False),
        (pytest.approx(CALL + 10), True),
    ]


def test_a_pause_shorter_than_cold_after_leaves_turns_warm():
    played = play(OPEN, "load.arrivals=[0s, 20s, 60s]", "load.cold_after=30s")
    assert [turn.cold for turn in played.turns] == [False, False, True]


def test_a_call_that_finds_every_line_busy_is_blocked_and_counted():
    played = play(OPEN, "load.arrivals=[0s, 1s, 2s, 6s]", "load.lines=2")
    assert [turn.call for turn in played.turns] == [0, 1, 3]
    assert played.result["lines"] == {"limit": 2, "offered": 4, "blocked": 1, "blocked_rate": 0.25}
    assert sum(window["blocked"] for window in played.result["over_time"]["windows"]) == 1
    assert "1 of 4 calls found every line busy" in played.warnings["blocked_calls"]


@pytest.mark.parametrize(("lines", "erlangs"), [(5, 6), pytest.param(1, 1, marks=pytest.mark.slow)])
def test_the_share_of_blocked_calls_is_erlang_b(lines, erlangs):
    erlang_b = 1.0
    for line in range(1, lines + 1):
        erlang_b = erlangs * erlang_b / (line + erlangs * erlang_b)
    rate = erlangs / CALL
    load = f"load.arrival_rate={rate}/s", f"load.lines={lines}", f"duration={2000 / rate}s", "warmup=30s"
    result = play(OPEN, *load).result
    assert result["lines"]["blocked_rate"] == pytest.approx(erlang_b, abs=0.03)
    assert result["load"]["mean_calls"] == pytest.approx(erlangs * (1 - erlang_b), rel=0.05)


@pytest.mark.parametrize("kind", LOADS)
def test_the_resolved_scenario_plays_the_same_calls(kind):
    resolved = scenario(OPEN, *LOADS[kind]).resolved()
    assert starts(play(text=json.dumps(resolved))) == starts(play(OPEN, *LOADS[kind])) != []


@pytest.mark.parametrize("kind", LOADS)
def test_concurrency_replaces_any_other_load_whole(kind):
    changed = with_changes(scenario(OPEN, *LOADS[kind]), [Override.parse("load.concurrency=7")])
    assert changed.resolved()["load"] == {"concurrency": 7, "ramp": "0s"}


@pytest.mark.parametrize(
    ("settings", "calls", "seconds"),
    [
        (LOADS["concurrency"], 3, 20),
        (LOADS["arrival_rate"], 2, 20),
        (LOADS["steps"], 4, 18),
        (LOADS["bursts"], 1, 75.5),
        (["load.arrivals=[0s, 1s, 100s]"], 3, 106.8),
        ([steps((60, "1/h"), (1, "100/s"), (60, "1/h"), key="arrival_rate")], 131, 121),
    ],
)
def test_the_calls_at_once_and_the_length_of_a_run_are_foreseen(settings, calls, seconds):
    loaded = scenario(OPEN, AT_ONCE, *settings)
    assert (expected_calls(loaded), expected_seconds(loaded)) == (calls, pytest.approx(seconds, abs=0.1))


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("{concurrency: 2, arrivals: [0s]}", "load.arrivals: cannot stand beside concurrency"),
        ("{concurrency: 2, lines: 1}", "load.lines: turns away calls that arrive"),
        ("{steps: [{duration: 1s}]}", "load.steps.0.concurrency: is missing"),
        ("{steps: [{duration: 1s, concurrency: 0}]}", "has no calls"),
        ("{steps: [{duration: 1s, concurrency: 1}, {duration: 1s, arrival_rate: 1/s}]}", "mixes"),
        ("{arrivals: [0s, 1s], scale: 900000}", "load.scale: means 1,800,000 calls, over the limit"),
        ("{arrivals: [0s], scale: 0.1}", "leaves no call"),
        ("{arrivals: [101d]}", "over the limit of 100 days"),
        ("{bursts: {calls: 20000, idle: 1s, count: 51}}", "over the limit of 1,000,000"),
        ("{concurrency: 20000, scale: 2}", "load.scale: means about 40,000 calls at once"),
        ("{arrival_rate: 1e9/s, lines: 5}", "load.arrival_rate: means about"),
    ],
)
def test_a_load_that_cannot_be_played_is_refused_with_its_line(load, message):
    text = EXAMPLE.replace("{concurrency: 1, ramp: 0s, total_calls: 1}", load)
    with pytest.raises(BadInput, match=f"example.yaml:4: .*{message}"):
        expected_calls(scenario(text=text))


def test_a_loads_traffic_is_built_once_and_anew_for_a_changed_copy():
    load = Load.model_validate({"counts": {"calls": [3, 5], "interval": "60s"}})
    assert load.traffic is load.traffic
    assert (load.traffic.planned_calls, load.model_copy(update={"scale": 2}).traffic.planned_calls) == (8, 16)
    assert load == Load.model_validate(load.model_dump(mode="json", exclude_none=True))
    assert Load.model_validate({"concurrency": 4, "scale": 2}).traffic.lines == 8
