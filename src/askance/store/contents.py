"""Lists what a workspace holds, and removes parts of it so that their bytes are gone."""

import json
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from askance.core.errors import StorageError
from askance.files.writing import write_file
from askance.store import blocks
from askance.store.checksums import BLOCK_CHECKSUM
from askance.store.images import DIGEST
from askance.store.locks import RUN_LOCKS, exclusive_lock
from askance.store.migrations import stored_format
from askance.store.usage import EARLIER, Kind, SubjectKey, joined, use_id
from askance.store.workspace import Workspace

AMONG = "IN (SELECT value FROM json_each(?))"


class StoredRun(NamedTuple):
    """A run that used the workspace."""

    number: int
    command: str
    folder: Path | None
    used: float
    """When it last ran, in Unix time."""


class Row(NamedTuple):
    """A viewing, a picture or a finding, with the images that it is about."""

    kind: Kind
    key: tuple[str | int, ...]
    """The columns that identify it."""
    about: tuple[str, ...]
    """The images that went in. A viewing may instead have an alias, and a target's also has the hash of a row."""
    made: tuple[str, ...] = ()
    """The images that came out."""
    viewing: int = 0

    @property
    def use(self) -> int:
        return use_id(self.kind, joined(*self.key))


@dataclass
class Removal:
    """What is to be removed. Prompts go when no answer to them is left."""

    rows: list[Row] = field(default_factory=list)
    answers: dict[int, set[int]] = field(default_factory=dict)
    """For viewings that stay, the prompts whose answers go."""
    images: dict[str, Path | None] = field(default_factory=dict)
    """By their hash, each with its file if it has one."""
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    """They go with all that they hold."""
    rewritten: dict[Path, bytes] = field(default_factory=dict)
    """Files that stay, each with its new content."""
    runs: list[int] = field(default_factory=list)
    subjects: list[tuple[int, str]] = field(default_factory=list)
    """Each run and name to forget."""

    @property
    def viewings(self) -> list[int]:
        return [row.viewing for row in self.rows if row.kind is Kind.VIEWING]


