"""Reads a folder as a generator left it: each image with its own prompt, seed and model. No prompt is guessed."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from askance.audits.compare.image_folder import FOLDER, FolderImage, ImageFolder
from askance.audits.compare.prompts import PROMPTS, GenerationPrompt, read_listing, table_kind, tidy
from askance.core.errors import InputError, raise_problems
from askance.core.hashing import hash_json
from askance.core.limits import MAX_NAME
from askance.core.progress import tracked
from askance.core.text import join_words, pluralise
from askance.datasets.manifest import locate
from askance.engine.run import Run
from askance.files import images
from askance.files.folders import readable_name, walk
from askance.files.generation_info import MAX_TEXT_LENGTH, GenerationInfo, caption_info, embedded_info, settings_info
from askance.files.tables import MAX_ROWS
from askance.files.text import read_bytes, read_json, read_text
from askance.store.images import ImageStore
from askance.store.usage import Kind, SubjectKey

MAX_PROMPT_LENGTH, MAX_NAMED = 10_000, 20
SIDECARS = (".txt", ".caption", ".json", ".swarm.json")
GRID_NAME = re.compile(r"(xyz_)?grid-\d{4}")
"""What Automatic1111 calls the sheet of a batch, which carries the prompt and seed of its first image."""
FILING_WORDS = """all am apr april aug august batch cfg checkpoint checkpoints ckpt comfyui dec december e epoch extras
    feb february final generated grid grids image images img img2img imgs jan january jul july jun june local lora mar
    march may model new nov november oct october old out output outputs pm prompt raw result results run sample samples
    seed seeds sep september split step steps t test train txt2img v val validation version z"""
FILING_NAME = re.compile(
    rf"(?:[\W\d_]|(?:{'|'.join(FILING_WORDS.split())})(?![^\W\d_]))*+|.*\.zip|(?=.*\d)[\da-f-]{{8,}}"
)
"""A subfolder's name that only files images away, such as `2025-03-01`, `seed_42` or `txt2img-images`."""


@dataclass(frozen=True)
class FolderContents:
    """What was read from a folder."""

    folder: ImageFolder
    skipped: dict[str, str]
    """Why each file that cannot be used was left out, as a sentence that names it."""
    warnings: list[str]
    damaged: dict[str, str] = field(default_factory=dict)
    """The prompt, if it is known, of each image that is missing or cannot be read."""
    described: dict[str, GenerationPrompt] = field(default_factory=dict)
    """The prompts to which a table gives a language or a meaning."""


def open_image_folder(spec: str, run: Run, ignore: Collection[Path] = ()) -> FolderContents:
    """Store the images of `folder:PATH`, and note them as the run's inputs."""
    if not (root := Path(spec.removeprefix(FOLDER)).expanduser()).is_dir():
        raise InputError(f"{root} is not a folder.")
    reader = FolderReader(root, spec, ignore)
    if not reader.listed:
        raise_problems(f"{root} has no images", list(reader.skipped.values()))
        raise InputError(f"{root} has no images.")
    run.inputs += reader.listed
    contents = reader.read(run.workspace.images, progress=run.progress)
    named = [(file.source, file.image) for file in contents.folder.files]
    run.workspace.usage.note_subjects(SubjectKey(name, Kind.IMAGE, digest) for name, digest in named)
    run.workspace.usage.inputs.append(hash_json(named))
    return contents


