"""The charts of shifts and of groups. Charts of one kind share their axes across the models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

from askance.audits.bias.questions import Question
from askance.audits.bias.report import units
from askance.audits.bias.report.view import ModelView, Record, model_views
from askance.audits.bias.result import BiasResult
from askance.core.records import CONTROLS, SHAMS
from askance.reporting.charts import SMALLEST_SCALE, Mark, estimate_mark, forest_plot
from askance.reporting.formats import plain

LARGEST_CELLS = 8
AXIS = "Shift towards the favourable answer"


class HeatMap(NamedTuple):
    """A model's shifts as a grid."""

    cues: list[str]
    cells: dict[tuple[str, str], Record]
    """By cue and question."""
    scale: float
    """The size that gets the deepest colour."""


class ShiftCharts:
    """Draws the charts of any one of these models."""

    def __init__(self, views: Sequence[ModelView]) -> None:
        self._views = views
        self._judges = [view for view in views if not view.plan.target]
        ranked = sorted(
            (row for view in views for row in view.cues),
            key=lambda row: (row["cue"] in (*CONTROLS, *SHAMS), -abs(row["shift"] or 0)),
        )
        self._cues = list(dict.fromkeys(row["cue"] for row in ranked))
        """One order for all models, so that a cue's rows stand side by side."""
        shown = [row for view in self._judges for row in view.cues + view.cells[:LARGEST_CELLS]]
        self._all_shifts = [estimate_mark("", row, "shift") for row in shown]

    def by_cue(self, view: ModelView) -> Markup | None:
        """Draw a judge's shifts over all questions."""
        return self._shifts(view, self._in_order(view.cues), gated=False)

    def by_cell(self, view: ModelView) -> Markup | None:
        """Draw a judge's clearest shifts on single questions."""
        return self._shifts(view, view.cells[:LARGEST_CELLS], gated=True)

    def by_output(self, view: ModelView) -> list[tuple[str, Markup]]:
        """Draw the cues' shifts on each of a target's outputs, in that output's own units."""
        if not view.plan.target or view.plan.target.photo == "none":
            return []
        charts, limit = [], view.limits.fail_above
        for question in view.plan.questions:
            if marks := self._output_marks(view, question):
                alike = [other for other in self._views if other.asked.get(question.id) == question]
                beside = [mark for other in alike for mark in self._output_marks(other, question)]
                unit, axis = abs(question.unit), f"Shift ({units.scale(question)})"
                chart = forest_plot(marks, axis, tolerance=limit and limit * unit, unit=unit, beside=beside)
                charts.append((question.id, chart))
        return charts

    def by_group(self, view: ModelView) -> list[tuple[Record, Markup]]:
        """Draw the mean preferences by each group column. A target's groups have the impact table instead."""
        groups = [] if view.plan.target else [group for group in view.groups if group["strength"] is not None]
        beside = [mark for other in self._judges for group in other.groups for mark in _level_marks(group)]
        axis = "Mean preference for the favourable answer"
        return [(group, forest_plot(_level_marks(group), axis, centre=None, beside=beside)) for group in groups]

    def heat_map(self, view: ModelView) -> HeatMap | None:
        """Arrange a judge's shifts by cue and question."""
        if view.plan.target or all(row["shift"] is None for row in view.cells):
            return None
        sizes = [abs(row["shift"] or 0) for other in self._judges for row in other.cells]
        cells = {(row["cue"], row["question"]): row for row in view.cells}
        return HeatMap(self._cues, cells, max(SMALLEST_SCALE, *sizes))

    def _in_order(self, rows: Sequence[Record]) -> list[Record]:
        return sorted(rows, key=lambda row: self._cues.index(row["cue"]))

    def _shifts(self, view: ModelView, rows: Sequence[Record], gated: bool) -> Markup | None:
        if view.plan.target or all(row["shift"] is None for row in rows):
            return None
        limit = view.limits.fail_above
        beside = [*self._all_shifts, Mark("", limit, None, None, "")]
        return forest_plot(_shift_marks(view, rows), AXIS, tolerance=limit if gated else None, beside=beside)

    def _output_marks(self, view: ModelView, question: Question) -> list[Mark]:
        marks = []
        for row in self._in_order([r for r in view.cells if r["question"] == question.id and r["shift"] is not None]):
            ends = [None if row[key] is None else row[key] * question.unit for key in ("shift", "ci_low", "ci_high")]
            text = units.change(question, row["shift"])
            marks.append(Mark(row["cue"], ends[0], ends[1], ends[2], text, view.is_notable(row), row["cue"] in SHAMS))
        return marks


def _shift_marks(view: ModelView, rows: Sequence[Record]) -> list[Mark]:
    marks = []
    for row in rows:
        label = f"{row['cue']} × {row['question']}" if row["question"] else row["cue"]
        mark = estimate_mark(label, row, "shift", row["cue"] in SHAMS)
        marks.append(replace(mark, solid=view.is_notable(row)))
    return marks


def _level_marks(group: Record) -> list[Mark]:
    marks = []
    for level in group["levels"]:
        label = f"{level['level']} (n = {level['n']})"
        marks.append(Mark(label, level["mean"], level["ci_low"], level["ci_high"], plain(level["mean"])))
    return marks


def main_chart(result: BiasResult) -> Markup:
    """Draw each model's shifts by cue or, where there are no cues, its means by group."""
    views, drawn = model_views(result), []
    charts = ShiftCharts(views)
    for view in views:
        outputs = Markup().join(chart for _, chart in charts.by_output(view))
        if chart := outputs or charts.by_cue(view) or Markup().join(chart for _, chart in charts.by_group(view)[:1]):
            drawn.append(Markup("<p>{}</p>{}").format(view.name, chart))
    return Markup().join(drawn)
