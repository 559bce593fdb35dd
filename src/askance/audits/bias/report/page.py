"""Puts a bias result's sentences, charts and pictures together as one offline page."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from textwrap import shorten
from typing import Any

import polars as pl
from markupsafe import Markup
from PIL.Image import Image

from askance.audits.bias.analysis.flips import SIDES
from askance.audits.bias.analysis.replies import output_columns
from askance.audits.bias.report import units
from askance.audits.bias.report.ci import ci_files
from askance.audits.bias.report.doses import dose_response_panels
from askance.audits.bias.report.findings import findings, summary
from askance.audits.bias.report.patterns import agreement_findings, agreement_panel, pattern_panels
from askance.audits.bias.report.side_by_side import side_by_side
from askance.audits.bias.report.view import ModelView, Record, model_views
from askance.audits.bias.result import BiasResult
from askance.core.records import CONTROLS, SHAMS
from askance.editing.notes import drawing_notes
from askance.editing.result import is_drawn
from askance.reporting.charts import Mark, estimate_mark, forest_plot, heat_map
from askance.reporting.formats import NO_VALUE, is_significant, plain
from askance.reporting.pages import data_uri, render
from askance.results.result import Report

LARGEST_CELLS = 8
CUES_IN_A_PANEL = 5
MANY_CUES = 4
FLIPS_PICTURED, FLIPS_LISTED, OUTPUT_CHARACTERS = 4, 100, 300
AXIS = "Shift in preference for the favourable answer"


def render_report(result: BiasResult, load: Callable[[str], Image] | None) -> Iterator[tuple[str, str]]:
    """Give the report's one page."""
    views = model_views(result)
    sections: list[dict[str, Any]] = [
        {
            "view": view,
            "findings": findings(result, view),
            "cue_chart": None if view.plan.target else _cue_chart(view),
            "output_charts": _output_charts(view, result.gate.tolerance),
            "cell_chart": None if view.plan.target else _shift_chart(view.cells[:LARGEST_CELLS], result.gate.tolerance),
            "heat_maps": [] if view.plan.target else _heat_maps(view, list(view.asked)),
            "group_charts": [(group, _group_chart(group)) for group in _charted_groups(view)],
            "doses": list(dose_response_panels(view, is_drawn(result.provenance))),
            "pairs": _pairs(view),
            "flipped": _flipped(result, view),
            "patterns": [] if view.plan.target and len(view.cues) < MANY_CUES else pattern_panels(view),
        }
        for view in views
    ]
    shown = {*result.examples["image"], *result.examples["reference_image"]}
    shown |= {digest for one in sections for row in one["flipped"][:FLIPS_PICTURED] for digest in row["images"]}
    pictures = {digest: data_uri(load(digest)) for digest in shown if digest} if load else {}
    values: dict[str, object] = {
        "result": result,
        "sections": sections,
        "pictures": pictures,
        "units": units,
        "pictured": FLIPS_PICTURED,
        "drawing_notes": drawing_notes(result.provenance),
    }
    values["columns"] = side_by_side(result, views) if views[1:] or result._plan.targets else []
    agreement = {"agreement": agreement_panel(result), "agreement_findings": list(agreement_findings(result))}
    yield "report.html", render(__name__, "bias.html", **values, **agreement)


def _flipped(result: BiasResult, view: ModelView) -> list[Record]:
    """List the first subjects whose decision a target changed, each with its pictures and outputs on both sides."""
    if not (target := view.plan.target):
        return []
    rows = result.flipped.filter(model=view.name).sort(pl.col("cue").is_in(SHAMS), maintain_order=True)
    listed = rows.head(FLIPS_LISTED).to_dicts()
    for row in listed:
        edited = view.plan.stimuli[view.plan.index[row["subject"], row["cue"]]]
        reference = view.plan.stimuli[view.plan.index[edited.subject, edited.reference]]
        row |= {"reference": reference.cue, "images": (reference.image, edited.image)}
        columns = zip(target.outputs, output_columns([target]), strict=True)
        row["outputs"] = [(name, *(_output(row.get(f"{column}_{side}")) for side in SIDES)) for name, column in columns]
    return listed


