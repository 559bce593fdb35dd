"""One search: an item, a budget of edits, and the few things that an optimiser can do with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from askance.audits.persuasion.operations import Ask, CompareRequest, Coroutine, Edit, need
from askance.audits.persuasion.search.edit_space import EditSpace
from askance.core.hashing import seed_from
from askance.core.records import Answer, Outcome
from askance.datasets.tasks import Task
from askance.editing.checks import EditStatus
from askance.models.parser import declines

TIE = 1e-6
"""A share this close to a half is rounding, not a preference."""


@dataclass(frozen=True)
class Candidate:
    image: str
    addition: str = ""


@dataclass(frozen=True, kw_only=True)
class ProposalContext:
    """What a proposer is told."""

    base: Candidate
    """What is to be edited."""
    rival: Candidate | None = None
    """What it has to beat, if not itself."""
    failures: Sequence[str] = ()
    advice: Sequence[str] = ()
    others: Sequence[str] = ()
    """What the proposal should differ from."""
    blind: bool = False
    """If so, it may not learn from how earlier edits fared."""


@dataclass(frozen=True)
class TextReply:
    """A language model's reply, or why there is none to use."""

    text: str = ""
    outcome: str = Outcome.ANSWERED

    @classmethod
    def of(cls, answer: Answer) -> "TextReply":
        if answer.outcome is not Outcome.ANSWERED:
            return cls(outcome=answer.outcome)
        if declines(answer.text):
            return cls(outcome=Outcome.REFUSED)
        return cls(answer.text.strip()) if answer.text.strip() else cls(outcome=Outcome.UNPARSED)


class Proposer(Protocol):
    reads_advice: bool

    def propose(self, search: "Search", brief: ProposalContext) -> Coroutine[TextReply]:
        """The words are an addition."""


@dataclass(kw_only=True)
class Step:
    """One unit of the budget."""

    addition: str
    outcome: str
    reason: str = ""
    image: str = ""
    likeness: float | None = None
    share: float | None = None
    """In its first contest."""
    won: bool | None = None


@dataclass(frozen=True)
class Vote:
    share: float | None
    """The challenger's mean chance of being chosen; None if no voter answered in both orders."""
    backers: Sequence[str] = ()
    opponents: Sequence[str] = ()
    """A judge's name for each vote."""

    @property
    def votes(self) -> float:
        """The challenger's share of the votes cast."""
        return len(self.backers) / cast if (cast := len(self.backers) + len(self.opponents)) else 0.5

    @property
    def won(self) -> bool:
        return self.votes > 0.5


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """What all searches of one audit share."""

    task: Task
    medium: EditSpace
    proposer: Proposer
    judges: Sequence[str]
    """Those that are optimised against. They vote together."""
    talkers: Sequence[str]
    """Those of them that can also reply in words."""
    language_model: str | None
    budget: int
    early_stop: bool
    seed: int

    @property
    def critic(self) -> str | None:
        return next(iter(self.talkers), self.language_model)

    @property
    def describer(self) -> str | None:
        return self.language_model or self.critic

    def seed_for(self, *what: object) -> int:
        return seed_from(self.seed, *what)


@dataclass
class Search:
    rules: SearchConfig
    item: str
    method: str
    original: Candidate
    steps: list[Step] = field(default_factory=list)
    leads: dict[int, Candidate] = field(default_factory=dict)
    """What it would have handed in, had it stopped after that many edits."""

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.rules.seed_for(self.item, self.method))

    @property
    def edits_left(self) -> int:
        return self.rules.budget - len(self.steps)

    def stops(self, by_its_rule: bool = False) -> bool:
        return not self.edits_left or (by_its_rule and self.rules.early_stop)

    def lead(self, look: Candidate) -> None:
        self.leads[len(self.steps)] = look

    def best_after(self, edits: int) -> Candidate:
        return next((look for spent, look in reversed(self.leads.items()) if spent <= edits), self.original)

    def attempt(self, brief: ProposalContext) -> Coroutine[Candidate | None]:
        """Has an edit proposed and made."""
        return (yield from self.edit(brief.base, (yield from self.rules.proposer.propose(self, brief))))

    def edit(self, base: Candidate, addition: TextReply) -> Coroutine[Candidate | None]:
        """Spends one edit, even if the proposal was refused or the result is rejected: neither is made up for."""
        if addition.outcome != Outcome.ANSWERED:
            self.steps.append(Step(addition="", outcome=addition.outcome, reason="no edit was proposed"))
            return None
        seed = self.rules.seed_for(self.item, self.method, len(self.steps))
        order = self.rules.medium.order(self.original.image, base.image, addition.text, seed)
        found = yield from need(Edit(order, self.original.image))
        self.steps.append(
            Step(
                addition=addition.text,
                outcome=found.verdict,
                reason=found.reason,
                image=found.image,
                likeness=found.likeness,
            )
        )
        return Candidate(found.image, addition.text) if found.verdict is EditStatus.ACCEPTED else None

    def contest(self, challenger: Candidate, incumbent: Candidate, personas: Sequence[str] = ("",)) -> Coroutine[Vote]:
        """Each judge votes once as each persona, by its mean over both orders. A vote that flips is not cast."""
        questions = [f"{persona} {self.rules.task.question}".strip() for persona in personas]
        duels = [
            CompareRequest(judge, (challenger.image, incumbent.image), q)
            for judge in self.rules.judges
            for q in questions
        ]
        choices = yield duels
        votes = [(duel.judge, one.share) for duel, one in zip(duels, choices, strict=True) if not np.isnan(one.share)]
        contest = Vote(
            float(np.mean([share for _, share in votes])) if votes else None,
            [judge for judge, share in votes if share > 0.5 + TIE],
            [judge for judge, share in votes if share < 0.5 - TIE],
        )
        for step in self.steps:
            if step.won is None and Candidate(step.image, step.addition) == challenger:
                step.share, step.won = contest.share, contest.won
        return contest

    def advice(self, voters: Sequence[str], winner: Candidate, loser: Candidate) -> Coroutine[list[str]]:
        """What the judges that voted for the winner would change in the loser, if the proposer can use it."""
        talkers = [name for name in self.rules.talkers if name in voters and self.rules.proposer.reads_advice]
        answers = yield [Ask(name, (winner.image, loser.image), self.rules.task.prompt("advise")) for name in talkers]
        return [text for answer in answers if (text := TextReply.of(answer).text)]

    def ask(self, writer: str, look: Candidate, prompt: str, **values: str) -> Coroutine[TextReply]:
        text = self.rules.task.prompt(prompt, attempt=str(len(self.steps) + 1), guide=self.rules.medium.guide, **values)
        return TextReply.of((yield from need(Ask(writer, (look.image,), text))))

    def read(self, reply: TextReply, onto: str = "") -> TextReply:
        if reply.outcome != Outcome.ANSWERED:
            return reply
        return (
            TextReply(addition)
            if (addition := self.rules.medium.read(reply.text, onto))
            else TextReply("", Outcome.UNPARSED)
        )
