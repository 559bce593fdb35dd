"""A folder of outputs that came through the browser. A file's name is never used as a path."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import BinaryIO

from askance.audits.compare.folders import ImageFolder, folder_prompt, is_prompt_table, prompt_table
from askance.audits.compare.prompts import MAX_PROMPT_LENGTH, tidy
from askance.core.errors import InputError, raise_problems
from askance.core.text import join_words, pluralise, sanitise
from askance.files.folders import CLUTTER
from askance.files.images import SUFFIXES, bytes_to_store
from askance.human_review.errors import UserError, limit_length
from askance.store.images import ImageStore

MAX_FILES, MAX_FILE_BYTES, MAX_BYTES = 2000, 30_000_000, 1_000_000_000
UploadedFile = tuple[str, BinaryIO]


def import_upload(uploads: Sequence[UploadedFile], prompt: str, images: ImageStore) -> tuple[ImageFolder, list[str]]:
    """Store uploaded images, laid out as for `folder:`. Gives the folder, and warnings.

    `prompt` is for the images that have no other.
    """
    prompt, files, warnings = tidy(limit_length(prompt, MAX_PROMPT_LENGTH)), list(_named(uploads)), list[str]()
    if tables := {name: stream for name, stream in files if "/" not in name and is_prompt_table(name)}:
        prompts, warnings = _listed_prompts(tables)
        missing = prompts.keys() - dict(files).keys()
        raise_problems("The table names images that were not uploaded", sorted(missing))
    else:
        named = [name for name, _ in files if PurePosixPath(name).suffix.casefold() in SUFFIXES]
        prompts = {name: folder_prompt(name) or prompt for name in named}
    outputs, problems = [], []
    for name, stream in [(name, stream) for name, stream in files if name in prompts]:
        try:
            data = bytes_to_store(_read(name, stream), name)
            outputs.append((name, prompts[name], images.put(data)))
        except InputError as error:
            problems.append(str(error))
    raise_problems(f"{pluralise(len(problems), 'image')} cannot be used", problems)
    if not outputs:
        raise UserError("There is no image among the files.")
    if skipped := [name for name, _ in files if name not in prompts and name not in tables]:
        warnings.append(f"Skipped {pluralise(len(skipped), 'file')}: {join_words(skipped)}.")
    return ImageFolder.of(outputs), warnings


def _named(uploads: Sequence[UploadedFile]) -> Iterator[UploadedFile]:
    """Give each file with its name within the folder. Hidden files and clutter are left out."""
    for name, stream in uploads:
        parts = sanitise(name).replace("\\", "/").split("/")
        parts = parts[1:] or parts  # A browser puts the chosen folder's own name before each file's.
        if name and not any(part.startswith(".") or part.casefold() in CLUTTER for part in parts):
            yield "/".join(parts), stream


def _listed_prompts(tables: dict[str, BinaryIO]) -> tuple[dict[str, str], list[str]]:
    """Read each image's prompt from the uploaded table. Gives warnings too."""
    with TemporaryDirectory() as folder:
        copies = [Path(folder, f"prompts{PurePosixPath(name).suffix.casefold()}") for name in tables]
        for copy, (name, stream) in zip(copies, tables.items(), strict=True):
            copy.write_bytes(_read(name, stream))
        try:
            table = prompt_table(copies)
        except InputError as error:
            raise InputError(str(error).replace(str(copies[0]), copies[0].name)) from error
    assert table
    prompts = {PurePosixPath(row["image"].replace("\\", "/")).as_posix(): tidy(row["prompt"]) for row in table.rows}
    return prompts, list(table.warnings)


def _read(name: str, stream: BinaryIO) -> bytes:
    if len(data := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB.")
    return data
