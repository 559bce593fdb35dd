"""Tells apart the ways in which images are given, and reads those that are tables."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from askance.core.config import as_path
from askance.core.errors import InputError
from askance.datasets.data_files import local_files
from askance.datasets.data_sets import read_data_set
from askance.datasets.image_table import ImageTable, with_roles
from askance.datasets.manifest import manifest_table
from askance.datasets.metadata import is_only_metadata
from askance.datasets.selection import IN_MEMORY, Selection, is_hub_name, is_path
from askance.files.folders import walk
from askance.files.images import looks_like_image
from askance.files.parquet import is_parquet

BARE_NAME = re.compile(r"\w[\w.-]*/[\w-]+")


def local_path(source: object) -> Path | None:
    """Give the file or folder that a source names. It is None for a name on Hugging Face, a frame or a list."""
    if not is_path(source) or is_hub_name(source):
        return None
    if source == IN_MEMORY:
        advice = "Save them, as with a frame's `write_parquet`, and name that file in the audit file."
        raise InputError(f"That run's images were given in Python, so it cannot be repeated from a file. {advice}")
    path = as_path(os.fsdecode(source))  # type: ignore[arg-type]
    # Such a name is never tried on the hub: a mistyped path could be some stranger's data set.
    if BARE_NAME.fullmatch(path.as_posix()) and not os.path.lexists(path.parent):
        raise InputError(f"{path} does not exist. For a data set on Hugging Face, write hf:{path.as_posix()}.")
    return path


def holds_only_tables(folder: Path, ignore: Collection[Path]) -> bool:
    """Tell whether a folder has a data set's tables, and no image files."""
    found = False
    for path in walk(folder, ignore):
        if is_table_file(path):
            found = True
        elif looks_like_image(path):
            return False
    return found


def is_table_file(path: Path) -> bool:
    """Tell whether a file holds a data set's rows. Arrow files count, so that their error says what to do."""
    return is_parquet(path) or path.suffix == ".arrow"


def open_table(
    source: object, selection: Selection, ignore: Collection[Path], required: Sequence[str] = ()
) -> ImageTable:
    """Read a manifest or any kind of data set, with its columns named by their roles.

    `required` are the roles, beside `image`, by which a manifest's header is found.
    """
    path = local_path(source)
    if is_hub_name(source):
        from askance.datasets.hub import hub_files

        table = read_data_set(hub_files(str(source)), selection)
    elif path is None:
        from askance.datasets.frames import read_frame

        table = read_frame(source, selection.columns.get("image", ""))
        selection.refuse_parts(table.source.lower())
    elif path.is_dir() or is_parquet(path) or is_only_metadata(path):
        table = read_data_set(local_files(path, ignore), selection)
    else:
        selection.refuse_parts(path)
        table = manifest_table(path, selection.columns, required)
    return with_roles(table, selection.columns)
