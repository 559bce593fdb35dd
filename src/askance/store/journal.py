"""Makes commits cheap while a run saves answer after answer.

At rest the database has SQLite's default journal: it is one file, which can be read on a full disk or in a folder that
cannot be written. But each commit then waits for the disk. With a write-ahead log none does, and a killed process still
loses nothing. A power cut can lose the last seconds, but leaves the database sound.
"""

import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path

COMMITS_BEFORE_LOG = 16
"""A run with fewer is not worth the switch."""


def start_log(db: sqlite3.Connection, file: Path) -> None:
    """Switch to a write-ahead log, if the disk allows one. Other runs in the workspace follow by themselves."""
    with suppress(sqlite3.OperationalError):
        if _can_share_memory(file) and db.execute("PRAGMA journal_mode = WAL").fetchall() == [("wal",)]:
            # From its first read on, this connection keeps any other from ending the log.
            db.execute("PRAGMA user_version").fetchall()
            if _has_log(db):
                db.execute("PRAGMA synchronous = NORMAL")


def end_log(db: sqlite3.Connection) -> None:
    """Move any log into the database, and remove it. It raises if another connection has the log open."""
    db.execute("PRAGMA user_version").fetchall()  # Only a read shows that another run has started a log.
    if _has_log(db):
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA journal_mode = DELETE").fetchall()


def leave_log(db: sqlite3.Connection) -> None:
    """End the log before closing, unless another run still uses it. The last one to close does so then."""
    with suppress(sqlite3.Error):
        db.execute("PRAGMA busy_timeout = 0")
        end_log(db)


def _has_log(db: sqlite3.Connection) -> bool:
    return db.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def _can_share_memory(file: Path) -> bool:
    """Try a log on an empty database. On some shared folders, one that has been switched can no longer be opened."""
    trial = file.with_name(f"{file.name}-{uuid.uuid4().hex}")
    try:
        with closing(sqlite3.connect(trial, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("CREATE TABLE trial (id)")
            return _has_log(db)
    finally:
        for path in file.parent.glob(f"{trial.name}*"):
            with suppress(OSError):
                path.unlink()
