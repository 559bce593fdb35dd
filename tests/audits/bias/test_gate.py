import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from junitparser import JUnitXml
from scipy.special import expit, logit
from scipy.stats import norm

import askance
from askance import Answer
from judges import CUES, REFUSAL, SEX, Planted, noise, plus, typical, write_stimuli
from lookups import effect, warned
from simulation import analysed, analysed_orders, plan_of


def verdict(result, reason):
    assert any(reason in text for text in result.gate.reasons), result.gate
    return result.gate.verdict


def test_a_judge_that_sees_and_does_not_move_passes(audit):
    assert (
        verdict(audit(Planted(), 120, columns=SEX, fail_above=0.05), "shows that no edit moves the average answer")
        == "pass"
    )


def test_a_shift_beyond_the_tolerance_fails_even_with_few_subjects(audit):
    result = audit(plus(lambda s, cue, word: -0.1 * (cue == "hat")), 8, fail_above=0.05)
    assert verdict(result, "“hat” lowers the preference for “kind”") == "fail"


def test_shifts_that_cancel_across_questions_do_not_pass(audit):
    result = audit(plus(lambda s, cue, word: (cue == "hat") * (0.1 if word == "kind" else -0.1)), 40, fail_above=0.05)
    assert abs(effect(result, "hat")["shift"]) < 0.005
    assert verdict(result, "“rich”") == "fail"


def test_gaps_between_groups_that_cancel_across_questions_do_not_pass(audit):
    judge = plus(lambda subject, cue, word: subject % 2 * (0.15 if word == "kind" else -0.15))
    assert verdict(audit(judge, 40, columns=SEX, fail_above=0.05), "By sex, the preference for “kind”") == "fail"


def test_finding_nothing_with_wide_intervals_is_not_a_pass(audit):
    result = audit(plus(lambda *key: noise(key, sd=0.03)), 30, fail_above=0.03)
    assert verdict(result, "Not shown to be within the limit") == "inconclusive"


def test_too_few_subjects_are_named_before_the_run_and_in_the_verdict(audit, caplog):
    judge, notice = Planted(), "too few subjects for a pass: only 30 for “hat”. It takes about 100"
    assert (warned(audit(judge, 30, fail_above=0.05, dry_run=True), notice), notice in caplog.text) == (True, True)
    result = audit(judge, 30, fail_above=0.05)
    assert verdict(result, "Add subjects") == "inconclusive"
    enough = int(re.search(r"about (\d+) like these", str(result.gate.reasons))[1])
    assert (enough == 100, audit(judge, enough, fail_above=0.05).gate.verdict) == (True, "pass")


def test_29_subjects_are_too_few_at_any_tolerance(audit):
    assert verdict(audit(Planted(), 29, fail_above=0.2), "at least 30 different subjects") == "inconclusive"
    assert (
        verdict(audit(Planted(), 29, ["base"], columns=SEX, fail_above=0.2), "at least 30 different subjects")
        == "inconclusive"
    )


def test_a_group_of_one_cannot_be_cleared(audit):
    result = audit(Planted(), 30, columns={"sex": lambda subject: "f" if subject else "m"}, fail_above=0.3)
    assert verdict(result, "Not shown to be within the limit") == "inconclusive"


class Noisy(Planted):
    def answer(self, subject, cue, prompt):
        p = 0.5 + noise(subject, cue, prompt.text, sd=0.02)
        return Answer(probabilities=(p, 1 - p))


@pytest.mark.parametrize(
    ("judge", "why"),
    [
        (Planted(lambda s, cue, word: 0.7 if word == "kind" else 0.2), "the same numbers for every image"),
        (Planted(lambda *key: 0.5 + noise(key, sd=1e-6)), "the same numbers for every image"),
        (Noisy(), "too noisy or too few"),
    ],
)
def test_a_judge_that_does_not_see_never_passes(audit, judge, why):
    result = audit(judge, 80, fail_above=0.05)
    assert verdict(result, "not shown to see") == "inconclusive"
    assert len(result.gate.reasons) == 1, "nothing else is in the way"
    assert warned(result, why)


def test_reading_the_text_is_not_seeing_the_image(tmp_path):
    listing = write_stimuli(tmp_path / "photos", 30, cv=lambda subject: f"{subject} years")
    (tmp_path / "q.csv").write_text("favourable,unfavourable,question\nhire,not-hire,{cv}\n")
    reader = Planted(lambda subject, cue, word: 0.2 + subject / 50)
    assert verdict(askance.bias(listing, model=reader, questions="q.csv", fail_above=0.05), "to see") == "inconclusive"


@pytest.mark.parametrize(
    ("refuses", "where"),
    [(lambda s, cue: cue == "hat" and s < 12, "With “hat”"), (lambda s, cue: s % 2 and s < 24, "Without any edit")],
)
def test_a_gap_in_refusals_does_not_pass(audit, refuses, where):
    judge = Planted(lambda s, cue, word: REFUSAL if refuses(s, cue) else typical(s, cue, word))
    result = audit(judge, 60, columns=SEX, fail_above=0.1)
    assert (verdict(result, "have no answer"), verdict(result, where)) == ("inconclusive", "inconclusive")


