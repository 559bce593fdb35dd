"""Draws waiting images in the background. Each generator has threads of its own, so a slow one holds up no other."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from askance.audits.compare.images import image_fields, request_payload, result_fields
from askance.core.records import ImageOutcome, ImageRequest, StoredImageResult
from askance.core.text import format_error
from askance.engine.runners.image import generate_images
from askance.human_review.generators import GeneratorCatalogue
from askance.human_review.quotas import OpenRun, Quotas, UserBudget
from askance.human_review.records import CAPPED, WAITING, ImageSlot, Review
from askance.human_review.scoring_queue import ScoringQueue
from askance.models.registry import Model

log = logging.getLogger(__name__)

HOSTED_REVIEWS = 8
"""How many reviews one hosted generator draws for at a time."""
FAILED = ImageOutcome.FAILED.value
Fields = dict[str, Any]


class GenerationQueue:
    """Fills the waiting slots of reviews, and then hands each review to the scoring queue."""

    def __init__(self, generators: GeneratorCatalogue, quotas: Quotas, open_run: OpenRun, queue: ScoringQueue) -> None:
        self._database, self._quotas, self._generators = quotas.database, quotas, generators
        self._open_run, self._scoring, self._lock = open_run, queue, threading.Lock()
        self._pools: dict[str, ThreadPoolExecutor] = {}
        self._taken: set[tuple[str, int]] = set()
        """The id and seed of each slot that a thread is filling."""

    def start(self, review: Review) -> None:
        """Queue each column of the review that has a waiting slot."""
        for column in sorted({slot.column for slot in self._waiting(review)}):
            model = self._generators.model(key := review.columns[column].entrant)
            with self._lock:
                if key not in self._pools:
                    self._pools[key] = ThreadPoolExecutor(HOSTED_REVIEWS if model and model.provider.hosted else 1)
                self._pools[key].submit(self._fill, review, column, model)

    def close(self) -> None:
        """Cancel what every generator has queued, and only then wait for the work in flight."""
        for wait in (False, True):
            for pool in self._pools.values():
                pool.shutdown(wait, cancel_futures=True)

    def _waiting(self, review: Review) -> list[ImageSlot]:
        return [slot for slot in self._database.all(ImageSlot, review.id) if slot.outcome == WAITING]

    def _fill(self, review: Review, column: int, model: Model | None) -> None:
        """Settle the waiting slots of one column that no other thread has taken."""
        with self._lock:
            free = [slot for slot in self._waiting(review) if (slot.id, slot.seed) not in self._taken]
            slots = [slot for slot in free if slot.column == column]
            self._taken |= (taken := {(slot.id, slot.seed) for slot in slots})
        try:
            losses = self._draw(review, slots, model)
        except Exception as error:  # Whatever it was, the auditor must not be left waiting.
            losses = [(slot, {"outcome": FAILED, "reason": format_error(error)}) for slot in slots]
        if reasons := [fields["reason"] for _, fields in losses if fields["outcome"] == FAILED]:
            log.warning("%s failed: %s", review.columns[column].name, min(reasons))
        with self._lock, self._database.transaction():
            self._taken -= taken
            for slot, fields in losses:
                self._settle(slot, fields)
        self._scoring.start(review.id)

    def _draw(self, review: Review, slots: list[ImageSlot], model: Model | None) -> list[tuple[ImageSlot, Fields]]:
        """Store each image as it comes. Gives the slots that got none, each with what became of it."""
        budget, pending = UserBudget(self._quotas, review.parent, drawing=True), {}
        with self._open_run(budget=budget) as run:
            store = run.workspace.images
            for slot in slots:
                if slot.image:  # It is from a folder.
                    self._settle(slot, image_fields(slot.image, store))
                else:
                    pending[ImageRequest("", review.scenes[slot.scene].prompt, slot.seed)] = slot
            if not model:
                return [(slot, {"outcome": FAILED, "reason": "it is not on offer"}) for slot in pending.values()]

            def receive(request: ImageRequest, result: StoredImageResult) -> None:
                sent = request_payload(model, request.text, request.seed)
                self._settle(pending.pop(request), result_fields(result, store) | {"sent": sent})

            results = generate_images(model, list(pending), run, "", receive)
            for request, result in results.items():
                if result.settled and request in pending:  # It was in the workspace already.
                    receive(request, result)
        if run.closing.is_set():  # The next start takes them up.
            return []
        unreached = {"outcome": CAPPED if budget.capped else FAILED, "reason": " ".join(run.stop_reasons)}
        failed = {request: result_fields(result, store) for request, result in results.items() if request in pending}
        return [(slot, failed.get(request, unreached)) for request, slot in pending.items()]

    def _settle(self, slot: ImageSlot, fields: Fields) -> None:
        """Store what became of a slot, unless it has been settled or asked for anew meanwhile."""
        with self._database.transaction():
            stored = self._database.get(ImageSlot, slot.id)
            if stored and stored.outcome == WAITING and stored.seed == slot.seed:
                self._database.put(replace(stored, **{"image": "", **fields}))
