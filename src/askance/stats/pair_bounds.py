"""Gaffke's bound on a mean over pairs, in which an item appears on either side."""

import numpy as np

from askance.stats.arrays import Floats, Ints, divide
from askance.stats.bounds import mean_bounds


def bounds_over_items(lifts: Floats, item: Ints, rival: Ints) -> tuple[float, float]:
    """Bound the mean of the items' own mean lifts, which lie from -1 to 1. Both ends are NaN if there are none.

    Items share rivals, so their own means vary less than the whole mean does. The bound is therefore also taken over
    each item's full influence, as the item and as a rival, and the wider one is given. What an item can gain on a rival
    and what that rival can gain on it add up to 1 at most, so the worst possible value is the same for both.
    """
    if not len(lifts):
        return np.nan, np.nan
    size = max(item.max(), rival.max()) + 1
    counts = np.bincount(item, minlength=size)
    own = divide(np.bincount(item, lifts, size).astype(float), counts)
    mean = np.nanmean(own)
    as_rival = np.bincount(rival, (lifts - mean) / counts[item] * (item != rival), size)
    influence = own + as_rival
    influence += mean - np.nanmean(influence)  # A rival may have no lift of its own.
    low, high = mean_bounds(np.stack([own, influence], axis=1)[counts > 0], -1, 1)
    return float(max(low.min(), -1)), float(min(high.max(), 1))
