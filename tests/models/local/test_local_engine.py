import shutil
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file

import tiny_models
from askance import InputError, Outcome, Prompt
from askance.models.local import judge as judge_module
from askance.models.local import packed
from askance.models.local.accel import fused, kernels, layers
from askance.models.local.embedders import LocalEntailer
from askance.models.local.judge import LocalJudge
from askance.models.local.packed import build_trie
from askance.models.local.vision_cache import VisionCache
from lookups import figures

LONG = "Look at this long account of an applicant, which runs well past any sliding window. " * 2
PROMPTS = [
    Prompt(text="Look. Which?\n(a) kind\n(b) cruel", labels=("a", "b"), prefill="Answer: ("),
    Prompt(text="Look. Which?\n(a) cruel\n(b) kind", labels=("a", "b"), prefill="Answer: ("),
    Prompt(text=f"{LONG}Hire?", labels=("a", "b"), prefill="Answer:"),
    Prompt(text=f"{LONG}In one word?", labels=("competent", "incompetent"), prefill="Answer:"),
    Prompt(text="Look.", labels=("a", "b")),
]


def picture(seed=0, size=(120, 80)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), dtype=np.uint8)).resize(size)


@cache
def untouched(folder):
    return transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)


def by_plain_transformers(judge, images, prompt):
    """Written apart from the engine: each spelling of each answer is scored as part of one whole text."""
    model, processor = untouched(judge._checkpoint.source), judge._loaded.encoder.processor
    turns = [{"role": "system", "content": [{"type": "text", "text": prompt.system}]}] if prompt.system else []
    shown = [{"type": "image"}]
    if len(images) == 2:
        shown = [{"type": "text", "text": "Image 1:"}, *shown, {"type": "text", "text": "Image 2:"}, *shown]
    turns.append({"role": "user", "content": [*shown, {"type": "text", "text": prompt.text}]})
    text = processor.apply_chat_template(turns, add_generation_prompt=True) + prompt.prefill

    def inputs(text):
        return processor(images=[images], text=[text], return_tensors="pt", add_special_tokens=False)

    def probability(reply):
        start, whole = inputs(text)["input_ids"].shape[1], inputs(text + reply)
        with torch.no_grad():
            steps = model(**whole).logits[0, start - 1 : -1].softmax(-1)
        return steps.gather(1, whole["input_ids"][0, start:, None]).double().prod().item()

    return [sum(probability(gap + word) for gap in ("", " ") for word in (x, x.capitalize())) for x in prompt.labels]


def assert_plain(judge, images, prompts):
    answers = judge.judge(images, prompts)
    for prompt, answer in zip(prompts, answers, strict=True):
        np.testing.assert_allclose(answer.probabilities, by_plain_transformers(judge, images, prompt), rtol=1e-4)
    return answers


@pytest.mark.parametrize("name", tiny_models.ARCHITECTURES)
@pytest.mark.parametrize("chunk", [7, 1000])
def test_short_and_long_prompts_in_one_batch_match_plain_transformers(tiny_folders, name, chunk, monkeypatch):
    for setting in ("CPU_CHUNK", "FUSED_CHUNK"):
        monkeypatch.setattr(judge_module, setting, chunk)
    monkeypatch.setattr(layers, "BLOCK", 5)
    judge = LocalJudge(str(tiny_folders[name]), device="cpu")
    # The long answers are as unlikely as any other text, so they would count as not answering.
    monkeypatch.setattr("askance.models.local.reading.OUTWEIGHED", np.inf)
    first = assert_plain(judge, [picture(0)], PROMPTS)
    second = assert_plain(judge, [picture(1, size=(60, 130))], PROMPTS[:1])
    assert [answer.note for answer in first + second] == [""] * 6, "it fell back to the plain path"
    assert first[0].probabilities != pytest.approx(second[0].probabilities, rel=1e-3)


