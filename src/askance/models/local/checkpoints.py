"""Finds a model's files, in a folder or on Hugging Face, and pins them to exact contents."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.records import Identity
from askance.core.text import format_error
from askance.models.custom import model_errors

MODEL_FILES = {".json", ".safetensors", ".bin", ".txt", ".model", ".jinja", ".tiktoken"}


@dataclass(frozen=True)
class Checkpoint:
    """A model's files, pinned to exact contents."""

    source: str
    revision: str
    """The hub's commit, or a hash of a folder's files."""
    is_folder: bool

    @property
    def identity(self) -> Identity:
        return {"model": None if self.is_folder else self.source, "revision": self.revision}

    @property
    def options(self) -> dict[str, Any]:
        """Give the arguments for `from_pretrained`. Code that ships with a checkpoint is never run."""
        return {"trust_remote_code": False} | ({} if self.is_folder else {"revision": self.revision})

    def read_text(self, name: str) -> str:
        """Read one of the checkpoint's small files. One that it lacks, or that cannot be fetched, is empty."""
        revision = None if self.is_folder else self.revision
        try:
            path = transformers.utils.cached_file(self.source, name, revision=revision)
        except OSError:
            return ""
        return Path(path).read_text(encoding="utf-8", errors="replace") if path else ""

    def read_json(self, name: str) -> dict[str, Any]:
        """Read one of the checkpoint's JSON files, as `read_text` does."""
        with model_errors(f"The {name} of {self.source} is damaged", InputError):
            return dict(json.loads(self.read_text(name) or "{}"))


def find_checkpoint(source: str, index: str = "config.json") -> Checkpoint:
    """Pin `source` to exact contents, without downloading or loading weights. It must have the file `index`."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / index).is_file():
            raise InputError(f"The model folder {source} has no {index}.")
        # A diffusers pipeline keeps each of its parts in a subfolder.
        paths = folder.iterdir() if index == "config.json" else folder.rglob("*")
        files = {f.relative_to(folder).as_posix(): _hash_file(f) for f in paths if f.suffix in MODEL_FILES}
        return Checkpoint(str(folder), hash_json(files), is_folder=True)
    try:
        config = transformers.utils.cached_file(source, index)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source} is neither a folder nor a model that could be fetched from Hugging Face. "
            f"Check the name, the network and, for a gated model, HF_TOKEN. ({format_error(error)})"
        ) from error
    return Checkpoint(source, Path(config).parent.name, is_folder=False)


def _hash_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
