"""On the example, whose transcript takes 170 ms, its first sentence 200 more, and that one's audio 118."""

import json

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from agentsim.engines.stack import stack_of
from agentsim.errors import BadInput
from agentsim.records.journal import read_turns
from agentsim.results.breakdown import breakdown
from agentsim.runtime.setup import RunSetup
from agentsim.scenarios.calls import CallScripts
from tests.playing import dialogue, play, play_setup, scenario, together

REPLY = "It left on Tuesday. It arrives tomorrow."


def rules(**keys):
    return f"turn_taking={json.dumps(keys)}"


def parts(played):
    return {name: value for name, value in played.result["breakdown_ms"].items() if value}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"asr_after": "200ms"}, {"endpointing": 200, "asr": 170, "llm": 200, "tts": 118}),
        ({"asr_after": "200ms", "endpointing": "800ms"}, {"endpointing": 800, "llm": 200, "tts": 118}),
        (
            {"asr_after": "200ms", "endpointing": "500ms", "early_llm": True},
            {"endpointing": 200, "asr": 170, "llm": 200, "tts": 118},
        ),
        ({"asr_after": "200ms", "endpointing": "800ms", "early_llm": True}, {"endpointing": 800, "tts": 118}),
        ({"network": "40ms"}, {"endpointing": 300, "asr": 170, "llm": 200, "tts": 118, "network": 80}),
        ({"shortest_sentence": 20}, {"endpointing": 300, "asr": 170, "llm": 240, "tts": 160}),
        (
            {"tool_calls": {"share": "100%", "delay": "1s", "request": "look it up"}},
            {"endpointing": 300, "asr": 170, "llm": 160 + 200, "tool": 1000, "tts": 118},
        ),
        (
            {
                "asr_after": "0ms",
                "endpointing": "2s",
                "early_llm": True,
                "tool_calls": {"share": "100%", "delay": "1s", "request": "look it up"},
            },
            {"endpointing": 2000, "tool": 1000, "llm": 200, "tts": 118},
        ),
    ],
)
def test_only_the_critical_path_is_in_the_silence(keys, expected):
    played = play(rules(**keys))
    assert parts(played) == pytest.approx(expected)
    assert played.silences == [sum(expected.values())]


def test_a_first_clause_goes_to_tts_when_the_word_after_it_arrives():
    played = play(dialogue("Of course, it left on Tuesday, and it is close."), rules(first_clause=8))
    assert played.silences == [470 + 160 + 80 + 2 * len("Of course,")]
    assert [job.work for job in played.turns[0].jobs[2:]] == [10, 36]


@pytest.mark.parametrize(("prebuffer", "silence"), [("0s", 670 + 86), ("500ms", 670 + 98), ("9s", 788)])
def test_a_prebuffer_holds_a_sentence_until_enough_of_it_has_come(prebuffer, silence):
    assert play("engines.voice.chunk=200ms", rules(prebuffer=prebuffer)).silences == [silence]


def test_a_preset_gives_way_to_keys_beside_it():
    plain = scenario("turn_taking.preset=livekit").turn_taking
    changed = scenario(rules(preset="LiveKit", endpointing="2s", barge_in={"share": "5%"})).turn_taking
    assert (changed.endpointing, changed.barge_in.share) == (2, 0.05)
    assert changed.early_llm and changed.barge_in.detection == plain.barge_in.detection != 0.2
    with pytest.raises(BadInput, match="did you mean pipecat"):
        scenario("turn_taking.preset=pipekat")


def test_the_caller_speaks_after_the_greeting_which_is_reported_apart():
    played = play(rules(greeting="Hello, and welcome to the shop."), "calls.think_time=1s")
    greeting, turn = played.turns
    assert greeting.audible == pytest.approx(0.142)
    assert turn.spoke == pytest.approx(0.142 + 31 / 15 + 1)
    assert played.result["turns"]["scored"] == 1 and played.result["silence_ms"]["max"] == 788
    assert played.result["greetings"] == {"turns": 1, "silence_ms": {"p50": 142, "p95": 142}}