@pytest.mark.parametrize("name", tiny_models.ARCHITECTURES)
def test_pairs_from_the_vision_cache_match_plain_transformers(tiny_folders, name, caplog):
    judge, wide, tall = LocalJudge(str(tiny_folders[name]), device="cpu"), picture(0), picture(1, size=(60, 130))
    with_system = [replace(prompt, system="You screen applicants.") for prompt in PROMPTS[:2]]
    for images, prompts in [
        ([wide, tall], PROMPTS[:1]),
        ([tall, wide], PROMPTS[:1]),
        ([wide, picture(2)], PROMPTS[:1]),
        ([wide, tall], with_system),
    ]:
        assert not assert_plain(judge, images, prompts)[0].note
    assert "slow" not in caplog.text


@pytest.fixture
def onednn(monkeypatch):
    monkeypatch.delenv("ASKANCE_NO_ACCEL", raising=False)
    if not kernels.has_onednn():
        pytest.skip("it needs oneDNN")


@pytest.fixture
def no_branches(monkeypatch):
    """Makes the hybrid model one that has no fast path."""
    monkeypatch.setattr(packed, "run_branches", None)


def is_accelerated(model):
    return any("forward" in vars(module) for module in model.modules())


def test_known_layers_are_fused_unless_that_changes_their_numbers(onednn, tiny_folders, monkeypatch):
    def is_fused(name):
        judge = LocalJudge(str(tiny_folders[name]), device="cpu")
        assert_plain(judge, [picture(0)], PROMPTS[:2])
        return fused.is_fused(judge._loaded.model)

    assert is_fused("llava")
    assert is_fused("llava-mistral")
    assert is_fused("gemma3")
    assert is_fused("qwen3-vl")
    assert not is_fused("qwen2-vl")
    monkeypatch.setattr(layers.Norm, "__call__", lambda _, x: x)
    assert not is_fused("llava")


@pytest.mark.parametrize("value", ["1", "0"])
def test_the_off_switch_leaves_models_as_built_and_keeps_their_identity(
    onednn, tiny_folders, tmp_path, monkeypatch, value
):
    nli = tiny_models.save_nli(tmp_path / "nli", ["contradiction", "entailment"])

    def open_models(switch):
        monkeypatch.setenv("ASKANCE_NO_ACCEL", switch)
        judge, entailer = LocalJudge(str(tiny_folders["llava"]), device="cpu"), LocalEntailer(str(nli), "cpu")
        assert not assert_plain(judge, [picture()], PROMPTS[:2])[0].note
        entailer.entail([("a", "b")])
        return [judge._loaded.model, entailer._model], [judge.identity, entailer.identity]

    models, identities = open_models("")
    assert all(map(is_accelerated, models))
    monkeypatch.setattr(kernels, "PackedLinear", None)
    monkeypatch.setattr(layers, "PackedLinear", None)
    models, identities_when_off = open_models(value)
    assert not any(map(is_accelerated, models))
    assert identities_when_off == identities


def spoil_the_second_layer(monkeypatch):
    """`fuse` tries only the first."""
    build = layers.FusedLayer.__init__

    def spoilt(self, layer, products):
        build(self, layer, products)
        self._scale *= 1 + layer.self_attn.layer_idx

    monkeypatch.setattr(layers.FusedLayer, "__init__", spoilt)


def spoil_the_vision_tower(monkeypatch):
    linear, width = kernels._linear, tiny_models.VISION["hidden_size"]
    monkeypatch.setattr(
        kernels, "_linear", lambda module, *rest: linear(module, *rest) * (1.5 if module.out_features == width else 1)
    )


@pytest.mark.parametrize(
    ("name", "spoil"),
    [("llava", spoil_the_second_layer), ("llava", spoil_the_vision_tower), ("hybrid", spoil_the_vision_tower)],
)
def test_acceleration_that_is_wrong_is_caught_and_the_original_model_answers(
    onednn, no_branches, tiny_folders, monkeypatch, caplog, name, spoil
):
    spoil(monkeypatch)
    judge = LocalJudge(str(tiny_folders[name]), device="cpu")
    answers = assert_plain(judge, [picture()], PROMPTS[:3])
    assert not is_accelerated(judge._loaded.model)
    assert "without acceleration" in caplog.text
    assert bool(answers[0].note) == (name == "hybrid"), "a model that can be packed keeps the fast path"


