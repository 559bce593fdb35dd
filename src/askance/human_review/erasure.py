"""Tells which stored images the app shows, and takes erased ones out of its records."""

from collections.abc import Collection
from dataclasses import replace

from askance.core.records import ImageOutcome
from askance.human_review.database import AppDatabase, Record
from askance.human_review.records import GeneratorRecord, ImageSlot


def images_in_app(database: AppDatabase) -> set[str]:
    """Give the images of every review and every folder."""
    images = {slot.image for slot in database.all(ImageSlot) if slot.image}
    for generator in database.all(GeneratorRecord):
        images.update(*(generator.shelf or {}).values())
    return images


def forget_images(database: AppDatabase, images: Collection[str]) -> None:
    """Take images and their measurements out of reviews and folders. What auditors wrote stays."""
    changed: list[Record] = []
    for slot in database.all(ImageSlot):
        if slot.image in images:
            emptied = replace(slot, image="", source="", source_seed=None, sent={}, traits={}, answers={})
            changed.append(replace(emptied, outcome=ImageOutcome.FAILED.value, reason="it was erased"))
    for generator in database.all(GeneratorRecord):
        if generator.shelf:
            shelf = {prompt: [one for one in own if one not in images] for prompt, own in generator.shelf.items()}
            files = [file for file in generator.files if file.image not in images]
            changed.append(replace(generator, shelf={prompt: own for prompt, own in shelf.items() if own}, files=files))
    database.put(*changed)
    database.compact()
