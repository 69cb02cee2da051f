import json

import numpy as np
import pytest
import soundfile

from agentsim.errors import BadInput, CannotRun
from agentsim.planning.compare.contention import speed_alone
from agentsim.planning.compare.result import Neighbour
from agentsim.planning.compare.search import ComparePlanner
from agentsim.planning.compare.stand_ins import StandIns
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.planning.report import as_blocks
from agentsim.planning.run_spec import RunSpec
from agentsim.planning.runner import report
from agentsim.records.files import to_plain
from agentsim.records.run import Baseline
from agentsim.records.turn import RequestTiming, Turn
from agentsim.reports.blocks import Paragraph, Table
from tests.planning.asking import answered, planned
from tests.planning.lockstep import command, lockstep

# Each call's one sentence is 1 s of audio.
VOICES = (
    "duration=20s",
    "slo={}",
    "engines.slow={kind: modelled, stage: tts, fixed: 300ms, device: cpu, chars_per_second: 18}",
    "engines.huge={kind: modelled, stage: tts, device: cpu, memory_per_request: 6GB}",
    "engines.beeper={kind: 'tests.engines.beeper:Beeper'}",
)


def compare(engines, loads, *settings, executor=None, out=None):
    return answered(
        ComparePlanner(lockstep(*VOICES, *settings), engines.split(), loads.split()), executor, out
    )


def said(plan):
    return " ".join(block.text for block in as_blocks(plan, report(plan)) if isinstance(block, Paragraph))


def first_audio(row):
    return [row[setting]["first_audio_ms"]["p50"] for setting in ("alone", "isolated", "full")]


def test_contention_with_itself_shows_between_alone_and_isolated():
    summary = compare("voice slow", "4 1", "slo.silence_p95=1s", "turns=60")
    order = [("voice", 1), ("voice", 4), ("slow", 1), ("slow", 4)]
    assert [(point["tts"], point["concurrency"]) for point in summary["points"]] == order
    assert [first_audio(row) for row in summary["rows"]] == [
        [100, 100, 100],
        [100, 400, 400],
        [300, 300, 300],
        [300, 1200, 1200],
    ]
    assert [summary["rows"][3][one]["rtf"] for one in ("alone", "isolated", "full")] == [0.3, 1.2, 1.2]
    assert summary["answer"] == (
        "voice is quickest: at 4 calls, predicted p95 silence is 700 ms on voice and 1.50 s on slow. "
        "It meets the limits at 4 calls. voice holds 7 calls and slow 2."
    )
    assert (summary["winner"], summary["close_rivals"]) == ("voice", [])
    assert summary["capacity"] == {
        "voice": {"max_calls": 7, "likely_calls": 7, "at_ceiling": False},
        "slow": {"max_calls": 2, "likely_calls": 2, "at_ceiling": False},
    }
    assert [row["added_ms"]["tts"] for row in summary["rows"]] == [0, 300, 0, 900]


def test_a_pass_at_one_call_is_not_offered_beside_the_calls_that_it_holds():
    answer = compare("voice", "1 20", "slo.silence_p95=1s", "turns=60")["answer"]
    assert answer.endswith("on voice. voice holds 7 calls.")


def test_only_engines_whose_callers_hear_the_same_tie():
    twin = "engines.twin={kind: modelled, stage: tts, fixed: 100ms, device: cpu, chars_per_second: 18}"
    summary = compare("twin voice", "4", twin, "turns=30")
    assert (summary["winner"], summary["capacity"]) == (None, None)
    assert summary["answer"].startswith("twin and voice tie")


def test_the_same_calls_show_a_lead_that_is_far_inside_the_intervals():
    erratic = "engines.ear={kind: modelled, stage: asr, fixed: {median: 300ms, p95: 2s}}", "asr=ear"
    summary = compare("110ms 100ms", "2", *erratic, "turns=100")
    slower, quicker = (point["silence_bounds_ms"]["p50"] for point in summary["points"])
    assert slower["low"] < quicker["high"]
    assert (summary["winner"], summary["close_rivals"]) == ("100ms", [])


