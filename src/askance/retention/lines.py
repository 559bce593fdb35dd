"""The rows of the table that `askance workspace` gives."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl
from rich.filesize import decimal

from askance.core.text import sanitise
from askance.store.contents import StoredRun
from askance.store.usage import EARLIER

STORED, RUNS, TO_REMOVE, REMOVED = "stored", "runs", "to remove", "removed"
KEPT, SHOWN_IN, NOT_KNOWN = "kept", "still shown in", "not known"
SCHEMA = {"kind": pl.String, "name": pl.String, "count": pl.Int64, "state": pl.String, "bytes": pl.Int64}


class Line(NamedTuple):
    """One row. The `state` says it all in words."""

    kind: str
    name: str
    number: int | None
    state: str
    size: int | None = None


def table(lines: Sequence[Line]) -> pl.DataFrame:
    """Make the table, with the rows of each kind together."""
    order = (STORED, RUNS, TO_REMOVE, REMOVED, KEPT, SHOWN_IN, NOT_KNOWN)
    rows = [line._replace(state=sanitise(line.state)) for line in sorted(lines, key=lambda a: order.index(a.kind))]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def counted(kind: str, name: str, count: int) -> Line:
    """Make the row for a number of things."""
    return Line(kind, name, count, f"{count:,}")


def sized(kind: str, name: str, files: Iterable[Path]) -> Line:
    """Make the row for some files. One that a live run has just renamed is left out."""
    sizes = []
    for path in files:
        with suppress(OSError):
            sizes.append(path.stat().st_size)
    return Line(kind, name, len(sizes), f"{len(sizes):,} ({decimal(sum(sizes))})", sum(sizes))


def run_line(kind: str, run: StoredRun) -> Line:
    """Make the row for a run."""
    when = datetime.fromtimestamp(run.used, UTC).strftime("%Y-%m-%d %H:%M UTC")
    what = "all that was stored before runs were recorded" if run.command == EARLIER else run.command
    return Line(kind, f"run {run.number}", None, f"{when}  {what}  {run.folder or ''}".rstrip())
