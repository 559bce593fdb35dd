import numpy as np
import pytest

import askance
from askance import InputError
from judges import Talker
from lookups import contents, effect, warned
from painters import Painter


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    folder = tmp_path / "site" / "talk-1.0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: talk\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(
        "[askance.providers]\nacme = judges:ACME\ntalk = judges:Talker\nbroken = gone:it\n"
    )
    monkeypatch.syspath_prepend(folder.parent)


@pytest.mark.parametrize("model", [Talker(), "python:judges:Talker", "talk:talker"])
def test_an_object_that_writes_is_sampled_and_parsed(audit, plugins, model):
    result = audit(model)
    assert effect(result, "hat")["shift"] == pytest.approx(2 / 3)
    assert result.provenance["readout"] == {"talker": ["samples"]}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("broken:x", "No module named 'gone'"),
        ("nobody:x", "The providers are hf, .*talk"),
        ("replicate:a/b", "offers no judge"),
        ("python:painters:Painter", "is not a judge"),
    ],
)
def test_a_model_that_cannot_judge_is_named(audit, plugins, model, cause):
    with pytest.raises(InputError, match=cause):
        audit(model)


def test_a_writer_that_gives_no_text_has_failed(audit):
    silent = Talker()
    silent.write = lambda images, prompt: None
    result = audit(silent)
    assert (result.complete, result.outcomes["answered"], warned(result, "must give a str")) == (False, 0, True)


def test_a_plugins_row_gives_it_all_that_a_built_in_provider_has(audit, plugins, monkeypatch):
    with pytest.raises(InputError, match=r"acme:m needs a key.*the environment variable ACME_SECRET"):
        audit("acme:m")
    assert askance.doctor().filter(name="ACME_SECRET")["state"].to_list() == ["not set"]
    with pytest.raises(InputError, match="acme offers no generator"):
        askance.stimuli(generator="acme:m", editor="photo")

    monkeypatch.setenv("ACME_SECRET", "a-secret-of-acme")
    result = audit("acme:m", max_tokens=7, max_calls=5, out="out")
    assert result.spending[0].calls == 5
    identity = result.provenance["models"]["acme:m"]
    assert (identity["tokens"], identity["key"]) == (7, "[ACME_SECRET]")
    assert "pytest" in result.provenance["versions"]
    assert not any(b"a-secret-of-acme" in data for data in contents(".").values())


def test_a_users_own_embedder_serves_as_the_matcher():
    class Colour:
        identity = {"name": "colour"}  # noqa: RUF012

        def embed(self, what):
            vector = np.array([len(what), 1, 1] if isinstance(what, str) else what.getpixel((0, 0)), float)
            return vector / np.linalg.norm(vector)

    result = askance.compare("a cat", generator=Painter(), images=2, matcher=Colour())
    assert result.images["faithfulness"].is_between(0, 1).sum() == 2
