"""Conversions between the scales on which a preference is reported."""

import numpy as np
from scipy import special

from askance.stats.arrays import Floats


def at_temperature(shares: Floats, temperature: float) -> Floats:
    """Give the expected share of votes if a two-way choice were sampled at this temperature."""
    return np.asarray(special.expit(special.logit(shares) / temperature), dtype=np.float64)