class Contents(Workspace):
    """A workspace as a whole. Unless it is `read_only`, nothing else can use the workspace while this is open."""

    def __init__(self, root: Path, read_only: bool) -> None:
        self._read_only = read_only
        super().__init__(root, read_only)

    def count(self, table: str) -> int:
        """Count the rows of one of our tables. Answers in blocks count too."""
        rows = int(next(self._select(f"SELECT count(*) FROM {table}"))[0])
        return rows + (sum(len(prompts) for _, prompts in self._packed()) if table == "answers" else 0)

    def runs(self) -> list[StoredRun]:
        """List the runs in the order in which they began."""
        with self.reading():
            if stored_format(self._db, str(self._file)) == 1:
                return [StoredRun(1, EARLIER, None, self._file.stat().st_mtime)]
            runs = []
            for number, command, folder, used in self._db.execute("SELECT id, command, folder, used FROM runs"):
                path = json.loads(folder)
                runs.append(StoredRun(number, command, Path(path) if path else None, used))
        return sorted(runs)

    def users(self) -> dict[int, int]:
        """Give, for each `use_id`, the runs that use it, as a number with the bit of each run set."""
        users: dict[int, int] = defaultdict(int)
        for run, use in self._select("SELECT run, id FROM uses"):
            users[use] |= 1 << run
        return dict(users)

    def subjects(self) -> dict[int, list[SubjectKey]]:
        """Give what each run recorded of its subjects."""
        subjects = defaultdict(list)
        with self.reading():
            for run, name, kind, key in self._db.execute("SELECT run, name, kind, key FROM subjects"):
                subjects[run].append(SubjectKey(json.loads(name), Kind(kind), key))
        return dict(subjects)

    def rows(self) -> list[Row]:
        """List every viewing, picture and finding."""
        rows = []
        for number, judge, images in self._select("SELECT id, judge, images FROM viewings"):
            about = images.split() if DIGEST.search(images) else dict.fromkeys([images, *images.split()])
            rows.append(Row(Kind.VIEWING, (judge, images), tuple(about), viewing=number))
        for *key, image in self._select("SELECT provider, source, text, seed, image FROM pictures"):
            rows.append(Row(Kind.PICTURE, tuple(key), tuple(key[1].split()), tuple(image.split())))
        # A finding is about the hashes in its topic, so a new kind of measurement needs no code here.
        for provider, topic, value in self._select("SELECT provider, topic, value FROM findings"):
            about, made = tuple(DIGEST.findall(topic)), tuple(DIGEST.findall(value))
            rows.append(Row(Kind.FINDING, (provider, topic), about, made))
        return rows

    def prompts(self) -> Iterator[tuple[int, str, dict[str, Any]]]:
        """Yield each prompt's id, key and fields."""
        with self.reading():
            for number, key, body in self._db.execute("SELECT id, key, body FROM prompts"):
                yield number, key, json.loads(body)

    def answered(self, viewing: int) -> set[int]:
        """Give the prompts that a viewing has answers to."""
        loose = {prompt for (prompt,) in self._select("SELECT prompt FROM answers WHERE viewing = ?", viewing)}
        return loose.union(*(prompts for _, prompts in self._packed("viewing = ?", viewing)))

    def viewings_asked(self, prompts: Collection[int]) -> Iterator[tuple[int, int]]:
        """Yield the viewing and the prompt of every answer to these prompts."""
        wanted = set(prompts)
        yield from self._select(f"SELECT viewing, prompt FROM answers WHERE prompt {AMONG}", json.dumps(list(wanted)))
        for viewing, packed in self._packed():
            yield from ((viewing, prompt) for prompt in wanted.intersection(packed))

    def replies(self) -> Iterator[tuple[int, str]]:
        """Yield the viewing and the text of every reply in words."""
        return self._select("SELECT viewing, text FROM answers WHERE probabilities = '[]' AND text != ''")

    def count_answers(self, removal: Removal) -> int:
        """Count the answers that would go."""
        query = f"SELECT count(*) FROM answers WHERE viewing {AMONG}"
        (whole,) = next(self._select(query, json.dumps(removal.viewings)))
        whole += sum(len(prompts) for _, prompts in self._packed(f"viewing {AMONG}", json.dumps(removal.viewings)))
        return int(whole) + sum(map(len, removal.answers.values()))

    def unneeded_prompts(self, removal: Removal) -> dict[int, str]:
        """Give the id and the key of each prompt that would have no answer left."""
        others, touched = f"viewing NOT {AMONG}", json.dumps([*removal.viewings, *removal.answers])
        needed = {prompt for (prompt,) in self._select(f"SELECT DISTINCT prompt FROM answers WHERE {others}", touched)}
        for _, packed in self._packed(others, touched):
            needed.update(packed)
        for viewing, prompts in removal.answers.items():
            needed |= self.answered(viewing) - prompts
        return {number: key for number, key in self._select("SELECT id, key FROM prompts") if number not in needed}

    def remove(self, removal: Removal) -> None:
        """Remove the files and then the rows, so that after a crash the rows still say what is left to do."""
        try:
            for folder in filter(Path.exists, removal.folders):
                shutil.rmtree(folder)
            for path in filter(None, (*removal.files, *removal.images.values())):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"{error.filename} could not be removed: {error.strerror}. Try again.") from error
        for path, content in removal.rewritten.items():
            write_file(path, content)
        shutil.rmtree(self.root / RUN_LOCKS, ignore_errors=True)
        with self._writing():
            self._db.execute("PRAGMA secure_delete = ON")
            self._delete(removal)
        try:
            # Earlier writes left copies of rows in free pages, and in the free parts of pages.
            self._db.execute("VACUUM")
        except sqlite3.Error as error:
            raise StorageError(
                f"The rows were removed, but {self._file} could not be rewritten ({error}), so traces of them may be "
                "left in it. Make room for two copies of it, and run `askance workspace --compact`."
            ) from error

    def _delete(self, removal: Removal) -> None:
        db, prompts = self._db, self.unneeded_prompts(removal)
        uses = [row.use for row in removal.rows]
        uses += [use_id(Kind.IMAGE, digest) for digest in removal.images]
        uses += [use_id(Kind.PROMPT, key) for key in prompts.values()]
        for table, column, values in (
            ("answers", "viewing", removal.viewings),
            ("blocks", "viewing", removal.viewings),
            ("viewings", "id", removal.viewings),
            ("prompts", "id", list(prompts)),
            ("uses", "id", uses),
            ("uses", "run", removal.runs),
            ("subjects", "key", list(removal.images)),
            ("subjects", "run", removal.runs),
            ("runs", "id", removal.runs),
        ):
            db.execute(f"DELETE FROM {table} WHERE {column} {AMONG}", (json.dumps(values),))
        for viewing, some in removal.answers.items():
            blocks.remove_loose(db, viewing, some)
            blocks.remove_packed(db, viewing, some)
        # A figure about a small group says something of each of its members.
        db.execute("DELETE FROM analyses")
        # Nothing shows which prompts a damaged block is about.
        db.execute(f"DELETE FROM blocks WHERE checksum IS NOT {BLOCK_CHECKSUM}")
        self._prompt_ids.clear()
        pictures = (row.key for row in removal.rows if row.kind is Kind.PICTURE)
        db.executemany("DELETE FROM pictures WHERE provider = ? AND source = ? AND text = ? AND seed = ?", pictures)
        findings = (row.key for row in removal.rows if row.kind is Kind.FINDING)
        db.executemany("DELETE FROM findings WHERE provider = ? AND topic = ?", findings)
        subjects = ((run, json.dumps(name)) for run, name in removal.subjects)
        db.executemany("DELETE FROM subjects WHERE run = ? AND name = ?", subjects)
        db.execute(
            """DELETE FROM providers WHERE key NOT IN
               (SELECT judge FROM viewings UNION SELECT provider FROM pictures UNION SELECT provider FROM findings)"""
        )

    def _packed(self, condition: str = "1", *values: object) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yield the viewing and the prompts of each intact block that meets a condition."""
        query = f"SELECT viewing, prompts FROM {self._blocks} WHERE {condition} AND checksum = {BLOCK_CHECKSUM}"
        for viewing, ranges in self._select(query, *values):
            yield viewing, blocks.decode_prompts(ranges)

    def _select(self, query: str, *values: object) -> Iterator[Any]:
        with self.reading():
            yield from self._db.execute(query, values)

    def _lock(self) -> AbstractContextManager[None]:
        return super()._lock() if self._read_only else exclusive_lock(self.root)
