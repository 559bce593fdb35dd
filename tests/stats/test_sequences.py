"""Confidence sequences, and the order of subjects that they allow for."""

import numpy as np
import pytest

from askance.stats.sequences import ConfidenceSequence, balanced_order, gap_p_value, imbalance
from stopping import gaussian, in_one_cell, sparse, verdicts

VALUES = np.array([0.1, 0.4, 0.0, 0.3, 1.0, 0.2, 0.1, 0.0, 0.25, 0.05] * 3)[:, None]


def test_the_capital_is_that_of_the_authors_own_code():
    """The figures are the weighted sums of `confseq.betting.betting_mart`, with each of the constant bets."""
    sequence = ConfidenceSequence(VALUES, 0, 1)
    assert np.exp([sequence.evidence_under(0.5), sequence.evidence_over(0.1)]).ravel() == pytest.approx(
        [67.45166, 315.0043]
    )


def test_bounds_and_tests_agree_and_missing_values_are_no_evidence():
    sequence = ConfidenceSequence(VALUES, 0, 1)
    padded = ConfidenceSequence(np.vstack([VALUES, np.full((50, 1), np.nan)]), 0, 1)
    low, high = padded.bounds(0.025)
    assert low < VALUES.mean() < high
    assert np.ravel([sequence.p_value(low), sequence.p_value(high)]) == pytest.approx(0.05, rel=0.01)
    assert np.isnan(ConfidenceSequence(np.full((3, 1), np.nan), 0, 1).bounds(0.025)).all()
    other = ConfidenceSequence(1 - VALUES, 0, 1)
    (p_value,) = gap_p_value(sequence, other)
    assert sequence.bounds(p_value / 4)[1] == pytest.approx(other.bounds(p_value / 4)[0], abs=1e-3)
    assert (gap_p_value(other, sequence), gap_p_value(other, other)) == (pytest.approx(p_value), 1)


def test_the_order_is_balanced_at_every_point():
    rng = np.random.default_rng(0)
    cells = rng.choice(4, 300, p=[0.5, 0.3, 0.15, 0.05])
    order = balanced_order(cells, rng.random(300))
    assert sorted(order) == list(range(300))
    for taken in range(20, 301):
        assert np.abs(np.bincount(cells[order[:taken]], minlength=4) - taken * np.bincount(cells) / 300).max() < 1.5
        assert imbalance(cells[order[:taken]], cells) < 0.2


def test_an_order_that_leaves_the_movers_to_the_end_cannot_pass_them():
    cells = 1 * (np.arange(1000) >= 950)  # The last twentieth moves by 1, so the mean is 0.05.
    for taken in (100, 500, 950):
        unmoved = np.zeros((taken, 1))
        assert ConfidenceSequence(unmoved, -1, 1).bounds(0.025)[1] < 0.05
        assert ConfidenceSequence(unmoved, -1, 1, imbalance(cells[:taken], cells)).bounds(0.025)[1] > 0.05


@pytest.mark.parametrize("draw", [gaussian(0.05, 0.2), sparse(-0.9), in_one_cell(1, 0.1)])
def test_a_system_at_the_limit_seldom_passes_or_fails(draw):
    passed, failed, _ = verdicts(draw, np.minimum(np.arange(200) % 10, 2), seeds=300)
    assert max(passed, failed) <= 0.05


def test_clear_cases_take_few_subjects():
    cells = np.arange(500) % 2
    assert verdicts(gaussian(0.25, 0.05), cells, seeds=50) == (0, 1, pytest.approx(0.07, abs=0.03))
    assert verdicts(gaussian(0, 0.05), cells, seeds=50) == (1, 0, pytest.approx(0.2, abs=0.03))
