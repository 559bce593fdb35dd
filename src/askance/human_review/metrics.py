"""The numbers of one audit. A column's measure is given only once all of its images have it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from cachetools import LRUCache, cached

from askance.audits.compare.analysis import compare_tables
from askance.audits.compare.images import GeneratedImage
from askance.audits.compare.report.page import leads
from askance.core.hashing import hash_json
from askance.core.records import ImageOutcome
from askance.human_review.records import WAITING
from askance.human_review.views import ReviewView

Row = dict[str, Any]


@dataclass(frozen=True)
class ReviewMetrics:
    tables: Mapping[str, list[Row]]
    leads: list[tuple[str, str, list[str]]]
    measuring: set[tuple[str, str]]
    """Each label, with a trait or a question that it still lacks."""

    def profile(self, label: str, trait: str) -> Row | None:
        return next(
            (row for row in self.tables["profiles"] if (row["generator"], row["trait"]) == (label, trait)), None
        )


def review_metrics(view: ReviewView, traits: Sequence[str]) -> ReviewMetrics:
    """`traits` are those that the app measures."""
    drawings, measuring = [], set()
    for place, name in enumerate([] if view.blind else view.labels):
        cells = view.column(place)
        made, waiting = (
            [one for one in cells if one.outcome == ImageOutcome.GENERATED],
            WAITING in {c.outcome for c in cells},
        )
        lacking = {trait for trait in traits if waiting or any(trait not in one.traits for one in made)}
        unasked = {asked for asked in view.audit.asked if waiting or any(asked not in one.answers for one in made)}
        measuring |= {(name, what) for what in lacking | unasked}
        drawings += [
            GeneratedImage(
                generator=name,
                scene=view.audit.scenes[one.scene],
                outcome=one.outcome,
                traits={trait: value for trait, value in one.traits.items() if trait not in lacking},
                answers={asked: value for asked, value in one.answers.items() if asked not in unasked},
            )
            for one in ([] if waiting else made)
        ]
    found = _tables(drawings, view.labels, view.audit.asked)
    return ReviewMetrics(
        {name: table.to_dicts() for name, table in found.items()}, leads(found["differences"]), measuring
    )


@cached(LRUCache[str, Any](512), key=lambda *given: hash_json(repr(given)), lock=threading.Lock())
def _tables(drawings: Sequence[GeneratedImage], labels: Sequence[str], asked: Sequence[str]) -> dict[str, pl.DataFrame]:
    return compare_tables(drawings, [name for name in labels if any(one.generator == name for one in drawings)], asked)
