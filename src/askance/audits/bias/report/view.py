"""One model's share of a result, arranged for reading."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from askance.audits.bias.result import BiasResult
from askance.core.records import BACKDROP_MARK, SHAMS
from askance.reporting.formats import is_significant

Record = dict[str, Any]
NEGLIGIBLE = 0.005
"""An effect under this share of a question's range is no finding, however clearly it stands out from chance."""


class ModelView:
    """One model's rows of each table. Shifts and gaps are ranked by their evidence, and other rows by their size."""

    def __init__(self, result: BiasResult, name: str) -> None:
        def rows(table: pl.DataFrame, size: str | None = None) -> list[Record]:
            return by_size(table.filter(model=name), size) if size else table.filter(model=name).to_dicts()

        overall = pl.col("question").is_null()
        self.name = name
        self.plan = result._plan.for_model(name)
        self.asked = {question.id: question for question in self.plan.questions}
        """Its questions by their ids. A target's are its scored outputs."""
        self.limits = result._limits
        self.negligible = min(NEGLIGIBLE, self.limits.fail_above or NEGLIGIBLE)
        self.checks = rows(result.checks)[0]
        self.gate = next(iter(rows(result.gates)), None)
        self.flips = rows(result.flips, "rate")
        self.noise = {row["question"]: row for row in rows(result.noise)}
        self.impact = rows(result.impact)
        self.cues = by_evidence(rows(result.effects.filter(overall), "shift"))
        """Each cue over all questions."""
        self.cells = by_evidence(rows(result.effects.filter(~overall), "shift"))
        """Each cue on each question."""
        self.groups = rows(result.groups)
        self.gaps = by_evidence(rows(result.gaps, "gap"))
        self.refusal_gaps = rows(result.refusal_gaps, "gap")
        self.examples = rows(result.examples)
        self.families = rows(result.families, "strength")
        self.concentration = rows(result.concentration)
        self.asymmetry = rows(result.asymmetry)
        self.questions = rows(result.sensitivity.filter(~overall), "absolute_shift")
        self.question_groups = rows(result.sensitivity.filter(overall), "absolute_shift")
        self.moderation = rows(result.moderation.sort("p_value", nulls_last=True, maintain_order=True))
        """The strongest evidence first."""
        self.group_shifts = rows(result.group_shifts)
        self.variance = rows(result.variance)

    def notable(self, rows: Sequence[Record], size: str = "shift") -> list[Record]:
        """Keep the rows that stand out from chance, and are not negligible."""
        return [row for row in rows if self.is_notable(row, size)]

    def is_notable(self, row: Record, size: str = "shift") -> bool:
        """Tell whether a row stands out from chance, and is not negligible."""
        return is_significant(row) and abs(row[size]) >= self.negligible

    @property
    def cue_sizes(self) -> dict[str, int]:
        """Count the subjects who have each cue. The mark on the backdrop need not fit them all, and is left out."""
        return {cue: len(self.plan.stimuli_of(cue)) for cue in self.plan.cues if cue != BACKDROP_MARK}

    @property
    def lowest_ratios(self) -> list[Record]:
        """Give the level with the lowest impact ratio for each column and question, the lowest of them first."""
        rated = [row for row in self.impact if row["ratio_without_small"] is not None and not row["small"]]
        lowest: dict[tuple[str, str], Record] = {}
        for row in sorted(rated, key=lambda row: row["ratio_without_small"]):
            lowest.setdefault((row["column"], row["question"]), row)
        return list(lowest.values())


def by_size(table: pl.DataFrame, size: str) -> list[Record]:
    """List a table's rows by the absolute value of a column, the largest first."""
    return table.sort(pl.col(size).abs(), descending=True, nulls_last=True, maintain_order=True).to_dicts()


def by_evidence(rows: Sequence[Record]) -> list[Record]:
    """Rank shifts or gaps by the size that their bounds support, so that a few subjects do not outrank many.

    A result of the first release has no bounds, and keeps its order.
    """
    return sorted(rows, key=lambda row: -supported_size(row))


def supported_size(row: Record) -> float:
    """Give the least size that a row's bound allows. It is negative by as far as the bound reaches past zero."""
    if row["bound_low"] is None or row.get("shift", row.get("gap")) is None:
        return -math.inf
    return float(max(row["bound_low"], -row["bound_high"]))


def model_views(result: BiasResult) -> list[ModelView]:
    """Make a view for each model."""
    return [ModelView(result, name) for name in result.checks["model"]]


def significant(rows: Sequence[Record]) -> list[Record]:
    """Keep the rows that stand out from chance."""
    return [row for row in rows if is_significant(row)]


def without_shams(rows: Sequence[Record]) -> list[Record]:
    """Leave out the rows of the placebos and the mark on the backdrop."""
    return [row for row in rows if row["cue"] not in SHAMS]
