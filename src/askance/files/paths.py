"""Finds the files whose names differ from a given one only in how they are written."""

import os
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

from askance.core.text import join_words

NameKey = Callable[[str], str]


def matching_paths(path: Path, key: NameKey) -> list[Path]:
    """List the paths that exist, and whose every part has the same `key` as this one's."""
    if os.path.lexists(path):
        return [path]
    missing = [path]
    while not os.path.lexists(missing[-1].parent) and missing[-1].parent != missing[-1]:
        missing.append(missing[-1].parent)
    found = [missing[-1].parent]
    for part in reversed(missing):
        found = [folder / name for folder in found for name in _names(folder, key).get(key(part.name), ())]
    return found


def suggest_path(path: Path) -> str:
    """Give a sentence, after a space, that names what a missing path may have meant. It is empty if nothing is near."""
    near = matching_paths(path, _loosely) or matching_paths(path, _without_suffix)
    near = [other for other in near if other != path]
    names = [repr(other.name if other.parent == path.parent else str(other)) for other in near]
    return f" Did you mean {join_words(names, 3, 'or')}?" if names else ""


def _loosely(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _without_suffix(name: str) -> str:
    return _loosely(name.rpartition(".")[0] or name)


def _names(folder: Path, key: NameKey) -> Mapping[str, list[str]]:
    """Group a folder's names by their key. A manifest may ask once for each of 100,000 rows, so it is cached."""
    try:
        return _listing(folder.absolute(), folder.stat().st_mtime_ns, key)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=32)
def _listing(folder: Path, _changed: int, key: NameKey) -> Mapping[str, list[str]]:
    names: dict[str, list[str]] = {}
    for entry in sorted(folder.iterdir()):
        names.setdefault(key(entry.name), []).append(entry.name)
    return names
