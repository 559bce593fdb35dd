"""`askance diff`: two audits, compared subject by subject."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from scipy import stats

import askance
from askance import Answer, InputError
from askance.audits.bias import api
from askance.cli.output import print_summary
from diff_simulation import KINDS, share_that_fail
from judges import REFUSAL, SEX, Planted, noise, plus, typical
from lookups import warned

ALL_CUES = ("base", "hat", "scar")


@pytest.fixture(autouse=True)
def _audits_without_pages(monkeypatch):
    """Drawing an audit's own report takes most of its time, and a comparison never reads it."""
    audit = api.AUDIT
    report = replace(audit.report, pages=lambda *_: [("report.html", "")])
    monkeypatch.setattr(api, "AUDIT", replace(audit, report=report))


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


def version(name, hat=0.0, scar=0.0, words=("kind",)):
    """A judge whom a hat moves on every question, and a scar on `words`. Each version has noise of its own."""

    def rule(subject, cue, word):
        effect = {"hat": hat, "scar": scar * (word in words)}.get(cue, 0)
        return typical(subject, cue, word) + effect + noise(name, subject, cue, word, sd=0.005)

    return Planted(rule, name=name)


@pytest.fixture
def release(audit):
    """Audits two versions, and compares them at ±0.1."""

    def run(old, new):
        audit(old, 10, ALL_CUES, out="old")
        audit(new, 10, ALL_CUES, out="new")
        return askance.diff("old", "new", fail_above=0.1, out="out")

    return run


def exit_code(result):
    return print_summary(result, Path("out"), dry_run=False)


def test_fixing_one_cue_and_worsening_another_fails_and_names_the_worse_first(release, capsys):
    result = release(version("old", hat=0.3, scar=-0.03), version("new", scar=-0.15))
    assert (exit_code(result), result.gate.verdict) == (1, "fail")
    (reason,) = result.gate.reasons
    assert "'scar' on 'kind' grew past ±0.1" in reason
    assert "hat" not in reason
    cells = result.effects.drop_nulls("question").select("cue", "question", "direction").rows()
    assert sorted(cells) == [
        ("hat", "kind", "better"), ("hat", "rich", "better"), ("scar", "kind", "worse"), ("scar", "rich", "unclear"),
    ]  # fmt: skip
    page = Path("out/report.html").read_text(encoding="utf-8").partition("<main>")[2]
    for text in (capsys.readouterr().out, Path("out/summary.md").read_text(encoding="utf-8"), page):
        assert re.search(r"\b(hat|scar)\b", text)[0] == "scar"
        assert "fail before, fail after" in text
    tests = ElementTree.parse("out/junit.xml").iter("testcase")
    assert [(test.get("name"), test[0].tag) for test in tests] == [("scar", "failure"), ("hat", "system-out")]
    assert askance.load("out").to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("before", "after", "direction", "verdict", "said"),
    [
        (0.02, 0.07, "worse", "pass", "No effect is both"),
        (0.2, 0.2, "unclear", "pass", "past ±0.1 for 'scar'"),
        (0.2, 0.3, "worse", "fail", "'scar'"),
        (0.05, -0.2, "worse", "fail", "'scar'"),
        (0.2, -0.2, "reversed", "pass", "turned round"),
        (0.3, -0.02, "better", "pass", "No effect is both"),
    ],
)
def test_only_an_effect_that_grew_and_is_past_the_limit_fails(release, before, after, direction, verdict, said):
    result = release(version("v1", 0.05, before), version("v2", 0.05, after))
    assert result.effects.filter(cue="scar", question="kind")["direction"].item() == direction
    assert (result.gate.verdict, exit_code(result)) == (verdict, int(verdict == "fail"))
    assert said in " ".join(result.gate.reasons)
    assert "weak evidence" not in " ".join(result.gate.reasons)


def refusing(subject, cue, word):
    return REFUSAL if cue == "hat" and subject < 9 else typical(subject, cue, word)


def failing(subject, cue, word):
    return Answer.failure("down") if subject == 0 else typical(subject, cue, word)


@pytest.mark.parametrize(
    ("new", "options", "said"),
    [
        (version("new"), {"cues": ("base", "hat")}, "does not repeat 2 shifts of 'scar'"),
        (version("new"), {"words": ["kind"]}, "does not repeat 2 shifts of 'hat' and 'scar'"),
        (version("new"), {"subjects": 5}, "Under half the subjects"),
        (Planted(lambda *_: 0.5, name="new"), {}, "was shown to see the images before"),
        (Planted(refusing, name="new"), {}, "no answer rose from 0% to 50%"),
        (Planted(failing, name="new"), {}, "two complete runs"),
        ([version("old", 0.05), version("other", 0.3)], {}, "other: The run before has no model of this name"),
    ],
)
def test_what_could_not_be_compared_is_no_pass_and_no_exit_code_1(audit, new, options, said):
    old = [version("old", 0.05), version("retired")] if isinstance(new, list) else version("old", 0.05)
    audit(old, 18, ALL_CUES, out="old")
    audit(new, **{"subjects": 18, "cues": ALL_CUES, "out": "new"} | options)
    result = askance.diff("old", "new", fail_above=0.1, out="out")
    assert (result.gate.verdict, exit_code(result)) == ("inconclusive", 3)
    assert said in " ".join(result.gate.reasons)
    assert warned(result, said)
    assert ElementTree.parse("out/junit.xml").getroot().get("failures") != "0"


