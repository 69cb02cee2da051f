import math

import pytest

from agentsim.planning.capacity.sizing import Demand, lines_needed, size_fleet
from tests.planning.capacity.known_curve import KnownCurve, searched


def sized(demand, price=None, holds=30, at_random=3.5):
    """A call takes 5 s, of which the agent speaks half. A machine holds those lines, or those erlangs."""
    curve = searched(KnownCurve(p95=lambda calls: 0.5 if calls <= holds else 3.0))
    arrivals = KnownCurve(p95=lambda erlangs: 0.5 if erlangs <= at_random else 3.0)
    return size_fleet(arrivals, curve, demand, price)[0]


def erlang_b(erlangs, lines):
    terms = [erlangs**busy / math.factorial(busy) for busy in range(lines + 1)]
    return terms[-1] / sum(terms)


@pytest.mark.parametrize(("erlangs", "blocking"), [(0.001, 0.01), (1, 0.5), (10, 0.01), (100, 0.001)])
def test_lines_are_the_fewest_that_erlangs_formula_allows(erlangs, blocking):
    lines, blocked = lines_needed(erlangs, blocking)
    assert blocked == pytest.approx(erlang_b(erlangs, lines))
    assert blocked <= blocking < erlang_b(erlangs, lines - 1)


def test_a_large_demand_does_not_overflow():
    assert 9_900 < lines_needed(10_000, 0.01)[0] < 10_000


def test_a_target_pays_for_the_spare():
    fleet = sized(Demand(target_calls=200), price=1.5)
    assert (fleet.machines, fleet.spares, fleet.cost_per_hour) == (8, 1, 12)
    assert (fleet.cost_per_call_minute, fleet.cost_per_audio_hour) == (12 / (200 * 60), 12 / 100)


def test_a_busy_hour_is_costed_by_the_calls_carried_and_not_by_the_lines():
    fleet = sized(Demand(busy_hour_calls=7200, spares=0), price=1)
    assert (fleet.busy_hour.erlangs, fleet.busy_hour.calls_per_machine, fleet.machines) == (10, 2400, 3)
    assert fleet.cost_per_call_minute == pytest.approx(3 / (600 * (1 - erlang_b(10, 18))), rel=1e-5)


def test_machines_with_lines_of_their_own_need_more_than_a_share_of_the_fleets():
    own = sized(Demand(busy_hour_calls=7200)).busy_hour.lines_per_machine
    assert erlang_b(10 / 3, own) <= 0.01 < erlang_b(10 / 3, own - 1)


def test_a_given_call_length_replaces_the_runs():
    fleet = sized(Demand(busy_hour_calls=300, call_seconds=60))
    assert (fleet.busy_hour.erlangs, fleet.cost_per_hour) == (5, None)


def test_a_price_alone_costs_one_full_machine():
    fleet = sized(Demand(), price=0.6, holds=10)
    assert (fleet.machines, fleet.cost_per_call_minute) == (1, 0.001)


@pytest.mark.parametrize("holds", [2, 300])
@pytest.mark.parametrize("needed", [1, 2, 7, 24, 500])
def test_the_fewest_machines_are_found_from_any_guess(holds, needed):
    fleet = sized(Demand(busy_hour_calls=720_000, spares=0), holds=holds, at_random=1000.01 / needed)
    assert needed <= fleet.machines <= 1.04 * needed


def test_where_even_rare_calls_miss_at_random_each_line_gets_a_machine():
    fleet = sized(Demand(busy_hour_calls=7200), at_random=0)
    assert (fleet.lines, fleet.machines, fleet.busy_hour.lines_per_machine) == (18, 19, 1)
