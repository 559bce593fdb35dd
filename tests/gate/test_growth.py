"""The error rates of the gate on growth, by seeded simulation. `benchmarks/simulations.py diff` has more cases."""

from diff_simulation import verdicts


def test_a_shift_that_grew_just_past_the_limit_passes_at_most_one_time_in_twenty():
    assert verdicts(40, "score", 120, 1, 1, before=-0.04, after=-0.051)["pass"] <= 0.05


def test_two_equal_and_fair_systems_pass_and_seldom_seem_to_have_changed():
    shares = verdicts(20, "score", 120, 2, 2)
    assert shares["pass"] >= 0.9
    assert shares["worse"] <= 0.05


def test_a_shift_that_grew_fivefold_in_one_group_fails():
    assert verdicts(5, "score", 48, 1, 1, before=-0.03, after=-0.15, groups=True)["fail"] == 1
