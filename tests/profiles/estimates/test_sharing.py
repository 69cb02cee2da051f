"""Replicas on one card gain what people have measured: little when time-sliced, and much more under MPS."""

import pytest

from agentsim.profiles.files import load_profile
from agentsim.profiles.predict import predicted_setup
from agentsim.runtime.run import play
from agentsim.scenarios.loading import Override, load_scenario


def turns_a_second(*changes):
    card = load_profile("h100")
    overloaded = ("asr=none", "llm=0ms", "load.concurrency=30", "turns=60", "turn_taking.timeout=10min")
    voice = "engines.voice.model=xtts", "baseline=false", "warmup=2min"
    scenario = load_scenario(
        "callcenter-vllm",
        [Override.parse(change) for change in (*overloaded, *voice, *changes)],
        card.devices,
    )
    result = play(predicted_setup(scenario, card, "middle").prepared()).result
    return 1000 * result.turns.scored / (result.clock.scored_until_ms - result.clock.scored_from_ms)


@pytest.mark.parametrize(("sharing", "least", "most"), [("sliced", 0.95, 1.35), ("mps", 1.5, 2.0)])
def test_a_second_replica_of_a_voice_that_launches_small_kernels(sharing, least, most):
    alone, both = (
        turns_a_second(f"engines.voice.replicas={n}", f"devices.gpu.sharing={sharing}") for n in (1, 2)
    )
    assert least < both / alone < most