def test_a_greeting_that_never_comes_is_warned_of():
    played = play(rules(greeting="Hello. " * 3, timeout="5s"), "engines.voice.fixed=6s")
    assert "1 of 1 greetings never reached the caller (timed out)" in played.warnings["lost_greetings"]


def barging(after, **keys):
    return rules(barge_in={"share": "100%", "after": after, "detection": "200ms"}, **keys)


def test_an_interrupting_caller_begins_the_next_turn_and_the_unplayed_speech_is_waste():
    played = play(dialogue(REPLY, REPLY), barging("1s"))
    first, second = played.turns
    assert second.spoke == first.barged_in == pytest.approx(first.due + 1.788)
    assert first.ended == pytest.approx(first.due + 1.988)
    assert played.silences == [788, 788]
    # 1.2 s of the first sentence's 19/15 were played, and none of the second.
    unheard = 1 - 1.2 / (19 / 15)
    wasted = {name: engine["wasted_ms"] / 2 for name, engine in played.result["engines"].items()}
    expected = {"ear": 0, "brain": 240 * (1 - 20 * (1 - unheard) / 41), "voice": 118 * unheard + 120}
    assert wasted == pytest.approx(expected, abs=0.001)
    interrupted = {"replies": 2, "rate": 1, "discarded_audio_ms": 2 * 1400, "stop_ms": None}
    assert played.result["barge_in"] == interrupted


def test_an_interruption_cancels_work_whose_running_step_still_holds_its_slot():
    slow = "engines.voice={kind: modelled, stage: tts, fixed: 5s, slots: 1}"
    played = play(dialogue(REPLY + " Thank you.", "Yes."), barging("500ms"), slow)
    first, second = played.turns
    assert [job.cancelled for job in first.jobs[2:]] == [False, True]
    assert second.jobs[2].started == pytest.approx(first.due + 10.67)
    assert first.outcome == "answered" and not first.underruns


def test_a_gap_that_the_caller_cuts_short_is_still_an_underrun():
    played = play("engines.voice.fixed=5s", "engines.voice.per_char=0ms", barging("2s"))
    assert played.turns[0].underruns == [pytest.approx(2 - 19 / 15)]


def test_a_reply_that_is_over_before_the_caller_would_cut_in_is_not_interrupted():
    assert play(barging("3s")).result["barge_in"] is None


def test_the_same_replies_are_interrupted_on_any_engine_and_at_the_share_asked_for():
    def interrupted(*settings):
        played = play(*together(200), "turn_taking.barge_in.share=30%", *settings)
        return {turn.call for turn in played.turns if turn.barged_in is not None}

    calls = interrupted()
    assert 45 <= len(calls) <= 75 and calls == interrupted("engines.voice.fixed=900ms")


def test_replicas_per_call_share_no_queue_and_each_take_their_memory():
    voice = (
        "{kind: modelled, stage: tts, fixed: 1s, slots: 1, memory: 300MB, device: cpu, replicas: per_call}"
    )
    settings = (*together(3), f"engines.voice={voice}", "devices.cpu={kind: cpu, cores: 8, memory: 1GB}")
    played = play(*settings)
    assert played.silences == [1670] * 3
    assert played.result["memory"]["cpu"]["needed_mb"] == 900
    assert play(*settings, *together(4)).result["verdict"] == "does_not_fit"


def test_replicas_per_call_carry_over_to_a_prediction():
    settings = ("load.concurrency=3", "duration=10s", "engines.piper.replicas=per_call")
    assert play(*settings, bundled="callcenter", profile="m5-max").result["engines"]["piper"]["replicas"] == 3


def test_hundreds_of_calls_may_each_have_a_replica():
    loaded = scenario("load.concurrency=300", "engines.piper.replicas=per_call", bundled="callcenter")
    assert stack_of(loaded).spec("tts").settings.replicas == 300


MS = st.sampled_from(["0ms", "150ms", "700ms"])


