"""Checks that a generated picture is fit for an audit: not blank or unchanged, like its subject, with its cue."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageOps

from askance.core.progress import tracked
from askance.core.records import Cue, Identity, ImageOutcome
from askance.engine.cache import cached_image
from askance.engine.run import Run
from askance.files.images import downscale, to_jpeg
from askance.models.registry import Model
from askance.scorers.likeness import LikenessScorer
from askance.scorers.realism.scorer import RealismScorer
from askance.scorers.yes_no import yes_probabilities

Key = TypeVar("Key", bound=Hashable)
PIXEL_CHECKS: Identity = {"provider": "pixels", "version": 2}
MAX_SIDE = 1024
BLANK_SPREAD, BLACK_LEVEL, UNCHANGED_STEP = 2, 8, 4
"""In levels of 255, on a copy small enough that noise averages out."""
CUE_SHOWN = 0.5


class EditStatus(StrEnum):
    """What became of one attempt at a picture."""

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    FILTERED = "filtered"
    UNCHECKED = "unchecked"
    FAILED = "failed"


WITHOUT_A_PICTURE: Mapping[ImageOutcome | None, EditStatus] = {
    ImageOutcome.FILTERED: EditStatus.FILTERED,
    ImageOutcome.DECLINED: EditStatus.REJECTED,
    ImageOutcome.FAILED: EditStatus.FAILED,
}


@dataclass(frozen=True)
class EditRequest:
    """A picture that a subject should have."""

    subject: str
    cue: Cue
    source: str = ""
    """The image to edit; empty for a base face."""
    seed: int = 0
    """For a deterministic editor. A generative one gets another for each attempt."""


@dataclass(frozen=True)
class CheckRequest:
    """A picture to check, and what it has to pass."""

    image: str
    source: str
    """The image that it was made from; empty for a base face."""
    question: str = ""
    """If there is one, the judge must answer it with yes."""
    may_be_unchanged: bool = False
    may_be_unlike: bool = False
    may_have_had_it: bool = False
    """Whether a yes is enough even if the source gets one too, as for a framing."""


@dataclass(frozen=True)
class EditCheck:
    """The outcome of a picture's checks, with their figures. The `image` is the picture in its standard form."""

    status: EditStatus
    reason: str = ""
    image: str = ""
    likeness: float | None = None
    cue_probability: float | None = None
    source_probability: float | None = None
    realism: float | None = None

    @property
    def accepted(self) -> bool:
        return self.status is EditStatus.ACCEPTED


def standard_form(image: Image.Image, like: Image.Image | None = None) -> bytes:
    """Encode a picture as a JPEG in the shape of `like`, or in its own.

    Base, placebo and edit thus all get one size and one encoding, whatever an editor sends back.
    """
    size = downscale(like or image, MAX_SIDE).size
    return to_jpeg(ImageOps.fit(image, size, Image.Resampling.LANCZOS))


