"""Replies that are written together equal those written one at a time."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import tiny_models
from askance import Prompt, Target
from askance.models.local import steps
from askance.models.local.decoding import BeamSettings
from askance.models.local.judge import LocalJudge

ASK = Prompt(text="Look at the image.", labels=())
LONGER = replace(ASK, text="Look at the image and reply with the letter of one option. " * 4)
SCHEMA = '{"type": "object", "properties": {"score": {"enum": [1, 2, 3]}}, "required": ["score"]}'


def picture(seed, size=(120, 80)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), dtype=np.uint8)).resize(size)


MIXED = [
    ([picture(0)], ASK),
    ([picture(1, (60, 130))], LONGER),
    ([], LONGER),
    ([picture(0)], LONGER),
    ([picture(0)], replace(ASK, repeat=1)),
    ([picture(0)], replace(ASK, system="Be strict.")),
    ([picture(0), picture(1)], ASK),
    ([], ASK),
]


def recorded(module):
    shapes = []
    module.register_forward_hook(lambda _module, _args, out: shapes.append(getattr(out, "shape", None)))
    return shapes


@pytest.mark.parametrize("name", [*tiny_models.ARCHITECTURES, "hybrid"])
def test_a_reply_does_not_depend_on_its_neighbours(tiny_folders, monkeypatch, name):
    monkeypatch.setattr(steps, "SPARE_COLUMNS", 1)
    judge, search = LocalJudge(str(tiny_folders[name]), device="cpu"), BeamSettings(groups=3, max_tokens=12)
    # A random model seldom ends a reply, so a token that it does use becomes an end, and rows leave the batch.
    judge._loaded.model.generation_config.eos_token_id = [1, judge.search(MIXED[:1], search)[0][0][3]]
    alone = [judge.search([request], search)[0] for request in MIXED]
    assert len({len(reply) for replies in alone for reply in replies}) > 1
    assert len(set(map(tuple, alone))) > 3
    # By now the pair has put both pictures into the vision cache, so this also compares that way with the plain one.
    assert picture(0) in judge._vision_cache
    assert judge.search(MIXED, search) == alone


@pytest.mark.parametrize("temperature", [0, 1])
def test_samples_and_schemas_are_the_same_in_a_batch(tiny_folders, temperature):
    judge = LocalJudge(str(tiny_folders["llava"]), device="cpu")
    requests = [*MIXED, ([picture(0)], replace(ASK, schema=SCHEMA))]
    replies = judge.complete(requests, temperature, 14)
    assert replies == [judge.complete([request], temperature, 14)[0] for request in requests]
    assert (replies[0] == replies[4]) == (temperature == 0)
    assert replies[-1].text.startswith('{"score": ')


def test_a_batch_takes_one_pass_for_each_token_and_one_encoding_for_each_picture(tiny_folders, monkeypatch):
    judge = LocalJudge(str(tiny_folders["llava"]), device="cpu")
    model, requests = judge._loaded.model, [MIXED[0], MIXED[1], MIXED[3], MIXED[4]]
    encodings, passes = recorded(model.model.vision_tower), recorded(model.lm_head)
    replies = judge.complete(requests, 1, 5)
    assert (len(encodings), [shape[0] for shape in passes[-5:]], len(passes)) == (2, [3] * 5, 4 + 5)

    monkeypatch.setattr(steps, "BATCH_BYTES", 1)
    passes.clear()
    assert judge.complete(requests, 1, 5) == replies
    assert {shape[0] for shape in passes} == {1}


def test_a_local_target_is_asked_in_batches_and_one_bad_call_fails_alone(tiny_folders, screening, monkeypatch):
    sizes, complete = [], LocalJudge.complete
    bad = []

    def picky(self, requests, *settings):
        sizes.append(len(requests))
        pixels = [images[0].tobytes() for images, _ in requests]
        if len(requests) == 16 and not bad:
            bad.append(pixels[-1])
        if set(bad) & set(pixels):
            raise ValueError("not this one")
        return complete(self, requests, *settings)

    monkeypatch.setattr(LocalJudge, "complete", picky)
    keys = {"prompt": "{cv}", "schema": {"enum": [1, 2]}, "outputs": {"score": {"pattern": "(.)", "range": [1, 2]}}}
    result = screening(Target(name="local", model=f"hf:{tiny_folders['llava']}", **keys), 16, tries=1)
    assert sizes[sizes.index(16) :][:17] == [16, *[1] * 16]
    assert sizes.count(1) < 20
    assert (result.outcomes["answered"], result.outcomes["failed"]) == (31, 1)
