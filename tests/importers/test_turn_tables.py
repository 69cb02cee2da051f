"""The reports are model-written, after each platform's source or documentation."""

import json
from datetime import UTC, datetime

import pytest
import yaml

from agentsim.errors import BadInput
from tests.importers.importing import imported, saved
from tests.playing import scenario

NINE = 1772442000
SLO = "--set", "slo.silence_p95=2s"


def at(seconds):
    return datetime.fromtimestamp(NINE + seconds, UTC).isoformat()


def codes(done):
    return {warning["code"] for warning in done.result["warnings"]}


def outcomes(done):
    return [turn["outcome"] for turn in done.turns]


def rtf(kind, seconds, **payload):
    return {"type": f"rtf-{kind}", "timestamp": at(seconds), "payload": payload}


def asks(start, text="Where is my parcel?", final=True):
    times = {"timestamp": at(start), "end_timestamp": at(start + 2)}
    return rtf("user-transcription", start + 2.3, text=text, final=final, **times)


def says(start, text="It left on Monday."):
    return rtf("bot-text", start + 2, text=text, timestamp=at(start), end_timestamp=at(start + 2))


def dograh(*events, number=1, **more):
    return {"id": number, "logs": {"realtime_feedback_events": list(events)}, **more}


DOGRAH = dograh(
    says(0, "Hello there."),
    asks(5, "Where is", final=False),
    asks(5),
    rtf("ttfb-metric", 7.3, ttfb_seconds=0.25, processor="DeepgramSTTService#0"),
    rtf("ttfb-metric", 7.8, ttfb_seconds=0.5, processor="OpenAILLMService#0"),
    rtf("ttfb-metric", 8.1, ttfb_seconds=0.15, processor="CartesiaTTSService#0"),
    rtf("latency-measured", 8.2, latency_seconds=1.25),
    says(8.2),
    asks(15, "Can you check?"),
    rtf("function-call-start", 17.5),
    rtf("function-call-end", 18.5),
    says(19, "I have checked."),
)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_dograhs_events_give_each_turns_latency_or_else_its_gap(tmp_path, step):
    done = imported(tmp_path, saved(tmp_path, dograh(*DOGRAH["logs"]["realtime_feedback_events"][::step])))
    assert done.silences == [1250, 2000]
    first, second = done.scenario["calls"]["dialogues"][0]["turns"]
    assert (first["caller"], first["agent"]) == ("Where is my parcel?", "It left on Monday.")
    assert (second["tool"], done.scenario["turn_taking"]["greeting"]) == ("1s", "Hello there.")
    assert done.scenario["engines"]["logged-tts"]["fixed"] == "150ms"


def test_dograhs_stages_alone_do_not_show_that_a_reply_was_heard(tmp_path):
    stages = [rtf("ttfb-metric", 3, ttfb_seconds=0.2, processor=f"{name}Service") for name in ("LLM", "TTS")]
    done = imported(tmp_path, saved(tmp_path, dograh(asks(0), *stages, asks(9, "Hello?"), says(12))))
    assert outcomes(done) == ["timed_out", "answered"]


def test_a_dograh_caller_who_had_to_ask_again_timed_out(tmp_path):
    done = imported(tmp_path, saved(tmp_path, dograh(asks(0), asks(9, "Hello?"), says(12))))
    assert outcomes(done) == ["timed_out", "answered"]


def bolna(number=1, **more):
    partial = [
        {"audio_to_text_latency": 20, "text": "where"},
        {"audio_to_text_latency": 200, "text": "where is it"},
    ]
    stages = {
        "transcriber": [{"turn": turn, "turn_latency": partial} for turn in (1, 2, 3)],
        "llm": [{"turn": 1, "time_to_first_token": 500}, {"turn": 3, "time_to_first_token": 900}],
        "synthesizer": [{"turn": turn, "time_to_first_token": 100 + turn} for turn in (-1, 1, 3)],
    }
    return {
        "id": f"e{number}",
        "created_at": at(60 * number),
        "transcript": "assistant: Hi.\nuser: Where?\nassistant: In Leeds.\nuser: Where?\nassistant: Leeds.",
        "latency_data": {"time_to_first_audio": 90}
        | {name: {"turns": turns} for name, turns in stages.items()},
        **more,
    }


