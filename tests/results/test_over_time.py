import json

import numpy as np
import pytest
from scipy.signal import lfilter

from agentsim.records.facts import ProcessSample, Sample
from agentsim.records.files import to_plain
from agentsim.reports.blocks import Heading, Paragraph, Table
from agentsim.reports.offered import offered_load
from agentsim.reports.sections import sections
from agentsim.results.over_time import find_drift, find_memory_growth
from tests.playing import play
from tests.results.records import made_up, one_a_second

OPEN = "load.total_calls=null"


def over_time(load, silences):
    return to_plain(one_a_second(silences, load=load, slo={"silence_p95": 1.5}))["over_time"]


def stepped(*levels):
    return {"steps": [{"duration": f"{seconds}s", "concurrency": level} for seconds, level in levels]}


def wandering(seed, size):
    """Around 0, each value much like the one before, as turns that share a queue are."""
    return lfilter([0.44], [1, -0.9], np.random.default_rng(seed).normal(size=size))


def test_each_window_is_judged_by_its_own_turns_and_unanswered_ones_rank_last():
    windows = over_time({}, [1.0] * 60 + [1.0] * 56 + [np.inf] * 4 + [2.0] * 60)["windows"]
    assert [(one["from_ms"], one["turns"], one["unanswered"]) for one in windows] == [
        (0, 60, 0),
        (60_000, 60, 4),
        (120_000, 60, 0),
    ]
    assert [(one["silence_ms"]["p95"], one["meets_slo"]) for one in windows] == [
        (1000, True),
        (None, False),
        (2000, False),
    ]


def test_windows_hold_every_scored_turn_and_call_once():
    result = play(OPEN, "load.concurrency=8", "load.ramp=3s", "turns=150").result
    windows = result["over_time"]["windows"]
    assert len(windows) > 1
    assert sum(window["turns"] for window in windows) == 150
    lengths = [window["until_ms"] - window["from_ms"] for window in windows]
    calls = np.average([window["mean_calls"] for window in windows], weights=lengths)
    assert calls == pytest.approx(result["load"]["mean_calls"], abs=0.01)


def test_a_plain_steady_run_gets_no_blocks_or_warnings():
    played = play(
        OPEN, "load.concurrency=5", "duration=5min", "engines.voice.fixed={median: 80ms, p95: 400ms}"
    )
    assert (played.result["cold"], played.result["lines"], list(sections(played.typed))) == (None, None, [])
    assert not played.warnings.keys() & {"drift", "changing_load", "load_cut_short"}


@pytest.mark.parametrize(("slow_for", "recovery"), [(0, 4000), (21, 25_000), (200, None)])
def test_recovery_ends_with_the_reply_to_the_last_slow_turn_that_the_spike_left(slow_for, recovery):
    usual = [1.0] * 24 + [3.0]  # a stray slow turn is no sign of the spike
    silences = usual * 4 + [5.0] * (30 + slow_for) + (usual * 8)[: 200 - slow_for]
    spikes = over_time(stepped((100, 2), (30, 9), (200, 2)), silences)["spikes"]
    assert spikes == [
        {"from_ms": 100_000, "until_ms": 130_000, "recovery_ms": recovery, "watched_ms": 200_000}
    ]


@pytest.mark.parametrize(
    ("levels", "spikes"),
    [
        ((1, 2, 3), []),
        ((3, 1, 1), []),
        ((1, 5, 9, 5, 1), [(10, 40)]),
        ((1, 9, 1, 1, 9, 2), [(10, 20), (40, 50)]),
    ],
)
def test_a_spike_is_a_rise_that_falls_again(levels, spikes):
    changes = over_time(stepped(*((10, level) for level in levels)), [1.0] * 10 * len(levels))
    found = changes["spikes"]
    assert [(spike["from_ms"] / 1000, spike["until_ms"] / 1000) for spike in found] == spikes


def test_a_queue_left_by_a_spike_shows_in_the_report():
    load = json.dumps(stepped((60, 2), (12, 30), (120, 2))["steps"])
    slow = "engines.voice.slots=1", "engines.voice.fixed=400ms", "slo.silence_p95=2s"
    played = play(OPEN, f"load.steps={load}", *slow)
    heading, table, recovery = sections(played.typed)
    assert heading == Heading("Over time: the SLO held in 2 of 3 steps")
    assert [(row[0], row[1]) for row in table.rows] == [
        ("0 s", "2 calls"),
        ("1 min", "30 calls"),
        ("1 min 12 s", "2 calls"),
    ]
    assert 5_000 < played.result["over_time"]["spikes"][0]["recovery_ms"] < 40_000
    assert recovery.text.endswith("after the spike at 1 min ended.")
    assert "changing_load" in played.warnings
    assert offered_load(played.typed) == "3 steps up to 30 calls"


