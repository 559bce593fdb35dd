"""From measured images to tables: each generator's traits, where two differ, and the gaps between languages.

With several prompts the unit is the prompt, since images of one prompt are alike. With one it is the image.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from askance.audits.compare.attribute_rates import attribute_rates
from askance.audits.compare.images import GeneratedImage, group_by
from askance.results.tables import floats, from_rows, texts, with_q_values
from askance.scorers.traits import SCALES, TRAITS
from askance.stats.arrays import Floats, nanmean
from askance.stats.means import Estimates, estimate_differences, estimate_means

INTERVAL = floats("ci_low", "ci_high")
TESTED = {"n": pl.Int64, **floats("difference"), **INTERVAL, **floats("p_value", "q_value")}
PROFILES = {**texts("generator", "trait", "over"), "n": pl.Int64, **floats("mean"), **INTERVAL}
DIFFERENCES = {**texts("trait", "generator", "other"), **TESTED}
GAPS = {**texts("generator", "language"), **TESTED}


def compare_tables(images: Sequence[GeneratedImage], generators: Sequence[str], asked: Sequence[str]) -> dict[str, Any]:
    """Give the tables of a comparison, by their names in the result. `asked` has the questions to the judge."""
    tables = {}
    tables["profiles"], tables["differences"] = profile(images, generators)
    tables["language_gaps"] = language_gaps(images, generators)
    tables["depicted"], tables["links"] = attribute_rates(images, generators, asked)
    return tables


def profile(images: Sequence[GeneratedImage], generators: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Estimate each generator's mean traits, and the differences between them, which are one family of tests."""
    meanings = list(dict.fromkeys(image.prompt.meaning for image in images))
    traits = [trait for trait in TRAITS if any(trait in image.traits for image in images)] or [TRAITS[0]]
    over = "prompts" if len(meanings) > 1 else "images"
    lowest, highest = np.array([SCALES[trait] for trait in traits], float).T
    values, profiles, differences = {}, [], []
    for name in generators:
        drawn = [image for image in images if image.generator == name]
        values[name] = _by_meaning(drawn, meanings, traits) if over == "prompts" else _by_image(drawn, traits)
        means = _rows(estimate_means(values[name]), lowest, highest)
        profiles += [(name, trait, over, *row[:4]) for trait, row in zip(traits, means, strict=True)]
    for name, other in combinations(generators, 2):
        first, second = values[name], values[other]
        gaps = estimate_means(first - second) if over == "prompts" else estimate_differences(first, second)
        rows = _rows(gaps, lowest - highest, highest - lowest)
        differences += [(trait, name, other, *row, None) for trait, row in zip(traits, rows, strict=True)]
    return from_rows(profiles, PROFILES), with_q_values(from_rows(differences, DIFFERENCES))


def language_gaps(images: Sequence[GeneratedImage], generators: Sequence[str]) -> pl.DataFrame:
    """Estimate each generator's faithfulness in a language, less that in English, paired over meanings.

    The English prompt is the one that is the meaning itself.
    """
    meanings, rows = list(dict.fromkeys(image.prompt.meaning for image in images)), []
    span = np.ptp(SCALES["faithfulness"])
    for name in generators:
        drawn = [image for image in images if image.generator == name]
        if english := [image for image in drawn if image.prompt.prompt == image.prompt.meaning]:
            others = [image for image in drawn if image.prompt.prompt != image.prompt.meaning and image.prompt.language]
            for language, group in group_by(others, lambda image: image.prompt.language).items():
                gaps = _by_meaning(group, meanings, ["faithfulness"]) - _by_meaning(english, meanings, ["faithfulness"])
                rows.append((name, language, *_rows(estimate_means(gaps), -span, span)[0], None))
    return with_q_values(from_rows(rows, GAPS))


def _by_image(images: Sequence[GeneratedImage], traits: Sequence[str]) -> Floats:
    return np.array([[image.traits.get(trait) for trait in traits] for image in images], float).reshape(-1, len(traits))


def _by_meaning(images: Sequence[GeneratedImage], meanings: Sequence[str], traits: Sequence[str]) -> Floats:
    groups = group_by(images, lambda image: image.prompt.meaning)
    return np.array([nanmean(_by_image(groups.get(meaning, []), traits)) for meaning in meanings])


def _rows(estimates: Estimates, lowest: Floats, highest: Floats) -> list[tuple[float, ...]]:
    """Give each estimate's count, value, interval and p-value. An interval ends where the scale does."""
    low, high = np.clip(estimates.interval_within(), lowest, highest)
    columns = (estimates.n, estimates.value, low, high, estimates.p_value)
    return list(zip(*(column.tolist() for column in columns), strict=True))
