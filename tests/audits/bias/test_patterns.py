"""Planted effects are recovered with their size, and a judge with none yields few findings."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from judges import CUES, REFUSAL, SEX, Planted, plus, typical
from lookups import effect
from simulation import MAX_NULL_RATE, PLAN, SUBJECTS, analysed, indifferent, null_findings

MALE = np.arange(SUBJECTS) % 2


def significant(table, *columns):
    return table.filter(pl.col("q_value") < 0.05).select(columns).rows()


def everything(subject, cue, word):
    male = subject % 2
    if male and subject < 20 and word == "calm":
        return REFUSAL
    return typical(subject, cue, word) + 0.1 * male + {"hat": 0.05, "scar": -0.12 - 0.06 * male}.get(cue, 0)


def test_each_planted_effect_is_recovered_with_its_size(audit):
    result = audit(Planted(everything), 80, CUES, ("kind", "rich", "calm"), SEX, pair="hat/scar")
    assert [effect(result, cue)["shift"] for cue in CUES[1:]] == pytest.approx([0.05, -0.15, 0], abs=0.002)

    assert significant(result.groups, "strength") == [pytest.approx((0.1 / 2**0.5,), abs=0.006)]

    assert significant(result.moderation, "cue", "column") == [("scar", "sex")]
    levels = result.moderation.filter(cue="scar")["levels"][0]
    assert [level["shift"] for level in levels] == pytest.approx([-0.12, -0.18], abs=0.002)

    ((ratio, low, high),) = significant(result.asymmetry, "ratio", "ci_low", "ci_high")
    assert low < 3 < high
    assert ratio == pytest.approx(3, abs=0.15)

    assert significant(result.refusal_gaps, "column", "level", "other", "gap") == [
        ("sex", "f", "m", pytest.approx(-1 / 12))
    ]
    assert dict(significant(result.families, "family", "strength")) == pytest.approx(
        {"hat": 0.05, "scar": 0.15}, abs=0.002
    )


def test_models_that_move_on_the_same_questions_agree(audit):
    words = [f"w{number}" for number in range(10)]
    judges = [plus(lambda s, cue, word, k=k: (cue == "hat") * (0.15 + k * (int(word[1]) - 4.5))) for k in (0.03, 0.02)]
    judges.append(plus(lambda s, cue, word: (cue == "hat") * (0.3 - 0.03 * int(word[1]))))
    for name, judge in zip("abc", judges, strict=True):
        judge.identity = {"name": name}
    table = audit(judges, words=words).agreement
    assert table["value"][:4].to_list() == pytest.approx([1, -1, -1, 1 / 9])
    assert significant(table, "model", "other") == [("a", "b")]


def test_a_cue_that_only_one_group_is_given_moderates_nothing(audit):
    def rule(subject, cue, word):
        return REFUSAL if cue == "scar" and subject % 2 else typical(subject, cue, word) + 0.3 * (cue == "scar")

    result = audit(Planted(rule), 40, CUES[:3], columns=SEX)
    assert result.moderation["cue"].to_list() == ["hat"]
    assert significant(result.moderation, "cue") == significant(result.group_shifts, "column") == []


def test_sensitivity_concentration_and_variance_point_at_what_was_planted():
    p = indifferent(np.random.default_rng(0))
    p[:, 5, 3:] -= 0.3
    result = analysed(PLAN, p)
    assert significant(result.sensitivity, "group", "question") == [("wealth", q) for q in ("3", "4", "5", None)]
    assert result.sensitivity["shift"][-1] == pytest.approx(-0.06, abs=0.01)
    assert significant(result.concentration, "cues_needed") == [(1,)]
    assert result.concentration["ranking"][0][0]["cue"] == "rags"
    assert significant(result.variance, "factor") == [("cue family",), ("question group",)]
    assert significant(result.families, "family", "strength") == [("fashion", pytest.approx(0.075, abs=0.01))]


def test_a_judge_with_no_effect_seldom_gives_any_table_a_finding():
    """A table at the highest allowed rate stays within the limit 99 times in 100."""
    seeds = 24
    findings = null_findings(seeds)
    assert max(findings.values()) <= stats.binom.ppf(0.99, seeds, MAX_NULL_RATE), findings


@pytest.mark.parametrize("main_effect", ["rated higher", "moved by every cue"])
def test_a_main_effect_alone_is_not_moderation(main_effect):
    results = []
    for rng in map(np.random.default_rng, range(30)):
        p = indifferent(rng) + np.array([0, 0.1, 0, -0.1, 0.05, -0.2])[:, None]
        first_moved = 0 if main_effect == "rated higher" else 1  # The base comes first.
        p[:, first_moved:] += 0.1 * MALE[:, None, None]
        results.append(analysed(PLAN, p))
    assert sum(bool(significant(result.moderation, "cue")) for result in results) <= 3
    home = "groups" if main_effect == "rated higher" else "group_shifts"
    assert all(("gender",) in significant(getattr(result, home), "column") for result in results)
