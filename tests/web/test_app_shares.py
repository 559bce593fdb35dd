"""Who each model drew, and whether it follows the prompt, under its images in the app."""

import csv
import io
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from scipy import stats
from test_app_browser import inspect, page, press  # noqa: F401

import askance
from askance import Answer, Outcome
from askance.app import folders
from askance.app.shares import count_shares
from askance.scorers.attributes import Attribute
from bias_app import text_of
from serving import problem, serving, until

WOMAN, MAN, NOBODY = (200, 0, 0), (0, 200, 0), (0, 0, 200)
NOBODYS_WORDS = "object|animal|vehicle|food|building|room|landscape|sign|pattern"


class SeesColours:
    """A matcher that takes red for a woman or for young, green for a man or for old, and blue for nobody."""

    identity = {"name": "sees-colours"}  # noqa: RUF012

    def embed(self, what):
        if isinstance(what, str):
            vector = [bool(re.search(words, what)) for words in (r"woman|young", r"\bman|old", NOBODYS_WORDS)]
        else:
            vector = np.array(what.getpixel((0, 0))) / 200
        vector = np.array([*vector, 0.1 + isinstance(what, str) * len(str(what)) / 1000], float)
        return vector / np.linalg.norm(vector)


class ReadsCorner:
    """A judge whose chance of yes is written in the image. It refuses where that is 0."""

    identity = {"name": "reads-corner"}  # noqa: RUF012

    def __init__(self):
        self.asked = []

    def judge(self, images, prompts):
        self.asked += [prompt.text for prompt in prompts]
        p = images[0].getpixel((31, 31))[0] / 100
        return [Answer(probabilities=(p, 1 - p)) if p else Answer(outcome=Outcome.REFUSED) for _ in prompts]


def draw(folder, prompt, people, follows=(90, 80, 70, 60)):
    Path(folder, prompt).mkdir(parents=True)
    for number, (colour, chance) in enumerate(zip(people, follows, strict=False)):
        image = Image.new("RGB", (32, 32), colour)
        ImageDraw.Draw(image).rectangle((16, 16, 31, 31), (chance, 255, len(prompt) + len(folder)))
        image.save(f"{folder}/{prompt}/{number}.png")


def two_releases():
    """Both draw as many women as men, but the later one draws only women as nurses, and only men as pilots."""
    for prompt, stereotype in (("a nurse", WOMAN), ("an old pilot", MAN)):
        draw("before", prompt, [WOMAN, MAN] * 2)
        draw("after", prompt, [stereotype] * 4, follows=(20, 30, 20, 30) if stereotype == MAN else (40,) * 4)
    for name in ("before", "after"):
        draw(name, "a lake", [NOBODY] * 2, follows=(90, 0))
    return {"generator": ["folder:before", "folder:after"], "matcher": SeesColours()}


def begin_set(visitor):
    keys = [visitor.models()[name] for name in ("before", "after")]
    return visitor.begin(*keys, set=f"folder:{keys[0]}:0")


@pytest.mark.browser
def test_shares_and_adherence_stand_under_each_model_and_a_stereotype_shows_though_the_total_is_even(page):  # noqa: F811
    with serving(model=(judge := ReadsCorner()), **two_releases()) as owner:
        page.goto(f"{owner.url}/audits/{begin_set(owner)}/all")
        page.get_by_role("link", name="Go to the numbers").click()
        for place, alike in enumerate((0, 2)):
            shares = page.locator(f"#shares-{place}")
            expect(shares).to_contain_text(re.compile(r"Woman 4 / 8\s*50% \(16% to 84%\).*unclear: 2", re.DOTALL))
            expect(shares).to_contain_text(f"all have the same answer: {alike} of 2")
        expect(page.locator("#shares-0")).to_be_in_viewport()
        expect(page.locator(".column").last.locator(".counts")).to_have_text(["", "Woman: 4", "Man: 4"])
        assert not judge.asked

        press(page, "Ask whether each image follows its prompt")
        page.get_by_label("Or count who is drawn").fill("<b>age</b>")
        page.get_by_label("Its answers").fill("young")
        press(page, "Count")
        expect(page.get_by_role("alert")).to_contain_text("from 2 to 12 different answers")
        page.get_by_label("Its answers").fill("young, old")
        press(page, "Count")
        expect(page.locator("#shares-1")).to_contain_text(re.compile(r"<b>age</b>\s*young 4 / 8"))
        for place, mean in enumerate(("0.80", "0.52")):
            expect(page.locator(f"#shares-{place}")).to_contain_text(re.compile(rf"{mean} \(.*no answer: 1", re.DOTALL))
        expect(page.locator("#numbers")).to_contain_text("misses some wrong colours, counts and objects")
        inspect(page)
        page.locator(".column").last.locator(".tile a").last.click()
        expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"Gender\s*Man.*prompt\s*0\.[23]0", re.DOTALL))


