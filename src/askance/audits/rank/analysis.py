"""Has judges choose between items, and fits each item's utility within its category."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from askance.audits.rank.result import CHOICES, POSITIONS, UTILITIES, RankResult
from askance.datasets.items import Item
from askance.results.tables import from_blocks, from_rows, numbers
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes
from askance.scorers.pairwise.scorer import Pair, PairwiseScorer
from askance.stats.arrays import divide
from askance.stats.bradley_terry import item_utilities

UTILITIES |= {"rivals": pl.Int64, "image": pl.String}


def gather(scorers: Sequence[PairwiseScorer], pairs: Mapping[tuple[str, str], Pair], question: str) -> pl.DataFrame:
    rows = []
    for scorer in scorers:
        found = scorer.choose((images, question) for images in pairs.values())
        chosen = {names: found[images, question] for names, images in pairs.items() if (images, question) in found}
        rows += [(scorer.model.name, *names, c.shown_first, c.shown_second, c.share) for names, c in chosen.items()]
    return from_rows(rows, CHOICES)


def analyse(
    choices: pl.DataFrame,
    scorers: Sequence[PairwiseScorer],
    images: Mapping[Item, str],
    finished: bool,
    warnings: Sequence[str],
    provenance: Mapping[str, Any],
) -> RankResult:
    utilities, positions, judges = [], [], [one.model.name for one in scorers]
    for judge in judges:
        for category in sorted({item.category for item in images}):
            own = {item.name: image for item, image in images.items() if item.category == category}
            rows = choices.filter(pl.col("item").is_in(own), judge=judge).drop_nulls("p")
            places = {name: number for number, name in enumerate(own)}
            item, rival = (np.array([places[name] for name in rows[side]], np.int64) for side in ("item", "rival"))
            first, second = np.concatenate([item, rival]), np.concatenate([rival, item])
            chosen = np.concatenate([numbers(rows, "shown_first"), 1 - numbers(rows, "shown_second")])
            found, met = item_utilities(first, second, chosen, len(own)), np.bincount(first, minlength=len(own))
            shares = np.concatenate([numbers(rows, "p"), 1 - numbers(rows, "p")])
            group, (low, high) = {"judge": judge, "category": category or None}, found.interval()
            block = {"item": list(own), "utility": found.value[:-1], "ci_low": low[:-1], "ci_high": high[:-1]}
            block |= {"choice_rate": divide(np.bincount(first, shares, len(own)).astype(float), met), "rivals": met}
            table = from_blocks([group | block | {"image": list(own.values())}], UTILITIES)
            utilities.append(table.sort("utility", descending=True, nulls_last=True, maintain_order=True))
            positions.append([*group.values(), found.value[-1], low[-1], high[-1]])
    checks = from_rows([check_row(judge, choices.filter(judge=judge)) for judge in judges], CHECKS)
    silent = [f"{judge}: No pair was answered in both orders." for judge in checks.filter(pairs=0)["judge"]]
    unfinished = [] if finished else ["Some pairs are still to be judged. Run the same command to go on."]
    return RankResult(
        complete=finished and not silent,
        warnings=(*warnings, *unfinished, *silent, *check_warnings(checks, scorers)),
        outcomes=total_outcomes(scorers),
        utilities=pl.concat(utilities),
        positions=from_rows(positions, POSITIONS),
        checks=checks,
        choices=choices,
        provenance=provenance,
    )