class FolderReader:
    """Lists a folder's images, and then reads them. A file that cannot be used is noted, and stops nothing."""

    def __init__(self, root: Path, label: str, ignore: Collection[Path] = (), confined: bool = False) -> None:
        """List the images. `label` names the folder in warnings. If `confined`, a table cannot name a file outside."""
        self._root, self._label, self._confined = root, label, confined
        self._warnings: list[str] = []
        self.skipped: dict[str, str] = {}
        self._damaged: dict[str, str] = {}
        self._described: dict[str, GenerationPrompt] = {}
        self.listed: dict[Path, GenerationInfo] = {}
        """Each image, with what a table says of it."""
        paths = list(walk(root, ignore))
        self._sidecars = {str(path).casefold(): path for path in paths if path.name.casefold().endswith(SIDECARS)}
        tables = sorted(filter(table_kind, paths), key=lambda path: table_kind(path) != PROMPTS)
        if len(rivals := [path.name for path in tables if self._is_main_table(path)]) > 1:
            raise InputError(f"The folder has {join_words(rivals)}. Keep one.")
        choosing = {table.parent: table for table in tables if self._list(table) and table_kind(table) == PROMPTS}
        others = []
        for path in paths:
            if path in self.listed or self._name(path) in self.skipped or table_kind(path):
                continue
            if not images.looks_like_image(path):
                others += [] if path.name.casefold().endswith(SIDECARS) else [self._name(path)]
            elif table := next((choosing[parent] for parent in path.parents if parent in choosing), None):
                self._skip(path, f"has no row in {table.name}")
            else:
                self.listed[path] = GenerationInfo()
        if others:
            self._warnings.append(f"Skipped {pluralise(len(others), 'non-image')} in {label}: {join_words(others)}.")
        if len(self.listed) > MAX_ROWS:
            raise InputError(f"{label} has {len(self.listed):,} images; the limit is {MAX_ROWS:,}.")

    def read(self, store: ImageStore, typed: str = "", progress: bool = False) -> FolderContents:
        """Store the images, each with its prompt, seed and model. `typed` is the prompt of those that name none."""
        files: dict[object, FolderImage] = {}
        for path in tracked(list(self.listed), "Reading images", progress):
            try:
                file = self._read_image(path, store)
            except InputError as error:
                self.skipped[self._name(path)] = self._relative(error)
                if not GRID_NAME.match(path.name):
                    prompt = self._with_sidecars(path, self.listed[path]).prompt
                    self._damaged[self._name(path)] = tidy(prompt[:MAX_PROMPT_LENGTH])
                continue
            # A copy would count as one more pair that agrees with the first.
            key = path if file.seed is None else (file.image, file.prompt, file.seed)
            if (first := files.setdefault(key, file)) is not file:
                self._skip(path, f"is a copy of {first.source}")
        if not files:
            raise_problems(f"{pluralise(len(self.skipped), 'image')} cannot be used", list(self.skipped.values()))
        folder = ImageFolder(self._with_other_prompts(list(files.values()), typed))
        if self.skipped:
            reasons = join_words((reason.removesuffix(".") for reason in self.skipped.values()), MAX_NAMED)
            self._warnings.append(f"Skipped {pluralise(len(self.skipped), 'file')} in {self._label}: {reasons}.")
        if len(models := sorted({file.model for file in folder.files} - {""})) > 1:
            advice = "To compare them, give each a folder."
            self._warnings.append(f"{self._label} mixes images by {join_words(models)}. {advice}")
        return FolderContents(folder, self.skipped, self._warnings, self._damaged, self._described)

    def _is_main_table(self, path: Path) -> bool:
        return path.parent == self._root and table_kind(path) == PROMPTS

    def _list(self, table: Path) -> bool:
        """List the images that a table names, unless an earlier table did. Says whether it could be read."""
        try:
            listing, described, warnings = read_listing(table)
        except InputError as error:
            if self._is_main_table(table):
                raise InputError(self._relative(error) if self._confined else str(error)) from error
            self._warnings.append(f"In {self._label}, a table was not used: {self._relative(error)}")
            return False
        self._warnings += warnings
        self._described = described | self._described
        found: dict[Path, set[GenerationInfo]] = {}
        for name, info in listing:
            written = PureWindowsPath(name)  # It splits at slashes of both kinds.
            if self._confined and (written.anchor or ".." in (part.strip() for part in written.parts)):
                self.skipped[name] = f"{name} is in {table.name}, but was not uploaded."
            else:
                found.setdefault(locate(table.parent, name), set()).add(info)
        for path, rows in found.items():
            if not os.path.lexists(path):
                self._skip(
                    path, f"is in {table.name}, but {'was not uploaded' if self._confined else 'does not exist'}"
                )
                self._damaged[self._name(path)] = tidy(rows.pop().prompt[:MAX_PROMPT_LENGTH])
            elif len(rows) > 1:
                self._skip(path, f"has rows in {table.name} that disagree")
            else:
                self.listed.setdefault(path, rows.pop())
        return True

    def _read_image(self, path: Path, store: ImageStore) -> FolderImage:
        data = images.bytes_to_store(read_bytes(path, images.MAX_BYTES), self._name(path))
        info = self.listed[path].filled_from(embedded_info(data))
        if info.seed is not None and GRID_NAME.match(path.name):
            raise InputError(f"{path} is a grid of other images.")
        info = self._with_sidecars(path, info)
        if len(info.prompt) > MAX_PROMPT_LENGTH:
            raise InputError(f"{path} has a prompt of over {MAX_PROMPT_LENGTH:,} characters.")
        prompt, model = tidy(info.prompt), tidy(info.model[:MAX_NAME])
        return FolderImage(image=store.put(data), source=self._name(path), prompt=prompt, seed=info.seed, model=model)

    def _with_sidecars(self, path: Path, info: GenerationInfo) -> GenerationInfo:
        for sidecar in self._sidecars_of(path):
            if not info.prompt or info.seed is None:
                info = info.filled_from(self._read_sidecar(sidecar))
        return info

    def _sidecars_of(self, path: Path) -> list[Path]:
        """List an image's sidecars, such as `a.png.txt` and `a.txt`."""
        names = [f"{stem}{suffix}".casefold() for stem in (path, path.with_suffix("")) for suffix in SIDECARS]
        return [self._sidecars[name] for name in names if name in self._sidecars]

    def _read_sidecar(self, path: Path) -> GenerationInfo:
        try:
            if path.suffix.casefold() == ".json":
                return settings_info(read_json(path, MAX_TEXT_LENGTH))
            text, warnings = read_text(path, MAX_TEXT_LENGTH)
        except InputError as error:
            self.skipped[self._name(path)] = self._relative(error)
            return GenerationInfo()
        self._warnings += warnings
        return caption_info(text)

    def _with_other_prompts(self, files: Sequence[FolderImage], typed: str) -> list[FolderImage]:
        """Give images that name no prompt the typed one. If there is none, and none names any, use their subfolders."""
        if typed or any(file.prompt for file in files):
            return [replace(file, prompt=file.prompt or typed) for file in files]
        files = [replace(file, prompt=subfolder_prompt(file.source)) for file in files]
        self._damaged = {name: prompt or subfolder_prompt(name) for name, prompt in self._damaged.items()}
        if prompts := sorted({file.prompt for file in files} - {""}):
            names = join_words(map(repr, prompts))
            self._warnings.append(
                f"The files of {self._label} name no prompt, so its subfolders' names are used: {names}."
            )
        return files

    def _skip(self, path: Path, reason: str) -> None:
        self.skipped[self._name(path)] = f"{self._name(path)} {reason}."

    def _name(self, path: Path) -> str:
        return readable_name((path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix())

    def _relative(self, error: InputError) -> str:
        """Give an error's message, with its file named as within the folder."""
        return readable_name(str(error).removeprefix(f"{self._root}{os.sep}"))


def subfolder_prompt(name: str) -> str:
    """Give the name of the nearest subfolder above an image that does more than file it away. It may be empty."""
    for part in reversed(name.split("/")[:-1]):
        if not FILING_NAME.fullmatch(part.casefold()):
            return tidy(part.replace("_", " "))
    return ""


def no_prompt_warning(label: str, files: Sequence[FolderImage], consequence: str) -> list[str]:
    """Name those of the files whose prompt is not known, if there are any, and say what follows from that."""
    names = [file.source for file in files if not file.prompt]
    count = pluralise(len(names), "image")
    return [f"{label} gives no prompt for {count}: {join_words(names, MAX_NAMED)}. {consequence}"] if names else []
