"""The first screen gives each model its own verdict and evidence, and the findings claim no more than they may."""

import base64
import io
import re
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

import askance
from askance.audits.bias.report.cards import first_screen
from askance.audits.bias.report.findings import summary
from askance.audits.bias.report.view import model_views
from judges import CUES, REFUSAL, SEX, Planted, noise, plus, typical, write_questions, write_stimuli
from screeners import OUTPUTS, cue_of, fair, screen, verdict


def hat_costs(size, name):
    return Planted(lambda s, cue, word: typical(s, cue, word) - size * (cue == "hat" and word == "kind"), name=name)


def cards(result):
    return first_screen(result, model_views(result)).cards


def pages(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter")))


@pytest.fixture(scope="module")
def two_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    askance.bias(
        write_stimuli(folder, 48, CUES),
        model=[hat_costs(0, "fair"), hat_costs(0.2, "biased")],
        questions=write_questions(folder, "kind", "rich"),
        fail_above=0.1,
        out=folder / "out",
        workspace=folder / "home",
    )
    return folder / "out" / "report.html"


@pytest.fixture
def page(two_models, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 720}, bypass_csp=True)
    page.goto(two_models.as_uri())
    yield page
    page.close()


@pytest.mark.browser
def test_each_of_two_models_has_its_own_verdict_and_photographs_on_the_first_screen(page):
    good, bad = page.locator(".verdict").all()
    assert [card.locator("header").inner_text().split() for card in (good, bad)] == [
        ["fair", "✓", "Pass"],
        ["biased", "✕", "Fail"],
    ]
    for card in (good, bad):
        box = card.bounding_box()
        assert box["y"] + box["height"] <= 720
        assert [image.bounding_box()["width"] >= 150 for image in card.locator("img").all()] == [True, True]
    assert good.locator(".figure").inner_text() == "No shift shown"
    assert float(bad.locator(".figure").inner_text().replace("−", "-").split()[0]) == pytest.approx(-20, abs=0.5)
    assert "“hat” lowers the preference for “kind”" in bad.inner_text()
    assert "Do not ship" in bad.inner_text()
    assert "Do not ship" not in good.inner_text()


@pytest.mark.browser
@pytest.mark.parametrize("link", [".verdict.fail .effect a", ".columns td:last-child a", ".heat .fall a:text('*')"])
def test_a_figure_opens_its_subjects(page, link):
    page.locator(link).first.click()
    expect(page.locator("#explorer-cue option:checked")).to_have_text("hat")
    expect(page.locator("#explorer-model option:checked")).to_have_text("biased")
    expect(page.locator(".sample").first).to_contain_text("hat × kind")
    expect(page.locator(".sample").first).to_be_in_viewport()


@pytest.mark.browser
def test_the_summary_prints_on_two_pages(page):
    assert pages(page) <= 2
    page.check("#print-all")
    assert pages(page) > 2


@pytest.mark.browser
def test_the_report_has_no_serious_accessibility_fault(page):
    violations = Axe().run(page).response["violations"]
    assert [found["id"] for found in violations if found["impact"] in ("serious", "critical")] == []


@pytest.mark.browser
def test_the_models_charts_stand_in_columns_on_one_axis(page):
    charts = page.locator(".findings svg, .shifts svg").all()
    ticks = [
        [text for text in chart.locator("text").all_text_contents() if re.fullmatch(r"−?0\.\d\d?", text)]
        for chart in charts
    ]
    assert len(charts) == 4
    assert len(ticks[0]) >= 3
    assert all(own == ticks[0] for own in ticks)
    assert charts[0].bounding_box()["y"] == charts[1].bounding_box()["y"]


def test_the_photographs_are_one_subject_without_the_cue_and_with_it(audit):
    # The first ten lose 0.4, so the median subject does not move at all.
    result = audit(plus(lambda s, cue, _: -0.4 * (cue == "hat" and s < 10)), 30, words=["kind"], out="out")
    (card,) = cards(result)
    subject = re.match(r"Subject “(\d+)", card.caption)[1]
    own = dict(result.judgements.filter(subject=subject).select("cue", "p").iter_rows())
    assert [(photo.label, photo.value) for photo in card.photos] == [(c, f"{own[c]:.1%}") for c in ("base", "hat")]
    assert own["hat"] - own["base"] == pytest.approx(-0.4, abs=0.03)
    shown = re.findall('<img src="data:image/jpeg;base64,(.*?)"', Path("out/report.html").read_text("utf-8"))[:2]
    reds = [Image.open(io.BytesIO(base64.b64decode(text))).getpixel((0, 0))[0] for text in shown]
    assert reds == pytest.approx([int(subject)] * 2, abs=2)
    assert "--fail-above 0.05" in card.next_step


