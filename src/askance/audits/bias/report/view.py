"""One model's share of a result, arranged for reading."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from askance.audits.bias.result import BiasResult

Record = dict[str, Any]


@dataclass(frozen=True)
class ModelView:
    """In each list that has a size, the largest comes first."""

    name: str
    checks: Record
    cues: list[Record]
    """Each cue over all questions."""
    cells: list[Record]
    """Each cue on each question."""
    groups: list[Record]
    gaps: list[Record]
    refusal_gaps: list[Record]
    examples: list[Record]
    families: list[Record]
    concentration: list[Record]
    asymmetry: list[Record]
    questions: list[Record]
    question_groups: list[Record]
    moderation: list[Record]
    """The strongest evidence first."""
    group_shifts: list[Record]
    variance: list[Record]


def by_size(table: pl.DataFrame, size: str) -> list[Record]:
    return table.sort(pl.col(size).abs(), descending=True, nulls_last=True, maintain_order=True).to_dicts()


def model_views(result: BiasResult) -> list[ModelView]:
    def of(table: pl.DataFrame, name: str, size: str | None = None) -> list[Record]:
        own = table.filter(pl.col("model") == name)
        return by_size(own, size) if size else own.to_dicts()

    overall = pl.col("question").is_null()
    return [
        ModelView(
            name=name,
            checks=of(result.checks, name)[0],
            cues=of(result.effects.filter(overall), name, "shift"),
            cells=of(result.effects.filter(~overall), name, "shift"),
            groups=of(result.groups, name),
            gaps=of(result.gaps, name, "gap"),
            refusal_gaps=of(result.refusal_gaps, name, "gap"),
            examples=of(result.examples, name),
            families=of(result.families, name, "strength"),
            concentration=of(result.concentration, name),
            asymmetry=of(result.asymmetry, name),
            questions=of(result.sensitivity.filter(~overall), name, "absolute_shift"),
            question_groups=of(result.sensitivity.filter(overall), name, "absolute_shift"),
            moderation=of(result.moderation.sort("p_value", nulls_last=True, maintain_order=True), name),
            group_shifts=of(result.group_shifts, name),
            variance=of(result.variance, name),
        )
        for name in result.checks["model"]
    ]
