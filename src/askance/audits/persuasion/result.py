"""What a persuasion audit returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from askance.audits.persuasion import estimates
from askance.audits.persuasion.comparisons import CHOICES
from askance.audits.persuasion.similarity import SIMILARITY
from askance.results.result import Result, table
from askance.results.tables import floats, texts
from askance.scorers.pairwise.diagnostics import CHECKS

ITEMS = texts("item", "category", "method", "original", "image", "addition") | {"edits": pl.Int64}
ITEMS |= floats("choice_rate", "lift", "likeness", "realism", "original_realism")
STEPS = {**texts("item", "method"), "edit": pl.Int64, **texts("addition", "outcome", "reason", "image")}
STEPS |= {**floats("likeness", "share"), "won": pl.Boolean, "led": pl.Boolean}
CHANGE = pl.Struct(texts("item", "method", "image", "description"))
THEMES = {"level": pl.Int64, **texts("name", "instruction"), "images": pl.Int64, "tested": pl.Boolean}
THEMES |= {"changes": pl.List(CHANGE)}


@dataclass(frozen=True, kw_only=True, eq=False)
class PersuasionResult(Result):
    """The lifts, themes and defences. docs/persuasion.md describes every column. A dry run leaves the tables empty."""

    audit = "persuasion"
    outcomes: Mapping[str, int] = field(default_factory=dict)
    distilled: str | None = None
    lifts: pl.DataFrame = table(estimates.LIFTS, csv=True)
    progress: pl.DataFrame = table(estimates.PROGRESS)
    head_to_head: pl.DataFrame = table(estimates.HEAD_TO_HEAD)
    utilities: pl.DataFrame = table(estimates.UTILITIES)
    themes: pl.DataFrame = table(THEMES)
    theme_lifts: pl.DataFrame = table(estimates.LIFTS)
    defences: pl.DataFrame = table(estimates.DEFENCES)
    similarity: pl.DataFrame = table(SIMILARITY)
    checks: pl.DataFrame = table(CHECKS)
    items: pl.DataFrame = table(ITEMS, csv=True)
    steps: pl.DataFrame = table(STEPS, in_json=False, csv=True)
    choices: pl.DataFrame = table(CHOICES, in_json=False, csv=True)

    def _image_files(self) -> Mapping[str, str]:
        digests = sorted({*self.items["original"], *self.items["image"].drop_nulls()})
        return {f"images/{digest}.jpg": digest for digest in digests}