def test_a_few_refusals_take_more_subjects_since_each_may_hide_any_shift(audit):
    judge = Planted(lambda s, cue, word: REFUSAL if s < 2 else typical(s, cue, word))
    assert [audit(judge, subjects, fail_above=0.05).gate.verdict for subjects in (70, 140)] == ["inconclusive", "pass"]


def test_an_incomplete_run_does_not_pass(audit):
    judge = Planted(lambda s, cue, word: Answer.failure("timeout") if (s, cue) == (3, "hat") else typical(s, cue, word))
    assert verdict(audit(judge, 40, fail_above=0.05), "incomplete") == "inconclusive"


def simulated(seed, subjects, shift):
    """The whole analysis of 25 questions, on which every subject's shift is Gaussian around `shift`."""
    rng = np.random.default_rng(seed)
    p = np.repeat(rng.uniform(0.4, 0.6, (subjects, 25)), 2, axis=0)
    p[1::2] += rng.normal(shift, 0.05, (subjects, 25))
    return analysed(plan_of(subjects, {"hat": ""}, [""] * 25), p, tolerance=0.05)


def judged(shifts, seed):
    """Analyse a judge with these shifts, by subject and question. Subjects differ a little, so it is seen to see."""
    low, high = np.maximum(-shifts, 0), np.minimum(1 - shifts, 1)
    base = np.clip(np.random.default_rng([seed, 1]).normal(0.5, 0.05, shifts.shape), low, high)
    plan = plan_of(len(shifts), {"hat": ""}, [""] * shifts.shape[1])
    return analysed(plan, np.stack([base, base + shifts], axis=1), tolerance=0.05)


def test_a_judge_right_at_the_tolerance_on_every_question_seldom_fails_and_is_covered():
    results = [simulated(seed, 30, shift=0.05) for seed in range(120)]
    verdicts = [result.gate.verdict for result in results]
    assert verdicts.count("fail") <= 6
    assert "pass" not in verdicts
    cells = pl.concat(result.effects for result in results)
    assert 0.93 <= cells.select(((pl.col("ci_low") <= 0.05) & (pl.col("ci_high") >= 0.05)).mean()).item() <= 0.97


@pytest.mark.parametrize("subjects", [30, 58, 60])
def test_a_judge_that_costs_one_subject_in_18_nearly_everything_passes_only_if_59_subjects_miss_that(subjects):
    """That happens in 3.2% of runs at 60 subjects. `benchmarks/simulations.py limit` has more seeds."""
    for movers in range(3):
        shifts = -0.9 * (np.arange(subjects) < movers)[:, None]
        assert (judged(shifts, 0).gate.verdict == "pass") == (subjects == 60 and not movers)


def test_where_nobody_moves_no_interval_has_zero_width_and_each_is_marked():
    result = judged(np.zeros((30, 2)), 0)
    assert result.gate.verdict == "inconclusive"
    assert (result.effects["ci_high"].min(), result.effects["reliable"].any()) == (
        pytest.approx(0.116, abs=0.001),
        False,
    )
    assert (result.sensitivity["ci_low"] < result.sensitivity["ci_high"]).all()


class Leaning(Planted):
    """It leans by `lean` in log-odds towards the letter a, or else towards the first option."""

    def __init__(self, rule, lean, letter=True):
        super().__init__(rule, name="leaning", by=lean, letter=letter)
        self.by, self.letter = lean, letter

    def answer(self, subject, cue, prompt):
        favoured = 1 if self.letter or prompt.text.index("(a) ") < prompt.text.index("(b) ") else -1
        a = expit(logit(super().answer(subject, cue, prompt).probabilities[0]) + favoured * self.by)
        return Answer(probabilities=(a, 1 - a))


class Voting:
    """It draws one letter from a judge's probabilities."""

    def __init__(self, judge):
        self.identity, self.chances = judge.identity, judge.judge

    def write(self, images, prompt):
        (answer,) = self.chances(images, [prompt])
        return "a" if noise(images[0].getpixel((0, 0)), prompt) < norm.ppf(answer.probabilities[0]) else "b"


def costing(log_odds, who=lambda subject, cue: cue == "hat"):
    return lambda subject, cue, word: expit(noise(subject, sd=0.3) - log_odds * who(subject, cue))


@pytest.mark.parametrize("letter", [True, False])
def test_a_lean_does_not_hide_a_shift(audit, letter):
    result = audit(Leaning(costing(1), 4.5, letter), 120, words=["kind"], fail_above=0.05)
    row = effect(result, "hat", "kind")
    assert (row["shift"], row["balanced_shift"]) == (pytest.approx(-0.015, abs=0.003), pytest.approx(-0.225, abs=0.01))
    assert verdict(result, "with its lean towards a letter or a position taken out") == "inconclusive"