def test_a_lead_that_may_be_chance_is_called_likely():
    erratic = "engines.erratic={kind: modelled, stage: tts, fixed: {median: 450ms, p95: 900ms}}"
    summary = compare("500ms erratic", "2", erratic, "turns=15")
    assert summary["close_rivals"] == [{"500ms": "erratic", "erratic": "500ms"}[summary["winner"]]]
    assert " is likely quickest" in summary["answer"]


def test_a_run_of_a_few_turns_is_given_no_percentile():
    plan = planned(ComparePlanner(lockstep(*VOICES, "turns=1"), ["slow", "voice"], ["1"]))
    assert "mean silence is 400 ms on voice and 600 ms on slow" in plan.answer
    assert plan.rows[0].full.first_audio_ms == {"p50": None, "p95": None}
    tables = [block for block in as_blocks(plan, report(plan), details=True) if isinstance(block, Table)]
    assert not [header for table in tables for header in table.headers if "p50" in header or "p95" in header]


def test_an_engine_that_holds_up_the_llm_is_blamed_for_the_llms_wait():
    # On one serial card, a call's LLM waits for the sentences of the calls before it.
    card = "devices.gpu={kind: gpu, sharing: serial}", "engines.slow.device=gpu", "engines.slow.slots=1"
    brain = "engines.brain={kind: modelled, stage: llm, fixed: 1ms, per_token: 1ms, device: gpu}", "llm=brain"
    spread = "calls.think_time={median: 1s, p95: 3s}", "turns=150"
    plan = planned(ComparePlanner(lockstep(*VOICES, *card, *brain, *spread), ["slow"], ["1", "10"]))
    alone, loaded = plan.rows
    assert alone.added_ms == {"asr": 0, "llm": 0, "tts": 0}
    assert sum(loaded.added_ms.values()) == pytest.approx(
        loaded.full.silence_ms - alone.full.silence_ms, abs=0.01
    )
    assert loaded.added_ms["llm"] > 50 > 10 > loaded.isolated_added_ms["llm"]
    assert "holds up the LLM" in said(plan)


def test_a_stage_adds_only_what_outlasts_the_wait_to_confirm_the_turn():
    early = "turn_taking={endpointing: 800ms, asr_after: 100ms}"
    ear = "engines.ear={kind: modelled, stage: asr, fixed: 500ms, device: cpu}", "asr=ear"
    assert compare("1ms", "4", early, *ear)["rows"][0]["added_ms"] == {"asr": 1300, "llm": 0, "tts": 0}


def test_a_kept_run_holds_a_short_row_for_each_turn_and_not_the_turn():
    answered(ComparePlanner(lockstep("turns=100", "slo={}"), ["voice"]), executor := RunExecutor())
    for outcome in executor.outcomes.values():
        kept = to_plain(outcome)
        assert not kept["turns"] and 0 < len(json.dumps(kept["figures"])) < 100 * len(kept["figures"])


@pytest.mark.slow
def test_many_engines_and_loads_are_a_screenful(tmp_path):
    engines = "--tts", "voice,1ms,2ms,3ms,4ms,5ms", "--concurrency", "1,2,3,4,9", "--turns", "20"
    screen = command(tmp_path, "compare", *engines, "--set", "slo={}", "--workers", "1").stdout
    rows = [line.split()[:2] for line in screen.splitlines()]
    assert len(screen.split()) <= 280 and "more rows" in screen
    assert all([engine, "9"] in rows for engine in ("1ms", "2ms", "3ms"))


def test_contention_with_neighbours_shows_between_isolated_and_full():
    # The LLM is still writing its second sentence, on the same core, while the first is spoken.
    reply = "calls.dialogues=[{turns: [{caller: Hi, agent: Yes. It left on Monday at noon., duration: 2s}]}]"
    llm = "engines.brain={kind: modelled, stage: llm, per_token: 100ms, device: cpu}"
    (row,) = compare("voice", "1", reply, llm, "llm=brain")["rows"]
    assert first_audio(row) == [100, 100, 200]


