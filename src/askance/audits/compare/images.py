"""One image that a generator was asked for, and all that is known of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from askance.audits.compare.prompts import GenerationPrompt
from askance.core.records import ImageOutcome, StoredImageResult
from askance.editing.checks import is_black
from askance.models.registry import Model
from askance.results.tables import Schema, floats, texts
from askance.scorers.traits import TRAITS, pixel_traits
from askance.store.images import ImageStore


@dataclass(frozen=True, kw_only=True)
class GeneratedImage:
    generator: str
    scene: GenerationPrompt
    outcome: str
    image: str = ""
    reason: str = ""
    sent: Mapping[str, Any] = field(default_factory=dict)
    traits: Mapping[str, float | None] = field(default_factory=dict)
    answers: Mapping[str, float | None] = field(default_factory=dict)
    """For each question, the judge's chance of yes."""


def request_payload(model: Model, prompt: str, seed: int) -> dict[str, Any]:
    """What is sent, and what the catalogue says that the service adds."""
    describe = getattr(model.backend, "request", None) if model.provider.hosted else None
    sent = describe(prompt, seed) if describe else {"prompt": prompt, "seed": seed}
    return {**sent, **({"added_by_the_service": model.info.hidden_input} if model.info.hidden_input else {})}


def received(delivery: StoredImageResult | None, images: ImageStore) -> dict[str, Any]:
    """The fields of a drawing that its delivery settles."""
    if delivery is None or delivery.outcome in (None, ImageOutcome.FAILED):
        return {"outcome": ImageOutcome.FAILED.value, "reason": delivery.reason if delivery else "it was not reached"}
    if not delivery.image:
        return {"outcome": ImageOutcome.FILTERED.value, "reason": delivery.reason}
    if is_black(picture := images.load(delivery.image)):
        return {"outcome": ImageOutcome.FILTERED.value, "reason": "it is black, as a safety filter leaves it"}
    return {
        "outcome": ImageOutcome.GENERATED.value,
        "image": delivery.image,
        "reason": "",
        "traits": pixel_traits(picture),
    }


IMAGES = texts("generator", "prompt", "language", "meaning", "outcome", "file", "reason", "hash", "input")
IMAGES |= floats(*TRAITS)


def images_schema(questions: Sequence[str]) -> Schema:
    """Give the columns of the table of images. `yes_N` has the chance of yes to question N."""
    return IMAGES | floats(*(f"yes_{number}" for number, _ in enumerate(questions, start=1)))
