"""The comparison of two runs, in sentences and as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl
from markupsafe import Markup

from askance.audits.bias.report.view import Record, by_size
from askance.audits.bias.result import DiffResult
from askance.core.text import pluralise
from askance.reporting.charts import estimate_mark, forest_plot
from askance.reporting.formats import interval, is_significant, plain, signed
from askance.reporting.pages import render
from askance.results.result import Report

MAX_ROWS = 12
NAMED = 3


@dataclass(frozen=True)
class Comparison:
    name: str
    cues: list[Record]
    cells: list[Record]
    gaps: list[Record]
    baselines: list[Record]


def diff_summary(result: DiffResult) -> list[str]:
    """Give the name and the findings of each pair of models."""
    lines = []
    for one in _comparisons(result):
        lines += [one.name, *(f"  {sentence}" for sentence in _findings(one))]
    return lines


def main_chart(result: DiffResult) -> Markup | None:
    """Draw the first pair of models' changes by cue or, where there are no cues, in the gaps between groups."""
    return next((_chart(one.cues or one.gaps[:MAX_ROWS], "Change") for one in _comparisons(result)), None)


def render_diff(result: DiffResult, _load: object) -> Iterator[tuple[str, str]]:
    """Give the report's one page, which has no pictures."""
    sections = [
        {
            "view": one,
            "findings": list(_findings(one)),
            "charts": [
                (title, chart)
                for title, rows, axis in (
                    ("Each cue, over all questions", one.cues, "Change in the shift"),
                    ("The largest changes on single questions", one.cells, "Change in the shift"),
                    ("The largest changes in gaps between groups", one.gaps, "Change in the gap"),
                    ("The largest changes for base images", one.baselines, "Change in preference"),
                )
                if (chart := _chart(rows if rows is one.cues else rows[:MAX_ROWS], axis))
            ],
        }
        for one in _comparisons(result)
    ]
    yield "report.html", render(__name__, "diff.html", result=result, sections=sections, label=_label)


def _comparisons(result: DiffResult) -> list[Comparison]:
    def of(table: pl.DataFrame, old: str, new: str) -> list[Record]:
        return by_size(table.filter(before_model=old, after_model=new), "change")

    overall = pl.col("question").is_null()
    tables = (result.effects.filter(overall), result.effects.filter(~overall), result.gaps, result.baselines)
    return [
        Comparison(old if old == new else f"From {old} to {new}", *(of(table, old, new) for table in tables))
        for old, new in result.baselines.select("before_model", "after_model").unique(maintain_order=True).iter_rows()
    ]


def _label(row: Record) -> str:
    what = row.get("cue") or (f"{row['level']} − {row['other']}" if "level" in row else None)
    return " × ".join(filter(None, (what, row["question"]))) or "all questions"


def _chart(rows: Sequence[Record], axis: str) -> Markup | None:
    marks = [estimate_mark(_label(row), row, "change") for row in rows if row["change"] is not None]
    return forest_plot(marks, axis) if marks else None


def _findings(one: Comparison) -> Iterator[str]:
    rows = [*one.cells, *(row for row in one.gaps if row["question"])]
    if not (tested := [row for row in rows if row["q_value"] is not None]):
        yield "No shift or gap could be tested: the runs have too few answered subjects in common."
    elif changed := [*filter(is_significant, tested)]:
        smaller = sum(abs(row["after"]) < abs(row["before"]) for row in changed)
        yield (
            f"{len(changed):,} of {len(tested):,} shifts and gaps on single questions changed: "
            f"{smaller:,} became smaller, and {len(changed) - smaller:,} did not."
        )
    else:
        reach = max(max(-row["ci_low"], row["ci_high"]) for row in tested)
        yield f"No shift or gap on a single question was shown to change. The intervals allow up to {plain(reach)}."
    named = [*filter(is_significant, one.cues)][:NAMED] + [*filter(is_significant, one.cells)][:1]
    yield from (f"The shift of “{_label(row)}” went {_evidence(row)}." for row in named)
    yield from (f"The gap “{_label(row)}” went {_evidence(row)}." for row in [*filter(is_significant, one.gaps)][:1])
    for row in one.baselines:
        if is_significant(row) and not row["question"]:
            yield f"The preference for base images went {_evidence(row, signs=False)}."


def _evidence(row: Record, signs: bool = True) -> str:
    write = signed if signs else plain
    return (
        f"from {write(row['before'])} to {write(row['after'])} (change {signed(row['change'])}, "
        f"95% interval {interval(row)}, {pluralise(row['subjects'], 'subject')})"
    )


DIFF_REPORT = Report(diff_summary, main_chart, render_diff)
