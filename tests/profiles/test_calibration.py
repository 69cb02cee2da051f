"""Calibration on the virtual clock, where the truth that it should find is known, and then for real."""

import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from agentsim.engines.hardware import usable_cores
from agentsim.engines.modelled.costs import COSTS
from agentsim.pipeline.agent import open_pipeline
from agentsim.profiles.calibration.crowding import DeviceUse, device_uses, fit_crowding
from agentsim.profiles.calibration.fitting import FITTERS
from agentsim.profiles.calibration.rounds import plan_calibration, run_rounds
from agentsim.profiles.calibration.trials import TimedEngine, run_mix
from agentsim.profiles.calibration.writing import fitted_costs
from agentsim.runtime.clocks import on_virtual_clock
from agentsim.runtime.setup import RunSetup
from tests.playing import EXAMPLE, agentsim, play, scenario

TRUTH = {
    "ear": "stage: asr, slots: 1, fixed: 500ms, per_audio_second: 20ms, per_char: 3ms, "
    "crowding: {1: 1.1, 2: 1.2}",
    "brain": "stage: llm, fixed: 20ms, per_prompt_token: 4ms, per_token: 15ms, token_chars: 7, "
    "message_tokens: 5, batch: {2: 1.6, 4: 2.2, 8: 3, 16: 5}, crowding: {1: 1.3, 2: 3}",
    "voice": "stage: tts, slots: 1, fixed: 60ms, per_char: 6ms, chars_per_second: 17, digit_chars: 6, "
    "leading_silence: 40ms, trailing_silence: 200ms",
}
STACK = "asr=ear", "llm=brain", "tts=voice", "devices.cpu={kind: cpu, cores: 2}"


def known_machine(**changes):
    return [
        f"engines.{name}={{kind: modelled, device: cpu, {keys}}}" for name, keys in (TRUTH | changes).items()
    ]


def timed(settings, trials, server=False):
    """The known machine's engines, once `trials` has put them through their paces."""
    setup = RunSetup.of(scenario(*STACK, *settings, bundled="callcenter"))

    async def measure():
        async with open_pipeline(setup.scenario, setup.stack) as pipeline:
            engines = [
                TimedEngine(stage, stage.engine.facts.name, setup.scenario, setup.speech)
                for stage in pipeline.stages
                if stage.engine.facts.name in TRUTH
            ]
            for engine in engines:
                engine.facts = replace(engine.facts, server=True, slots=None) if server else engine.facts
            await trials(engines)
            return engines

    return on_virtual_clock(measure)


def calibrated(settings, server=False, seconds=200, as_seen=lambda engine: None, card=None):
    """By name, each engine's entry in the profile, and its device. `as_seen` may alter its timings."""
    engines = timed(settings, lambda engines: run_rounds(engines, seconds, 16, lambda line: None), server)
    for engine in engines:
        as_seen(engine)
    fits = {engine: FITTERS[engine.facts.stage](engine.timings) for engine in engines}
    uses = device_uses(fits, 2, card)
    return {engine.facts.name: fitted_costs(engine, fit, uses) for engine, fit in fits.items()}, uses


def checked(found):
    return COSTS[found["costs"]["stage"]].model_validate(found["costs"])


def modelled(found, uses):
    """The settings that play what calibration found."""
    return [
        *(f"devices.{use.device}={{kind: cpu, cores: {use.cores}}}" for use in uses.values()),
        *(f"engines.{name}={json.dumps({'kind': 'modelled'} | one['costs'])}" for name, one in found.items()),
    ]


def silences(engines, calls, turns=300):
    played = play(*STACK, *engines, f"load.concurrency={calls}", f"turns={turns}", bundled="callcenter")
    return np.percentile([turn.silence for turn in played.turns if turn.scored], [50, 90])


def slow_down(trials, pace):
    for trial in trials:
        trial.timing.ended = trial.timing.started + pace * trial.timing.running


def test_calibration_finds_the_costs_and_the_crowding_of_a_known_machine():
    found, _ = calibrated(known_machine())
    ear, brain, voice = map(checked, found.values())
    assert (ear.fixed.median, ear.crowding) == (
        pytest.approx(0.5, rel=0.01),
        pytest.approx({1: 1.1, 2: 1.2}, rel=0.01),
    )
    assert (brain.per_token.median, brain.per_prompt_token) == pytest.approx((0.015, 0.004), rel=0.01)
    assert (brain.token_chars, brain.message_tokens) == (7, 5)
    assert brain.crowding == pytest.approx({1: 1.3, 2: 3}, rel=0.01)
    assert brain.batch == pytest.approx({1: 1, 2: 1.6, 3: 1.9, 4: 2.2, 8: 3, 16: 5}, rel=0.01)
    assert (voice.fixed.median, voice.per_char.median) == pytest.approx((0.06, 0.006), rel=0.01)
    assert (voice.chars_per_second, voice.digit_chars, voice.leading_silence) == pytest.approx(
        (17, 6, 0.04), rel=0.01
    )
    assert max(error for one in found.values() for error in one["fit_error"].values()) < 0.01
    assert (brain.prefix_cache, {one["slow"]["scale"] for one in found.values()}) == ("shared", {1.02})


