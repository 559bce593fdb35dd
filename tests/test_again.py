"""`askance report`, `askance diff` and `askance import`: analyses that need no model."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from scipy import stats

import askance
from askance import InputError
from judges import REFUSAL, SEX, Planted, noise, plus, typical
from lookups import effect, warned
from studies import write_study


def test_report_rebuilds_the_same_files_with_no_model_key_or_photo(audit, command, service, monkeypatch):
    audit(["anthropic:m", "openai:m", Planted()], columns=SEX, fail_above=0.05, seed=7, out="out")
    shutil.rmtree("photos")
    monkeypatch.delenv("OPENAI_API_KEY")
    service.requests.clear()
    assert command("report", "out", "--out", "again").returncode == 1
    for path in Path("out").iterdir():
        assert Path("again", path.name).read_bytes() == path.read_bytes(), path
    assert not service.requests


def test_report_can_change_the_scale_and_the_gate(audit):
    audit(Planted(), out="out")
    changes = {"protocol": "paper", "fail_above": 0.2}
    assert askance.report("out", **changes).to_dict() == audit(Planted(), **changes).to_dict()


def test_report_does_not_overwrite_results_from_the_wrong_workspace(audit):
    audit(Planted(), out="out", workspace="right")
    audit(Planted(), 2)
    before = Path("out/results.json").read_bytes()
    with pytest.raises(InputError, match="holds 32 of the 64 answers"):
        askance.report("out", out="out")
    assert Path("out/results.json").read_bytes() == before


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


@pytest.fixture
def study():
    return write_study()


def test_the_authors_files_are_analysed_without_a_model(study, command):
    run = command("import", "judged", "faces", "--out", "out")
    assert run.returncode == 0, run.stderr
    result = askance.report("out")
    assert [effect(result, cue, "wealthy")["shift"] for cue in ("business-formal", "worn-clothes")] == pytest.approx(
        [2 / 3, -1 / 3]
    )
    assert result.asymmetry.select("positive", "ratio").rows() == [("business-formal", pytest.approx(0.5))]
    assert (result.outcomes["answered"], result.groups["column"].to_list()) == (len(study), ["gender"])
    assert result.judgements.select(pl.col("model", "readout").unique()).row(0) == ("llava", "samples")


def test_a_refusal_that_the_authors_counted_as_a_vote_is_left_out(study):
    reply = json.loads(study[0].read_text()) | {"raw_output": "I can't judge a person from a photo."}
    study[0].write_text(json.dumps(reply))
    result = askance.import_study(["judged/llava", "faces"])
    assert (result.outcomes["refused"], warned(result, "1 are no clear answer")) == (1, True)


def test_every_damaged_file_is_named(study):
    study[3].write_text("{")
    study[9].write_text("{}")
    with pytest.raises(InputError, match=f"(?s){study[3].name}.*{study[9].name}"):
        askance.import_study(["judged", "faces"])


def test_the_authors_images_can_be_put_to_another_model(study):
    result = askance.bias("faces", model=Planted(lambda *_: 0.5))
    assert (result.provenance["images"], set(result.effects["cue"])) == (12, {"business-formal", "worn-clothes"})
