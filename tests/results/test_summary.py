import pytest

from agentsim.records.turn import RequestTiming
from agentsim.results.engines import fit_alone
from tests.playing import dialogue, play, together

ENDLESS = "load.total_calls=null"
TOOL = dialogue("It left on Tuesday. It arrives tomorrow.").replace(
    '"duration"', '"tool": "500ms", "duration"'
)


def test_timed_out_turns_rank_last_and_fail_the_slo():
    played = play(*together(20), "engines.ear.slots=1", "turn_taking.timeout=3s", "slo.silence_p90=2s")
    result = played.result
    assert result["turns"] == {"scored": 20, "answered": 14, "timed_out": 6, "failed": 0}
    assert [result["silence_ms"][name] for name in ("p50", "p90", "max")] == [788 + 9 * 170, None, None]
    assert result["silence_ms"]["mean"] == pytest.approx(sum(result["breakdown_ms"].values()))
    assert (result["verdict"], result["bottleneck"]) == ("fail", "ear")


@pytest.mark.parametrize("calls", [1, 100])
def test_the_saturating_load_is_the_same_from_below_and_from_above(calls):
    result = play(ENDLESS, f"load.concurrency={calls}", "duration=300s", "engines.voice.slots=1").result
    assert result["bottleneck"] == "voice"
    assert result["saturation"]["calls"] == pytest.approx(5.988 / 0.238, abs=0.05)
    assert ("overload it 4.0 times" in result["saturation"]["sentence"]) == (calls == 100)
    if calls == 100:
        assert result["load"]["turns_per_second"] == pytest.approx(1 / 0.238, rel=0.1)


@pytest.mark.parametrize("setting", ["turn_taking.network=250ms", TOOL])
def test_time_that_holds_no_engine_lets_more_calls_share_one(setting):
    result = play("engines.voice.slots=1", setting).result
    assert result["silence_ms"]["mean"] >= 788 + 500
    cycle = 5.988 - 0.788 + result["silence_ms"]["mean"] / 1000
    assert result["saturation"]["calls"] == pytest.approx(cycle / 0.238, abs=0.05)


def test_an_idle_second_voice_does_not_raise_the_saturating_load():
    spare = (
        "engines.spare={kind: modelled, stage: tts}",
        "tts={engine: voice, overflow: {engine: spare, after: 1s}}",
    )
    saturation = play("engines.voice.slots=1", *spare).result["saturation"]
    assert saturation["calls"] == pytest.approx(5.988 / 0.238, abs=0.05)


def test_a_shared_device_can_give_out_before_any_slot():
    shared = "devices.cpu={kind: cpu, cores: 2}", "engines.ear.device=cpu", "engines.voice.device=cpu"
    saturation = play(*shared).result["saturation"]
    assert (saturation["resource"], saturation["turns_per_second"]) == ("its cpu", round(2 / 0.408, 3))
    assert saturation["resource_kind"] == "cpu"


def test_an_engine_reports_its_real_time_factor_and_its_requests():
    voice = play().result["engines"]["voice"]
    assert (voice["requests"], voice["rtf"], voice["slowdown"]) == (2, round(0.238 / 2.6, 4), 1)


def test_the_baseline_fit_separates_prompt_from_reply():
    def job(tokens, prompt):
        first = 0.05 + 0.002 * prompt + 0.01
        return RequestTiming("llm", "llm", 0, 0, tokens, prompt, 0, first, first + 0.01 * (tokens - 1))

    fit = fit_alone([job(5, 10), job(10, 20), job(20, 40)])
    assert (fit.fixed, fit.per_work, fit.per_prompt_token) == pytest.approx((0.05, 0.01, 0.002))


def test_the_engine_that_holds_a_shared_device_is_the_bottleneck_and_not_the_one_that_waits_for_it():
    settings = ("devices.gpu={kind: gpu}", "engines.brain.device=gpu", "engines.voice.device=gpu")
    slow = ("engines.voice.fixed=1s", "load={concurrency: 6, ramp: 6s}", "duration=60s")
    assert play(*settings, *slow).result["bottleneck"] == "voice"


def test_a_device_may_have_a_plus_in_its_name():
    saturation = play("devices={a+b: {kind: gpu}, a: {kind: gpu}}", "engines.ear.device=a+b").typed.saturation
    assert (saturation.resource, saturation.turns_per_second) == ("its a+b", round(1 / 0.17, 3))


def test_a_p95_that_tool_calls_set_is_blamed_on_them_though_the_mean_is_an_engines():
    tools = (
        "turn_taking.tool_calls={share: 10%, delay: 400ms}",
        "engines.voice.fixed=1s",
        "engines.voice.slots=9",
    )
    result = play(ENDLESS, *tools, "turns=300", "slo.silence_p95=2s").typed
    assert max(result.breakdown_ms, key=result.breakdown_ms.get) == "tts"
    assert (result.verdict, result.tail.cause, result.bottleneck) == ("fail", "tool", None)
    assert result.saturation.sentence.startswith(
        "Tool calls set the p95: the slowest 5% of turns spend 0.40 s"
    )


def test_a_tail_is_blamed_on_what_sets_it_apart_unless_every_turn_is_too_slow():
    def cause(limit):
        queue = *together(10), "engines.ear.slots=1", "engines.voice.fixed=3s"
        return play(*queue, f"slo.silence_p95={limit}").typed.tail.cause

    assert (cause("4.7s"), cause("2s")) == ("asr_queue", "tts")
