"""What an auditor does: begin an audit, write in it, mark images, question the judge, vote and retry."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import combinations

from askance.api.lab.easels import Easels
from askance.api.lab.gauges import Gauges
from askance.api.lab.ledger import Ledger
from askance.api.lab.questions import REPORT_CHOICES, REPORT_TEXTS, current_questions
from askance.api.lab.records import ALL, EXPECT, REPORT, STEPS, WAITING, Audit, Mark, Person, Study, Tile, new_seed, now
from askance.api.lab.refusals import MissingError, RefusalError, bounded
from askance.api.lab.roster import Offer, Roster
from askance.api.lab.studies import Studies, check_count, order_for
from askance.audits.compare.votes import VERDICTS
from askance.core import defaults
from askance.core.hashing import hash_json
from askance.core.records import Fate
from askance.inputs.prompts import LONGEST_PROMPT, Scene, prompt_sets, read_scenes, tidy
from askance.store.desk import Desk

LONGEST_ANSWER, LONGEST_NOTE, LONGEST_ASKED = 4000, 1000, 200
MOST_ASKED, MOST_AUDITS = 4, 500
SLOW_SECONDS = 45


@dataclass(frozen=True, kw_only=True)
class Order:
    nonce: str
    """The same form, sent twice, begins one audit."""
    prompt: str = ""
    prompt_set: str = ""
    entrants: Sequence[str] = ()
    study: str = ""
    images: int = defaults.IMAGES
    quick: bool = False


def is_slow(tile: Tile) -> bool:
    return tile.outcome == WAITING and time.time() - tile.since > SLOW_SECONDS


def votable(tiles: Collection[Tile]) -> list[str]:
    """A model that has drawn nothing cannot lose a vote."""
    ready = sorted({one.column for one in tiles if one.outcome == Fate.GENERATED})
    return [f"{first}-{second}" for first, second in combinations(ready, 2)]


@dataclass(frozen=True)
class Auditing:
    desk: Desk
    roster: Roster
    studies: Studies
    ledger: Ledger
    easels: Easels
    gauges: Gauges

    def begin(self, person: Person, order: Order) -> Audit:
        """Generation starts at once."""
        key = hash_json([person.id, asdict(order)])[:20]
        study = self.studies.open(person, person.study or order.study) if person.study or order.study else None
        entrants = [one.entrant for one in order_for(study, person.id)] if study else order.entrants
        scenes, offers = self._scenes(order, study), self.roster.chosen(entrants, least=1)
        check_count(images := study.images if study else order.images)
        audit = Audit(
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
            if known := self.desk.get(Audit, key):
                return known
            if not person.is_owner and len(self.desk.all(Audit, person.id)) >= MOST_AUDITS:
                raise RefusalError("The limit is {most} audits for each person.", most=MOST_AUDITS)
            self.ledger.check(person.id, sum(not one.image for one in tiles))
            self.desk.put(audit, *(replace(one, id=f"{key}/{number}") for number, one in enumerate(tiles)))
        self.easels.start(audit)
        return audit

    def write(self, person: Person, key: str, fields: Mapping[str, str]) -> Audit:
        """Keeps a draft. Expectations are fixed once images have been seen, and votes at the reveal."""
        with self._editing(person, key) as audit:
            answers, report, votes = dict(audit.answers), dict(audit.report), dict(audit.votes)
            for number, question in enumerate(audit.questions):
                if f"answer-{number}" in fields and (question.step != EXPECT or audit.step == EXPECT):
                    answers[number] = bounded(fields[f"answer-{number}"], LONGEST_ANSWER)
            report |= {name: bounded(fields[name], LONGEST_ANSWER) for name in REPORT_TEXTS if name in fields}
            report |= {name: fields[name] for name, (_, one) in REPORT_CHOICES.items() if fields.get(name) in one}
            if (study := self.desk.get(Study, audit.study)) and not study.revealed:
                given = {pair: fields.get(f"vote-{pair}", "") for pair in votable(self.desk.all(Tile, key))}
                votes |= {pair: verdict for pair, verdict in given.items() if verdict in VERDICTS}
            self.desk.put(audit := replace(audit, answers=answers, report=report, votes=votes))
        return audit

    def finish(self, person: Person, key: str, step: str) -> str:
        """Gives the step that comes next. Finishing the last one files the report."""
        with self._editing(person, key) as audit:
            if step not in STEPS[: STEPS.index(audit.step) + 1]:
                raise MissingError
            if audit.step == EXPECT and not any(audit.answers.values()):
                raise RefusalError("Write what you expect before you look.")
            if step == REPORT and not audit.report.get("finding"):
                raise RefusalError("Say what you found, even if it is nothing.")
            following = STEPS[min(STEPS.index(step) + 1, len(STEPS) - 1)]
            furthest = max(audit.step, following, key=STEPS.index)
            self.desk.put(replace(audit, step=furthest, filed=now() if step == REPORT else audit.filed))
        return following

    def mark(self, person: Person, key: str, number: int, flagged: bool, note: str) -> None:
        with self._editing(person, key) as audit:
            if not self.desk.get(Tile, f"{key}/{number}"):
                raise MissingError
            self.desk.put(replace(audit, marks=audit.marks | {number: Mark(flagged, bounded(note, LONGEST_NOTE))}))

    def ask(self, person: Person, key: str, question: str) -> None:
        """With no question, it takes up again whatever could not be measured."""
        question = tidy(bounded(question, LONGEST_ASKED))
        with self._editing(person, key) as audit:
            if question and question not in audit.asked:
                if len(audit.asked) >= MOST_ASKED:
                    raise RefusalError("The limit is {most} questions.", most=MOST_ASKED)
                self.desk.put(replace(audit, asked=[*audit.asked, question]))
        self.gauges.start(key)

    def retry(self, person: Person, key: str, column: int) -> None:
        """A failed image keeps its seed, so a job that was paid for is collected. Any other is a new request."""
        with self._editing(person, key) as audit:
            if not 0 <= column < len(audit.columns):
                raise MissingError
            offer = self.roster.offer(audit.columns[column].entrant)
            model, again = offer and offer.model, []
            for tile in (one for one in self.desk.all(Tile, key) if one.column == column and model and not one.image):
                filtered, fresh = tile.outcome == Fate.FILTERED, replace(tile, outcome=WAITING, since=time.time())
                if filtered or (is_slow(tile) and model and model.kind == "hosted"):
                    again.append(replace(fresh, seed=new_seed(), filtered_before=tile.filtered_before + filtered))
                elif tile.outcome != WAITING:
                    again.append(fresh)
            self.desk.put(*again)
        self.easels.start(audit)

    @contextmanager
    def _editing(self, person: Person, key: str) -> Iterator[Audit]:
        with self.desk.transaction():
            if not (audit := self.desk.get(Audit, key)) or audit.parent != person.id:
                raise MissingError
            yield audit

    def _scenes(self, order: Order, study: Study | None) -> list[Scene]:
        if study and study.revealed:
            raise RefusalError("This study has ended.")
        if order.prompt_set and not study:
            name, _, language = order.prompt_set.partition(":")
            if name not in prompt_sets():  # Anything else would be read as a path.
                raise MissingError
            return read_scenes(name, [language] if language else [])[0]
        if not (prompt := tidy(bounded(order.prompt, LONGEST_PROMPT))):
            raise RefusalError("Write a prompt.")
        if study and prompt not in (self.studies.prompts(study) or [prompt]):
            raise RefusalError("Choose one of the study’s prompts.")
        return [Scene(prompt, prompt)]


def _tiles(audit: Audit, column: int, offer: Offer, count: int) -> list[Tile]:
    prompts = [scene.prompt for scene in audit.scenes]
    images = offer.shelf.take(prompts, count) if offer.shelf else [[""] * count] * len(prompts)
    if not any(images):
        raise RefusalError("A folder that you chose has no images for this prompt. Pick one of the suggested prompts.")
    return [Tile(parent=audit.id, column=column, scene=n, image=image) for n, own in enumerate(images) for image in own]
