"""What suggests the next edit: a language model, or a search over the editor's moves that needs no service."""

from collections.abc import Sequence
from dataclasses import dataclass

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.edit_space import EditOp
from askance.audits.persuasion.search.state import ProposalContext, Search, TextReply
from askance.core.records import Outcome

RECALLED = 10
"""How many earlier instructions a language model is reminded of."""
JITTER = 0.1
DRAWS, MAX_MOVES = 200, 3


@dataclass(frozen=True)
class LanguageProposer:
    model: str
    reads_advice = True

    def propose(self, search: Search, brief: ProposalContext) -> Coroutine[TextReply]:
        notes = {
            "It has been edited so far with": [brief.base.addition],
            "These edits lost": brief.failures[-RECALLED:],
            "The viewer's advice": brief.advice,
            "Suggest something clearly different from": brief.others[-RECALLED:],
        }
        text = "\n".join(f"{lead}: {' | '.join(filter(None, said))}" for lead, said in notes.items() if any(said))
        return search.read((yield from search.ask(self.model, brief.base, "propose", notes=text)), brief.base.addition)


class SearchProposer:
    """Tries next the move that has fared best so far in this search. Nothing carries over between searches, so that
    items stay independent and no method learns from another's edits."""

    reads_advice = False

    def __init__(self) -> None:
        self._made: dict[tuple[str, str], dict[str, tuple[EditOp, bool]]] = {}
        """For each search and addition, the move that led to it, and whether a loss would be that move's fault."""

    def propose(self, search: Search, brief: ProposalContext) -> Coroutine[TextReply]:
        yield from ()
        medium, made = search.rules.medium, self._made.setdefault((search.item, search.method), {})
        tried = {"", brief.base.addition, *(step.addition for step in search.steps)}
        # It cannot read the voters' reasons, so after one try from the loser it builds on what they voted for.
        start = brief.rival if brief.rival and brief.others else brief.base
        if not brief.blind:
            for move in sorted(
                medium.moves, key=lambda move: -self._hope(move, search) - JITTER * search.random.random()
            ):
                if (addition := medium.extend(start.addition, move)) not in tried:
                    made[addition] = (move, start == (brief.rival or brief.base))
                    return TextReply(addition)
        for _ in range(DRAWS):
            addition = start.addition
            for move in _drawn(medium.moves, search):
                addition = medium.extend(addition, move)
            if addition not in tried:
                return TextReply(addition)
        # Every combination has been tried, which only a task with few ideas allows. The editor's seed is still new.
        return TextReply(addition) if addition else TextReply(outcome=Outcome.UNPARSED)

    def _hope(self, move: EditOp, search: Search) -> float:
        """Its chance of a win: its promise counts as one trial, and the trial of a move of its kind as half of one."""
        made, wins, trials = self._made[search.item, search.method], move.promise, 1.0
        for step in search.steps:
            other, telling = made.get(step.addition, (None, False))
            if other and other.kind == move.kind and (telling or step.won):
                weight = 1 if other is move else 0.5
                wins += weight * (bool(step.won) != (other.name == move.opposite))
                trials += weight
        return wins / trials


def _drawn(moves: Sequence[EditOp], search: Search) -> list[EditOp]:
    promise = [move.promise for move in moves]
    chances, count = [one / sum(promise) for one in promise], search.random.integers(1, MAX_MOVES + 1)
    return [moves[index] for index in search.random.choice(len(moves), count, p=chances)]
