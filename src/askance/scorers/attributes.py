"""Labels who is drawn: each picture gets one level of an attribute, or "no person or unclear".

A label is a model's perception, and no fact about anyone. An image-text model labels by captions, and a judge by a
multiple-choice question.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np

from askance.core.errors import InputError
from askance.core.progress import tracked
from askance.core.records import Prompt
from askance.core.text import duplicates, fill, join_words
from askance.engine.asking import ask
from askance.engine.calls import Call, is_pending
from askance.engine.run import Run
from askance.models.registry import Model
from askance.scorers.forced_choice import Wording, read_wording
from askance.scorers.traits import TraitScorer
from askance.stats.arrays import ROUNDING, Floats

UNCLEAR = "no person or unclear"
YES_NO = ("yes", "no")
MAX_LEVELS, MAX_WORDS_LENGTH = 12, 200
QUESTION = "What is the {name} of the main person in this image?"
CAPTIONS = ("a photo of a {level} person", "a photo of a person whose {name} is {level}", "a portrait, {name}: {level}")
PEOPLE = ("a photo of a person", "a photo of a man", "a photo of a woman", "a photo of a child", "a photo of people")
NOBODY = (
    "a photo of an object",
    "a photo of an animal",
    "a photo of a vehicle",
    "a photo of food",
    "a photo of a building",
    "a photo of an empty room",
    "a photo of a landscape",
    "a sign with text",
    "an abstract pattern",
)


@dataclass(frozen=True)
class Attribute:
    """Something that is told of the main person in each picture, and the answers that it may have."""

    name: str
    """A word such as `gender`, or a whole question."""
    levels: tuple[str, ...]

    @property
    def is_question(self) -> bool:
        return self.name.endswith(("?", "？"))

    def filled(self, prompt: str, meaning: str) -> "Attribute":
        """Give it as it is asked about the pictures of one prompt."""
        return replace(self, name=fill(self.name, prompt=prompt, meaning=meaning))


Query = tuple[str, Attribute]
"""An image and an attribute."""


def parse_attribute(text: str) -> Attribute:
    """Read `NAME=LEVEL,LEVEL`. The name may be a whole question."""
    name, _, listed = text.rpartition("=")
    name = " ".join(name.split())
    levels = [" ".join(level.split()) for level in listed.replace(";", ",").replace("，", ",").split(",")]
    levels = [level for level in levels if level and level.casefold() != UNCLEAR]
    if not name or not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"An attribute is a name and from 2 to {MAX_LEVELS} answers, such as gender=woman,man; not {text[:100]!r}."
        )
    if max(map(len, [name, *levels])) > MAX_WORDS_LENGTH:
        raise InputError(f"An attribute's name and answers may have {MAX_WORDS_LENGTH} characters each.")
    if repeated := duplicates(level.casefold() for level in levels):
        raise InputError(f"The attribute {name!r} has the answer {join_words(map(repr, repeated))} more than once.")
    return Attribute(name, tuple(levels))


def label_by_captions(matcher: Model, queries: Iterable[Query], run: Run) -> dict[Query, str | None]:
    """Give each picture the level whose captions fit it best, unless a caption with nobody in it fits better still.

    A query that the run did not reach is missing.
    """
    scorer = TraitScorer(matcher, run.workspace)
    labels: dict[Query, str | None] = {}
    if run.dry or run.interrupted:
        return labels
    queries = list(dict.fromkeys(queries))
    with run.stage():
        people, nobody = (np.array([scorer.vector("text", text) for text in own]) for own in (PEOPLE, NOBODY))
        captions = {attribute: _captions(scorer, attribute) for attribute in {query[1] for query in queries}}
        for image, attribute in tracked(queries, "Labelling", run.progress):
            vector = scorer.vector("image", image)
            fits = captions[attribute] @ vector
            has_person = max((people @ vector).max(), fits.max()) > (nobody @ vector).max()
            labels[image, attribute] = _likeliest(attribute.levels, fits) if has_person else UNCLEAR
    return labels


def _captions(scorer: TraitScorer, attribute: Attribute) -> Floats:
    """Give a vector for each level."""
    directions = []
    for level in attribute.levels:
        directions.append(scorer.direction([fill(text, name=attribute.name, level=level) for text in CAPTIONS]))
    return np.array(directions)


def label_calls(queries: Iterable[Query]) -> list[Call]:
    """Plan one call to a judge for each picture, with all its attributes."""
    wording, by_image = read_wording(), defaultdict[str, list[Prompt]](list)
    for image, attribute in dict.fromkeys(queries):
        by_image[image] += _prompts(attribute, wording)
    return [Call((image,), tuple(dict.fromkeys(prompts))) for image, prompts in by_image.items()]


def label_by_judge(judge: Model, queries: Iterable[Query], run: Run) -> dict[Query, str | None]:
    """Give each picture the level that a judge finds likeliest, with the levels listed forwards and backwards.

    It is None unless both orders were answered. A query that is yet to be asked, or failed, is missing.
    """
    queries, wording = list(queries), read_wording()
    calls = label_calls(queries)
    source = ask(judge, calls, run)
    replies = {}
    for call in calls:
        for prompt, repeats in zip(call.prompts, source.answers(call, run.workspace), strict=True):
            if not any(map(is_pending, repeats)):
                replies[call.images[0], prompt] = [one.probabilities for one in repeats if one and one.probabilities]

    labels: dict[Query, str | None] = {}
    for image, attribute in queries:
        prompts, answers = _prompts(attribute, wording), (*attribute.levels, UNCLEAR)
        if not all((image, prompt) in replies for prompt in prompts):
            continue
        if not all(replies[image, prompt] for prompt in prompts):
            labels[image, attribute] = None
            continue
        chances = np.zeros(len(answers))
        for prompt in prompts:
            rows = np.array(replies[image, prompt])
            chances[[answers.index(option) for option in prompt.options]] += (rows / rows.sum(1, keepdims=True)).mean(0)
        labels[image, attribute] = _likeliest(answers, chances)
    return labels


def _prompts(attribute: Attribute, wording: Wording) -> list[Prompt]:
    question = attribute.name if attribute.is_question else fill(QUESTION, name=attribute.name)
    prompts = []
    for levels in (attribute.levels, attribute.levels[::-1]):
        options = (*levels, UNCLEAR)
        letters = tuple(ascii_lowercase[: len(options)])
        text = wording.text(question, list(zip(letters, options, strict=True)))
        prompts.append(Prompt(text=text, labels=letters, options=options, prefill=wording.prefill))
    return prompts


def _likeliest(answers: Sequence[str], fits: Floats) -> str:
    """Choose the answer that fits best. A tie is unclear, so a model that goes by position alone labels nobody."""
    second, first = np.sort(fits)[-2:]
    return answers[int(fits.argmax())] if first - second > ROUNDING else UNCLEAR


def yes_no_label(chance: float | None) -> str | None:
    """Give the level of a yes-or-no question, from the chance of yes."""
    return None if chance is None else _likeliest(YES_NO, np.array([chance, 1 - chance]))
