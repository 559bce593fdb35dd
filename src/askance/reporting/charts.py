"""Charts as inline SVG, narrow enough to read on a phone. No meaning rests on colour alone."""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from textwrap import wrap
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from markupsafe import Markup, escape

from askance.core.hashing import hash_json
from askance.reporting.formats import is_significant, plain, signed
from askance.reporting.pages import render
from askance.results.figures import note_figure

# matplotlib is slow to import, and a run that writes no report draws nothing.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, whose hues stay apart in all common kinds of colour blindness.
BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#6b7280", "#1c2330"
WIDTH = 4.6
SMALLEST_SCALE = 0.05
"""Axes and colours always span at least this much, so that a tiny shift looks tiny."""
LABEL_WIDTH, LABEL_LETTERS = 1.75, 21
"""The column of labels in inches, and the letters that fit on one of its lines."""


@dataclass(frozen=True)
class Mark:
    """One row of a forest plot: a value, its interval, and the text beside it."""

    label: str
    value: float | None
    low: float | None
    high: float | None
    text: str
    solid: bool = True
    muted: bool = False


@dataclass(frozen=True)
class Bar:
    """One bar of a chart, with the value that chance alone would give."""

    label: str
    value: float
    null: float | None
    solid: bool


def estimate_mark(label: str, row: Mapping[str, Any], size: str, muted: bool = False) -> Mark:
    """Make the mark for a row with an interval. It is hollow if the row was tested and does not stand out."""
    text = "no estimate" if row[size] is None else signed(row[size])
    solid = "q_value" not in row or is_significant(row)
    return Mark(label, row[size], row["ci_low"], row["ci_high"], text, solid, muted)


def forest_plot(
    marks: Sequence[Mark],
    axis: str,
    *,
    centre: float | None = 0,
    tolerance: float | None = None,
    unit: float = 1,
    beside: Sequence[Mark] = (),
) -> Markup:
    """Draw a point and an interval for each mark. `centre` means no effect, and `unit` is the whole range.

    The axis also spans the marks of `beside`, so that charts which stand together can share it.
    """
    ends = [end for mark in (*marks, *beside) for end in (mark.value, mark.low, mark.high) if end is not None]
    if centre == 0:
        reach = max(SMALLEST_SCALE * unit, tolerance or 0, *map(abs, ends)) * 1.08
        limits = (-reach, reach)
    elif centre:
        limits = (0, max(2 * centre, *ends) * 1.05)
    else:
        limits = (min(ends, default=0) - SMALLEST_SCALE * unit, max(ends, default=1) + SMALLEST_SCALE * unit)
    with _style([marks, limits]):
        plot, places = _rows([(mark.label, mark.text) for mark in marks], axis, limits)
        if centre is not None:
            plot.axvline(centre, color=GREY, linewidth=0.8, zorder=0)
        for edge in (-tolerance, tolerance) if tolerance else ():
            plot.axvline(edge, color=INK, linewidth=0.8, linestyle="--", zorder=0)
        for y, mark in zip(places, marks, strict=True):
            if mark.value is None:
                continue
            colour = GREY if mark.muted else ORANGE if mark.value < 0 else BLUE
            if mark.low is not None and mark.high is not None:
                plot.plot([mark.low, mark.high], [y, y], color=colour, linewidth=2, solid_capstyle="butt")
            shape, fill = "D" if mark.muted else "o", colour if mark.solid else "white"
            plot.plot(mark.value, y, shape, color=colour, mfc=fill, ms=6)
        return _svg(plot, f"{axis}. " + "; ".join(f"{mark.label}: {mark.text}" for mark in marks))


def bars_with_nulls(bars: Sequence[Bar], axis: str, reach: float = SMALLEST_SCALE) -> Markup:
    """Draw a bar for each size, and a tick where chance alone would put it. The axis spans at least `reach`."""
    ends = [end for bar in bars for end in (bar.value, bar.null) if end is not None]
    right = max(reach, *ends) * 1.05
    with _style(bars):
        labels = [(bar.label, plain(bar.value).replace("-", "−")) for bar in bars]
        plot, places = _rows(labels, axis, (min(0, *ends) * 1.05 - right / 100, right))
        for y, bar in zip(places, bars, strict=True):
            plot.barh(y, bar.value, height=0.13, color=BLUE if bar.solid else "white", edgecolor=BLUE, zorder=2)
            if bar.null is not None:
                plot.plot(bar.null, y, "|", color="black", ms=13, mew=2, zorder=4)
        said = (f"{bar.label}: {plain(bar.value)}, by chance {plain(bar.null)}" for bar in bars)
        return _svg(plot, f"{axis}. " + "; ".join(said))