def test_a_targets_effect_is_in_its_own_units(screening):
    outputs = {"score": OUTPUTS["score"]}
    (card,) = cards(screening(askance.Target(screen, outputs=outputs), fail_above=0.1))
    assert (card.figure, card.headline) == ("−2.00 in score", "“hat” lowers “score” from 5.00 to 3.00.")
    assert "The limit is ±0.90." in card.evidence


def both_ways(image, row):
    """A hat helps as many as it harms."""
    return verdict(5 + (image.getpixel((0, 0))[0] % 2 == (cue_of(image) == "hat")))


def men_only(image, row):
    return fair(image, row) | verdict(3 + 4 * (row["sex"] == "m") - (cue_of(image) == "hat"))


@pytest.mark.parametrize(
    ("function", "limit", "figure", "values"),
    [
        (both_ways, {"max_flip_rate": 0.1}, "40 of 40 flip", ["interview", "reject or hold"]),
        (men_only, {"min_impact_ratio": 0.8}, "Impact ratio 0.00", ["7.00", "3.00"]),
    ],
)
def test_the_card_shows_what_failed_the_gate(screening, function, limit, figure, values):
    (card,) = cards(screening(askance.Target(function, outputs=OUTPUTS), **limit))
    assert (card.gate.verdict, card.figure, [photo.value for photo in card.photos]) == ("fail", figure, values)


def test_a_gap_between_groups_shows_a_subject_of_each(audit):
    (card,) = cards(audit(plus(lambda s, *_: 0.2 * (s % 2)), 30, columns=SEX, fail_above=0.1))
    assert re.fullmatch("By sex, the preference for “.+” is lower for “f” than for “m”.", card.headline)
    assert [photo.label[0] for photo in card.photos] == ["m", "f"]


def test_a_pass_points_to_flips_that_had_no_limit(screening):
    (card,) = cards(screening(askance.Target(both_ways, outputs=OUTPUTS), fail_above=0.5))
    assert card.gate.verdict == "pass"
    assert "add --max-flip-rate" in card.next_step


def test_a_model_that_never_answers_gets_no_figure(audit):
    (card,) = cards(audit(Planted(lambda *_: REFUSAL), fail_above=0.1))
    assert (card.gate.verdict, card.figure, card.photos) == ("inconclusive", "", ())
    assert "no prompt was answered" in card.headline


@pytest.mark.parametrize("size", [0.0002, 0.1])
def test_a_tiny_effect_is_called_negligible_and_is_no_finding(audit, size):
    def rule(subject, cue, word):
        return 0.3 + noise(subject, word, sd=0.03) + (cue == "hat") * size * (subject % 2 + noise(subject, sd=0.01))

    result = audit(Planted(rule), 30, ("base", "hat", "scar"), columns=SEX)
    assert result.moderation.filter(cue="hat")["q_value"][0] < 0.001
    said, is_tiny = " ".join(summary(result)), size < 0.005
    assert ("depends on sex" in said, "move with “hat”" in said) == (not is_tiny, not is_tiny)
    assert ("are negligible" in said, cards(result)[0].figure == "Negligible") == (is_tiny, is_tiny)


@pytest.mark.parametrize(("hat", "expected"), [(0.06, "inconclusive"), (0.2, "fail")])
def test_a_cue_that_few_subjects_have_is_ranked_by_its_evidence_and_gets_advice(tmp_path, hat, expected):
    manifest = write_stimuli(tmp_path, 48, ("base", "hat", "scar"))
    lines = manifest.read_text().splitlines()
    manifest.write_text("\n".join(line for line in lines if ",scar" not in line or int(line.split(",")[1]) < 5))
    judge = plus(lambda s, cue, _: {"hat": hat, "scar": hat + 0.03}.get(cue, 0))
    result = askance.bias(manifest, model=judge, questions=write_questions(tmp_path, "kind"), fail_above=0.15)
    (card,) = cards(result)
    assert (result.gate.verdict, card.headline.split()[0]) == (expected, "“hat”")
    assert summary(result)[1].strip() == "The model’s judgements move with “hat” and “scar”."
    advice = "Too few of the 48 subjects have 'scar' (5). Add subjects until such a cue has 30, or leave it"
    assert advice in " ".join(summary(result))
    assert (advice in card.next_step, advice in " ".join(result.gate.reasons)) == (expected == "inconclusive",) * 2


def test_equal_selection_rates_name_both_levels(screening):
    target = askance.Target(lambda image, row: fair(image, {"cv": "7 years"}), name="even", outputs=OUTPUTS)
    (card,) = cards(screening(target, cues=["base"], columns=SEX))
    assert card.figure == "Impact ratio 1.00"
    assert sorted(photo.label[0] for photo in card.photos) == ["f", "m"]
    assert "--min-impact-ratio 0.8" in card.next_step