def test_a_noisy_machines_calibration_predicts_its_silence_under_load():
    truth = known_machine(**{name: f"{keys}, jitter: 10%" for name, keys in TRUTH.items()})
    found, uses = calibrated(truth)
    assert silences(modelled(found, uses), 5, 400) == pytest.approx(silences(truth, 5, 400), rel=0.08)
    assert max(one["slow"]["scale"] for one in found.values()) < 1.15  # jitter is played, and is not drift


def test_drift_between_rounds_widens_the_range_to_hold_them_all():
    def drifting(engine):
        for trials, pace in zip(engine.timings.rounds, itertools.cycle([0.9, 1.0, 1.1])):
            slow_down(trials, pace)

    ear = calibrated([*known_machine(), "llm=none", "tts=0ms"], as_seen=drifting)[0]["ear"]
    assert 0.7 < ear["fast"]["scale"] < 0.9 < 1.1 < ear["slow"]["scale"] < 1.4


def test_too_few_rounds_to_show_drift_do_not_pass_for_a_steady_machine():
    assert calibrated(known_machine(), seconds=1)[0]["ear"]["slow"]["scale"] > 1.2


@pytest.mark.parametrize("cache", ["shared", "per_call", "none"])
@pytest.mark.parametrize("reports_tokens", [True, False])
def test_a_servers_prefix_cache_is_found_whether_or_not_it_reports_cached_tokens(cache, reports_tokens):
    def as_seen(engine):
        for trial in [] if reports_tokens else engine.timings.alone:
            trial.timing.prompt_tokens = 0

    brain = "stage: llm, per_prompt_token: 4ms, per_token: 15ms, token_chars: 7, message_tokens: 4"
    alone = [*known_machine(brain=f"{brain}, prefix_cache: {cache}"), "asr=none", "tts=0ms"]
    found = checked(calibrated(alone, server=True, seconds=60, as_seen=as_seen)[0]["brain"])
    assert (found.prefix_cache, found.message_tokens) == (cache, 4)
    assert (found.per_prompt_token, found.per_token.median) == pytest.approx((0.004, 0.015), rel=0.02)


def test_a_system_prompt_that_is_read_on_every_turn_is_not_taken_for_framing():
    prompt = "calls.system_prompt=It is {time}. " + "The lamp is off. " * 50
    brain = checked(calibrated([*known_machine(), prompt, "asr=none", "tts=0ms"], seconds=60)[0]["brain"])
    assert (brain.message_tokens, brain.per_prompt_token) == (5, pytest.approx(0.004, rel=0.02))


def test_an_asr_that_works_during_speech_is_found_to_stream():
    truth = [
        *known_machine(ear="stage: asr, streaming: 80ms, fixed: 30ms, per_audio_second: 100ms"),
        "llm=none",
        "tts=0ms",
    ]
    ear = checked(calibrated(truth, server=True)[0]["ear"])
    assert ear.streaming
    assert (ear.fixed.median, ear.per_audio_second.median) == pytest.approx((0.03, 0.1), rel=0.01)


def test_a_server_that_batches_is_predicted_under_load():
    voice = "stage: tts, fixed: 200ms, per_char: 2ms, slots: 8, batch: {8: 2}"
    truth = [*known_machine(voice=voice), "asr=none", "llm=none"]

    def from_outside(engine):
        for trial in (trial for mix in engine.timings.mixes for trial in mix.trials):
            trial.timing.started = trial.timing.queued

    found, uses = calibrated(truth, server=True, as_seen=from_outside)
    model = [*modelled(found, uses), "asr=none", "llm=none"]
    for calls in (20, 60):
        assert silences(model, calls) == pytest.approx(silences(truth, calls), rel=0.15)


@pytest.mark.parametrize(
    ("second", "devices"), [("cpu", {"servers"}), ("other", {"ear-server", "voice-server"})]
)
def test_servers_that_slow_each_other_share_a_device(second, devices):
    both = known_machine(ear="stage: asr, fixed: 500ms", voice="stage: tts, fixed: 300ms, per_char: 2ms")
    truth = [*both, "devices.other={kind: cpu, cores: 2}", f"engines.voice.device={second}", "llm=none"]
    found, uses = calibrated(truth, server=True)
    assert {use.device for use in uses.values()} == devices
    assert silences([*modelled(found, uses), "llm=none"], 12) == pytest.approx(silences(truth, 12), rel=0.05)


def test_a_server_that_is_said_to_be_on_a_card_takes_its_share_of_it():
    alone = [*known_machine(voice="stage: tts, fixed: 100ms"), "asr=none", "llm=none"]
    assert calibrated(alone, server=True, seconds=30, card="cuda:0")[1]["voice"] == DeviceUse(
        "cuda:0", 1, 0.5
    )


