import math

import pytest

from agentsim.profiles.doubts import design_point, partway
from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import Prediction, predicted_setup
from agentsim.runtime.run import play
from agentsim.scenarios.loading import Override, load_scenario

H100 = load_profile("h100")


def agent(*changes):
    settings = ("turns=40", "baseline=false", "slo={}", *changes)
    return load_scenario("callcenter-vllm", [Override.parse(change) for change in settings], H100.devices)


def test_a_stage_that_holds_all_the_doubt_goes_to_its_end_and_takes_the_others_half_way():
    assert design_point({"asr": 0, "llm": 0, "tts": 80}) == {"asr": 0.5, "llm": 0.5, "tts": 1}


def test_the_silence_moves_by_more_than_independent_errors_and_less_than_all_at_once():
    doubts = {"asr": 30, "llm": 40, "tts": 120}
    moved = sum(doubts[stage] * reach for stage, reach in design_point(doubts).items())
    assert moved == pytest.approx(math.sqrt((190**2 + 130**2) / 2), abs=1)


def test_where_nothing_could_be_weighed_every_stage_goes_to_its_end():
    assert design_point({"asr": 0, "llm": 0, "tts": 0}) == {"asr": 1, "llm": 1, "tts": 1}


def test_costs_move_by_ratios_and_other_keys_stay():
    middle = {"fixed": "10ms", "host": {"fixed": "1ms", "per_step": "0ms"}, "batch": {2: 1.0}, "slots": 4}
    slow = {"fixed": "40ms", "host": {"fixed": "9ms", "per_step": "0ms"}, "batch": {2: 4.0}, "slots": 4}
    half = {"fixed": "20ms", "host": {"fixed": "3ms", "per_step": "0ms"}, "batch": {2: 2.0}, "slots": 4}
    assert partway(middle, slow, 0.5) == half


def test_the_slow_end_of_a_plan_is_the_one_that_a_run_shows():
    ranged = play(predicted_setup(agent(), H100).prepared()).result
    pinned = play(predicted_setup(agent(), H100, "slow").prepared()).result
    assert ranged.silence_ms.p50 < ranged.ends.slow.silence_ms.p50 == pinned.silence_ms.p50


def test_the_engine_that_is_near_its_limit_goes_all_the_way_to_its_slow_end():
    def host_ms_of_the_ear(calls):
        quick_voice = (
            "engines.voice.replicas=8",
            "engines.ear.model=whisper-large-v3",
            "engines.ear.runtime=faster-whisper",
        )
        scenario = agent(*quick_voice, f"load.concurrency={calls}")
        setup = predicted_setup(scenario, H100, "slow")
        own_end = setup.profile["engines"]["ear"]["slow"]["host"]["fixed"]
        played = setup.scenario.engines["ear"]["host"]["fixed"]
        doubt = Prediction.of(scenario, H100).biggest_doubt()
        return float(played[:-2]) / float(str(own_end).removesuffix("ms")), doubt.engine

    (idle, _), (busy, doubt) = host_ms_of_the_ear(1), host_ms_of_the_ear(40)
    assert idle < 0.99 < busy and doubt == "ear"
