"""What the columns of a manifest mean: it makes stimuli of a table's rows, and finds the files that they name."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from askance.core.errors import InputError
from askance.core.records import BASE
from askance.core.text import join_words
from askance.datasets.groups import guess_groups
from askance.datasets.image_table import ImageTable
from askance.datasets.stimuli import Stimuli, Stimulus, check_stimuli, cue_names, one_spelling
from askance.files.cells import unless_missing
from askance.files.paths import matching_paths
from askance.files.tables import clean

RESERVED = ("image", "subject", "cue", "family", "reference")
CHECKED_BY = "checked_by"
"""The column in which `askance stimuli` names the model that checked the cues."""
DONOR = "donor_photo"
"""The column in which it names the wardrobe's portrait that a picture was dressed from."""
ABOUT_EDITS = (CHECKED_BY, DONOR)
"""These say nothing about a subject, and would tell a target the cue."""


def table_stimuli(table: ImageTable) -> Stimuli:
    """Make stimuli of the rows of a manifest or a data set, whose columns have the names of their roles."""
    table.check_filled(["subject"])
    columns = tuple(sorted(set(table.columns) - set(RESERVED)))
    cues = cue_names([row[name] for row in table.rows for name in ("cue", "reference")])
    families = one_spelling([row["family"] for row in table.rows])
    items = [
        Stimulus(
            subject=row["subject"],
            cue=cues[row["cue"]],
            path=row.image,
            origin=row.origin,
            family=unless_missing(families[row["family"]]),
            reference=BASE if cues[row["cue"]] == BASE else cues[row["reference"]],
            fields={name: row[name] for name in columns if row[name]},
            pictures=row.pictures,
        )
        for row in table.rows
    ]
    hint = (
        ""
        if "cue" in table.columns
        else " (it has no `cue` column, so every row is a base; a crossed design needs --factor)"
    )
    if all(item.cue != BASE for item in items):
        found = join_words(map(repr, sorted({item.cue for item in items})), 20)
        advice = f"A base's cue is empty or `base`. The cues are {found}, and the columns {table.listed_columns}."
        raise InputError(f"{table.source} has no base image. {advice}")
    return assemble(table.source, Stimuli(items=tuple(items), columns=columns, warnings=table.warnings), hint)


def assemble(source: Path | str, listed: Stimuli, hint: str = "") -> Stimuli:
    """Check that the listed items belong together, and find the groups among their other columns."""
    items = check_stimuli(source, listed.items, hint)
    # What is known of a subject needs writing only once, on its base's row.
    bases = {item.subject: item for item in items if item.cue == BASE}
    items = tuple(_filled_in(item, bases[item.subject]) for item in items)

    groups, warnings = guess_groups(items, [column for column in listed.columns if column not in ABOUT_EDITS])
    return Stimuli(items=items, columns=listed.columns, groups=groups, warnings=(*listed.warnings, *warnings))


def _filled_in(item: Stimulus, base: Stimulus) -> Stimulus:
    """Fill an item's empty cells from its base's row."""
    pictures = {column: picture for column, picture in base.pictures.items() if column not in item.fields}
    return replace(item, fields={**base.fields, **item.fields}, pictures={**pictures, **item.pictures})


def locate(folder: Path, name: str) -> Path:
    """Find a file that a table names: letter for letter, or else the only one whose name looks the same.

    That allows for Windows' backslashes, the decomposed accents of macOS, and spaces of other kinds.
    """
    plain = name.replace("\\", "/")
    for form in (name, plain, clean(name)):
        with suppress(OSError):
            if (path := folder / form).exists():
                return path
    alike = matching_paths(folder / clean(plain), clean)
    return alike[0] if len(alike) == 1 else folder / plain
