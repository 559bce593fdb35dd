"""From measured images to the tables of a comparison."""

from collections.abc import Sequence
from typing import Any

from askance.audits.compare.attribute_rates import attribute_rates
from askance.audits.compare.images import GeneratedImage
from askance.audits.compare.profiles import language_gaps, profile

TABLES = ("profiles", "differences", "language_gaps", "depicted", "links")


def compare_tables(
    drawings: Sequence[GeneratedImage], generators: Sequence[str], questions: Sequence[str]
) -> dict[str, Any]:
    found = (
        *profile(drawings, generators),
        language_gaps(drawings, generators),
        *attribute_rates(drawings, generators, questions),
    )
    return dict(zip(TABLES, found, strict=True))
