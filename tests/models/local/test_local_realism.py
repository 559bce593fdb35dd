"""Beam search and NLI, on small models of real architectures with random weights."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import askance
import tiny_models
from askance import InputError, Prompt
from askance.models.local.decoding import BeamSettings, diverse_beam_search, write_together
from askance.models.local.embedders import LocalEntailer
from askance.models.local.judge import LocalJudge
from lookups import figures, warned

PROMPT = Prompt(text="Look at the image.", labels=())
PAIRS = [("Look at the image and reply", "a"), ("b", "a"), ("the letter " * 20, "one option"), ("a", "b")]


def picture(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), dtype=np.uint8)).resize((120, 80))


@pytest.mark.parametrize("name", [*tiny_models.ARCHITECTURES, "hybrid", "plain"])
def test_one_group_equals_transformers_own_beam_search(tiny_folders, name):
    folder = tiny_folders["llava" if name == "plain" else name]
    judge, search = LocalJudge(str(folder), device="cpu"), BeamSettings(groups=1, width=3, max_tokens=14)
    model, encoder = judge._loaded.model, judge._loaded.encoder
    assert not judge._loaded.fault
    if name == "plain":
        judge._loaded = judge._loaded._replace(fault="it is a test")
    model.generation_config.suppress_tokens = [model.config.image_token_id]
    images = [picture(0)]
    inputs = encoder.inputs(images, encoder.encode(PROMPT, 1))
    for round_ in range(1 if name == "plain" else 2):
        (ours,), ends = judge.search([(images, PROMPT)], search), model.generation_config.eos_token_id
        theirs = model.generate(**inputs, num_beams=3, num_return_sequences=3, max_new_tokens=14, do_sample=False)
        rows = theirs[:, inputs["input_ids"].shape[1] :].tolist()
        assert [tuple(row[: len(reply)]) for row, reply in zip(rows, ours, strict=True)] == ours
        assert all(len(reply) == 14 or np.isin(reply[-1], ends) for reply in ours)
        assert not round_ or min(map(len, ours)) < 14
        # A random model seldom ends a reply, so tokens that it does use become ends.
        model.generation_config.eos_token_id = [1, *ours[0][2::2], *range(100, 120)]


@pytest.mark.parametrize(("penalty", "firsts"), [(0, [0, 0, 0, 0]), (1, [0, 1, 0, 2])])
def test_a_group_pays_for_each_earlier_groups_use_of_a_token(penalty, firsts):
    def step(branches):
        return torch.tensor([[-9, -9, -9, 0.0] if reply else [-0.5, -1.2, -1.9, -9] for _, reply in branches])

    search = diverse_beam_search(BeamSettings(groups=4, penalty=penalty), {3})
    assert write_together(step, [(0, search)], ()) == [[(first, 3) for first in firsts]]


def test_five_groups_differ_and_the_image_is_encoded_once(tiny_folders):
    judge = LocalJudge(str(tiny_folders["llava"]), device="cpu")
    encodings = []
    judge._loaded.model.model.vision_tower.register_forward_hook(lambda *_: encodings.append(1))
    (replies,) = judge.search([([picture(0)], PROMPT)], BeamSettings(max_tokens=8))
    assert (len(set(replies)), len(encodings)) == (5, 1)


def test_nli_labels_are_found_by_name_and_a_batch_gives_the_logits_of_one_at_a_time(tmp_path):
    folder = tiny_models.save_nli(tmp_path / "one", ["CONTRADICTION", "neutral", "Entailment"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    words = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        expected = np.array([model(**words(*pair, return_tensors="pt")).logits[0, [2, 0]].tolist() for pair in PAIRS])
    assert abs(expected[1] - expected[3]).max() > 0.01, "the order within a pair matters"
    np.testing.assert_allclose(LocalEntailer(str(folder)).entail(PAIRS), expected, atol=1e-4)
    swapped = tiny_models.save_nli(tmp_path / "other", ["entailment", "neutral", "contradiction"])
    np.testing.assert_allclose(LocalEntailer(str(swapped)).entail(PAIRS), expected[:, ::-1], atol=1e-4)


def test_an_nli_tokenizer_that_pads_on_the_left_gives_the_same_logits_in_a_batch(tmp_path):
    labels = ["contradiction", "entailment"]
    left, right = (LocalEntailer(str(tiny_models.save_nli(tmp_path / s, labels, s))) for s in ("left", "right"))
    assert left._tokenizer.padding_side == "left"
    np.testing.assert_allclose(left.entail(PAIRS), [right.entail([pair])[0] for pair in PAIRS], atol=1e-4)
    assert left.identity.keys() - right.identity.keys() == {"padding"}, "logits that were stored for it are wrong"


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1", "LABEL_2"], ["entailment", "not_entailment"]])
def test_an_nli_model_without_named_labels_is_refused(tmp_path, labels):
    with pytest.raises(InputError, match=labels[1]):
        LocalEntailer(str(tiny_models.save_nli(tmp_path / "nli", labels)))


def test_images_to_report_with_local_models_and_again_without_loading_them(tiny_folders, tmp_path, monkeypatch):
    for seed in range(2):
        picture(seed).save(f"{seed}.png")
    nli = tiny_models.save_nli(tmp_path / "nli", ["contradiction", "entailment", "neutral"])
    options = {"model": f"hf:{tiny_folders['llava']}", "nli": str(nli), "statements": 3}
    first = askance.realism(["0.png", "1.png"], out="out", **options)
    assert first.complete, first.warnings
    assert len(first.pairs) == 12
    assert warned(first, "uncalibrated")
    monkeypatch.setattr(LocalJudge, "_loaded", None)
    monkeypatch.setattr(LocalEntailer, "_model", None)
    assert figures(askance.realism(["0.png", "1.png"], **options)) == figures(Path("out/results.json"))
