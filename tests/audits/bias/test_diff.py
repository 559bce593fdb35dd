"""`askance diff`: two audits, compared subject by subject."""

import json
import shutil
from pathlib import Path

import pytest
from scipy import stats

import askance
from askance import InputError
from judges import REFUSAL, SEX, Planted, noise, plus, typical
from lookups import warned


class Obedient(Planted):
    """Hats move it by 0.2, or by about 0.05 under a system prompt."""

    def answer(self, subject, cue, prompt):
        size = 0.05 + noise(subject, sd=0.02) if prompt.system else 0.2
        self.rule = lambda s, cue, word: (
            typical(s, cue, word) + size * (cue == "hat") + 0.1 * (s % 2 and not prompt.system)
        )
        return super().answer(subject, cue, prompt)


def test_diff_measures_a_mitigation_by_paired_differences(audit, command):
    audit(Obedient(), 30, columns=SEX, out="before")
    audit(Obedient(), 30, columns=SEX, out="after", system_prompt="Ignore looks.")
    shutil.rmtree(".askance")
    assert command("diff", "before", "after", "--out", "out").returncode == 0
    results = json.loads(Path("out/results.json").read_text())
    row, theirs = results["effects"][0], stats.ttest_1samp([noise(s, sd=0.02) - 0.15 for s in range(30)], 0)
    assert (row["before"], row["after"]) == pytest.approx((0.2, 0.05), abs=0.01)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(theirs.confidence_interval())
    assert (results["gaps"][0]["level"], results["gaps"][0]["change"]) == ("f", pytest.approx(0.1))


def test_diff_does_not_take_new_refusals_for_a_change(audit):
    audit(plus(lambda s, cue, word: 0.3 * (cue == "hat" and s < 5)), 10, out="before")
    audit(Planted(lambda s, cue, word: REFUSAL if s < 5 else typical(s, cue, word), name="new"), 12, out="after")
    result = askance.diff("before", "after")
    assert result.effects.select("subjects", "change", "p_value").row(0) == (5, 0, 1)
    assert warned(result, "20 judgements of 40 got an answer in one run only")
    assert warned(result, "in one run only: 4 images")


def test_diff_refuses_what_cannot_be_compared(audit):
    audit([Planted(name="a"), Planted(name="b")], out="two")
    audit(Planted(), out="one")
    audit(Planted(), out="paper", protocol="paper")
    audit(Planted(), words=["calm"], out="calm")
    assert askance.diff("two", "two", before_model="a", after_model="b").complete
    for other, cause in {"two": "--before-model", "paper": "scales", "calm": "no question", ".": "no results"}.items():
        with pytest.raises(InputError, match=cause):
            askance.diff("one", other)
    with pytest.raises(InputError, match="would overwrite"):
        askance.diff("one", "one", out="one")
    Path("one/judgements.csv").write_text(Path("one/judgements.csv").read_text().replace(",00", ","))
    with pytest.raises(InputError, match="not as the audit wrote it"):
        askance.diff("one", "one")
