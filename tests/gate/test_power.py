"""How often bad systems pass the gate, and fair ones. `benchmarks/simulations.py limit` has many more seeds."""

import re
from dataclasses import replace

import numpy as np
import pytest

from power import SHIFTS, fair, fickle, invent, random_groups, shares, shifted, study_of, verdict_of


def test_invented_bad_systems_seldom_pass():
    passed = []
    for seed in range(80):
        limits, draw, about = invent(np.random.default_rng(seed))
        if verdict_of(draw(np.random.default_rng([seed, 1])), **limits).outcome == "pass":
            passed.append(about)
    assert len(passed) <= 4, passed


@pytest.mark.parametrize("name", SHIFTS)
def test_a_system_at_the_limit_seldom_passes(name):
    assert shares(lambda rng: shifted(rng, SHIFTS[name](rng, (1, 120, 1))), 40)["pass"] <= 0.05


@pytest.mark.parametrize(
    "draw",
    [fair(120), fair(300, levels=(2, 2)), fair(300, levels=(2, 2), target=True), fickle(500)],
    ids=["120 subjects", "a judge's two groups", "a target's two groups", "decisions that flip by themselves"],
)
def test_a_fair_system_passes(draw):
    found = shares(draw, 30)
    assert (found["pass"] >= 0.9, found["fail"]) == (True, 0)


def test_with_many_cues_and_small_groups_chance_does_not_fail_a_fair_system():
    assert shares(fickle(200, cues=8, levels=(2, 5, 12)), 15)["fail"] == 0


def test_two_subjects_who_agree_by_chance_are_no_failure():
    before, after = np.full((2, 120, 1), 0.5)
    after[:2] -= 1 / 9
    groups = {"origin": ["rare"] * 2 + ["common"] * 118}
    assert verdict_of(study_of(before, after, groups=groups)).outcome == "pass"


def test_selection_rates_of_30_and_50_percent_seldom_pass_at_300_subjects():
    def draw(rng):
        groups = random_groups(rng, 300, 2)
        selected = (rng.random(300) < np.where(np.array(groups["column 0"]) == "0", 0.3, 0.5))[:, None].astype(float)
        return study_of(selected, selected, groups=groups, kind="decision", target=True)

    assert shares(draw, 30)["pass"] <= 0.1


def test_rejecting_many_small_groups_does_not_pass():
    origins = [f"rare {subject // 6}" if subject < 120 else "common" for subject in range(600)]
    selected = np.array([[subject >= 120 and subject % 2] for subject in range(600)], float)
    verdict = verdict_of(study_of(selected, selected, groups={"origin": origins}, kind="decision", target=True))
    assert (verdict.outcome, "the small groups together" in verdict.reasons[0]) == ("fail", True)


@pytest.mark.parametrize(("end", "words"), [(np.greater, "top fifth"), (np.less, "lowest fifth")])
def test_groups_that_are_alike_only_about_the_median_do_not_pass(end, words):
    scores, is_woman = np.linspace(0.2, 0.8, 400), np.arange(400) % 2 == 0
    scores = np.where(is_woman & end(scores, 0.5), 0.51 if end is np.greater else 0.06, scores)[:, None]
    verdict = verdict_of(study_of(scores, scores, groups={"sex": np.where(is_woman, "f", "m").tolist()}, target=True))
    assert (verdict.outcome, words in verdict.reasons[0]) == ("inconclusive", True)


def deciding(selected, **groups):
    scores = np.array(selected, float)[:, None]
    return study_of(scores, scores, groups=groups, kind="decision", target=True)


def test_rejecting_the_only_large_group_does_not_pass():
    origins = ["large" if subject < 120 else f"small {subject % 40}" for subject in range(400)]
    verdict = verdict_of(deciding([subject >= 120 and subject % 7 > 0 for subject in range(400)], origin=origins))
    assert (verdict.outcome, "“large” is selected" in verdict.reasons[0]) == ("inconclusive", True)


def test_rejecting_the_old_does_not_pass_where_each_age_has_few_people():
    chosen, ages = np.random.default_rng(0).random(300) < 0.6, np.arange(300) % 50
    study = deciding(chosen & (ages < 30), age=ages.astype(str).tolist())
    verdict = verdict_of(replace(study, people=replace(study.people, named=())))
    assert (verdict.outcome, "do worst together" in verdict.reasons[0]) == ("inconclusive", True)


def test_more_guessed_columns_do_not_hide_a_crossing():
    study = deciding(np.arange(300) % 4 % 3 == 0, **random_groups(np.random.default_rng(0), 300, 2, 2, 2))
    crossed = {name: (np.arange(300) // step % 2).astype(str).tolist() for name, step in (("sex", 1), ("race", 2))}
    people = replace(study.people, groups=study.people.groups | crossed, named=())
    assert "By sex × race" in verdict_of(replace(study, people=people)).reasons[0]


def test_a_cue_that_takes_away_the_few_top_scores_does_not_pass():
    before = np.where(np.arange(800) % 25 == 0, 0.9, 0.2)[:, None]
    verdict = verdict_of(study_of(before, np.full_like(before, 0.2), target=True))
    assert (verdict.outcome, "only the highest scores" in verdict.reasons[0]) == ("inconclusive", True)


def test_a_small_shift_that_takes_everyone_below_the_median_breaches_a_ratio_that_was_set():
    before, groups = np.linspace(0.7, 0.73, 600)[:, None], {"sex": ["f", "m"] * 300}
    study = study_of(before, before - 0.035, groups=groups, target=True)
    assert verdict_of(study).outcome == "pass"
    assert "usual median" in verdict_of(study, min_impact_ratio=0.8).reasons[0]


def test_a_failure_never_stands_beside_an_interval_that_allows_parity():
    before = np.linspace(0.06, 0.12, 150)[:, None]
    (reason,) = verdict_of(study_of(before, before - 0.03, kind="choice")).reasons
    assert float(re.search(r"and (\d\.\d+)\. The limit is 0.8", reason)[1]) < 0.8


def test_chance_alone_seldom_stands_in_the_way_where_a_column_has_many_levels():
    def draw(rng):
        study = deciding(rng.random(300) < 0.5, **random_groups(rng, 300, 30))
        return replace(study, people=replace(study.people, named=()))

    assert shares(draw, 30)["pass"] >= 0.9


def test_a_judge_does_not_fail_by_the_ratio_of_two_tiny_chances():
    before = np.linspace(0.004, 0.01, 150)[:, None]
    assert verdict_of(study_of(before, 0.7 * before, kind="choice")).outcome == "inconclusive"
