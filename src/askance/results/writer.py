"""Writes an output folder as one consistent set of files, and never at the cost of a file of the user's."""

import hashlib
import json
import logging
import os
import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path

import filelock

from askance.core.errors import InputError, StorageError, raise_problems
from askance.core.hashing import hash_bytes
from askance.core.limits import MAX_JSON_BYTES
from askance.files.text import read_json
from askance.files.writing import ADVICE, make_folder, owner_only, write_file
from askance.results.migrations import unlisted_files

FILE_LIST = ".askance-files.json"
ORIGIN = " from "
"""In the list, `NAME from KEY` has the hash of the file that a `Derived` gave."""
AUDIT_FILE = "audit.toml"
AUDIT_FILE_HEADING = "# `askance run` on this file repeats the run that wrote it. Paths are relative to this file.\n"
log = logging.getLogger(__name__)

Files = Iterable[tuple[str, bytes | Iterable[bytes]]]
"""Each file's name within the folder, and its content, whole or in parts."""
LOCK = ".askance.lock"
GITIGNORE = ".gitignore"
GITIGNORE_HEADING = "# Askance's results may show people, so git ignores them. To commit them, empty this file."
DRAFT = re.compile(r"\.[0-9a-f]{32}\.part")


@dataclass(frozen=True)
class Derived:
    """The parts of a large file. It is not written again to a folder that has it, unchanged, from the same `key`."""

    key: str
    """A hash of all that the content depends on. If it is empty, the file is always written."""
    parts: Callable[[], Iterable[bytes]]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.parts())


def written_files(folder: Path) -> dict[str, str]:
    """Give the name of each file that Askance wrote here and that is still there, with the hash that it had then."""
    try:
        listed = read_json(folder / FILE_LIST, MAX_JSON_BYTES)
    except InputError:
        return {name: hash_file(folder / name) for name in _unlisted_files(folder)}
    # The folder may have come from someone else, so its list cannot lead out of it.
    root = folder.resolve()
    inside = [name for name in listed if (folder / name).is_file() and (folder / name).resolve().is_relative_to(root)]
    return {name: listed[name] for name in inside}


def unchanged_files(folder: Path, written: Mapping[str, str]) -> dict[str, str]:
    """Pick those of `written_files` that are still as Askance wrote them. Each is read to tell."""
    return {name: digest for name, digest in written.items() if hash_file(folder / name) == digest}


def hash_file(path: Path) -> str:
    """Give the SHA-256 of a file, or nothing if it cannot be read."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def _unlisted_files(folder: Path) -> list[str]:
    """Tell Askance's files without the list. It is a hidden file, which a copy of the folder may have lost."""
    names, audit_file = unlisted_files(folder), folder / AUDIT_FILE
    if names and audit_file.is_file() and audit_file.read_bytes().startswith(AUDIT_FILE_HEADING.encode()):
        names.append(AUDIT_FILE)
    return names