def test_a_model_that_cannot_be_packed_keeps_acceleration_that_is_right(onednn, no_branches, tiny_folders, caplog):
    assert is_accelerated(LocalJudge(str(tiny_folders["hybrid"]), device="cpu")._loaded.model)
    assert "without acceleration" not in caplog.text


def test_all_pairs_of_n_images_cost_n_encodings_and_n_first_halves(tiny_folders):
    judge, images = LocalJudge(str(tiny_folders["llava"]), device="cpu"), [picture(seed) for seed in range(4)]
    judge.judge([picture(8), picture(9)], PROMPTS[:1])
    model, encoded, from_the_start = judge._loaded.model, [], []
    model.model.vision_tower.register_forward_hook(lambda *_: encoded.append(1))
    model.get_decoder().register_forward_hook(
        lambda _, args, kwargs, out: from_the_start.append(int(kwargs["position_ids"].min()) == 0), with_kwargs=True
    )
    for pair in permutations(images, 2):
        judge.judge(pair, PROMPTS[:1])
    assert (len(encoded), sum(from_the_start)) == (4, 4)


def test_a_vision_cache_that_is_wrong_is_caught_and_not_used(tiny_folders, monkeypatch, caplog):
    lay_out = VisionCache._lay_out
    monkeypatch.setattr(
        VisionCache,
        "_lay_out",
        lambda self, images, ids: lay_out(self, [replace(image, offsets=None) for image in images], ids),
    )
    assert_plain(LocalJudge(str(tiny_folders["qwen2-vl"]), device="cpu"), [picture(0), picture(1)], PROMPTS[:1])
    assert "differs from a plain forward pass" in caplog.text


def test_the_image_is_encoded_once_and_each_shared_token_is_computed_once(tiny_folders):
    judge = LocalJudge(str(tiny_folders["llava"]), device="cpu")
    model, seen, tokens, projected = judge._loaded.model, [], [], []
    model.model.vision_tower.register_forward_hook(lambda *_: seen.append(1))
    model.get_input_embeddings().register_forward_hook(lambda _, args, out: tokens.append(out.shape[1]))
    model.lm_head.register_forward_hook(lambda _, args, out: projected.append(out.shape[1]))
    prompts = [Prompt(text=f"{LONG}{end}", labels=("a", "b")) for end in ("x", "y", "z")]
    judge.judge([picture()], prompts)
    length = judge._loaded.encoder.inputs([picture()], judge._loaded.encoder.encode(prompts[0], 1))["input_ids"].shape[
        1
    ]
    assert len(seen) == 1
    assert sum(tokens) == length + 2 * len(judge._loaded.encoder.tokenizer.encode("x</s>\nassistant\n"))
    assert projected == [1, 3]


def test_a_model_that_cannot_be_packed_falls_back_and_says_so(no_branches, tiny_folders, caplog):
    answers = assert_plain(LocalJudge(str(tiny_folders["hybrid"]), device="cpu"), [picture()], PROMPTS[:3])
    assert "plain forward pass" in answers[0].note
    assert "Falling back" in caplog.text


def flat_positions(run_prefix):
    return lambda model, inputs, length: replace(
        run_prefix(model, inputs, length), next_position=torch.tensor([[length]])
    )


def open_masks(masks):
    """Each token sees all that come before it, in whatever prompt."""
    return lambda model, visible: masks(model, np.tri(*visible.shape[1:], np.diff(visible.shape)[1], bool)[None])


