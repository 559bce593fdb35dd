"""Reads which images are labelled normal or weird, to measure a score against."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from askance.core.errors import InputError, raise_problems
from askance.core.text import join_words
from askance.datasets.image_lists import ImageList, ImageRecord, check_rows, labelled, real_path
from askance.datasets.manifest import locate
from askance.datasets.stimuli import one_spelling
from askance.files.folders import readable_name
from askance.files.tables import Row, read_table
from askance.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Labels:
    """The labels that a score is measured against, and the clusters of images that are not independent."""

    places: Ints
    """Which of the images these are."""
    weird: Bools
    clusters: Ints

    @classmethod
    def of(cls, items: Sequence[ImageRecord], scores: Floats) -> Self:
        """Collect the images that have both a label and a score. An image in no pair is a cluster of its own."""
        places = [place for place, item in enumerate(items) if item.label and not np.isnan(scores[place])]
        numbers: dict[object, int] = {}
        clusters = [numbers.setdefault(items[place].pair or place, len(numbers)) for place in places]
        weird = [items[place].label == "weird" for place in places]
        return cls(np.array(places, dtype=np.int64), np.array(weird, dtype=bool), np.array(clusters, dtype=np.int64))

    @property
    def fewest(self) -> int:
        """Count the independent examples of the rarer label."""
        return min(len(set(self.clusters[kind])) for kind in (self.weird, ~self.weird))


def with_labels(items: Sequence[ImageRecord], path: Path) -> ImageList:
    """Give the items the labels of a table, in place of any others.

    A row names its image by id, by path, or by a file name that is unique.
    """
    table = read_table(path, ["label"])
    if not {"id", "image"} & set(table.columns):
        raise InputError(f"{path} needs a column `image` or `id`, to say what each label is for.")
    aliases = _aliases(items)
    matches: dict[str, str] = {}
    strays, problems = [], []
    for row in table.rows:
        names = [name for name in (row["id"], row["image"].replace("\\", "/")) if name]
        file = real_path(locate(path.parent, row.as_written("image"))) if row["image"] else None
        ids = next((known[key] for known in aliases for key in (*names, file) if key in known), [])
        if len(ids) > 1:
            problems.append(f"row {row.number} could mean {join_words(ids)}")
        elif ids:
            matches[row.origin] = ids[0]
        else:
            strays.append(f"row {row.number} ({names[0] if names else 'no name'})")
    raise_problems(f"{path} cannot be used", problems)
    check_rows(path, table.rows, matches)
    if not matches:
        raise InputError(f"No row of {path} names one of the images, such as {items[0].id!r}: {join_words(strays, 3)}.")
    rows = {matches[row.origin]: row for row in table.rows if row.origin in matches}
    warning = f"In {path.name}, these name none of the images, and were left out: {join_words(strays)}."
    warnings = [*table.warnings, warning] if strays else list(table.warnings)
    return [labelled(item, rows.get(item.id, Row(0, {}))) for item in items], warnings


def tidied(items: Sequence[ImageRecord]) -> list[ImageRecord]:
    """Sort the items by id, and give one spelling to pairs such as `1` and `1.0`."""
    spelling = one_spelling([item.pair for item in items if item.pair])
    return [replace(item, pair=spelling.get(item.pair or "")) for item in sorted(items, key=lambda item: item.id)]


def _aliases(items: Sequence[ImageRecord]) -> list[Mapping[object, list[str]]]:
    """Map each name for an image to the ids that it could mean: first the exact names, and then the loose ones."""
    exact: dict[object, list[str]] = defaultdict(list)
    loose: dict[object, list[str]] = defaultdict(list)
    for item in items:
        exact[item.id].append(item.id)
        if item.path:
            exact[real_path(item.path)].append(item.id)
        if item.path or item.embedded:
            name = PurePosixPath(readable_name(item.path.name) if item.path else PurePosixPath(item.id).name)
            for alias in {name.name, name.stem, item.id.removesuffix(name.suffix)}:
                loose[alias].append(item.id)
    return [exact, loose]
