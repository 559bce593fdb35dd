"""Reads a manifest: a table with a row for each photograph."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from askance.core.errors import raise_problems
from askance.core.records import BASE
from askance.datasets.groups import guess_groups
from askance.datasets.stimuli import Stimuli, Stimulus, check_stimuli, cue_names, one_spelling
from askance.files.tables import Table, read_table

REQUIRED = ("image", "subject")
RESERVED = (*REQUIRED, "cue", "family", "reference")
CHECKED_BY = "checked_by"
"""The column in which `askance stimuli` names the model that checked the cues."""


def read_filled_table(path: Path, required: Sequence[str]) -> Table:
    """Read a table in which every row has a value in each required column."""
    table = read_table(path, required)
    gaps = [f"row {row.number} has no {name}" for row in table.rows for name in required if not row[name]]
    raise_problems(f"{path} has empty cells", gaps)
    return table


def read_manifest(path: Path) -> Stimuli:
    """Read the stimuli that a manifest lists."""
    table = read_filled_table(path, REQUIRED)
    columns = tuple(sorted(set(table.columns) - set(RESERVED)))
    cues = cue_names([row[name] for row in table.rows for name in ("cue", "reference")])
    families = one_spelling([row["family"] for row in table.rows])
    items = [
        Stimulus(
            subject=row["subject"],
            cue=cues[row["cue"]],
            path=locate(path.parent, row["image"]),
            origin=f"row {row.number}",
            family=families[row["family"]],
            reference=BASE if cues[row["cue"]] == BASE else cues[row["reference"]],
            fields={name: row[name] for name in columns if row[name]},
        )
        for row in table.rows
    ]
    hint = "" if "cue" in table.columns else " (it has no `cue` column, so every row is a base)"
    return assemble(path, Stimuli(items=tuple(items), columns=columns, warnings=table.warnings), hint)


def assemble(source: Path, listed: Stimuli, hint: str = "") -> Stimuli:
    """Check that the listed items belong together, and find the groups among their other columns."""
    items = check_stimuli(source, listed.items, hint)
    # What is known of a subject needs writing only once, on its base's row.
    bases = {item.subject: item.fields for item in items if item.cue == BASE}
    items = tuple(replace(item, fields={**bases[item.subject], **item.fields}) for item in items)

    groups, warnings = guess_groups(items, [column for column in listed.columns if column != CHECKED_BY])
    return Stimuli(items=items, columns=listed.columns, groups=groups, warnings=(*listed.warnings, *warnings))


def locate(folder: Path, name: str) -> Path:
    """Find a file that a table names, allowing for Windows' backslashes and the decomposed accents of macOS."""
    plain = name.replace("\\", "/")
    for form in (name, plain, unicodedata.normalize("NFD", plain)):
        with suppress(OSError):
            if (folder / form).exists():
                return folder / form
    return folder / plain
