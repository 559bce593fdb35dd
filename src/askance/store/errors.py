"""Reports the faults of a database in the user's words."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from askance.core.errors import StorageError
from askance.core.text import format_error
from askance.files.writing import ADVICE


@contextmanager
def database_errors(file: Path) -> Iterator[None]:
    """Report a fault of SQLite by its cause, with advice."""
    try:
        yield
    except sqlite3.OperationalError as error:
        advice = "Make it writable, or choose another workspace." if "readonly" in str(error) else ADVICE
        raise StorageError(f"{file} could not be used: {error}. {advice}") from error
    except sqlite3.DatabaseError as error:
        raise StorageError(f"{file} is damaged: {error}. Move it, or choose another workspace.") from error


@contextmanager
def reading_rows(file: Path) -> Iterator[None]:
    """Do as `database_errors`, and also report a stored row that cannot be decoded."""
    try:
        with database_errors(file):
            yield
    except (ValueError, TypeError) as error:
        cause = f"a stored row cannot be read ({format_error(error)})"
        raise StorageError(f"{file} is damaged: {cause}. Restore it, or choose another workspace.") from error
