"""Writing files so that a crash or a full disk leaves the old content or the new, never a part."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from askance.core.errors import InputError, StorageError

ADVICE = "Finished work is kept. Mend the cause, such as a full disk, and run the same command to resume."


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"{path} could not be written: {error.strerror or error}. {ADVICE}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_file(path: Path, data: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(data)


def make_folder(path: Path, purpose: str) -> None:
    """Finds out at the start of a run, not at its end, that a folder cannot be used."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{path} cannot be the {purpose}: a file is in the way.") from error
    except PermissionError as error:
        raise InputError(f"{path} cannot be the {purpose}: {error.strerror}.") from error
    except OSError as error:
        raise StorageError(f"{path} cannot be the {purpose}: {error.strerror}. {ADVICE}") from error
