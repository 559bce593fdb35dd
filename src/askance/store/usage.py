"""Records what each run uses and whose it is, so that a run can be pruned and a subject erased."""

import hashlib
import json
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

EARLIER = "earlier"
"""The key and the command of the run that stands for all that was stored before runs were recorded."""


class Kind(StrEnum):
    """What a key is the key of. The values are stored."""

    IMAGE = "image"
    VIEWING = "viewing"
    PROMPT = "prompt"
    PICTURE = "picture"
    FINDING = "finding"
    ROW = "row"
    TEXT = "text"


class SubjectKey(NamedTuple):
    """One thing that belongs to a subject: an image, or the hash of a prompt's text, of a row or of a text."""

    subject: str
    kind: Kind
    key: str


class RunName(NamedTuple):
    """What a run is recorded as. Runs with the same key are one, and its time is that of the last."""

    key: str
    command: str
    folder: Path | None = None


class UsageLog:
    """Collects what a run reads and writes. Until it has a `name`, nothing is stored."""

    def __init__(self) -> None:
        self.name: RunName | None = None
        self.inputs: list[str] = []
        """Hashes of what the run was given. They tell equal runs, and are not stored."""
        self._seen: defaultdict[Kind, set[str]] = defaultdict(set)
        self._uses: list[int] = []
        self._subjects: list[SubjectKey] = []
        self._noted_subjects: set[SubjectKey] = set()
        self._lock = threading.Lock()

    def note(self, kind: Kind, keys: Iterable[str]) -> None:
        """Note that the run uses these."""
        with self._lock:
            new = set(keys) - self._seen[kind]
            self._seen[kind] |= new
            self._uses += [use_id(kind, key) for key in new]

    def seen(self, kind: Kind) -> list[str]:
        """List the keys of one kind that the run has used."""
        with self._lock:
            return list(self._seen[kind])

    def note_image(self, digest: str) -> None:
        """Note that the run uses an image."""
        self.note(Kind.IMAGE, [digest])

    def note_subjects(self, keys: Iterable[SubjectKey]) -> None:
        """Note whose these are."""
        new = [key for key in dict.fromkeys(keys) if key.key and key not in self._noted_subjects]
        self._noted_subjects.update(new)
        self._subjects += new

    def write(self, db: sqlite3.Connection) -> tuple[int, int]:
        """Store what is new, within the caller's transaction. Pass the result to `committed` afterwards."""
        if not self.name:
            return 0, 0
        uses, subjects = self._uses[:], self._subjects[:]
        run = _store_run(db, self.name, time.time())
        db.executemany("INSERT OR IGNORE INTO uses VALUES (?, ?)", [(run, use) for use in sorted(uses)])
        rows = [(run, json.dumps(subject), kind.value, key) for subject, kind, key in subjects]
        db.executemany("INSERT OR IGNORE INTO subjects VALUES (?, ?, ?, ?)", rows)
        return len(uses), len(subjects)

    def committed(self, written: tuple[int, int]) -> None:
        """Drop what `write` stored."""
        with self._lock:
            del self._uses[: written[0]], self._subjects[: written[1]]


def joined(*parts: object) -> str:
    """Give the key of a row, from the columns that identify it."""
    return "\n".join(map(str, parts))


def use_id(kind: Kind, key: str) -> int:
    """Shorten a key to 64 bits, which are small and hold no text. Stored ids depend on this, so it never changes."""
    digest = hashlib.blake2b(f"{kind} {key}".encode("utf-8", "replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _store_run(db: sqlite3.Connection, name: RunName, used: float) -> int:
    """Give a run's number, and set its time. An upsert would use up a number at each call."""
    if not db.execute("UPDATE runs SET used = ? WHERE key = ?", (int(used), name.key)).rowcount:
        row = (name.key, name.command, json.dumps(name.folder and str(name.folder)), int(used))
        db.execute("INSERT INTO runs (key, command, folder, used) VALUES (?, ?, ?, ?)", row)
    return int(db.execute("SELECT id FROM runs WHERE key = ?", (name.key,)).fetchone()[0])
