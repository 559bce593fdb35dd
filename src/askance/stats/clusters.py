"""Ward's clustering, cut at ever fewer clusters."""

import math

import numpy as np
from scipy.cluster import hierarchy

from askance.stats.arrays import Floats, Ints


def nested_clusters(vectors: Floats) -> dict[int, Ints]:
    """Label the vectors at each level by a cut at ceil(n / 2^level) clusters. Equal vectors are never parted.

    A level that only repeats the one before is left out.
    """
    size = len(vectors)
    if size < 2:
        return {0: np.zeros(size, dtype=np.int64)}
    tree = hierarchy.linkage(vectors, "ward")
    distinct = len(np.unique(vectors, axis=0))
    levels: dict[int, int] = {}
    for level in range(math.ceil(math.log2(size)) + 1):
        levels.setdefault(min(math.ceil(size / 2**level), distinct), level)
    return {level: hierarchy.cut_tree(tree, n_clusters=[k])[:, 0].astype(np.int64) for k, level in levels.items()}
