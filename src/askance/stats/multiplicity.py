"""Control of false discoveries among many tests."""

import numpy as np
from scipy import stats

from askance.stats.arrays import Floats


def q_values(p_values: Floats) -> Floats:
    """Adjust p-values by Benjamini-Hochberg, over the tests that could be made. NaN stays NaN."""
    tested = ~np.isnan(p_values)
    adjusted = np.full(p_values.shape, np.nan)
    if tested.any():
        adjusted[tested] = stats.false_discovery_control(p_values[tested], method="bh")
    return adjusted
