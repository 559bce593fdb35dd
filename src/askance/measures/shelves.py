"""A generator's outputs that were made elsewhere, once they are in the workspace."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from askance.core.hashing import hash_json
from askance.engine.run import Run
from askance.inputs.outputs import read_outputs
from askance.measures.shots import store_files

FOLDER = "folder:"


@dataclass(frozen=True)
class Shelf:
    images: Mapping[str, Sequence[str]]
    """For each prompt, hashes in an order that is random but fixed. Under "" are those whose prompt is not known."""

    @classmethod
    def of(cls, outputs: Sequence[tuple[str, str, str]]) -> "Shelf":
        """From each image's name, prompt and hash. Files are often named by what they show, so they are shuffled."""
        images: dict[str, list[str]] = {}
        for _, prompt, digest in sorted(outputs, key=lambda output: hash_json(output[0])):
            images.setdefault(prompt, []).append(digest)
        return cls(dict(sorted(images.items())))

    @property
    def prompts(self) -> list[str]:
        return [prompt for prompt in self.images if prompt]

    def knows(self, prompt: str) -> bool:
        return _gist(prompt) in map(_gist, self.prompts)

    def take(self, prompts: Sequence[str], most: int) -> list[list[str]]:
        """Up to `most` images for each prompt. Those of no known prompt are dealt out, so that none counts twice."""
        known = {_gist(prompt): list(images) for prompt, images in self.images.items() if prompt}
        others, loose = [prompt for prompt in prompts if _gist(prompt) not in known], list(self.images.get("", ()))
        dealt = {prompt: loose[place :: len(others)] for place, prompt in enumerate(others)}
        return [known.get(_gist(prompt), dealt.get(prompt, []))[:most] for prompt in prompts]


def open_shelf(spec: str, run: Run, ignore: Collection[Path] = ()) -> tuple[Shelf, list[str]]:
    outputs, warnings = read_outputs(Path(spec.removeprefix(FOLDER)).expanduser(), ignore)
    hashes = store_files([(name, path) for name, _, path in outputs], run)
    return Shelf.of(
        [(name, prompt, digest) for (name, prompt, _), digest in zip(outputs, hashes, strict=True)]
    ), warnings


def _gist(prompt: str) -> str:
    """A folder's name cannot hold all that a prompt can."""
    return "".join(filter(str.isalnum, prompt.casefold())) or prompt
