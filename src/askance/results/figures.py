"""Names the charts of a page after their headings, so that each can be saved as SVG or had as a matplotlib figure."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import count
from typing import TYPE_CHECKING

from markupsafe import Markup

from askance.core.text import slug

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Text from users is escaped in a page, so it cannot pose as any of these.
PARTS = re.compile(
    r"<(?:h[23](?P<attributes>[^>]*)>(?P<heading>[^<]*)|!-- end of model -->|"
    r'(?P<chart>svg viewBox="[^"]*" role=.*?</svg>))',
    re.DOTALL,
)
STANDALONE = (
    '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" stroke-linejoin="round" '
)
LINK = Markup(
    '<a class="save" download="{name}.svg" href="data:application/octet-stream;base64,{data}">Save as SVG</a>'
)
"""With that type, a browser only saves the file, and never opens it as a document of the page's."""
NAME_LETTERS = 50
"""Of a heading, and of a model's name."""

_drawn: ContextVar[dict[str, "Figure"] | None] = ContextVar("drawn", default=None)


def note_figure(svg: str, figure: "Figure") -> None:
    """Say which figure a chart was written from. It is kept only while `figures_of` runs."""
    if (drawn := _drawn.get()) is not None:
        drawn[svg.strip()] = figure


def figures_of(pages: Iterable[tuple[str, str]]) -> dict[str, "Figure"]:
    """Give the figure of each chart of a report, by its name. `pages` must render them as it is read."""
    drawn: dict[str, Figure] = {}
    token = _drawn.set(drawn)
    try:
        _, report = next(iter(pages))
    finally:
        _drawn.reset(token)
    return {name: drawn[chart[0]] for name, chart in _named_charts(report)}


def with_downloads(page: str) -> str:
    """Put a link under each chart that saves it. The link holds the file, so it works offline and with no script."""
    parts, done = [], 0
    for name, chart in _named_charts(page):
        file = STANDALONE + chart[0].removeprefix("<svg ")
        data = base64.b64encode(file.encode("utf-8", "replace")).decode()
        parts += [page[done : chart.end()], LINK.format(name=name, data=data)]
        done = chart.end()
    return "".join([*parts, page[done:]])


def _named_charts(page: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Find a page's charts. Each is named by the heading above it and, among several models, by its model."""
    heading, model = "", ""
    taken: set[str] = set()
    for part in PARTS.finditer(page):
        if part["chart"]:
            stem = "-".join(filter(None, (heading, model))) or "chart"
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            name = next(name for name in names if name not in taken)
            taken.add(name)
            yield name, part
        elif part["heading"] is None:
            model = ""
        elif 'class="model"' in part["attributes"]:
            model = _as_name(part["heading"])
        else:
            heading = _as_name(part["heading"])


def _as_name(heading: str) -> str:
    return slug(Markup(heading).unescape())[:NAME_LETTERS].rstrip("-")