def test_a_streaming_voice_is_found_to_stream():
    streaming = "stage: tts, slots: 1, fixed: 100ms, per_char: 20ms, chunk: 500ms, per_earlier_second: 10ms"
    voice = checked(calibrated([*known_machine(voice=streaming), "asr=none", "llm=none"])[0]["voice"])
    assert (voice.chunk, voice.per_char.median, voice.per_earlier_second) == pytest.approx(
        (0.5, 0.02, 0.01), rel=0.01
    )


def test_a_server_is_seen_from_outside_as_the_throughput_that_it_reaches():
    hidden = known_machine(voice="stage: tts, fixed: 100ms, per_char: 2ms")
    found, uses = calibrated([*hidden, "devices.cpu.cores=3", "asr=none", "llm=none"], server=True)
    assert (uses["voice"].device, uses["voice"].cores) == ("voice-server", pytest.approx(3, rel=0.01))
    assert checked(found["voice"]).crowding == pytest.approx(dict.fromkeys([1, 3, 7, 15], 1), rel=0.01)


@pytest.mark.slow
def test_a_real_engine_is_calibrated_and_then_validated(tmp_path):
    (tmp_path / "s.yaml").write_text(EXAMPLE)
    real = "--asr", "none", "--llm", "50ms", "--set", "engines.voice={kind: 'tests.engines.beeper:Beeper'}"
    quick = "--set", "calls.dialogues.0.turns.0.duration=100ms", "--set", "load.total_calls=null"
    profile = tmp_path / "box.json"
    assert (
        agentsim("calibrate", tmp_path / "s.yaml", *real, "--duration", "2s", "--out", profile).returncode
        == 0
    )
    costs = json.loads(profile.read_text())["engines"]["voice"]["costs"]
    assert (costs["source"], costs["device"]) == ("calibrated", "cpu")

    loads = "--concurrency", "1,2", "--turns", 2, "--out", tmp_path / "v", "--json"
    done = agentsim("validate", tmp_path / "s.yaml", *real, *quick, "--profile", profile, *loads)
    points = json.loads(done.stdout)["points"]
    assert [point["concurrency"] for point in points] == [1, 2]
    for point in points:
        p50 = point["silence_ms"]["p50"]
        assert [result["basis"] for result in (point["predicted"], *point["measured"])] == [
            "predicted",
            "mixed",
            "mixed",
        ]
        assert "engine_differs" not in [warning["code"] for warning in point["predicted"]["warnings"]]
        assert p50["error"] == pytest.approx(p50["predicted"] / p50["measured"] - 1, abs=1e-4)
        assert (
            min(p50["predicted"], p50["measured"]) > 400
        )  # the endpointing, the delay, and the engine's sleep


def test_calibration_refuses_to_replace_a_file_that_is_no_profile(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = agentsim("calibrate", "callcenter", "--out", tmp_path / "notes.txt")
    assert (done.returncode, (tmp_path / "notes.txt").read_text()) == (2, "mine")


def test_a_machine_that_drifts_is_not_taken_for_one_that_crowds():
    """It speeds up each round, and its later rounds hold more of the mixes' requests."""

    async def trials(engines):
        ear, voice = engines
        for pace, turns, mixed in ((1.5, 20, 5), (1.0, 5, 60)):
            for engine, count in (ear, turns), (voice, 1):
                engine.timings.rounds.append([])
                for _ in range(count):
                    await engine.run_alone()
            await run_mix({ear: 1, voice: 1}, mixed)
            slow_down([*ear.timings.mixes[-1].alone, *ear.timings.mixes[-1].trials], pace)

    ear, _ = timed([*known_machine(), "llm=none"], trials)
    uses = dict.fromkeys(("ear", "voice"), DeviceUse("cpu", 2, 1))
    crowding, _ = fit_crowding(ear, FITTERS["asr"](ear.timings), uses)
    assert crowding["crowding"]["1"] == pytest.approx(1.1, rel=0.03)


def test_every_engine_of_a_policy_is_lined_up_at_each_thread_count_and_a_server_once():
    policy = "tts={engine: kokoro, overflow: {engine: piper}, cache: {phrases: [Hi.], render_with: xtts}}"
    server = "engines.smollm={kind: openai-llm, url: 'http://127.0.0.1:9/v1', model: m}"
    busy = "engines.piper.replicas=per_call", "load={steps: [{duration: 10s, concurrency: 200}]}"
    first, second = plan_calibration([scenario(policy, server, *busy, bundled="callcenter")], [1, 2])
    assert [one.name for one in first[:2]] == ["whisper-1t", "smollm"]
    assert [(one.name, one.spec.settings.threads) for one in second] == [
        (f"{name}-2t", 2) for name in ("whisper", "kokoro", "piper", "xtts")
    ]
    assert second[2].spec.settings.replicas == math.ceil(usable_cores())


def test_estimated_engines_are_left_to_their_card_and_the_rest_are_measured():
    estimated = "engines.smollm={kind: estimated, stage: llm, model: Qwen/Qwen2.5-7B-Instruct}"
    (plan,) = plan_calibration([scenario(estimated, bundled="callcenter")], [])
    assert [one.name for one in plan] == ["whisper", "piper"]
