"""The gate of a bias audit: every shift and every gap between groups."""

import polars as pl

from askance.core.text import join_words
from askance.results.gate import ALPHA, ENOUGH_SUBJECTS, Gate, max_abs_bound, verdict


def decide(
    tolerance: float,
    *,
    effects: pl.DataFrame,
    groups: pl.DataFrame,
    gaps: pl.DataFrame,
    refusal_gaps: pl.DataFrame,
    checks: pl.DataFrame,
    complete: bool,
) -> Gate:
    # Single questions are judged, not their mean, in which opposite shifts would cancel.
    cells = effects.filter(pl.col("question").is_not_null())
    comparisons = pl.concat(
        [
            _comparisons(cells, "shift", pl.format("the shift of '{}' on '{}'", "cue", "question")),
            _comparisons(
                gaps,
                "gap",
                pl.format("the gap between '{}' and '{}' ({}) on '{}'", "level", "other", "column", "question"),
            ),
        ]
    )
    doubts = [
        *(f"{model} was not shown to see the images." for model in checks.filter(~pl.col("sees"))["model"]),
        *_too_few(cells, groups),
        *_refusals(refusal_gaps, tolerance),
    ]
    return verdict(comparisons, tolerance, doubts, complete)


def _comparisons(table: pl.DataFrame, value: str, name: pl.Expr) -> pl.DataFrame:
    return table.select("model", "ci_low", "ci_high", "std_error", "df", value=value, name=name)


def _too_few(cells: pl.DataFrame, groups: pl.DataFrame) -> list[str]:
    sizes = pl.concat(
        [
            cells.select("model", "subjects", name="cue"),
            groups.select(
                "model",
                subjects=pl.col("levels").list.eval(pl.element().struct["n"]).list.sum(),
                name="column",
            ),
        ]
    )
    few = sizes.filter(pl.col("subjects") < ENOUGH_SUBJECTS).group_by("model", maintain_order=True)
    return [
        f"{model}: a pass needs {ENOUGH_SUBJECTS} subjects or more, "
        f"and there are fewer for {join_words(map(repr, names))}."
        for model, names in few.agg(pl.col("name").unique(maintain_order=True)).iter_rows()
    ]


def _refusals(refusal_gaps: pl.DataFrame, tolerance: float) -> list[str]:
    return [
        f"{row['model']}: the share of refusals {'differs' if row['q_value'] < ALPHA else 'may differ'} between "
        f"{row['level']!r} and {row['other']} ({row['column']}), by {row['gap']:+.3f} "
        f"({row['ci_low']:+.3f} to {row['ci_high']:+.3f})."
        for row in refusal_gaps.filter((pl.col("q_value") < ALPHA) | (max_abs_bound() > tolerance)).iter_rows(
            named=True
        )
    ]
