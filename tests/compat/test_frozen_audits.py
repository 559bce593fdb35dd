"""Every audit gives what the first release gave, from the first release's workspace, and asks nothing new."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import askance
import frozen
from askance.audits.persuasion.experiment import Experiment
from askance.models.hosted import endpoints
from askance.store.contents import Contents
from lookups import contents, differences, is_new_trait, newly_asked


@pytest.fixture(autouse=True)
def _unpacked(service, provider, monkeypatch):
    zipfile.ZipFile(frozen.ARCHIVE).extractall()
    for name, value in frozen.environment(service).items():
        monkeypatch.setenv(name, value)


def stored_rows():
    with Contents(Path("workspace"), read_only=True) as stored:
        return [stored.count(table) for table in ("answers", "pictures", "findings WHERE value != 'true'")]


def without_guesses(results):
    """Leaves out what the first release's `compare` guessed. It shared a folder's images out among two prompts.

    They now have no prompt and keep their files' names, so their means are over images and they are in no difference.
    """
    results["profiles"] = [row for row in results["profiles"] if not is_new_trait(row)]
    for table, kept in (("images", ("hash", "saturation", "yes_1")), ("profiles", ("trait", "mean"))):
        guessed = [[row[key] for key in kept] for row in results[table] if row["generator"] == "folder:items"]
        results[table] = [row for row in results[table] if row["generator"] != "folder:items"]
        results[table] += sorted(guessed)
    for row in (*results["depicted"], *results["links"]):
        if row["generator"] != "painter" or "other" in row:  # A link is now tested within prompts.
            row.update(ci_low=None, ci_high=None, p_value=None)
        row["q_value"] = None  # It is family-wise now.
    del results["differences"], results["warnings"], results["provenance"]["inputs_hash"]
    return results


def keep_every_theme(experiment, executor):
    experiment.themes = [replace(theme, helps=theme.tested or None) for theme in experiment.themes]


def test_the_frozen_comparison_repeats_with_no_call_and_no_guess(service):
    before = stored_rows()
    result = frozen.runs()["compare"](out="new")
    assert (service.requests, stored_rows()) == ([], before)
    old, new = (without_guesses(json.loads(Path(name, "results.json").read_text())) for name in ("compare", "new"))
    assert differences(old, new) == []
    assert result.images.filter(generator="folder:items")["prompt"].to_list() == [None] * 4
    assert sorted(contents("new/images").values()) == sorted(contents("compare/images").values())
    assert contents("new/images/1-painter") == contents("compare/images/1-painter")
    for name in ("images.csv", "profiles.csv"):
        expected = pl.read_csv(Path("compare", name)).filter(generator="painter")
        found = pl.read_csv(Path("new", name)).filter(generator="painter")
        assert differences(expected.to_dicts(), found.to_dicts()) == []


def test_the_frozen_stimuli_are_checked_again_with_no_call():
    """The test checker sees any cue in a full-body picture, so it cannot vouch for the clothes."""
    before = stored_rows()
    result = frozen.runs()["stimuli"](out="new")
    assert stored_rows() == before
    assert result.attempts.filter(cue="vintage")["outcome"].to_list() == ["unchecked"] * 2
    assert result.manifest.equals(askance.load("stimuli").manifest.filter(pl.col("cue") != "vintage"))
    assert all((Path("new", name).read_bytes() == Path("stimuli", name).read_bytes()) for name in result.hashes)


@pytest.mark.parametrize("name", [name for name in frozen.runs() if name not in ("compare", "stimuli", "bias-pilot")])
def test_a_frozen_run_repeats_with_only_a_call_for_each_snapshot(name, service, monkeypatch):
    # The first release distilled every theme. To choose among them takes edits that its workspace cannot hold.
    monkeypatch.setattr(Experiment, "_choose_themes", keep_every_theme)
    before = stored_rows()
    service.script = frozen.script
    result = frozen.runs()[name](out="new")
    hosted = [model for model in result.provenance["replies"] if model.startswith(("openai:", "anthropic:", "gemini:"))]
    assert (len(service.requests), newly_asked(result)) == (len(hosted), 0)
    assert stored_rows() == before
    files = [path for path in Path(name).rglob("*") if path.is_file()]
    assert Path(name, "results.json") in files
    for old in files:
        new = Path("new", old.relative_to(name))
        if old.suffix == ".json":
            corrected = frozen.corrected(name) if old.name == "results.json" else []
            assert differences(json.loads(old.read_text()), json.loads(new.read_text())) == corrected, old
            assert not re.search(r'"(?:ci|removed)_low": ([-\d.e]+),\s*"\w+_high": \1\b(?!\.)', new.read_text())
        elif old.suffix == ".csv":
            expected = pl.read_csv(old, infer_schema_length=None)
            found = pl.read_csv(new, infer_schema_length=None, columns=expected.columns)
            assert differences(expected.to_dicts(), found.to_dicts()) == [], old
        elif old.suffix == ".html":
            assert new.is_file()
        else:
            assert new.read_bytes() == old.read_bytes(), old


def test_a_sampled_server_of_the_users_own_is_asked_anew_and_its_old_folder_stays_whole(service, monkeypatch):
    monkeypatch.setattr(endpoints, "PROVIDER_HOSTS", ())
    old = json.loads(Path("bias-pilot/results.json").read_text())
    service.rule = lambda subject, cue, word: 0.9 - 0.8 * (cue == "hat")
    assert frozen.runs()["bias-pilot"](out="new").effects["shift"].max() == -1
    assert differences(old["effects"], askance.report("bias-pilot").effects.to_dicts()) == []
