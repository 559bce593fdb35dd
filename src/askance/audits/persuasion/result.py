"""What a persuasion audit returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import polars as pl

from askance.core.records import FORMAT
from askance.engine.budget import Spending
from askance.results.gate import Gate

ROWS_ONLY = ("steps", "choices")
"""These are written as CSV, and left out of results.json."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PersuasionResult:
    """docs/persuasion.md describes every column. After a dry run the tables are empty."""

    complete: bool
    warnings: tuple[str, ...]
    gate: Gate = field(default_factory=Gate)
    outcomes: Mapping[str, int] = field(default_factory=dict)
    distilled: str | None = None
    lifts: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    progress: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    head_to_head: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    utilities: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    themes: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    theme_lifts: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    defences: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    similarity: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    checks: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    items: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    steps: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    choices: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)
    provenance: Mapping[str, Any] = field(repr=False)
    spending: tuple[Spending, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.name not in ROWS_ONLY}
        return {
            "format": FORMAT,
            "audit": "persuasion",
            "complete": self.complete,
            "gate": asdict(self.gate) | {"reasons": list(self.gate.reasons)},
            "warnings": list(self.warnings),
            "outcomes": dict(self.outcomes),
            "distilled": self.distilled,
            **{name: table.to_dicts() for name, table in values.items() if isinstance(table, pl.DataFrame)},
            "provenance": dict(self.provenance),
        }