def test_counts_are_shown_by_their_own_intervals_and_times_of_day():
    result = play(OPEN, "load.counts={calls: [2, 3], interval: 30min, start: '23:30'}", "load.lines=9").typed
    _, table, lines = sections(result)
    assert isinstance(table, Table)
    assert [row[0] for row in table.rows] == ["23:30", "00:00, day 2"]
    assert lines == Paragraph("With 9 lines, 0 of 5 calls (0%) were blocked.")
    assert offered_load(result) == "5 calls in 1 h from 23:30 on 9 lines (0.0 calls at once)"


def test_a_step_misses_the_slo_when_too_many_of_its_calls_are_blocked():
    load = "load.steps=[{duration: 5min, arrival_rate: 2/min}, {duration: 20s, arrival_rate: 3/s}]"
    steps = play(OPEN, load, "load.lines=4", "slo.blocked_rate=10%").result["over_time"]["steps"]
    assert [(step["arrivals_per_minute"], step["meets_slo"]) for step in steps] == [(2, True), (180, False)]


def test_a_duration_that_cuts_the_load_short_is_warned_of():
    assert "load_cut_short" in play(OPEN, "load.arrivals=[0s, 90s]", "duration=60s").warnings


PEAK_LAST = "load.steps=[{duration: 5min, concurrency: 2}, {duration: 1min, concurrency: 40}]"


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ([OPEN, PEAK_LAST, "turns=70"], "load_cut_short"),
        ([PEAK_LAST, "load.total_calls=5"], "load_cut_short"),
        (["load.arrivals=[0s, 90s]", "load.total_calls=1"], "load_cut_short"),
        (["load.concurrency=40", "load.total_calls=5"], "load_cut_short"),
        (["load.arrival_rate=20/s", "load.total_calls=5"], "load_cut_short"),
        ([OPEN, "load.concurrency=40", "load.ramp=1h", "warmup=10s", "duration=5min"], "short_warmup"),
    ],
)
def test_a_load_that_was_not_all_played_cannot_pass(settings, code):
    played = play(*settings, "slo.silence_p95=20s")
    assert code in played.warnings and played.result["verdict"] == "inconclusive"


def test_a_limit_that_the_load_never_reaches_cuts_nothing_short():
    assert "load_cut_short" not in play(OPEN, "load.arrivals=[0s, 90s]", "turns=1000").warnings
    assert "load_cut_short" not in play("load.arrival_rate=1/s", "load.total_calls=60").warnings


def test_drift_is_found_in_a_slope_or_a_lasting_jump_and_not_in_noise():
    def drifts(change):
        return sum(bool(find_drift(change * np.exp(0.15 * wandering(seed, 1000)))) for seed in range(100))

    assert drifts(1) <= 1
    assert drifts(np.linspace(1, 1.8, 1000)) >= 90
    assert drifts(np.repeat([1, 1.8], 500)) >= 90


def test_drift_is_warned_of_only_under_a_steady_load():
    silences = np.linspace(1, 2, 400)
    assert over_time({"concurrency": 5}, silences)["drift"]["last_p50_ms"] == pytest.approx(1900, abs=5)
    assert over_time(stepped((200, 1), (200, 9)), silences)["drift"] is None


@pytest.mark.parametrize(
    ("megabytes", "growth"),
    [
        (500 + np.arange(600) / 6, {"voice": pytest.approx(600, rel=0.2)}),
        (np.full(600, 500), {}),
        (800 - 300 * np.exp(-np.arange(600) / 120), {}),  # a cache that fills
        (np.repeat([500, 500, 500, 700], 150), {}),  # one larger request
    ],
)
def test_only_memory_that_keeps_growing_is_reported(megabytes, growth):
    run = made_up(scored_until=600)
    for at, used in enumerate(megabytes + wandering(1, 600)):
        run.samples.append(Sample(at, 1, 0, 0, ProcessSample(0, 0), {"voice": ProcessSample(1, used)}, {}))
    assert find_memory_growth(run) == growth
