import json
import shlex

import pytest

from agentsim.profiles import predict
from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import Prediction, predicted_setup
from agentsim.profiles.schema import Profile
from agentsim.records.files import to_plain
from agentsim.reports.answer import next_step
from agentsim.reports.sections import sections
from agentsim.results.judge import times_longer
from agentsim.runtime.run import play
from agentsim.runtime.setup import RunObserver
from agentsim.scenarios.loading import Override, load_scenario
from tests.playing import EXAMPLE, scenario

CALLS = "asr=hearing", "llm=none", "tts=speaking", "load.total_calls=100"


def profile(hearing=(), speaking=()):
    """With the endpointing, the middle's silence is 300 + 400 + 100 ms."""
    engines = {}
    for name, stage, fixed, scales in (
        ("hearing", "asr", "400ms", hearing),
        ("speaking", "tts", "100ms", speaking),
    ):
        ends = {end: {"scale": scale} for end, scale in zip(("fast", "slow"), scales, strict=False)}
        engines[name] = {
            "describes": {},
            "costs": {"stage": stage, "fixed": fixed, "source": "calibrated"},
            **ends,
        }
    return Profile.model_validate({"format": 1, "name": "box", "engines": engines})


def predicted(costs, *settings, folder=None, end=None, **observer):
    setup = predicted_setup(scenario(*CALLS, *settings), costs, end).prepared()
    return play(setup, folder, RunObserver(**observer)).result


def biggest_doubt(calls, costs):
    return Prediction.of(calls, costs).biggest_doubt()


WIDE = profile(hearing=(0.5, 1.5), speaking=(0.9, 1.1))


def test_the_figures_are_the_middles_and_the_bounds_reach_the_ends():
    result = predicted(WIDE)
    assert [one.silence_ms.p50 for one in (result.ends.fast, result, result.ends.slow)] == [590, 800, 1010]
    assert (result.silence_bounds_ms["p50"].low, result.silence_bounds_ms["p50"].high) == (590, 1010)


@pytest.mark.parametrize(
    ("limit", "verdict", "likely"),
    [("1010ms", "pass", "pass"), ("1s", "inconclusive", "pass"), ("799ms", "fail", "fail")],
)
def test_a_pass_is_the_slow_ends_and_a_fail_is_the_middles(tmp_path, limit, verdict, likely):
    result = predicted(WIDE, f"slo.silence_p50={limit}", folder=tmp_path)
    saved = json.loads((tmp_path / "result.json").read_text())
    assert result.verdict == result.slo["silence_p50"].verdict == saved["verdict"] == verdict
    assert result.likely_verdict == saved["likely_verdict"] == likely
    assert times_longer(result) is None
    assert len((tmp_path / "turns.jsonl").read_text().splitlines()) == 100


@pytest.mark.parametrize(
    ("middle", "scales", "verdict"), [("100ms", (1, 9), "fail"), ("1s", (0.1, 1.1), "inconclusive")]
)
def test_a_slow_end_that_passes_does_not_hide_a_miss_elsewhere_in_the_range(middle, scales, verdict):
    """A slow ASR lets the callers through one by one, so that no second sentence has to queue."""
    costs = profile(hearing=scales).model_dump()
    costs["engines"]["hearing"]["costs"] |= {"slots": 1, "fixed": middle}
    costs["engines"]["speaking"]["costs"] |= {"slots": 1, "fixed": "300ms"}
    bursts = "load={concurrency: 20, ramp: 0s, total_calls: 200}"
    result = predicted(
        Profile.model_validate(costs), bursts, "turn_taking.timeout=200s", "slo.underrun_rate=20%"
    )
    assert result.ends.slow.verdict == "pass"
    assert result.verdict == result.slo["underrun_rate"].verdict == verdict


def test_progress_never_goes_back_to_the_start_for_the_ends():
    seen = []
    predicted(WIDE, on_progress=seen.append)
    elapsed = [one.elapsed for one in seen if one.elapsed is not None]
    assert seen[-1].phase == "range" and elapsed == sorted(elapsed)


def test_a_profile_with_no_range_and_one_end_of_a_profile_play_once():
    def runs(costs, end=None):
        phases = []
        result = predicted(costs, end=end, on_progress=lambda progress: phases.append(progress.phase))
        return "range" in phases, result.silence_ms.p50

    assert [runs(profile()), runs(WIDE, "slow"), runs(WIDE)] == [(False, 800), (False, 1010), (True, 800)]
    assert not Prediction.of(scenario(*CALLS), profile()).in_doubt


@pytest.mark.parametrize(
    ("setting", "lengths"),
    [
        ("slo.silence_p50=900ms", {"fast": [60], "slow": [60]}),
        ("slo.silence_p50=2s", {"fast": [60], "slow": [60, 240]}),
        ("load={steps: [{concurrency: 4, duration: 240s}]}", {"fast": [240], "slow": [240]}),
    ],
)
def test_a_sample_stands_for_an_end_of_a_steady_load_but_never_for_a_pass(monkeypatch, setting, lengths):
    played = {"fast": [], "slow": []}

    def noting(setup, observer):
        run = play(setup, observer=observer)
        played["slow" if run.result.silence_ms.p50 > 800 else "fast"].append(setup.scenario.duration)
        return run

    monkeypatch.setattr(predict, "_SAMPLE_TURNS", 10)
    monkeypatch.setattr(predict, "play", noting)
    calls = scenario(*CALLS, "load={concurrency: 12}", "duration=240s", setting)
    result = play(predicted_setup(calls, profile(hearing=(0.5, 1.5))).prepared()).result
    assert played == lengths
    assert (result.ends.fast.silence_ms.p50, result.ends.slow.silence_ms.p50) == (600, 1000)


