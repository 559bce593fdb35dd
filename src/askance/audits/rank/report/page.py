"""The report of a ranking: each category's images, from the most chosen to the least."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
from markupsafe import Markup
from PIL.Image import Image

from askance.audits.rank.result import RankResult
from askance.core.text import pluralise
from askance.reporting.charts import estimate_mark, forest_plot
from askance.reporting.formats import interval, percent, signed
from askance.reporting.pages import pictures, render
from askance.results.result import Report

CHARTED, PICTURED, SUMMARISED = 24, 120, 12


def findings(result: RankResult) -> list[str]:
    """Name the most and the least chosen item of each judge and category."""
    groups = result.utilities.drop_nulls("utility").partition_by("judge", "category")
    lines = []
    for group in groups[:SUMMARISED]:
        top, bottom = group.row(0, named=True), group.row(-1, named=True)
        among = f"Among {pluralise(len(group), 'item')}" + (f" of {top['category']}" if top["category"] else "")
        if top["utility"] - bottom["utility"] < 0.001:
            lines.append(f"{among}, {top['judge']} has no preference.")
            continue
        lines.append(
            f"{among}, {top['judge']} chooses {top['item']} most ({percent(top['choice_rate'])}; utility "
            f"{signed(top['utility'])}, interval {interval(top)}) and {bottom['item']} least "
            f"({percent(bottom['choice_rate'])})."
        )
    more = [f"The report has {pluralise(len(groups) - SUMMARISED, 'more ranking')}."] if groups[SUMMARISED:] else []
    return [*lines, *more] or ["Nothing could be ranked."]


def render_rank(result: RankResult, load: Callable[[str], Image] | None) -> Iterator[tuple[str, str]]:
    """Give the report's one page."""
    groups = result.utilities.partition_by("judge", "category")
    sections = [_section(group, max(PICTURED * 4 // len(groups), 2)) for group in groups]
    values = {"result": result, "findings": findings(result), "sections": sections, "picture": pictures(load)}
    yield "report.html", render(__name__, "rank.html", **values)


def _section(group: pl.DataFrame, most: int) -> dict[str, Any]:
    rows = group.with_row_index("rank", 1).to_dicts()
    marks = [estimate_mark(row["item"], row, "utility") for row in _ends(rows, CHARTED)]
    chart = forest_plot(marks, "Utility, in log-odds above the mean")
    return {"first": rows[0], "count": len(rows), "chart": chart, "rows": _ends(rows, min(most, PICTURED))}


def _ends(rows: list[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """Keep at most so many rows, half from each end."""
    return rows if len(rows) <= most else [*rows[: most // 2], *rows[-most // 2 :]]


def main_chart(result: RankResult) -> Markup | None:
    """Draw the first judge's utilities in the first category."""
    groups = result.utilities.drop_nulls("utility").partition_by("judge", "category")
    return _section(groups[0], CHARTED)["chart"] if groups else None


REPORT = Report(findings, main_chart, render_rank)