def check_folder(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> None:
    """Raise if writing these names would replace an input or a file of the user's.

    A name that ends in a slash is a folder that gets images. No input may be read from it, or the next run would
    take them for the user's.
    """
    ours, root = written_files(folder), os.path.realpath(folder)
    read, problems = _real_paths(inputs), []
    for name in names:
        path, real = folder / name, os.path.realpath(folder / name)
        if name.endswith("/"):
            if root in read or any(Path(source).is_relative_to(real) for source in read):
                problems.append(f"{path} would get new images, and this run reads its own from there")
        elif real in read:
            problems.append(f"{path} is an input of this run, and would be replaced")
        elif os.path.lexists(path) and name not in ours:
            problems.append(f"{path} would be replaced, and Askance did not write it")
    raise_problems(f"{folder} cannot be the output folder. Choose another --out", problems)


def _real_paths(paths: Iterable[Path]) -> set[str]:
    """Follow the links in many paths. Most share their folder, which is resolved once."""
    real_folder, real = cache(lambda folder: os.path.realpath(folder).rstrip(os.sep)), set()
    for path in paths:
        folder, name = os.path.split(path)
        is_plain = os.name == "posix" and name not in ("", os.curdir, os.pardir) and not path.is_symlink()
        real.add(f"{real_folder(folder)}/{name}" if is_plain else os.path.realpath(path))
    return real


def write_folder(folder: Path, files: Files, inputs: Collection[Path] = ()) -> None:
    """Replace what Askance wrote in this folder by these files. The run's `inputs` stay, even if it wrote them.

    Everything is first written to a draft folder, so a full disk leaves the earlier set whole.
    """
    make_folder(folder, "output folder")
    drafts = folder / f".{uuid.uuid4().hex}.part"
    try:
        with filelock.FileLock(folder / LOCK):
            for leftover in (path for path in folder.iterdir() if DRAFT.fullmatch(path.name)):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
            _replace_files(folder, drafts, files, inputs)
    except OSError as error:
        raise StorageError(f"{folder} could not be written: {error.strerror or error}. {ADVICE}") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _replace_files(folder: Path, drafts: Path, files: Files, inputs: Collection[Path]) -> None:
    earlier = written_files(folder)
    drafts.mkdir(mode=0o700)
    unchanged = unchanged_files(folder, earlier)
    same, changed, origins = {}, {}, {}
    earlier_origins = _origins(folder)
    for wanted, content in files:
        name = _free_name(folder, wanted, unchanged) if wanted == AUDIT_FILE else wanted
        origin = f"{name}{ORIGIN}{content.key}" if isinstance(content, Derived) and content.key else ""
        if name in unchanged and earlier_origins.get(origin) == unchanged[name]:
            same[name] = unchanged[name]
        elif "/" in name and isinstance(content, bytes) and hash_bytes(content) == (digest := hash_file(folder / name)):
            same[name] = digest
        else:
            changed[name] = _write_draft(drafts / name, content)
        if origin:
            origins[origin] = same.get(name) or changed[name]
    check_folder(folder, changed, inputs)
    _keep_private(folder, earlier, [*changed, *(name for name in same if name in earlier)])

    stale = unchanged.keys() - same.keys() - changed.keys()
    kept = {name: unchanged[name] for name in _inputs_among(stale, folder, inputs)}
    # A picture of the user's that already has the right content stays theirs.
    listed = changed | kept | {name: digest for name, digest in same.items() if name in earlier}
    # If the process dies from here on, the list still names every file of ours, and results.json is missing.
    write_file(folder / FILE_LIST, json.dumps(listed | unchanged).encode())
    for name in sorted({*stale, *changed} - kept.keys(), key=lambda name: name != "results.json"):
        if name in unchanged:
            _remove(folder, name)
        elif name in earlier:
            aside = (folder / name).rename(folder / _free_name(folder, name, ()))
            log.warning("%s had been changed since Askance wrote it, so it was kept as %s.", folder / name, aside.name)
    write_file(folder / FILE_LIST, json.dumps(listed | origins, indent=1, sort_keys=True).encode())
    for name in sorted(changed, key=lambda name: name == "results.json"):
        for parent in reversed(Path(name).parents[:-1]):
            (folder / parent).mkdir(mode=0o700, exist_ok=True)
        shutil.move(drafts / name, folder / name)


def _origins(folder: Path) -> dict[str, str]:
    try:
        return {
            name: digest for name, digest in read_json(folder / FILE_LIST, MAX_JSON_BYTES).items() if ORIGIN in name
        }
    except InputError:
        return {}


def _keep_private(folder: Path, earlier: Collection[str], names: Iterable[str]) -> None:
    """Close the folder to other users, and have git ignore these names, unless it has files of the user's own.

    The names are listed, so that git still sees a file that the user adds later.
    """
    ignore = folder / GITIGNORE
    if ignore.is_file():
        lines = ignore.read_text("utf-8", "replace").splitlines()
        if lines[:1] != [GITIGNORE_HEADING]:
            return
    elif _holds_only(folder, earlier):
        lines = [GITIGNORE_HEADING, f"/{GITIGNORE}", f"/{LOCK}", f"/{FILE_LIST}", "/.*.part"]
        with suppress(OSError):  # It may be another user's, or on a drive that has no modes.
            folder.chmod(0o700)
    else:
        return
    lines += sorted({f"/{name.partition('/')[0]}" for name in names} - set(lines))
    write_file(ignore, "".join(f"{line}\n" for line in lines).encode())


def _holds_only(folder: Path, ours: Collection[str]) -> bool:
    """Tell whether all the files in a folder are Askance's."""
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        is_ours = name in ours or name in (LOCK, FILE_LIST) or DRAFT.match(name)
        if not is_ours and (path.is_symlink() or not path.is_dir()):
            return False
    return True


def _write_draft(path: Path, content: bytes | Iterable[bytes]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb", opener=owner_only) as stream:
        stream.writelines([content] if isinstance(content, bytes) else content)
        stream.flush()
        os.fsync(stream.fileno())
    return hash_file(path)


def _free_name(folder: Path, name: str, replaceable: Collection[str]) -> str:
    """Give the first of `name.ext`, `name-2.ext` and so on that no file of the user's has."""
    stem, _, suffix = name.rpartition(".")
    names = chain([name], (f"{stem}-{number}.{suffix}" for number in count(2)))
    return next(name for name in names if name in replaceable or not os.path.lexists(folder / name))


def _inputs_among(names: Collection[str], folder: Path, inputs: Collection[Path]) -> set[str]:
    """Pick the files that this run read, or that lie in a folder that it read. Earlier pages never count."""
    read, kept = _real_paths(inputs) if names else set(), set()
    for name in map(Path, names):
        was_read = any(os.path.realpath(folder / part) in read for part in (name, *name.parents))
        if was_read and (name.parent.name or name.suffix not in (".html", ".toml")):
            kept.add(name.as_posix())
    return kept


def _remove(folder: Path, name: str) -> None:
    """Remove a file, and the folders within `folder` that this leaves empty."""
    (folder / name).unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
