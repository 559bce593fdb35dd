"""A chart of effects before and after. Its colours mean better or worse, never the sign."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from askance.reporting.charts import SMALLEST_SCALE
from askance.reporting.pages import render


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
