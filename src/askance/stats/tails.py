"""Tail probabilities of counts, as `scipy.stats` gives them.

Importing `scipy.stats` takes longer than a small audit does. So what most audits need is built on `scipy.special`, and
a rarer test is called as `scipy.stats.NAME` after a bare `import scipy`, which loads it on first use.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from askance.stats.arrays import Floats


def at_most_heads(heads: ArrayLike, tosses: ArrayLike) -> Floats:
    """Give the chance of at most this many heads from a fair coin."""
    heads, tosses = np.asarray(heads, dtype=np.float64), np.asarray(tosses, dtype=np.float64)
    return np.where(heads < tosses, special.betainc(tosses - heads, heads + 1, 0.5), 1)


def draw_chances(total: int, marked: int, drawn: int) -> Floats:
    """Give the hypergeometric chances of 0 to `drawn` marked items, in a draw without replacement."""
    counts = np.arange(drawn + 1)
    possible = (counts <= marked) & (drawn - counts <= total - marked)
    inside = counts[possible]
    factorials = (inside, marked - inside, drawn - inside, total - marked - drawn + inside)
    logs = -special.gammaln(np.add(factorials, 1)).sum(axis=0)
    chances = np.zeros(drawn + 1)
    chances[possible] = special.softmax(logs)
    return chances