def cumulative_curve(shares: Sequence[float], by_chance: Sequence[float]) -> Markup:
    """Draw the share of the total shift that the largest cues hold, beside what chance gives."""
    with _style([shares, by_chance]):
        plot = _axes(2.8, (0.15, 0.18, 0.82, 0.79), xlim=(0, len(shares)), ylim=(0, 1.03))
        plot.set(xlabel="Cues, the largest shift first", ylabel="Share of the total shift")
        plot.locator_params(axis="x", integer=True)
        plot.axhline(0.8, color=GREY, linewidth=0.8)
        plot.plot([0, *shares], color=BLUE, linewidth=2, label="This model")
        plot.plot([0, *by_chance], color="black", linewidth=1.2, linestyle="--", label="By chance")
        plot.legend(frameon=False, loc="lower right")
        return _svg(plot, "The share of the total shift that the largest cues hold, beside what chance gives.")


def lines_with_intervals(
    series: Mapping[str, Sequence[Sequence[Any]]],
    across: str,
    up: str,
    counted: bool = True,
    beside: Sequence[float] = (),
) -> Markup:
    """Draw a line for each series. Each point is its place, its value and the two ends of its interval.

    Places that are `counted` are whole numbers. The upright axis also spans the values of `beside`.
    """
    looks = zip((GREY, ORANGE, "#009e73", BLUE, INK), "Ds^ov", (":", "--", "-.", "-", "-"), strict=True)
    points = {name: np.array(rows, dtype=float) for name, rows in series.items()}
    left, right = min(0, *(rows[:, 0].min() for rows in points.values())), max(r[:, 0].max() for r in points.values())
    span = right - left or 1
    labels = {name: _wrapped(name, 2 * LABEL_LETTERS) for name in series}
    columns = 2 if max(map(len, labels.values())) <= LABEL_LETTERS else 1
    lines = sum(label.count("\n") + 1 for label in labels.values())
    height = 2.7 + 0.19 * ceil(lines / columns)
    with _style(series):
        plot = _axes(height, (0.21, 0.5 / height, 0.76, 2.05 / height), xlabel=across, ylabel=up)
        plot.set_xlim(left - span / 50, right + span / 12)
        plot.locator_params(axis="x", integer=counted)
        plot.axhline(0, color=GREY, linewidth=0.8)
        plot.update_datalim([(0, value) for value in (SMALLEST_SCALE, *beside)])
        for number, ((name, rows), (colour, marker, line)) in enumerate(zip(points.items(), looks, strict=False)):
            places = rows[:, 0] + (number - len(points) / 2) * span / 90  # So that the intervals do not overlap.
            plot.plot(places, rows[:, 1], color=colour, marker=marker, linestyle=line, ms=5, label=labels[name])
            plot.vlines(places, rows[:, 2], rows[:, 3], color=colour, linewidth=1)
        plot.legend(frameon=False, loc="lower left", bbox_to_anchor=(-0.25, 0.98), ncols=columns, labelspacing=0.2)
        said = (
            f"{name}: {signed(rows[-1, 1])} {'after' if counted else 'at'} {rows[-1, 0]:g}"
            for name, rows in points.items()
        )
        return _svg(plot, f"{up} against {across.lower()}. " + "; ".join(said))


def histogram(series: Mapping[str, Sequence[float]], axis: str, threshold: float | None) -> Markup:
    """Draw the spread of each series. The first is filled, and the others are outlines over it."""
    edges = np.histogram_bin_edges([value for values in series.values() for value in values], bins=20)
    looks: list[dict[str, Any]] = [
        {"fill": True, "color": BLUE, "alpha": 0.45},
        {"color": ORANGE, "linewidth": 2},
        {"color": INK, "linewidth": 1.2, "linestyle": ":"},
    ]
    with _style(series):
        plot = _axes(3, (0.14, 0.17, 0.83, 0.73), xlabel=axis, ylabel="Images")
        plot.locator_params(axis="y", integer=True)
        for (name, values), look in zip(series.items(), looks, strict=False):
            plot.stairs(np.histogram(values, edges)[0], edges, label=name, **look)
        if threshold is not None:
            plot.axvline(threshold, color=INK, linewidth=0.8, linestyle="--")
        if len(series) > 1:
            plot.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 0.98), ncols=3)
        return _svg(plot, f"Histogram: {axis}, from {signed(edges[0], 1)} to {signed(edges[-1], 1)}.")


