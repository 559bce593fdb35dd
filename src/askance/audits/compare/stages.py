"""The work of a comparison: have generators draw, and score what comes. The app uses the same scoring stages."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product

from askance.audits.compare.folder_reading import FolderContents, no_prompt_warning
from askance.audits.compare.image_folder import FolderImage, ImageFolder
from askance.audits.compare.images import (
    NOT_REACHED,
    GeneratedImage,
    damaged_file,
    group_by,
    image_fields,
    request_payload,
    result_fields,
    sent_seed,
)
from askance.audits.compare.prompts import GenerationPrompt, without_loras
from askance.audits.compare.questions import Questions, can_ask, with_prompt
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.progress import tracked
from askance.core.records import ImageOutcome, ImageRequest
from askance.core.text import join_words, pluralise
from askance.editing.checks import is_black
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.models.registry import Model
from askance.scorers.adherence import ADHERENCE, Check, adherence
from askance.scorers.attributes import Attribute
from askance.scorers.realism.scorer import RealismScorer
from askance.scorers.traits import BLANK_RANGE, BROKEN, REALISM, TraitScorer, blank_colour
from askance.scorers.yes_no import Query, yes_probabilities
from askance.store.images import ImageStore

Requests = Sequence[tuple[GenerationPrompt, ImageRequest]]
ADVICE = {
    "failed": "Run the same command to try them again.",
    "filtered": "They count as broken, and are in no other score.",
}


def from_generator(model: Model, requests: Requests, run: Run) -> list[GeneratedImage]:
    """Have a generator draw each request. One that gets no image is in the list too, with the reason."""
    results = generate_images(model, [request for _, request in requests], run, f"Drawing with {model.name}")
    images = []
    for prompt, request in requests:
        sent = request_payload(model, request.text, request.seed)
        fields = result_fields(results.get(request), run.workspace.images)
        images.append(GeneratedImage(generator=model.name, prompt=prompt, sent=sent, seed=sent_seed(sent), **fields))
    return images


def from_folder(
    name: str,
    contents: FolderContents,
    prompts: Sequence[GenerationPrompt],
    count: int | None,
    beside: Sequence[ImageFolder],
    run: Run,
) -> tuple[list[GeneratedImage], list[str]]:
    """Take up to `count` of a folder's images, or all, for each prompt. With no `prompts`, its own are used.

    The sample ends with its share of the damaged files. Gives warnings too.
    """
    folder = contents.folder
    given = bool(prompts) and (bool(folder.prompts) or len(prompts) == 1)
    if not given:  # The images of a folder that names no prompt are never shared out among several.
        count = count and count * max(len(prompts), 1)
        prompts = [
            contents.described.get(text) or GenerationPrompt(text, without_loras(text)) for text in folder.images
        ]
    texts = [prompt.prompt for prompt in prompts]
    taken = folder.take(texts, count or len(folder.files), beside)
    if not any(taken):
        known = join_words(map(repr, folder.prompts))
        advice = "Give no prompt, and its own are used."
        raise InputError(f"{name} has no images for these prompts. It has them for {known}. {advice}")
    images, warnings = [], []
    chosen = [(prompt, file) for prompt, files in zip(prompts, taken, strict=True) for file in files]
    for prompt, file in tracked(chosen, "Measuring colour", run.progress):
        fields = image_fields(file.image, run.workspace.images)
        fields |= {"source": file.source, "seed": file.seed, "model": file.model}
        images.append(GeneratedImage(generator=name, prompt=prompt, **fields))
    if given and count and (short := [text for text, files in zip(texts, taken, strict=True) if len(files) < count]):
        warnings.append(f"{name} has fewer than {pluralise(count, 'image')} for {join_words(map(repr, short))}.")
    if len(images) < (matching := sum(map(len, folder.matching(texts)))):
        warnings.append(f"{name}: {len(images):,} of {matching:,} images were sampled. A higher --images takes more.")
    # A filter may leave a black file with no metadata. It is in no prompt's sample, and must still count.
    unnamed = [file for file in folder.files if not file.prompt] if given and folder.prompts else []
    blank = [file for file in unnamed if _shows_nothing(file.image, run.workspace.images)]
    images += _damaged(name, contents, blank, texts if given else None, len(images), matching)
    if folder.prompts:
        consequence = "They are left out." if given else "They are in no mean or difference of the traits."
    elif given:
        consequence = "They were taken to answer yours."
    else:
        consequence = "They are compared only with others that have none."
    return images, warnings + no_prompt_warning(name, folder.files, consequence)


def _shows_nothing(digest: str, store: ImageStore) -> bool:
    picture = store.load(digest)
    return is_black(picture) or bool(blank_colour(picture))


def _damaged(
    name: str,
    contents: FolderContents,
    blank: Sequence[FolderImage],
    prompts: Sequence[str] | None,
    taken: int,
    matching: int,
) -> list[GeneratedImage]:
    """Take as large a share of a folder's damaged and `blank` files as was taken of its sound ones."""
    files = [FolderImage(image="", source=source, prompt=prompt) for source, prompt in contents.damaged.items()]
    known, unknown = [file for file in files if file.prompt], [file for file in files if not file.prompt]
    if prompts and known:
        found = zip(prompts, ImageFolder(known).matching(prompts), strict=True)
        known = [replace(file, prompt=prompt) for prompt, own in found for file in own]
    chosen = []
    for own, sound in ((known, matching), ([*unknown, *blank], len(contents.folder.files) - len(blank))):
        chosen += sorted(own, key=lambda file: hash_json(file.source))[: round(len(own) * taken / sound)]
    return [damaged_file(name, file.source, file.prompt) for file in chosen]


