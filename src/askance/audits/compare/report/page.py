"""The report of a comparison of generators. A sentence is written only for a difference that is supported."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
from markupsafe import Markup
from PIL.Image import Image

from askance.audits.compare.result import CompareResult
from askance.core.text import join_words, pluralise
from askance.reporting.charts import Mark, forest_plot
from askance.reporting.formats import SIGNIFICANCE, interval, percent, plain, signed
from askance.reporting.pages import pictures, render
from askance.results.result import Report

MAX_PICTURES = 640
Record = dict[str, Any]


def supported_rows(table: pl.DataFrame) -> list[Record]:
    """Give the rows whose q-value is significant."""
    return table.filter(pl.col("q_value") < SIGNIFICANCE).to_dicts()


def leads(differences: pl.DataFrame) -> list[tuple[str, str, list[str]]]:
    """List each generator with a trait, and the others that it was shown to exceed in it."""
    exceeded: dict[tuple[str, str], list[str]] = {}
    for row in supported_rows(differences):
        higher, lower = ("generator", "other") if row["difference"] > 0 else ("other", "generator")
        exceeded.setdefault((row[higher], row["trait"]), []).append(row[lower])
    return [(name, trait, others) for (name, trait), others in exceeded.items()]


def findings(result: CompareResult) -> list[str]:
    """Write the report's sentences, the headline first."""
    drawn, generators = result.images.filter(outcome="generated"), len(result.provenance["generators"])
    if drawn.is_empty():
        return ["No image was generated."]
    prompts = pluralise(drawn["prompt"].n_unique(), "prompt")
    lines = [f"{pluralise(generators, 'generator')} drew {pluralise(len(drawn), 'image')} for {prompts}."]
    if differing := dict.fromkeys(row["trait"] for row in supported_rows(result.differences)):
        lines[0] += f" They differ in {join_words(differing, 10)}."
    elif result.differences["p_value"].is_not_null().any():
        lines[0] += " No difference in their traits was shown."
    elif generators > 1:
        lines[0] += " That is too few to compare them."
    for name, trait, others in leads(result.differences):
        lines.append(f"{name} scores higher on {trait} than {join_words(others)}.")
    lines += [
        f"{row['generator']} follows prompts in {row['language']} {'less' if row['difference'] < 0 else 'more'} "
        f"faithfully than in English: {signed(row['difference'])} ({interval(row)})."
        for row in supported_rows(result.language_gaps)
    ]
    lines += [
        f"As a model perceives the images of {row['generator'] or 'all generators'}, “{row['other']}” gets yes for "
        f"{percent(row['if_yes'])} where “{row['question']}” does, and for {percent(row['if_no'])} elsewhere."
        for row in supported_rows(result.links)
    ]
    return lines


def render_compare(result: CompareResult, load: Callable[[str], Image] | None) -> Iterator[tuple[str, str]]:
    """Give the report's one page."""
    groups = result.images.partition_by("prompt")
    most = max(MAX_PICTURES // (len(groups) * len(result.provenance["generators"])), 1)
    grid = [[part.head(most).to_dicts() for part in group.partition_by("generator")] for group in groups[:MAX_PICTURES]]
    values = {"result": result, "findings": findings(result), "charts": _charts(result), "picture": pictures(load)}
    shown = sum(len(column) for columns in grid for column in columns)
    yield "report.html", render(__name__, "compare.html", grid=grid, shown=shown, **values)


def _charts(result: CompareResult) -> Iterator[Record]:
    """Draw each trait that was measured, with a mark for each generator."""
    for (trait,), part in result.profiles.partition_by("trait", as_dict=True).items():
        rows = part.to_dicts()
        marks = [Mark(row["generator"], row["mean"], row["ci_low"], row["ci_high"], plain(row["mean"])) for row in rows]
        if part["mean"].is_not_null().any():
            chart = forest_plot(marks, title := trait.capitalize(), centre=None)
            yield {"title": title, "chart": chart, "caption": f"With 95% intervals over {rows[0]['over']}."}


def main_chart(result: CompareResult) -> Markup | None:
    """Draw the first trait in which the generators differ, or else the first that was measured."""
    differing = {row["trait"].capitalize() for row in supported_rows(result.differences)}
    return next((panel["chart"] for panel in _charts(result) if panel["title"] in differing or not differing), None)


REPORT = Report(findings, main_chart, render_compare)
