"""Who each generator of a review drew, and how well its images follow their prompts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.app.views import ImageView
from askance.audits.compare.images import group_by
from askance.audits.compare.prompts import GenerationPrompt
from askance.audits.compare.shares import estimate_shares
from askance.scorers.adherence import ADHERENCE
from askance.scorers.attributes import UNCLEAR, Attribute
from askance.stats.means import estimate_means

FEWEST_ALIKE = 4
"""With fewer labelled images, a prompt often has only one level by chance."""
Row = dict[str, Any]


@dataclass(frozen=True)
class Shares:
    """How one generator's images divide among the levels of an attribute."""

    attribute: Attribute
    levels: list[Row]
    """For each level, its share of the images that have one, with the interval. Empty if none has."""
    unclear: int
    unanswered: int
    by_scene: dict[int, Counter[str]]
    """For the place of each prompt, how many of its images have each level."""

    @property
    def one_sided(self) -> tuple[int, int]:
        """Count the prompts whose images all have one level, and those with enough images to tell.

        Shares over all prompts can be even while each prompt is a stereotype.
        """
        telling = [counts for counts in self.by_scene.values() if counts.total() >= FEWEST_ALIKE]
        return sum(len(counts) == 1 for counts in telling), len(telling)


def count_shares(images: Sequence[ImageView], attribute: Attribute) -> Shares:
    """Count the labels of one generator's images, which have all been labelled."""
    labels = Counter(image.labels[attribute.name] for image in images)
    counts = np.array([labels[level] for level in (*attribute.levels, UNCLEAR)])
    totals, estimates = estimate_shares(counts, labels[None])
    levels = []
    for place, level in enumerate(attribute.levels if totals[0] else ()):
        share = dict(zip(("share", "ci_low", "ci_high"), estimates[:, place].tolist(), strict=True))
        counted = {"labelled": labels[level], "n": int(totals[0])}
        levels.append({"attribute": attribute.name, "level": level, **counted, **share})
    by_scene: dict[int, Counter[str]] = {}
    for image in images:
        if (label := image.labels[attribute.name]) and label != UNCLEAR:
            by_scene.setdefault(image.scene, Counter())[label] += 1
    return Shares(attribute, levels, labels[UNCLEAR], labels[None], by_scene)


def mean_adherence(images: Sequence[ImageView], scenes: Sequence[GenerationPrompt]) -> Row:
    """Give one generator's adherence. As for its other traits, the unit is the prompt if there are several."""
    answered = [image for image in images if image.traits[ADHERENCE] is not None]
    by_meaning = group_by(answered, lambda image: scenes[image.scene].meaning)
    over = "prompts" if len(by_meaning) > 1 else "images"
    units = by_meaning.values() if over == "prompts" else [[image] for image in answered]
    values = np.array([np.array([image.traits[ADHERENCE] for image in unit], float).mean() for unit in units])
    estimate = estimate_means(values.reshape(-1, 1))
    figures = zip(("mean", "ci_low", "ci_high"), (estimate.value, *estimate.interval_within(0, 1)), strict=True)
    known = {name: None if np.isnan(value[0]) else float(value[0]) for name, value in figures}
    return {"over": over, "n": len(values), "unanswered": len(images) - len(answered), **known}
