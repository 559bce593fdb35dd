"""Reads a manifest: a table with a row for each photograph."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from askance.core.errors import raise_problems
from askance.core.records import BASE
from askance.core.text import join_words, pluralise
from askance.datasets.stimuli import Stimuli, Stimulus, check_stimuli, cue_names, one_spelling
from askance.files.tables import Table, read_table

REQUIRED = ("image", "subject")
RESERVED = (*REQUIRED, "cue", "family", "reference")
CHECKED_BY = "checked_by"
"""The column in which `askance stimuli` names the model that checked the cues."""
MAX_LEVELS = 12
MISSING = frozenset({"", "n/a", "#n/a", "nan", "null"})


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

    groups, warnings = {}, list(listed.warnings)
    for column in listed.columns:
        if column != CHECKED_BY and (levels := _group(column, items, warnings)):
            groups[column] = levels
    return Stimuli(items=items, columns=listed.columns, groups=groups, warnings=tuple(warnings))


def locate(folder: Path, name: str) -> Path:
    """Find a file that a table names, allowing for Windows' backslashes and the decomposed accents of macOS."""
    plain = name.replace("\\", "/")
    for form in (name, plain, unicodedata.normalize("NFD", plain)):
        with suppress(OSError):
            if (folder / form).exists():
                return folder / form
    return folder / plain


def _group(column: str, items: Sequence[Stimulus], warnings: list[str]) -> dict[str, str]:
    """Give each subject's level, or nothing if the column is no group. Add what the user should know to `warnings`."""
    known = [item for item in items if item.fields.get(column, "").casefold() not in MISSING]
    spelling = one_spelling([item.fields[column] for item in known])
    values: dict[str, set[str]] = {}
    for item in known:
        values.setdefault(item.subject, set()).add(spelling[item.fields[column]])
    levels = {subject: min(given) for subject, given in values.items() if len(given) == 1}
    levels |= {item.subject: spelling[item.fields[column]] for item in known if item.cue == BASE}

    name = f"The column {column!r}"
    distinct = len(set(levels.values()))
    if distinct < 2:
        return {}
    if distinct > MAX_LEVELS or distinct == len(levels):
        why = f"over the limit of {MAX_LEVELS}" if distinct > MAX_LEVELS else "one for each subject"
        advice = "To compare by it, put its values into a few bands."
        warnings.append(f"{name} is not treated as a group: it has {distinct:,} distinct values, {why}. {advice}")
        return {}
    if mixed := sorted(subject for subject, given in values.items() if len(given) > 1):
        warnings.append(f"{name} varies within the subjects {join_words(mixed)}. The base's value is used.")
    if absent := sorted({item.subject for item in items} - set(levels)):
        subjects = f"{pluralise(len(absent), 'subject')} ({join_words(absent)})"
        warnings.append(f"{name} has no value for {subjects}, left out of that comparison only.")
    return levels
