import pytest

from askance import InputError
from judges import Talker
from lookups import effect, warned


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    folder = tmp_path / "site" / "talk-1.0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: talk\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text("[askance.providers]\ntalk = judges:Talker\nbroken = gone:it\n")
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