def test_an_asr_that_queues_behind_itself_is_not_mended_by_moving_the_tts():
    ear = "engines.ear={kind: modelled, stage: asr, fixed: 500ms, device: cpu}", "asr=ear"
    plan = planned(ComparePlanner(lockstep(*VOICES, *ear), ["voice"], ["4"]))
    (row,) = plan.rows
    assert row.neighbours == {"asr": Neighbour("ear", alone_ms=500, full_ms=2000)}
    assert (row.added_ms, row.isolated.silence_ms) == ({"asr": 1500, "llm": 0, "tts": 300}, 2700)
    assert "is not the bottleneck (the ASR is). Hardware of its own would save voice nothing." in said(plan)


def test_waiting_for_the_turn_to_be_confirmed_is_not_the_engines_contention():
    early = "turn_taking={endpointing: 800ms, asr_after: 100ms, early_llm: true}"
    assert first_audio(compare("voice", "1", early)["rows"][0]) == [100, 100, 100]


def test_first_audio_is_never_that_of_the_replies_that_survived():
    # One at a time, so the first of five is ready in time and the others are given up.
    queued = "engines.slow.slots=1", "turn_taking.timeout=700ms", "warmup=0s", "turns=5", "duration=null"
    summary = compare("slow", "5", *queued)
    assert (summary["points"][0]["turns"]["answered"], first_audio(summary["rows"][0])[2]) == (1, None)
    assert "timed_out_turns" in [warning["code"] for warning in summary["warnings"]]


def test_a_warning_that_holds_for_one_engine_names_it():
    warnings = compare("voice slow", "4", "turn_taking.timeout=1s")["warnings"]
    (message,) = [one["message"] for one in warnings if one["code"] == "timed_out_turns"]
    assert message.startswith("At 4 calls on slow: ")


def test_runs_that_score_no_turn_are_not_blamed_on_memory():
    assert "scored no turn" in compare("voice", "1", "warmup=0s", "duration=1s")["answer"]


def test_routing_that_is_left_out_is_warned_of_and_the_engines_can_still_pass():
    summary = compare("voice", "4", "tts.cache.learn=5", "duration=80s", "slo.silence_p95=1s")
    assert (summary["verdict"], summary["warnings"][0]["code"]) == ("pass", "routing_replaced")


def test_an_engine_that_does_not_fit_is_listed_and_the_others_go_on():
    summary = compare("huge voice", "1 2")
    assert [(one["tts"], one["concurrency"]) for one in summary["skipped"]] == [("huge", 2)]
    assert "does not fit" in summary["skipped"][0]["reason"]
    assert [(row["tts"], row["concurrency"]) for row in summary["rows"]] == [
        ("huge", 1),
        ("voice", 1),
        ("voice", 2),
    ]


@pytest.mark.slow
def test_an_engine_that_cannot_run_is_listed_and_alone_is_an_error():
    mute = "engines.mute={kind: 'tests.engines.toys:Hummer', voice: fatal}"
    summary = compare("mute voice", "1 2", mute)
    assert [(one["tts"], one["concurrency"]) for one in summary["skipped"]] == [("mute", None)]
    assert [point["tts"] for point in summary["points"]] == ["voice", "voice"]
    with pytest.raises(CannotRun):
        compare("mute", "1", mute)


@pytest.mark.parametrize(
    ("engines", "loads", "message"),
    [("voice vioce", "1", "unknown engine"), ("voice", "1 0", "--concurrency")],
)
def test_a_mistake_is_refused_before_any_run(engines, loads, message):
    with pytest.raises(BadInput, match=message):
        ComparePlanner(lockstep(), engines.split(), loads.split())


def test_engines_take_turns_at_going_first():
    points = ComparePlanner(lockstep(*VOICES), ["voice", "slow"], ["1", "2"]).experiments
    assert [point.scenario.tts.label for point in points] == ["voice", "slow", "slow", "voice"]


