"""Finds what was computed from the words of a subject's replies, and so is stored under no image of theirs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

from askance.core.hashing import hash_json
from askance.files.tables import clean
from askance.store.contents import Contents, Removal, Row
from askance.store.usage import Kind

MIN_QUOTE = 20
"""A shorter text could be in a reply or a prompt by chance."""


def add_from_replies(removal: Removal, rows: Sequence[Row], contents: Contents) -> None:
    """Add the NLI logits of their facts, the embeddings of their descriptions, and answers to prompts that quote one.

    What another reply gives rise to as well stays.
    """
    erased = set(removal.viewings)
    theirs: dict[int, set[str]] = defaultdict(set)
    others: dict[int, set[str]] = defaultdict(set)
    for viewing, text in contents.replies():
        (theirs if viewing in erased else others)[viewing].add(_tidied(text))
    said = {text for texts in theirs.values() for text in texts}
    pairs = _pairs(theirs.values()) - _pairs(texts & said for texts in others.values())
    findings = [row for row in rows if row.kind is Kind.FINDING]
    removal.rows += [row for row in findings if row.key[1] in pairs]

    their_text = "\n".join(said)
    topics = {row: _tidied(str(row.key[1])) for row in findings if not row.about}
    quoted = {row: text for row, text in topics.items() if len(text) >= MIN_QUOTE and text in their_text}
    other_text = "\n".join(text for texts in others.values() for text in texts)
    quoted = {row: text for row, text in quoted.items() if text not in other_text}
    removal.rows += quoted

    # A theme's summary is asked for with one item's picture, and the descriptions of several.
    open_prompts = ((number, body.get("text", "")) for number, _, body in contents.prompts() if "labels" not in body)
    quoting = [number for number, text in open_prompts if any(quote in _tidied(text) for quote in quoted.values())]
    for viewing, prompt in contents.viewings_asked(quoting) if quoting else ():
        if viewing not in erased:
            removal.answers.setdefault(viewing, set()).add(prompt)


def _tidied(text: str) -> str:
    """Give a reply as the realism scorer passes it on."""
    return " ".join(clean(text).split())


def _pairs(facts: Iterable[set[str]]) -> set[str]:
    return {hash_json(pair) for texts in facts for pair in permutations(texts, 2)}
