"""A folder of what a generator drew elsewhere, and the prompt of each image."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from askance.audits.compare.prompts import tidy
from askance.core.errors import InputError, raise_problems
from askance.core.hashing import hash_json
from askance.core.text import join_words
from askance.datasets.image_lists import read_images
from askance.datasets.manifest import locate
from askance.engine.ingest import store_files
from askance.engine.run import Run
from askance.files.folders import TABLE_SUFFIXES, entries
from askance.files.tables import Table, read_table

FOLDER = "folder:"


def is_prompt_table(name: str) -> bool:
    """Say whether a file is named as a folder's table of prompts."""
    path = PurePosixPath(name.casefold())
    return path.stem == "prompts" and path.suffix in TABLE_SUFFIXES


def prompt_table(files: Sequence[Path]) -> Table | None:
    """Read and check the table of prompts among these files, if there is one."""
    tables = [path for path in files if is_prompt_table(path.name)]
    if len(tables) > 1:
        raise InputError(f"The folder has {join_words(path.name for path in tables)}. Keep one.")
    if not tables:
        return None
    table, seen, problems = read_table(tables[0], ["image", "prompt"]), set(), []
    for row in table.rows:
        if not (row["image"] and row["prompt"]):
            problems.append(f"row {row.number} needs an image and a prompt")
        elif row["image"] in seen:
            problems.append(f"row {row.number} lists {row['image']} again")
        seen.add(row["image"])
    raise_problems(f"{tables[0].name} cannot be used", problems)
    return table


def folder_prompt(name: str) -> str:
    """Give the prompt that an image's subfolder is named after. It is empty if there is no subfolder."""
    return tidy(name.rpartition("/")[0].rpartition("/")[2].replace("_", " "))


@dataclass(frozen=True)
class ImageFolder:
    """Stored images that stand in for a generator."""

    images: dict[str, list[str]]
    """For each prompt, hashes in an order that is random but fixed. Under "" are those whose prompt is not known."""

    @classmethod
    def of(cls, outputs: Iterable[tuple[str, str, str]]) -> "ImageFolder":
        """Build a folder from each image's name, prompt and hash.

        Files are often named by what they show, so they are shuffled.
        """
        images: dict[str, list[str]] = {}
        for _, prompt, digest in sorted(outputs, key=lambda output: hash_json(output[0])):
            images.setdefault(prompt, []).append(digest)
        return cls(dict(sorted(images.items())))

    @property
    def prompts(self) -> list[str]:
        return [prompt for prompt in self.images if prompt]

    def knows(self, prompt: str) -> bool:
        """Say whether the folder has images for this prompt."""
        return _normalise(prompt) in map(_normalise, self.prompts)

    def take(self, prompts: Sequence[str], most: int) -> list[list[str]]:
        """Take up to `most` images for each prompt. Those of no known prompt are dealt out, so none counts twice."""
        known = {_normalise(prompt): images for prompt, images in self.images.items() if prompt}
        others = [prompt for prompt in prompts if _normalise(prompt) not in known]
        dealt = {prompt: self.images.get("", [])[place :: len(others)] for place, prompt in enumerate(others)}
        return [known.get(_normalise(prompt), dealt.get(prompt, []))[:most] for prompt in prompts]


def open_image_folder(spec: str, run: Run, ignore: Collection[Path] = ()) -> tuple[ImageFolder, list[str]]:
    """Store the images of `folder:PATH`. Gives the folder, and warnings.

    An image's prompt is in the table `prompts`, or else is the name of its subfolder.
    """
    if not (folder := Path(spec.removeprefix(FOLDER)).expanduser()).is_dir():
        raise InputError(f"{folder} is not a folder.")
    if table := prompt_table(entries(folder)):
        files = [(row["image"], locate(folder, row.as_written("image"))) for row in table.rows]
        warnings = list(table.warnings)
        prompts = [tidy(row["prompt"]) for row in table.rows]
    else:
        images, warnings = read_images([folder], ignore)
        files = [(image.id, image.path) for image in images if image.path]
        prompts = [folder_prompt(name) for name, _ in files]
    return ImageFolder.of(zip([name for name, _ in files], prompts, store_files(files, run), strict=True)), warnings


def _normalise(prompt: str) -> str:
    """Reduce a prompt to its letters and digits, since a folder's name cannot hold all that a prompt can."""
    return "".join(filter(str.isalnum, prompt.casefold())) or prompt
