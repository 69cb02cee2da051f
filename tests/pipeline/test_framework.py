"""A preset plays its framework's transport, long waits, CPU and memory."""

import pytest

from agentsim.errors import BadInput
from agentsim.planning.capacity.report import first_to_give_out
from agentsim.reports.provenance import provenance
from tests.playing import play, scenario

DELAYS = "asr=none", "llm=0ms", "tts=0ms"
LINE = "{caller: Hello, agent: Hello there., duration: 2s}"
LONG_CALLS = f"calls.dialogues=[{{turns: [{', '.join([LINE] * 40)}]}}]"


def rules(keys):
    return f"turn_taking={{{keys}}}"


def crowd(calls, keys, *more, turns=100):
    load = f"load={{concurrency: {calls}, ramp: 4s}}", "warmup=5s", f"turns={turns}"
    return play(*DELAYS, LONG_CALLS, *load, rules(keys), *more)


def test_the_transport_adds_its_delay_once():
    assert play(rules("transport: 300ms, network: 20ms")).silences == [788 + 340]


def test_its_share_of_turns_get_the_long_wait_which_is_said_to_set_the_tail():
    played = crowd(4, "long_wait: {share: 25%, endpointing: 3s}", turns=300)
    assert set(played.silences) - {None} == {300, 3000}
    assert played.silences.count(3000) / len(played.silences) == pytest.approx(0.25, abs=0.06)
    assert "3.0 s on 25% of turns, which sets the p95" in played.warnings["long_wait"]


@pytest.mark.parametrize(
    ("asr", "tts", "keys", "expected"),
    [
        ("openai-asr", "openai-tts", "preset: pipecat", (0, 0.5)),
        ("realtime-asr", "wyoming-tts", "preset: pipecat-timeout", (1.705, 0)),
        ("realtime-asr", "openai-tts", "preset: pipecat, prebuffer: 0s, transcript_wait: 1s", (1, 0)),
        ("realtime-asr", "openai-tts", "preset: livekit", (0, 0)),
    ],
)
def test_pipecat_waits_only_for_the_engines_that_it_really_waits_for(asr, tts, keys, expected):
    engines = f"engines.ear={{kind: {asr}}}", f"engines.voice={{kind: {tts}}}"
    taking = scenario(*engines, rules(keys)).turn_taking
    assert (taking.transcript_wait, taking.prebuffer) == expected


def test_a_turn_waits_for_a_transcript_that_is_never_marked_final():
    assert play(rules("transcript_wait: 1700ms")).silences == [1700 + 788 - 470]


def test_one_pipecat_process_slows_and_then_gives_out_where_several_do_not():
    few, many, too_many = (crowd(calls, "preset: pipecat-timeout").result for calls in (1, 24, 30))
    assert few["silence_ms"]["p50"] == 820 + 135
    assert 100 < many["silence_ms"]["p50"] - few["silence_ms"]["p50"] < 400
    assert too_many["turns"]["timed_out"] > 90
    assert "fills its 1 process at about 25 calls" in too_many["saturation"]["sentence"]
    spread = crowd(30, "preset: pipecat-timeout, framework: {processes: 4}").result
    said = ["few_processes" in {each["code"] for each in run["warnings"]} for run in (few, many, spread)]
    assert said == [False, True, False]
    assert spread["silence_ms"]["p50"] < few["silence_ms"]["p50"] + 15


def test_an_overrun_framework_is_named_although_an_engine_would_fill_sooner():
    voice = "tts=slow", "engines.slow={kind: modelled, stage: tts, slots: 1, fixed: 1s}"
    result = crowd(30, "preset: pipecat-timeout", *voice).result
    assert "fills its 1 process at about 25 calls" in result["saturation"]["sentence"]


def test_a_longer_timeout_is_not_advised_where_the_framework_was_overrun_if_only_at_a_peak():
    def advice(calls, *more):
        load = f"load={{arrivals: {['0s'] * calls + ['30min']}}}"
        played = play(load, rules("preset: pipecat-timeout"), *more)
        assert played.result["load"]["mean_calls"] < 5
        return played.warnings["timed_out_turns"]

    assert advice(30).endswith("Give it more processes or cores.")
    assert "Raise turn_taking.timeout" in advice(20, "tts=10min")


def test_livekit_has_a_process_for_each_call_and_is_held_by_the_host():
    host = "devices.cpu={kind: cpu, cores: 4, memory: 3GB}"
    held, overrun, too_big = (crowd(calls, "preset: livekit", host).result for calls in (15, 25, 40))
    assert held["turns"]["timed_out"] == 0 and held["host"]["busy_cores"] == pytest.approx(1.9, abs=0.2)
    assert overrun["turns"]["timed_out"] > 90
    assert "fills the host's 4 cores at about 22 calls" in overrun["saturation"]["sentence"]
    assert too_big["verdict"] == "does_not_fit"


def test_engines_get_the_cores_that_the_framework_leaves():
    on_cpu = (
        "devices.cpu={kind: cpu, cores: 1}",
        "engines.ear.device=cpu",
        "engines.voice.host={fixed: 100ms}",
    )
    assert play(*on_cpu, rules("framework: {cores_per_call: 0.5}")).silences == [788 + 170 + 200]


def test_with_no_preset_the_silence_is_said_to_be_the_servers():
    assert "the silence is the server's" in provenance([play().typed])
    assert "server" not in provenance([play(rules("preset: livekit")).typed])


def test_a_plan_names_the_framework_when_that_gives_out():
    said = first_to_give_out(crowd(30, "preset: pipecat-timeout").typed)
    assert said.endswith("at about 25 calls. Raise turn_taking.framework.processes.")


@pytest.mark.parametrize("key", ["processes: 0", "processes: many", "max_load: 0%"])
def test_a_framework_that_could_serve_nobody_is_refused_by_its_key(key):
    with pytest.raises(BadInput, match=f"turn_taking.framework.{key.split(':')[0]}: "):
        scenario(rules(f"framework: {{{key}}}"))
