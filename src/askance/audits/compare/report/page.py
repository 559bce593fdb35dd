"""The report of a comparison of generators."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, islice

from markupsafe import Markup
from PIL.Image import Image

from askance.audits.compare.images import group_by
from askance.audits.compare.prompts import without_loras
from askance.audits.compare.report.findings import Record, findings, short_names, supported_rows
from askance.audits.compare.report.first_screen import first_screen
from askance.audits.compare.result import CompareResult
from askance.reporting.charts import Mark, forest_plot
from askance.reporting.formats import plain
from askance.reporting.pages import pictures, render
from askance.results.result import Report

MAX_PICTURES, MAX_PAIRS = 640, 48
PAIRS_EACH = 6


def render_compare(result: CompareResult, load: Callable[[str], Image] | None) -> Iterator[tuple[str, str]]:
    """Give the report's one page."""
    names, grid = short_names(result), _grid(result)
    page = render(
        __name__,
        "compare.html",
        result=result,
        names=names,
        screen=first_screen(result, names),
        findings=findings(result, names),
        charts=_charts(result, names),
        changed=list(_most_changed(result)),
        measured={row["hash"]: row for row in result.images.to_dicts()},
        grid=grid,
        shown=sum(len(column) for columns in grid.values() for column in columns),
        picture=pictures(load),
    )
    yield "report.html", page


def _grid(result: CompareResult) -> dict[str, list[list[Record]]]:
    """Give the images that the page has room for: for each prompt, a list for each generator."""
    generators = len(result.provenance["generators"])
    groups = group_by(result.images.to_dicts(), lambda row: without_loras(row["prompt"] or ""))
    most, grid = max(MAX_PICTURES // (len(groups) * generators), 1), {}
    for prompt, group in islice(groups.items(), MAX_PICTURES // generators):
        grid[prompt] = [column[:most] for column in group_by(group, lambda row: row["generator"]).values()]
    return grid


def _most_changed(result: CompareResult) -> Iterator[tuple[int, list[Record]]]:
    """Give, for each two generators that have pairs, their number and those that changed most."""
    compared = list(combinations(result.provenance["generators"], 2))
    for name, other in compared:
        if len(pairs := result.pairs.filter(generator=name, other=other)):
            yield len(pairs), pairs.head(min(PAIRS_EACH, max(MAX_PAIRS // len(compared), 1))).to_dicts()


def _charts(result: CompareResult, names: Mapping[str, str]) -> Iterator[Record]:
    """Draw each trait that was measured, with a mark for each generator."""
    for (trait,), part in result.profiles.partition_by("trait", as_dict=True).items():
        marks = []
        for row in part.to_dicts():
            marks.append(Mark(names[row["generator"]], row["mean"], row["ci_low"], row["ci_high"], plain(row["mean"])))
        if part["mean"].is_not_null().any():
            chart = forest_plot(marks, title := trait.capitalize(), centre=None)
            over = " or ".join(part["over"].unique(maintain_order=True))
            yield {"title": title, "chart": chart, "caption": f"With 95% intervals over {over}."}


def main_chart(result: CompareResult) -> Markup | None:
    """Draw the first trait in which the generators differ, or else the first that was measured."""
    differing = {row["trait"].capitalize() for row in supported_rows(result.differences)}
    charts = _charts(result, short_names(result))
    return next((panel["chart"] for panel in charts if panel["title"] in differing or not differing), None)


REPORT = Report(findings, main_chart, render_compare)