def shortened(budget, *settings):
    comparison = ComparePlanner(lockstep(*VOICES, *settings), ["beeper"], ["1", "2"])
    comparison.prepare(RunExecutor(Budget(budget)))
    return [point.with_changes({"baseline": False}) for point in comparison.experiments]


def test_a_budget_goes_to_the_scored_turns_of_the_full_pipeline():
    points = shortened(300, "duration=10min", "warmup=1min")
    assert 220 < sum(point.seconds for point in points) < 280
    assert sum(point.scenario.scored_for for point in points) > 150


def test_a_budget_too_short_for_every_load_goes_to_the_highest():
    first, _ = shortened(75, "duration=10min")
    assert first.scenario.load.concurrency == 2 and first.scenario.scored_for > 25


def test_a_last_measured_run_is_cut_to_the_time_that_is_left():
    point = lockstep(*VOICES, "tts=beeper", "duration=10min", "warmup=0s", "baseline=false")
    assert 30 < RunExecutor(Budget(60)).cut_to_budget(RunSpec(point)).test.most_seconds < 50
    assert RunExecutor(Budget(3600)).cut_to_budget(RunSpec(point)).test.most_seconds == float("inf")


def test_ctrl_c_keeps_the_runs_that_had_ended():
    def finish_one(doing, done):
        if "alone" in doing:
            executor.interrupted.set()

    executor = RunExecutor(show_progress=finish_one)
    summary = compare("voice slow", "2", "slo.silence_p95=1s", executor=executor)
    assert (summary["interrupted"], summary["winner"], summary["capacity"]) == (True, "voice", None)
    assert summary["rows"][0]["isolated"] is None


def job(engine, stage, started, ended, **more):
    return RequestTiming(
        engine, stage, started, started, started=started, first_chunk=ended, ended=ended, **more
    )


def test_a_real_engine_alone_is_fitted_to_its_baseline():
    probes = [job("real", "tts", 0, 0.2, audio=1), job("real", "tts", 1, 1.4, audio=3)]
    loaded = Turn(0, 0, True, "", 0, 0, jobs=[job("real", "tts", 2, 5, audio=2)])
    alone = speed_alone([loaded] * 3, probes)
    assert (alone.first_audio_ms["p50"], alone.rtf) == (300, 0.15)


def test_a_real_asr_is_stood_in_for_by_its_time_alone_and_the_threads_stay():
    setup = lockstep("engines.ear={kind: faster-whisper}", "asr=ear").setup()
    duty, probes = (
        setup.stack.duty,
        [job("ear", "asr", 0, 0.1 + 0.05 * heard, work=heard) for heard in (1, 5)],
    )
    setup = StandIns(["asr"], Baseline(probes))(setup)
    costs = setup.stack.spec("asr").costs
    assert (costs.fixed.median, costs.per_audio_second.median, costs.device) == (0.1, 0.05, [])
    assert setup.stack.duty == duty


def test_a_real_llms_tokens_are_counted_over_its_replies_alone():
    def turn(reply, *passes):
        jobs = [job("smollm", "llm", 0, 1, work=tokens) for tokens in passes]
        return Turn(0, 0, False, "", 0, 0, "answered", reply=reply, jobs=jobs)

    greeting, with_a_tool = turn("Hello and welcome to the shop."), turn("It left.", 30, 4)
    probes = [job("smollm", "llm", 0, 0.01 * tokens, work=tokens) for tokens in (10, 50)]
    setup = lockstep("llm=smollm").setup()
    setup = StandIns(["llm"], Baseline(probes, [greeting, with_a_tool]))(setup)
    assert setup.stack.spec("llm").costs.per_token.median == pytest.approx(0.02)


