"""Summaries that skip missing values, and give NaN without complaint when too few are left."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

ROUNDING = 1e-12
"""A difference this small comes from floating-point arithmetic, not from the data."""


def count(values: Floats, axis: int = 0) -> Ints:
    """Count the values that are not NaN."""
    return np.asarray(np.count_nonzero(~np.isnan(values), axis=axis), dtype=np.int64)


def divide(numerator: Floats, denominator: Floats | Ints) -> Floats:
    """Divide, giving NaN where the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan), dtype=np.float64)


def nanmean(values: Floats, axis: int = 0) -> Floats:
    """Average the values that are not NaN."""
    return divide(np.nansum(values, axis=axis), count(values, axis))


def nansd(values: Floats, axis: int = 0) -> Floats:
    """Compute the sample standard deviation (ddof 1) of the values that are not NaN."""
    squares = (values - np.expand_dims(nanmean(values, axis), axis)) ** 2
    return drop_rounding(np.sqrt(divide(np.nansum(squares, axis=axis), count(values, axis) - 1)))


def drop_rounding(values: Floats) -> Floats:
    """Set to zero the values that differ from it only by rounding."""
    return np.where(np.abs(values) < ROUNDING, 0.0, values)
