import numpy as np
import pytest
from pytest import approx
from scipy import stats

from markethall.results import statistics

VALUES = np.random.default_rng(1).normal(0.3, 1, 40)


def test_a_mean_interval_is_students():
    expected = stats.ttest_1samp(VALUES, 0)
    assert statistics.mean_interval(VALUES) == approx((VALUES.mean(), *expected.confidence_interval()))
    assert statistics.difference(VALUES).p_value == approx(expected.pvalue)


def test_repeating_rows_within_a_cluster_adds_no_confidence():
    clusters = np.repeat(np.arange(40), 4).tolist()
    repeated = np.repeat(VALUES, 4)
    once = statistics.cluster_bootstrap(lambda rows: VALUES[rows].mean(), range(40))
    assert statistics.cluster_bootstrap(lambda rows: repeated[rows].mean(), clusters) == approx(once)
    assert once == approx(statistics.mean_interval(VALUES), abs=0.07)


def test_pairs_with_a_missing_side_are_left_out():
    assert statistics.paired_interval([3, 5, np.nan, 9], [1, 2, 3, 5]) == statistics.mean_interval([2, 3, 4])


@pytest.mark.parametrize(("values", "expected"), [([], (None, None, None)), ([2.0], (2.0, None, None))])
def test_too_little_data_gives_no_interval(values, expected):
    assert statistics.mean_interval(values) == expected
    assert statistics.cluster_bootstrap(lambda rows: np.take(values, rows).mean(), values) == expected


def test_an_interval_that_would_be_absurdly_wide_is_withheld():
    assert statistics.mean_interval([74_000, 205_000]) == (139_500, None, None)
    assert statistics.difference(VALUES[:5], comparisons=10).estimate.low is not None
    assert statistics.difference(VALUES[:5], comparisons=1000).estimate.low is None
    assert statistics.units_for_interval(1000) == 7


@pytest.mark.parametrize("comparisons", [1, 15])
def test_the_units_needed_show_the_effect_four_times_in_five(comparisons):
    needed = statistics.units_needed(1, 2, comparisons)
    samples = np.random.default_rng(4).normal(1, 2, (4000, needed))
    found = stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05 / comparisons
    assert found.mean() == approx(0.81, abs=0.02)


def test_max_t_charges_for_independent_comparisons_but_not_for_copies():
    noise = np.random.default_rng(2).normal(size=(200, 10))

    def widening(totals):
        first = statistics.simultaneous_differences(totals, np.ones_like(totals))[0]
        return (first.estimate.high - first.estimate.low) / (first.alone.high - first.alone.low)

    assert widening(noise) == approx(2.80 / 1.96, abs=0.06)
    assert widening(noise[:, [0] * 10]) == approx(1, abs=0.05)


def test_the_detectable_effect_is_found_four_times_in_five():
    samples = np.random.default_rng(3).normal(statistics.minimum_detectable_effect(2, 40), 2, (4000, 40))
    assert (stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05).mean() == approx(0.8, abs=0.02)


@pytest.mark.parametrize("successes", [0, 4, 10])
def test_a_proportion_interval_is_wilsons(successes):
    expected = stats.binomtest(successes, 10).proportion_ci(method="wilson")
    assert statistics.proportion_interval(successes, 10) == approx((successes / 10, *expected))


def test_the_mean_of_the_worst_quarter_is_covered_and_needs_five_values():
    luck, truth = np.random.default_rng(0), -stats.norm.pdf(stats.norm.ppf(0.25)) / 0.25
    found = [statistics.tail_interval(luck.normal(size=32), 0.25) for _ in range(1000)]
    assert np.mean([one.low < truth < one.high for one in found]) >= 0.92
    worths = np.array([9.0, 1, 8, 3, 7, 6])
    assert statistics.tail_interval(worths, 0.25) == (approx(2), None, None)
    assert statistics.tail_interval(worths, 1, worths / 2).value == approx(worths.mean() / 2)