def test_bolnas_stages_are_joined_by_turn_and_summed_without_the_greeting(tmp_path):
    done = imported(tmp_path, saved(tmp_path, bolna()))
    assert done.silences == [801, 1203]
    assert [turn["agent"] for turn in done.scenario["calls"]["dialogues"][0]["turns"]] == [
        "In Leeds.",
        "Leeds.",
    ]


def test_bolnas_turns_may_be_numbered_with_a_decimal_point(tmp_path):
    report = bolna()
    for stage in ("llm", "synthesizer"):
        for turn in report["latency_data"][stage]["turns"]:
            turn["turn"] = float(turn["turn"])
    assert imported(tmp_path, saved(tmp_path, report)).silences == [801, 1203]


def assist(*later, start=0):
    events = [
        ("run-start", 0, {}),
        ("stt-vad-start", 1, {"timestamp": 1000}),
        ("stt-vad-end", 3, {"timestamp": 3000}),
        *later,
        ("run-end", 6, None),
    ]
    return {
        "events": [{"type": kind, "data": data, "timestamp": at(start + when)} for kind, when, data in events]
    }


HEARD = "stt-end", 3.5, {"stt_output": {"text": "lock the door"}}
MEANT = "intent-end", 4.5, {"intent_output": {"response": {"speech": {"plain": {"speech": "It is locked."}}}}}
SPOKE = "tts-start", 4.5, {}
STREAMED = "intent-progress", 4, {"tts_start_streaming": True}


@pytest.mark.parametrize(("early", "silence"), [((), 1500), ((STREAMED,), 1000)])
def test_home_assistants_yaml_is_timed_until_its_tts_starts(tmp_path, early, silence):
    writing = "intent-progress", 3.7, {"chat_log_delta": {"content": "It"}}
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(assist(HEARD, writing, *early, MEANT, SPOKE)))
    assert imported(tmp_path, tmp_path / "run.yaml").silences == [silence]


def test_yaml_that_is_indented_with_tabs_is_told_so(tmp_path):
    (tmp_path / "run.yaml").write_text("events:\n\t- type: run-start\n\t\tdata: {}\n")
    with pytest.raises(BadInput, match=r"run\.yaml:2: .*indent with spaces"):
        imported(tmp_path, tmp_path / "run.yaml")


@pytest.mark.parametrize(
    ("report", "verdict"),
    [
        (lambda n: dograh(asks(60 * n), says(60 * n + 3), number=n), "pass"),
        (bolna, "inconclusive"),
        (lambda n: assist(HEARD, MEANT, SPOKE, start=60 * n), "inconclusive"),
    ],
    ids=["Dograh", "Bolna", "Home Assistant"],
)
def test_a_platform_that_times_only_a_part_of_the_silence_can_fail_but_not_pass(tmp_path, report, verdict):
    log = saved(tmp_path, *map(report, range(1, 61)))
    done = imported(tmp_path, log, *SLO)
    assert (done.result["verdict"], "understated_silence" in codes(done)) == (verdict, verdict != "pass")
    assert imported(tmp_path, log, "--set", "slo.silence_p95=500ms").result["verdict"] == "fail"


def message(role, **more):
    return {"role": role, "content": f"Words of the {role}.", **more}


OWN = {"id": "a", "messages": [message("user"), message("assistant", wait_ms=900)]}
ANSWERED = assist(HEARD, MEANT, SPOKE, start=-60)


