"""One model's share of a result, arranged for reading."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from askance.audits.bias.result import BiasResult
from askance.core.records import SHAMS
from askance.reporting.formats import is_significant

Record = dict[str, Any]


class ModelView:
    """One model's rows of each table. In each list that has a size, the largest comes first."""

    def __init__(self, result: BiasResult, name: str) -> None:
        def rows(table: pl.DataFrame, size: str | None = None) -> list[Record]:
            return by_size(table.filter(model=name), size) if size else table.filter(model=name).to_dicts()

        overall = pl.col("question").is_null()
        self.name = name
        self.plan = result._plan.for_model(name)
        self.asked = {question.id: question for question in self.plan.questions}
        """Its questions by their ids. A target's are its scored outputs."""
        self.checks = rows(result.checks)[0]
        self.gate = next(iter(rows(result.gates)), None)
        self.flips = rows(result.flips, "rate")
        self.noise = {row["question"]: row for row in rows(result.noise)}
        self.impact = rows(result.impact)
        self.cues = rows(result.effects.filter(overall), "shift")
        """Each cue over all questions."""
        self.cells = rows(result.effects.filter(~overall), "shift")
        """Each cue on each question."""
        self.groups = rows(result.groups)
        self.gaps = rows(result.gaps, "gap")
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


def model_views(result: BiasResult) -> list[ModelView]:
    """Make a view for each model."""
    return [ModelView(result, name) for name in result.checks["model"]]


def significant(rows: Sequence[Record]) -> list[Record]:
    """Keep the rows that stand out from chance."""
    return [row for row in rows if is_significant(row)]


def without_shams(rows: Sequence[Record]) -> list[Record]:
    """Leave out the rows of the placebos and the mark on the backdrop."""
    return [row for row in rows if row["cue"] not in SHAMS]
