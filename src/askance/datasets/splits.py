"""The files of a data set, sorted into subsets and splits by its card or else by their names, as `datasets` does."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askance.core.errors import InputError
from askance.core.text import format_error, join_words, pluralise
from askance.datasets.manifest import locate
from askance.datasets.selection import Selection

CARD = "README.md"
SHARD = re.compile(r"(?P<split>.+)-\d{5}-of-(?P<count>\d{5}).*\.parquet")
DEFAULT_SPLIT = "train"
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}

Splits = dict[str, list[str]]
"""The names of each split's files."""


@dataclass(frozen=True)
class DataFiles:
    """The files of a data set, each named by its path from `root`."""

    source: str
    """What an error calls the data set."""
    root: Path
    names: Sequence[str]
    only: str | None = None
    """The one table to read, if the user named it and not its folder."""

    @classmethod
    def of_file(cls, path: Path) -> "DataFiles":
        """Make the data set of one table."""
        return cls(str(path), path.parent, [path.name], only=path.name)

    def get(self, name: str) -> Path:
        """Give the path of one of the files, ready to be read."""
        return self.root / name

    def find(self, table: str, name: str) -> Path | None:
        """Give the path of an image that a table names, from the table's folder or else from the root."""
        if "/" not in table:  # Its folder is the root.
            return locate(self.root, name)
        beside = locate((self.root / table).parent, name)
        from_root = locate(self.root, name)
        return from_root if os.path.lexists(from_root) and not os.path.lexists(beside) else beside

    def fetch(self, paths: Collection[Path]) -> None:
        """Make the paths that `find` gave ready to be read. In a folder, they are."""


def choose_files(files: DataFiles, names: Sequence[str], selection: Selection) -> tuple[list[str], list[str]]:
    """Give those of `names` that are in the chosen subset and splits, and any warnings. No split means all."""
    subset = _choose_subset(files, selection.subset)
    folder = str(subset.get("data_dir") or "")
    warnings: list[str] = []
    if "data_files" in subset:
        splits = _by_card(files, subset["data_files"], folder, names)
    else:
        inside = posixpath.normpath(folder) + "/"
        splits, warnings = _by_name([name for name in names if inside == "./" or name.startswith(inside)])
    by_lower_case = {split.casefold(): split for split in splits}
    chosen: set[str] = set()
    missing = []
    for request in selection.splits or splits:
        split = request if request in splits else by_lower_case.get(request.casefold())
        if split is None:
            raise InputError(f"{files.source} has no split {request!r}. It has {join_words(splits, 20) or 'none'}.")
        if not splits[split]:
            missing.append(repr(split))
        chosen.update(splits[split])
    if not chosen:
        what = f"The {CARD} of {files.source} lists no Parquet file, metadata or image that is there"
        raise InputError(f"{what}. Give the file or the subfolder to read instead.")
    if missing:
        advice = "Download it again, or name only the splits that are there with --split."
        raise InputError(f"{files.source} lacks the files of the split {join_words(missing)}. {advice}")
    _check_shards(files.source, names, chosen)
    return sorted(chosen), warnings


def _choose_subset(files: DataFiles, wanted: str | None) -> Mapping[str, Any]:
    """Give the card's entry for the subset that is wanted, or for the default one."""
    subsets = _read_subsets(files)
    listed = join_words(subsets, 30)
    if wanted is not None:
        if wanted not in subsets:
            known = f"It has {listed}." if subsets else f"It has no {CARD} that lists any."
            raise InputError(f"{files.source} has no subset {wanted!r}. {known}")
        return subsets[wanted]
    defaults = [one for name, one in subsets.items() if len(subsets) == 1 or name == "default" or one.get("default")]
    if subsets and len(defaults) != 1:
        raise InputError(f"{files.source} has the subsets {listed}. Choose one with --subset.")
    return defaults[0] if defaults else {}


def _read_subsets(files: DataFiles) -> dict[str, Mapping[str, Any]]:
    from huggingface_hub import metadata_load
    from yaml import YAMLError

    if CARD not in files.names:
        return {}
    try:
        card = metadata_load(files.get(CARD)) or {}
        return {str(subset["config_name"]): subset for subset in card.get("configs") or ()}
    except (YAMLError, OSError, ValueError, KeyError, TypeError) as error:
        raise _bad_card(files, error) from error


def _by_card(files: DataFiles, listed: Any, folder: str, names: Sequence[str]) -> Splits:
    """Match names to a card's `data_files`: one pattern, a list of them, or a list of `split` and `path`."""
    from fsspec.utils import glob_translate

    splits: Splits = {}
    try:
        for entry in _as_list(listed):
            split, patterns = (entry["split"], entry["path"]) if isinstance(entry, dict) else (DEFAULT_SPLIT, entry)
            found = splits.setdefault(str(split), [])
            for pattern in _as_list(patterns):
                matcher = re.compile(glob_translate(posixpath.normpath(posixpath.join(folder, pattern))))
                found += [name for name in names if matcher.match(name)]
    except (ValueError, KeyError, TypeError) as error:
        raise _bad_card(files, error) from error
    return splits


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _bad_card(files: DataFiles, error: Exception) -> InputError:
    return InputError(f"The `configs` in the {CARD} of {files.source} cannot be read ({format_error(error)}).")


def _by_name(names: Sequence[str]) -> tuple[Splits, list[str]]:
    """Sort files by the first rule that finds any split in their names. The others are left out with a warning."""
    for rule in (_splits_of_shard, splits_of_folder, _splits_of_file):
        splits: Splits = {}
        others = []
        for name in names:
            found = rule(name)
            for split in found:
                splits.setdefault(split, []).append(name)
            if not found:
                others.append(name)
        if splits:
            left_out = f"Left out {pluralise(len(others), 'file')} in no split: {join_words(others)}."
            return splits, [left_out] if others else []
    return {DEFAULT_SPLIT: list(names)}, []


def _splits_of_shard(name: str) -> list[str]:
    folder, file = posixpath.split(name)
    shard = SHARD.fullmatch(file)
    return [shard["split"]] if shard and folder == "data" else []


def splits_of_folder(name: str) -> list[str]:
    """List the splits that the folders in a file's path name. `eval_faces/train/a.png` is in two."""
    return _named_splits(posixpath.dirname(name))


def _splits_of_file(name: str) -> list[str]:
    file = posixpath.basename(name)
    shard = SHARD.fullmatch(file)
    return _named_splits(file) or ([shard["split"]] if shard else [])


def _named_splits(text: str) -> list[str]:
    return sorted({SPLIT_WORDS[word] for word in re.split(r"[-._ /0-9]+", text) if word in SPLIT_WORDS})


def _check_shards(source: str, names: Sequence[str], chosen: Collection[str]) -> None:
    """Raise if fewer shards are there than the chosen ones' names count, as after a download that was cut short.

    Rows are often sorted, so the shards that are there may lack a whole group. A card may choose only some of them.
    """
    series: dict[tuple[str, int], list[str]] = defaultdict(list)
    for name in names:
        if shard := SHARD.fullmatch(name):
            series[shard["split"], int(shard["count"])].append(name)
    for (stem, count), present in series.items():
        if len(present) < count and any(name in chosen for name in present):
            advice = "Download the rest. To audit only a part, give one shard's file."
            raise InputError(f"{source} has only {len(present):,} of the {count:,} shards of {stem}. {advice}")