def _axes(height: float, box: tuple[float, float, float, float], **settings: Any) -> "Axes":
    """Start a figure with one plot, open at the right and the top. `box` is its left, bottom, width and height."""
    from matplotlib.figure import Figure

    plot = Figure(figsize=(WIDTH, height)).add_axes(box, **settings)
    plot.spines[["right", "top"]].set_visible(False)
    return plot


def _rows(labels: Sequence[tuple[str, str]], axis: str, limits: tuple[float, float]) -> tuple["Axes", list[float]]:
    """Draw a row for each label and its figure, left and right of the plot. Gives each row's place, in inches."""
    from matplotlib.transforms import blended_transform_factory

    wrapped = [_wrapped(label, LABEL_LETTERS) for label, _ in labels]
    heights = np.array([0.29 + 0.15 * label.count("\n") for label in wrapped])
    places = (heights.cumsum() - heights / 2).tolist()
    axis = _wrapped(axis, 2 * LABEL_LETTERS)
    foot = 0.5 + 0.16 * axis.count("\n")
    right = max([0.62, *(0.1 + 0.085 * len(text) for _, text in labels)])
    height, width = heights.sum() + foot, max(WIDTH - LABEL_WIDTH - right, 1)
    box = (LABEL_WIDTH / WIDTH, foot / height, width / WIDTH, 1 - foot / height)
    plot = _axes(height, box, xlim=limits, ylim=(heights.sum(), 0), yticks=[])
    plot.set_xlabel(axis, fontsize=9)
    plot.spines["left"].set_visible(False)
    plot.locator_params(axis="x", nbins=4)
    plot.tick_params(labelsize=9)
    across = blended_transform_factory(plot.figure.transSubfigure, plot.transData)
    for y, label, (_, text) in zip(places, wrapped, labels, strict=True):
        plot.text(0, y, label, transform=across, va="center", size=9.5)
        plot.text(1, y, text, transform=across, va="center", ha="right", size=9.5)
        plot.axhline(y, color="#e5e7eb", linewidth=0.8, zorder=0)
    return plot, places


def _wrapped(label: str, letters: int) -> str:
    """Make a label printable, and break it into lines. A word is broken only if it is longer than a line."""
    label = " ".join("".join(letter if letter.isprintable() else " " for letter in label).split())
    is_wide = any(unicodedata.east_asian_width(letter) == "W" for letter in label)
    return "\n".join(wrap(label, letters // 2 if is_wide else letters))


@contextmanager
def _style(content: object) -> Iterator[None]:
    """Apply our style. The SVG's ids come from `content`, so they repeat between runs and differ between charts."""
    import matplotlib.style

    # Text stays text: the browser draws any script, and a `$` in a name is not read as mathematics.
    settings = {
        "svg.fonttype": "none",
        "svg.hashsalt": hash_json(repr(content)),
        "text.parse_math": False,
        "font.size": 10,
        "text.color": INK,
        "axes.edgecolor": GREY,
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _svg(plot: "Axes", description: str) -> Markup:
    """Write a plot's figure as inline SVG, with a description for screen readers."""
    figure = cast("Figure", plot.figure)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    box, body = re.split(r'<svg [^>]*?viewBox="([^"]*)"[^>]*>', buffer.getvalue(), maxsplit=1)[1:]
    # Group ids would repeat from chart to chart, and matplotlib's style rule would reach the whole page.
    body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL))
    svg = f'<svg viewBox="{box}" role="img" aria-label="{escape(description)}">{body}'
    note_figure(svg, figure)
    return Markup(svg)


class Move(NamedTuple):
    """One effect in both runs, as shares of its range, with the text that stands beside it."""

    label: str
    before: float
    after: float
    text: str
    direction: str | None
    """worse, reversed or better. Any other is drawn in grey."""


def change_chart(moves: Sequence[Move], reach: float, tolerance: float | None) -> Markup:
    """Draw a bar from zero for each effect before, over one for after. Charts with the same `reach` share an axis."""
    reach = max(reach, tolerance or 0, SMALLEST_SCALE) * 1.05
    return Markup(render(__name__, "change_chart.html", moves=moves, per_unit=50 / reach, tolerance=tolerance))
