"""The reports that commands have written from this workspace."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.results.result import read_results
from askance.store.workspace import Workspace


class ListedReport(NamedTuple):
    """One output folder, as the app lists it."""

    id: str
    audit: str
    folder: Path
    written: str


def reports(home: Path) -> list[ListedReport]:
    """List the reports, the newest first. One that has been moved or deleted is left out."""
    with Workspace(home) as workspace:
        folders, listed = workspace.reports(), []
    for folder in folders:
        with suppress(OSError, InputError, KeyError):
            written = datetime.fromtimestamp((folder / "report.html").stat().st_mtime, UTC).isoformat()
            listed.append(ListedReport(hash_json(str(folder))[:16], _audit(folder, written), folder, written))
    return sorted(listed, key=lambda report: report.written, reverse=True)


def report_page(home: Path, key: str, name: str) -> Path | None:
    """Find one page of a listed report. No other file can be named."""
    for report in reports(home):
        if report.id == key and re.fullmatch(r"(report|[a-z]+-\d+)\.html", name) and (report.folder / name).is_file():
            return report.folder / name
    return None


@lru_cache(maxsize=4096)
def _audit(folder: Path, _written: str) -> str:
    """Give the kind of audit in a folder. Results can be large, so each is read once for each time it is written."""
    return str(read_results(folder)[1]["audit"])
