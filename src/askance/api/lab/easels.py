"""Fills waiting tiles in the background. Each generator has threads of its own, so a slow one holds up no other."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace

from askance.api.lab.ledger import Ledger, PersonalMeter
from askance.api.lab.records import CAPPED, WAITING, Audit, Tile
from askance.api.lab.roster import Offer, Roster
from askance.audits.compare.drawings import received, whole_input
from askance.core.records import Commission, Delivery, Fate
from askance.core.text import described
from askance.engine.drawing import draw
from askance.engine.meter import Meter
from askance.engine.run import Run
from askance.store.desk import Desk

log = logging.getLogger(__name__)

HOSTED_AUDITS = 8
"""How many audits one hosted generator draws for at a time."""
OpenRun = Callable[[Meter], AbstractContextManager[Run]]


class Easels:
    def __init__(
        self, desk: Desk, roster: Roster, ledger: Ledger, open_run: OpenRun, drawn: Callable[[str], None]
    ) -> None:
        """`drawn` is told of each audit that has new images."""
        self._desk, self._roster, self._ledger, self._open_run, self._drawn = desk, roster, ledger, open_run, drawn
        self._pools: dict[str, ThreadPoolExecutor] = {}
        self._taken: set[tuple[str, int]] = set()
        self._lock = threading.Lock()

    def start(self, audit: Audit) -> None:
        for column in sorted({tile.column for tile in self._desk.all(Tile, audit.id) if tile.outcome == WAITING}):
            offer = self._roster.offer(key := audit.columns[column].entrant)
            with self._lock:
                if key not in self._pools:
                    hosted = offer and offer.model and offer.model.kind == "hosted"
                    self._pools[key] = ThreadPoolExecutor(HOSTED_AUDITS if hosted else 1)
                self._pools[key].submit(self._fill, audit, column, offer)

    def close(self) -> None:
        for wait in (False, True):
            for pool in self._pools.values():
                pool.shutdown(wait, cancel_futures=True)

    def _fill(self, audit: Audit, column: int, offer: Offer | None) -> None:
        with self._lock:
            waiting = [one for one in self._desk.all(Tile, audit.id) if (one.column, one.outcome) == (column, WAITING)]
            tiles = [one for one in waiting if (one.id, one.seed) not in self._taken]
            self._taken |= (taken := {(one.id, one.seed) for one in tiles})
        meter = PersonalMeter(self._ledger, audit.parent, drawing=True)
        try:
            with self._open_run(meter) as run:
                news = self._draw(audit, tiles, offer, run, meter)
        except Exception as error:  # Whatever it was, the auditor must not be left waiting.
            news = {tile.id: {"outcome": Fate.FAILED.value, "reason": described(error)} for tile in tiles}
        if reasons := {one["reason"] for one in news.values() if one["outcome"] == Fate.FAILED}:
            log.warning("%s failed: %s", audit.columns[column].name, min(reasons))
        with self._lock, self._desk.transaction():
            self._taken -= taken
            for tile in (one for one in tiles if one.id in news):
                self._settle(tile, news[tile.id])
        self._drawn(audit.id)

    def _draw(
        self, audit: Audit, tiles: Sequence[Tile], offer: Offer | None, run: Run, meter: PersonalMeter
    ) -> dict[str, dict[str, str]]:
        """Stores each image as it comes. Gives what became of the tiles that got none."""
        images = run.workspace.images
        for tile in (one for one in tiles if one.image):  # It is from a folder.
            self._settle(tile, received(Delivery(Fate.GENERATED, tile.image), images))
        orders = {Commission("", audit.scenes[one.scene].prompt, one.seed): one for one in tiles if not one.image}
        if not (offer and (model := offer.model)):
            return {one.id: {"outcome": Fate.FAILED.value, "reason": "it is not on offer"} for one in orders.values()}

        def hear(order: Commission, delivery: Delivery | None) -> None:
            sent = whole_input(model, order.text, order.seed)
            self._settle(orders.pop(order), {**received(delivery, images), "sent": sent})

        made = draw(model, list(orders), run, "", hear)
        for order in [one for one, delivery in made.items() if delivery.settled and one in orders]:
            hear(order, made[order])
        if run.closing.is_set():  # The next start takes them up.
            return {}
        unreached = {"outcome": CAPPED if meter.capped else Fate.FAILED.value, "reason": " ".join(run.stops)}
        return {tile.id: received(made[one], images) if one in made else unreached for one, tile in orders.items()}

    def _settle(self, tile: Tile, news: dict[str, object] | dict[str, str]) -> None:
        with self._desk.transaction():
            stored = self._desk.get(Tile, tile.id)
            if stored and (stored.outcome, stored.seed) == (WAITING, tile.seed):
                self._desk.put(replace(stored, **{"image": "", **news}))  # type: ignore[arg-type]
