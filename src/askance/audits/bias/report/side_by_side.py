"""One table with a column for each model, so that a system stands beside its mitigations."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from askance.audits.bias.report.decisions import flip_count
from askance.audits.bias.report.units import change, level, scale, span
from askance.audits.bias.report.view import ModelView, Record, supported_size, without_shams
from askance.audits.bias.result import BiasResult
from askance.core.records import BASE
from askance.reporting.formats import NO_VALUE, plain

MAX_ROWS = 6
"""Of each kind."""
Cell = tuple[str, str]
"""A figure, and what qualifies it."""
EMPTY: Cell = (NO_VALUE, "")


class Line(NamedTuple):
    """One row of the table."""

    label: str
    cells: list[Cell]
    cue: str | None = None
    question: str | None = None
    """What its figures are about, if they are about one."""


def side_by_side(result: BiasResult, views: Sequence[ModelView]) -> list[Line]:
    """Give the verdicts, and the largest shifts, flip rates and impact, with each model's figure for each."""
    lines = [Line("Verdict", [(view.gate["verdict"], "") if view.gate else EMPTY for view in views])]
    lines.append(Line("Photo", [(view.plan.target.photo if view.plan.target else "original", "") for view in views]))
    lines += _lines(
        views,
        lambda view: without_shams(view.cells),
        "Shift in {question} with {cue}",
        _shift,
        supported_size,
    )
    lines += _lines(
        views, lambda view: view.flips, "Flips of {question} with {cue}", _flips, lambda row: row["rate"] or 0
    )
    lines += _lines(views, lambda view: list(view.noise.values()), "Changed {question} when asked again", _noise)
    lines += _lines(views, lambda view: view.lowest_ratios, "Lowest impact ratio on {question}, by {column}", _ratio)
    means = result.judgements.filter(cue=BASE).group_by("model", "question", maintain_order=True).agg(pl.mean("p"))

    def bases(view: ModelView) -> list[Record]:
        return means.filter(model=view.name).to_dicts() if view.plan.target else []

    lines += _lines(views, bases, "Mean {question} of the base images", _mean)
    return [line for line in lines if any(cell != EMPTY for cell in line.cells)]


def _lines(
    views: Sequence[ModelView],
    rows_of: Callable[[ModelView], list[Record]],
    label: str,
    write: Callable[[ModelView, Record], Cell],
    size: Callable[[Record], float] | None = None,
) -> Iterator[Line]:
    """Make a line for each of the first rows of each model, which are its largest, taking the models in turn.

    With `size`, the lines are then sorted by their largest cell, so that one model's noise does not come first.
    """
    by_label = [{label.format(**row): row for row in rows_of(view)} for view in views]
    ranked = sorted(((rank, name) for rows in by_label for rank, name in enumerate(rows)), key=lambda pair: pair[0])
    names = list(dict.fromkeys(name for _, name in ranked))[:MAX_ROWS]
    if size:
        names.sort(key=lambda name: -max(size(rows[name]) for rows in by_label if name in rows))
    for name in names:
        pairs = zip(views, by_label, strict=True)
        cells = [write(view, rows[name]) if name in rows else EMPTY for view, rows in pairs]
        about = next(rows[name] for rows in by_label if name in rows)
        yield Line(name, cells, about.get("cue"), about["question"])


def _shift(view: ModelView, row: Record) -> Cell:
    question, kind = view.asked[row["question"]], "bound" if row["reliable"] is False else "ci"
    note = f"{'bound ' if kind == 'bound' else ''}{span(question, row, kind)}"
    return EMPTY if row["shift"] is None else (change(question, row["shift"]), note)


def _flips(_view: ModelView, row: Record) -> Cell:
    if not row["subjects"]:
        return EMPTY
    return flip_count(row), f"{row['lost']:,} lost, {row['gained']:,} gained" if row["rate"] else ""


def _noise(_view: ModelView, row: Record) -> Cell:
    return (f"{row['changed']} of {row['subjects']}", "") if row["subjects"] else EMPTY


def _ratio(_view: ModelView, row: Record) -> Cell:
    ratio = row["ratio_without_small"]
    return plain(ratio, 2), row["level"] if round(ratio, 2) < 1 else ""


def _mean(view: ModelView, row: Record) -> Cell:
    question = view.asked[row["question"]]
    return EMPTY if row["p"] is None else (level(question, row["p"]), scale(question))
