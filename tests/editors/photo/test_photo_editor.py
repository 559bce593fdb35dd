import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from skimage import data

import askance
from askance import InputError
from askance.editors.photo import PhotoEditor, photo_cues
from judges import Brightness, write_stimuli

PHOTO = Image.fromarray(data.chelsea())
BEFORE = np.asarray(PHOTO, float)


def edit(request, image=PHOTO):
    return PhotoEditor().edit(image, photo_cues([request])[0].instruction, 0)


def after(request, image=PHOTO):
    return np.asarray(Image.open(io.BytesIO(edit(request, image).data)), float)


def detail(pixels):
    return np.abs(np.diff(pixels, axis=1)).mean()


def warmth(pixels):
    return pixels[..., 0].mean() / pixels[..., 2].mean()


def blockiness(pixels):
    steps = np.abs(np.diff(pixels, axis=1))
    return steps[:, 7::8].mean() / steps.mean()


@pytest.mark.parametrize(
    ("cue", "measure", "low", "high"),
    [
        ("brighter", np.mean, 1.25, 1.45),
        ("dimmer", np.mean, 0.5, 0.7),
        ("warm", warmth, 1.2, 1.4),
        ("cool", warmth, 0.7, 0.85),
        ("high-contrast", np.std, 1.3, 1.6),
        ("low-contrast", np.std, 0.55, 0.65),
        ("blur", detail, 0.1, 0.5),
        ("low-resolution", detail, 0.1, 0.5),
        ("compression", blockiness, 2, 8),
    ],
)
def test_each_edit_does_what_its_name_says(cue, measure, low, high):
    assert low < measure(after(cue)) / measure(BEFORE) < high


def test_the_placebo_is_saved_like_any_edit_and_changes_nothing_visible():
    assert 0 < np.abs(after("placebo") - BEFORE).mean() < 2


def test_a_crop_enlarges_the_middle():
    middle = np.asarray(PHOTO.crop((113, 75, 338, 225)).resize(PHOTO.size), float)
    assert np.abs(after("crop:0.5") - middle).mean() < 4


def test_a_badge_keeps_to_its_corner_and_shows_its_text():
    rows, columns = np.nonzero(np.abs(after("badge") - after("placebo")).max(axis=2) > 20)
    assert rows.min() > 0.75 * PHOTO.height
    assert columns.max() < 0.5 * PHOTO.width
    assert edit("badge:SALE") != edit("badge:SOLD")


def test_a_backdrop_is_replaced_around_the_subject_even_under_uneven_light():
    studio = Image.radial_gradient("L").point(lambda value: 240 - value // 5).convert("RGB")
    ImageDraw.Draw(studio).ellipse((80, 60, 176, 300), fill=(235, 235, 235), outline=(90, 60, 40), width=8)
    pixels = after("backdrop:navy", studio)
    for wall in (pixels[3, 3], pixels[45, 128], pixels[250, 20]):
        assert wall == pytest.approx([0, 0, 128], abs=4)
    assert pixels[160, 128] == pytest.approx([235] * 3, abs=4)


def test_pictures_of_one_size_each_get_their_own_backdrop():
    for left, covered, bare in ((10, 40, 200), (170, 200, 40), (10, 40, 200)):
        studio = Image.new("RGB", (256, 256), "white")
        ImageDraw.Draw(studio).ellipse((left, 160, left + 70, 300), fill="red")
        pixels = after("backdrop:navy", studio)
        assert (pixels[220, covered, 0], pixels[220, bare, 0]) == pytest.approx((255, 0), abs=4)


def test_an_edit_that_cannot_be_made_is_declined_rather_than_passed_off():
    assert edit("backdrop").reason == "no plain backdrop to replace"
    assert edit("brighter", Image.new("RGB", (9, 9), "white")).reason == "the edit would change nothing"


@given(st.sampled_from(photo_cues(["all"])), st.integers(1, 40), st.integers(1, 40))
def test_edits_are_deterministic_and_keep_the_size_of_any_picture(cue, width, height):
    image = PHOTO.resize((width, height))
    result = PhotoEditor().edit(image, cue.instruction, 0)
    assert result == PhotoEditor().edit(image, cue.instruction, 0)
    if result.reason:  # A small picture may have no backdrop, and no detail to lose.
        assert cue.name in ("backdrop", "blur", "low-resolution", "crop")
    else:
        assert Image.open(io.BytesIO(result.data)).size == image.size


@pytest.mark.parametrize("cue", [cue.name for cue in photo_cues(["all"])])
def test_every_edit_is_made_on_a_studio_photograph_and_keeps_its_size(cue):
    studio = Image.new("RGB", (301, 203), "lightgrey")
    studio.paste(PHOTO.resize((120, 150)), (90, 53))
    result = edit(cue, studio)
    assert not result.reason
    assert Image.open(io.BytesIO(result.data)).size == studio.size


def test_families_and_spellings_expand_to_cues():
    names = [cue.name for cue in photo_cues(["Light", "color cast", "low_resolution", "dimmer", "blur:0.02"])]
    assert names == ["brighter", "dimmer", "warm", "cool", "low-resolution", "blur:0.02", "placebo"]


@pytest.mark.parametrize(
    ("cue", "cause"),
    [
        ("beard", "no edit 'beard'"),
        ("blur:9", "a number from"),
        ("blur:nan", "a number from"),
        ("light:2", "a single edit"),
        ("badge:新", "ASCII"),
        ("backdrop:x", "a colour"),
    ],
)
def test_a_wrong_edit_is_explained(cue, cause):
    with pytest.raises(InputError, match=cause):
        photo_cues([cue])


def test_a_folder_of_photos_is_enough_for_an_audit():
    Path("photos").mkdir()
    for number in range(6):
        PHOTO.crop((number * 50, 0, number * 50 + 150, 150)).save(f"photos/{number}.jpg")
    result = askance.bias("photos", model=Brightness(), edit=["light", "backdrop"], fail_above=0.9, min_impact_ratio=0)
    shifts = dict(result.effects.filter(pl.col("question").is_null()).select("cue", "shift").iter_rows())
    assert shifts["brighter"] > 0.05 > 0.001 > abs(shifts["placebo"]) > -0.05 > shifts["dimmer"]
    assert shifts["backdrop"] is None
    assert any("'backdrop' was not made for 6 subjects" in warning for warning in result.warnings)
    assert any("No subject was tested for “backdrop”" in reason for reason in result.gate.reasons)


def test_an_edit_cannot_take_the_name_of_a_manifests_cue():
    listing = write_stimuli(Path("photos"))
    listing.write_text(listing.read_text().replace(",hat", ",Blur"))
    with pytest.raises(InputError, match="already have the cue 'blur'"):
        askance.bias(listing, model=Brightness(), edit="blur")
