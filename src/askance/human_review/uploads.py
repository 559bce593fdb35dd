"""A folder of outputs that came through the browser, as files or as a .zip."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from askance.audits.compare.folder_reading import MAX_NAMED, FolderReader, no_prompt_warning
from askance.audits.compare.image_folder import ImageFolder
from askance.audits.compare.prompts import MAX_PROMPT_LENGTH, tidy
from askance.core.errors import raise_problems
from askance.core.text import pluralise
from askance.files.archives import UploadedFile, UploadLimits, unpack_upload
from askance.human_review.errors import UserError, limit_length
from askance.store.images import ImageStore

MAX_FILES, MAX_FILE_BYTES, MAX_BYTES = 2000, 30_000_000, 1_000_000_000
LABEL = "the upload"


def import_upload(uploads: Sequence[UploadedFile], prompt: str, images: ImageStore) -> tuple[ImageFolder, list[str]]:
    """Store uploaded images, which are read as for `folder:`. Gives the folder, and warnings.

    `prompt` is for the images that name none.
    """
    prompt = tidy(limit_length(prompt, MAX_PROMPT_LENGTH))
    with TemporaryDirectory() as root:
        problems = unpack_upload(uploads, Path(root), UploadLimits(MAX_FILES, MAX_FILE_BYTES, MAX_BYTES))
        reader = FolderReader(Path(root), LABEL, confined=True)
        reader.skipped |= {problem: problem for problem in problems}
        if not reader.listed:
            raise_problems("No image can be used", list(reader.skipped.values())[:MAX_NAMED])
            raise UserError("There is no image among the files.")
        contents = reader.read(images, prompt)
    return contents.folder, [*contents.warnings, *prompt_warnings(contents.folder, LABEL.capitalize())]


def prompt_warnings(folder: ImageFolder, label: str) -> list[str]:
    """Say which of a folder's images an audit cannot show under a prompt of their own."""
    shown = "No audit shows them." if folder.prompts else "An audit of one prompt takes them to answer it."
    warnings = no_prompt_warning(label, folder.files, shown)
    if long := sum(len(file.prompt) > MAX_PROMPT_LENGTH for file in folder.files):
        limit = f"An audit's prompt has at most {MAX_PROMPT_LENGTH:,} characters"
        warnings.append(f"{limit}, which leaves out {pluralise(long, 'image')}. `askance compare` takes them.")
    return warnings