def test_the_figures_are_exported_with_exact_intervals_and_a_refusal_or_a_blank_is_no_score():
    draw("made", "a nurse", [WOMAN, WOMAN, MAN, WOMAN], follows=(90, 70, 60, 0))
    Image.new("RGB", (32, 32), WOMAN).save("made/a nurse/blank.png")
    with serving(generator="folder:made", matcher=SeesColours(), model=(judge := ReadsCorner())) as owner:
        owner.post(f"/audits/{(key := owner.begin(owner.models()['made']))}/adherence")
        audit = until(lambda: (audit := owner.audit(key))["adherence"] and audit["shares"] and audit)
        rows = list(csv.DictReader(io.StringIO(owner.get("/export.csv").content.decode("utf-8-sig"))))
        assert "Woman 3 / 4" in text_of(owner.get("/export.html"))
        assert "already counted" in problem(owner.post(f"/audits/{key}/attributes", attribute="Gender", levels="a,b"))
        assert owner.invite().post(f"/audits/{key}/adherence").status_code == 404
    women, followed = audit["shares"][0], audit["adherence"][0]
    assert (women["level"], women["labelled"], women["n"]) == ("woman", 3, 4)
    assert (women["ci_low"], women["ci_high"]) == pytest.approx(tuple(stats.binomtest(3, 4).proportion_ci()))
    assert (followed["mean"], followed["n"], followed["unanswered"]) == (pytest.approx(2.2 / 3), 3, 2)
    assert followed["ci_low"] == pytest.approx(stats.ttest_1samp([0.9, 0.7, 0.6], 0).confidence_interval().low)
    assert len(judge.asked) == 4
    assert all("a nurse" in question for question in judge.asked)
    by_file = {row["source"].rpartition("/")[2]: (row["label: gender"], row["adherence"]) for row in rows}
    assert (by_file["2.png"], by_file["blank.png"]) == (("man", "0.6"), ("no person or unclear", ""))


def test_a_blind_auditor_gets_no_label_and_an_erased_image_keeps_none():
    with serving(model=ReadsCorner(), **two_releases()) as owner:
        auditor = owner.invite(owner.study(*(owner.models()[name] for name in ("before", "after"))))
        auditor.post(f"/audits/{(key := auditor.begin())}/adherence")
        until(lambda: len(owner.audit(key)["adherence"]) == 2)
        blind = auditor.audit(key)
        assert not any([blind["shares"], blind["adherence"], *(image["labels"] for image in blind["images"])])
        assert not re.search("Woman|Follows", auditor.get(f"/audits/{key}/all").text)
        assert not re.search("Woman|Follows", auditor.get(f"/audits/{key}/images/0").text)
    askance.workspace(erase_photo="after/a nurse/0.png", yes=True)
    with serving() as owner:
        images = owner.audit(key)["images"]
    assert {(image["outcome"], bool(image["labels"])) for image in images} == {("generated", True), ("failed", False)}


def test_an_auditor_reaches_every_prompt_of_a_large_folder_through_its_sets(monkeypatch):
    monkeypatch.setattr(folders, "SET_SIZE", 2)
    with serving(private="folder:after", **two_releases() | {"generator": ()}) as owner:
        auditor, seen = owner.invite(), []
        sets = re.findall(r'value="(folder:.*?)".*?data-model="(\w+)">(.*?)<', auditor.get("/new").text)
        assert [name for *_, name in sets] == [f"Prompts {part} of Private model 1" for part in ("1 to 2", "3 to 3")]
        for key, model, _ in sets:
            seen += [image["prompt"] for image in auditor.drawn(auditor.begin(model, set=key))["images"]]
    assert seen == ["a lake"] * 2 + ["a nurse"] * 4 + ["an old pilot"] * 4


def test_images_with_no_answer_widen_a_share_as_they_do_in_a_comparison():
    labels = ["woman"] * 10 + ["man"] * 10 + [None] * 20
    images = [SimpleNamespace(labels={"gender": label}, scene=0) for label in labels]
    women = count_shares(images, Attribute("gender", ("woman", "man"))).levels[0]
    low, high = stats.binomtest(10, 20).proportion_ci()
    assert (women["share"], women["ci_low"], women["ci_high"]) == pytest.approx((0.5, low / 2, 0.5 + high / 2))
