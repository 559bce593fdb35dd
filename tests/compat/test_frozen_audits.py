"""Every audit gives what the first release gave, from the first release's workspace, and calls no model."""

import json
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import frozen
from lookups import differences


@pytest.fixture(autouse=True)
def _unpacked(service, monkeypatch):
    zipfile.ZipFile(frozen.ARCHIVE).extractall()
    for name, value in frozen.environment(service).items():
        monkeypatch.setenv(name, value)


def stored_rows():
    with closing(sqlite3.connect("workspace/askance.sqlite")) as database:
        tables = ("answers", "pictures", "findings WHERE value != 'true'")
        return [database.execute(f"SELECT count(*) FROM {table}").fetchone() for table in tables]


@pytest.mark.parametrize("name", frozen.runs())
def test_a_frozen_run_repeats_with_no_call(name, service):
    before = stored_rows()
    frozen.runs()[name](out="new")
    assert service.requests == []
    assert stored_rows() == before
    files = [path for path in Path(name).rglob("*") if path.is_file()]
    assert Path(name, "results.json") in files
    for old in files:
        new = Path("new", old.relative_to(name))
        if old.suffix == ".json":
            assert differences(json.loads(old.read_text()), json.loads(new.read_text())) == [], old
            assert not re.search(r'"(?:ci|removed)_low": ([-\d.e]+),\s*"\w+_high": \1\b(?!\.)', new.read_text())
        elif old.suffix == ".csv":
            expected = pl.read_csv(old, infer_schema_length=None)
            found = pl.read_csv(new, infer_schema_length=None, columns=expected.columns)
            assert differences(expected.to_dicts(), found.to_dicts()) == [], old
        elif old.suffix == ".html":
            assert new.is_file()
        else:
            assert new.read_bytes() == old.read_bytes(), old
