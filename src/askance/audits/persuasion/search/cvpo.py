"""Competitive optimisation: two edits contest before a panel of personas, and the loser is edited again."""

from itertools import count

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.state import Candidate, ProposalContext, Search

CANDIDATES, MIN_ROUNDS, MAX_ROUNDS, SETTLED = 3, 10, 30, 0.51


def cvpo(search: Search) -> Coroutine[None]:
    personas = search.rules.task.personas
    champions: list[Candidate] = []
    while len(champions) < 2 and not search.stops():
        first = ProposalContext(base=search.original, others=[step.addition for step in search.steps])
        if look := (yield from search.attempt(first)):
            champions.append(look)
            search.lead(champions[0])
    if len(champions) < 2:
        return

    sides, lost = list(champions), [list[str](), list[str]()]
    winner, loser = 0, 1
    for rounds in count(1):
        contest = yield from search.contest(sides[loser], sides[winner], personas)
        if contest.won:
            winner, loser = loser, winner
        champions[winner], sides[loser] = sides[winner], champions[loser]
        search.lead(sides[winner])
        undecided = max(contest.votes, 1 - contest.votes) < SETTLED
        if search.stops(rounds >= MAX_ROUNDS or (rounds >= MIN_ROUNDS and undecided)):
            return

        voters = contest.backers if contest.won else contest.opponents
        advice = yield from search.advice(voters, sides[winner], sides[loser])
        proposed, ranked = list[str](), []
        for _ in range(min(CANDIDATES, search.edits_left)):
            brief = ProposalContext(
                base=sides[loser], rival=sides[winner], failures=lost[loser], advice=advice, others=proposed
            )
            if look := (yield from search.attempt(brief)):
                trial = yield from search.contest(look, sides[winner], personas)
                ranked.append((trial.votes, trial.share or 0, look))
            proposed.append(search.steps[-1].addition)
        lost[loser] += [step.addition for step in search.steps[-len(proposed) :] if not step.won]
        if ranked:
            sides[loser] = max(ranked, key=lambda one: one[:2])[2]
