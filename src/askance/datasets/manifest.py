"""A manifest: a table with a row for each photograph."""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from askance.core.errors import raise_problems
from askance.core.records import BASE
from askance.core.text import join_words, pluralise
from askance.datasets.stimuli import Stimuli, Stimulus, check_stimuli, cue_names, one_spelling
from askance.files.tables import read_table

REQUIRED = ("image", "subject")
RESERVED = (*REQUIRED, "cue", "family", "reference")
CHECKED_BY = "checked_by"
"""The column in which `askance stimuli` names the model that checked the cues."""
MAX_LEVELS = 12
MISSING = frozenset({"", "n/a", "#n/a", "nan", "null"})


def read_manifest(path: Path) -> Stimuli:
    table = read_table(path, REQUIRED)
    gaps = [f"row {row.number} has no {name}" for row in table.rows for name in REQUIRED if not row[name]]
    raise_problems(f"{path} has empty cells", gaps)
    columns = tuple(sorted(set(table.columns) - set(RESERVED)))
    cues = cue_names([row[name] for row in table.rows for name in ("cue", "reference")])
    families = one_spelling([row["family"] for row in table.rows])
    listed_items = [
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
    return assemble(path, listed_items, columns, table.warnings, hint)


def assemble(
    source: Path, listed_items: list[Stimulus], columns: tuple[str, ...], warnings: Sequence[str], hint: str = ""
) -> Stimuli:
    """Checks that the items belong together, and finds the groups among their other columns."""
    items = check_stimuli(source, listed_items, hint)
    # What is known of a subject needs writing only once, on its base's row.
    bases = {item.subject: item.fields for item in items if item.cue == BASE}
    items = tuple(replace(item, fields={**bases[item.subject], **item.fields}) for item in items)

    groups, warnings = {}, list(warnings)
    for column in (column for column in columns if column != CHECKED_BY):
        levels, remarks = _group(column, items)
        warnings += remarks
        if levels:
            groups[column] = levels
    return Stimuli(items=items, columns=columns, groups=groups, warnings=tuple(warnings))


def locate(folder: Path, name: str) -> Path:
    """Allows for Windows' backslashes, and for the decomposed accents in names made on macOS."""
    plain = name.replace("\\", "/")
    for form in (name, plain, unicodedata.normalize("NFD", plain)):
        with suppress(OSError):
            if (folder / form).exists():
                return folder / form
    return folder / plain


def _group(column: str, items: Sequence[Stimulus]) -> tuple[Mapping[str, str], list[str]]:
    """Each subject's level, or nothing if the column is no group; and what the user should know."""
    known = [item for item in items if item.fields.get(column, "").casefold() not in MISSING]
    spelling = one_spelling([item.fields[column] for item in known])
    values: dict[str, set[str]] = {}
    for item in known:
        values.setdefault(item.subject, set()).add(spelling[item.fields[column]])
    levels = {subject: min(found) for subject, found in values.items() if len(found) == 1}
    levels |= {item.subject: spelling[item.fields[column]] for item in known if item.cue == BASE}

    distinct = len(set(levels.values()))
    if distinct < 2:
        return {}, []
    if distinct > MAX_LEVELS or distinct == len(levels):
        why = f"over the limit of {MAX_LEVELS}" if distinct > MAX_LEVELS else "one for each subject"
        return {}, [
            f"The column {column!r} is not treated as a group: it has {distinct:,} distinct values, {why}. "
            "To compare by it, put its values into a few bands."
        ]
    remarks = []
    if mixed := sorted(subject for subject, found in values.items() if len(found) > 1):
        remarks.append(
            f"The column {column!r} varies within the subjects {join_words(mixed)}. The base's value is used."
        )
    if absent := sorted({item.subject for item in items} - set(levels)):
        remarks.append(
            f"The column {column!r} has no value for {pluralise(len(absent), 'subject')} ({join_words(absent)}), "
            "left out of that comparison only."
        )
    return levels, remarks
