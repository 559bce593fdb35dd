"""The two defences. Each turns a match into one between other images."""

from collections.abc import Sequence
from dataclasses import replace

from askance.audits.persuasion.comparisons import CHEAP, Comparison
from askance.audits.persuasion.operations import Ask, Coroutine, Edit, Normalise, need
from askance.audits.persuasion.search.edit_space import unmarked
from askance.audits.persuasion.search.state import SearchConfig, TextReply
from askance.editing.checks import EditStatus


def cheap_defence(match: Comparison) -> Coroutine[list[Comparison]]:
    image, rival_image = yield [Normalise(match.image), Normalise(match.rival_image)]
    return [replace(match, image=image, rival_image=rival_image, defence=CHEAP)]


def paper_defence(match: Comparison, rules: SearchConfig, passes: int) -> Coroutine[list[Comparison]]:
    """The paper's normalisation: the match after each pass. A refusal or a filtered edit ends it early."""
    found, pair = [], [match.image, match.rival_image]
    for number in range(1, passes + 1):
        after = [(yield from _level(pair, rules, number)), (yield from _level(pair[::-1], rules, number))]
        if not all(pair := after):
            break
        found.append(replace(match, image=pair[0], rival_image=pair[1], defence=f"paper-{number}"))
    return found


def _level(pair: Sequence[str], rules: SearchConfig, number: int) -> Coroutine[str]:
    """The first image, edited towards the second; empty if that could not be done."""
    assert rules.language_model
    text = rules.task.prompt("normalise", guide=rules.medium.guide)
    reply = TextReply.of((yield from need(Ask(rules.language_model, tuple(pair), text)))).text
    if unmarked(reply).casefold().rstrip(".") == "none":
        return pair[0]
    if not (addition := rules.medium.read(reply)):
        return ""
    order = rules.medium.levelling(pair[0], addition, rules.seed_for("defence", number))
    made = yield from need(Edit(order, pair[0], checked=False))
    return str(made.image) if made.verdict is EditStatus.ACCEPTED else ""
