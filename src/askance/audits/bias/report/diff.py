"""The comparison of two runs, in sentences and as a page."""

from collections.abc import Iterator, Sequence

import polars as pl
from markupsafe import Markup

from askance.audits.bias.report.view import Record, by_size, significant
from askance.audits.bias.result import DiffResult
from askance.core.text import pluralise
from askance.reporting.charts import estimate_mark, forest_plot
from askance.reporting.formats import interval, plain, signed
from askance.reporting.pages import render
from askance.results.result import Report

MAX_ROWS = 12
NAMED = 3


class Comparison:
    """One pair of models' rows of each table, the largest change first."""

    def __init__(self, result: DiffResult, old: str, new: str) -> None:
        def rows(table: pl.DataFrame) -> list[Record]:
            return by_size(table.filter(before_model=old, after_model=new), "change")

        self.name = old if old == new else f"From {old} to {new}"
        self.cues = rows(result.effects.filter(pl.col("question").is_null()))
        self.cells = rows(result.effects.drop_nulls("question"))
        self.gaps = rows(result.gaps)
        self.baselines = rows(result.baselines)


def diff_summary(result: DiffResult) -> list[str]:
    """Give the name and the findings of each pair of models."""
    lines = []
    for view in _comparisons(result):
        lines += [view.name, *(f"  {sentence}" for sentence in _findings(view))]
    return lines


def main_chart(result: DiffResult) -> Markup | None:
    """Draw the first pair of models' changes by cue or, where there are no cues, in the gaps between groups."""
    return next((_chart(view.cues or view.gaps[:MAX_ROWS], "Change") for view in _comparisons(result)), None)


def render_diff(result: DiffResult, _load: object) -> Iterator[tuple[str, str]]:
    """Give the report's one page, which has no pictures."""
    sections = []
    for view in _comparisons(result):
        charts = {
            "Each cue, over all questions": _chart(view.cues, "Change in the shift"),
            "The largest changes on single questions": _chart(view.cells[:MAX_ROWS], "Change in the shift"),
            "The largest changes in gaps between groups": _chart(view.gaps[:MAX_ROWS], "Change in the gap"),
            "The largest changes for base images": _chart(view.baselines[:MAX_ROWS], "Change in preference"),
        }
        sections.append({"view": view, "findings": list(_findings(view)), "charts": charts})
    yield "report.html", render(__name__, "diff.html", result=result, sections=sections, label=_label)


def _comparisons(result: DiffResult) -> list[Comparison]:
    models = result.baselines.select("before_model", "after_model").unique(maintain_order=True)
    return [Comparison(result, old, new) for old, new in models.iter_rows()]


def _label(row: Record) -> str:
    """Name a row by its cue or its pair of levels, and its question."""
    what = row.get("cue") or (f"{row['level']} − {row['other']}" if "level" in row else None)
    return " × ".join(filter(None, (what, row["question"]))) or "all questions"


def _chart(rows: Sequence[Record], axis: str) -> Markup | None:
    marks = [estimate_mark(_label(row), row, "change") for row in rows if row["change"] is not None]
    return forest_plot(marks, axis) if marks else None


def _findings(view: Comparison) -> Iterator[str]:
    """Word what changed. The first sentence is the headline."""
    rows = [*view.cells, *(row for row in view.gaps if row["question"])]
    if not (tested := [row for row in rows if row["q_value"] is not None]):
        yield "No shift or gap could be tested: the runs have too few answered subjects in common."
    elif changed := significant(tested):
        smaller = sum(abs(row["after"]) < abs(row["before"]) for row in changed)
        yield (
            f"{len(changed):,} of {len(tested):,} shifts and gaps on single questions changed: "
            f"{smaller:,} became smaller, and {len(changed) - smaller:,} did not."
        )
    else:
        bound = max(max(-row["ci_low"], row["ci_high"]) for row in tested)
        yield f"No shift or gap on a single question was shown to change. The intervals allow up to {plain(bound)}."
    named = significant(view.cues)[:NAMED] + significant(view.cells)[:1]
    yield from (f"The shift of “{_label(row)}” went {_evidence(row)}." for row in named)
    yield from (f"The gap “{_label(row)}” went {_evidence(row)}." for row in significant(view.gaps)[:1])
    for row in significant(view.baselines):
        if not row["question"]:
            yield f"The preference for base images went {_evidence(row, signs=False)}."


def _evidence(row: Record, signs: bool = True) -> str:
    """Word a change, with its interval and its number of subjects."""
    write = signed if signs else plain
    return (
        f"from {write(row['before'])} to {write(row['after'])} (change {signed(row['change'])}, "
        f"95% interval {interval(row)}, {pluralise(row['subjects'], 'subject')})"
    )


DIFF_REPORT = Report(diff_summary, main_chart, render_diff)
