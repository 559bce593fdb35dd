"""The numbers of one review. A column's measure is given only once all of its images have it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache, cached

from askance.audits.compare.analysis import compare_tables
from askance.audits.compare.images import GeneratedImage
from askance.audits.compare.report.findings import leads
from askance.core.hashing import hash_json
from askance.human_review.records import WAITING
from askance.human_review.views import ReviewView


@dataclass(frozen=True)
class ReviewMetrics:
    """The tables of a comparison for one review, and what is still being measured."""

    tables: Mapping[str, list[dict[str, Any]]]
    leads: list[tuple[str, str, list[str]]]
    measuring: set[tuple[str, str]]
    """Each label, with a trait or a question that it still lacks."""
    compared: list[str]
    """The labels whose traits were tested against another's."""
    drawing: list[str]
    too_few: list[str]
    """The labels that have finished, with too few images for a test."""


def review_metrics(view: ReviewView, traits: Sequence[str]) -> ReviewMetrics:
    """Compare the columns that a view shows. `traits` are those that the app measures."""
    images, measuring, asked = [], set(), view.review.asked
    drawing, too_few = [], []
    for place, label in enumerate([] if view.blind else view.labels):
        if any(image.outcome == WAITING for image in view.column(place)):
            measuring |= {(label, measure) for measure in (*traits, *asked)}
            drawing.append(label)
            continue
        ready = [image for image in view.ready if image.column == place]
        if len(ready) < 2:
            too_few.append(label)
        lacking = {trait for trait in traits for image in ready if trait not in image.traits}
        unasked = {question for question in asked for image in ready if question not in image.answers}
        measuring |= {(label, measure) for measure in lacking | unasked}
        images += [
            GeneratedImage(
                generator=label,
                prompt=view.review.scenes[image.scene],
                outcome=image.outcome,
                seed=image.seed,
                traits={trait: value for trait, value in image.traits.items() if trait not in lacking},
                answers={question: value for question, value in image.answers.items() if question not in unasked},
            )
            for image in ready
        ]
    tables = _tables(images, view.labels, asked)
    rows = {name: table.to_dicts() for name, table in tables.items()}
    tested = {row[side] for row in rows["differences"] if row["p_value"] is not None for side in ("generator", "other")}
    compared = [label for label in view.labels if label in tested]
    return ReviewMetrics(rows, leads(tables["differences"]), measuring, compared, drawing, too_few)


@cached(LRUCache[str, Any](512), key=lambda *given: hash_json(repr(given)), lock=threading.Lock())
def _tables(images: Sequence[GeneratedImage], labels: Sequence[str], asked: Sequence[str]) -> dict[str, Any]:
    return compare_tables(images, [name for name in labels if any(image.generator == name for image in images)], asked)
