"""Charts as inline SVG, narrow enough to read on a phone. No meaning rests on colour alone."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from textwrap import wrap
from typing import Any, cast

import matplotlib as mpl
import matplotlib.style
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from askance.core.hashing import hash_json
from askance.reporting.formats import is_significant, plain, signed

# Okabe and Ito's palette, whose hues stay apart in all common kinds of colour blindness.
BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#6b7280", "#1c2330"
WIDTH = 4.6
SMALLEST_SCALE = 0.05
"""Axes and colours always span at least this much, so that a tiny shift looks tiny."""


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
    marks: Sequence[Mark], axis: str, *, centre: float | None = 0, tolerance: float | None = None, unit: float = 1
) -> Markup:
    """Draw a point and an interval for each mark. `centre` means no effect, and `unit` is the whole range."""
    ends = [end for mark in marks for end in (mark.value, mark.low, mark.high) if end is not None]
    if centre == 0:
        reach = max(SMALLEST_SCALE * unit, tolerance or 0, *map(abs, ends)) * 1.08
        limits = (-reach, reach)
    elif centre:
        limits = (0, max(2 * centre, *ends) * 1.05)
    else:
        limits = (min(ends, default=0) - SMALLEST_SCALE, max(ends, default=1) + SMALLEST_SCALE)
    with _style(marks):
        plot = _rows([(mark.label, mark.text) for mark in marks], axis, limits)
        if centre is not None:
            plot.axvline(centre, color=GREY, linewidth=0.8, zorder=0)
        for edge in (-tolerance, tolerance) if tolerance else ():
            plot.axvline(edge, color=INK, linewidth=0.8, linestyle="--", zorder=0)
        for y, mark in enumerate(marks):
            if mark.value is None:
                continue
            colour = GREY if mark.muted else ORANGE if mark.value < 0 else BLUE
            if mark.low is not None and mark.high is not None:
                plot.plot([mark.low, mark.high], [y, y], color=colour, linewidth=2, solid_capstyle="butt")
            shape, fill = "D" if mark.muted else "o", colour if mark.solid else "white"
            plot.plot(mark.value, y, shape, color=colour, mfc=fill, ms=6)
        return _svg(plot, f"{axis}. " + "; ".join(f"{mark.label}: {mark.text}" for mark in marks))


def bars_with_nulls(bars: Sequence[Bar], axis: str, reach: float = SMALLEST_SCALE) -> Markup:
    """Draw a bar for each size, and a tick where chance alone would put it."""
    ends = [end for bar in bars for end in (bar.value, bar.null) if end is not None]
    right = max(reach, *ends) * 1.05
    with _style(bars):
        labels = [(bar.label, plain(bar.value).replace("-", "−")) for bar in bars]
        plot = _rows(labels, axis, (min(0, *ends) * 1.05 - right / 100, right))
        for y, bar in enumerate(bars):
            plot.barh(y, bar.value, height=0.28, color=BLUE if bar.solid else "white", edgecolor=BLUE, zorder=2)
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
    series: Mapping[str, Sequence[Sequence[Any]]], across: str, up: str, counted: bool = True
) -> Markup:
    """Draw a line for each series. Each point is its place, its value and the two ends of its interval.

    Places that are `counted` are whole numbers.
    """
    looks = zip((GREY, ORANGE, "#009e73", BLUE, INK), "Ds^ov", (":", "--", "-.", "-", "-"), strict=True)
    points = {name: np.array(rows, dtype=float) for name, rows in series.items()}
    left, right = min(0, *(rows[:, 0].min() for rows in points.values())), max(r[:, 0].max() for r in points.values())
    span = right - left or 1
    with _style(series):
        plot = _axes(3, (0.16, 0.17, 0.81, 0.68), xlabel=across, ylabel=up, xlim=(left - span / 50, right + span / 12))
        plot.locator_params(axis="x", integer=counted)
        plot.axhline(0, color=GREY, linewidth=0.8)
        plot.update_datalim([(0, SMALLEST_SCALE)])
        for number, ((name, rows), (colour, marker, line)) in enumerate(zip(points.items(), looks, strict=False)):
            places = rows[:, 0] + (number - len(points) / 2) * span / 90  # So that the intervals do not overlap.
            plot.plot(places, rows[:, 1], color=colour, marker=marker, linestyle=line, ms=5, label=_short(name, 28))
            plot.vlines(places, rows[:, 2], rows[:, 3], color=colour, linewidth=1)
        plot.legend(frameon=False, loc="lower left", bbox_to_anchor=(-0.05, 0.98), ncols=3, labelspacing=0.2)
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


def heat_map(
    values: Sequence[Sequence[float | None]],
    starred: Sequence[Sequence[bool]],
    rows: Sequence[str],
    columns: Sequence[str],
    scale: float,
) -> Markup:
    """Draw a grid whose cells hold a number as well as a colour. `scale` is the size that gets the deepest colour."""
    scale = max(scale, SMALLEST_SCALE)
    colours = mpl.colors.LinearSegmentedColormap.from_list("", [ORANGE, "#ffffff", BLUE]).with_extremes(bad="#e5e7eb")
    grid = np.array(values, dtype=float)
    letters = 10 if len(columns) > 3 else 14
    headings = ["\n".join(wrap(column, letters, max_lines=3, placeholder="…")) for column in columns]
    with _style([rows, columns, values]):
        top = 0.17 * max(heading.count("\n") + 1 for heading in headings) + 0.12
        height, left = 0.25 * len(rows) + top, 1.4
        plot = _axes(height, (left / WIDTH, 0, min(WIDTH - left, 1.1 * len(columns)) / WIDTH, 1 - top / height))
        plot.pcolormesh(grid, cmap=colours, vmin=-scale * 1.25, vmax=scale * 1.25, edgecolors="white", linewidth=1)
        plot.set_xticks(np.arange(len(columns)) + 0.5, headings, fontsize=9)
        plot.set_yticks(np.arange(len(rows)) + 0.5, [_short(row, 19) for row in rows])
        plot.invert_yaxis()
        plot.tick_params(length=0, labeltop=True, labelbottom=False)
        plot.spines[:].set_visible(False)
        for y, x in np.ndindex(grid.shape):
            text = signed(values[y][x]) + ("*" if starred[y][x] else "")
            plot.text(x + 0.5, y + 0.53, text, ha="center", va="center", size=9, color="black")
        return _svg(plot, "Heat map of shifts by cue and question. The full tables hold the same figures.")


def _axes(height: float, box: tuple[float, float, float, float], **settings: Any) -> Axes:
    """Start a figure with one plot, open at the right and the top. `box` is its left, bottom, width and height."""
    plot = Figure(figsize=(WIDTH, height)).add_axes(box, **settings)
    plot.spines[["right", "top"]].set_visible(False)
    return plot


def _rows(labels: Sequence[tuple[str, str]], axis: str, limits: tuple[float, float]) -> Axes:
    """Draw a line for each label and its figure. They sit above the line, which leaves the width to the data."""
    height = 0.44 * len(labels) + 0.55
    plot = _axes(height, (0.03, 0.5 / height, 0.94, 1 - 0.52 / height), xlim=limits, ylim=(len(labels) - 0.7, -0.75))
    plot.set(yticks=[], xlabel=axis)
    plot.spines["left"].set_visible(False)
    plot.locator_params(axis="x", nbins=6)
    backing = {"fc": "white", "ec": "none", "pad": 0.5}
    write = partial(plot.text, transform=plot.get_yaxis_transform(), va="center", bbox=backing)
    for y, (label, text) in enumerate(labels):
        write(0, y - 0.42, _short(label, 40))
        write(1, y - 0.42, text, ha="right")
        plot.axhline(y, color="#e5e7eb", linewidth=0.8, zorder=0)
    return plot


def _short(label: str, most: int) -> str:
    """Make a label printable, and cut out its middle if it has more than `most` letters."""
    label = " ".join("".join(letter if letter.isprintable() else " " for letter in label).split())
    return label if len(label) <= most else f"{label[: most // 2]}…{label[-(most - 1) // 2 :]}"


@contextmanager
def _style(content: object) -> Iterator[None]:
    """Apply our style. The SVG's ids come from `content`, so they repeat between runs and differ between charts."""
    # Text stays text: the browser draws any script, and a `$` in a name is not read as mathematics.
    settings = {
        "svg.fonttype": "none",
        "svg.hashsalt": hash_json(repr(content)),
        "text.parse_math": False,
        "font.size": 10,
        "text.color": INK,
        "axes.edgecolor": GREY,
    }
    with mpl.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _svg(plot: Axes, description: str) -> Markup:
    """Write a plot's figure as inline SVG, with a description for screen readers."""
    figure = cast(Figure, plot.figure)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    box, body = re.split(r'<svg [^>]*?viewBox="([^"]*)"[^>]*>', buffer.getvalue(), maxsplit=1)[1:]
    # Group ids would repeat from chart to chart, and matplotlib's style rule would reach the whole page.
    body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL))
    return Markup(f'<svg viewBox="{box}" role="img" aria-label="{escape(description)}">{body}')
