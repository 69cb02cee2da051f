"""How long a scenario runs, once options have changed it."""

import pytest

from agentsim.scenarios.schema import expected_seconds
from tests.playing import dialogue, scenario

STEPS = "[{duration: 2min, concurrency: 3}, {duration: 2min, concurrency: 25}]"


@pytest.mark.parametrize("load", [f"load.steps={STEPS}", f"load={{steps: {STEPS}}}"])
def test_a_load_that_ends_by_itself_drops_the_files_duration_but_not_an_options(load):
    assert scenario(load, bundled="callcenter").scored_for == 240
    for settings in ((load, "duration=30s"), ("duration=30s", load)):
        assert scenario(*settings, bundled="callcenter").scored_for == 30


def test_a_steady_load_keeps_the_files_duration():
    assert scenario("load={concurrency: 3}", bundled="callcenter").duration == 75


def test_a_cap_that_is_given_stands_beside_a_length_in_either_order():
    for settings in (("extend_to=500", "duration=9s"), ("turns=9", "extend_to=500")):
        assert scenario(*settings).most_turns == 500


@pytest.mark.parametrize(("turns", "calls"), [(4, 0.05), (40, 0.5), (160, 2)])
def test_a_few_turns_are_expected_to_take_only_their_part_of_a_call(turns, calls):
    loaded = scenario("load={concurrency: 4}", dialogue(*["Yes."] * 20), f"turns={turns}")
    assert expected_seconds(loaded) == pytest.approx(calls * loaded.call_seconds)
