"""How unlike each other a set of vectors are."""

import numpy as np

from askance.stats.arrays import Floats


def diversity_pseudovalues(vectors: Floats) -> Floats:
    """Compute the jackknife's pseudovalues for the mean cosine distance between two of these unit vectors.

    Their mean is that distance, and their spread gives its interval. Two vectors have one distance and so no spread:
    the second's value is then NaN.
    """
    size, distances = len(vectors), 1 - vectors @ vectors.T
    np.fill_diagonal(distances, 0)
    if size < 3:
        return np.array([distances.max() if size == 2 else np.nan, np.nan][:size])
    total = distances.sum()
    return np.asarray(total / (size - 1) - (total - 2 * distances.sum(axis=1)) / (size - 2), dtype=np.float64)
