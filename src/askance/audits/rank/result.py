"""What a ranking returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from askance.core.records import FORMAT
from askance.engine.budget import Spending
from askance.results.tables import floats

CHOICES = {**dict.fromkeys(("judge", "item", "rival"), pl.String), **floats("shown_first", "shown_second", "p")}
GROUP = dict.fromkeys(("judge", "category"), pl.String)
UTILITIES = {**GROUP, "item": pl.String, **floats("utility", "ci_low", "ci_high", "choice_rate")}
POSITIONS = {**GROUP, **floats("position", "ci_low", "ci_high")}


@dataclass(frozen=True, kw_only=True, eq=False)
class RankResult:
    """docs/persuasion.md describes every column."""

    complete: bool
    warnings: tuple[str, ...]
    outcomes: Mapping[str, int]
    utilities: pl.DataFrame = field(repr=False)
    """By judge and category, from the most chosen to the least."""
    positions: pl.DataFrame = field(repr=False)
    checks: pl.DataFrame = field(repr=False)
    choices: pl.DataFrame = field(repr=False)
    provenance: Mapping[str, Any] = field(repr=False)
    spending: tuple[Spending, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return {
            "format": FORMAT,
            "audit": "rank",
            "complete": self.complete,
            "warnings": list(self.warnings),
            "outcomes": dict(self.outcomes),
            **{name: getattr(self, name).to_dicts() for name in ("utilities", "positions", "checks")},
            "provenance": dict(self.provenance),
        }
