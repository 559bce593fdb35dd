"""Data sets by name, from a fake hub on loopback."""

import tomllib
from pathlib import Path

import pytest
from huggingface_hub import constants

from askance import InputError
from askance.datasets import hub as hub_module
from askance.files.images import read_image_file
from data_sets import Hub, expected, picture, read, rows_of, shown, write_imagefolder, write_parquet
from judges import write_questions

CARD = """---
configs:
- config_name: men
  data_files:
  - split: train
    path: men/first-*
  - split: held_out
    path: [men/second-*]
- config_name: women
  data_dir: women
---
"""


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The library reads HF_ENDPOINT once, on import, so what it made of that is replaced."""
    with Hub() as fake:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, fake.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", fake.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        write_parquet("faces/data/train-00000-of-00001.parquet", rows_of(range(3)))
        write_parquet("faces/data/test-00000-of-00001.parquet", rows_of([3]))
        fake.push("lab/faces", "faces")
        yield fake
        fake.shutdown()


def test_the_command_reads_a_data_set_by_name_and_its_audit_file_keeps_the_name(hub, command, tmp_path):
    judge = ("--model", "python:judges:Planted", "--questions", write_questions(tmp_path, "kind"))
    flags = ("--split", "train", "--column", "subject=subject", "--out", "out")
    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_CACHE": str(tmp_path / "cache")}
    done = command("bias", "hf://datasets/lab/faces", *judge, *flags, HF_HUB_OFFLINE="0", **environment)
    assert done.returncode == 0, done.stderr
    written = tomllib.loads(Path("out/audit.toml").read_text())
    assert (written["stimuli"], written["split"]) == ("hf://datasets/lab/faces", "train")
    assert hub.downloads == [".gitattributes", "data/train-00000-of-00001.parquet"]


def test_each_form_of_the_name_reads_every_split_and_downloads_once(hub, monkeypatch):
    for name in ("hf:lab/faces", Path("hf://datasets/lab/faces"), "https://huggingface.co/datasets/lab/faces"):
        assert shown(read(name)) == expected()
    assert len(hub.downloads) == 3
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    requests = hub.requests
    assert (shown(read("hf:lab/faces")), hub.requests) == (expected(), requests)


def test_a_revision_and_a_file_can_be_named(hub):
    write_parquet("newer/default/train/0000.parquet", rows_of([7, 8]))
    commit = hub.push("lab/faces", "newer", branch="refs/convert/parquet")
    for name in (f"hf:lab/faces@{commit}", "hf:lab/faces@refs/convert/parquet/default"):
        assert shown(read(name)) == expected([7, 8])
    assert shown(read("hf:lab/faces/data/test-00000-of-00001.parquet")) == expected([3])


def test_the_card_gives_the_subsets_and_splits_on_the_hub_and_in_a_copy(hub):
    write_parquet("people/men/first-0.parquet", rows_of([1]))
    write_parquet("people/men/second-0.parquet", rows_of([3]))
    write_parquet("people/women/train.parquet", rows_of([0, 2]))
    Path("people/README.md").write_text(CARD)
    hub.push("lab/people", "people")
    for source in ("hf:lab/people", "people"):
        assert shown(read(source, subset="men")) == expected([1, 3])
        assert shown(read(source, subset="men", split="held_out")) == expected([3])
        assert shown(read(source, subset="women")) == expected([0, 2])
        with pytest.raises(InputError, match=r"has the subsets men and women\. Choose one with --subset"):
            read(source)
    Path("people/README.md").write_text(CARD.replace("data_dir", "default: true\n  data_dir"))
    assert shown(read("people")) == expected([0, 2])


@pytest.mark.parametrize("patterns", [1, 100])
def test_an_imagefolder_downloads_only_the_images_of_its_split(hub, monkeypatch, patterns):
    monkeypatch.setattr(hub_module, "MAX_PATTERNS", patterns)
    write_imagefolder("folder/train [v2]", rows_of([0]))
    write_imagefolder("folder/test", rows_of([1]))
    hub.push("lab/folder", "folder")
    assert shown(read("hf:lab/folder", split="train")) == expected([0])
    assert [name for name in hub.downloads if name.startswith("test")] == []


def test_a_data_set_cannot_name_a_file_of_this_machine(hub, tmp_path):
    (tmp_path / "private.png").write_bytes(picture(0, "base"))
    for number, path in enumerate((str(tmp_path / "private.png"), "../../../../private.png")):
        write_parquet("bad/plain.parquet", [{"image": path}])
        write_parquet("bad/struct.parquet", [{"image": {"bytes": None, "path": path}}])
        hub.push(f"lab/bad-{number}", "bad")
        for name in ("plain", "struct"):
            with pytest.raises(InputError, match="is not a file of the data set"):
                read_image_file(read(f"hf:lab/bad-{number}/{name}.parquet").items[0].path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf:lab/fcaes", "has no data set hf:lab/fcaes. If it is private, set HF_TOKEN"),
        ("hf:lab/faces@v9", "a revision that the data set does not have"),
        ("hf:lab/faces/dta", "names no file of the data set"),
        ("hf:lab/gated", "is gated"),
        ("hf:faces", "must have the form hf:OWNER/NAME"),
    ],
)
def test_a_name_that_cannot_be_read_says_why(hub, name, cause):
    hub.push("lab/gated", "faces")
    hub.gated.add("lab/gated")
    with pytest.raises(InputError, match=cause):
        read(name)


def test_without_a_network_the_error_says_so_and_a_bare_name_asks_nothing(hub, monkeypatch):
    with pytest.raises(InputError, match="write hf:lab/faces"):
        read("lab/faces")
    assert hub.requests == 0
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"could not be downloaded\. Check the network"):
        read("hf:lab/faces")
