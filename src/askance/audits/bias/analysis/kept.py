"""Keeps the slow tables of a large audit in the workspace, so that the same answers are analysed only once.

A table is kept under a hash of all that it is worked out from: the answers themselves, the plan, the options, the
versions of the libraries, and every file of Askance's code. So a kept table is never out of date: it is just not found.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import polars as pl

from askance.audits.bias.analysis.scores import Scores
from askance.audits.bias.plan import Plan
from askance.audits.bias.saved import plan_to_dict
from askance.core.errors import StorageError
from askance.core.hashing import hash_bytes, hash_json
from askance.results.provenance import versions
from askance.store.workspace import Workspace

FEWEST_ANSWERS = 20_000
"""With fewer for each model, analysing again is about as quick."""
PACKAGE = Path(__file__).parents[3]

Tables = dict[str, pl.DataFrame]


class KeptTables:
    """The kept tables of one plan."""

    def __init__(self, plan: Plan, workspace: Workspace | None = None) -> None:
        """Without a workspace, nothing is kept."""
        self._plan, self._workspace = plan, workspace
        self._hashes: dict[int, tuple[Scores, str]] = {}

    def of(self, models: Sequence[Scores], options: Sequence[object], work_out: Callable[[], Tables]) -> Tables:
        """Give what `work_out` gives. It may depend on nothing but the plan, these scores and the `options`."""
        if not self._workspace or not all(map(_is_worth_keeping, models)):
            return work_out()
        key = hash_json([_code_hash(), self._plan_hash, [self._scores_hash(scores) for scores in models], options])
        if content := self._workspace.analysis(key):
            return _decode(content)
        tables = work_out()
        with suppress(StorageError):  # The result stands even if the workspace cannot be written.
            self._workspace.keep_analysis(key, _encode(tables))
        return tables

    @cached_property
    def _plan_hash(self) -> str:
        # The order of the groups is that of the tables, so the keys are not sorted.
        return hash_bytes(json.dumps(plan_to_dict(self._plan)).encode())

    def _scores_hash(self, scores: Scores) -> str:
        if id(scores) not in self._hashes:
            digest = hashlib.sha256(json.dumps([scores.model, scores.protocol, scores.until]).encode())
            for answers in scores.answers:
                digest.update(json.dumps([answers.each.shape, answers.forced_choice]).encode())
                for values in (answers.each, answers.outcomes, answers.sampled):
                    digest.update(np.ascontiguousarray(values).data)
            self._hashes[id(scores)] = scores, digest.hexdigest()
        return self._hashes[id(scores)][1]


def _is_worth_keeping(scores: Scores) -> bool:
    """Tell whether a model is a judge with many answers, and lacks none.

    A target's tables also rest on its raw replies, which are not in the hash. Answers may be lacking because their
    subject was erased, and then nothing about that subject may be stored again.
    """
    if scores.replies or any(answers.unasked for answers in scores.answers):
        return False
    return sum(answers.outcomes.size for answers in scores.answers) >= FEWEST_ANSWERS


def _encode(tables: Tables) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, table in tables.items():
            archive.writestr(name, table.write_ipc(None, compression="zstd").getvalue())
    return content.getvalue()


def _decode(content: bytes) -> Tables:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: pl.read_ipc(archive.read(name)) for name in archive.namelist()}


@cache
def _code_hash() -> str:
    """Hash Askance's code and the libraries' versions. Askance's own version is the same for many commits."""
    files = {str(path.relative_to(PACKAGE)): hash_bytes(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    return hash_json([files, versions(), pl.__version__])
