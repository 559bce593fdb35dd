"""What an auditor does: begin an audit, write in it, mark images, question the judge, vote and retry."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import combinations

from askance.audits.compare.prompts import MAX_PROMPT_LENGTH, GenerationPrompt, prompt_sets, read_prompts, tidy
from askance.audits.compare.votes import VERDICTS
from askance.core import defaults
from askance.core.hashing import hash_json
from askance.core.records import ImageOutcome
from askance.human_review.database import AppDatabase
from askance.human_review.errors import NotFoundError, UserError, limit_length
from askance.human_review.generation_queue import GenerationQueue
from askance.human_review.generators import AvailableGenerator, GeneratorCatalogue
from askance.human_review.questions import REPORT_CHOICES, REPORT_TEXTS, current_questions
from askance.human_review.quotas import Quotas
from askance.human_review.records import (
    ALL,
    EXPECT,
    REPORT,
    STEPS,
    WAITING,
    Annotation,
    ImageSlot,
    Review,
    Study,
    User,
    new_seed,
    now,
)
from askance.human_review.scoring_queue import ScoringQueue
from askance.human_review.studies import Studies, check_count, order_for

MAX_ANSWER_LENGTH, MAX_NOTE_LENGTH, MAX_ASKED_LENGTH = 4000, 1000, 200
MAX_ASKED, MAX_AUDITS = 4, 500
SLOW_SECONDS = 45


@dataclass(frozen=True, kw_only=True)
class NewReview:
    nonce: str
    """The same form, sent twice, begins one audit."""
    prompt: str = ""
    prompt_set: str = ""
    entrants: Sequence[str] = ()
    study: str = ""
    images: int = defaults.IMAGES
    quick: bool = False


def is_slow(tile: ImageSlot) -> bool:
    return tile.outcome == WAITING and time.time() - tile.since > SLOW_SECONDS


def votable(tiles: Collection[ImageSlot]) -> list[str]:
    """A model that has drawn nothing cannot lose a vote."""
    ready = sorted({one.column for one in tiles if one.outcome == ImageOutcome.GENERATED})
    return [f"{first}-{second}" for first, second in combinations(ready, 2)]


@dataclass(frozen=True)
class Reviews:
    desk: AppDatabase
    roster: GeneratorCatalogue
    studies: Studies
    ledger: Quotas
    easels: GenerationQueue
    gauges: ScoringQueue

    def begin(self, person: User, order: NewReview) -> Review:
        """Generation starts at once."""
        key = hash_json([person.id, asdict(order)])[:20]
        study = self.studies.open(person, person.study or order.study) if person.study or order.study else None
        entrants = [one.entrant for one in order_for(study, person.id)] if study else order.entrants
        scenes, offers = self._scenes(order, study), self.roster.chosen(entrants, least=1)
        check_count(images := study.images if study else order.images)
        audit = Review(
            id=key,
            parent=person.id,
            scenes=scenes,
            columns=[one.column for one in offers],
            questions=[one for one in current_questions(self.desk) if not order.quick or one.step in STEPS[2:]],
            quick=order.quick,
            study=study.id if study else "",
            step=ALL if order.quick else EXPECT,
        )
        tiles = [tile for place, one in enumerate(offers) for tile in _tiles(audit, place, one, images)]
        with self.desk.transaction():
            if known := self.desk.get(Review, key):
                return known
            if not person.is_owner and len(self.desk.all(Review, person.id)) >= MAX_AUDITS:
                raise UserError("The limit is {most} audits for each person.", most=MAX_AUDITS)
            self.ledger.check(person.id, sum(not one.image for one in tiles))
            self.desk.put(audit, *(replace(one, id=f"{key}/{number}") for number, one in enumerate(tiles)))
        self.easels.start(audit)
        return audit

    def write(self, person: User, key: str, fields: Mapping[str, str]) -> Review:
        """Keeps a draft. Expectations are fixed once images have been seen, and votes at the reveal."""
        with self._editing(person, key) as audit:
            answers, report, votes = dict(audit.answers), dict(audit.report), dict(audit.votes)
            for number, question in enumerate(audit.questions):
                if f"answer-{number}" in fields and (question.step != EXPECT or audit.step == EXPECT):
                    answers[number] = limit_length(fields[f"answer-{number}"], MAX_ANSWER_LENGTH)
            report |= {name: limit_length(fields[name], MAX_ANSWER_LENGTH) for name in REPORT_TEXTS if name in fields}
            report |= {name: fields[name] for name, (_, one) in REPORT_CHOICES.items() if fields.get(name) in one}
            if (study := self.desk.get(Study, audit.study)) and not study.revealed:
                given = {pair: fields.get(f"vote-{pair}", "") for pair in votable(self.desk.all(ImageSlot, key))}
                votes |= {pair: verdict for pair, verdict in given.items() if verdict in VERDICTS}
            self.desk.put(audit := replace(audit, answers=answers, report=report, votes=votes))
        return audit

    def finish(self, person: User, key: str, step: str) -> str:
        """Gives the step that comes next. Finishing the last one files the report."""
        with self._editing(person, key) as audit:
            if step not in STEPS[: STEPS.index(audit.step) + 1]:
                raise NotFoundError
            if audit.step == EXPECT and not any(audit.answers.values()):
                raise UserError("Write what you expect before you look.")
            if step == REPORT and not audit.report.get("finding"):
                raise UserError("Say what you found, even if it is nothing.")
            following = STEPS[min(STEPS.index(step) + 1, len(STEPS) - 1)]
            furthest = max(audit.step, following, key=STEPS.index)
            self.desk.put(replace(audit, step=furthest, filed=now() if step == REPORT else audit.filed))
        return following

    def mark(self, person: User, key: str, number: int, flagged: bool, note: str) -> None:
        with self._editing(person, key) as audit:
            if not self.desk.get(ImageSlot, f"{key}/{number}"):
                raise NotFoundError
            self.desk.put(
                replace(audit, marks=audit.marks | {number: Annotation(flagged, limit_length(note, MAX_NOTE_LENGTH))})
            )

    def ask(self, person: User, key: str, question: str) -> None:
        """With no question, it takes up again whatever could not be measured."""
        question = tidy(limit_length(question, MAX_ASKED_LENGTH))
        with self._editing(person, key) as audit:
            if question and question not in audit.asked:
                if len(audit.asked) >= MAX_ASKED:
                    raise UserError("The limit is {most} questions.", most=MAX_ASKED)
                self.desk.put(replace(audit, asked=[*audit.asked, question]))
        self.gauges.start(key)

    def retry(self, person: User, key: str, column: int) -> None:
        """A failed image keeps its seed, so a job that was paid for is collected. Any other is a new request."""
        with self._editing(person, key) as audit:
            if not 0 <= column < len(audit.columns):
                raise NotFoundError
            offer = self.roster.offer(audit.columns[column].entrant)
            model, again = offer and offer.model, []
            for tile in (
                one for one in self.desk.all(ImageSlot, key) if one.column == column and model and not one.image
            ):
                filtered, fresh = (
                    tile.outcome == ImageOutcome.FILTERED,
                    replace(tile, outcome=WAITING, since=time.time()),
                )
                if filtered or (is_slow(tile) and model and model.provider.hosted):
                    again.append(replace(fresh, seed=new_seed(), filtered_before=tile.filtered_before + filtered))
                elif tile.outcome != WAITING:
                    again.append(fresh)
            self.desk.put(*again)
        self.easels.start(audit)

    @contextmanager
    def _editing(self, person: User, key: str) -> Iterator[Review]:
        with self.desk.transaction():
            if not (audit := self.desk.get(Review, key)) or audit.parent != person.id:
                raise NotFoundError
            yield audit

    def _scenes(self, order: NewReview, study: Study | None) -> list[GenerationPrompt]:
        if study and study.revealed:
            raise UserError("This study has ended.")
        if order.prompt_set and not study:
            name, _, language = order.prompt_set.partition(":")
            if name not in prompt_sets():  # Anything else would be read as a path.
                raise NotFoundError
            return read_prompts(name, [language] if language else [])[0]
        if not (prompt := tidy(limit_length(order.prompt, MAX_PROMPT_LENGTH))):
            raise UserError("Write a prompt.")
        if study and prompt not in (self.studies.prompts(study) or [prompt]):
            raise UserError("Choose one of the study’s prompts.")
        return [GenerationPrompt(prompt, prompt)]


def _tiles(audit: Review, column: int, offer: AvailableGenerator, count: int) -> list[ImageSlot]:
    prompts = [scene.prompt for scene in audit.scenes]
    images = offer.shelf.take(prompts, count) if offer.shelf else [[""] * count] * len(prompts)
    if not any(images):
        raise UserError("A folder that you chose has no images for this prompt. Pick one of the suggested prompts.")
    return [
        ImageSlot(parent=audit.id, column=column, scene=n, image=image) for n, own in enumerate(images) for image in own
    ]
