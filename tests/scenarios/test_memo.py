"""A scenario's copies share what was worked out from its dialogues, for only as long as it holds."""

import pytest

from agentsim.scenarios.loading import Override, load_scenario, with_changes


@pytest.mark.parametrize(
    "change", ["seed=7", "calls.think_time=9s", "calls.chars_per_second=5", "turn_taking.greeting=Hello."]
)
def test_a_changed_copy_has_the_call_length_of_a_fresh_load(change):
    original, overrides = load_scenario("callcenter"), [Override.parse(change)]
    before = original.call_seconds
    assert (
        with_changes(original, overrides).call_seconds == load_scenario("callcenter", overrides).call_seconds
    )
    assert original.call_seconds == before


def test_the_dialogues_are_scanned_again_only_when_the_calls_change():
    scanned = []

    def scan(scenario):
        scanned.append(scenario.calls.variants)

    original = load_scenario("callcenter")
    for change in ("load.concurrency=9", "turns=50", "calls.variants=5", "seed=3"):
        with_changes(original, [Override.parse(change)]).memoised(scan)
    assert scanned == [2, 5]
