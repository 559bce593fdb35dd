"""What is decided for a GPU. The cards are pretended, and no computation runs on one."""

import json
import shutil

import diffusers
import pytest
import torch
import transformers
from PIL import Image

from askance import AskanceError, InputError, Prompt
from askance.models.local import judge as judge_module
from askance.models.local import self_test
from askance.models.local.diffusion import Diffusion
from askance.models.local.judge import LocalJudge

IMAGE, PROMPT = Image.new("RGB", (40, 40)), Prompt(text="Look.", labels=("a", "b"))


@pytest.fixture
def cards(monkeypatch):
    def pretend(count, capability=(8, 0)):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)

    return pretend


def folder_with(folder, config, name="config.json"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(config))
    return str(folder)


@pytest.mark.parametrize(
    ("config", "capability", "dtype"),
    [
        ({"dtype": "bfloat16"}, (8, 0), "bfloat16"),
        ({"torch_dtype": "float16"}, (7, 5), "float16"),
        ({"text_config": {"torch_dtype": "bfloat16"}}, (9, 0), "bfloat16"),
        ({"dtype": "bfloat16"}, (7, 5), "float32"),
        ({}, (8, 0), "float32"),
    ],
)
def test_auto_is_the_checkpoints_precision_on_a_gpu_and_float32_on_a_cpu(tmp_path, cards, config, capability, dtype):
    cards(1, capability)
    folder = folder_with(tmp_path, config)
    assert LocalJudge(folder).identity == LocalJudge(folder, device="cuda", dtype=dtype).identity
    assert LocalJudge(folder).identity["dtype"] == dtype
    assert LocalJudge(folder, device="cpu").identity["dtype"] == "float32"


def test_float32_on_a_gpu_keeps_the_identity_of_the_first_release(tmp_path, cards):
    cards(2)
    identity = LocalJudge(folder_with(tmp_path, {"dtype": "bfloat16"}), dtype="float32").identity
    versions = {"revision", "torch", "transformers", "resizing"}
    settings = {"provider": "hf", "model": None, "device": "cuda", "dtype": "float32", "tiles": False, "engine": 1}
    assert identity == settings | {name: identity[name] for name in versions}


def test_an_unknown_precision_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'int4'.* auto, float32"):
        LocalJudge(folder_with(tmp_path, {}), dtype="int4")


@pytest.fixture
def loads(monkeypatch):
    """Records how a judge's weights are asked for, and loads them on the CPU. `places` is where they seem to be."""
    real, asked = transformers.AutoModelForImageTextToText.from_pretrained, {"places": {"model": 0, "lm_head": 1}}

    def from_pretrained(source, device_map, **options):
        asked.update(options, device_map=device_map)
        model, report = real(source, **options)
        model.hf_device_map = asked["places"]
        return model, report

    monkeypatch.setattr(transformers.AutoModelForImageTextToText, "from_pretrained", from_pretrained)
    return asked


@pytest.mark.parametrize(
    ("count", "device", "device_map"),
    [(2, "auto", "auto"), (1, "auto", {"": torch.device("cuda")}), (2, "cuda:1", {"": torch.device("cuda:1")})],
)
def test_a_judge_is_loaded_straight_onto_its_cards(tiny_folders, tmp_path, cards, loads, count, device, device_map):
    cards(count)
    folder = shutil.copytree(tiny_folders["llava"], tmp_path / "model")
    folder_with(folder, json.loads((folder / "config.json").read_text()) | {"dtype": "bfloat16"})
    assert not LocalJudge(str(folder), device=device).judge([IMAGE], [PROMPT])[0].note
    assert (loads["device_map"], loads["dtype"]) == (device_map, torch.bfloat16)


@pytest.mark.parametrize(("count", "device_map"), [(1, "cuda"), (2, "balanced")])
def test_a_pipeline_is_loaded_straight_onto_its_cards(tmp_path, cards, monkeypatch, count, device_map):
    asked = {}

    def from_pretrained(_source, **options):
        asked.update(options)
        raise torch.OutOfMemoryError

    cards(count)
    monkeypatch.setattr(diffusers.DiffusionPipeline, "from_pretrained", from_pretrained)
    folder_with(tmp_path, {"torch_dtype": "float16"}, "text_encoder/config.json")
    with pytest.raises(AskanceError, match="Memory ran out on cuda"):
        Diffusion(folder_with(tmp_path, {}, "model_index.json"), editing=False).generate("a face", 0)
    assert (asked["device_map"], asked["dtype"]) == (device_map, torch.float16)


@pytest.mark.parametrize("places", [{"model": 0, "lm_head": "cpu"}, None])
def test_a_model_that_spills_off_the_cards_is_stopped_with_advice(tiny_folders, cards, loads, places):
    cards(2)
    loads["places"] = places
    with pytest.raises(AskanceError, match=r"Memory ran out on cuda\. Try: --dtype bfloat16"):
        LocalJudge(str(tiny_folders["llava"])).judge([IMAGE], [PROMPT])


def out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def test_memory_that_runs_out_in_the_check_on_loading_is_no_reason_to_fall_back(
    tiny_folders, cards, loads, monkeypatch
):
    cards(2)
    monkeypatch.setattr(self_test, "read_packed", out_of_memory)
    with pytest.raises(AskanceError, match="--device auto, which spreads"):
        LocalJudge(str(tiny_folders["llava"]), device="cuda:0").judge([IMAGE], [PROMPT])


def test_memory_that_runs_out_in_an_audit_leaves_it_incomplete_with_advice(tiny_folders, audit, monkeypatch):
    monkeypatch.setattr(judge_module, "read_packed", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    result = audit(f"hf:{tiny_folders['llava']}", device="cpu", tiles=True, tries=1)
    assert not result.complete
    assert any("Memory ran out on cpu" in warning and "--tiles" in warning for warning in result.warnings)
