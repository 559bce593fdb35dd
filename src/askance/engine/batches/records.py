"""The workspace's note of each batch, from before it is sent until nothing of it is left at the provider."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import filelock

from askance.core.errors import StorageError
from askance.core.hashing import hash_json
from askance.core.records import Identity
from askance.files.writing import ADVICE, write_file
from askance.store.locks import RUN_LOCKS

FOLDER = "batches"


@dataclass(kw_only=True)
class Record:
    """One batch. It holds no name, prompt or image's hash, so an erasure leaves nothing of a subject in it."""

    name: str = field(default_factory=lambda: f"askance-{uuid.uuid4().hex}")
    """Ours. Gemini takes at most 40 characters."""
    sent: float = field(default_factory=time.time)
    requests: list[str] = field(default_factory=list)
    """A hash for each request, in order. It is empty once the request's result has been stored."""
    batch: str = ""
    """The provider's id. Without it, the batch may or may not have arrived."""

    def request_id(self, place: int) -> str:
        """Give the id under which a request is sent."""
        return f"{self.name}-{place}"


class Records:
    """The batches of one model, asked in one way. Each is a JSON file."""

    def __init__(self, home: Path, identity: Identity) -> None:
        self._folder, self._key = home / FOLDER, hash_json(dict(identity))[:16]
        self._lock = filelock.FileLock(home / RUN_LOCKS / f"{FOLDER}-{self._key}")

    def exist(self) -> bool:
        """Tell whether there are any."""
        return bool(self._files())

    def read(self) -> list[Record]:
        """List them, the oldest first."""
        records = []
        for path in self._files():
            try:
                records.append(Record(**json.loads(path.read_bytes())))
            except (OSError, ValueError, TypeError) as error:
                raise StorageError(
                    f"{path}, the note of a batch, cannot be read ({error}). Delete it to ask its calls again."
                ) from error
        return sorted(records, key=lambda record: record.sent)

    def save(self, record: Record) -> None:
        """Write a record to the disk."""
        write_file(self.path(record), json.dumps(asdict(record)).encode())

    def remove(self, record: Record) -> None:
        """Forget a batch."""
        self.path(record).unlink(missing_ok=True)

    def path(self, record: Record) -> Path:
        """Give a record's file."""
        return self._folder / f"{self._key}-{record.name}.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from sending or collecting this model's batches, so that two never send the same request."""
        with ExitStack() as held:
            try:
                held.enter_context(self._lock)
            except OSError as error:
                raise StorageError(f"{self._lock.lock_file} could not be locked: {error.strerror}. {ADVICE}") from error
            yield

    def _files(self) -> list[Path]:
        return list(self._folder.glob(f"{self._key}-*.json"))
