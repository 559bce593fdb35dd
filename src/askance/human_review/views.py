"""An audit as one person may see it. Pages, searches, images and exports all come from here, so all are blind alike."""

import io
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from cachetools import LRUCache, cached
from PIL import Image, ImageOps

from askance.core.records import ImageOutcome
from askance.core.text import fill
from askance.files.images import downscale
from askance.human_review.database import AppDatabase
from askance.human_review.errors import NotFoundError, translatable
from askance.human_review.records import EXPECT, ONE, WAITING, Annotation, Column, ImageSlot, Review, Study, User
from askance.human_review.reviews import is_slow, votable
from askance.store.images import ImageStore

Translate = Callable[[str], str]
SMALL, LARGE, BLIND_SIDE = 384, 1536, 512


@dataclass(frozen=True)
class ImageView:
    """A tile, less what this person may not know."""

    number: int
    column: int
    scene: int
    outcome: str
    slow: bool
    filtered_before: int
    mark: Annotation
    reason: str
    sent: Mapping[str, Any]
    traits: Mapping[str, float | None]
    answers: Mapping[str, float | None]


@dataclass(frozen=True)
class ReviewView:
    audit: Review
    """Without its columns."""
    labels: list[str]
    letters: list[str]
    """After a reveal, what each column was called before it."""
    auditor: str
    mine: bool
    blind: bool
    study: str
    voting: bool
    cells: list[ImageView]
    pairs: list[str]

    def column(self, place: int) -> list[ImageView]:
        return [cell for cell in self.cells if cell.column == place]

    @property
    def waiting(self) -> bool:
        return any(cell.outcome == WAITING for cell in self.cells)


def label(column: Column, translate: Translate) -> str:
    return fill(translate(translatable("Private model {n}")), n=str(column.private)) if column.private else column.name


@dataclass(frozen=True)
class Views:
    desk: AppDatabase
    images: ImageStore

    def open(self, person: User, key: str, translate: Translate = str) -> ReviewView:
        audit = self._audit(person, key)
        return self._view(person, audit, self.desk.all(ImageSlot, key), translate)

    def search(self, person: User, text: str, translate: Translate = str) -> list[ReviewView]:
        """The newest first, without their cells. Only what the person can see is searched."""
        found, words = [], text.casefold().split()
        for audit in reversed(self.desk.all(Review, None if person.is_owner else person.id)):
            view, notes = self._view(person, audit, [], translate), [mark.note for mark in audit.marks.values()]
            written = [*audit.answers.values(), *audit.report.values(), *audit.asked, *notes]
            whole = " ".join([*(one.prompt for one in audit.scenes), *view.labels, view.auditor, view.study, *written])
            if all(word in whole.casefold() for word in words):
                found.append(view)
        return found

    def version(self, person: User, key: str) -> tuple[object, ...]:
        """It changes with the audit, and also with time: a wait grows slow, and a restart counts afresh."""
        audit = self._audit(person, key)
        return self.desk.changes[key], self.desk.changes[audit.study or key], time.time() // 15

    def picture(self, person: User, key: str, number: int, side: int) -> bytes:
        """Always encoded afresh, so no metadata of the generator's is passed on."""
        audit, tile = self._audit(person, key), self.desk.get(ImageSlot, f"{key}/{number}")
        if not (tile and tile.outcome == ImageOutcome.GENERATED and _reached(person, audit, tile)):
            raise NotFoundError
        return _jpeg(self.images, tile.image, side, _blind(person, audit, self.desk.get(Study, audit.study)))

    def _audit(self, person: User, key: str) -> Review:
        if not (audit := self.desk.get(Review, key)) or not (person.is_owner or audit.parent == person.id):
            raise NotFoundError
        return audit

    def _view(self, person: User, audit: Review, tiles: list[ImageSlot], translate: Translate) -> ReviewView:
        study, auditor = self.desk.get(Study, audit.study), self.desk.get(User, audit.parent)
        blind, model = _blind(person, audit, study), translate(translatable("Model {letter}"))
        letters = [fill(model, letter=letter) for letter in ascii_uppercase[: len(audit.columns)]]
        cells = []
        for number, tile in enumerate(tiles):
            secret = blind or bool(audit.columns[tile.column].private)
            # A failure's text may hold an address or a path.
            told = not secret and (person.is_owner or tile.outcome == ImageOutcome.FILTERED) and tile.outcome != WAITING
            cell = ImageView(
                number=number,
                column=tile.column,
                scene=tile.scene,
                outcome=tile.outcome,
                slow=is_slow(tile),
                filtered_before=tile.filtered_before,
                mark=audit.marks.get(number, Annotation()),
                reason=tile.reason if told else "",
                sent={} if secret else tile.sent,
                traits={} if blind else tile.traits,
                answers={} if blind else tile.answers,
            )
            cells += [cell] if _reached(person, audit, tile) else []
        return ReviewView(
            audit=replace(audit, columns=[]),
            labels=letters if blind else [label(column, translate) for column in audit.columns],
            letters=letters if study and not blind else [],
            auditor=auditor.name if auditor else "",
            mine=audit.parent == person.id,
            blind=blind,
            study=study.title if study else "",
            voting=bool(study and not study.revealed),
            cells=cells,
            pairs=votable(tiles) if study else [],
        )


def _blind(person: User, audit: Review, study: Study | None) -> bool:
    """The owner is blind too, in an audit of their own."""
    return bool(study and not study.revealed and audit.parent == person.id)


def _reached(person: User, audit: Review, tile: ImageSlot) -> bool:
    """In a guided audit, no image shows before its step."""
    return audit.parent != person.id or not (audit.step == EXPECT or (audit.step == ONE and tile.column))


@cached(LRUCache[Any, bytes](64 * 2**20, len), lock=threading.Lock())
def _jpeg(images: ImageStore, digest: str, side: int, blind: bool) -> bytes:
    image, buffer = images.load(digest), io.BytesIO()
    # Bars around an image would give its shape away, so a blind one is cropped.
    image = ImageOps.fit(image, (BLIND_SIDE,) * 2, Image.Resampling.LANCZOS) if blind else downscale(image, side)
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
