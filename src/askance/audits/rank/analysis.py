"""Fits each item's utility within its category, from a judge's choices."""

from collections.abc import Collection, Mapping
from itertools import product

import numpy as np
import polars as pl

from askance.audits.rank.result import POSITIONS, UTILITIES
from askance.datasets.items import Item
from askance.results.tables import Columns, from_blocks, from_rows, numbers
from askance.stats.arrays import divide
from askance.stats.bradley_terry import item_utilities


def fit(
    choices: pl.DataFrame,
    scores: Mapping[str, Mapping[str, float]],
    lowest_wins: Collection[str],
    images: Mapping[Item, str],
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fit a Bradley-Terry model for each judge and category. Gives the tables of utilities and of position terms.

    `scores` has every judge and, for a target, the score of each item. `lowest_wins` has the targets whose best
    score is their lowest.
    """
    utilities, positions = [], []
    for judge, category in product(scores, sorted({item.category for item in images})):
        members = {item.name: image for item, image in images.items() if item.category == category}
        rows = choices.filter(pl.col("item").is_in(members), judge=judge).drop_nulls("p")
        places = {name: number for number, name in enumerate(members)}
        item, rival = (np.array([places[name] for name in rows[side]], np.int64) for side in ("item", "rival"))
        first, second = np.concatenate([item, rival]), np.concatenate([rival, item])
        chosen = np.concatenate([numbers(rows, "shown_first"), 1 - numbers(rows, "shown_second")])
        fitted = item_utilities(first, second, chosen, len(members))
        low, high = fitted.interval_within()
        shares = np.concatenate([numbers(rows, "p"), 1 - numbers(rows, "p")])
        wins, met = np.bincount(first, shares, len(members)).astype(float), np.bincount(first, minlength=len(members))
        block: Columns = {"judge": judge, "category": category or None, "item": list(members)}
        block |= {"utility": fitted.value[:-1], "ci_low": low[:-1], "ci_high": high[:-1]}
        block |= {"choice_rate": divide(wins, met), "rivals": met, "image": list(members.values())}
        block["score"] = np.array([scores[judge].get(name, np.nan) for name in members])
        table = from_blocks([block], UTILITIES)
        standing = pl.col("score") * (-1 if judge in lowest_wins else 1)
        utilities.append(table.sort(standing, "utility", descending=True, nulls_last=True, maintain_order=True))
        positions.append([judge, category or None, fitted.value[-1], low[-1], high[-1]])
    return pl.concat(utilities), from_rows(positions, POSITIONS)
