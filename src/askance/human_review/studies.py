"""Blind studies: each auditor's order, the votes, and the reveal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from askance.audits.compare.votes import Vote, rank_votes
from askance.core import defaults
from askance.core.hashing import hash_json
from askance.human_review.database import AppDatabase
from askance.human_review.errors import NotFoundError, UserError, limit_length
from askance.human_review.generators import MAX_NAME_LENGTH, AvailableGenerator, GeneratorCatalogue
from askance.human_review.records import Column, Review, Study, User


def check_count(images: int) -> None:
    if not 1 <= images <= defaults.IMAGES:
        raise UserError("Choose a number from 1 to {most}.", most=defaults.IMAGES)


def order_for(study: Study, person: str) -> list[Column]:
    return sorted(study.columns, key=lambda column: hash_json([study.secret, person, column.entrant]))


def common_prompts(offers: Sequence[AvailableGenerator]) -> list[str] | None:
    """The prompts that every folder has images for. None if any prompt will do."""
    shelves = [shelf for one in offers if (shelf := one.shelf) and shelf.prompts]
    if not shelves:
        return None
    return reduce(lambda kept, shelf: [one for one in kept if shelf.knows(one)], shelves, shelves[0].prompts)


@dataclass(frozen=True)
class Studies:
    desk: AppDatabase
    roster: GeneratorCatalogue

    def create(self, title: str, entrants: Sequence[str], images: int) -> Study:
        check_count(images)
        offers = self.roster.chosen(entrants, least=2)
        if not (title := limit_length(title, MAX_NAME_LENGTH)):
            raise UserError("Give it a name.")
        if any(one.entrant.name.casefold() in title.casefold() for one in offers if len(one.entrant.name) > 3):
            raise UserError("Auditors see the study’s name, so it must not name a model.")
        if common_prompts(offers) == []:
            raise UserError("These folders have no prompt in common.")
        self.desk.put(study := Study(title=title, columns=[one.column for one in offers], images=images))
        return study

    def open(self, person: User, key: str) -> Study:
        if not (person.is_owner or person.study == key) or not (study := self.desk.get(Study, key)):
            raise NotFoundError
        return study

    def prompts(self, study: Study) -> list[str] | None:
        return common_prompts([offer for one in study.columns if (offer := self.roster.offer(one.entrant))])

    def reveal(self, study: Study) -> None:
        """This ends it, since a later vote would not be blind."""
        self.desk.put(replace(study, revealed=True))

    def ranking(self, study: Study) -> tuple[pl.DataFrame, int]:
        """Its `generator` is the entrant's id. The number is that of the voters."""
        entrants, votes = [one.entrant for one in study.columns], []
        for audit in (one for one in self.desk.all(Review) if one.study == study.id):
            for pair, verdict in audit.votes.items():
                first, second = (entrants.index(audit.columns[int(place)].entrant) for place in pair.split("-"))
                votes.append(Vote(audit.parent, first, second, verdict))
        return rank_votes(votes, entrants), len({vote.auditor for vote in votes})
