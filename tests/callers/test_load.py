import numpy as np
import pytest
from scipy import stats

from agentsim.runtime.setup import RunSetup
from tests.playing import dialogue, play, play_setup, scenario, together

ENDLESS = "load.total_calls=null"


def test_the_ramp_spreads_the_first_calls():
    turns = play(*together(4), "load.ramp=10s").turns
    assert [turn.spoke for turn in turns] == [0, 2.5, 5, 7.5]


def test_a_call_that_ends_is_replaced_after_a_pause():
    first, second = play("load.total_calls=2").turns
    assert (second.call, second.spoke) == (1, pytest.approx(first.ended + 0.6))


def test_only_turns_due_in_the_window_are_scored():
    played = play(ENDLESS, "warmup=7s", "duration=12s")  # turns are due at 2 s and every 5.988 s after
    assert [turn.scored for turn in played.turns] == [False, True, True]
    assert played.result["turns"]["scored"] == 2


def test_a_number_of_turns_can_end_the_run():
    assert play(ENDLESS, "load.concurrency=5", "turns=13").result["turns"]["scored"] == 13


def test_the_load_stays_on_until_the_last_scored_turn_has_ended():
    crowded = (
        ENDLESS,
        "load.concurrency=30",
        "load.ramp=10s",
        "engines.voice.slots=1",
        "engines.voice.fixed=400ms",
    )
    short, long = play(*crowded, "duration=30s"), play(*crowded, "duration=90s")
    scored = {(turn.call, turn.turn): (turn.silence, turn.ended) for turn in short.turns if turn.scored}
    in_longer_run = {(turn.call, turn.turn): (turn.silence, turn.ended) for turn in long.turns}
    assert len(scored) > 30
    assert scored.items() <= in_longer_run.items()


def test_in_deep_overload_the_load_stops_feeding_a_backlog_of_cancelled_work():
    def not_for_ever(progress):
        assert (progress.elapsed or 0) < 600

    def turns_played(calls):
        ear = "engines.ear={kind: modelled, stage: asr, fixed: 1s, device: cpu}"
        load = f"load={{concurrency: {calls}, ramp: 0s}}"
        settings = ear, "devices.cpu={kind: cpu, cores: 1}", load, "duration=10s", "turn_taking.timeout=1s"
        run = play_setup(RunSetup.of(scenario(*settings)), on_progress=not_for_ever)
        scored = [turn for turn in run.turns if turn.scored]
        assert len(scored) == run.typed.turns.timed_out and all(turn.jobs[0].ended for turn in scored)
        return len(run.turns)

    assert turns_played(40) == pytest.approx(2 * turns_played(20), rel=0.1)


def test_arrivals_are_poisson_and_do_not_wait_for_replies():
    played = play(
        "load.arrival_rate=120/min",
        "load.total_calls=600",
        "engines.ear.slots=1",
        "engines.ear.fixed=1s",
        "turn_taking.timeout=1h",
    )
    starts = np.array(sorted(turn.spoke for turn in played.turns))
    assert starts.size == 600
    assert stats.kstest(np.diff(starts), "expon", args=(0, 0.5)).pvalue > 0.01
    assert "still_rising" in played.warnings


def test_the_same_seed_plays_the_same_calls_on_any_engines():
    def calls(*settings):
        played = play(
            "asr=none", "llm=none", "load.total_calls=30", "duration=null", *settings, bundled="callcenter"
        )
        return {(turn.call, turn.turn): (turn.caller_text, turn.reply, turn.think) for turn in played.turns}

    assert calls("tts=50ms") == calls("tts=3s", "load.concurrency=7")
    assert calls("tts=50ms") != calls("tts=50ms", "seed=8")


def test_the_baseline_plays_one_call_alone_and_leaves_the_run_as_it_was():
    crowded = *together(3), "engines.voice.slots=1", "engines.voice.jitter=0%", "engines.ear.jitter=20%"
    with_baseline = play(*crowded, "baseline=true")
    assert with_baseline.silences == play(*crowded).silences
    assert play(*together(3), "baseline=true").result["baseline"] == {"turns": 1, "silence_ms": {"p50": 788}}


