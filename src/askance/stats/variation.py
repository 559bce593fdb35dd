"""How far groups' means lie apart, against how far they would by chance."""

from dataclasses import dataclass

import numpy as np

from askance.stats.arrays import Floats, Ints, divide, nanmean, nansd
from askance.stats.nulls import PERMUTATIONS, against_null

BATCH = 100


@dataclass(frozen=True)
class Variation:
    """How far groups' means lie apart, and its permutation test."""

    strength: float
    null_strength: float
    """The mean strength when subjects' labels are shuffled."""
    p_value: float


def variation_strength(values: Floats, labels: Ints, seed: int, permutations: int = PERMUTATIONS) -> Variation:
    """Test the mean over columns of the SD of the groups' means. `labels` numbers each row's group from 0."""
    present = (~np.isnan(values)).astype(np.float64)
    filled = np.nan_to_num(values)
    levels = np.arange(labels.max(initial=0) + 1)

    def strengths(assignments: Ints) -> Floats:
        members = (assignments[:, None] == levels[:, None]).astype(np.float64)
        return nanmean(nansd(divide(members @ filled, members @ present), axis=1), axis=1)

    observed = float(strengths(labels[None])[0])
    if np.isnan(observed):
        return Variation(np.nan, np.nan, np.nan)
    generator = np.random.default_rng(seed)
    batches = [min(BATCH, permutations - done) for done in range(0, permutations, BATCH)]
    null = [strengths(generator.permuted(np.tile(labels, (size, 1)), axis=1)) for size in batches]
    tested = against_null(observed, np.concatenate(null))
    return Variation(observed, tested.null_value, tested.p_value)


def row_means(values: Floats) -> Floats:
    """Average each row, adjusted so that lacking a high or a low column does not move it."""
    columns = nanmean(values)
    return nanmean(values - columns, axis=1) + nanmean(columns)
