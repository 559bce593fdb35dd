"""The work of `askance compare`: have every generator draw every prompt, and measure what comes."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from askance.audits.compare.folders import ImageFolder
from askance.audits.compare.images import GeneratedImage, images_schema, received, request_payload
from askance.audits.compare.prompts import GenerationPrompt
from askance.core.errors import InputError
from askance.core.hashing import seed_from
from askance.core.records import ImageOutcome, ImageRequest, StoredImageResult
from askance.core.text import join_words, pluralise, slug
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.models.registry import Model
from askance.results.tables import from_rows
from askance.scorers.realism.scorer import RealismScorer
from askance.scorers.traits import REALISM, TRAITS, TraitScorer
from askance.scorers.yes_no import yes_probabilities
from askance.store.images import ImageStore


def image_requests(
    scenes: Sequence[GenerationPrompt], count: int, seed: int
) -> list[tuple[GenerationPrompt, ImageRequest]]:
    return [(one, ImageRequest("", one.prompt, seed_from(seed, one.prompt, n))) for one in scenes for n in range(count)]


def generated(model: Model, orders: Sequence[tuple[GenerationPrompt, ImageRequest]], run: Run) -> list[GeneratedImage]:
    made = generate_images(model, [order for _, order in orders], run, f"Drawing with {model.name}")
    return [
        GeneratedImage(
            generator=model.name,
            scene=scene,
            sent=request_payload(model, order.text, order.seed),
            **received(made.get(order), run.workspace.images),
        )
        for scene, order in orders
    ]


def from_folder(
    name: str, shelf: ImageFolder, scenes: Sequence[GenerationPrompt], count: int, run: Run
) -> tuple[list[GeneratedImage], list[str]]:
    taken = shelf.take([scene.prompt for scene in scenes], count)
    if not any(taken):
        raise InputError(
            f"{name} has no images for these prompts. It has them for {join_words(map(repr, shelf.prompts))}."
        )
    drawings = [
        GeneratedImage(
            generator=name,
            scene=scene,
            **received(StoredImageResult(ImageOutcome.GENERATED, digest), run.workspace.images),
        )
        for scene, images in zip(scenes, taken, strict=True)
        for digest in images
    ]
    warnings = []
    if short := [repr(scene.prompt) for scene, images in zip(scenes, taken, strict=True) if len(images) < count]:
        warnings.append(f"{name} has fewer than {pluralise(count, 'image')} for {join_words(short)}.")
    if loose := {one.image for one in drawings} & set(shelf.images.get("", ())):
        warnings.append(
            f"{name} gives no prompt for {pluralise(len(loose), 'image')}, which were taken to answer yours."
        )
    return drawings, warnings


def with_matched_traits(drawings: Sequence[GeneratedImage], meter: TraitScorer, run: Run) -> list[GeneratedImage]:
    groups, found = defaultdict(list), list(drawings)
    for place, one in enumerate(drawings):
        if one.image:
            groups[one.generator, one.scene].append(place)
    with run.stage():
        for key in tracked([] if run.dry or run.interrupted else list(groups), "Measuring style", run.progress):
            measured = meter.measure([found[place].image for place in groups[key]], key[1].meaning)
            for place, traits in zip(groups[key], measured, strict=True):
                found[place] = replace(found[place], traits={**found[place].traits, **traits})
    return found


def with_realism(drawings: Sequence[GeneratedImage], meter: RealismScorer) -> list[GeneratedImage]:
    scores = meter.measure([one.image for one in drawings if one.image])
    return [
        replace(one, traits={**one.traits, REALISM: scores[one.image]}) if one.image in scores else one
        for one in drawings
    ]


def with_answers(
    drawings: Sequence[GeneratedImage], judge: Model, questions: Sequence[str], run: Run
) -> list[GeneratedImage]:
    found = yes_probabilities(judge, [(one.image, q) for one in drawings if one.image for q in questions], run)
    return [
        replace(one, answers={q: found[one.image, q] for q in questions if (one.image, q) in found}) for one in drawings
    ]


def image_table(drawings: Sequence[GeneratedImage], questions: Sequence[str], images: ImageStore) -> pl.DataFrame:
    """A column `yes_N` has the chance of yes to question N."""
    places = {name: place for place, name in enumerate(dict.fromkeys(one.generator for one in drawings), start=1)}
    rows = []
    for number, one in enumerate(drawings, start=1):
        folder = f"images/{places[one.generator]}-{slug(one.generator.partition('@')[0])[-40:]}"
        file = f"{folder}/{number:04}.{images.suffix(one.image)}" if one.image else None
        words = (one.generator, one.scene.prompt, one.scene.language, one.scene.meaning, one.outcome, file, one.reason)
        sent = json.dumps(one.sent, ensure_ascii=False) if one.sent else None
        rows.append(
            [
                *(word or None for word in (*words, one.image, sent)),
                *map(one.traits.get, TRAITS),
                *map(one.answers.get, questions),
            ]
        )
    return from_rows(rows, images_schema(questions))


def loss_warnings(drawings: Sequence[GeneratedImage]) -> Iterator[str]:
    asked = Counter(one.generator for one in drawings)
    lost = defaultdict(list)
    for one in drawings:
        if not one.image:
            lost[one.generator, one.outcome].append(one)
    for (name, outcome), own in lost.items():
        prompts = join_words((repr(prompt) for prompt in dict.fromkeys(one.scene.prompt for one in own)), 3)
        advice = (
            "Run the same command to try them again." if outcome == ImageOutcome.FAILED else "They are in no score."
        )
        share = f"{len(own):,} of {pluralise(asked[name], 'image')}"
        yield f"{name}: {share} {outcome}, for {prompts} ({own[0].reason}). {advice}"
