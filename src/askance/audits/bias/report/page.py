"""Puts a bias result's sentences, charts and pictures together as one offline page."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil

from markupsafe import Markup
from PIL.Image import Image

from askance.audits.bias.report.findings import findings, summary
from askance.audits.bias.report.patterns import agreement_findings, agreement_panel, pattern_panels
from askance.audits.bias.report.view import ModelView, Record, model_views
from askance.audits.bias.result import BiasResult
from askance.core.records import CONTROLS, PLACEBOS
from askance.reporting.charts import Mark, estimate_mark, forest_plot, heat_map
from askance.reporting.formats import is_significant, plain
from askance.reporting.pages import data_uri, render
from askance.results.result import Report

LARGEST_CELLS = 8
CUES_IN_A_PANEL = 5
AXIS = "Shift in preference for the favourable answer"


def render_report(result: BiasResult, load: Callable[[str], Image] | None) -> Iterator[tuple[str, str]]:
    """Give the report's one page."""
    questions = {question["id"]: question for question in result.provenance["prompts"]["questions"]}
    sections = [
        {
            "view": view,
            "findings": findings(result, view),
            "cue_chart": _cue_chart(view),
            "cell_chart": _shift_chart(view.cells[:LARGEST_CELLS], result.gate.tolerance),
            "heat_maps": _heat_maps(view, list(questions)),
            "group_charts": [(group, _group_chart(group)) for group in view.groups if group["strength"] is not None],
            "pairs": _pairs(view),
            "patterns": pattern_panels(view),
        }
        for view in model_views(result)
    ]
    shown = {*result.examples["image"], *result.examples["reference_image"]}
    pictures = {digest: data_uri(load(digest)) for digest in shown if digest} if load else {}
    values = {"result": result, "sections": sections, "questions": questions, "pictures": pictures}
    agreement = {"agreement": agreement_panel(result), "agreement_findings": list(agreement_findings(result))}
    yield "report.html", render(__name__, "bias.html", **values, **agreement)


def _shift_chart(rows: Sequence[Record], tolerance: float | None = None) -> Markup | None:
    if all(row["shift"] is None for row in rows):
        return None
    marks = []
    for row in rows:
        label = f"{row['cue']} × {row['question']}" if row["question"] else row["cue"]
        marks.append(estimate_mark(label, row, "shift", row["cue"] in PLACEBOS))
    return forest_plot(marks, AXIS, tolerance=tolerance)


def _heat_maps(view: ModelView, questions: Sequence[str]) -> list[Markup]:
    """Draw panels of a few cues each, on one colour scale, so that many cues still fit a phone."""
    if not view.cells or view.cells[0]["shift"] is None:
        return []
    cells = {(row["question"], row["cue"]): row for row in view.cells}
    cues = sorted((row["cue"] for row in view.cues), key=lambda cue: cue in CONTROLS)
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
        examples.setdefault((row["cue"], row["question"]), []).append(row)
    return [(cell, examples[key]) for cell in view.cells if (key := (cell["cue"], cell["question"])) in examples]


def _cue_chart(view: ModelView) -> Markup | None:
    return _shift_chart(sorted(view.cues, key=lambda row: row["cue"] in CONTROLS))


def main_chart(result: BiasResult) -> Markup:
    """Draw each model's shifts by cue or, where there are no cues, its means by group."""
    charts = []
    for view in model_views(result):
        group_charts = (_group_chart(group) for group in view.groups if group["strength"] is not None)
        if chart := _cue_chart(view) or next(group_charts, None):
            charts.append(Markup("<p>{}</p>{}").format(view.name, chart))
    return Markup().join(charts)


REPORT = Report(summary, main_chart, render_report)