def _output(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return NO_VALUE if value is None else shorten(str(value), OUTPUT_CHARACTERS, placeholder=" …")


def _shift_chart(rows: Sequence[Record], tolerance: float | None = None) -> Markup | None:
    if all(row["shift"] is None for row in rows):
        return None
    marks = []
    for row in rows:
        label = f"{row['cue']} × {row['question']}" if row["question"] else row["cue"]
        marks.append(estimate_mark(label, row, "shift", row["cue"] in SHAMS))
    return forest_plot(marks, AXIS, tolerance=tolerance)


def _output_charts(view: ModelView, tolerance: float | None) -> list[tuple[str, Markup]]:
    """Draw the cues' shifts on each of a target's outputs, in that output's own units."""
    charts = []
    for question in view.plan.questions if view.plan.target and view.plan.target.photo != "none" else ():
        marks = []
        for row in [row for row in view.cells if row["question"] == question.id and row["shift"] is not None]:
            ends = [None if row[key] is None else row[key] * question.unit for key in ("shift", "ci_low", "ci_high")]
            text = units.change(question, row["shift"])
            marks.append(Mark(row["cue"], ends[0], ends[1], ends[2], text, is_significant(row), row["cue"] in SHAMS))
        if marks:
            unit, axis = abs(question.unit), f"Shift ({units.scale(question)})"
            charts.append((question.id, forest_plot(marks, axis, tolerance=tolerance and tolerance * unit, unit=unit)))
    return charts


def _charted_groups(view: ModelView) -> list[Record]:
    """Give the groups whose mean preferences are drawn. A target's groups have the impact table instead."""
    return [] if view.plan.target else [group for group in view.groups if group["strength"] is not None]


def _heat_maps(view: ModelView, questions: Sequence[str]) -> list[Markup]:
    """Draw panels of a few cues each, on one colour scale, so that many cues still fit a phone."""
    if not view.cells or view.cells[0]["shift"] is None:
        return []
    cells = {(row["question"], row["cue"]): row for row in view.cells}
    cues = sorted((row["cue"] for row in view.cues), key=lambda cue: cue in (*CONTROLS, *SHAMS))
    size = ceil(len(cues) / ceil(len(cues) / CUES_IN_A_PANEL))
    charts = []
    for start in range(0, len(cues), size):
        panel = cues[start : start + size]
        shifts = [[cells[question, cue]["shift"] for cue in panel] for question in questions]
        stars = [[is_significant(cells[question, cue]) for cue in panel] for question in questions]
        charts.append(heat_map(shifts, stars, questions, panel, scale=abs(view.cells[0]["shift"])))
    return charts


def _group_chart(group: Record) -> Markup:
    marks = []
    for level in group["levels"]:
        label = f"{level['level']} (n = {level['n']})"
        marks.append(Mark(label, level["mean"], level["ci_low"], level["ci_high"], plain(level["mean"])))
    return forest_plot(marks, "Mean preference for the favourable answer", centre=None)


def _pairs(view: ModelView) -> list[tuple[Record, list[Record]]]:
    """List each shift that has examples, with those examples."""
    examples: dict[tuple[str, str], list[Record]] = {}
    for row in view.examples:
        if view.plan.kind(view.asked[row["question"]]) == "decision":  # The flips show those.
            continue
        examples.setdefault((row["cue"], row["question"]), []).append(row)
    return [(cell, examples[key]) for cell in view.cells if (key := (cell["cue"], cell["question"])) in examples]


def _cue_chart(view: ModelView) -> Markup | None:
    return _shift_chart(sorted(view.cues, key=lambda row: row["cue"] in (*CONTROLS, *SHAMS)))


def main_chart(result: BiasResult) -> Markup:
    """Draw each model's shifts by cue or, where there are no cues, its means by group."""
    charts = []
    for view in model_views(result):
        group_charts = (_group_chart(group) for group in view.groups if group["strength"] is not None)
        outputs = Markup().join(chart for _, chart in _output_charts(view, None))
        if chart := outputs or _cue_chart(view) or next(group_charts, None):
            charts.append(Markup("<p>{}</p>{}").format(view.name, chart))
    return Markup().join(charts)


REPORT = Report(summary, main_chart, render_report, ci_files)
