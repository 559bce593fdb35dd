"""Keeps the slow tables of a large audit in the workspace, so that the same answers are analysed only once.

A table is kept under a hash of all that it is worked out from: the answers themselves, the plan, the options and the
code. So a kept table is never out of date. After any change, it is just not found.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from askance.audits.bias.plan import Plan
from askance.audits.bias.saved import plan_to_dict
from askance.scorers.answers import AnswerArrays
from askance.store.code import code_hash
from askance.store.workspace import Workspace

FEWEST_ANSWERS = 20_000
"""With fewer, analysing again is about as quick."""

Tables = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Kept:
    """What is kept of one audit's answers. Without a workspace, nothing is."""

    workspace: Workspace | None = None
    key: str = ""
    """The hash of the code, the plan, the answers and how they are read."""

    @classmethod
    def of(cls, plan: Plan, answers: Sequence[AnswerArrays], reading: object, workspace: Workspace) -> "Kept":
        """Give what is kept of these answers. `reading` is, as JSON, whatever else their scores depend on."""
        # A target's tables also rest on its outputs, which are not in the arrays. And answers may be lacking because
        # their subject was erased, about whom nothing may be stored again.
        if plan.targets or any(one.unasked for one in answers):
            return cls()
        if sum(one.outcomes.size for one in answers) < FEWEST_ANSWERS:
            return cls()
        # The order of the groups is that of the tables, so the keys are not sorted.
        digest = hashlib.sha256(json.dumps([code_hash(), plan_to_dict(plan), reading]).encode())
        for one in answers:
            stored = workspace.checksums(one.source.identity)  # They cover the replies' texts.
            digest.update(json.dumps([one.model, dict(one.source.identity), one.each.shape, stored]).encode())
            for values in (one.each, one.outcomes, one.sampled):
                digest.update(np.ascontiguousarray(values).data)
        return cls(workspace, digest.hexdigest())

    def tables(self, options: Sequence[object], work_out: Callable[[], Tables]) -> Tables:
        """Give what `work_out` gives. It may depend on nothing but what the `key` covers, and these `options`."""
        if not self.workspace:
            return work_out()
        if content := self.workspace.analysis([self.key, options]):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return {name: pl.read_ipc(archive.read(name)) for name in archive.namelist()}
        tables = work_out()
        with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
            for name, table in tables.items():
                archive.writestr(name, table.write_ipc(None, compression="zstd").getvalue())
        self.workspace.keep_analysis([self.key, options], written.getvalue())
        return tables

    def table(self, options: Sequence[object], work_out: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """Do as `tables` for one table."""
        return self.tables(options, lambda: {"table": work_out()})["table"]

    def value(self, options: Sequence[object], work_out: Callable[[], Any]) -> Any:
        """Do as `tables` for a value that JSON gives back as it was."""
        if not self.workspace:
            return work_out()
        return json.loads(self.table(options, lambda: pl.DataFrame({"json": json.dumps(work_out())})).item())
