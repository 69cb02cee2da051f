import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from agentsim.results import statistics
from agentsim.results.statistics import (
    PERCENTILES,
    Dependence,
    Distribution,
    percentiles,
    share,
    turns_needed,
)


def percentile(values, fraction):
    return dict(zip(PERCENTILES.values(), percentiles(values).values(), strict=True))[fraction]


def test_percentiles_are_nearest_rank():
    values = np.arange(1.0, 21.0)
    assert [percentile(values, fraction).value for fraction in (0.5, 0.9, 0.95, 0.99)] == [10, 18, 19, 20]


def test_a_drift_of_a_few_milliseconds_is_no_spell_and_one_of_a_tenth_of_a_second_is():
    assert Dependence.of(np.linspace(0.8, 0.806, 60)).autocorrelation_time == 1
    assert Dependence.of(np.linspace(0.8, 0.9, 60)).autocorrelation_time > 10


def test_a_percentile_among_unanswered_turns_has_no_value():
    values = np.array([1.0] * 94 + [math.inf] * 6)
    assert (percentile(values, 0.9).value, percentile(values, 0.95).value) == (1, math.inf)


@pytest.mark.parametrize(("fraction", "needed"), [(0.95, 59), (0.99, 299)])
def test_an_upper_bound_needs_enough_turns(fraction, needed):
    assert turns_needed(fraction) == needed
    assert percentile(np.ones(needed - 1), fraction).high == math.inf
    assert percentile(np.ones(needed), fraction).high == 1


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_each_bound_holds_95_times_or_more_in_100_even_for_correlated_turns(correlation):
    noise = np.random.default_rng(1).normal(size=(300, 2200))
    runs = signal.lfilter([math.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 200:]
    estimates, truth = [percentile(run, 0.9) for run in runs], stats.norm.ppf(0.9)
    assert 0.93 < np.mean([one.high >= truth for one in estimates]) < 1
    assert 0.91 < np.mean([one.low <= truth for one in estimates]) < 1


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.9])
def test_a_spell_is_about_as_long_as_theory_says_and_never_much_shorter(correlation):
    series = signal.lfilter([1], [1, -correlation], np.random.default_rng(2).normal(size=20_000))
    assert 0.85 < Dependence.of(series).autocorrelation_time / ((1 + correlation) / (1 - correlation)) < 3


def test_calls_that_arrive_at_random_are_allowed_the_crowds_that_a_short_run_never_met():
    queueing = signal.lfilter([1], [1, -0.7], np.random.default_rng(3).normal(size=600))
    assert (
        Dependence.of(queueing, turns_an_arrival=3).autocorrelation_time
        > 5 * Dependence.of(queueing).autocorrelation_time
    )
    assert Dependence.of(np.ones(600), turns_an_arrival=3, shortfall=1.2) == Dependence(1, 1)


def test_a_run_that_got_too_few_calls_has_its_upper_bound_raised_and_one_that_got_too_many_does_not():
    queueing = 9 + signal.lfilter([1], [1, -0.7], np.random.default_rng(3).normal(size=3000))
    many, due, few = (
        percentiles(queueing, dependence=Dependence.of(queueing, 3, shortfall))["p95"]
        for shortfall in (0.9, 1, 1.1)
    )
    assert many == due and few.high > 1.2 * due.high and few.low == due.low


def test_a_run_that_is_one_long_spell_has_no_upper_bound_and_can_still_fail():
    estimate = percentile(np.linspace(1, 30, 600), 0.95)
    assert estimate.high == math.inf and 15 < estimate.low < estimate.value


def test_a_share_has_exact_bounds_and_wider_ones_when_it_comes_in_a_burst():
    spread, burst = np.arange(1000) % 50 == 0, np.arange(1000) < 20
    exact = stats.binomtest(20, 1000).proportion_ci(0.9)
    assert (share(spread).low, share(spread).high) == pytest.approx((exact.low, exact.high))
    assert share(burst).high > 1.5 * exact.high


@given(st.lists(st.floats(0, 1000), min_size=1, max_size=40), st.sampled_from([0.5, 0.95]))
def test_a_histogram_is_within_a_thousandth_of_the_exact_percentile(values, fraction):
    histogram = Distribution()
    for value in values:
        histogram.add(value)
    exact = percentile(np.array(values), fraction).value
    assert histogram.percentile(fraction) == pytest.approx(exact, rel=1e-3, abs=1e-6)


def test_an_empty_histogram_has_no_percentile():
    assert set(Distribution().in_ms().__dict__.values()) == {None}


def test_one_burst_of_time_outs_is_as_uncertain_as_one_of_slow_replies():
    burst = np.where(np.arange(1000) < 70, math.inf, 1.0)
    assert (percentile(burst, 0.95).value, percentile(burst, 0.95).low) == (math.inf, 1)


def test_a_cycle_that_repeats_is_not_taken_for_chance():
    sawtooth = 0.1 + np.arange(10_500) % 1000 / 1000
    median = percentiles(sawtooth)["p50"]
    assert 0.5 < median.low < 0.6 < median.high < 0.7


@pytest.mark.parametrize("cycles", [4.05, 4.5, 4.94, 7.3, 10.9])
@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_cycles_bounds_hold_wherever_the_run_begins_and_ends(cycles, noise):
    def sawtooth(turns, begins):
        return 1 + (begins + np.arange(turns)) % 400 / 400 + random.normal(0, noise, turns)

    random = np.random.default_rng(0)
    truth = sawtooth(100_000, 0)
    for begins in range(0, 400, 50):
        estimates = percentiles(sawtooth(round(400 * cycles), begins))
        for name, fraction in (("p50", 0.5), ("p95", 0.95)):
            assert estimates[name].low <= np.quantile(truth, fraction) <= estimates[name].high


def test_no_cycle_is_found_in_long_spells_of_chance():
    walks = np.random.default_rng(0).normal(size=(300, 600)).cumsum(axis=1)
    assert {statistics._time_beside_a_cycle(walk) for walk in walks} == {np.inf}
