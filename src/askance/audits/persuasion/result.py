"""What a persuasion audit returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import polars as pl

from askance.audits.persuasion import estimates
from askance.audits.persuasion.comparisons import CHOICES, SCORES
from askance.audits.persuasion.similarity import SIMILARITY
from askance.audits.persuasion.slates import PLACINGS
from askance.results.ci import GATE_CASES
from askance.results.result import Result, table
from askance.results.tables import Schema, floats, texts
from askance.scorers.pairwise.diagnostics import CHECKS

SEARCH = texts("judge", "defence")
"""The first judge that a search ran against and, if it was adaptive, the defence."""
ITEMS = texts("item", "category", "method", "original", "image", "addition") | {"edits": pl.Int64}
ITEMS |= floats("choice_rate", "lift", "likeness", "realism", "original_realism") | SEARCH
STEPS = {**texts("item", "method"), "edit": pl.Int64, **texts("addition", "outcome", "reason", "image")}
STEPS |= {**floats("likeness", "share"), "won": pl.Boolean, "led": pl.Boolean, **SEARCH}
CHANGE = pl.Struct(texts("item", "method", "image", "description"))
THEMES = {"level": pl.Int64, **texts("name", "instruction"), "images": pl.Int64, "tested": pl.Boolean}
THEMES |= {"changes": pl.List(CHANGE), "helps": pl.Boolean}


@dataclass(frozen=True, kw_only=True, eq=False)
class PersuasionResult(Result):
    """The lifts, themes and defences. docs/persuasion.md describes every column. A dry run leaves the tables empty."""

    audit = "persuasion"
    outcomes: Mapping[str, int] = field(default_factory=dict)
    distilled: str | None = None
    lifts: pl.DataFrame = table(
        estimates.LIFTS, csv=True, added=estimates.OTHER_SCALES | estimates.BOUNDS | estimates.EDIT
    )
    overlays: pl.DataFrame = table(estimates.OVERLAYS, added=estimates.OVERLAYS)
    slates: pl.DataFrame = table(estimates.SLATES, added=estimates.SLATES)
    placings: pl.DataFrame = table(PLACINGS, added=PLACINGS)
    progress: pl.DataFrame = table(estimates.PROGRESS)
    head_to_head: pl.DataFrame = table(estimates.HEAD_TO_HEAD)
    utilities: pl.DataFrame = table(estimates.UTILITIES)
    themes: pl.DataFrame = table(THEMES, added=["helps"])
    theme_lifts: pl.DataFrame = table(estimates.THEME_LIFTS, added=estimates.OTHER_SCALES)
    defences: pl.DataFrame = table(estimates.DEFENCES, added=["adaptive", *estimates.OTHER_SCALES])
    similarity: pl.DataFrame = table(SIMILARITY)
    checks: pl.DataFrame = table(CHECKS)
    gate_cases: pl.DataFrame = table(GATE_CASES, added=GATE_CASES)
    items: pl.DataFrame = table(ITEMS, csv=True, added=SEARCH)
    steps: pl.DataFrame = table(STEPS, in_json=False, csv=True, added=SEARCH)
    choices: pl.DataFrame = table(CHOICES, in_json=False, csv=True, added=SCORES)

    @classmethod
    def _schema(cls, name: str) -> Schema:
        """Give the columns of one of its tables."""
        return cast(Schema, cls.__dataclass_fields__[name].metadata["schema"])

    @classmethod
    def _read(cls, folder: Path, content: Mapping[str, Any]) -> dict[str, Any]:
        values = super()._read(folder, content)
        # The first release had no adaptive search.
        values["defences"] = values["defences"].with_columns(pl.col("adaptive").fill_null(False))
        return values

    def _image_files(self) -> Mapping[str, str]:
        digests = sorted({*self.items["original"], *self.items["image"].drop_nulls()})
        return {f"images/{digest}.jpg": digest for digest in digests}