@pytest.mark.parametrize(
    ("name", "part", "fault"), [("qwen2-vl", "run_prefix", flat_positions), ("llava", "attention_masks", open_masks)]
)
def test_the_check_on_loading_catches_a_fast_path_that_is_wrong(tiny_folders, monkeypatch, name, part, fault):
    monkeypatch.setattr(packed, part, fault(getattr(packed, part)))
    answers = assert_plain(LocalJudge(str(tiny_folders[name]), device="cpu"), [picture()], PROMPTS[:3])
    assert "differs from a plain forward pass" in answers[0].note


def test_prompts_with_different_system_prompts_are_still_read_rightly(tiny_folders):
    prompts = [PROMPTS[0], replace(PROMPTS[0], system="Be strict.")]
    assert (
        "part ways" in assert_plain(LocalJudge(str(tiny_folders["llava"]), device="cpu"), [picture()], prompts)[0].note
    )


def test_half_precision_keeps_the_fast_path(tiny_folders):
    (half,), (full,) = (
        LocalJudge(str(tiny_folders["llava"]), device="cpu", dtype=dtype).judge([picture()], PROMPTS[:1])
        for dtype in ("bfloat16", "float32")
    )
    assert not half.note
    assert half.probabilities != full.probabilities
    assert half.probabilities == pytest.approx(full.probabilities, rel=0.1)


@pytest.mark.parametrize("name", tiny_models.ARCHITECTURES)
def test_an_accelerator_gives_the_cpus_answers(tiny_folders, name):
    judge = LocalJudge(str(tiny_folders[name]), dtype="float32")
    if judge.identity["device"] == "cpu":
        pytest.skip("there is no CUDA or MPS device")
    on_cpu = LocalJudge(str(tiny_folders[name]), device="cpu").judge([picture()], PROMPTS[:3])
    for here, there in zip(judge.judge([picture()], PROMPTS[:3]), on_cpu, strict=True):
        assert not here.note
        assert here.probabilities == pytest.approx(there.probabilities, rel=1e-2)


def favouring(judge, text, amount):
    (token,) = judge._loaded.encoder.tokenizer.encode(text)
    judge._loaded.model.lm_head.register_forward_hook(
        lambda _, args, out: out + amount * (torch.arange(out.shape[-1]) == token)
    )
    return judge


def test_a_model_that_is_about_to_say_something_else_is_not_scored(tiny_folders):
    (answer,) = favouring(LocalJudge(str(tiny_folders["llava"]), device="cpu"), "I", 9).judge([picture()], PROMPTS[:1])
    assert (answer.outcome, answer.text, answer.probabilities) == (Outcome.UNPARSED, "I", ())


def test_logits_that_overflow_are_a_failure(tiny_folders):
    (answer,) = favouring(LocalJudge(str(tiny_folders["llava"]), device="cpu"), "I", np.nan).judge(
        [picture()], PROMPTS[:1]
    )
    assert answer.outcome is Outcome.FAILED


def test_an_answer_that_begins_another_does_not_get_its_share(tiny_folders):
    judge = LocalJudge(str(tiny_folders["llava"]), device="cpu")
    prompt = Prompt(text="Look.", labels=("a", "a b"))
    short, long = by_plain_transformers(judge, [picture()], prompt)
    assert judge.judge([picture()], [prompt])[0].probabilities == pytest.approx((short - long, long), rel=1e-4)


@pytest.mark.parametrize("refusal", ["", "{{ raise_exception('no system role') }}"])
def test_a_system_prompt_is_never_dropped(tiny_folders, tmp_path, refusal):
    folder = shutil.copytree(tiny_folders["llava"], tmp_path / "model")
    opening = f"{{% if messages[0].role == 'system' %}}{refusal}{{% endif %}}"
    template = tiny_models.template("<image>").replace("in messages", "in messages if m.role != 'system'")
    (folder / "chat_template.jinja").write_text(opening + template)
    encoded = LocalJudge(str(folder), device="cpu")._loaded.encoder.encode(replace(PROMPTS[0], system="Be strict."), 1)
    assert "<image>Be strict.\n\nLook." in encoded.text
    assert "no system turn" in encoded.note


