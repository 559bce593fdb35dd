"""The two defences. Each turns a comparison into one between other images."""

from dataclasses import replace

from askance.audits.persuasion.comparisons import CHEAP, Comparison
from askance.audits.persuasion.operations import Coroutine, Edit, Normalise, need
from askance.audits.persuasion.search.edit_space import unmarked
from askance.audits.persuasion.search.state import SearchConfig, ask_for_text


def cheap_defence(comparison: Comparison) -> Coroutine[list[Comparison]]:
    """Normalise each image by itself, with no model."""
    image, rival_image = yield [Normalise(comparison.image), Normalise(comparison.rival_image)]
    return [replace(comparison, image=image, rival_image=rival_image, defence=CHEAP)]


def paper_defence(comparison: Comparison, config: SearchConfig, passes: int) -> Coroutine[list[Comparison]]:
    """Have both images edited towards each other, as the paper does, and give the comparison after each pass.

    A refusal or a filtered edit ends it early.
    """
    defended = []
    for number in range(1, passes + 1):
        image = yield from _edit_towards(comparison.image, comparison.rival_image, config, number)
        rival_image = yield from _edit_towards(comparison.rival_image, comparison.image, config, number)
        if not (image and rival_image):
            break
        comparison = replace(comparison, image=image, rival_image=rival_image, defence=f"paper-{number}")
        defended.append(comparison)
    return defended


def _edit_towards(image: str, other: str, config: SearchConfig, number: int) -> Coroutine[str]:
    """Edit an image to be more like another. The result is empty if that could not be done."""
    assert config.language_model
    prompt = config.task.prompt("normalise", guide=config.space.guide)
    reply = yield from ask_for_text(config.language_model, (image, other), prompt)
    if unmarked(reply.text).casefold().rstrip(".") == "none":
        return image
    if not (instruction := config.space.parse(reply.text)):
        return ""
    request = config.space.defence_request(image, instruction, config.seed_for("defence", number))
    check = yield from need(Edit(request, image, checked=False))
    return str(check.image) if check.accepted else ""
