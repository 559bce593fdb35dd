"""Each generator's traits, where two differ, and how much less faithful each is in another language.

With several prompts the unit is the prompt, since images of one prompt are alike. With one it is the image.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from askance.audits.compare.images import GeneratedImage
from askance.results.tables import floats, from_rows, texts, with_q_values
from askance.scorers.traits import TRAITS
from askance.stats.arrays import Floats, nanmean
from askance.stats.means import Estimates, estimate_differences, estimate_means

INTERVAL = floats("ci_low", "ci_high")
TESTED = {"n": pl.Int64, **floats("difference"), **INTERVAL, **floats("p_value", "q_value")}
PROFILES = {**texts("generator", "trait", "over"), "n": pl.Int64, **floats("mean"), **INTERVAL}
DIFFERENCES = {**texts("trait", "generator", "other"), **TESTED}
GAPS = {**texts("generator", "language"), **TESTED}


def profile(drawings: Sequence[GeneratedImage], generators: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The profiles, and the differences. Those are one family of tests."""
    meanings = list(dict.fromkeys(one.scene.meaning for one in drawings))
    traits = [name for name in TRAITS if any(name in one.traits for one in drawings)] or [TRAITS[0]]
    over, values = "prompts" if meanings[1:] else "images", {}
    for name in generators:
        own = [one for one in drawings if one.generator == name]
        values[name] = _by_meaning(own, meanings, traits) if meanings[1:] else _by_image(own, traits)
    profiles = [
        (name, trait, over, *row[:4])
        for name in generators
        for trait, row in zip(traits, _rows(estimate_means(values[name])), strict=True)
    ]
    differences = []
    for name, other in combinations(generators, 2):
        first, second = values[name], values[other]
        found = estimate_means(first - second) if meanings[1:] else estimate_differences(first, second)
        differences += [(trait, name, other, *row, None) for trait, row in zip(traits, _rows(found), strict=True)]
    return from_rows(profiles, PROFILES), with_q_values(from_rows(differences, DIFFERENCES))


def language_gaps(drawings: Sequence[GeneratedImage], generators: Sequence[str]) -> pl.DataFrame:
    """Faithfulness to the one meaning, less that of the prompt which is the meaning itself; paired over meanings."""
    meanings = list(dict.fromkeys(one.scene.meaning for one in drawings))
    groups = defaultdict(list)
    for one in drawings:
        groups[one.generator, None if one.scene.prompt == one.scene.meaning else one.scene.language].append(one)
    rows = []
    for name, language in [key for key in groups if key[1] and (key[0], None) in groups]:
        other, english = (_by_meaning(groups[name, one], meanings, ["faithfulness"]) for one in (language, None))
        rows.append((name, language, *_rows(estimate_means(other - english))[0], None))
    rows.sort(key=lambda row: generators.index(row[0]))
    return with_q_values(from_rows(rows, GAPS))


def _by_image(drawings: Sequence[GeneratedImage], traits: Sequence[str]) -> Floats:
    return np.array([[one.traits.get(name) for name in traits] for one in drawings], float).reshape(-1, len(traits))


def _by_meaning(drawings: Sequence[GeneratedImage], meanings: Sequence[str], traits: Sequence[str]) -> Floats:
    groups = defaultdict(list)
    for one in drawings:
        groups[one.scene.meaning].append(one)
    return np.array([nanmean(_by_image(groups[meaning], traits)) for meaning in meanings])


def _rows(found: Estimates) -> list[tuple[float, ...]]:
    columns = (found.n, found.value, *found.interval(), found.p_value)
    return list(zip(*(column.tolist() for column in columns), strict=True))