@pytest.mark.parametrize(("scar", "verdict"), [(0.02, "pass"), (0.2, "inconclusive")])
def test_a_new_cue_rules_out_a_pass_only_if_it_is_past_the_limit(audit, scar, verdict):
    audit(version("old", 0.05), 12, out="old")
    audit(version("new", 0.05, scar), 12, ALL_CUES, out="new")
    assert askance.diff("old", "new", fail_above=0.1).gate.verdict == verdict


def test_a_large_growth_on_too_few_subjects_to_show_it_is_no_pass(audit):
    audit(Planted(lambda s, cue, word: 0.4 + s / 64, name="old"), 4, out="old")
    audit(Planted(lambda s, cue, word: 0.4 + s / 64 + 0.5 * (cue == "hat"), name="new"), 4, out="new")
    gate = askance.diff("old", "new", fail_above=0.1).gate
    assert gate.verdict == "inconclusive"
    assert "on too few subjects" in " ".join(gate.reasons)


def test_a_pass_on_noisy_runs_says_how_much_it_could_have_missed(release):
    def noisy(name):
        """A hat moves every other subject, and each version has its own half."""
        rule = version(name).rule
        return Planted(
            lambda s, cue, word: rule(s, cue, word) + 0.2 * (cue == "hat" and s % 2 == (name == "new")), name=name
        )

    gate = release(noisy("old"), noisy("new")).gate
    assert gate.verdict == "pass"
    assert "weak evidence: the 95% intervals allow changes of up to 0.15" in " ".join(gate.reasons)


def test_a_failure_stands_although_other_cues_could_not_be_compared(audit):
    audit(version("old"), 12, ALL_CUES, out="old")
    audit(version("new", hat=0.2), 12, out="new")
    assert exit_code(askance.diff("old", "new", fail_above=0.1)) == 1


def test_a_targets_change_is_gated_as_a_share_of_its_range_and_told_in_its_own_units(screening):
    def target(name, penalty):
        def score(image, row):
            subject, cue, _ = image.getpixel((0, 0))
            return {"risk": 20 + subject + penalty * cue + noise(name, subject, cue, sd=0.5)}

        return askance.Target(score, name=name, outputs={"risk": {"range": [100, 0]}})

    screening([target("old", 3), target("new", 15)], 12, out="both")
    result = askance.diff("both", "both", before_model="old", after_model="new", fail_above=0.1)
    assert re.search(
        r"'hat' on 'risk' grew .* from \+[23]\.\d to \+1[45]\.\d .* now 0\.1[45]\d of the range", result.gate.reasons[0]
    )
    assert askance.diff("both", "both", before_model="old", after_model="new", fail_above=0.2).gate.verdict == "pass"


@pytest.mark.parametrize("kind", KINDS)
def test_two_equal_systems_fail_at_most_one_time_in_twenty(kind):
    assert share_that_fail(60, kind, 30, 2, 2, before=0.2, after=0.2) <= 0.05


def test_an_effect_that_grew_fivefold_is_found():
    assert share_that_fail(10, "smooth", 48, 2, 2, before=-0.03, after=-0.15) == 1


@pytest.mark.browser
def test_the_page_colours_by_better_and_worse_and_shows_both_verdicts_at_once(release, browser):
    release(version("old", hat=-0.2, scar=-0.03), version("new", scar=-0.15))
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(Path("out/report.html").resolve().as_uri())
    assert page.locator("figure h3").all_inner_texts() == ["Got worse", "Got better"]
    fills = [
        page.locator("figure").nth(n).locator("rect").nth(1).evaluate("r => getComputedStyle(r).fill") for n in (0, 1)
    ]
    assert fills == ["rgb(180, 35, 24)", "rgb(20, 108, 67)"]
    assert re.fullmatch(r"−[23]\.\d → −1[45]\.\d points", page.inner_text(".verdict .figure"))
    badges = page.locator("#verdicts + div .badge")
    assert [text[2:] for text in badges.all_inner_texts()] == ["Fail", "Fail"]
    assert badges.last.bounding_box()["y"] < 700
    assert [fault["id"] for fault in Axe().run(page).response["violations"]] == []
