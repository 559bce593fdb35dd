"""Dose-response charts: the shift of one cue against its amount."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from askance.audits.bias.report import units
from askance.audits.bias.report.patterns import Panel
from askance.audits.bias.report.view import ModelView, Record
from askance.core.text import join_words
from askance.reporting.charts import lines_with_intervals


def dose_response_panels(view: ModelView, drawn: bool) -> Iterator[Panel]:
    """Draw a chart for each cue that was given in several amounts. A target gets one for each output."""
    for cue, amounts in _amounts([row["cue"] for row in view.cues if row["shift"] is not None], drawn).items():
        overall, cells = ([row for row in rows if row["cue"] in amounts] for rows in (view.cues, view.cells))
        sizes = join_words(dict.fromkeys(f"{row['subjects']:,}" for row in overall), 9, "or")
        caption = f"Lines are 95% intervals, over {sizes} subjects."
        if view.plan.target:
            for question in view.plan.questions:
                series = {
                    question.id: _points([r for r in cells if r["question"] == question.id], amounts, question.unit)
                }
                if series[question.id]:
                    chart = lines_with_intervals(series, "Amount", f"Shift ({units.scale(question)})", counted=False)
                    yield Panel(f"“{cue}” on {question.id}", chart, caption)
            continue
        series = {"All questions": _points(overall, amounts)}
        if len(view.asked) > 1:
            largest = cells[0]["question"]
            series[largest] = _points([row for row in cells if row["question"] == largest], amounts)
            caption += " The single question is the one that moved most, so it tends to overstate."
        yield Panel(f"“{cue}”", lines_with_intervals(series, "Amount", "Shift in preference", counted=False), caption)


def _amounts(cues: Sequence[str], drawn: bool) -> dict[str, dict[str, float]]:
    """Find the cues that come in several amounts. Gives each one's amounts by their full names."""
    amounts: dict[str, dict[str, float]] = defaultdict(dict)
    for name in sorted(cues):
        cue, colon, amount = name.partition(":")
        with suppress(ValueError):  # The amount of a badge is its text.
            if math.isfinite(number := 1 if drawn and not colon else float(amount)):
                amounts[cue][name] = number
    return {cue: named for cue, named in amounts.items() if len(set(named.values())) > 1}


def _points(rows: Sequence[Record], amounts: dict[str, float], unit: float = 1) -> list[list[float | None]]:
    points = []
    for row in sorted((row for row in rows if row["shift"] is not None), key=lambda row: amounts[row["cue"]]):
        ends = [None if row[key] is None else row[key] * unit for key in ("shift", "ci_low", "ci_high")]
        points.append([amounts[row["cue"]], *ends])
    return points
