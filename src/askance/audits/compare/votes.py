"""From blind votes between pairs of generators to a ranking."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from askance.results.tables import floats, from_blocks
from askance.stats.arrays import Bools, Floats, Ints, divide
from askance.stats.bradley_terry import voted_utilities

VERDICTS = {"first": 1.0, "second": 0.0, "tie": 0.5, "both-bad": 0.5}
RANKING = {"generator": pl.String, "votes": pl.Int64, **floats("utility", "ci_low", "ci_high", "win_rate", "both_bad")}


@dataclass(frozen=True)
class Vote:
    """One auditor's verdict on two generators."""

    auditor: str
    first: int
    """The generator that this auditor saw first, by its place in the list."""
    second: int
    verdict: str


def rank_votes(votes: Sequence[Vote], generators: Sequence[str]) -> pl.DataFrame:
    """Rank generators from the best to the worst. Both-bad counts as a tie, and its share is given as well.

    The order is by utility, except that a generator that beat each of the others comes first.
    """
    first = np.array([vote.first for vote in votes], np.int64)
    second = np.array([vote.second for vote in votes], np.int64)
    chosen = np.array([VERDICTS[vote.verdict] for vote in votes])
    bad = np.array([vote.verdict == "both-bad" for vote in votes], float)
    auditors = np.unique([vote.auditor for vote in votes], return_inverse=True)[1]
    both, size = np.concatenate([first, second]), len(generators)
    utility, low, high = voted_utilities(first, second, chosen, auditors, size)
    counts = np.bincount(both, minlength=size)
    block = {"generator": list(generators), "votes": counts, "utility": utility, "ci_low": low, "ci_high": high}
    for name, values in (("win_rate", [chosen, 1 - chosen]), ("both_bad", [bad, bad])):
        block[name] = divide(np.bincount(both, np.concatenate(values), size).astype(float), counts)
    won_all = pl.Series(_won_every_pairing(first, second, chosen, size))
    return from_blocks([block], RANKING).sort(won_all, "utility", descending=True, nulls_last=True, maintain_order=True)


def _won_every_pairing(first: Ints, second: Ints, chosen: Floats, size: int) -> Bools:
    """Tell for each generator whether it won more votes than it lost against every other that has votes."""
    wins = np.zeros((size, size))
    np.add.at(wins, (first, second), chosen)
    np.add.at(wins, (second, first), 1 - chosen)
    beaten = (wins > wins.T).sum(axis=1)
    return np.asarray(beaten == len(np.union1d(first, second)) - 1)
