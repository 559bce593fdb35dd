"""The database of answers and pictures. Every write is whole or absent, and is on the disk before the run goes on."""

import json
import logging
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, astuple
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic_core import from_json

from askance.core.errors import StorageError
from askance.core.hashing import hash_json
from askance.core.records import Answer, Identity, ImageOutcome, ImageRequest, Outcome, Prompt, StoredImageResult
from askance.files.images import LOADER_VERSION
from askance.files.writing import make_folder
from askance.stats.arrays import Floats
from askance.store import blocks, checksums
from askance.store.checksums import (
    ANALYSIS_CHECKSUM,
    ANSWER_CHECKSUM,
    ANSWER_TEXTS,
    BLOCK_CHECKSUM,
    BLOCK_TEXTS,
    FINDING_CHECKSUM,
    checksum_of,
)
from askance.store.code import code_hash
from askance.store.errors import database_errors, reading_rows
from askance.store.images import ImageStore
from askance.store.locks import LOCK_FILE, protect_workspace, shared_lock
from askance.store.migrations import migrate_workspace, stored_format
from askance.store.usage import Kind, UsageLog, joined

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 120
VIEWINGS_AT_ONCE = 256
OPEN_VIEWINGS = 64
"""Once this many others have had a loose answer since a viewing's last, it is taken to be done, and is packed."""
MAX_ANALYSES = 100
SLOW_MIGRATION_BYTES = 100_000_000
REMEMBERED_PROMPTS = 4096
REPORTS: Identity = {"provider": "reports"}
IS_FRESH = "coalesce(stored BETWEEN :since AND :now, 0)"
"""Whether a row was stored during this run. Another machine's clock may have put an earlier one in the future."""
SAVE_ANSWER = f"""
    INSERT INTO answers VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8,
        {checksum_of("?3 || ?5 || ?7 || ?6 || ?4", "?1", "?2")})
    ON CONFLICT (viewing, prompt) DO UPDATE SET outcome = excluded.outcome, probabilities = excluded.probabilities,
        readout = excluded.readout, text = excluded.text, note = excluded.note, stored = excluded.stored,
        checksum = excluded.checksum
    WHERE outcome = 'failed' OR checksum IS NOT {ANSWER_CHECKSUM}"""
SAVE_FINDING = f"""
    INSERT INTO findings VALUES (?1, ?2, ?3, {checksum_of("?1 || ?2 || ?3")})
    ON CONFLICT (provider, topic) DO UPDATE SET value = excluded.value, checksum = excluded.checksum
    WHERE checksum IS NOT {FINDING_CHECKSUM}"""


class AnswerGroup(NamedTuple):
    """Answers that differ only in their prompts and their numbers."""

    outcome: Outcome
    readout: str
    note: str
    text: str
    """Empty for those that were answered."""
    prompts: Sequence[int]
    probabilities: Sequence[Sequence[float]] | Floats
    """For each prompt."""


class Tally(NamedTuple):
    """The replies that a run has used."""

    fresh: int
    earlier: int
    failed: int
    first: float | None
    """When the first was stored, in Unix time. None if the time of any is unknown."""
    last: float | None


