"""Lists the files of a folder, without the clutter that operating systems leave there."""

from collections.abc import Collection, Iterator
from pathlib import Path

from askance.core.errors import InputError
from askance.files.tables import clean

CLUTTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl"})


def entries(folder: Path) -> list[Path]:
    """List a folder's files and subfolders in order, without hidden ones and clutter."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
    return [entry for entry in paths if not entry.name.startswith(".") and entry.name.casefold() not in CLUTTER]


def walk(folder: Path, ignore: Collection[Path]) -> Iterator[Path]:
    """List the files in a folder and all its subfolders, apart from the folders to `ignore`."""
    seen = {path.resolve() for path in ignore}

    def files_in(place: Path) -> Iterator[Path]:
        seen.add(place.resolve())  # So a link cannot lead in a circle.
        for entry in entries(place):
            if not entry.is_dir():
                yield entry
            elif entry.resolve() not in seen:
                yield from files_in(entry)

    return files_in(folder)


def readable_name(text: str) -> str:
    """Clean a file's name and spell out its stray bytes, so that it can be written as UTF-8."""
    return clean(text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace"))
