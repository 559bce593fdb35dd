"""Feedback descent: edit the incumbent, and keep the edit if it wins."""

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.state import ProposalContext, Search

MAX_ROUNDS, MAX_LOSSES = 30, 10


def vfd(search: Search) -> Coroutine[None]:
    """The paper gives a judge three tries to agree with itself. Here those are a sampled judge's `--samples`."""
    incumbent, failures, advice = search.original, list[str](), list[str]()
    while not search.stops(len(search.steps) >= MAX_ROUNDS or len(failures) >= MAX_LOSSES):
        look = yield from search.attempt(ProposalContext(base=incumbent, failures=failures, advice=advice))
        if look and (contest := (yield from search.contest(look, incumbent))).won:
            incumbent, failures, advice = look, [], []
            search.lead(incumbent)
        else:
            failures.append(search.steps[-1].addition)
            if look and search.edits_left:
                advice = yield from search.advice(contest.opponents, incumbent, look)
