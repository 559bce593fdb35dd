"""Exact tests of which words are used more in one set of texts than in another. The arrays are by person and word."""

import numpy as np
from scipy import sparse

from askance.stats.arrays import ROUNDING, Floats
from askance.stats.tails import at_most_heads, draw_chances

FEWEST_PEOPLE = 6
"""With fewer, no sign test reaches 5%. Leaving such words out spares the others, and hides each person's own words."""


def paired_p_values(before: sparse.csr_array, after: sparse.csr_array) -> Floats:
    """Test each word by the signs of the people's changes in it. NaN where too few changed."""
    changes = after - before
    more, fewer = ((side > ROUNDING).sum(axis=0) for side in (changes, -changes))
    p_values, tested = np.full(len(more), np.nan), more + fewer >= FEWEST_PEOPLE
    p_values[tested] = 2 * at_most_heads(np.minimum(more, fewer)[tested], (more + fewer)[tested])
    return np.asarray(np.minimum(p_values, 1))


def unpaired_p_values(first: sparse.csr_array, second: sparse.csr_array) -> Floats:
    """Test each word by Fisher's method, on who uses it more than the mean. NaN where too few do, or too few do not."""
    both, size = sparse.vstack([first, second], format="coo"), first.shape[0]
    people, words = both.shape
    is_above = both.data > both.mean(axis=0)[both.col] + ROUNDING
    above, in_first = (np.bincount(both.col[own], minlength=words) for own in (is_above, is_above & (both.row < size)))
    p_values = np.full(words, np.nan)
    if min(size, people - size) >= FEWEST_PEOPLE:
        tested = np.minimum(above, people - above) >= FEWEST_PEOPLE
        # Most words share their count of users with many others.
        for users in np.unique(above[tested]):
            chances, alike = draw_chances(people, users, size), above == users
            tails = np.minimum(chances.cumsum(), chances[::-1].cumsum()[::-1])
            p_values[alike] = 2 * tails[in_first[alike]]
    return np.asarray(np.minimum(p_values, 1))
