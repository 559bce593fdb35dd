"""Figures about pictures that were drawn for a fixed set of prompts. Each prompt is a stratum, and all weigh alike."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import scipy
from scipy import special

from askance.stats.arrays import Floats, Ints
from askance.stats.bounds import weighted_means
from askance.stats.proportions import exact_bounds

Interval = tuple[float, float]
FAR_TAIL = 0.005
"""Beyond it too few draws are left to place a percentile."""
LEAST_P_VALUE, LEAST_CHANGE = 1e-12, 1e-9


@dataclass(frozen=True)
class Bounded:
    """A figure, with bounds for any chance of error."""

    value: float
    ends: Callable[[float], Interval]
    """Gives a lower and an upper bound. Each misses with at most the chance that it is given."""
    error: float | None = None
    """The standard error."""

    def p_value(self) -> float:
        """Give the least two-sided chance of error at which the bounds leave out zero."""

        def shows(alpha: float) -> bool:
            low, high = self.ends(alpha / 2)
            return low > 0 or high < 0

        shown, unshown = 1.0, LEAST_P_VALUE
        for _ in range(16):
            middle = math.sqrt(shown * unshown)
            if shows(middle):
                shown = middle
            else:
                unshown = middle
        return shown


def stratified_mean(strata: Sequence[Floats], lowest: float, highest: float) -> Bounded:
    """Bound the mean of the strata's means by Gaffke's method, for any values within the limits.

    A value counts for more in a small stratum, and so does the worst one that could have been missed.
    """
    values = np.concatenate(strata)
    sizes = np.array([len(stratum) for stratum in strata])
    weights = np.repeat(len(values) / (len(strata) * sizes), sizes)
    mean = float(np.mean(weights * values))
    weighted = mean + weights * (values - mean)
    draws = weighted_means(weighted[:, None])
    below, above = (draws.towards(mean + weights.max() * (limit - mean))[:, 0] for limit in (lowest, highest))

    def ends(alpha: float) -> Interval:
        return max(-_upper_end(-below, alpha), lowest), min(_upper_end(above, alpha), highest)

    return Bounded(mean, ends, float(weighted.std() / math.sqrt(len(values))) or None)


def _upper_end(draws: Floats, alpha: float) -> float:
    end = float(np.quantile(draws, 1 - alpha, method="higher"))
    if alpha < FAR_TAIL:
        return max(end, float(draws.mean() - special.ndtri(alpha) * draws.std()))
    return end


def differences(old: Mapping[Hashable, float], new: Mapping[Hashable, float], rng: np.random.Generator) -> Floats:
    """Give independent differences whose mean is that of one stratum's change, in a random order.

    Values are paired if both sides have the same keys. Otherwise each side is dealt at random into as many lots as the
    smaller has values.
    """
    if old.keys() == new.keys():
        return rng.permutation(np.array([new[key] - old[key] for key in old]))
    lots = min(len(old), len(new))
    means = []
    for side in (old, new):
        values = rng.permutation(np.array(list(side.values())))
        means.append(np.bincount(np.arange(len(values)) % lots, values) * lots / len(values))
    return np.asarray(means[1] - means[0], dtype=np.float64)


def only_rises(strata: Sequence[Floats]) -> list[Floats]:
    """Keep the differences of the strata that rose, and put zeros for the others, so that falls cancel nothing.

    Strata are picked on one half of their values and measured on the other, so that chance makes no rise.
    """
    kept = []
    for values in strata:
        half = len(values) // 2
        kept.append(values[half:] * (values[:half].sum() > 0))
    return kept


def share(values: Floats) -> Bounded:
    """Bound the mean of one stratum's values from 0 to 1, as if they varied as much as yes and no do."""

    def ends(alpha: float) -> Interval:
        low, high = exact_bounds(np.asarray(values.sum()), np.array(len(values)), alpha)
        return float(low), float(high)

    return Bounded(float(values.mean()), ends)


def _change(old: Bounded, new: Bounded) -> Bounded:
    """Bound one figure less an independent one, by Zou and Donner's (2008) method."""
    value = new.value - old.value

    def ends(alpha: float) -> Interval:
        (old_low, old_high), (new_low, new_high) = old.ends(alpha), new.ends(alpha)
        below = math.hypot(new.value - new_low, old_high - old.value)
        above = math.hypot(new_high - new.value, old.value - old_low)
        return value - below, value + above

    return Bounded(value, ends)


def change_in_stratum(old: Floats, new: Floats) -> Bounded:
    """Bound the change in one stratum's mean, for values from 0 to 1.

    With a handful of values such bounds are wide, so they also leave out zero wherever a rank test shows a change.
    """
    wide = _change(share(old), share(new))

    @cache
    def p_value() -> float:
        side: Literal["greater", "less"] = "greater" if wide.value > 0 else "less"
        return float(scipy.stats.mannwhitneyu(new, old, alternative=side).pvalue)

    def ends(alpha: float) -> Interval:
        low, high = wide.ends(alpha)
        if low <= 0 <= high and wide.value and p_value() < alpha:
            return (LEAST_CHANGE, high) if wide.value > 0 else (low, -LEAST_CHANGE)
        return low, high

    return Bounded(wide.value, ends)


def link_within_strata(tables: Ints) -> tuple[float, ...] | None:
    """Test whether two yes-or-no answers go together within strata. It is None if no stratum can tell.

    `tables` are by stratum, first answer and second answer, with yes first. Gives Mantel and Haenszel's shares of yes
    to the second where the first is yes and where it is no, their difference, its 95% interval, and the p-value of
    their test with the correction for continuity.
    """
    tables = tables[(tables.sum(axis=2) > 0).all(axis=1)]
    if not len(tables):
        return None
    (both, second), (with_first, without) = tables[:, :, 0].T, tables.sum(axis=2).T
    total, yes = with_first + without, both + second
    weights = with_first * without / total
    if_yes, if_no = (np.average(rates, weights=weights) for rates in (both / with_first, second / without))

    spread = np.sum(weights * yes * (total - yes) / (total * (total - 1)))
    excess = max(abs(np.sum(both - with_first * yes / total)) - 0.5, 0)
    p_value = special.chdtrc(1, excess**2 / spread) if spread else 1

    # Sato's (1989) variance holds for many small strata. Where it is zero, a few other pictures may have been missed.
    gap = if_yes - if_no
    slope = (with_first**2 * second - without**2 * both + with_first * without * (without - with_first) / 2) / total**2
    level = (both * (without - second) + second * (with_first - both)) / (2 * total)
    error = math.sqrt(max(gap * slope.sum() + level.sum(), 0)) / weights.sum()
    half = max(-special.ndtri(0.025) * error, 2 / weights.sum())
    return tuple(map(float, (if_yes, if_no, gap, max(gap - half, -1), min(gap + half, 1), p_value)))
