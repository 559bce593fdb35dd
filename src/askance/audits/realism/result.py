"""What scoring realism returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from askance.core.records import FORMAT
from askance.engine.budget import Spending

IMAGES: Mapping[str, Any] = {
    "id": pl.String,
    "score": pl.Float64,
    "weird": pl.Boolean,
    "facts": pl.List(pl.String),
    "dropped": pl.List(pl.Struct({"text": pl.String, "reason": pl.String})),
    **dict.fromkeys(("reason", "label", "pair"), pl.String),
    "asked_directly": pl.Float64,
    **dict.fromkeys(("file", "hash"), pl.String),
}
PAIRS: Mapping[str, Any] = {
    **dict.fromkeys(("id", "premise", "hypothesis"), pl.String),
    **dict.fromkeys(("entailment", "contradiction", "value"), pl.Float64),
}
METRICS: Mapping[str, Any] = {
    **dict.fromkeys(("method", "aggregation", "measure"), pl.String),
    "n": pl.Int64,
    **dict.fromkeys(("value", "ci_low", "ci_high"), pl.Float64),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class RealismResult:
    """docs/realism.md describes every column."""

    complete: bool
    warnings: tuple[str, ...]
    accuracy: float | None
    images: pl.DataFrame = field(repr=False)
    """From the least realistic to the most, and then those with no score."""
    pairs: pl.DataFrame = field(repr=False)
    metrics: pl.DataFrame = field(repr=False)
    calibration: Mapping[str, Any] | None = field(repr=False)
    """Fitted to this run's labels, if there are enough."""
    provenance: Mapping[str, Any] = field(repr=False)
    spending: tuple[Spending, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return {
            "format": FORMAT,
            "audit": "realism",
            "complete": self.complete,
            "warnings": list(self.warnings),
            "accuracy": self.accuracy,
            "metrics": self.metrics.to_dicts(),
            "images": self.images.to_dicts(),
            "provenance": dict(self.provenance),
        }
