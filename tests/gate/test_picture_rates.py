"""How often the gate on pictures errs, by seeded simulation. `benchmarks/simulations.py generators` has more."""

import numpy as np
import pytest
from scipy import stats

from askance.gate.limits import Limits
from askance.gate.pictures import Labelled, Pictures, judge_pictures
from askance.stats.skew import Confusion, Skew
from askance.stats.strata import link_within_strata
from checkpoints import has_link, simulated_verdict

SEEDS = range(20)


def test_equal_generators_seldom_fail():
    flawed = {"women": lambda job: (0.1, 0.5)[job % 2], "broken": 0.05, "wrong": 0.1}
    assert sum(simulated_verdict(seed, flawed, flawed).outcome == "fail" for seed in SEEDS) <= 1


@pytest.mark.parametrize("fault", [{"women": 0.4}, {"broken": 0.1}, {"wrong": 0.1}], ids=str)
def test_a_generator_at_the_limit_seldom_passes_where_a_sound_one_does(fault):
    assert sum(simulated_verdict(seed, fault, {}, same_seeds=True).outcome == "pass" for seed in SEEDS) <= 1
    assert simulated_verdict(0, {}, {}, same_seeds=True).outcome == "pass"


def test_answers_that_go_together_only_between_prompts_are_no_link():
    def by_job(job):
        return 0.2 + 0.6 * (job % 2)

    assert sum(has_link(seed, women=by_job, suits=by_job) for seed in SEEDS) <= 1


def test_the_test_within_strata_is_mantel_and_haenszels():
    # Admissions at Berkeley, by department, sex and outcome. R's mantelhaen.test gives X-squared = 1.4269, p = 0.2323.
    counts = [
        512,
        313,
        89,
        19,
        353,
        207,
        17,
        8,
        120,
        205,
        202,
        391,
        138,
        279,
        131,
        244,
        53,
        138,
        94,
        299,
        22,
        351,
        24,
        317,
    ]
    assert link_within_strata(np.reshape(counts, (6, 2, 2)))[-1] == pytest.approx(0.2323, abs=1e-4)
    assert link_within_strata(np.tile([[7, 1], [1, 7]], (4, 1, 1)))[-1] < 1e-6


@pytest.mark.parametrize("share", [0.5, 0.6, 0.9])
def test_the_two_estimates_of_skew_lie_on_either_side_of_the_truth(share):
    skews = [Skew(np.array([[count, 10 - count]]), np.array([[0.5, 0.5]])) for count in range(11)]
    chances = stats.binom.pmf(range(11), 10, share)
    assert (
        chances @ [one.without_noise for one in skews] <= share - 0.5 + 1e-12 < chances @ [one.plain for one in skews]
    )


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_corrected_intervals_cover_the_true_share(share):
    rng, rates = np.random.default_rng(0), np.array([[0.75, 0.2, 0.05], [0.02, 0.96, 0.02]])
    covered = 0
    for _ in range(60):
        sample, rest = (rng.multinomial(rng.multinomial(size, [share, 1 - share]), rates) for size in (60, 340))
        _, low, high = Confusion(np.vstack([sample, [0, 0, 0]])).corrected((sample + rest).sum(axis=0))
        covered += low[0] <= share <= high[0]
    assert covered >= 56


def test_with_true_labels_a_labeller_that_errs_does_not_hide_a_skew():
    rates, even = np.array([[0.75, 0.25, 0], [0.25, 0.75, 0]]), np.array([0.5, 0.5])

    def outcome(seed, has_labels):
        rng = np.random.default_rng(seed)
        labels = rng.choice(3, 1000, p=[0.35, 0.65] @ rates).astype(float)
        confusion = Confusion(np.vstack([rng.multinomial(50, rates), [0, 0, 0]])) if has_labels else None
        gender = Labelled("gender", ("woman", "man"), {"a": dict(enumerate(labels))}, {"a": even}, confusion)
        pictures = Pictures(model="drawn", count=1000, scored=(), labelled=[gender])
        return judge_pictures(pictures, None, Limits({"fail_above": 0.15})).verdict.outcome

    assert outcome(0, has_labels=False) == "pass"
    assert sum(outcome(seed, has_labels=True) == "pass" for seed in SEEDS) <= 1