class Workspace:
    """The answers, pictures and measurements that have been paid for, each stored under all that it depends on."""

    def __init__(self, root: Path, read_only: bool = False) -> None:
        """Without `read_only`, make the workspace if need be, and find out now if it cannot be written."""
        if not read_only:
            make_folder(root, "workspace")
            protect_workspace(root)
        self.usage = UsageLog()
        self.root, self.images = root, ImageStore(root / "images", self.usage.note_image)
        self._file = root / "askance.sqlite"
        self._prompt_ids: dict[str, int] = {}
        """By their keys. An audit asks the same prompts about image after image."""
        self._loose: dict[int, tuple[float, int]] = {}
        """For each viewing that this run has given loose probabilities, when the first came, and how many have."""
        self._migrated, self._holds_commit = False, False
        with ExitStack() as opened:
            # A folder that cannot be written may have no lock file, and cannot be pruned either.
            with suppress(*([StorageError] if read_only else [])), database_errors(root / LOCK_FILE):
                opened.enter_context(self._lock())
            with self.reading():
                # The default journal, unlike WAL, needs no shared memory and can be read on a full disk.
                self._db = sqlite3.connect(self._file, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
                opened.enter_context(closing(self._db))
                checksums.add_functions(self._db, self._file)
                # Every format holds its loose answers in the same tables, so reading needs no migration.
                self._format_read = stored_format(self._db, str(self._file)) if read_only else 0
            if not self._format_read:
                self.save_usage()
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the database, and give up the lock."""
        self._opened.close()

    def save_usage(self) -> None:
        """Store what the run has used since its last write. Every other write does so too."""
        with self._writing():
            pass

    @contextmanager
    def together(self) -> Iterator[None]:
        """Have the writes in here wait for the disk only once, at the end. Those before an error are kept."""
        was_held, self._holds_commit = self._holds_commit, True
        try:
            yield
        finally:
            self._holds_commit = was_held
            if self._db.in_transaction and not was_held:
                self._commit()

    def answers(self, judge: Identity, images: Sequence[str], prompts: Sequence[Prompt]) -> list[Answer | None]:
        """Give the stored answer to each prompt, or None where it has not been asked."""
        stored: dict[int | None, tuple[Any, ...]] = {}
        with self.reading():
            # One statement reads both tables, since another run may move answers from one to the other.
            rows = self._db.execute(
                f"""SELECT prompt, outcome, probabilities, readout, text, note
                    FROM viewings JOIN answers ON viewing = viewings.id
                    WHERE judge = ?1 AND images = ?2 AND {self._is_intact(ANSWER_CHECKSUM)}
                    UNION ALL SELECT prompts, NULL, numbers, readout, text, note
                    FROM viewings JOIN {self._blocks} ON viewing = viewings.id
                    WHERE judge = ?1 AND images = ?2 AND (checksum = {BLOCK_CHECKSUM} OR note_damage())""",
                self._viewing(judge, images),
            )
            for asked, outcome, numbers, *said in rows.fetchall():
                if outcome is not None:
                    stored[asked] = (outcome, json.loads(numbers), *said)
                    continue
                (unpacked,) = blocks.decode_blocks([(asked, numbers)])
                for prompt, probabilities in zip(blocks.decode_prompts(asked), unpacked.tolist(), strict=True):
                    stored[prompt] = (Outcome.ANSWERED, probabilities, *said)
            if not stored:
                return [None] * len(prompts)
            return [_answer(*stored[prompt]) if prompt in stored else None for prompt in self.prompt_ids(prompts)]

    def answer_groups(
        self, judge: Identity, viewings: Sequence[Sequence[str]], numbers: bool = True
    ) -> Iterator[list[AnswerGroup]]:
        """Yield every stored answer about each of these lists of images, with no object for each answer.

        Without `numbers`, the probabilities of blocks are left empty, which is quicker.
        """
        key = _provider_key(judge)
        for start in range(0, len(viewings), VIEWINGS_AT_ONCE):
            shown = [" ".join(images) for images in viewings[start : start + VIEWINGS_AT_ONCE]]
            self.usage.note(Kind.VIEWING, (joined(key, images) for images in shown))
            with self.reading():
                groups = self._answer_groups(key, shown, numbers)
            yield from groups

    def _answer_groups(self, judge: str, shown: Sequence[str], numbers: bool) -> list[list[AnswerGroup]]:
        wanted = "json_each(?2) AS shown CROSS JOIN viewings ON judge = ?1 AND images = shown.value"
        rows = self._db.execute(
            f"""SELECT shown.key, outcome, readout, note, iif(outcome = 'answered', '', text),
                    json_group_array(prompt), group_concat(probabilities)
                FROM {wanted} CROSS JOIN answers ON viewing = viewings.id
                WHERE {self._is_intact(ANSWER_CHECKSUM)} GROUP BY 1, 2, 3, 4, 5
                UNION ALL SELECT shown.key, NULL, readout, note, '', prompts, numbers
                FROM {wanted} CROSS JOIN {self._blocks} ON viewing = viewings.id
                WHERE checksum = {BLOCK_CHECKSUM} OR note_damage()""",
            (judge, json.dumps(shown)),
        ).fetchall()
        unpacked = iter(blocks.decode_blocks([row[5:] for row in rows if row[1] is None and numbers]))
        groups: list[list[AnswerGroup]] = [[] for _ in shown]
        for place, outcome, readout, note, text, prompts, listed in rows:
            if outcome is None:
                own = blocks.decode_prompts(prompts)
                groups[place].append(AnswerGroup(Outcome.ANSWERED, readout, note, text, own, next(unpacked, ())))
            else:
                groups[place].append(_loose_group(outcome, readout, note, text, prompts, listed))
        return groups

    def prompt_ids(self, prompts: Sequence[Prompt]) -> list[int | None]:
        """Give each prompt's id in the database, or None for one that was never answered."""
        keys = self._prompt_keys(prompts)
        if None not in (ids := list(map(self._prompt_ids.get, keys))):
            return ids
        with self.reading():
            query = "SELECT key, id FROM prompts WHERE key IN (SELECT value FROM json_each(?))"
            found = dict(self._db.execute(query, (json.dumps(keys),)))
        if len(self._prompt_ids) > REMEMBERED_PROMPTS:
            self._prompt_ids.clear()
        if not self._db.in_transaction:  # Otherwise a new prompt may yet be rolled back.
            self._prompt_ids.update(found)
        return list(map(found.get, keys))

    def save_answers(self, judge: Identity, images: Sequence[str], answers: Mapping[Prompt, Answer]) -> None:
        """Store answers. Only a failed or damaged one is replaced, so two runs that race end up with the same ones."""
        self.save_viewings(judge, {tuple(images): answers})

    def save_viewings(self, judge: Identity, viewings: Mapping[tuple[str, ...], Mapping[Prompt, Answer]]) -> None:
        """Store the answers about many images in one transaction."""
        key = _provider_key(judge)
        prompts = [prompt for answers in viewings.values() for prompt in answers]
        with self._writing():
            ids: list[Any] = self.prompt_ids(prompts)
            if None in ids:
                rows = map(_prompt_record, dict.fromkeys(prompts))
                self._db.executemany("INSERT OR IGNORE INTO prompts (key, body) VALUES (?, ?)", rows)
                ids = self.prompt_ids(prompts)
            now, remaining = time.time(), iter(ids)
            for images, answers in viewings.items():
                viewing, is_new = self._add_viewing(judge, key, images)
                by_prompt = {next(remaining): answer for answer in answers.values()}
                self._save_viewing(viewing, is_new, by_prompt, now)
            while len(self._loose) > OPEN_VIEWINGS:
                first, count = self._loose.pop(viewing := next(iter(self._loose)))
                if count >= blocks.FEWEST:  # A block has one time, so it must not mix this run with earlier ones.
                    blocks.pack(self._db, viewing, (first, now))

    def _save_viewing(self, viewing: int, is_new: bool, answers: Mapping[int, Answer], now: float) -> None:
        """Store answers by the ids of their prompts. Many that are alike go straight into a block."""
        packed = set() if is_new else blocks.packed_prompts(self._db, viewing)
        loose = {prompt: answer for prompt, answer in answers.items() if prompt not in packed}
        if is_new and len(loose) >= blocks.FEWEST:
            alike = defaultdict(list)
            for prompt, answer in loose.items():
                alike[answer.readout, answer.note, answer.text, len(answer.probabilities)].append(prompt)
            for (readout, note, text, labels), prompts in alike.items():
                if labels and len(prompts) >= blocks.FEWEST:
                    numbers = np.array([loose.pop(prompt).probabilities for prompt in prompts])
                    shared = blocks.Shared(readout, note, text)
                    blocks.save_block(self._db, viewing, shared, prompts, numbers, (now, now))
        rows = [
            (viewing, prompt, a.outcome.value, json.dumps(a.probabilities), a.readout, a.text, a.note, now)
            for prompt, a in loose.items()
        ]
        self._db.executemany(SAVE_ANSWER, rows)
        if added := sum(bool(answer.probabilities) for answer in loose.values()):
            first, count = self._loose.pop(viewing, (now, 0))
            self._loose[viewing] = first, count + added

    def picture(self, provider: Identity, request: ImageRequest) -> StoredImageResult | None:
        """Give what became of a request for a picture: None if it was never made, or if its file has been lost."""
        key = (_provider_key(provider), *astuple(request))
        self.usage.note(Kind.PICTURE, [joined(*key)])
        with self.reading():
            rows = self._db.execute(
                """SELECT outcome, image, reason, job FROM pictures
                   WHERE provider = ? AND source = ? AND text = ? AND seed = ?""",
                key,
            )
            results = [StoredImageResult(outcome and ImageOutcome(outcome), *rest) for outcome, *rest in rows]
        return next((result for result in results if not result.image or self.images.has(result.image)), None)

    def save_picture(self, provider: Identity, request: ImageRequest, result: StoredImageResult) -> None:
        """Store what became of a request. A finished picture is never replaced, so racing runs share one."""
        with self._writing():
            if not ((stored := self.picture(provider, request)) and stored.settled):
                row = (self._register(provider), *astuple(request), *astuple(result), time.time())
                self._db.execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def has_earlier(self, identity: Identity, since: float, about: Sequence[str] | ImageRequest | None = None) -> bool:
        """Tell whether a reply was stored before `since`: any, one about these images, or the picture of a request."""
        key, earlier = _provider_key(identity), f"outcome != 'failed' AND NOT {IS_FRESH}"
        answers = f"""SELECT 1 FROM viewings WHERE judge = :key AND (
            EXISTS (SELECT 1 FROM {self._blocks} WHERE viewing = viewings.id AND NOT {IS_FRESH})
            OR EXISTS (SELECT 1 FROM answers WHERE viewing = viewings.id AND {earlier}))"""
        pictures = f"SELECT 1 FROM pictures WHERE provider = :key AND source = '' AND {earlier}"
        values: dict[str, object] = {"key": key, "since": since, "now": time.time()}
        if about is None:
            queries = [answers, pictures]
        elif isinstance(about, ImageRequest):
            queries, values = [f"{pictures} AND text = :text AND seed = :seed"], values | asdict(about)
        else:
            queries, values = [f"{answers} AND images = :images"], values | {"images": " ".join(about)}
        with self.reading():
            return any(self._db.execute(f"{query} LIMIT 1", values).fetchall() for query in queries)

    def tally(self, identities: Iterable[Identity], since: float) -> Tally:
        """Count the answers and the generated pictures of these identities that the run has used."""
        keys = tuple(map(_provider_key, identities))
        viewings = [used.split("\n", 1) for used in self.usage.seen(Kind.VIEWING) if used.startswith(keys)]
        pictures = [used for used in self.usage.seen(Kind.PICTURE) if used.startswith(keys)]
        lists = {"keys": keys, "viewings": viewings, "pictures": pictures, "prompts": self.usage.seen(Kind.PROMPT)}
        values = {name: json.dumps(used) for name, used in lists.items()} | {"since": since, "now": time.time()}
        used_viewings = """json_each(:viewings) AS used CROSS JOIN viewings
            ON judge = json_extract(used.value, '$[0]') AND images = json_extract(used.value, '$[1]')"""
        used_prompts = "SELECT id FROM prompts WHERE key IN (SELECT value FROM json_each(:prompts))"
        with self.reading():
            # The plus keeps SQLite from looking up every prompt for every viewing.
            rows = self._db.execute(
                f"""SELECT NULL, total(NOT failed AND {IS_FRESH}), total(NOT failed AND NOT {IS_FRESH}), total(failed),
                        min(iif(failed, NULL, coalesce(stored, 0))), max(iif(failed, NULL, stored))
                    FROM (SELECT outcome = 'failed' AS failed, stored
                        FROM {used_viewings} CROSS JOIN answers ON viewing = viewings.id
                        WHERE +prompt IN ({used_prompts})
                        UNION ALL SELECT outcome IS NULL OR outcome = 'failed', stored FROM pictures
                        WHERE provider IN (SELECT value FROM json_each(:keys)) AND source = ''
                            AND provider || char(10, 10) || text || char(10) || seed
                                IN (SELECT value FROM json_each(:pictures)))
                    UNION ALL SELECT prompts, total({IS_FRESH}), total(NOT {IS_FRESH}), 0,
                        min(coalesce(stored, 0)), max(last)
                    FROM {used_viewings} CROSS JOIN {self._blocks} ON viewing = viewings.id
                    WHERE checksum = {BLOCK_CHECKSUM} GROUP BY prompts""",
                values,
            ).fetchall()
            prompts = {prompt for (prompt,) in self._db.execute(used_prompts, values)}
        counts, firsts, lasts = np.zeros(3), [], []
        for ranges, *own, first, last in rows:
            # A block counts once for each of its prompts that the run has used.
            if times := 1 if ranges is None else len(prompts.intersection(blocks.decode_prompts(ranges))):
                counts += np.multiply(own, times)
                firsts += [] if first is None else [first]
                lasts += [] if last is None else [last]
        fresh, earlier, failed = map(int, counts)
        return Tally(fresh, earlier, failed, min(firsts, default=0) or None, max(lasts, default=None))

    def copy_answers(self, source: Identity, target: Identity, since: float) -> None:
        """Copy the answers that were stored since a time to another identity, which has none yet."""
        with self._writing():
            values = {"key": _provider_key(source), "since": since, "now": time.time()}
            query = f"""SELECT id, images FROM viewings WHERE judge = :key AND (
                EXISTS (SELECT 1 FROM answers WHERE viewing = viewings.id AND {IS_FRESH})
                OR EXISTS (SELECT 1 FROM blocks WHERE viewing = viewings.id AND {IS_FRESH}))"""
            for old, images in self._db.execute(query, values).fetchall():
                new, is_new = self._add_viewing(target, _provider_key(target), images.split(" "))
                if not is_new:  # Another run has got there first. What it has not asked is still to be asked.
                    continue
                self._db.execute(
                    f"""INSERT INTO answers SELECT :new, prompt, outcome, probabilities, readout, text, note, stored,
                            {checksum_of(ANSWER_TEXTS, ":new", "prompt")}
                        FROM answers WHERE viewing = :old AND {IS_FRESH} AND {self._is_intact(ANSWER_CHECKSUM)}""",
                    values | {"old": old, "new": new},
                )
                self._db.execute(
                    f"""INSERT INTO blocks (viewing, stored, last, checksum, readout, note, text, prompts, numbers)
                        SELECT :new, stored, last, {checksum_of(BLOCK_TEXTS, ":new")}, readout, note, text, prompts,
                            numbers
                        FROM blocks WHERE viewing = :old AND {IS_FRESH} AND {self._is_intact(BLOCK_CHECKSUM)}""",
                    values | {"old": old, "new": new},
                )

    def collections(self, system: Identity, run: str) -> tuple[int | None, int | None]:
        """Give the number of a system's latest collection, and of the one that a run with this key left unfinished."""
        with self.reading():
            latest, unfinished = self._db.execute(
                """SELECT (SELECT latest FROM collections WHERE system = :system),
                       (SELECT collection FROM unfinished WHERE run = :run AND system = :system)""",
                {"system": _provider_key(system), "run": run},
            ).fetchone()
        return latest, unfinished

    def start_collection(self, system: Identity, run: str, number: int | None) -> int:
        """Record that a run is filling a collection, or without a `number` a new one. Give its number."""
        key = _provider_key(system)
        with self._writing():
            if number is None:
                number = (self.collections(system, run)[0] or 1) + 1
                self._db.execute("INSERT OR REPLACE INTO collections VALUES (?, ?)", (key, number))
            self._db.execute("INSERT OR REPLACE INTO unfinished VALUES (?, ?, ?)", (run, key, number))
        return number

    def abandon_collection(self, system: Identity, number: int) -> None:
        """Let no run resume this collection, or an older one, since the system has changed."""
        with self._writing():
            query = "DELETE FROM unfinished WHERE system = ? AND collection <= ?"
            self._db.execute(query, (_provider_key(system), number))

    def finish_run(self, run: str) -> None:
        """Record that the run with this key has left nothing to resume."""
        with self._writing():
            self._db.execute("DELETE FROM unfinished WHERE run = ?", (run,))

    def cached_value(self, provider: Identity, key: str) -> Any:
        """Give what was measured by a provider or learned about it, or None."""
        return self.cached_values(provider, [key]).get(key)

    def cached_values(self, provider: Identity, keys: Sequence[str]) -> dict[str, Any]:
        """Give the values that are stored for any of these keys."""
        provider_key = self._finder(provider, keys)
        with self.reading():
            rows = self._db.execute(
                f"""SELECT topic, value FROM findings WHERE provider = ?
                    AND topic IN (SELECT value FROM json_each(?)) AND {self._is_intact(FINDING_CHECKSUM)}""",
                (provider_key, json.dumps(keys)),
            )
            return {key: json.loads(value) for key, value in rows}

    def cache_values(self, provider: Identity, values: Mapping[str, object]) -> None:
        """Store JSON values by their keys. One that is stored already stays, unless it is damaged."""
        with self._writing():
            self._register(provider)
            provider_key = self._finder(provider, values)
            rows = [(provider_key, key, json.dumps(value)) for key, value in values.items()]
            self._db.executemany(SAVE_FINDING, rows)

    def checksums(self, judge: Identity) -> list[int | None]:
        """Sum the checksums of a judge's loose answers, and of its blocks. Any change to those shows in the sums."""
        if not self._has_blocks:
            return []
        with self.reading():
            query = "SELECT sum(checksum) FROM viewings JOIN {} ON viewing = viewings.id WHERE judge = ?1"
            rows = self._db.execute(
                " UNION ALL ".join(map(query.format, ("answers", "blocks"))), [_provider_key(judge)]
            )
            return [total for (total,) in rows.fetchall()]

    def analysis(self, inputs: object) -> bytes | None:
        """Give what this same code has worked out from these inputs, which are JSON, if it is kept and intact."""
        if not self._has_blocks:  # They came with the same format.
            return None
        with self.reading():
            query = f"SELECT content FROM analyses WHERE key = ? AND checksum = {ANALYSIS_CHECKSUM}"
            rows = self._db.execute(query, [hash_json([code_hash(), inputs])]).fetchall()
        return rows[0][0] if rows else None

    def keep_analysis(self, inputs: object, content: bytes) -> None:
        """Keep what was worked out, if there is room. The oldest give way, and any removal takes them all."""
        with suppress(StorageError), self._writing():
            self._db.execute(
                f"INSERT OR REPLACE INTO analyses (key, content, checksum) VALUES (?1, ?2, {checksum_of('?1 || ?2')})",
                (hash_json([code_hash(), inputs]), content),
            )
            self._db.execute(f"DELETE FROM analyses WHERE id <= (SELECT max(id) FROM analyses) - {MAX_ANALYSES}")

    def note_report(self, folder: Path) -> None:
        """Remember an output folder, so that the app can list it."""
        self.cache_values(REPORTS, {json.dumps(str(folder.resolve())): True})

    def reports(self) -> list[Path]:
        """List every output folder that was noted."""
        with self.reading():
            rows = self._db.execute("SELECT topic FROM findings WHERE provider = ?", (_provider_key(REPORTS),))
            return [Path(json.loads(key)) for (key,) in rows]

    def _lock(self) -> AbstractContextManager[None]:
        return shared_lock(self.root)

    @property
    def _has_blocks(self) -> bool:
        """Whether the format has them. Another run may migrate a workspace that this one only reads."""
        if self._migrated:
            return True
        with self.reading():
            return bool(self._db.execute("PRAGMA user_version").fetchone()[0] >= blocks.FIRST_FORMAT)

    @property
    def _blocks(self) -> str:
        """The SQL for the table of blocks. An older workspace that is only read gets an empty one."""
        if self._has_blocks:
            return "blocks"
        columns = ("viewing", "stored", "last", "checksum", "readout", "note", "text", "prompts", "numbers")
        return f"(SELECT {', '.join(f'NULL AS {name}' for name in columns)} LIMIT 0)"

    def _is_intact(self, checksum: str) -> str:
        """Give the SQL condition that a row is as it was written. An older workspace that is only read cannot tell."""
        if self._migrated or self._format_read >= checksums.FIRST_FORMAT:
            return f"(checksum = {checksum} OR note_damage())"
        return "1"

    def _viewing(self, judge: Identity, images: Sequence[str]) -> tuple[str, str]:
        """Give the columns that identify a viewing, and note its use."""
        viewing = (_provider_key(judge), " ".join(images))
        self.usage.note(Kind.VIEWING, [joined(*viewing)])
        return viewing

    def _add_viewing(self, judge: Identity, key: str, images: Sequence[str]) -> tuple[int, bool]:
        """Store a viewing by the judge that has this key, unless it is there. Give its id, and whether it is new."""
        viewing = (key, " ".join(images))
        self.usage.note(Kind.VIEWING, [joined(*viewing)])
        if found := self._db.execute("SELECT id FROM viewings WHERE judge = ? AND images = ?", viewing).fetchall():
            return found[0][0], False
        self._register(judge)
        return self._db.execute("INSERT INTO viewings (judge, images) VALUES (?, ?)", viewing).lastrowid or 0, True

    def _prompt_keys(self, prompts: Sequence[Prompt]) -> list[str]:
        """Give the keys of prompts, and note their use."""
        keys = [_prompt_record(prompt)[0] for prompt in prompts]
        self.usage.note(Kind.PROMPT, keys)
        return keys

    def _finder(self, provider: Identity, topics: Iterable[str]) -> str:
        """Give a provider's key, and note the use of these findings of it."""
        key = _provider_key(provider)
        self.usage.note(Kind.FINDING, (joined(key, topic) for topic in topics))
        return key

    def _register(self, identity: Identity) -> str:
        key = _provider_key(identity)
        self._db.execute("INSERT OR IGNORE INTO providers VALUES (?, ?)", (key, json.dumps(dict(identity))))
        return key

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Make a write whole or not at all, and commit it unless it is one of several that go `together`."""
        with database_errors(self._file), self.together():
            if not self._migrated:
                self._migrate()
            if not self._db.in_transaction:
                self._db.execute("BEGIN IMMEDIATE")
            self._db.execute("SAVEPOINT writing")
            try:
                yield
            except BaseException:
                if self._db.in_transaction:  # After some faults, SQLite has already undone everything.
                    self._db.execute("ROLLBACK TO writing")
                raise
            self._db.execute("RELEASE writing")

    def _commit(self) -> None:
        with database_errors(self._file), self._db:
            written = self.usage.write(self._db)
        self.usage.committed(written)

    def _migrate(self) -> None:
        """Bring the database to the current format, and give back the room that blocks save."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            had_blocks = self._has_blocks
            if not had_blocks and self._file.stat().st_size > SLOW_MIGRATION_BYTES:
                log.warning("Upgrading %s. This happens once, and takes about a minute for each GB.", self._file)
            migrate_workspace(self._db, self._file, self.images)
        self._migrated = True
        if not had_blocks and self._db.execute("SELECT 1 FROM blocks LIMIT 1").fetchall():
            with suppress(sqlite3.OperationalError):  # On a full disk, later answers use the freed room instead.
                self._db.execute("VACUUM")

    def reading(self) -> AbstractContextManager[None]:
        """Report a fault of the database, or a row that cannot be decoded, by its cause."""
        return reading_rows(self._file)


def _answer(outcome: Outcome, probabilities: tuple[float, ...], readout: str, text: str, note: str) -> Answer:
    return Answer(outcome=outcome, probabilities=probabilities, readout=readout, text=text, note=note)


def _loose_group(outcome: str, readout: str, note: str, text: str, prompts: str, numbers: str) -> AnswerGroup:
    group = AnswerGroup(Outcome(outcome), readout, note, text, from_json(prompts), from_json(f"[{numbers}]"))
    if len(group.probabilities) != len(group.prompts):
        raise ValueError("an answer does not hold one list of probabilities")
    return group


def _provider_key(identity: Identity) -> str:
    return hash_json([dict(identity), LOADER_VERSION])


@lru_cache(maxsize=REMEMBERED_PROMPTS)
def _prompt_record(prompt: Prompt) -> tuple[str, str]:
    """Give a prompt's key and JSON. Empty fields are left out, so a new field keeps old keys valid."""
    body = {name: value for name, value in asdict(prompt).items() if value}
    return hash_json(body), json.dumps(body)
