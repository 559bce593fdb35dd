"""Tells the kinds of STIMULI apart."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from askance.core.errors import InputError
from askance.core.records import BASE
from askance.datasets.folders import read_folder
from askance.datasets.image_table import ImageTable
from askance.datasets.manifest import RESERVED, table_stimuli
from askance.datasets.metadata import is_metadata
from askance.datasets.opening import is_table_file, local_path, open_table
from askance.datasets.selection import Selection
from askance.datasets.splits import SHARD
from askance.datasets.stimuli import Stimuli, cue_names
from askance.datasets.stylistic_bias import describe_images, holds_study_images, study_stimuli
from askance.datasets.stylistic_bias_table import has_study_columns, with_study_cues
from askance.files.folders import entries, walk
from askance.files.images import looks_like_image

log = logging.getLogger(__name__)


def read_stimuli(source: object, ignore: tuple[Path, ...] = (), selection: Selection | None = None) -> Stimuli:
    """Read stimuli from a manifest, a data set, a frame, a list of images, or a folder in any known layout.

    `ignore` names Askance's own folders, which may lie among the photographs.
    """
    selection = selection or Selection()
    selection.check_roles(RESERVED)
    path = local_path(source)
    if path and path.is_dir():
        if (path / "attempts.csv").is_file() and (path / "manifest.csv").is_file():  # `askance stimuli` made it.
            source = path / "manifest.csv"
        elif not selection and holds_study_images(path):
            return study_stimuli(path, describe_images(path))
        elif not selection and not _holds_data_set(path, ignore):
            return read_folder(path, ignore)
    table = open_table(source, selection, ignore, required=["subject"])
    if has_study_columns(table):
        table = with_study_cues(table)
    if "subject" not in table.columns:
        table = with_subjects(table)
    return table_stimuli(table)


def _holds_data_set(folder: Path, ignore: Collection[Path]) -> bool:
    """Tell whether a folder is an imagefolder or has Parquet shards. A stray table among photographs does not count."""
    ignored = {path.resolve() for path in ignore}
    near = []
    for entry in entries(folder):
        if entry.resolve() not in ignored:
            near += entries(entry) if entry.is_dir() else [entry]
    if not any(looks_like_image(path) for path in near if not path.is_dir()):
        return any(is_table_file(path) or is_metadata(path) for path in walk(folder, ignore))
    for path in near:
        if SHARD.fullmatch(path.name) or is_metadata(path):
            # Its images could also be read by their names, so the user is told which it was.
            log.warning("%s is read as a data set, since it has %s.", folder, path.relative_to(folder))
            return True
    return False


def with_subjects(table: ImageTable) -> ImageTable:
    """Take subjects from the images' names, as in a folder: `SUBJECT/CUE.jpg`, or else a subject for each image."""
    advice = "say which column has the subjects with --column subject=NAME"
    if "cue" in table.columns:
        found = f"Its columns are {table.listed_columns}"
        raise InputError(f"{table.source} has cues and no column 'subject'. {found}; {advice}.")
    paths = [PurePosixPath(row.name.replace("\\", "/")) for row in table.rows]
    stems = [path.stem for path in paths]
    cues = cue_names(stems)
    warnings = table.warnings
    if any(path.parent.name and cues[path.stem] == BASE for path in paths):
        added = [{"subject": path.parent.name, "cue": path.stem} for path in paths]
    else:
        names = stems if len(set(stems)) == len(stems) else [row.name for row in table.rows]
        added = [{"subject": name} for name in names]
        if len(table.columns) > 1:
            warnings += (f"Each image counts as a subject of its own. If several show the same one, {advice}.",)
    rows = tuple(replace(row, cells={**row.cells, **cells}) for row, cells in zip(table.rows, added, strict=True))
    return replace(table, columns=(*table.columns, *added[0]), rows=rows, warnings=warnings)