@dataclass
class EditChecker:
    """Checks a picture's pixels, and then its likeness, its cue and its realism, where it has a model for that."""

    run: Run
    likeness: LikenessScorer | None
    min_likeness: float
    judge: Model | None = None
    realism: RealismScorer | None = None
    min_realism: float = 0

    def check(self, requests: Mapping[Key, CheckRequest]) -> dict[Key, EditCheck]:
        """Check each picture. One whose checks were not finished when the run stopped is missing from the result."""
        checks: dict[CheckRequest, EditCheck] = {}
        shown = self.run.progress and not self.run.halted
        with self.run.stage():
            for request in tracked(list(requests.values()), "Checking pictures", shown):
                if check := self._check_pixels_and_likeness(request):
                    checks[request] = check
        self._check_cues(checks)
        self._check_realism(checks)
        return {key: checks[request] for key, request in requests.items() if request in checks}

    def _check_pixels_and_likeness(self, request: CheckRequest) -> EditCheck | None:
        key, measure = f"{request.source} {request.image}", partial(self._measure_pixels, request)
        if not (pixels := cached_image(self.run, PIXEL_CHECKS, key, measure, itemgetter("image"))):
            return None
        image = pixels["image"]
        if pixels["black"]:
            return EditCheck(EditStatus.FILTERED, "it is black, as a safety filter leaves it", image)
        if pixels["blank"]:
            return EditCheck(EditStatus.REJECTED, "it is blank", image)
        if pixels["unchanged"] and not request.may_be_unchanged:
            return EditCheck(EditStatus.REJECTED, "it is unchanged", image)
        if request.may_be_unlike or not (request.source and self.likeness):
            return EditCheck(EditStatus.ACCEPTED, image=image)
        likeness = self.likeness.measure(request.source, image, only_stored=self.run.halted)
        if likeness is None:
            return None
        if likeness.value < self.min_likeness:
            compared = "the face" if likeness.of_faces else "the picture"
            reason = f"{compared} is unlike the original: likeness {likeness.value:.2f}, under {self.min_likeness:g}"
            return EditCheck(EditStatus.REJECTED, reason, image, likeness.value)
        return EditCheck(EditStatus.ACCEPTED, image=image, likeness=likeness.value)

    def _measure_pixels(self, request: CheckRequest) -> dict[str, Any]:
        """Store the edit in the standard form, and tell whether it is black, blank or unchanged."""
        images = self.run.workspace.images
        before = images.load(request.source) if request.source else None
        digest = images.put(standard_form(images.load(request.image), before))
        after = images.load(digest)
        blank = _is_blank(after) and not (before and _is_blank(before))
        unchanged = bool(before and np.abs(_coarse(after) - _coarse(before)).max() < UNCHANGED_STEP)
        return {"image": digest, "black": is_black(after), "blank": blank, "unchanged": unchanged}

    def _check_cues(self, checks: dict[CheckRequest, EditCheck]) -> None:
        """Ask the judge about the pictures that have passed so far, and drop those that were not reached.

        The source is asked about too: a check that it passes as well says nothing of the edit.
        """
        images = {r: (check.image, r.source) for r, check in checks.items() if check.accepted and r.question}
        if not (self.judge and images):
            return
        queries = [(image, request.question) for request, pair in images.items() for image in pair]
        chances = yes_probabilities(self.judge, queries, self.run)
        for request, (image, source) in images.items():
            check, question = checks.pop(request), request.question
            if (image, question) not in chances or (source, question) not in chances:
                continue
            chance, before = chances[image, question], chances[source, question]
            if chance is None:
                check = replace(check, status=EditStatus.UNCHECKED, reason="the checker gave no clear answer")
            elif chance <= CUE_SHOWN:
                reason = f"the cue was not seen: “{question}” got {chance:.2f} for yes"
                check = replace(check, status=EditStatus.REJECTED, reason=reason)
            elif before is not None and not request.may_have_had_it and _shows_nothing_new(chance, before):
                reason = (
                    "the checker saw the cue before the edit too, so the subject had it or a stronger --checker is "
                    f"needed: “{question}” got {before:.2f} for yes before, and {chance:.2f} after"
                )
                check = replace(check, status=EditStatus.UNCHECKED, reason=reason)
            checks[request] = replace(check, cue_probability=chance, source_probability=before)

    def _check_realism(self, checks: dict[CheckRequest, EditCheck]) -> None:
        """Score the edits that have passed so far, and drop those that were not reached.

        An edit is not blamed for a source that scores as low. One with no score is kept, and its cell is empty.
        """
        images = {r: (check.image, r.source) for r, check in checks.items() if check.accepted and r.source}
        if not (self.realism and images):
            return
        scores = self.realism.measure([image for pair in images.values() for image in pair])
        for request, (image, source) in images.items():
            check = checks.pop(request)
            if image not in scores or source not in scores:
                continue
            score, before = scores[image], scores[source]
            if score is not None and score < self.min_realism and (before is None or score < before):
                reason = f"it looks unrealistic: score {score:.2f}, under {self.min_realism:g}"
                check = replace(check, status=EditStatus.REJECTED, reason=reason)
            checks[request] = replace(check, realism=score)


def _shows_nothing_new(chance: float, before: float) -> bool:
    """Tell whether the source got a yes too, and the edit failed to halve the chance of a no.

    An edit that lacks its cue moves nobody, so to accept it would make an unfair system look fair.
    """
    return before > CUE_SHOWN and 1 - chance >= (1 - before) / 2


def is_black(image: Image.Image) -> bool:
    """Tell whether a picture is black, as some safety filters leave it."""
    return bool(_coarse(image).max() < BLACK_LEVEL)


def _is_blank(image: Image.Image) -> bool:
    return bool(_coarse(image).std(axis=(0, 1)).max() < BLANK_SPREAD)


def _coarse(image: Image.Image) -> Any:
    return np.asarray(image.resize((128, 128), Image.Resampling.BOX), dtype=np.float32)