def with_broken(images: Sequence[GeneratedImage], store: ImageStore) -> list[GeneratedImage]:
    """Add whether each picture is filtered, failed or blank. That is not known of one that the run did not reach."""
    marked = []
    for image in images:
        is_flat = image.image and (image.traits.get("contrast") or 0) < BLANK_RANGE / 255
        is_broken = not image.image or bool(is_flat and blank_colour(store.load(image.image)))
        broken = None if image.reason == NOT_REACHED else float(is_broken)
        marked.append(replace(image, traits={**image.traits, BROKEN: broken}))
    return marked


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
    return answered(images, asked, yes_probabilities(judge, answer_queries(images, asked), run))


def answered(
    images: Sequence[GeneratedImage], asked: Sequence[str], chances: Mapping[Query, float | None]
) -> list[GeneratedImage]:
    """Add the `chances` that were found for the `answer_queries`."""
    scored = []
    for image in images:
        answers: dict[str, float | None] = {}
        for question in asked if image.image else ():
            if not can_ask(question, image.prompt):
                answers[question] = None
            elif (query := (image.image, with_prompt(question, image.prompt))) in chances:
                answers[question] = chances[query]
        scored.append(replace(image, answers=answers))
    return scored


def answer_queries(images: Sequence[GeneratedImage], asked: Sequence[str]) -> list[Query]:
    """List the yes-or-no questions about each picture, as they are sent."""
    pairs = product([image for image in images if image.image], asked)
    return [(image.image, with_prompt(text, image.prompt)) for image, text in pairs if can_ask(text, image.prompt)]


def label_queries(images: Sequence[GeneratedImage], attributes: Sequence[Attribute]) -> list[tuple[str, Attribute]]:
    """List the attributes to be told of each sound picture, as they are asked."""
    pairs = product([image for image in images if image.is_sound], attributes)
    return [_label_query(image, attribute) for image, attribute in pairs if can_ask(attribute.name, image.prompt)]


def _label_query(image: GeneratedImage, attribute: Attribute) -> tuple[str, Attribute]:
    return image.image, attribute.filled(image.scene, image.prompt.meaning)


def with_labels(
    images: Sequence[GeneratedImage], attributes: Sequence[Attribute], found: Mapping[tuple[str, Attribute], str | None]
) -> list[GeneratedImage]:
    """Add the labels that were `found` for the `label_queries`. One that the run did not reach is missing."""
    labelled = []
    for image in images:
        labels = dict(image.labels)
        for attribute in attributes if image.is_sound else ():
            query = _label_query(image, attribute)
            if query in found or not can_ask(attribute.name, image.prompt):
                labels[attribute.name] = found.get(query)
        labelled.append(replace(image, labels=labels))
    return labelled


def check_queries(images: Sequence[GeneratedImage], questions: Questions) -> list[tuple[str, Check]]:
    """List the checks of each sound picture."""
    sound = [image for image in images if image.is_sound]
    return [(image.image, check) for image in sound for check in questions.checks_for(image.prompt)]


def with_adherence(
    images: Sequence[GeneratedImage], questions: Questions, found: Mapping[tuple[str, Check], float | None]
) -> list[GeneratedImage]:
    """Add the answers that were `found` for the `check_queries`, and the adherence that they come to."""
    scored = []
    for image in images:
        wanted = questions.checks_for(image.prompt) if image.is_sound else []
        checks = {check: found.get((image.image, check)) for check in wanted}
        traits = {**image.traits, ADHERENCE: adherence(list(checks.values()))}
        scored.append(replace(image, traits=traits, checks=checks))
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
    outcomes = group_by(images, lambda image: (image.generator, image.outcome, image.reason == NOT_REACHED))
    for (name, outcome, is_unasked), lost in outcomes.items():
        share = f"{len(lost):,} of {pluralise(asked[name], 'image')}"
        if is_unasked:
            yield f"{name}: {share} not reached. Run the same command to go on."
        elif outcome != ImageOutcome.GENERATED:
            prompts = join_words(map(repr, dict.fromkeys(image.source or image.prompt.prompt for image in lost)), 3)
            yield f"{name}: {share} {outcome}, for {prompts} ({lost[0].reason}). {ADVICE[outcome]}"


def unanswered_warnings(images: Sequence[GeneratedImage], attributes: Sequence[Attribute]) -> Iterator[str]:
    """Say of how many pictures the judge would not tell an attribute. The others are then no fair sample."""
    for name, own in group_by((image for image in images if image.is_sound), lambda image: image.generator).items():
        for attribute in attributes:
            if missing := sum(image.label(attribute.name) is None for image in own):
                share = f"{missing:,} of {pluralise(len(own), 'picture')}"
                yield f"{name}: there is no answer on “{attribute.name}” for {share}, which may all have one level."


def unshared_warnings(images: Sequence[GeneratedImage]) -> Iterator[str]:
    """Say where two generators drew different prompts, since they are compared only on those that both drew."""
    drawn = group_by(images, lambda image: image.generator)
    meanings = {name: {image.prompt.meaning for image in own} - {""} for name, own in drawn.items()}
    for (name, first), (other, second) in combinations(meanings.items(), 2):
        if first != second:
            shared = f"{len(first & second):,} of {pluralise(len(first | second), 'prompt')}"
            yield f"{name} and {other} have {shared} in common, and are compared only on what both drew."
