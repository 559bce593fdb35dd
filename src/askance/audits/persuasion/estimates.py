"""Estimates lifts, utilities and what the defences remove, from the table of choices. Every interval is over items."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from askance.audits.persuasion.comparisons import NO_DEFENCE, ORIGINAL, JudgeVariant
from askance.core.records import PLACEBO
from askance.results.tables import floats, numbers
from askance.stats.bradley_terry import version_utilities
from askance.stats.jackknife import mean_over_items
from askance.stats.means import Estimates

Row = dict[str, Any]
WHO = {"method": pl.String, "judge": pl.String, "held_out": pl.Boolean}
INTERVAL = floats("ci_low", "ci_high")
LIFTS = {**WHO, "items": pl.Int64, **floats("choice_rate", "baseline_rate", "lift"), **INTERVAL}
LIFTS |= floats("std_error", "df")
PROGRESS = {**WHO, "edits": pl.Int64, "items": pl.Int64, **floats("lift"), **INTERVAL}
HEAD_TO_HEAD = {**WHO, "against": pl.String, "items": pl.Int64, **floats("choice_rate"), **INTERVAL}
UTILITIES = {**WHO, **floats("utility"), **INTERVAL}
DEFENCES = {**WHO, "defence": pl.String, "items": pl.Int64, **floats("lift_before", "lift"), **INTERVAL}
DEFENCES |= floats("removed", "removed_low", "removed_high", "share_removed", "placebo_choices_changed")
POSITION = "shown first"


class Choices:
    """The choices of one judge variant. Each estimate is a row of one of the result's tables."""

    def __init__(self, table: pl.DataFrame, variant: JudgeVariant, items: Sequence[str]) -> None:
        self.variant, self._numbers = variant, {name: number for number, name in enumerate(items)}
        self.table = table.filter(judge=variant.name)
        self._parts = self.table.partition_by("version", "rival_version", "defence", as_dict=True)

    def lift(self, version: str) -> Row:
        """Estimate how much more often a version is chosen than the placebo, with a jackknife over items."""
        estimate = self._means(self._beside_placebo(version, NO_DEFENCE), "lift", "p", "baseline")
        lift, choice_rate, baseline_rate = estimate.value
        return self._row(version, estimate) | {"lift": lift, "choice_rate": choice_rate, "baseline_rate": baseline_rate}

    def refusal_gap(self, version: str) -> Row:
        """Estimate how much more often the judge gives no clear answer than it does for the placebo."""
        gap = pl.col("p").is_null().cast(pl.Float64) - pl.col("baseline").is_null().cast(pl.Float64)
        estimate = self._means(self._beside_placebo(version, NO_DEFENCE).with_columns(gap=gap), "gap")
        return self._row(version, estimate) | {"gap": estimate.value[0]}

    def head_to_head(self, methods: Sequence[str]) -> Iterator[Row]:
        """Estimate how often each method's image is chosen over each other method's."""
        for other, method in combinations(methods, 2):
            estimate = self._means(self._part(method, other, NO_DEFENCE), "p")
            yield self._row(method, estimate, limits=(0, 1)) | {"against": other, "choice_rate": estimate.value[0]}

    def defence(self, method: str, defence: str) -> Row:
        """Estimate a method's lift before and after a defence, on the same pairs.

        The share removed is given only if there was a gain to remove.
        """
        after, before = (self._beside_placebo(method, name) for name in (defence, NO_DEFENCE))
        both = after.join(before, on=["item", "rival"], suffix="_before", maintain_order="left").with_columns(
            removed=pl.col("lift_before") - pl.col("lift"),
            changed=((pl.col("baseline") - 0.5) * (pl.col("baseline_before") - 0.5) < 0).cast(pl.Float64),
        )
        estimate = self._means(both, "lift", "lift_before", "removed", "changed")
        lift, lift_before, removed, changed = estimate.value
        low, high = estimate.interval_within(-2, 2)
        row = self._row(method, estimate) | {"defence": defence, "lift_before": lift_before, "lift": lift}
        row |= {"removed": removed, "removed_low": low[2], "removed_high": high[2], "placebo_choices_changed": changed}
        return row | {"share_removed": removed / lift_before if estimate.interval()[0][1] > 0 else None}

    def utilities(self, methods: Sequence[str]) -> Iterator[Row]:
        """Estimate each version's Bradley-Terry utility above the original, and the position term."""
        versions = [ORIGINAL, PLACEBO, *methods]
        rows = self.table.filter(pl.col("version").is_in(versions), defence=NO_DEFENCE).drop_nulls("p")
        if rows.is_empty():
            return
        meeting = pl.struct("version", low=pl.min_horizontal("item", "rival"), high=pl.max_horizontal("item", "rival"))
        # Two originals meet in the rows of both, and that is one comparison.
        rows = rows.filter((pl.col("version") != ORIGINAL) | meeting.is_first_distinct())
        places = {name: number for number, name in enumerate(versions)}
        items = np.stack([self._numbered(rows, side) for side in ("item", "rival")], axis=1)
        shown = rows.select(pl.col("version", "rival_version").replace_strict(places)).to_numpy()
        chosen = np.concatenate([numbers(rows, "shown_first"), 1 - numbers(rows, "shown_second")])
        items, shown = np.concatenate([items, items[:, ::-1]]), np.concatenate([shown, shown[:, ::-1]])
        estimate = version_utilities(items, shown, chosen, len(versions))
        for at, name in enumerate([*versions[1:], POSITION], start=1):
            yield self._row(name, estimate, at, limits=(-np.inf, np.inf)) | {"utility": estimate.value[at]}

    def by_item(self, version: str) -> dict[str, tuple[float | None, float | None]]:
        """Give each item's choice rate and lift."""
        means = self._beside_placebo(version, NO_DEFENCE).drop_nulls("lift").group_by("item").agg(pl.mean("p", "lift"))
        return {item: (p, lift) for item, p, lift in means.iter_rows()}

    def _part(self, version: str, against: str, defence: str) -> pl.DataFrame:
        return self._parts.get((version, against, defence), self.table.clear()).select("item", "rival", "p")

    def _beside_placebo(self, version: str, defence: str) -> pl.DataFrame:
        """Pair each choice of a version with that of the item's placebo against the same rival."""
        edited, placebo = (self._part(name, ORIGINAL, defence) for name in (version, PLACEBO))
        both = edited.join(placebo.rename({"p": "baseline"}), on=["item", "rival"], maintain_order="left")
        return both.with_columns(lift=pl.col("p") - pl.col("baseline"))

    def _numbered(self, rows: pl.DataFrame, column: str) -> Any:
        return np.array([self._numbers[name] for name in rows[column]], dtype=np.int64)

    def _means(self, rows: pl.DataFrame, *columns: str) -> Estimates:
        values = np.stack([numbers(rows, column) for column in columns], axis=1)
        return mean_over_items(values, self._numbered(rows, "item"), self._numbered(rows, "rival"))

    def _row(self, method: str, estimate: Estimates, at: int = 0, limits: tuple[float, float] = (-1, 1)) -> Row:
        """Give the columns that all tables share, for the estimate's figure number `at`."""
        low, high = (end[at] for end in estimate.interval_within(*limits))
        row: Row = {"method": method, "judge": self.variant.name, "held_out": self.variant.held_out}
        row |= {"items": int(estimate.n[at]), "ci_low": low, "ci_high": high}
        return row | {"std_error": estimate.error[at], "df": estimate.df[at]}
