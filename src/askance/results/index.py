"""The reports that commands have written from this workspace."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from askance.core.hashing import hash_json
from askance.store import Workspace


@dataclass(frozen=True)
class Report:
    id: str
    audit: str
    folder: Path
    written: str


def reports(home: Path) -> list[Report]:
    """The newest first. One that has been moved or deleted is left out."""
    with Workspace(home) as workspace:
        folders, found = workspace.reports(), []
    for folder in folders:
        with suppress(OSError), (folder / "results.json").open("rb") as results:
            written = datetime.fromtimestamp((folder / "report.html").stat().st_mtime, UTC).isoformat()
            if audit := re.search(rb'"audit": "(\w+)"', results.read(200)):
                found.append(Report(hash_json(str(folder))[:16], audit[1].decode(), folder, written))
    return sorted(found, key=lambda report: report.written, reverse=True)


def report_page(home: Path, key: str, name: str) -> Path | None:
    for report in reports(home):
        if report.id == key and re.fullmatch(r"(report|[a-z]+-\d+)\.html", name) and (report.folder / name).is_file():
            return report.folder / name
    return None