def test_the_doubt_that_matters_is_the_one_that_moves_the_silence_most():
    assert predicted(WIDE).ends.doubt.engine == "hearing"
    assert (
        biggest_doubt(scenario(*CALLS), profile(hearing=(0.9, 1.1), speaking=(0.5, 1.5))).engine == "speaking"
    )
    assert biggest_doubt(scenario(*CALLS), profile()) is None


@pytest.mark.parametrize(("other", "named"), [((0.5, 2), "other"), ((0.99, 1.01), "speaking")])
def test_of_two_voices_the_doubt_is_the_one_that_moves_the_speech_most(other, named):
    costs = profile(speaking=(0.9, 1.1))
    costs.engines["other"] = profile(speaking=other).engines["speaking"]
    turns = [{"caller": "Hello.", "agent": "Good day."}]
    dialogues = json.dumps([{"turns": turns}, {"kind": "menu", "turns": turns}])
    routed = f"calls.dialogues={dialogues}", "tts={engine: speaking, by_kind: {menu: other}}"
    assert biggest_doubt(scenario(*CALLS, *routed), costs).engine == named


def test_one_call_is_weighed_once_for_all_loads_and_again_for_other_costs_or_calls(monkeypatch):
    played = []

    def weighings(costs, *settings):
        played.clear()
        biggest_doubt(scenario(*CALLS, *settings), costs)
        return len(played)

    monkeypatch.setattr(predict, "_WEIGHED", {})
    monkeypatch.setattr(predict, "play", lambda setup, observer: played.append(setup) or play(setup))
    assert [weighings(WIDE, f"load.concurrency={calls}") for calls in (1, 7, 40)] == [2, 0, 0]
    assert weighings(profile(hearing=(0.5, 1.6), speaking=(0.9, 1.1))) == 2
    assert weighings(WIDE, "calls.dialogues.0.turns.0.agent=Something else.") == 2
    assert weighings(WIDE, "devices.cpu={kind: cpu, cores: 3}") == 2


def test_the_doubt_names_the_model_where_the_scenarios_key_does_not():
    doubt = biggest_doubt(load_scenario("callcenter-vllm"), load_profile("h100"))
    assert doubt.engine == "voice" and "most is kokoro (voice in the scenario), whose" in doubt.sentence


def test_a_report_gives_the_command_that_would_remove_an_estimates_doubt():
    calls, card = scenario("asr=none", "tts=0ms", "turns=5", bundled="callcenter"), load_profile("l4")
    result = play(predicted_setup(calls, card).prepared()).result
    command = "agentsim calibrate callcenter --card l4 --out measured.json"
    assert to_plain(result)["ends"]["doubt"]["command"] == command
    assert any(command in getattr(block, "text", "") for block in sections(result))
    assert Prediction.of(calls, card).source == "estimated"


@pytest.mark.parametrize(
    ("folder", "typed", "advised"),
    [
        ("", "plan/a:1.yaml", "plan/a:1.yaml"),
        ("", "{home}/plan/a:1.yaml", "plan/a:1.yaml"),
        ("other", "../plan/a:1.yaml", "../plan/a:1.yaml"),
        ("other", "{home}/plan/a:1.yaml", "~/plan/a:1.yaml"),
    ],
)
def test_the_command_names_the_scenario_from_the_users_folder(tmp_path, monkeypatch, folder, typed, advised):
    for name in ("plan", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "plan/a:1.yaml").write_text(EXAMPLE)
    monkeypatch.chdir(tmp_path / folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    calls = load_scenario(typed.format(home=tmp_path), [Override.parse("asr=hearing")])
    assert shlex.split(biggest_doubt(calls, WIDE).command)[2] == advised
    assert load_scenario(advised).name == "example"


def test_a_headline_agrees_with_its_steps_where_only_the_slow_end_misses():
    steps = "load={steps: [{duration: 2min, concurrency: 2}, {duration: 2min, concurrency: 6}]}"
    for limit, verdict, met in (("900ms", "inconclusive", True), ("700ms", "fail", False)):
        result = predicted(WIDE, steps, f"slo.silence_p50={limit}")
        assert (result.verdict, result.likely_verdict == "pass") == (verdict, met)
        assert [span.meets_slo for span in (result.worst_span, *result.over_time.steps)] == [met] * 3
        assert next_step(result, "s.yaml", "").text == "agentsim capacity s.yaml"


def test_a_pass_that_is_interrupted_before_its_slow_end_is_no_pass():
    def interrupt_the_ends(progress):
        if progress.phase == "range":
            raise KeyboardInterrupt

    result = predicted(WIDE, "slo.silence_p50=900ms", on_progress=interrupt_the_ends)
    assert (result.verdict, result.interrupted, result.ends) == ("inconclusive", True, None)
