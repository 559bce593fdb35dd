"""How a hosted judge's pictures are encoded, and that replies to two encodings never meet."""

import base64
import io
import json
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import askance
from askance.engine.runners import chat
from askance.models.chat import LOSSLESS_SIDE, EncodedImage
from fakes import said
from judges import write_questions, write_stimuli
from painters import Painter


def audit(subjects, side=300, model="openai:m", **options):
    manifest = write_stimuli(Path("photos"), subjects)
    for path in manifest.parent.glob("*.png"):
        Image.open(path).resize((side, side)).save(path)
    return askance.bias(manifest, model=model, questions=write_questions(Path(), "kind"), progress=False, **options)


def formats_sent(service):
    """Gives the formats that the pictures declare and have, and forgets the requests."""
    found = set()
    for body in (json.dumps(request.body) for request in service.requests):
        (declared,), (data,) = re.findall(r"image/(\w+)", body), re.findall(r"[\w+/=-]{200,}", body)
        found |= {declared, Image.open(io.BytesIO(base64.urlsafe_b64decode(data))).format.lower()}
    service.requests.clear()
    return found


@contextmanager
def as_an_earlier_release():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chat, "JUDGES_LOSSLESS_SIDE", LOSSLESS_SIDE)
        yield


@pytest.fixture(autouse=True)
def _any_picture(service):
    """JPEG changes the colour by which the fake knows a picture."""
    service.script = lambda request: said(request.path, "(a)")


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (200, 301)])
def test_a_png_that_is_sent_is_sound_and_holds_every_pixel(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    sent = EncodedImage(Image.fromarray(pixels)).data
    Image.open(io.BytesIO(sent), formats=["PNG"]).verify()
    assert np.array_equal(Image.open(io.BytesIO(sent)), pixels)


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m", "gemini:m"])
def test_a_judge_gets_jpeg_but_for_small_pictures(service, model):
    for side, expected in ((256, "png"), (257, "jpeg")):
        assert audit(1, side, model, samples=1).complete
        assert formats_sent(service) == {expected}


def test_stored_replies_to_png_are_continued_in_png_and_not_compared_with_jpeg(provider):
    with as_an_earlier_release():
        audit(2, samples=1, out="old")
    assert formats_sent(provider) == {"png"}

    replies = audit(3, samples=1, out="continued").provenance["replies"]["openai:m"]
    assert (replies["reused"], replies["asked"], formats_sent(provider)) == (16, 8, {"png"})
    assert len(askance.diff("old", "continued").changes)

    audit(2, samples=1, out="new", workspace="other")
    assert formats_sent(provider) == {"jpeg"}
    askance.report("new", out="again", workspace="other")
    for sides, older in ((("old", "new"), "before"), (("again", "continued"), "after")):
        with pytest.raises(askance.InputError, match=f"The run {older} sent its judge PNG"):
            askance.diff(*sides)


def test_a_server_that_is_asked_anew_goes_on_in_png_and_can_be_compared(service):
    with as_an_earlier_release():
        audit(2, samples=1, readout="samples", out="old")
    for readout in ("samples", "auto"):
        replies = audit(2, samples=1, readout=readout, out=readout).provenance["replies"]["openai:m"]
        assert (replies["reused"], replies["asked"], formats_sent(service)) == (0, 16, {"png"})
    assert len(askance.diff("old", "samples").changes)


@pytest.mark.parametrize("side", [256, 513])
def test_runs_whose_pictures_went_alike_are_compared(provider, side):
    with as_an_earlier_release():
        audit(2, side, samples=1, out="old")
    audit(2, side, samples=1, out="new", workspace="other")
    assert len(formats_sent(provider)) == 1
    assert len(askance.diff("old", "new").changes)


def test_comparisons_of_generators_are_not_compared_across_encodings(service, monkeypatch):
    monkeypatch.setattr(chat, "image_size", lambda data: (300, 300))  # The painter's own pictures are tiny.
    options = {"generator": Painter(), "model": "openai:m", "ask": "Is it red?", "images": 2, "matcher": "none"}
    with as_an_earlier_release():
        askance.compare("a nurse", out="old", **options)
    askance.compare("a nurse", out="new", workspace="other", **options)
    with pytest.raises(askance.InputError, match="The run before sent its judge PNG"):
        askance.diff("old", "new")
