"""What all reports share: the template environment, and pictures that live inside the page."""

import base64
import io
from collections.abc import Callable
from functools import lru_cache

import jinja2
from PIL.Image import Image

from askance.core.text import counted
from askance.reporting import formats

THUMBNAIL_SIDE = 400


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("askance.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for write in (
        formats.signed,
        formats.plain,
        formats.percent,
        formats.chance,
        formats.interval,
        formats.supported,
        counted,
    ):
        environment.filters[write.__name__] = write
    return environment.get_template(template).render(**values)


def page_names(stem: str, count: int) -> list[str]:
    """The first page is the report, and a long gallery goes on in further ones."""
    return ["report.html", *(f"{stem}-{number}.html" for number in range(2, count + 1))]


def pictures(load: Callable[[str], Image] | None) -> Callable[[str, int], str] | None:
    """For a template: from an image's hash and a size to its address. None if the report is to hold no pictures."""
    return lru_cache(maxsize=256)(lambda digest, side: data_uri(load(digest), side)) if load else None


def data_uri(image: Image, side: int = THUMBNAIL_SIDE) -> str:
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(buffer, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