@pytest.mark.parametrize(
    ("whole", "lost"),
    [
        (DOGRAH, dograh(asks(60), rtf("pipeline-error", 62.5, fatal=True), number=2)),
        (DOGRAH, {"id": 2, "created_at": at(60), "gathered_context": {"call_disposition": "pipeline_error"}}),
        (
            bolna(),
            bolna(2, status="error", latency_data=None, transcript="", telephony_data={"provider": "x"}),
        ),
        (ANSWERED, assist(("error", 3.2, {"code": "stt-stream-failed"}))),
        (ANSWERED, assist(HEARD, MEANT, SPOKE, ("error", 4.6, {"code": "tts-failed"}))),
        (OWN, {"id": "b", "messages": [], "end_reason": "llm_error"}),
    ],
)
def test_a_call_that_the_platforms_error_ended_has_a_failed_turn(tmp_path, whole, lost):
    options = ("--latency-field", "wait_ms") if whole is OWN else ()
    done = imported(tmp_path, saved(tmp_path, whole, name="1.json"), saved(tmp_path, lost), *options)
    assert [turn["outcome"] for turn in done.turns if turn["call"] == 1] == ["failed"]


def test_a_dograh_call_that_was_never_greeted_is_lost(tmp_path):
    dead = dograh(rtf("node-transition", 60), number=3, cost_info={"call_duration_seconds": 20})
    done = imported(tmp_path, saved(tmp_path, DOGRAH, DOGRAH | {"id": 2}, dead))
    assert outcomes(done) == ["answered"] * 4 + ["timed_out"]


def test_a_customers_own_outcome_is_no_error_of_the_platform(tmp_path):
    run = DOGRAH | {"gathered_context": {"call_disposition": "payment_failed"}}
    assert outcomes(imported(tmp_path, saved(tmp_path, run))) == ["answered"] * 2


def test_a_false_wake_word_is_no_lost_call(tmp_path):
    nobody = assist(("error", 3.2, {"code": "stt-no-text-recognized"}))
    assert outcomes(imported(tmp_path, saved(tmp_path, ANSWERED, nobody))) == ["answered"]


@pytest.mark.parametrize(
    ("report", "turns"),
    [
        (DOGRAH, [("Where is my parcel?", "It left on Monday."), ("Can you check?", "I have checked.")]),
        (bolna(), [("Where?", "In Leeds."), ("Where?", "Leeds.")]),
        (ANSWERED, [("lock the door", "It is locked.")]),
    ],
)
def test_the_same_reports_serve_as_dialogues(tmp_path, report, turns):
    [dialogue] = scenario(f"calls.dialogues={saved(tmp_path, report)}").resolved()["calls"]["dialogues"]
    assert [(turn["caller"], turn["agent"]) for turn in dialogue["turns"]] == turns


def call_of(name, *waits):
    replies = (message("assistant", metrics={"llmWait": 5, "totalWait": wait}) for wait in waits)
    turns = [said for reply in replies for said in (message("user"), reply)]
    return {
        "id": name,
        "metrics": {"totalWait": 55},
        "messages": [message("assistant", metrics={"totalWait": 77}), *turns],
    }


ROWS = [("a", 0, 900), ("b", 5, 2500), ("a", 10, 1400)]


@pytest.mark.parametrize(
    ("name", "text", "field"),
    [
        (
            "calls.json",
            json.dumps({"data": [call_of("a", 900, 1400), call_of("b", 2500)]}),
            "metrics.total_wait",
        ),
        ("calls.yaml", yaml.safe_dump([call_of("a", 0.9, 1.4), call_of("b", 2.5)]), "metrics.totalWait"),
        ("lists.jsonl", '{"id": "a", "waits": [900, 1400]}\n{"id": "b", "waits": [2500]}', "waits"),
        (
            "app.log",
            'Starting\n{"event": "ready"}\n'
            + "\n".join(json.dumps({"callId": c, "time": at(t), "wait": w}) for c, t, w in ROWS),
            "wait",
        ),
        (
            "turns.csv",
            "Call ID;Time;Wait (s)\n"
            + "\n".join(f"{c};{at(t)};{w // 1000},{w % 1000 // 100}" for c, t, w in ROWS),
            "Wait (s)",
        ),
    ],
)
def test_a_named_field_gives_the_latencies_in_any_shape_of_file(tmp_path, name, text, field):
    (tmp_path / name).write_text(text)
    done = imported(tmp_path, tmp_path / name, "--latency-field", field)
    assert [(turn["call"], turn["silence_ms"]) for turn in done.turns] == [(0, 900), (0, 1400), (1, 2500)]
    assert done.result["import"]["frameworks"] == ["other"]


