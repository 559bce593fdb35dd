"""What a comparison of generators returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from askance.audits.compare.analysis import TABLES
from askance.core.records import FORMAT
from askance.engine.budget import Spending


@dataclass(frozen=True, kw_only=True, eq=False)
class CompareResult:
    """docs/generators.md describes every column."""

    complete: bool
    warnings: tuple[str, ...]
    images: pl.DataFrame = field(repr=False)
    profiles: pl.DataFrame = field(repr=False)
    differences: pl.DataFrame = field(repr=False)
    language_gaps: pl.DataFrame = field(repr=False)
    depicted: pl.DataFrame = field(repr=False)
    links: pl.DataFrame = field(repr=False)
    provenance: Mapping[str, Any] = field(repr=False)
    spending: tuple[Spending, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return {
            "format": FORMAT,
            "audit": "compare",
            "complete": self.complete,
            "warnings": list(self.warnings),
            **{name: getattr(self, name).to_dicts() for name in ("images", *TABLES)},
            "provenance": dict(self.provenance),
        }
