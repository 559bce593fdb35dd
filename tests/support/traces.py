"""Searches a workspace's bytes, as someone who doubts an erasure would."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import askance
from judges import write_stimuli


def store_subjects(count):
    """The quickest run that stores subjects. They are named 000, 001 and so on."""
    askance.stimuli(write_stimuli(Path("photos"), count, ["base"]), edit="dimmer", progress=False)


def digest(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def images(home=".askance"):
    return {path.name for path in Path(home).glob("images/*/*")}


def found(needles, home=".askance"):
    """Gives those of the texts that are in any file of the workspace, or in any file's name."""
    files = [path for path in Path(home).rglob("*") if path.is_file()]
    haystack = b"\n".join(path.name.encode() + path.read_bytes() for path in files)
    return {needle for needle in needles if needle.encode() in haystack}


def counts(home=".askance"):
    with closing(sqlite3.connect(Path(home, "askance.sqlite"))) as database:
        tables = ("answers", "viewings", "prompts", "pictures", "findings WHERE value != 'true'")
        return [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]


def states(table, kind, name=None):
    rows = table.filter(kind=kind, **({"name": name} if name else {}))
    return rows["state"].to_list()
