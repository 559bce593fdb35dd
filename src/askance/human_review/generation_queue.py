"""Fills waiting tiles in the background. Each generator has threads of its own, so a slow one holds up no other."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from askance.audits.compare.images import received, request_payload
from askance.core.records import ImageOutcome, ImageRequest, StoredImageResult
from askance.core.text import format_error
from askance.engine.budget import Budget
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.human_review.database import AppDatabase
from askance.human_review.generators import AvailableGenerator, GeneratorCatalogue
from askance.human_review.quotas import Quotas, UserBudget
from askance.human_review.records import CAPPED, WAITING, ImageSlot, Review

log = logging.getLogger(__name__)

HOSTED_AUDITS = 8
"""How many audits one hosted generator draws for at a time."""
OpenRun = Callable[[Budget], Run]


class GenerationQueue:
    def __init__(
        self,
        desk: AppDatabase,
        roster: GeneratorCatalogue,
        ledger: Quotas,
        open_run: OpenRun,
        drawn: Callable[[str], None],
    ) -> None:
        """`drawn` is told of each audit that has new images."""
        self._desk, self._roster, self._ledger, self._open_run, self._drawn = desk, roster, ledger, open_run, drawn
        self._pools: dict[str, ThreadPoolExecutor] = {}
        self._taken: set[tuple[str, int]] = set()
        self._lock = threading.Lock()

    def start(self, audit: Review) -> None:
        for column in sorted({tile.column for tile in self._desk.all(ImageSlot, audit.id) if tile.outcome == WAITING}):
            offer = self._roster.offer(key := audit.columns[column].entrant)
            with self._lock:
                if key not in self._pools:
                    hosted = offer and offer.model and offer.model.provider.hosted
                    self._pools[key] = ThreadPoolExecutor(HOSTED_AUDITS if hosted else 1)
                self._pools[key].submit(self._fill, audit, column, offer)

    def close(self) -> None:
        for wait in (False, True):
            for pool in self._pools.values():
                pool.shutdown(wait, cancel_futures=True)

    def _fill(self, audit: Review, column: int, offer: AvailableGenerator | None) -> None:
        with self._lock:
            waiting = [
                one for one in self._desk.all(ImageSlot, audit.id) if (one.column, one.outcome) == (column, WAITING)
            ]
            tiles = [one for one in waiting if (one.id, one.seed) not in self._taken]
            self._taken |= (taken := {(one.id, one.seed) for one in tiles})
        meter = UserBudget(self._ledger, audit.parent, drawing=True)
        try:
            with self._open_run(meter) as run:
                news = self._draw(audit, tiles, offer, run, meter)
        except Exception as error:  # Whatever it was, the auditor must not be left waiting.
            news = {tile.id: {"outcome": ImageOutcome.FAILED.value, "reason": format_error(error)} for tile in tiles}
        if reasons := {one["reason"] for one in news.values() if one["outcome"] == ImageOutcome.FAILED}:
            log.warning("%s failed: %s", audit.columns[column].name, min(reasons))
        with self._lock, self._desk.transaction():
            self._taken -= taken
            for tile in (one for one in tiles if one.id in news):
                self._settle(tile, news[tile.id])
        self._drawn(audit.id)

    def _draw(
        self, audit: Review, tiles: Sequence[ImageSlot], offer: AvailableGenerator | None, run: Run, meter: UserBudget
    ) -> dict[str, dict[str, str]]:
        """Stores each image as it comes. Gives what became of the tiles that got none."""
        images = run.workspace.images
        for tile in (one for one in tiles if one.image):  # It is from a folder.
            self._settle(tile, received(StoredImageResult(ImageOutcome.GENERATED, tile.image), images))
        orders = {ImageRequest("", audit.scenes[one.scene].prompt, one.seed): one for one in tiles if not one.image}
        if not (offer and (model := offer.model)):
            return {
                one.id: {"outcome": ImageOutcome.FAILED.value, "reason": "it is not on offer"}
                for one in orders.values()
            }

        def hear(order: ImageRequest, delivery: StoredImageResult | None) -> None:
            sent = request_payload(model, order.text, order.seed)
            self._settle(orders.pop(order), {**received(delivery, images), "sent": sent})

        made = generate_images(model, list(orders), run, "", hear)
        for order in [one for one, delivery in made.items() if delivery.settled and one in orders]:
            hear(order, made[order])
        if run.closing.is_set():  # The next start takes them up.
            return {}
        unreached = {
            "outcome": CAPPED if meter.capped else ImageOutcome.FAILED.value,
            "reason": " ".join(run.stop_reasons),
        }
        return {tile.id: received(made[one], images) if one in made else unreached for one, tile in orders.items()}

    def _settle(self, tile: ImageSlot, news: dict[str, object] | dict[str, str]) -> None:
        with self._desk.transaction():
            stored = self._desk.get(ImageSlot, tile.id)
            if stored and (stored.outcome, stored.seed) == (WAITING, tile.seed):
                self._desk.put(replace(stored, **{"image": "", **news}))  # type: ignore[arg-type]
