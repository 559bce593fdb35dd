"""Tells which files in an output folder Askance wrote. It replaces or removes no others."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from askance.core.errors import InputError
from askance.files.text import read_json
from askance.results.tables import read_csv, texts

FILE_LIST = ".askance-files.json"
AUDIT_FILE = "audit.toml"
AUDIT_FILE_HEADING = "# `askance run` on this file repeats the run that wrote it. Paths are relative to this file.\n"
MAX_JSON_BYTES = 1_000_000_000
UNLISTED = {
    "bias": r"plan\.json|(judgements|effects|answers)\.csv",
    "diff": r"(effects|baselines|gaps)\.csv",
    "stimuli": r"(attempts|manifest)\.csv|sheet-\d+\.html",
    "persuasion": r"(lifts|items|steps|choices)\.csv|items-\d+\.html|images/[0-9a-f]{64}\.jpg",
    "rank": r"(utilities|choices)\.csv",
    "realism": r"(images|pairs)\.csv|calibration\.json|gallery-\d+\.html",
    "compare": r"(images|profiles)\.csv|images/\d+-[^/]*/\d{4,}\.\w+",
}
"""What each audit writes beside results.json and report.html. The first release kept no list of its files."""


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
    """Tell Askance's files by their names, if the folder's results.json is one of ours."""
    try:
        results = read_json(folder / "results.json", MAX_JSON_BYTES)
        pattern = rf"results\.json|report\.html|{UNLISTED[results['audit']]}"
        generated = results["audit"] == "bias" and results["provenance"]["edit_checks"]
    except (InputError, KeyError, TypeError):
        return []
    paths = (*folder.iterdir(), *folder.glob("images/**/*"))
    present = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    names = [name for name in present if re.fullmatch(pattern, name)]
    with suppress(InputError):
        if results["audit"] == "stimuli":
            names += _stimuli_images(folder, present)
    if AUDIT_FILE in present and (folder / AUDIT_FILE).read_bytes().startswith(AUDIT_FILE_HEADING.encode()):
        names.append(AUDIT_FILE)
    if generated:
        names += [f"stimuli/{name}" for name in _unlisted_files(folder / "stimuli")]
    return names


def _stimuli_images(folder: Path, present: Sequence[str]) -> list[str]:
    """Users add their own photographs to a manifest, so an image counts only if it is a base or was an attempt."""
    listed = set(read_csv(folder / "manifest.csv", texts("image"))["image"]).intersection(present)
    attempted = set(read_csv(folder / "attempts.csv", texts("hash"))["hash"])
    return [name for name in listed if name.endswith("/base.jpg") or hash_file(folder / name) in attempted]
