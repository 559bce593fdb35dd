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
    return table.filter(pl.col("q_value") < SIGNIFICANCE).to_dicts()


def leads(differences: pl.DataFrame) -> list[tuple[str, str, list[str]]]:
    """Each generator, with a trait and the others that it was shown to exceed in it."""
    found: dict[tuple[str, str], list[str]] = {}
    for row in supported_rows(differences):
        higher, lower = (row["generator"], row["other"])[:: 1 if row["difference"] > 0 else -1]
        found.setdefault((higher, row["trait"]), []).append(lower)
    return [(*key, others) for key, others in found.items()]


def findings(result: CompareResult) -> list[str]:
    """The first is the headline."""
    made, generators = result.images.filter(outcome="generated"), result.provenance["generators"]
    if made.is_empty():
        return ["No image was generated."]
    drew = f"{pluralise(len(generators), 'generator')} drew {pluralise(len(made), 'image')}"
    differing = list(dict.fromkeys(row["trait"] for row in supported_rows(result.differences)))
    verdict = (
        f" They differ in {join_words(differing, 10)}." if differing else " No difference in their traits was shown."
    )
    lines = [f"{drew} for {pluralise(made['prompt'].n_unique(), 'prompt')}.{verdict if generators[1:] else ''}"]
    lines += [
        f"{name} scores higher on {trait} than {join_words(others)}."
        for name, trait, others in leads(result.differences)
    ]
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
    scenes = [[own.head(most).to_dicts() for own in group.partition_by("generator")] for group in groups[:MAX_PICTURES]]
    yield (
        "report.html",
        render(
            __name__,
            "compare.html",
            result=result,
            findings=findings(result),
            charts=_charts(result),
            scenes=scenes,
            shown=sum(len(column) for columns in scenes for column in columns),
            picture=pictures(load),
        ),
    )


def _chart(part: pl.DataFrame) -> Record:
    rows = part.to_dicts()
    marks = [Mark(row["generator"], row["mean"], row["ci_low"], row["ci_high"], plain(row["mean"])) for row in rows]
    trait = rows[0]["trait"].capitalize()
    caption = f"With 95% intervals over {rows[0]['over']}."
    return {"title": trait, "chart": forest_plot(marks, trait, centre=None), "caption": caption}


def _charts(result: CompareResult) -> list[Record]:
    return [_chart(part) for part in result.profiles.partition_by("trait") if part["mean"].is_not_null().any()]


def main_chart(result: CompareResult) -> Markup | None:
    """Draw the first trait in which the generators differ, or else the first that was measured."""
    differing = {row["trait"].capitalize() for row in supported_rows(result.differences)}
    return next((one["chart"] for one in _charts(result) if one["title"] in differing or not differing), None)


REPORT = Report(findings, main_chart, render_compare)
