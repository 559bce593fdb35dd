"""A folder of what a generator drew elsewhere, and the prompt of each image."""

from collections.abc import Collection, Mapping, Sequence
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
    return tidy(name.rpartition("/")[0].rpartition("/")[2].replace("_", " "))


FOLDER = "folder:"


@dataclass(frozen=True)
class ImageFolder:
    images: Mapping[str, Sequence[str]]
    """For each prompt, hashes in an order that is random but fixed. Under "" are those whose prompt is not known."""

    @classmethod
    def of(cls, outputs: Sequence[tuple[str, str, str]]) -> "ImageFolder":
        """From each image's name, prompt and hash. Files are often named by what they show, so they are shuffled."""
        images: dict[str, list[str]] = {}
        for _, prompt, digest in sorted(outputs, key=lambda output: hash_json(output[0])):
            images.setdefault(prompt, []).append(digest)
        return cls(dict(sorted(images.items())))

    @property
    def prompts(self) -> list[str]:
        return [prompt for prompt in self.images if prompt]

    def knows(self, prompt: str) -> bool:
        return _normalise(prompt) in map(_normalise, self.prompts)

    def take(self, prompts: Sequence[str], most: int) -> list[list[str]]:
        """Up to `most` images for each prompt. Those of no known prompt are dealt out, so that none counts twice."""
        known = {_normalise(prompt): list(images) for prompt, images in self.images.items() if prompt}
        others, loose = [prompt for prompt in prompts if _normalise(prompt) not in known], list(self.images.get("", ()))
        dealt = {prompt: loose[place :: len(others)] for place, prompt in enumerate(others)}
        return [known.get(_normalise(prompt), dealt.get(prompt, []))[:most] for prompt in prompts]


def open_image_folder(spec: str, run: Run, ignore: Collection[Path] = ()) -> tuple[ImageFolder, list[str]]:
    outputs, warnings = read_outputs(Path(spec.removeprefix(FOLDER)).expanduser(), ignore)
    hashes = store_files([(name, path) for name, _, path in outputs], run)
    return ImageFolder.of(
        [(name, prompt, digest) for (name, prompt, _), digest in zip(outputs, hashes, strict=True)]
    ), warnings


def _normalise(prompt: str) -> str:
    """A folder's name cannot hold all that a prompt can."""
    return "".join(filter(str.isalnum, prompt.casefold())) or prompt
