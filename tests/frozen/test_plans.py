"""Five plans keep the answers that release 7189fe7 gave. An answer may move only toward the truth.

In 20,000 turns on another seed, the shop's p95 silence is 1.97 s at 6 calls and 2.20 s at 7.
"""

import json

import pytest

from tests.frozen.test_turns import SHOP
from tests.planning.lockstep import command

LIMIT = "--set slo.silence_p95=2200ms"


def answer(tmp_path, words):
    return json.loads(command(tmp_path, *words.split(), "--json", "--workers", "1", scenario=SHOP).stdout)


def heard(plan):
    return [(point["silence_ms"]["p95"], point["verdict"]) for point in plan["points"]]


@pytest.mark.slow
def test_a_capacity_plan(tmp_path):
    plan = answer(tmp_path, f"capacity {LIMIT} --target-calls 100")
    assert (plan["max_calls"], plan["gives_out"]["calls"], plan["sizing"]["machines"]) == (6, 8, 18)


def test_a_recommended_voice(tmp_path):
    plan = answer(tmp_path, "recommend --concurrency 12")
    assert (plan["choice"], plan["verdict"], round(plan["points"][0]["silence_ms"]["p95"])) == (
        "plain",
        "pass",
        795,
    )


@pytest.mark.slow
def test_a_recommended_fleet(tmp_path):
    (fleet,) = answer(tmp_path, f"recommend {LIMIT} --tts voice --target-calls 60 --price 1")["fleets"]
    assert (fleet["routing"], fleet["calls_per_machine"], fleet["machines"]) == ("voice + cache", 8, 9)


@pytest.mark.slow
def test_a_comparison(tmp_path):
    plan = answer(tmp_path, "compare --tts voice,plain --concurrency 2,12 --turns 200")
    assert heard(plan) == [(1205.123, "pass"), (3864.983, "fail"), (684.99, "pass"), (842.828, "pass")]
    assert [row["isolated"]["first_audio_ms"]["p50"] for row in plan["rows"]] == [221.829, 835.953, 51, 51]


def test_a_sweep(tmp_path):
    plan = answer(tmp_path, "sweep --vary concurrency=4,16 --vary tts=voice,plain --turns 200")
    assert heard(plan) == [(1450.317, "pass"), (709.051, "pass"), (5638.299, "fail"), (838.956, "pass")]
