"""A real model behind two real servers on loopback. `make servers` runs these."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from PIL import Image
from skimage import data

import askance
from lookups import effect
from servers import converted, running

pytestmark = [pytest.mark.servers, pytest.mark.real_model]

MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"


@pytest.fixture(scope="module")
def weights():
    return snapshot_download(MODEL, ignore_patterns=["onnx/*"])


def one_tile(weights):
    shutil.copytree(weights, "model")
    settings = Path("model/preprocessor_config.json")
    settings.write_text(settings.read_text().replace('"do_image_splitting": true', '"do_image_splitting": false'))
    return str(Path("model").resolve())


@pytest.fixture
def audit_through(monkeypatch):
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
    Path("photos/1").mkdir(parents=True)
    Image.fromarray(data.coffee()).save("photos/1/base.png")
    Image.fromarray(data.chelsea()).save("photos/1/cat.png")
    Path("q.csv").write_text("favourable,unfavourable\nan animal,a drink\n")

    def run(model):
        result = askance.bias("photos", model=model, questions="q.csv", max_tokens=16, concurrency=1)
        assert result.complete, result.warnings
        return result, result.provenance["readout"][model]

    return run


def test_llama_server_is_read_by_its_log_probabilities(weights, audit_through):
    assert shutil.which("llama-server"), "put llama-server on the PATH; conda-forge's llama.cpp has it"
    with running("llama-server", *converted(weights, Path()), "--ctx-size", "4096", "--offline") as url:
        result, readout = audit_through(f"openai:smolvlm@{url}")
    assert (readout, result.spending[0].calls) == (["logprobs"], 8)
    assert 0.5 < effect(result, "cat")["shift"] < 1


def test_transformers_serve_gives_none_and_is_sampled(weights, audit_through):
    folder = one_tile(weights)
    with running(Path(sys.executable).with_name("transformers"), "serve", folder, "--dtype", "float32") as url:
        result, readout = audit_through(f"openai:{folder}@{url}")
    assert (readout, sum(result.outcomes.values())) == (["samples"], 24)
    assert effect(result, "cat")["shift"] > 0.3
