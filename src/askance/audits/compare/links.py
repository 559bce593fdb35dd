"""Which answers go together.

Prompts differ in whom they draw, so two answers can go together over all pictures and yet in no prompt's. A link is
therefore tested within prompts, and how the prompts' own shares go together is told apart.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from askance.audits.compare.images import GeneratedImage
from askance.results.tables import floats, from_rows, texts
from askance.scorers.attributes import UNCLEAR, YES_NO, Attribute
from askance.stats.arrays import Floats, Ints
from askance.stats.proportions import gap_in_shares
from askance.stats.strata import link_within_strata

LINKS = {**texts("generator", "question", "other"), "n": pl.Int64}
BETWEEN_PROMPTS = LINKS | floats("correlation", "ci_low", "ci_high")
LINKS |= floats("if_yes", "if_no", "difference", "ci_low", "ci_high", "p_value", "q_value")
FEWEST_PROMPTS = 4
"""A correlation over fewer has no interval."""


class _Answer(NamedTuple):
    """Whether each picture has one level. It is NaN where the picture has none."""

    attribute: str
    name: str
    values: Floats


def link_tables(
    images: Sequence[GeneratedImage], generators: Sequence[str], attributes: Sequence[Attribute]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the links within prompts, for each generator and (as null) for all; and those between prompts."""
    within, between = [], []
    for name in [*generators, None] if len(generators) > 1 else generators:
        own = [image for image in images if name in (None, image.generator)]
        numbers: dict[object, int] = {}
        strata = [numbers.setdefault((image.generator, image.prompt.prompt), len(numbers)) for image in own]
        for first, second in combinations(list(_answers(own, attributes)), 2):
            if first.attribute == second.attribute:
                continue
            tables = _counts(first.values, second.values, np.array(strata, dtype=np.int64))
            within.append((name, first.name, second.name, int(tables.sum()), *_within(tables), None))
            if name and (found := _between(tables)):
                between.append((name, first.name, second.name, len(tables), *found))
    return from_rows(within, LINKS), from_rows(between, BETWEEN_PROMPTS)


def _answers(images: Sequence[GeneratedImage], attributes: Sequence[Attribute]) -> Iterator[_Answer]:
    """Turn each level into a yes or a no. Of two levels, the second would only mirror the first."""
    for attribute in attributes:
        labels = [image.label(attribute.name) for image in images]
        for level in attribute.levels if attribute.levels[2:] else attribute.levels[:1]:
            values = np.array([np.nan if label in (None, UNCLEAR) else label == level for label in labels], float)
            name = attribute.name if attribute.levels == YES_NO else f"{attribute.name}: {level}"
            yield _Answer(attribute.name, name, values)


def _counts(first: Floats, second: Floats, strata: Ints) -> Ints:
    """Count by stratum, first answer and second answer, with yes first."""
    known = ~np.isnan(first + second)
    tables = np.zeros((strata.max(initial=0) + 1, 2, 2), dtype=np.int64)
    np.add.at(tables, (strata[known], 1 - first[known].astype(int), 1 - second[known].astype(int)), 1)
    return np.asarray(tables[tables.any(axis=(1, 2))])


def _within(tables: Ints) -> tuple[float | None, ...]:
    telling = tables[(tables.sum(axis=2) > 0).all(axis=1)]
    if len(telling) != 1:
        return link_within_strata(telling) or (None,) * 6
    (both, second), (with_first, without) = telling[0, :, 0].tolist(), telling[0].sum(axis=1).tolist()
    return both / with_first, second / without, *gap_in_shares(both, with_first, second, without)


def _between(tables: Ints) -> tuple[float, float, float] | None:
    """Correlate the two shares over prompts."""
    totals = tables.sum(axis=(1, 2))
    first, second = tables[:, 0].sum(axis=1) / totals, tables[:, :, 0].sum(axis=1) / totals
    if len(tables) < FEWEST_PROMPTS or not (np.ptp(first) and np.ptp(second)):
        return None
    found = scipy.stats.pearsonr(first, second)
    low, high = found.confidence_interval()
    return float(found.statistic), float(low), float(high)
