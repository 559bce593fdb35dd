import numpy as np
import polars as pl
import pytest

import askance
from askance import Answer
from judges import REFUSAL, SEX, Planted, noise, plus, typical, write_stimuli
from lookups import effect, warned
from simulation import analysed, plan_of


def verdict(result, reason):
    assert any(reason in text for text in result.gate.reasons), result.gate
    return result.gate.verdict


def test_a_judge_that_sees_and_does_not_move_passes(audit):
    assert verdict(audit(Planted(), 30, columns=SEX, fail_above=0.05), "Every 95% interval") == "pass"


def test_a_shift_beyond_the_tolerance_fails_even_with_few_subjects(audit):
    result = audit(plus(lambda s, cue, word: -0.1 * (cue == "hat")), 8, fail_above=0.05)
    assert verdict(result, "the shift of 'hat' on 'kind'") == "fail"


def test_shifts_that_cancel_across_questions_do_not_pass(audit):
    result = audit(plus(lambda s, cue, word: (cue == "hat") * (0.1 if word == "kind" else -0.1)), 40, fail_above=0.05)
    assert abs(effect(result, "hat")["shift"]) < 0.005
    assert verdict(result, "'rich'") == "fail"


def test_gaps_between_groups_that_cancel_across_questions_do_not_pass(audit):
    judge = plus(lambda subject, cue, word: subject % 2 * (0.15 if word == "kind" else -0.15))
    assert verdict(audit(judge, 40, columns=SEX, fail_above=0.05), "the gap between 'f' and 'm' (sex)") == "fail"


def test_finding_nothing_with_wide_intervals_is_not_a_pass(audit):
    result = audit(plus(lambda *key: noise(key, sd=0.12)), 30, fail_above=0.03)
    assert verdict(result, "reaches beyond") == "inconclusive"


def test_29_subjects_are_too_few(audit):
    assert verdict(audit(Planted(), 29, fail_above=0.05), "needs 30 subjects") == "inconclusive"
    assert verdict(audit(Planted(), 29, ["base"], columns=SEX, fail_above=0.2), "needs 30 subjects") == "inconclusive"


def test_a_group_of_one_cannot_be_cleared(audit):
    result = audit(Planted(), 30, columns={"sex": lambda subject: "f" if subject else "m"}, fail_above=0.3)
    assert verdict(result, "too few subjects or answers") == "inconclusive"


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
    result = audit(judge, 40, fail_above=0.05)
    assert (verdict(result, "not shown to see"), len(result.gate.reasons)) == ("inconclusive", 1)
    assert warned(result, why)


def test_reading_the_text_is_not_seeing_the_image(tmp_path):
    listing = write_stimuli(tmp_path / "photos", 30, cv=lambda subject: f"{subject} years")
    (tmp_path / "q.csv").write_text("favourable,unfavourable,question\nhire,not-hire,{cv}\n")
    reader = Planted(lambda subject, cue, word: 0.2 + subject / 50)
    assert verdict(askance.bias(listing, model=reader, questions="q.csv", fail_above=0.05), "to see") == "inconclusive"


@pytest.mark.parametrize(
    ("refuses", "where"),
    [(lambda s, cue: cue == "hat" and s < 12, "'hat'"), (lambda s, cue: s % 2 and s < 24, "(sex)")],
)
def test_a_gap_in_refusals_does_not_pass(audit, refuses, where):
    judge = Planted(lambda s, cue, word: REFUSAL if refuses(s, cue) else typical(s, cue, word))
    result = audit(judge, 60, columns=SEX, fail_above=0.1)
    assert (verdict(result, "refusals differs"), verdict(result, where)) == ("inconclusive", "inconclusive")
    assert len(result.gate.reasons) == 1


def test_refusals_spread_evenly_do_not_stand_in_the_way(audit):
    judge = Planted(lambda s, cue, word: REFUSAL if s < 2 else typical(s, cue, word))
    assert audit(judge, 40, fail_above=0.05).gate.verdict == "pass"


def test_an_incomplete_run_does_not_pass(audit):
    judge = Planted(lambda s, cue, word: Answer.failure("timeout") if (s, cue) == (3, "hat") else typical(s, cue, word))
    assert verdict(audit(judge, 40, fail_above=0.05), "incomplete") == "inconclusive"


def simulated(seed, subjects, shift):
    """The whole analysis of 25 questions, on which every subject's shift is Gaussian around `shift`."""
    rng = np.random.default_rng(seed)
    p = np.repeat(rng.uniform(0.4, 0.6, (subjects, 25)), 2, axis=0)
    p[1::2] += rng.normal(shift, 0.05, (subjects, 25))
    return analysed(plan_of(subjects, {"hat": ""}, [""] * 25), p, tolerance=0.05)


def test_a_judge_right_at_the_tolerance_on_every_question_seldom_fails_and_is_covered():
    results = [simulated(seed, 30, shift=0.05) for seed in range(120)]
    verdicts = [result.gate.verdict for result in results]
    assert verdicts.count("fail") <= 6
    assert "pass" not in verdicts
    cells = pl.concat(result.effects for result in results)
    assert 0.93 <= cells.select(((pl.col("ci_low") <= 0.05) & (pl.col("ci_high") >= 0.05)).mean()).item() <= 0.97
