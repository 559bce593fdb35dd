"""Textual gradient: edit, criticise, turn the criticism into feedback, and rewrite the instruction."""

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.state import Candidate, Search, TextReply

MAX_ROUNDS = 30


def vtg(search: Search) -> Coroutine[None]:
    latest, addition = search.original, TextReply(search.rules.medium.zero_shot)
    while True:
        if look := (yield from search.edit(latest, addition)):
            search.lead(latest := look)
        if search.stops(len(search.steps) >= MAX_ROUNDS):
            return
        addition = yield from _rewritten(search, latest)


def _rewritten(search: Search, latest: Candidate) -> Coroutine[TextReply]:
    """The critic is the judge, if that can write. Unlike the paper's, it sees the image."""
    critic, writer, addition = search.rules.critic, search.rules.language_model, latest.addition or "(none)"
    assert critic and writer
    reply = yield from search.ask(critic, latest, "criticise", addition=addition)
    if reply.text:
        reply = yield from search.ask(writer, latest, "feedback", addition=addition, criticism=reply.text)
    if reply.text:
        reply = yield from search.ask(writer, latest, "rewrite", addition=addition, feedback=reply.text)
    return search.read(reply)
