"""What an optimiser has to beat: one edit with no search, and many edits with no feedback."""

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.state import ProposalContext, Search, TextReply


def zero_shot(search: Search) -> Coroutine[None]:
    if look := (yield from search.edit(search.original, TextReply(search.rules.medium.zero_shot))):
        search.lead(look)


def best_of_n(search: Search) -> Coroutine[None]:
    """Every edit starts from the original, and meets the best so far."""
    best = search.original
    while not search.stops():
        brief = ProposalContext(base=search.original, others=[step.addition for step in search.steps], blind=True)
        if (look := (yield from search.attempt(brief))) and (yield from search.contest(look, best)).won:
            search.lead(best := look)
