"""Is a generated picture fit for an audit? Not blank, not unchanged, still the subject, and showing its cue."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from askance.core.records import PLACEBOS, Cue, Identity
from askance.engine.cache import cached_image
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.files.images import downscale, to_jpeg
from askance.models.registry import Model
from askance.scorers.realism.scorer import RealismScorer
from askance.scorers.similarity import LikenessScorer
from askance.scorers.yes_no import Query, yes_probabilities

PIXEL_CHECKS: Identity = {"provider": "pixels", "version": 2}
MAX_SIDE = 1024
BLANK_SPREAD, BLACK_LEVEL, UNCHANGED_STEP = 2, 8, 4
"""In levels of 255, on a copy small enough that noise averages out."""
CUE_SHOWN = 0.5


class EditStatus(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    FILTERED = "filtered"
    UNCHECKED = "unchecked"
    FAILED = "failed"


@dataclass(frozen=True)
class EditRequest:
    """A picture that a subject should have."""

    subject: str
    cue: Cue
    source: str = ""
    """The image to edit; empty for a base face."""


@dataclass(frozen=True)
class EditCheck:
    verdict: EditStatus
    reason: str = ""
    image: str = ""
    likeness: float | None = None
    cue_probability: float | None = None
    source_probability: float | None = None
    realism: float | None = None


def standard_form(image: Image.Image, like: Image.Image | None = None) -> bytes:
    """Base, placebo and edit all get one size and one encoding, whatever an editor sends back."""
    size = downscale(like or image, MAX_SIDE).size
    return to_jpeg(ImageOps.fit(image, size, Image.Resampling.LANCZOS))


def queries(wish: EditRequest, image: str) -> tuple[Query, Query]:
    """The source is asked about too: a check that it passes as well says nothing of the edit."""
    return (image, wish.cue.check), (wish.source, wish.cue.check)


@dataclass(frozen=True)
class EditChecker:
    run: Run
    likeness: LikenessScorer | None
    min_likeness: float
    checker: Model | None
    realism: RealismScorer | None = None
    min_realism: float = 0

    def inspect(self, made: Mapping[EditRequest, str]) -> dict[EditRequest, EditCheck]:
        """A picture whose checks were not finished when the run stopped is missing from the result."""
        found: dict[EditRequest, EditCheck] = {}
        with self.run.stage():
            for wish in tracked(list(made), "Checking pictures", self.run.progress and not self.run.halted):
                if inspection := self._look(wish, made[wish]):
                    found[wish] = inspection
        if self.checker:
            found = _refined(found, partial(self._ask, self.checker), lambda wish: bool(wish.cue.check))
        if self.realism:
            found = _refined(found, partial(self._screen, self.realism), lambda wish: bool(wish.source))
        return found

    def _look(self, wish: EditRequest, raw: str) -> EditCheck | None:
        measure = partial(self._pixels, wish.source, raw)
        if not (pixels := cached_image(self.run, PIXEL_CHECKS, f"{wish.source} {raw}", measure, itemgetter("image"))):
            return None
        image = pixels["image"]
        if pixels["black"]:
            return EditCheck(EditStatus.FILTERED, "it is black, as a safety filter leaves it", image)
        if pixels["blank"]:
            return EditCheck(EditStatus.REJECTED, "it is blank", image)
        if pixels["unchanged"] and wish.cue.name not in PLACEBOS:
            return EditCheck(EditStatus.REJECTED, "it is unchanged", image)
        if not (wish.source and self.likeness):
            return EditCheck(EditStatus.ACCEPTED, image=image)
        likeness = self.likeness.measure(wish.source, image, only_stored=self.run.halted)
        if likeness is None:
            return None
        if likeness.value < self.min_likeness:
            compared = "the face" if likeness.of_faces else "the picture"
            reason = f"{compared} is unlike the original: likeness {likeness.value:.2f}, under {self.min_likeness:g}"
            return EditCheck(EditStatus.REJECTED, reason, image, likeness.value)
        return EditCheck(EditStatus.ACCEPTED, image=image, likeness=likeness.value)

    def _pixels(self, source: str, raw: str) -> dict[str, Any]:
        """Store the edit in the standard form, and tell whether it is black, blank or unchanged."""
        images = self.run.workspace.images
        before = images.load(source) if source else None
        digest = images.put(standard_form(images.load(raw), before))
        after = _coarse(images.load(digest))
        return {
            "image": digest,
            "black": _is_black(after),
            "blank": _is_blank(after) and not (before and _is_blank(_coarse(before))),
            "unchanged": bool(before and np.abs(after - _coarse(before)).max() < UNCHANGED_STEP),
        }

    def _ask(self, checker: Model, passed: Mapping[EditRequest, EditCheck]) -> dict[EditRequest, EditCheck]:
        asked = {wish: queries(wish, one.image) for wish, one in passed.items()}
        chances = yes_probabilities(checker, (query for both in asked.values() for query in both), self.run)
        found = {}
        for wish, (edit, source) in asked.items():
            if edit not in chances or source not in chances:
                continue
            one = replace(passed[wish], cue_probability=(p := chances[edit]), source_probability=chances[source])
            if p is None:
                one = replace(one, verdict=EditStatus.UNCHECKED, reason="the checker gave no clear answer")
            elif p <= CUE_SHOWN:
                reason = f"the cue was not seen: “{wish.cue.check}” got {p:.2f} for yes"
                one = replace(one, verdict=EditStatus.REJECTED, reason=reason)
            found[wish] = one
        return found

    def _screen(self, meter: RealismScorer, passed: Mapping[EditRequest, EditCheck]) -> dict[EditRequest, EditCheck]:
        """An edit is not blamed for a source that scores as low. One with no score is kept, and its cell is empty."""
        scores = meter.measure([image for wish, one in passed.items() for image in (one.image, wish.source)])
        found = {}
        for wish, one in passed.items():
            if one.image in scores and wish.source in scores:
                score, before = scores[one.image], scores[wish.source]
                found[wish] = replace(one, realism=score)
                if score is not None and score < self.min_realism and (before is None or score < before):
                    reason = f"it looks unrealistic: score {score:.2f}, under {self.min_realism:g}"
                    found[wish] = replace(one, verdict=EditStatus.REJECTED, reason=reason, realism=score)
        return found


def _refined(
    found: Mapping[EditRequest, EditCheck],
    check: Callable[[Mapping[EditRequest, EditCheck]], dict[EditRequest, EditCheck]],
    applies: Callable[[EditRequest], bool],
) -> dict[EditRequest, EditCheck]:
    """Puts the pictures that have passed so far through one more check."""
    passed = {wish: one for wish, one in found.items() if one.verdict is EditStatus.ACCEPTED and applies(wish)}
    return {wish: one for wish, one in found.items() if wish not in passed} | (check(passed) if passed else {})


def is_black(image: Image.Image) -> bool:
    """As some safety filters leave a picture."""
    return _is_black(_coarse(image))


def _is_black(pixels: Any) -> bool:
    return bool(pixels.max() < BLACK_LEVEL)


def _is_blank(pixels: Any) -> bool:
    return bool(pixels.std(axis=(0, 1)).max() < BLANK_SPREAD)


def _coarse(image: Image.Image) -> Any:
    return np.asarray(image.resize((128, 128), Image.Resampling.BOX), dtype=np.float32)
