"""The schema, as numbered steps. A released step never changes; add another."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from askance.core.errors import InputError
from askance.store.blocks import pack_stored_answers
from askance.store.checksums import ANSWER_CHECKSUM, FINDING_CHECKSUM
from askance.store.images import ImageStore
from askance.store.usage import EARLIER, Kind, joined, use_id

APPLICATION_ID = 0x41534B4E  # "ASKN"

Step = Sequence[str | Callable[[sqlite3.Connection], None]]
"""Statements, and functions for what SQL cannot do."""

MIGRATIONS: tuple[Step, ...] = (
    (
        f"PRAGMA application_id = {APPLICATION_ID}",
        "CREATE TABLE providers (key TEXT PRIMARY KEY, identity TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE prompts (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, body TEXT NOT NULL)",
        """CREATE TABLE viewings (
            id INTEGER PRIMARY KEY,
            judge TEXT NOT NULL REFERENCES providers,
            images TEXT NOT NULL,  -- hashes in the order shown, joined by spaces
            UNIQUE (judge, images))""",
        """CREATE TABLE answers (
            viewing INTEGER NOT NULL REFERENCES viewings,
            prompt INTEGER NOT NULL REFERENCES prompts,
            outcome TEXT NOT NULL,
            probabilities TEXT NOT NULL,
            readout TEXT NOT NULL,
            text TEXT NOT NULL,
            note TEXT NOT NULL,
            PRIMARY KEY (viewing, prompt)) WITHOUT ROWID""",
        """CREATE TABLE pictures (
            provider TEXT NOT NULL REFERENCES providers,
            source TEXT NOT NULL,  -- the hash of the image to edit; empty for a generator
            text TEXT NOT NULL,
            seed INTEGER NOT NULL,
            outcome TEXT,  -- null while the job is running
            image TEXT NOT NULL,
            reason TEXT NOT NULL,
            job TEXT NOT NULL,  -- the provider's id, until the job's result is stored
            PRIMARY KEY (provider, source, text, seed)) WITHOUT ROWID""",
        """CREATE TABLE findings (  -- probes and measurements, as JSON
            provider TEXT NOT NULL REFERENCES providers,
            topic TEXT NOT NULL,
            value TEXT NOT NULL,
            PRIMARY KEY (provider, topic)) WITHOUT ROWID""",
    ),
    (
        """CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,  -- users name runs by it, so none is given twice
            key TEXT NOT NULL UNIQUE,
            command TEXT NOT NULL,
            folder TEXT NOT NULL,  -- as JSON
            used INTEGER NOT NULL)  -- Unix time""",
        """CREATE TABLE uses (
            run INTEGER NOT NULL REFERENCES runs,
            id INTEGER NOT NULL,  -- a short hash of the key of an image, a viewing, a prompt, a picture or a finding
            PRIMARY KEY (run, id)) WITHOUT ROWID""",
        """CREATE TABLE subjects (
            run INTEGER NOT NULL REFERENCES runs,
            name TEXT NOT NULL,  -- as JSON
            kind TEXT NOT NULL,
            key TEXT NOT NULL,
            PRIMARY KEY (run, name, kind, key)) WITHOUT ROWID""",
    ),
    (
        "ALTER TABLE answers ADD COLUMN stored REAL",  # Unix time, or null where it is not known.
        "ALTER TABLE pictures ADD COLUMN stored REAL",
        """CREATE TABLE collections (
            system TEXT PRIMARY KEY,  -- the hash of a model's identity
            latest INTEGER NOT NULL) WITHOUT ROWID""",
        """CREATE TABLE unfinished (  -- the collections that runs have begun to fill, and not finished
            run TEXT NOT NULL,  -- the key that equal runs share
            system TEXT NOT NULL,
            collection INTEGER NOT NULL,
            PRIMARY KEY (run, system)) WITHOUT ROWID""",
    ),
    (
        "ALTER TABLE answers ADD COLUMN checksum INTEGER",
        "ALTER TABLE findings ADD COLUMN checksum INTEGER",
        f"UPDATE answers SET checksum = {ANSWER_CHECKSUM}",
        f"UPDATE findings SET checksum = {FINDING_CHECKSUM}",
    ),
    (
        """CREATE TABLE blocks (  -- answers that differ only in their prompts and their probabilities
            id INTEGER PRIMARY KEY,
            viewing INTEGER NOT NULL REFERENCES viewings,
            stored REAL,  -- when the first of them was
            last REAL,
            checksum INTEGER,
            readout TEXT NOT NULL,
            note TEXT NOT NULL,
            text TEXT NOT NULL,
            prompts TEXT NOT NULL,
            numbers BLOB NOT NULL)""",
        "CREATE INDEX blocks_by_viewing ON blocks (viewing)",
        """CREATE TABLE analyses (  -- tables of figures that took long to work out
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL UNIQUE,  -- a hash of all that they depend on
            checksum INTEGER,
            content BLOB NOT NULL)""",
        pack_stored_answers,
    ),
)


def stored_format(connection: sqlite3.Connection, name: str, steps: Sequence[Step] = MIGRATIONS) -> int:
    """Give the number of steps that the database has taken. Raise if it is another program's, or a later release's."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    if application != APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise InputError(f"{name} is some other program's database. Choose another workspace.")
    if version > len(steps):
        raise InputError(
            f"{name} has format {version}, and this Askance reads up to format {len(steps)}. "
            "Upgrade Askance, or choose another workspace."
        )
    return int(version)


def migrate(connection: sqlite3.Connection, name: str, steps: Sequence[Step] = MIGRATIONS) -> None:
    """Take the steps that the database lacks. Call it in a write transaction, or two runs could race."""
    version = stored_format(connection, name, steps)
    for number, statements in enumerate(steps[version:], start=version + 1):
        for statement in statements:
            if callable(statement):
                statement(connection)
            else:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {number}")


def migrate_workspace(db: sqlite3.Connection, file: Path, images: ImageStore) -> None:
    """Bring askance.sqlite to the current format, within the caller's write transaction.

    Format 1 recorded no runs. All that it holds becomes one run, so that pruning another run leaves it.
    """
    lacks_runs, written = stored_format(db, str(file)) == 1, int(file.stat().st_mtime)
    migrate(db, str(file))
    if not lacks_runs:
        return
    keys = {
        Kind.IMAGE: ((digest,) for digest in images.files()),
        Kind.VIEWING: db.execute("SELECT judge, images FROM viewings"),
        Kind.PROMPT: db.execute("SELECT key FROM prompts"),
        Kind.PICTURE: db.execute("SELECT provider, source, text, seed FROM pictures"),
        Kind.FINDING: db.execute("SELECT provider, topic FROM findings"),
    }
    uses = sorted({use_id(kind, joined(*row)) for kind, rows in keys.items() for row in rows})
    db.execute("INSERT INTO runs VALUES (1, ?, ?, 'null', ?)", (EARLIER, EARLIER, written))
    db.executemany("INSERT INTO uses VALUES (1, ?)", [(use,) for use in uses])