@pytest.mark.parametrize(("field", "silence"), [("wait", 40), ("wait:s", 40_000), ("wait:ms", 40)])
def test_a_unit_after_the_name_overrides_the_guess(tmp_path, field, silence):
    done = imported(tmp_path, saved(tmp_path, {"wait": 40}), "--latency-field", field)
    assert done.silences == [silence]


def test_a_row_with_no_reply_is_unanswered_and_one_with_no_latency_is_counted(tmp_path):
    rows = [f"{at(0)},Is it there?,Yes.,900", f"{at(9)},And now?,,", f"{at(20)},Hello again?,Sorry.,"]
    (tmp_path / "t.csv").write_text("\n".join(["time,user,bot,ms", *rows, "Average,,,900"]))
    done = imported(tmp_path, tmp_path / "t.csv", "--latency-field", "ms")
    assert (outcomes(done), done.skipped) == (["answered", "timed_out"], {"no_latency": 1})


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.csv", "call,ms\na,900\na,\na,800"), ("t.jsonl", '{"ms": 900}\n{"ms": null}\n{"ms": 800}')],
)
def test_an_empty_latency_is_counted_though_its_row_has_no_words(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    done = imported(tmp_path, tmp_path / name, "--latency-field", "ms")
    assert (done.silences, done.skipped) == ([900, 800], {"no_latency": 1})
    assert "untimed_replies" in codes(done)


@pytest.mark.parametrize(
    ("untimed", "limit", "verdict"),
    [(24, "p95", "inconclusive"), (24, "p50", "pass"), (2, "p95", "pass")],
)
def test_a_pass_holds_even_if_the_untimed_turns_were_the_slowest(tmp_path, untimed, limit, verdict):
    rows = [{"call_id": n // 4, "ms": None if n % (300 // untimed) == 1 else 900} for n in range(300)]
    slo = f"slo={{silence_{limit}: 2s}}"
    done = imported(tmp_path, saved(tmp_path, *rows), "--latency-field", "ms", "--set", slo)
    assert (done.result["verdict"], "untimed_tail" in codes(done)) == (verdict, verdict != "pass")


def test_a_status_of_failed_counts_in_any_row_of_a_call(tmp_path):
    rows = {"call_id": "a", "ms": 900, "status": "ok"}, {"call_id": "a", "status": "failed"}
    done = imported(tmp_path, saved(tmp_path, *rows), "--latency-field", "ms")
    assert outcomes(done) == ["answered", "failed"]


def test_parts_of_a_call_are_all_read_and_its_repeated_reports_once(tmp_path):
    parts = [{"call_id": "a", "events": [{"ms": wait}]} for wait in (5000, 900)]
    growing = [{"call_id": "b", "events": [{"ms": 700}, {"ms": 800}][:turns]} for turns in (1, 2)]
    done = imported(tmp_path, saved(tmp_path, *parts, *growing), "--latency-field", "ms")
    assert (done.silences, done.skipped) == ([5000, 900, 700, 800], {"duplicate": 1})


def test_a_wrong_name_is_told_the_fields_that_hold_numbers(tmp_path):
    log = saved(tmp_path, call_of("a", 900))
    with pytest.raises(BadInput, match=r"no record has a number in wait\. These do: metrics\.total_wait"):
        imported(tmp_path, log, "--latency-field", "wait")
    with pytest.raises(BadInput, match="For any other log, give --latency-field"):
        imported(tmp_path, log)
