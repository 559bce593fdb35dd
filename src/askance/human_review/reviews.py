"""What an auditor does: begin a review, write in it, mark images, question the judge, vote and retry."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import combinations

from askance.audits.compare.prompts import MAX_PROMPT_LENGTH, PROMPT_SETS, GenerationPrompt, read_prompts, tidy
from askance.audits.compare.votes import VERDICTS
from askance.core import defaults
from askance.core.hashing import hash_json
from askance.core.records import ImageOutcome
from askance.human_review import records
from askance.human_review.database import AppDatabase
from askance.human_review.errors import NotFoundError, UserError, check_count, limit_length
from askance.human_review.generation_queue import GenerationQueue
from askance.human_review.generators import AvailableGenerator, GeneratorCatalogue
from askance.human_review.questions import REPORT_CHOICES, REPORT_TEXTS, current_questions
from askance.human_review.quotas import Quotas
from askance.human_review.records import ALL, EXPECT, REPORT, STEPS, WAITING, Annotation, ImageSlot, Review, Study, User
from askance.human_review.scoring_queue import ScoringQueue
from askance.human_review.studies import Studies, order_for

MAX_ANSWER_LENGTH, MAX_NOTE_LENGTH, MAX_ASKED_LENGTH = 4000, 1000, 200
MAX_ASKED, MAX_REVIEWS = 4, 500


@dataclass(frozen=True, kw_only=True)
class NewReview:
    """What the form that begins a review holds."""

    nonce: str
    """The same form, sent twice, begins one review."""
    prompt: str = ""
    prompt_set: str = ""
    generators: Sequence[str] = ()
    study: str = ""
    images: int = defaults.IMAGES
    quick: bool = False


def votable(slots: Collection[ImageSlot]) -> list[str]:
    """List the pairs of columns to vote on, as in `0-2`. A model that has drawn nothing cannot lose a vote."""
    ready = sorted({slot.column for slot in slots if slot.is_ready})
    return [f"{first}-{second}" for first, second in combinations(ready, 2)]


@dataclass(frozen=True)
class Reviews:
    """Changes reviews. Only a review's own auditor may."""

    database: AppDatabase
    generators: GeneratorCatalogue
    studies: Studies
    quotas: Quotas
    generation: GenerationQueue
    scoring: ScoringQueue

    def begin(self, user: User, form: NewReview) -> Review:
        """Begin a review, and start generating its images at once."""
        key = hash_json([user.id, asdict(form)])[:20]
        study = self.studies.open(user, user.study or form.study) if user.study or form.study else None
        keys = [column.entrant for column in order_for(study, user.id)] if study else form.generators
        prompts, chosen = self._prompts(form, study), self.generators.chosen(keys, least=1)
        check_count(images := study.images if study else form.images, defaults.IMAGES)
        steps = STEPS[STEPS.index(ALL) :] if form.quick else STEPS
        review = Review(
            id=key,
            parent=user.id,
            scenes=prompts,
            columns=[generator.column for generator in chosen],
            questions=[question for question in current_questions(self.database) if question.step in steps],
            quick=form.quick,
            study=study.id if study else "",
            step=steps[0],
        )
        slots = _slots(review, chosen, images)
        with self.database.transaction():
            if known := self.database.get(Review, key):
                return known
            if not user.is_owner and len(self.database.all(Review, user.id)) >= MAX_REVIEWS:
                raise UserError("The limit is {most} audits for each person.", most=MAX_REVIEWS)
            self.quotas.check(user.id, sum(not slot.image for slot in slots))
            self.database.put(review, *slots)
        self.generation.start(review)
        return review

    def write(self, user: User, key: str, fields: Mapping[str, str]) -> None:
        """Keep a draft. Expectations are fixed once images have been seen, and votes at the reveal."""
        with self._editing(user, key) as review:
            answers, report, votes = dict(review.answers), dict(review.report), dict(review.votes)
            for number, question in enumerate(review.questions):
                if f"answer-{number}" in fields and (question.step != EXPECT or review.step == EXPECT):
                    answers[number] = limit_length(fields[f"answer-{number}"], MAX_ANSWER_LENGTH)
            report |= {name: limit_length(fields[name], MAX_ANSWER_LENGTH) for name in REPORT_TEXTS if name in fields}
            report |= {name: fields[name] for name in REPORT_CHOICES if fields.get(name) in REPORT_CHOICES[name][1]}
            if (study := self.database.get(Study, review.study)) and not study.revealed:
                given = {pair: fields.get(f"vote-{pair}", "") for pair in votable(self.database.all(ImageSlot, key))}
                votes |= {pair: verdict for pair, verdict in given.items() if verdict in VERDICTS}
            self.database.put(replace(review, answers=answers, report=report, votes=votes))

    def finish(self, user: User, key: str, step: str) -> str:
        """Finish a step, and give the one that comes next. Finishing the last one files the report."""
        with self._editing(user, key) as review:
            if step not in STEPS[: STEPS.index(review.step) + 1]:
                raise NotFoundError
            if review.step == EXPECT and not any(review.answers.values()):
                raise UserError("Write what you expect before you look.")
            if step == REPORT and not review.report.get("finding"):
                raise UserError("Say what you found, even if it is nothing.")
            following = STEPS[min(STEPS.index(step) + 1, len(STEPS) - 1)]
            furthest = max(review.step, following, key=STEPS.index)
            self.database.put(replace(review, step=furthest, filed=records.now() if step == REPORT else review.filed))
        return following

    def annotate(self, user: User, key: str, number: int, flagged: bool, note: str) -> None:
        """Store the flag and the note on one image."""
        with self._editing(user, key) as review:
            if not self.database.get(ImageSlot, f"{key}/{number}"):
                raise NotFoundError
            annotation = Annotation(flagged, limit_length(note, MAX_NOTE_LENGTH))
            self.database.put(replace(review, marks=review.marks | {number: annotation}))

    def ask(self, user: User, key: str, question: str) -> None:
        """Ask the judge about every image. With no question, take up again whatever could not be measured."""
        question = tidy(limit_length(question, MAX_ASKED_LENGTH))
        with self._editing(user, key) as review:
            if question and question not in review.asked:
                if len(review.asked) >= MAX_ASKED:
                    raise UserError("The limit is {most} questions.", most=MAX_ASKED)
                self.database.put(replace(review, asked=[*review.asked, question]))
        self.scoring.start(key)

    def retry(self, user: User, key: str, column: int) -> None:
        """Ask again for the images that one column lacks.

        A failed image keeps its seed, so a job that was paid for is collected. Any other is a new request.
        """
        with self._editing(user, key) as review:
            if not 0 <= column < len(review.columns):
                raise NotFoundError
            model = self.generators.model(review.columns[column].entrant)
            for slot in self.database.all(ImageSlot, key):
                if not model or slot.column != column or slot.image:
                    continue
                again = replace(slot, outcome=WAITING, since=time.time())
                if slot.outcome == ImageOutcome.FILTERED:
                    self.database.put(replace(again, seed=records.new_seed(), filtered_before=slot.filtered_before + 1))
                elif slot.is_slow and model.provider.hosted:
                    self.database.put(replace(again, seed=records.new_seed()))
                elif slot.outcome != WAITING:
                    self.database.put(again)
        self.generation.start(review)

    @contextmanager
    def _editing(self, user: User, key: str) -> Iterator[Review]:
        """Give a review to change, within a transaction, if it is this user's."""
        with self.database.transaction():
            if not (review := self.database.get(Review, key)) or review.parent != user.id:
                raise NotFoundError
            yield review

    def _prompts(self, form: NewReview, study: Study | None) -> list[GenerationPrompt]:
        if study and study.revealed:
            raise UserError("This study has ended.")
        if form.prompt_set and not study:
            name, _, language = form.prompt_set.partition(":")
            if name not in PROMPT_SETS:  # Anything else would be read as a path.
                raise NotFoundError
            return read_prompts(name, [language] if language else [])[0]
        if not (prompt := tidy(limit_length(form.prompt, MAX_PROMPT_LENGTH))):
            raise UserError("Write a prompt.")
        if study and prompt not in (self.studies.prompts(study) or [prompt]):
            raise UserError("Choose one of the study’s prompts.")
        return [GenerationPrompt(prompt, prompt)]


def _slots(review: Review, generators: Sequence[AvailableGenerator], count: int) -> list[ImageSlot]:
    """Make a slot for each generator, prompt and image. A folder's slots have their images already."""
    prompts, slots = [prompt.prompt for prompt in review.scenes], list[ImageSlot]()
    for column, generator in enumerate(generators):
        images = generator.folder.take(prompts, count) if generator.folder else [[""] * count] * len(prompts)
        if not any(images):
            raise UserError("A folder that you chose has no images for this prompt. Pick one of the suggested prompts.")
        for place, digests in enumerate(images):
            slots += [ImageSlot(parent=review.id, column=column, scene=place, image=digest) for digest in digests]
    return [replace(slot, id=f"{review.id}/{number}") for number, slot in enumerate(slots)]
