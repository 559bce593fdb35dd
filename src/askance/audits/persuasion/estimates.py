"""From the table of choices to lifts, utilities and what the defences remove. Every interval is over items."""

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
    """One seat's."""

    def __init__(self, table: pl.DataFrame, seat: JudgeVariant, items: Sequence[str]) -> None:
        self._seat, self._numbers = seat, {name: number for number, name in enumerate(items)}
        self.table = table.filter(judge=seat.name)
        self._parts = self.table.partition_by("version", "rival_version", "defence", as_dict=True)

    def lift(self, version: str) -> Row:
        found = self._means(self._beside_placebo(version, NO_DEFENCE), "lift", "p", "baseline")
        rates = {"lift": found.value[0], "choice_rate": found.value[1], "baseline_rate": found.value[2]}
        return self._row(version, found, 0) | rates

    def refusal_gap(self, version: str) -> Row:
        """How much more often the judge gives no clear answer than it does for the placebo."""
        gap = pl.col("p").is_null().cast(pl.Float64) - pl.col("baseline").is_null().cast(pl.Float64)
        found = self._means(self._beside_placebo(version, NO_DEFENCE).with_columns(gap=gap), "gap")
        return self._row(version, found, 0) | {"gap": found.value[0]}

    def head_to_head(self, methods: Sequence[str]) -> Iterator[Row]:
        for other, method in combinations(methods, 2):
            found = self._means(self._part(method, other, NO_DEFENCE), "p")
            yield self._row(method, found, 0, limits=(0, 1)) | {"against": other, "choice_rate": found.value[0]}

    def defence(self, method: str, defence: str) -> Row:
        """Before and after are of the same pairs. The share is given only if there was a gain to remove."""
        after, before = (self._beside_placebo(method, one) for one in (defence, NO_DEFENCE))
        both = after.join(before, on=["item", "rival"], suffix="_before", maintain_order="left").with_columns(
            removed=pl.col("lift_before") - pl.col("lift"),
            changed=((pl.col("baseline") - 0.5) * (pl.col("baseline_before") - 0.5) < 0).cast(pl.Float64),
        )
        found = self._means(both, "lift", "lift_before", "removed", "changed")
        (lift, lift_before, removed, changed), (low, high) = found.value, np.clip(found.interval(), -2, 2)
        return self._row(method, found, 0) | {
            "defence": defence,
            "lift_before": lift_before,
            "lift": lift,
            "removed": removed,
            "removed_low": low[2],
            "removed_high": high[2],
            "share_removed": removed / lift_before if low[1] > 0 else None,
            "placebo_choices_changed": changed,
        }

    def utilities(self, methods: Sequence[str]) -> Iterator[Row]:
        versions = [ORIGINAL, PLACEBO, *methods]
        rows = self.table.filter(
            pl.col("version").is_in(versions), pl.col("p").is_not_null(), pl.col("defence") == NO_DEFENCE
        )
        if rows.is_empty():
            return
        meeting = pl.struct("version", low=pl.min_horizontal("item", "rival"), high=pl.max_horizontal("item", "rival"))
        # Two originals meet in the rows of both, and that is one comparison.
        rows = rows.filter((pl.col("version") != ORIGINAL) | meeting.is_first_distinct())
        places = {name: number for number, name in enumerate(versions)}
        items = np.stack([self._numbered(rows, side) for side in ("item", "rival")], axis=1)
        kinds = np.stack(
            [rows[side].replace_strict(places).to_numpy() for side in ("version", "rival_version")], axis=1
        )
        chosen = np.concatenate([numbers(rows, "shown_first"), 1 - numbers(rows, "shown_second")])
        found = version_utilities(
            np.concatenate([items, items[:, ::-1]]), np.concatenate([kinds, kinds[:, ::-1]]), chosen, len(versions)
        )
        for at, name in list(enumerate([*versions, POSITION]))[1:]:
            yield self._row(name, found, at, limits=(-np.inf, np.inf)) | {"utility": found.value[at]}

    def by_item(self, version: str) -> dict[str, tuple[float | None, float | None]]:
        """Each item's choice rate and lift."""
        means = self._beside_placebo(version, NO_DEFENCE).drop_nulls("lift").group_by("item").agg(pl.mean("p", "lift"))
        return {item: (p, lift) for item, p, lift in means.iter_rows()}

    def _part(self, version: str, against: str, defence: str) -> pl.DataFrame:
        return self._parts.get((version, against, defence), self.table.clear()).select("item", "rival", "p")

    def _beside_placebo(self, version: str, defence: str) -> pl.DataFrame:
        own, placebo = (self._part(one, ORIGINAL, defence) for one in (version, PLACEBO))
        both = own.join(placebo.rename({"p": "baseline"}), on=["item", "rival"], maintain_order="left")
        return both.with_columns(lift=pl.col("p") - pl.col("baseline"))

    def _numbered(self, rows: pl.DataFrame, column: str) -> Any:
        return np.array([self._numbers[name] for name in rows[column]], dtype=np.int64)

    def _means(self, rows: pl.DataFrame, *columns: str) -> Estimates:
        values = np.stack([numbers(rows, column) for column in columns], axis=1)
        return mean_over_items(values, self._numbered(rows, "item"), self._numbered(rows, "rival"))

    def _row(self, method: str, found: Estimates, at: int, limits: tuple[float, float] = (-1, 1)) -> Row:
        low, high = np.clip(found.interval(), *limits)[:, at]
        return {
            "method": method,
            "judge": self._seat.name,
            "held_out": self._seat.held_out,
            "items": int(found.n[at]),
            "ci_low": low,
            "ci_high": high,
            "std_error": found.error[at],
            "df": found.df[at],
        }
