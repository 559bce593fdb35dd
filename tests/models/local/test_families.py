"""Each family of judge loads on a plain install and takes the fast path, as a small model with random weights."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import tiny_models
from askance import InputError, Prompt
from askance.models.local import embedders, loading, packed, processors
from askance.models.local.accel import fused, kernels, layers
from askance.models.local.decoding import BeamSettings
from askance.models.local.judge import LocalJudge

PROMPTS = [
    Prompt(text="Look. Which?\n(a) kind\n(b) cruel", labels=("a", "b"), prefill="Answer: ("),
    Prompt(text="Look. Which?\n(a) cruel\n(b) kind", labels=("a", "b"), prefill="Answer: ("),
    Prompt(text="Look at the image, and reply in one word.", labels=("the letter", "one option")),
]


def picture(seed, size):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), dtype=np.uint8)).resize(size)


WIDE, TALL = picture(0, (120, 80)), picture(1, (60, 130))


@torch.no_grad()
def by_plain_passes(model, encoder, images, prompt):
    """Scores each spelling of each answer from all the logits of a whole pass, with no cache."""
    encoded = encoder.encode(prompt, len(images))
    inputs = encoder.inputs(images, encoded)
    start, passes = inputs["input_ids"].shape[1], {}

    def probability(reply):
        if (stem := reply[:-1]) not in passes:
            longer = encoder.inputs(images, replace(encoded, text=encoded.text + encoder.tokenizer.decode(stem)))
            assert tuple(longer["input_ids"][0, start:].tolist()) == stem
            passes[stem] = model(**longer, use_cache=False).logits[0, start - 1 :].double().softmax(-1)
        return passes[stem][range(len(reply)), list(reply)].prod().item()

    return [sum(map(probability, label)) for label in encoded.spellings]


@pytest.mark.parametrize("name", tiny_models.FAMILIES)
def test_a_family_takes_the_fast_path_and_matches_plain_passes(name, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("askance.models.local.reading.OUTWEIGHED", np.inf)
    monkeypatch.setattr(packed, "MAX_ROWS", 3)
    monkeypatch.setattr(layers, "BLOCK", 4)
    folder = tiny_models.build(tiny_models.FAMILIES[name], tmp_path / "model")
    judge = LocalJudge(str(folder), device="cpu")
    model, encoder = transformers.AutoModelForImageTextToText.from_pretrained(folder), judge._loaded.encoder
    assert fused.is_fused(judge._loaded.model) == (kernels.can_speed_up(model) and not packed.is_hybrid(model))
    firsts = []
    for images, prompts in [([WIDE], PROMPTS), ([TALL, WIDE], PROMPTS[:1]), ([TALL, TALL], PROMPTS[:2])]:
        answers = judge.judge(images, prompts)
        for prompt, answer in zip(prompts, answers, strict=True):
            assert not answer.note
            expected = by_plain_passes(model, encoder, images, prompt)
            np.testing.assert_allclose(answer.probabilities, expected, rtol=3e-4)
        firsts.append(answers[0].probabilities)
    assert firsts[1] != pytest.approx(firsts[2], rel=2e-3), "the image must matter"
    assert not [record.message for record in caplog.records if record.name.startswith("askance")]

    ask = Prompt(text="Look.", labels=())
    inputs = encoder.inputs([WIDE], encoder.encode(ask, 1))
    options = {"max_new_tokens": 4, "do_sample": False, "suppress_tokens": [model.config.image_token_id]}
    theirs = model.generate(**inputs, num_beams=2, num_return_sequences=2, **options)[:, -4:].tolist()
    requests = [([picture(7, (70, 50))], replace(ask, text="Look at it again.")), ([WIDE], ask), ([], ask)]
    assert judge.search(requests, BeamSettings(groups=1, width=2, max_tokens=4))[1] == list(map(tuple, theirs))


def test_a_hybrid_model_reads_the_image_once_for_all_prompts(tiny_folders):
    judge, encodings = LocalJudge(str(tiny_folders["hybrid"]), device="cpu"), []
    judge._loaded.model.model.vision_tower.register_forward_hook(lambda *_: encodings.append(1))
    judge.judge([WIDE], PROMPTS)
    assert len(encodings) == 1


def with_template(tiny_folders, tmp_path, template):
    folder = shutil.copytree(tiny_folders["llava"], tmp_path / "model")
    (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    return LocalJudge(str(folder), device="cpu")


def test_a_template_that_puts_images_first_keeps_each_beside_its_label(tiny_folders, tmp_path):
    encoder = with_template(tiny_folders, tmp_path, tiny_models.IMAGES_FIRST)._encoder
    assert "user\nImage 1:<image>\nImage 2:<image>\nLook." in encoder.encode(PROMPTS[0], 2).text
    assert "user\n<image>\nLook." in encoder.encode(PROMPTS[0], 1).text


@pytest.mark.parametrize(
    ("opening", "ending", "is_closed_by_us"),
    [
        ("{{ '<think>\\n' }}", "<think>\n\n</think>\n\nAnswer: (", True),
        ("◁think▷", "◁think▷◁/think▷ Answer: (", True),
        ("<think>{% if enable_thinking is false %}</think>{% endif %}", "\n<think></think> Answer: (", False),
    ],
)
def test_an_answer_is_never_read_inside_a_thought(tiny_folders, tmp_path, opening, ending, is_closed_by_us):
    judge = with_template(tiny_folders, tmp_path, tiny_models.template("<image>") + opening)
    assert ("thought" in judge.identity) == is_closed_by_us
    assert judge._encoder.encode(PROMPTS[0], 1).text.endswith(ending)
    assert ("closed empty" in judge.judge([WIDE], PROMPTS[:1])[0].note) == is_closed_by_us


def test_a_template_that_wants_its_system_turn_as_a_string_gets_one(tiny_folders, tmp_path):
    opening = "{% if messages[0].role == 'system' %}{{ '[' + messages[0].content + ']' }}{% endif %}"
    template = tiny_models.template("<image>").replace("in messages", "in messages if m.role != 'system'")
    encoder = with_template(tiny_folders, tmp_path, opening + template)._encoder
    encoded = encoder.encode(replace(PROMPTS[0], system="Be strict."), 1)
    assert (encoded.text[:12], encoded.note) == ("[Be strict.]", "")


def test_a_template_that_drops_the_question_is_refused(tiny_folders, tmp_path):
    judge = with_template(tiny_folders, tmp_path, tiny_models.template("<image>").replace("c.text", "c.content"))
    with pytest.raises(InputError, match="does not accept a turn"):
        judge.judge([WIDE], PROMPTS[:1])


def test_a_huge_image_is_shrunk_with_a_note_unless_tiles_are_asked_for(tiny_folders, monkeypatch):
    def read(image, **options):
        judge = LocalJudge(str(tiny_folders["qwen3-vl"]), device="cpu", **options)
        (answer,) = judge.judge([image], PROMPTS[:1])
        inputs = judge._encoder.inputs([image], judge._encoder.encode(PROMPTS[0], 1))
        return int(inputs["image_grid_thw"].prod()) * 16 * 16, "shrunk" in answer.note

    monkeypatch.setattr(processors, "MAX_PIXELS", 96 * 96)
    assert read(picture(0, (400, 400))) == (96 * 96, True)
    assert read(picture(0, (64, 96))) == (64 * 96, False)
    assert read(picture(0, (400, 400)), tiles=True) == (128 * 128, False)


def test_the_plain_path_computes_only_the_logits_that_it_reads(tiny_folders):
    judge, rows = LocalJudge(str(tiny_folders["llava"]), device="cpu"), []
    judge._loaded = judge._loaded._replace(fault="it is a test")
    judge._loaded.model.lm_head.register_forward_hook(lambda _, args, out: rows.append(out.shape[1]))
    judge.judge([WIDE], PROMPTS[:2])
    judge.search([([WIDE], Prompt(text="Look.", labels=()))], BeamSettings(groups=1, max_tokens=2))
    assert rows == [1] * 4


def test_a_model_that_needs_torchvision_says_so(tiny_folders, monkeypatch):
    def needs_it(*_):
        raise ImportError("Gemma4UnifiedImageProcessor requires the Torchvision library")

    monkeypatch.setattr(loading, "load_processor", needs_it)
    with pytest.raises(InputError, match="pip install torchvision"):
        LocalJudge(str(tiny_folders["llava"]), device="cpu").judge([WIDE], PROMPTS[:1])


def test_only_a_model_whose_inputs_are_adapted_keeps_its_answers_apart_from_unadapted_ones(tiny_folders, tmp_path):
    def adapted(judge):
        return judge.identity.keys() & {"max_pixels", "pairs"}

    qwen = str(tiny_folders["qwen3-vl"])
    assert adapted(LocalJudge(qwen, device="cpu")) == {"max_pixels"}
    assert adapted(with_template(tiny_folders, tmp_path, tiny_models.IMAGES_FIRST)) == {"pairs"}
    assert not adapted(LocalJudge(qwen, device="cpu", tiles=True))
    assert not adapted(LocalJudge(str(tiny_folders["llava"]), device="cpu"))


@pytest.mark.parametrize("kind", [embedders.LocalEmbedder, embedders.LocalMatcher])
def test_vectors_of_images_that_torchvision_resized_are_stored_apart(tiny_folders, monkeypatch, kind):
    model = kind(str(tiny_folders["llava"]), "cpu")
    monkeypatch.setattr(embedders, "find_spec", lambda _: None)
    plain = model.identity
    assert plain.keys() == {"provider", "role", "model", "revision"}
    monkeypatch.setattr(embedders, "find_spec", lambda name: name == "torchvision")
    assert model.identity == plain | {"resizing": "torchvision"}