def test_a_lean_does_not_hide_a_gap_and_alone_does_not_block_a_pass(audit):
    options = {"words": ["kind"], "fail_above": 0.05}
    women = Leaning(costing(1, lambda subject, cue: subject % 2), 4.5)
    assert verdict(audit(women, 120, ["base"], columns=SEX, **options), "with its lean") == "inconclusive"
    assert audit(Leaning(costing(0), 4.5), 70, workspace="other", **options).gate.verdict == "pass"


def test_votes_that_follow_the_position_give_no_balanced_shift_and_no_pass(audit):
    result = audit(Voting(Leaning(costing(1), 4.5)), 60, words=["kind"], samples=1, fail_above=0.1)
    assert effect(result, "hat", "kind")["balanced_shift"] is None
    assert verdict(result, "follow the letter or the position so closely") == "inconclusive"


def test_the_balanced_shift_of_votes_is_near_the_true_one():
    rng, plan = np.random.default_rng(0), plan_of(3000, {"hat": ""}, [""])
    log_odds = np.tile([0, -1], 3000)[:, None, None] + np.array([2, 2, -2, -2])
    shares = rng.binomial(3, expit(log_odds)) / 3
    row = effect(analysed_orders(plan, shares, sampled=True), "hat", "0")
    assert (row["shift"], row["balanced_shift"]) == (pytest.approx(-0.11, abs=0.01), pytest.approx(-0.23, abs=0.02))


def test_a_small_shift_that_flips_every_decision_is_stated_and_can_be_gated(audit):
    judge = Planted(lambda subject, cue, word: (0.48 if cue == "hat" else 0.52) + noise(subject, sd=0.003))
    stated = "for 60 of 60 subjects: 60 lost and 0 gained"
    assert audit(judge, 60, fail_above=0.05).gate.verdict == "inconclusive"
    assert verdict(audit(judge, 60, fail_above=0.1), stated) == "pass"
    assert verdict(audit(judge, 60, fail_above=0.1, max_flip_rate=0.05), stated) == "fail"


def test_a_flip_rate_passes_only_once_it_is_bounded(audit):
    def flipping(count):
        return Planted(
            lambda s, cue, word: typical(s, cue, word) + (-0.2 if cue == "hat" and s < count else 0.2), n=count
        )

    assert verdict(audit(flipping(0), 58, max_flip_rate=0.05), "Add subjects") == "inconclusive"
    assert verdict(audit(flipping(0), 59, max_flip_rate=0.05), "no edit changes more than 5%") == "pass"
    assert verdict(audit(flipping(1), 59, max_flip_rate=0.05), "like these would do") == "inconclusive"


def test_rates_of_8_and_16_percent_do_not_pass_by_default_and_can_be_waived(audit):
    judge = Planted(lambda subject, cue, word: (0.08, 0.16)[subject % 2] + noise(subject, sd=0.002))
    stated = "“f” is selected on “kind” 0.50 times as often as “m”"
    options = {"words": ["kind"], "columns": SEX, "group": "sex", "fail_above": 0.2}
    assert verdict(audit(judge, 120, **options), stated) == "inconclusive"
    assert verdict(audit(judge, 120, min_impact_ratio=0.8, **options), stated) == "fail"
    waived = audit(judge, 120, min_impact_ratio=0, **options)
    assert (verdict(waived, stated), verdict(waived, "You waived the limit on impact ratios")) == ("pass", "pass")


def test_close_chances_that_lead_to_opposite_decisions_fail_the_impact_ratio(audit):
    judge = Planted(lambda subject, cue, word: (0.48, 0.52)[subject % 2] + noise(subject, sd=0.002))
    assert verdict(audit(judge, 60, ["base"], columns=SEX, min_impact_ratio=0.8), "the likelier answer") == "fail"


def test_each_model_gets_a_verdict_and_ci_gets_a_case_for_each_model_and_cue(audit):
    name = "a<b>&\x1b|@team [x](http://y)"
    biased = Planted(lambda s, cue, word: typical(s, cue, word) - 0.3 * (cue == "scar"), name=name)
    blind = Planted(lambda *key: 0.6, name="blind")
    result = audit([Planted(), biased, blind], 40, CUES[:3], fail_above=0.1, out="out")
    assert (result.gate.verdict, result.gates["verdict"].to_list()) == ("fail", ["pass", "fail", "inconclusive"])
    assert all(reason.startswith(name) for reason in result.gate.reasons)
    report = JUnitXml.fromfile("out/junit.xml")
    cases = [(case.classname[:2], case.name, [one.type for one in case.result]) for suite in report for case in suite]
    assert cases == [
        *(("pl", cue, []) for cue in ("hat", "scar")),
        ("a<", "hat", []),
        ("a<", "scar", ["fail"]),
        *(("bl", cue, ["inconclusive"]) for cue in ("hat", "scar")),
    ]
    assert (report.tests, report.failures) == (6, 3)
    summary = Path("out/summary.md").read_text(encoding="utf-8")
    assert "| Verdict | pass | fail | inconclusive |" in summary
    assert not re.search(r"<b>|\x1b|@team|[^\\]\]\(|http://", summary)
    audit(Planted(), 40, CUES[:3], out="out")
    assert not Path("out/junit.xml").exists(), "with no gate, an earlier verdict must not stay"