def test_arrivals_scored_before_the_lines_have_filled_are_flagged():
    assert "short_warmup" in play(ENDLESS, "load.arrival_rate=1/s").warnings
    assert "short_warmup" not in play(ENDLESS, "load.arrival_rate=1/s", "warmup=20s").warnings


def test_a_load_with_its_own_length_drops_the_files_timing_but_not_the_command_lines():
    steps = "load.steps=[{duration: 10min, concurrency: 2}]"
    assert scenario(steps, bundled="callcenter").scored_for == 600
    assert scenario("duration=5s", steps, bundled="callcenter").scored_for == 5


LONG_CALLS = dialogue(*["x" * 30] * 20), "calls.think_time=1s", "warmup=null"  # 20 turns of about 6.5 s


@pytest.mark.parametrize(
    ("settings", "ramp", "warmup", "duration"),
    [
        (["load={concurrency: 5}"], 130, 130, 130),
        (["load={concurrency: 5}", "warmup=40s"], 40, 40, 130),
        (["load={concurrency: 5, ramp: 1s}"], 1, 130, 130),
        (["load={concurrency: 5, total_calls: 9}"], 10, 0, None),
        (["load={arrival_rate: 1/s}"], 10, 260, 130),
        (["load={steps: [{duration: 9s, arrival_rate: 1/s}]}"], 10, 260, 9),
        (["load={arrivals: [0s]}"], 10, 0, None),
    ],
)
def test_the_default_timing_follows_from_the_length_of_a_call(settings, ramp, warmup, duration):
    loaded = scenario(*LONG_CALLS, *settings)
    assert (loaded.ramp, loaded.scored_from, loaded.scored_for) == (ramp, warmup, duration)


def test_a_short_run_of_long_calls_scores_their_late_turns_as_well_as_their_early_ones():
    played = play(*LONG_CALLS, "load={concurrency: 20}", "duration=15s")
    assert {turn.turn for turn in played.turns if turn.scored} == set(range(20))


def gaps_between_calls(*settings):
    turns = play("load={concurrency: 2, total_calls: 400}", *settings).turns
    calls = {turn.call: turn for turn in turns}
    return np.array([calls[call + 2].spoke - calls[call].ended for call in range(398)])


@pytest.mark.parametrize(("think", "mean"), [("0s", 0.6), ("600ms", 0.6), ("2s", 2)])
def test_the_gap_between_a_lines_calls_is_random_and_keeps_its_mean(think, mean):
    gaps = gaps_between_calls(f"calls.think_time={think}")
    assert stats.kstest(gaps, "expon", args=(0, mean)).pvalue > 0.01


@pytest.mark.parametrize("asked", ["load.ramp=0s", "load.exact_gaps=true"])
def test_the_gap_is_exact_for_whoever_asks(asked):
    assert gaps_between_calls(asked) == pytest.approx(0.6)


@pytest.mark.slow
def test_alike_calls_on_fixed_lines_do_not_drift_into_step_behind_a_batching_llm():
    def p95_of_each_half(load):
        llm = "engines={brain: {kind: estimated, stage: llm, model: meta-llama/Llama-3.1-8B-Instruct}}"
        reply = dialogue("We do, at seven or at nine. Which suits you?")
        settings = "asr=100ms", "tts=100ms", llm, reply, load, "warmup=20s", "turns=6000"
        played = play(*settings, profile="l4")
        silences = [turn.silence for turn in played.turns if turn.scored]
        halves = [np.percentile(half, 95) for half in np.array_split(silences, 2)]
        return [*halves, played.typed.ends.slow.silence_ms.p95]

    fixed = p95_of_each_half("load={concurrency: 130}")
    assert fixed == pytest.approx(p95_of_each_half("load={arrival_rate: 20/s}"), rel=0.08)
