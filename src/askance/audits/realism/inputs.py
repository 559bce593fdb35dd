"""Reads the facts and the labels of a realism audit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from askance.core.errors import InputError, raise_problems
from askance.core.limits import MAX_STATEMENTS
from askance.core.text import join_words, sanitise
from askance.datasets.image_lists import ImageList, ImageRecord, check_rows, labelled, real_path
from askance.datasets.manifest import locate
from askance.datasets.stimuli import one_spelling
from askance.files.folders import readable_name
from askance.files.tables import MAX_BYTES, MAX_ROWS, Row, clean, column_name, json_records, read_table
from askance.files.text import read_text


def read_facts(path: Path) -> ImageList:
    """Read a JSONL file with the facts about each image, and any labels."""
    text, warnings = read_text(path, MAX_BYTES)
    rows, items, problems = [], [], []
    for number, pairs in json_records(path, text):
        fields = {column_name(key): value for key, value in pairs} if isinstance(pairs, tuple) else {}
        facts, cells = fields.get("facts"), {key: fields.get(key) or "" for key in ("id", "label", "pair")}
        if not isinstance(facts, list) or not all(isinstance(fact, str | None) for fact in facts):
            problems.append(f"line {number} must be a JSON object whose `facts` is a list of sentences")
        elif len(facts) > MAX_STATEMENTS:
            problems.append(f"line {number} has {len(facts):,} facts; the limit is {MAX_STATEMENTS}")
        elif not all(isinstance(cell, str) for cell in cells.values()) or not str(cells["id"]).strip():
            problems.append(f"line {number} needs an `id`, and text or a number for that, `label` and `pair`")
        else:
            rows.append(Row(number, {key: clean(sanitise(str(cell))) for key, cell in cells.items()}))
            items.append(ImageRecord(id=rows[-1]["id"], facts=tuple(sanitise(fact or "") for fact in facts)))
    raise_problems(f"{path} cannot be used", problems)
    if not 0 < len(items) <= MAX_ROWS:
        raise InputError(f"{path} has facts for {len(items):,} images. It must have from 1 to {MAX_ROWS:,}.")
    check_rows(path, rows, {row.origin: row["id"] for row in rows})
    return [*map(labelled, items, rows)], list(warnings)


def with_labels(items: Sequence[ImageRecord], path: Path) -> ImageList:
    """Give the items the labels of a table, in place of any others.

    A row names its image by id, by path, or by a file name that is unique.
    """
    table = read_table(path, ["label"])
    if not {"id", "image"} & set(table.columns):
        raise InputError(f"{path} needs a column `image` or `id`, to say what each label is for.")
    aliases = _aliases(items)
    matches: dict[str, str] = {}
    strays, problems = [], []
    for row in table.rows:
        names = [name for name in (row["id"], row["image"].replace("\\", "/")) if name]
        file = real_path(locate(path.parent, row.as_written("image"))) if row["image"] else None
        ids = next((known[key] for known in aliases for key in (*names, file) if key in known), [])
        if len(ids) > 1:
            problems.append(f"row {row.number} could mean {join_words(ids)}")
        elif ids:
            matches[row.origin] = ids[0]
        else:
            strays.append(f"row {row.number} ({names[0] if names else 'no name'})")
    raise_problems(f"{path} cannot be used", problems)
    check_rows(path, table.rows, matches)
    if not matches:
        raise InputError(f"No row of {path} names one of the images, such as {items[0].id!r}: {join_words(strays, 3)}.")
    rows = {matches[row.origin]: row for row in table.rows if row.origin in matches}
    warning = f"In {path.name}, these name none of the images, and were left out: {join_words(strays)}."
    warnings = [*table.warnings, warning] if strays else list(table.warnings)
    return [labelled(item, rows.get(item.id, Row(0, {}))) for item in items], warnings


def tidied(items: Sequence[ImageRecord]) -> list[ImageRecord]:
    """Sort the items by id, and give one spelling to pairs such as `1` and `1.0`."""
    spelling = one_spelling([item.pair for item in items if item.pair])
    return [replace(item, pair=spelling.get(item.pair or "")) for item in sorted(items, key=lambda item: item.id)]


def _aliases(items: Sequence[ImageRecord]) -> list[Mapping[object, list[str]]]:
    """Map each name for an image to the ids that it could mean: first the exact names, and then the loose ones."""
    exact: dict[object, list[str]] = defaultdict(list)
    loose: dict[object, list[str]] = defaultdict(list)
    for item in items:
        exact[item.id].append(item.id)
        if item.path:
            exact[real_path(item.path)].append(item.id)
        if item.path or item.embedded:
            name = PurePosixPath(readable_name(item.path.name) if item.path else PurePosixPath(item.id).name)
            for alias in {name.name, name.stem, item.id.removesuffix(name.suffix)}:
                loose[alias].append(item.id)
    return [exact, loose]
