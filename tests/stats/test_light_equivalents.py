"""What stands in for `scipy.stats`, to spare its import, gives the same numbers."""

import numpy as np
import pytest
from scipy import optimize, stats

from askance.stats.means import Estimates
from askance.stats.multiplicity import q_values
from askance.stats.proportions import paired_shares, wilson
from askance.stats.tails import at_most_heads, draw_chances


@pytest.mark.parametrize("tosses", [0, 1, 2, 7, 60, 5000])
def test_a_fair_coin_has_scipys_tails(tosses):
    heads = np.arange(tosses + 1)
    np.testing.assert_allclose(at_most_heads(heads, tosses), stats.binom.cdf(heads, tosses, 0.5), 1e-10, 1e-200)


@pytest.mark.parametrize("sizes", [(1, 0, 1), (2, 2, 1), (10, 3, 9), (120, 57, 60), (3000, 40, 1500)])
def test_a_draw_has_scipys_chances(sizes):
    expected = stats.hypergeom.pmf(np.arange(sizes[2] + 1), *sizes)
    np.testing.assert_allclose(draw_chances(*sizes), expected, rtol=1e-10)


def test_q_values_are_scipys_to_the_last_digit():
    p_values = np.random.default_rng(0).random(300).round(2) ** 3
    assert q_values(p_values).tolist() == stats.false_discovery_control(p_values).tolist()


@pytest.mark.parametrize(("yes", "count"), [(0, 1), (1, 1), (0, 9), (4, 8), (3, 70), (70, 70), (499, 1000)])
def test_wilsons_interval_and_mcnemars_test_are_scipys(yes, count):
    test = stats.binomtest(yes, count)
    assert wilson(yes, count) == pytest.approx(tuple(test.proportion_ci(method="wilson")), rel=1e-12, abs=0)
    assert paired_shares(yes, count - yes, count + 5)[3] == pytest.approx(test.pvalue, rel=1e-12, abs=0)


@pytest.mark.parametrize("df", [1, 1.5, 2, 5, 29, 499, 100_000])
def test_the_detectable_shift_has_a_power_of_four_in_five(df):
    critical = stats.t.isf(0.025, df)
    expected = optimize.brentq(lambda shift: stats.nct.sf(critical, df, [shift, -shift]).sum() - 0.8, 1, 20)
    one = np.ones(1)
    assert Estimates(one, one, one, one * df, one).detectable()[0] == pytest.approx(expected, rel=1e-9)
