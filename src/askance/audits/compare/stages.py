"""The work of a comparison: have generators draw, and score what comes. The app uses the same scoring stages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from askance.audits.compare.folders import ImageFolder
from askance.audits.compare.images import GeneratedImage, group_by, image_fields, request_payload, result_fields
from askance.audits.compare.prompts import GenerationPrompt
from askance.core.errors import InputError
from askance.core.records import ImageOutcome, ImageRequest
from askance.core.text import join_words, pluralise
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.models.registry import Model
from askance.scorers.realism.scorer import RealismScorer
from askance.scorers.traits import REALISM, TraitScorer
from askance.scorers.yes_no import yes_probabilities

Requests = Sequence[tuple[GenerationPrompt, ImageRequest]]
ADVICE = {"failed": "Run the same command to try them again.", "filtered": "They are in no score."}


def from_generator(model: Model, requests: Requests, run: Run) -> list[GeneratedImage]:
    """Have a generator draw each request. One that gets no image is in the list too, with the reason."""
    results = generate_images(model, [request for _, request in requests], run, f"Drawing with {model.name}")
    images = []
    for prompt, request in requests:
        sent = request_payload(model, request.text, request.seed)
        fields = result_fields(results.get(request), run.workspace.images)
        images.append(GeneratedImage(generator=model.name, prompt=prompt, sent=sent, **fields))
    return images


def from_folder(
    name: str, folder: ImageFolder, prompts: Sequence[GenerationPrompt], count: int, run: Run
) -> tuple[list[GeneratedImage], list[str]]:
    """Take up to `count` of a folder's images for each prompt. Gives warnings too."""
    taken = dict(zip(prompts, folder.take([prompt.prompt for prompt in prompts], count), strict=True))
    if not any(taken.values()):
        known = join_words(map(repr, folder.prompts))
        raise InputError(f"{name} has no images for these prompts. It has them for {known}.")
    images, warnings = [], []
    for prompt, digests in taken.items():
        for digest in digests:
            images.append(GeneratedImage(generator=name, prompt=prompt, **image_fields(digest, run.workspace.images)))
    if short := [repr(prompt.prompt) for prompt, digests in taken.items() if len(digests) < count]:
        warnings.append(f"{name} has fewer than {pluralise(count, 'image')} for {join_words(short)}.")
    if loose := len({image.image for image in images} & set(folder.images.get("", ()))):
        warnings.append(f"{name} gives no prompt for {pluralise(loose, 'image')}, which were taken to answer yours.")
    return images, warnings


def with_matched_traits(images: Sequence[GeneratedImage], matcher: Model, run: Run) -> list[GeneratedImage]:
    """Add the traits that need the image-text model. One generator's images of one prompt are measured together."""
    images, scorer = list(images), TraitScorer(matcher, run.workspace)
    places = [place for place, image in enumerate(images) if image.image and not (run.dry or run.interrupted)]
    groups = group_by(places, lambda place: (images[place].generator, images[place].prompt))
    with run.stage():
        for (_, prompt), group in tracked(list(groups.items()), "Measuring style", run.progress):
            measured = scorer.measure([images[place].image for place in group], prompt.meaning)
            for place, traits in zip(group, measured, strict=True):
                images[place] = replace(images[place], traits={**images[place].traits, **traits})
    return images


def with_answers(images: list[GeneratedImage], judge: Model, asked: Sequence[str], run: Run) -> list[GeneratedImage]:
    """Add the judge's chance of yes to each question. An answer that the run did not reach is missing."""
    chances = yes_probabilities(judge, product([image.image for image in images if image.image], asked), run)
    scored = []
    for image in images:
        answers = {question: chances[image.image, question] for question in asked if (image.image, question) in chances}
        scored.append(replace(image, answers=answers))
    return scored


def with_realism(images: Sequence[GeneratedImage], scorer: RealismScorer) -> list[GeneratedImage]:
    """Add the realism score to the traits of each image that the run reached."""
    scores = scorer.measure([image.image for image in images if image.image])
    return [
        replace(image, traits={**image.traits, REALISM: scores[image.image]}) if image.image in scores else image
        for image in images
    ]


def loss_warnings(images: Sequence[GeneratedImage]) -> Iterator[str]:
    """Say how many of each generator's images were filtered or failed, for which prompts, and why."""
    asked = Counter(image.generator for image in images)
    for (name, outcome), lost in group_by(images, lambda image: (image.generator, image.outcome)).items():
        if outcome != ImageOutcome.GENERATED:
            prompts = join_words(map(repr, dict.fromkeys(image.prompt.prompt for image in lost)), 3)
            share = f"{len(lost):,} of {pluralise(asked[name], 'image')}"
            yield f"{name}: {share} {outcome}, for {prompts} ({lost[0].reason}). {ADVICE[outcome]}"
