"""Reads lists of images, with any labels, from files, folders and manifests."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

from askance.core.errors import InputError, raise_problems
from askance.core.text import join_words, pluralise, slug
from askance.datasets.groups import MISSING
from askance.datasets.manifest import locate, read_filled_table
from askance.files.folders import TABLE_SUFFIXES, entries, readable_name
from askance.files.images import looks_like_image
from askance.files.tables import MAX_ROWS, Row

LABELS = ("normal", "weird")


@dataclass(frozen=True, kw_only=True)
class ImageRecord:
    """An image, or facts about one, with any label and the pair that it belongs to."""

    id: str
    path: Path | None = None
    facts: tuple[str, ...] = ()
    label: str | None = None
    pair: str | None = None


ImageList = tuple[list[ImageRecord], list[str]]
"""The records, and any warnings."""


def read_images(sources: Sequence[Path], ignore: Collection[Path]) -> ImageList:
    """List the images of each source: an image, a folder or a manifest. `ignore` names Askance's own folders."""
    records: list[ImageRecord] = []
    warnings: list[str] = []
    for source in sources:
        if source.is_dir():
            items, more_warnings = _folder(source, {path.resolve() for path in ignore})
        elif source.suffix.lower() in TABLE_SUFFIXES:
            items, more_warnings = _manifest(source)
        else:
            items, more_warnings = [ImageRecord(id=readable_name(source.name), path=source)], []
        records += items
        warnings += more_warnings
    distinct = list({(real_path(item.path), item.id): item for item in records}.values())
    uses = Counter(item.id for item in distinct)
    named = [item if uses[item.id] == 1 else replace(item, id=readable_name(str(item.path))) for item in distinct]
    if len(named) > MAX_ROWS:
        raise InputError(f"There are {len(named):,} images; the limit is {MAX_ROWS:,}.")
    return named, warnings


def _folder(folder: Path, ignored: set[Path]) -> ImageList:
    def walk(place: Path) -> Iterator[Path]:
        ignored.add(place.resolve())  # So a link cannot lead in a circle.
        for entry in entries(place):
            if not entry.is_dir():
                yield entry
            elif entry.resolve() not in ignored:
                yield from walk(entry)

    files = {readable_name(path.relative_to(folder).as_posix()): path for path in walk(folder)}
    others = {name for name, path in files.items() if not looks_like_image(path)}
    if len(others) == len(files):
        raise InputError(f"{folder} has no images.")
    items = [ImageRecord(id=name, path=path) for name, path in files.items() if name not in others]
    skipped = f"Skipped {pluralise(len(others), 'non-image')} in {readable_name(folder.name)}"
    return items, [f"{skipped}: {join_words(sorted(others))}."] if others else []


def _manifest(path: Path) -> ImageList:
    table = read_filled_table(path, ["image"])
    ids = {row.number: row["id"] or row["image"] for row in table.rows}
    check_rows(path, table.rows, ids)
    items = [ImageRecord(id=ids[row.number], path=locate(path.parent, row["image"])) for row in table.rows]
    return [*map(labelled, items, table.rows)], list(table.warnings)


def real_path(path: Path | None) -> Path | None:
    """Resolve a path if that can be done, so that two names of one file are equal."""
    try:
        return path and path.resolve()
    except (OSError, ValueError, RuntimeError):  # No file can have this name here, as reading it will say.
        return path


def check_rows(path: Path, rows: Sequence[Row], ids: Mapping[int, str]) -> None:
    """Refuse repeated ids and unknown labels. `ids` gives the id for a row's number."""
    seen: dict[str, int] = {}
    problems = []
    for row in rows:
        if row.number in ids and (first := seen.setdefault(ids[row.number], row.number)) != row.number:
            problems.append(f"row {row.number} is a duplicate of row {first}: {ids[row.number]!r}")
        if _label(row) not in (*LABELS, None):
            problems.append(f"row {row.number} has the label {row['label']!r}, where it must be normal, weird or empty")
    raise_problems(f"{path} cannot be used", problems)


def _label(row: Row) -> str | None:
    return None if row["label"].casefold() in MISSING else slug(normalize("NFKC", row["label"]))


def labelled(item: ImageRecord, row: Row) -> ImageRecord:
    """Give a record the label and the pair of a table's row."""
    return replace(item, label=_label(row), pair=None if row["pair"].casefold() in MISSING else row["pair"])