@pytest.mark.slow
def test_real_engines_are_measured_in_all_three_settings(tmp_path):
    soundfile.write(recording := tmp_path / "hi.wav", 0.1 * np.sin(np.arange(1600)), 16_000)
    quick = [
        f"calls.dialogues=[{{turns: [{{caller: Hi, agent: Yes okay., audio: '{recording}'}}]}}]",
        "calls.think_time=0s",
        "engines.ear={kind: 'tests.engines.toys:Speller'}",
        "asr=ear",
    ]
    summary = compare("beeper", "2", *quick, "warmup=0s", "turns=6", out=tmp_path)
    assert summary["basis"] == "measured"
    assert all(waited >= 44 for waited in first_audio(summary["rows"][0]))  # it sleeps for 45 ms
    assert summary["rows"][0]["neighbours"]["asr"]["alone_ms"] > 0
    assert summary["rows"][0]["added_ms"].keys() == {"asr", "llm", "tts"}
    assert (summary["winner"], summary["capacity"]) == ("beeper", None)
    saved = sorted(result.parent.name for result in tmp_path.glob("runs/*/result.json"))
    assert saved == ["01-beeper--2-calls", "02-beeper--2-calls--isolated"]


def test_the_command_lists_an_engine_that_the_profile_lacks(tmp_path):
    costs = {"describes": {}, "costs": {"stage": "tts", "fixed": "100ms"}}
    (box := tmp_path / "box.json").write_text(
        json.dumps({"format": 1, "name": "box", "engines": {"say": costs}})
    )
    done = command(tmp_path, "compare", "--profile", str(box), "--tts", "piper,say", "--turns", "6", "--json")
    summary = json.loads(done.stdout)
    assert [(point["tts"], point["concurrency"]) for point in summary["points"]] == [("say", 4)]
    assert summary["skipped"][0]["reason"].startswith("the profile box has no timings for")
    assert "box has no timings for" in (tmp_path / "out" / "report.md").read_text()


def test_an_engine_with_a_range_holds_a_safe_and_a_likely_number_of_calls(tmp_path):
    costs = {"stage": "tts", "fixed": "200ms", "device": "cpu", "chars_per_second": 18}
    ranged = {"describes": {}, "costs": costs, "fast": {"scale": 0.8}, "slow": {"scale": 1.5}}
    devices = {"cpu": {"kind": "cpu", "cores": 1}}
    (box := tmp_path / "box.json").write_text(
        json.dumps({"format": 1, "name": "box", "devices": devices, "engines": {"say": ranged}})
    )
    asked = "--profile", str(box), "--tts", "say", "--concurrency", "2", "--workers", "1", "--json"
    held = json.loads(command(tmp_path, "compare", *asked).stdout)["capacity"]["say"]
    assert (held["max_calls"], held["likely_calls"]) == (2, 3)


def test_the_summary_gives_its_basis_and_a_next_command_that_runs(tmp_path):
    screen = command(tmp_path, "compare", "--tts", "voice,1ms", "--turns", "6").stdout
    parts = [" ".join(part.split()) for part in screen.strip().split("\n\n")]
    basis, step = (next(part for part in parts if text in part) for text in ("Predicted from", ": agentsim "))
    assert basis.endswith("give --until-decided.")
    name, scenario, *flags = step.partition(": agentsim ")[2].split()
    assert (name, flags) == ("capacity", ["--tts", "1ms"])
    assert (
        command(
            tmp_path, name, *flags, "--ceiling", "2", "--out", str(tmp_path / "next"), scenario=scenario
        ).exit_code
        == 0
    )


def test_a_voice_that_batches_is_not_slowed_by_its_own_batch_when_alone():
    batching = "engines.voice={kind: modelled, stage: tts, fixed: 400ms, slots: 32, batch: {20: 2}}"
    (row,) = compare("voice", "20", batching)["rows"]
    assert first_audio(row) == [400, 800, 800]


def test_an_llm_that_spans_cards_is_stood_in_for():
    cards = "devices.a={kind: gpu, memory: 8GB}", "devices.b={kind: gpu, memory: 8GB}"
    brain = "engines.brain={kind: modelled, stage: llm, fixed: 50ms, device: [a, b], tensor_parallel: 2}"
    paged = "engines.brain.kv_tokens=auto", "engines.brain.memory_per_token=1MB", "engines.brain.context=64"
    (row,) = compare("voice", "2", *cards, brain, *paged, "llm=brain")["rows"]
    assert row["neighbours"]["llm"]["alone_ms"] == 50
