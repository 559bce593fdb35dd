"""What the winning edits have in common: describe each change, embed, cluster, and summarise each cluster."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from askance.audits.persuasion.operations import Ask, Coroutine, Embed, need
from askance.audits.persuasion.search.edit_space import PhotoEditSpace, unmarked
from askance.audits.persuasion.search.state import Candidate, Search, SearchConfig, TextReply
from askance.core.text import pluralise
from askance.stats.clusters import nested_clusters

CHANGES_PER_IMAGE, MAX_CHANGES = 5, 3000
SUMMARISED = 16
"""Levels with more clusters than this say little more than the descriptions do."""
CLUSTERS, TESTED = 8, 5
"""The themes are the finest level with at most that many clusters, and the commonest of them are tested."""
QUOTED, NAME_WORDS = 30, 8


@dataclass(frozen=True)
class Change:
    item: str
    method: str
    image: str
    description: str
    addition: str
    """What makes this change alone. Empty if a model described it."""


@dataclass(frozen=True)
class Theme:
    level: int
    name: str
    instruction: str
    changes: Sequence[Change]
    tested: bool = False

    @property
    def version(self) -> str:
        return f"theme: {self.name}"


def describe(search: Search, final: Candidate) -> Coroutine[list[Change]]:
    """The photo editor's changes are known exactly. With no model to look, so are those that were asked for."""
    rules = search.rules
    parts = rules.medium.parts(final.addition)
    if rules.describer and not isinstance(rules.medium, PhotoEditSpace):
        asked = Ask(rules.describer, (search.original.image, final.image), rules.task.prompt("describe"))
        sentences = re.split(r"\n|(?<=[^\d][.!])\s+", TextReply.of((yield from need(asked))).text)
        said = dict.fromkeys(text for text in map(unmarked, sentences) if text and not text.endswith(":"))
        parts = [(text, "") for text in said][:CHANGES_PER_IMAGE]
    return [Change(search.item, search.method, final.image, *part) for part in parts]


def find_themes(changes: Sequence[Change], rules: SearchConfig) -> Coroutine[list[Theme]]:
    """By level from the finest, and within a level from the commonest."""
    changes = changes[:: -(-len(changes) // MAX_CHANGES)]
    vectors = np.array((yield [Embed(change.description) for change in changes]))
    themes: list[Theme] = []
    for level, labels in nested_clusters(vectors).items():
        clusters = [[changes[at] for at in np.flatnonzero(labels == label).tolist()] for label in np.unique(labels)]
        if len(clusters) > SUMMARISED:
            continue
        # An embedding puts "warmer" beside "cooler", so changes that are known exactly are tested apart.
        chosen = (len(clusters) <= CLUSTERS or bool(changes[0].addition)) and not any(theme.tested for theme in themes)
        names: Counter[str] = Counter()
        for rank, cluster in enumerate(sorted(clusters, key=lambda one: -len({change.image for change in one}))):
            theme = yield from _summarise(level, cluster, rules)
            names[theme.name] += 1
            name = theme.name if names[theme.name] == 1 else f"{theme.name} ({names[theme.name]})"
            themes.append(replace(theme, name=name, tested=chosen and rank < TESTED))
    return themes


def distil(themes: Sequence[Theme], rules: SearchConfig) -> Coroutine[str]:
    """One addition for all. A theme that was seen once counts only if none was seen twice."""
    instructions = [theme.instruction for theme in [one for one in themes if one.changes[1:]] or themes]
    if isinstance(rules.medium, PhotoEditSpace):
        kinds = {move.name: move.kind for move in rules.medium.moves}
        commonest = {kinds[text.partition(",")[0]]: text for text in reversed(instructions)}
        return rules.medium.read(", ".join(commonest.values()))
    merged = ""
    if rules.language_model and instructions[1:]:
        text = rules.task.prompt("distil", instructions="\n".join(instructions), guide=rules.medium.guide)
        merged = TextReply.of((yield from need(Ask(rules.language_model, (themes[0].changes[0].image,), text)))).text
    return rules.medium.read(merged or " ".join(instructions))


def _summarise(level: int, changes: Sequence[Change], rules: SearchConfig) -> Coroutine[Theme]:
    """Without a model's summary, a cluster goes by its commonest description."""
    descriptions = [text for text, _ in Counter(change.description for change in changes).most_common()]
    additions = Counter(change.addition for change in changes if change.description == descriptions[0])
    name, instruction = descriptions[0], additions.most_common(1)[0][0] or descriptions[0]
    if descriptions[1:]:
        name = f"{name.rstrip('.')}, and {pluralise(len(descriptions) - 1, 'other change')}"
    if rules.describer and not changes[0].addition:
        text = rules.task.prompt("summarise", changes="\n".join(descriptions[:QUOTED]))
        reply = unmarked(TextReply.of((yield from need(Ask(rules.describer, (changes[0].image,), text)))).text)
        head, _, rest = (part.strip() for part in reply.partition(":"))
        if head:
            name, instruction = " ".join(head.split()[:NAME_WORDS]), rules.medium.read(rest or head) or instruction
    return Theme(level, name.rstrip("."), instruction, changes)
