"""Ways to reduce each row of values to one. Rows are padded with NaN, and an empty one gives NaN."""

import numpy as np

from askance.stats.arrays import Floats, count, divide


def lower_centre(values: Floats) -> Floats:
    """Find each row's lower centre of two-means.

    In one dimension the best split is a cut in the sorted values, so it is exact.
    """
    ordered = np.sort(values, axis=1)
    below, sizes = np.nancumsum(ordered, axis=1), np.arange(1, values.shape[1] + 1)
    others = count(values, axis=1)[:, None] - sizes
    lower, upper = below / sizes, divide(below[:, -1:] - below, others)
    between = np.nan_to_num(sizes * others * (upper - lower) ** 2, nan=-1)
    return np.where(others[:, 0] < 0, np.nan, lower[np.arange(len(values)), between.argmax(axis=1)])


def lowest(values: Floats) -> Floats:
    """Find each row's minimum."""
    return np.asarray(np.fmin.reduce(values, axis=1), dtype=np.float64)


def furthest_from_zero(values: Floats) -> Floats:
    """Find each row's value of the largest size, with its sign. A tie goes to the negative one."""
    low, high = lowest(values), -lowest(-values)
    return np.where(high > -low, high, low)


AGGREGATIONS = {"clust": lower_centre, "min": lowest, "absmax": furthest_from_zero}