@given(
    keys=st.fixed_dictionaries(
        {
            "endpointing": MS,
            "asr_after": MS,
            "early_llm": st.booleans(),
            "network": MS,
            "prebuffer": MS,
            "shortest_sentence": st.sampled_from([0, 20]),
            "first_clause": st.sampled_from([None, 3]),
            "greeting": st.sampled_from([None, "Hello."]),
            "barge_in": st.fixed_dictionaries({"share": st.just("50%"), "detection": MS}),
            "tool_calls": st.fixed_dictionaries({"share": st.just("50%"), "delay": MS}),
        }
    ),
    asr=st.sampled_from(["ear", "none"]),
    llm=st.sampled_from(["brain", "none"]),
    tts=st.sampled_from(
        ["voice", "{engine: voice, overflow: {engine: 50ms, after: 30ms}, cache: {learn: 2}}"]
    ),
)
def test_any_turn_taking_breaks_down_into_parts_that_sum_to_the_silence(keys, asr, llm, tts):
    words = dialogue("... Well, yes. " + REPLY, REPLY)
    settings = (*together(3), words, rules(**keys), f"asr={asr}", f"llm={llm}", f"tts={tts}")
    played = play(*settings, "engines.voice.slots=1", "engines.voice.chunk=400ms")
    assert played.result["turns"]["answered"] == 6
    for turn in played.turns:
        pieces = breakdown(turn)
        assert sum(pieces.values()) == pytest.approx(turn.silence)
        assert min(pieces.values()) > -1e-9 and "other" not in pieces
        assert pieces.get("tool", 0) == pytest.approx(turn.tool)


def test_turns_read_back_from_their_file_are_the_turns_that_were_played(tmp_path):
    keys = {
        "greeting": "Hi.",
        "network": "10ms",
        "barge_in": {"share": "100%"},
        "tool_calls": {"share": "100%"},
    }
    played = play_setup(RunSetup.of(scenario(rules(**keys))), tmp_path).turns
    for saved, turn in zip(read_turns(tmp_path), played, strict=True):
        assert breakdown(saved) == pytest.approx(breakdown(turn), abs=1e-5)
        assert (saved.reply, saved.greeting, saved.tool) == (turn.reply, turn.greeting, turn.tool)
        assert saved.discarded == pytest.approx(turn.discarded, abs=1e-5)


def test_a_greeting_is_read_by_the_llm_as_the_answer_to_a_hello_and_may_have_slots():
    played = play(rules(greeting="Hello, {city}."), "calls.slots={city: [Graz]}")
    greeting, turn = played.turns
    assert greeting.reply == "Hello, Graz."
    assert turn.jobs[1].prompt_tokens == 1 + 2 + 4


def test_a_saved_call_begins_with_the_wait_for_its_greeting(tmp_path):
    play_setup(RunSetup.of(scenario(rules(greeting="Hello."))), tmp_path, save_call=0)
    stereo, rate = soundfile.read(tmp_path / "call-0.wav")
    assert stereo[:, 1].nonzero()[0][0] / rate == pytest.approx(0.092, abs=0.001)


def test_a_turn_that_times_out_before_its_tool_runs_counts_among_the_tool_calls():
    played = play(rules(tool_calls={"share": "100%"}, timeout="2s"), "engines.brain.fixed=3s")
    assert played.result["tool_calls"] == {"turns": 1, "silence_ms": {"p50": None, "p95": None}}


def test_a_turn_may_opt_out_of_the_share_of_tool_calls():
    played = play(rules(tool_calls={"share": "100%"}), "calls.dialogues.0.turns.0.calls_tool=false")
    assert played.silences == [788]


@pytest.mark.parametrize(
    ("keys", "more"),
    [
        ({"greeting": "x" * 30}, 2 + 0.6),
        ({"tool_calls": {"share": "100%", "delay": "4s"}}, 4),
        ({"barge_in": {"share": "100%", "after": "1s"}}, 1 - 40 / 15 - 0.6),
    ],
)
def test_the_length_that_a_call_is_planned_at_follows_the_turn_taking(keys, more):
    plain, changed = (CallScripts(one).typical_seconds() for one in (scenario(), scenario(rules(**keys))))
    assert changed - plain == pytest.approx(more)
