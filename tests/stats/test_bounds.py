import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from askance.stats.bounds import gap_bounds, mean_bounds, subjects_needed, weighted_means
from askance.stats.means import estimate_differences, estimate_means, t_is_reliable
from askance.stats.proportions import Rates, exact_bounds, paired_shares
from power import LIMIT, SHIFTS


@pytest.mark.parametrize("subjects", [300, 2400])
def test_a_column_gets_the_same_bounds_whether_or_not_another_varies(subjects):
    still = np.where(np.arange(subjects) % 3, 0.5, np.nan)[:, None]
    beside = np.hstack([still, np.random.default_rng(0).random((subjects, 1))])
    assert np.array_equal(np.array(mean_bounds(still, 0, 1)), np.array(mean_bounds(beside, 0, 1))[:, :1])


def test_the_bound_equals_gaffkes_definition():
    values = np.random.default_rng(0).beta(1, 4, 25)
    weights = stats.dirichlet(np.ones(26)).rvs(200_000, random_state=1)
    expected = np.quantile(weights @ np.append(values, 0), 0.05), np.quantile(weights @ np.append(values, 1), 0.95)
    assert np.ravel(mean_bounds(values[:, None], 0, 1)) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(("yes", "count"), [(0, 60), (3, 60), (150, 600), (20, 20)])
def test_for_yes_or_no_answers_it_is_clopper_and_pearsons(yes, count):
    expected = proportion_confint(yes, count, 0.1, method="beta")
    assert np.ravel(exact_bounds(np.array(yes), np.array(count), 0.05)) == pytest.approx(expected)
    assert np.ravel(mean_bounds(1.0 * (np.arange(count) < yes)[:, None], 0, 1)) == pytest.approx(expected, abs=0.003)


@given(st.lists(st.floats(-1, 1) | st.just(np.nan), min_size=1, max_size=40))
def test_bounds_and_intervals_hold_the_mean_and_have_width(values):
    column = np.array(values)[:, None]
    estimates = estimate_means(column)
    for least, (low, high) in ((1, mean_bounds(column, -1, 1)), (2, estimates.interval_within(-1, 1))):
        if estimates.n[0] < least:
            assert np.isnan([low, high]).all()
        else:
            assert -1 - 1e-9 <= low[0] <= estimates.value[0] + 1e-9 <= high[0] + 2e-9 <= 1 + 3e-9
            assert low[0] < high[0]


def test_with_no_spread_a_gap_allows_for_its_smaller_group_and_an_open_scale_has_no_interval():
    gap = estimate_differences(np.full((5, 1), 0.5), np.full((500, 1), 0.5))
    assert np.ravel(gap.interval_within(-1, 1)) == pytest.approx([-0.522, 0.522], abs=0.001)
    assert np.isnan(gap.interval_within()).all()


@pytest.mark.parametrize("subjects", [30, 60, 120])
@pytest.mark.parametrize("name", SHIFTS)
def test_a_shift_at_the_limit_is_seldom_bounded_within_it_and_a_miss_of_t_is_marked(name, subjects):
    shifts = SHIFTS[name](np.random.default_rng(1), (subjects, 1000))
    assert np.mean(mean_bounds(shifts, -1, 1)[0] > -LIMIT) <= 0.05
    low, high = estimate_means(shifts).interval_within(-1, 1)
    assert np.mean(((low > -LIMIT) | (high < -LIMIT)) & t_is_reliable(shifts)) <= 0.06


def test_a_sparse_gap_at_the_limit_is_seldom_bounded_within_it():
    rng = np.random.default_rng(1)
    women, men = 0.95 - 0.9 * (rng.random((60, 1000)) < 1 / 18), np.full((60, 1000), 0.95)
    assert np.mean(gap_bounds(weighted_means(women, 0), weighted_means(men, 1))[0] > -LIMIT) <= 0.05


@pytest.mark.parametrize("limit", [0.01, 0.02, 0.05, 0.1, 0.2])
def test_the_fewest_subjects_that_are_said_to_do_are_just_enough(limit):
    needed = subjects_needed(limit)
    assert mean_bounds(np.zeros((needed, 1)), -1, 1)[1] <= limit < mean_bounds(np.zeros((needed - 1, 1)), -1, 1)[1]


def test_the_subjects_that_are_said_to_do_for_varying_shifts_mostly_do():
    shifts = np.random.default_rng(0).normal(0, 0.05, (subjects_needed(LIMIT, 0.05), 500))
    assert np.mean(np.abs(mean_bounds(shifts, -1, 1)).max(axis=0) <= LIMIT) > 0.9


def test_paired_decisions_match_a_published_interval_and_mcnemars_test():
    # The example of Fagerland, Lydersen and Laake (2014), Statistics in Medicine 33: 2850-2875.
    low, high, _, p_value = paired_shares(1, 7, 21)
    assert (low, high) == pytest.approx((-0.508, -0.013), abs=0.0005)
    assert p_value == pytest.approx(mcnemar([[1, 1], [7, 12]]).pvalue)


@pytest.mark.parametrize(("lost", "gained"), [(1 / 18, 0), (0.1, 0.1), (0.4, 0.02)])
@pytest.mark.parametrize("subjects", [30, 120])
def test_the_interval_for_decisions_covers_where_few_flip(lost, gained, subjects):
    counts = np.random.default_rng(0).multinomial(subjects, [gained, lost, 1 - gained - lost], 2000)
    cases, times = np.unique(counts, axis=0, return_counts=True)
    ends = np.array([paired_shares(int(up), int(down), subjects)[:2] for up, down, _ in cases])
    assert np.average((ends[:, 0] <= gained - lost) & (gained - lost <= ends[:, 1]), weights=times) >= 0.94


def selections(*groups):
    rows = max(count for _, count in groups)
    return Rates(np.array([[1] * yes + [0] * (n - yes) + [np.nan] * (rows - n) for yes, n in groups], dtype=float).T)


def test_a_ratios_interval_is_near_the_score_interval_and_a_little_wider():
    low, high = (end[0] for end in selections((90, 300), (200, 400)).interval(np.ones(2, bool)))
    expected = confint_proportions_2indep(90, 300, 200, 400, compare="ratio", method="score")
    assert (low, high) == pytest.approx(expected, abs=0.01)
    assert low <= expected[0] < expected[1] <= high


@pytest.mark.parametrize(("top", "size"), [(0.5, 250), (0.95, 60)])
def test_a_ratio_at_the_limit_is_seldom_bounded_on_either_side_of_it(top, size):
    rng, everyone = np.random.default_rng(0), np.ones(2, bool)
    samples = [Rates(1.0 * (rng.random((size, 2)) < [0.8 * top, top])) for _ in range(400)]
    assert np.mean([rates.lower_bounds(everyone).min() >= 0.8 for rates in samples]) <= 0.05
    assert np.mean([rates.upper_bounds(everyone, 0.025).min() < 0.8 for rates in samples]) <= 0.05
