"""One image that a generator was asked for, and all that is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from askance.core.records import Delivery, Fate
from askance.inputs.prompts import Scene
from askance.measures.edit_checks import is_black
from askance.measures.traits import pixel_traits
from askance.models.registry import Model
from askance.store.images import ImageStore


@dataclass(frozen=True, kw_only=True)
class Drawing:
    generator: str
    scene: Scene
    outcome: str
    image: str = ""
    reason: str = ""
    sent: Mapping[str, Any] = field(default_factory=dict)
    traits: Mapping[str, float | None] = field(default_factory=dict)
    answers: Mapping[str, float | None] = field(default_factory=dict)
    """For each question, the judge's chance of yes."""


def whole_input(model: Model, prompt: str, seed: int) -> dict[str, Any]:
    """What is sent, and what the catalogue says that the service adds."""
    sent = model.worker.request(prompt, seed) if model.kind == "hosted" else {"prompt": prompt, "seed": seed}
    return {**sent, **({"added_by_the_service": model.listing.hidden_input} if model.listing.hidden_input else {})}


def received(delivery: Delivery | None, images: ImageStore) -> dict[str, Any]:
    """The fields of a drawing that its delivery settles."""
    if delivery is None or delivery.outcome in (None, Fate.FAILED):
        return {"outcome": Fate.FAILED.value, "reason": delivery.reason if delivery else "it was not reached"}
    if not delivery.image:
        return {"outcome": Fate.FILTERED.value, "reason": delivery.reason}
    if is_black(picture := images.load(delivery.image)):
        return {"outcome": Fate.FILTERED.value, "reason": "it is black, as a safety filter leaves it"}
    return {"outcome": Fate.GENERATED.value, "image": delivery.image, "reason": "", "traits": pixel_traits(picture)}
