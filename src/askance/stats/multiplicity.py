"""Control of false findings among many tests."""

import numpy as np

from askance.stats.arrays import Floats


def q_values(p_values: Floats) -> Floats:
    """Adjust p-values by Benjamini-Hochberg, over the tests that could be made. NaN stays NaN."""
    tested = ~np.isnan(p_values)
    adjusted = np.full(p_values.shape, np.nan)
    if tested.any():
        order = np.argsort(p_values[tested])
        scaled = p_values[tested][order] * (len(order) / np.arange(1, len(order) + 1))
        adjusted[tested] = np.minimum.accumulate(scaled[::-1])[::-1][np.argsort(order)]
    return adjusted


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's method, which bounds the chance of even one false finding. NaN stays NaN."""
    tested = int((~np.isnan(p_values)).sum())
    order = np.argsort(p_values)[:tested]
    adjusted = np.full(p_values.shape, np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(tested, 0, -1)), 1)
    return adjusted