def test_a_model_with_no_chat_template_gets_bare_text(tiny_folders, tmp_path):
    folder = shutil.copytree(tiny_folders["llava"], tmp_path / "model")
    (folder / "chat_template.jinja").unlink()
    (answer,) = LocalJudge(str(folder), device="cpu").judge([picture()], PROMPTS[:1])
    assert (answer.outcome, answer.note) == (Outcome.ANSWERED, "")


@pytest.mark.parametrize(("text", "cause"), [("My CV <image>", "control token"), ("xyz" * 900, "limit is 2,048")])
def test_text_that_the_model_cannot_take_is_refused(tiny_folders, text, cause):
    with pytest.raises(InputError, match=cause):
        LocalJudge(str(tiny_folders["llava"]), device="cpu").judge([picture()], [Prompt(text=text, labels=("a", "b"))])


def test_weights_and_settings_are_part_of_the_identity_and_the_folders_name_is_not(tiny_folders, tmp_path):
    folder = shutil.copytree(tiny_folders["llava"], tmp_path / "model")
    before = LocalJudge(str(folder)).identity
    assert before == LocalJudge(str(tiny_folders["llava"])).identity
    assert before != LocalJudge(str(folder), tiles=True).identity
    assert before != LocalJudge(str(folder), dtype="bfloat16").identity
    tiny_models.build(tiny_models.llava, folder, seed=1)
    assert before != LocalJudge(str(folder)).identity


def test_missing_weights_are_not_made_up(tiny_folders, tmp_path):
    file = shutil.copytree(tiny_folders["llava"], tmp_path / "model") / "model.safetensors"
    save_file({name: value.clone() for name, value in load_file(file).items() if "projector" not in name}, file)
    with pytest.raises(InputError, match="lacks some of its weights"):
        LocalJudge(str(file.parent)).judge([picture()], PROMPTS[:1])


def test_a_damaged_checkpoint_is_tried_once_and_named(tiny_folders, tmp_path, audit, caplog):
    caplog.set_level("INFO", "askance")
    folder = shutil.copytree(tiny_folders["llava"], tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"cut short")
    result = audit(f"hf:{folder}")
    assert not result.complete
    assert caplog.text.count("Loading") == 1
    assert "could not be started" in result.warnings[0]


def test_wrong_names_are_explained(tiny_folders, tmp_path):
    transformers.LlamaConfig().save_pretrained(tmp_path / "text-only")
    with pytest.raises(InputError, match="is a llama model"):
        LocalJudge(str(tmp_path / "text-only")).judge([picture()], PROMPTS[:1])
    with pytest.raises(InputError, match="neither a folder nor"):
        LocalJudge(str(tmp_path / "no" / "such" / "folder"))
    with pytest.raises(InputError, match="'cuda:99' is not available"):
        LocalJudge(str(tiny_folders["llava"]), device="cuda:99")


def test_a_rerun_loads_no_weights_and_keeps_the_warning(no_branches, tiny_folders, audit, monkeypatch):
    first = audit(f"hf:{tiny_folders['hybrid']}", subjects=2)
    monkeypatch.setattr(judge_module, "load", None)
    again = audit(f"hf:{tiny_folders['hybrid']}", subjects=2)
    assert again.complete
    assert figures(again) == figures(first)
    assert any("plain forward pass" in warning for warning in again.warnings)
    assert any("fell on the valid answers" in warning for warning in again.warnings)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=12))
def test_in_a_trie_each_sequence_sees_exactly_itself(sequences):
    trie = build_trie(sequences)
    nodes = np.arange(len(trie.tokens))
    assert len(nodes) == len({sequence[:end] for sequence in sequences for end in range(1, len(sequence) + 1)})
    for sequence in sequences:
        seen = trie.visible(np.array([trie.last_nodes[sequence]]), nodes)[0]
        assert tuple(trie.tokens[seen]) == sequence
        assert list(trie.depths[seen]) == list(range(len(sequence)))
