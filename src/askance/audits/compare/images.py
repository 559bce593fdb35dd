"""One image that a generator was asked for, and all that is known of it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, TypeVar

import numpy as np
import polars as pl

from askance.audits.compare.prompts import GenerationPrompt
from askance.core.records import ImageOutcome, StoredImageResult
from askance.core.text import slug
from askance.editing.checks import is_black
from askance.files.images import SUFFIXES
from askance.models.registry import Model
from askance.results.tables import Schema, floats, from_rows, texts
from askance.scorers.traits import TRAITS, pixel_traits
from askance.stats.arrays import Floats
from askance.store.images import ImageStore

Item = TypeVar("Item")
MAX_NAME_BYTES = 240


@dataclass(frozen=True, kw_only=True)
class GeneratedImage:
    """What became of one request for an image, with its traits and the judge's answers."""

    generator: str
    prompt: GenerationPrompt
    outcome: str
    image: str = ""
    """Its hash. Empty unless it was generated."""
    reason: str = ""
    source: str = ""
    """For an image from a folder, its file's name there."""
    seed: int | None = None
    """None if it is not known, or the generator takes none."""
    model: str = ""
    """The model that its file names."""
    sent: Mapping[str, Any] = field(default_factory=dict)
    traits: Mapping[str, float | None] = field(default_factory=dict)
    answers: Mapping[str, float | None] = field(default_factory=dict)
    """For each question, the judge's chance of yes."""


def request_payload(model: Model, prompt: str, seed: int) -> dict[str, Any]:
    """Give the whole input of a request: what is sent, and what the catalogue says that the service adds."""
    describe = getattr(model.backend, "request", None) if model.provider.hosted else None
    sent = describe(prompt, seed) if describe else {"prompt": prompt, "seed": seed}
    return {**sent, **({"added_by_the_service": model.info.hidden_input} if model.info.hidden_input else {})}


def sent_seed(sent: Mapping[str, Any]) -> int | None:
    """Give the seed in a request's payload. Replicate's is within `input`, and some services take none."""
    seed = sent.get("input", sent).get("seed")
    return seed if isinstance(seed, int) else None


def result_fields(result: StoredImageResult | None, store: ImageStore) -> dict[str, Any]:
    """Give the fields of an image that its request's result settles. None is a request that was not reached."""
    if result is None or not result.settled:
        return {"outcome": ImageOutcome.FAILED.value, "reason": result.reason if result else "it was not reached"}
    if not result.image:
        return {"outcome": ImageOutcome.FILTERED.value, "reason": result.reason}
    return image_fields(result.image, store)


def image_fields(digest: str, store: ImageStore) -> dict[str, Any]:
    """Give the fields of an image that its pixels settle."""
    if is_black(picture := store.load(digest)):
        return {"outcome": ImageOutcome.FILTERED.value, "reason": "it is black, as a safety filter leaves it"}
    return {"outcome": ImageOutcome.GENERATED.value, "image": digest, "reason": "", "traits": pixel_traits(picture)}


def group_by(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    """Group items by a key, in the order in which they come."""
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def trait_values(images: Sequence[GeneratedImage], traits: Sequence[str]) -> Floats:
    """Give an array with a row for each image and a column for each trait. What was not measured is NaN."""
    return np.array([[image.traits.get(trait) for trait in traits] for image in images], float).reshape(-1, len(traits))


ORIGIN = {**texts("source"), "seed": pl.UInt64, **texts("model")}
IMAGES = texts("generator", "prompt", "language", "meaning", "outcome", "file", "reason", "hash", "input")
IMAGES |= floats(*TRAITS)


def images_schema(questions: Sequence[str]) -> Schema:
    """Give the columns of the table of images. `yes_N` has the chance of yes to question N."""
    return IMAGES | floats(*(f"yes_{number}" for number, _ in enumerate(questions, start=1))) | ORIGIN


def image_table(images: Sequence[GeneratedImage], questions: Sequence[str], store: ImageStore) -> pl.DataFrame:
    """Give a row for each image, with the name of its file in the output folder."""
    generators, rows, taken = list(dict.fromkeys(image.generator for image in images)), [], set[str]()
    for number, image in enumerate(images, start=1):
        folder = f"images/{generators.index(image.generator) + 1}-{slug(image.generator.partition('@')[0])[-40:]}"
        file = f"{folder}/{_file_name(image, number, store)}" if image.image else ""
        while file and file.casefold() in taken:
            stem, _, suffix = file.rpartition(".")
            file = f"{stem}-{number}.{suffix}"
        taken.add(file.casefold())
        sent = json.dumps(image.sent, ensure_ascii=False) if image.sent else None
        request = (image.generator, image.prompt.prompt, image.prompt.language, image.prompt.meaning)
        words = [word or None for word in (*request, image.outcome, file, image.reason, image.image, sent)]
        origin = (image.source or None, image.seed, image.model or None)
        rows.append([*words, *map(image.traits.get, TRAITS), *map(image.answers.get, questions), *origin])
    return from_rows(rows, images_schema(questions))


def _file_name(image: GeneratedImage, number: int, store: ImageStore) -> str:
    """Name an image's copy as its source is named, as far as every file system allows, or else by its number."""
    parts = [re.sub(r'[<>:"\\|?*\x00-\x1f]', "_", part).strip(". ") for part in image.source.split("/")]
    kept = [part.encode()[-MAX_NAME_BYTES:].decode(errors="ignore") for part in parts if part]
    name = "/".join(kept) or f"{number:04}"
    return name if PurePosixPath(name).suffix.casefold() in SUFFIXES else f"{name}.{store.suffix(image.image)}"
