"""How a set of vectors clusters, and how unlike each other they are."""

import math

import numpy as np
import scipy

from askance.stats.arrays import Floats, Ints


def nested_clusters(vectors: Floats) -> dict[int, Ints]:
    """Label the vectors at each level by a cut at ceil(n / 2^level) clusters. Equal vectors are never parted.

    A level that only repeats the one before is left out.
    """
    size = len(vectors)
    if size < 2:
        return {0: np.zeros(size, dtype=np.int64)}
    hierarchy = scipy.cluster.hierarchy
    tree = hierarchy.linkage(vectors, "ward")
    distinct = len(np.unique(vectors, axis=0))
    levels: dict[int, int] = {}
    for level in range(math.ceil(math.log2(size)) + 1):
        levels.setdefault(min(math.ceil(size / 2**level), distinct), level)
    return {level: hierarchy.cut_tree(tree, n_clusters=[k])[:, 0].astype(np.int64) for k, level in levels.items()}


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
