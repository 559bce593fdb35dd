"""A folder of what a generator drew elsewhere, and the prompt of each image."""

from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from askance.core.errors import InputError, refuse
from askance.core.text import listed
from askance.inputs.folders import TABLE_SUFFIXES, entries
from askance.inputs.manifest import locate
from askance.inputs.prompts import tidy
from askance.inputs.specimens import read_images
from askance.inputs.tables import Table, read_table

Output = tuple[str, str, Path]
"""An image's name, its prompt (empty if that is not known), and its file."""


def read_outputs(folder: Path, ignore: Collection[Path] = ()) -> tuple[list[Output], list[str]]:
    """The prompt is in the table `prompts`, or else is the name of the image's subfolder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if table := prompt_table(entries(folder)):
        found = [(row["image"], tidy(row["prompt"]), locate(folder, row["image"])) for row in table.rows]
        return found, list(table.warnings)
    images, warnings = read_images([folder], ignore)
    return [(one.id, folder_prompt(one.id), one.path) for one in images if one.path], warnings


def is_prompt_table(name: str) -> bool:
    path = PurePosixPath(name.casefold())
    return path.stem == "prompts" and path.suffix in TABLE_SUFFIXES


def prompt_table(files: Sequence[Path]) -> Table | None:
    tables = [path for path in files if is_prompt_table(path.name)]
    if tables[1:]:
        raise InputError(f"The folder has {listed(path.name for path in tables)}. Keep one.")
    if not tables:
        return None
    table, seen, problems = read_table(tables[0], ["image", "prompt"]), set(), []
    for row in table.rows:
        if not (row["image"] and row["prompt"]):
            problems.append(f"row {row.number} needs an image and a prompt")
        elif row["image"] in seen:
            problems.append(f"row {row.number} lists {row['image']} again")
        seen.add(row["image"])
    refuse(f"{tables[0].name} cannot be used", problems)
    return table


def folder_prompt(name: str) -> str:
    return tidy(name.rpartition("/")[0].rpartition("/")[2].replace("_", " "))
