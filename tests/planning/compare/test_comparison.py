import json

import numpy as np
import pytest
import soundfile

from agentsim.errors import BadInput, CannotRun
from agentsim.planning.compare.search import ComparePlanner
from agentsim.planning.compare.speech import solitary_requests, speed_alone
from agentsim.planning.compare.stand_ins import StandIns
from agentsim.planning.executor import Budget, RunExecutor
from agentsim.records.run import Baseline
from agentsim.records.turn import RequestTiming, Turn
from tests.planning.asking import answered
from tests.planning.lockstep import command, lockstep

# Each call's one sentence is 1 s of audio.
VOICES = (
    "duration=20s",
    "engines.slow={kind: modelled, stage: tts, fixed: 300ms, device: cpu, chars_per_second: 18}",
    "engines.huge={kind: modelled, stage: tts, device: cpu, memory_per_request: 6GB}",
    "engines.beeper={kind: 'tests.engines.beeper:Beeper'}",
)


def compare(engines, loads, *settings, executor=None, out=None):
    return answered(
        ComparePlanner(lockstep(*VOICES, *settings), engines.split(), loads.split()), executor, out
    )


def first_audio(row):
    return [row[setting]["first_audio_ms"]["p50"] for setting in ("alone", "isolated", "full")]


def test_contention_with_itself_shows_between_alone_and_isolated():
    summary = compare("voice slow", "4 1")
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
        "At 4 calls, voice answers soonest: predicted p95 silence is 700 ms on voice and 1.50 s on slow."
    )


def test_contention_with_neighbours_shows_between_isolated_and_full():
    # The LLM is still writing its second sentence, on the same core, while the first is spoken.
    reply = "calls.dialogues=[{turns: [{caller: Hi, agent: Yes. It left on Monday at noon., duration: 2s}]}]"
    llm = "engines.brain={kind: modelled, stage: llm, per_token: 100ms, device: cpu}"
    (row,) = compare("voice", "1", reply, llm, "llm=brain")["rows"]
    assert first_audio(row) == [100, 100, 200]


def test_it_shows_the_asr_waiting_and_says_that_tts_is_not_the_bottleneck():
    summary = compare(
        "voice", "4", "engines.ear={kind: modelled, stage: asr, fixed: 500ms, device: cpu}", "asr=ear"
    )
    assert summary["rows"][0]["neighbours"] == {"asr": {"engine": "ear", "alone_ms": 500, "full_ms": 2000}}
    assert summary["answer"].endswith("TTS is not the bottleneck.")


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
    summary = compare("voice", "4", "tts.cache.learn=5", "duration=80s")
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


def test_a_budget_shortens_measured_runs_to_fit():
    comparison = ComparePlanner(lockstep(*VOICES, "duration=10min"), ["beeper"], ["1", "2"])
    comparison.prepare(RunExecutor(Budget(300), (said := []).append))
    assert "To end within 5 min" in said[0]
    assert (
        200
        < 2 * sum(point.with_changes({"baseline": False}).seconds for point in comparison.experiments)
        < 280
    )


def test_ctrl_c_keeps_the_runs_that_had_ended():
    def finish_one(doing, done):
        if "alone" in doing:
            executor.interrupted.set()

    summary = compare("voice slow", "2", executor=(executor := RunExecutor(show_progress=finish_one)))
    assert (summary["interrupted"], summary["verdict"], len(summary["points"])) == (True, "inconclusive", 1)
    assert summary["rows"][0]["isolated"] is None


def job(engine, stage, started, ended, **more):
    return RequestTiming(
        engine, stage, started, started, started=started, first_chunk=ended, ended=ended, **more
    )


def test_a_real_engine_alone_is_fitted_to_jobs_that_nothing_overlapped():
    spans = [(0, 0.2, 1), (1, 1.4, 3), (2, 5, 2), (2.5, 3, 2), (4, 6, 2)]
    jobs = [[job("real", "tts", *span[:2], audio=span[2])] for span in spans]
    turns = [Turn(call, 0, True, "", 0, 0, jobs=spoken) for call, spoken in enumerate(jobs)]
    alone = speed_alone([jobs[2]], [*solitary_requests(turns)])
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
    assert len(list(tmp_path.glob("runs/*/result.json"))) == 1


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


def test_the_summary_leads_with_its_basis_and_a_next_command_that_runs(tmp_path):
    screen = command(tmp_path, "compare", "--tts", "voice,1ms", "--turns", "6").stdout
    *_, basis, step, _ = (" ".join(part.split()) for part in screen.strip().split("\n\n"))
    assert basis.startswith("Predicted from") and basis.endswith("give --until-decided.")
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
