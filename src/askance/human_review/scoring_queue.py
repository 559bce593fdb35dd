"""Measures images with models, on one thread in the background: style first, then questions, and realism last."""

import itertools
import logging
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from askance.core.errors import AskanceError
from askance.core.protocols import Embedder
from askance.core.records import ImageOutcome
from askance.core.text import format_error
from askance.engine.run import Run
from askance.human_review.database import AppDatabase
from askance.human_review.generation_queue import OpenRun
from askance.human_review.quotas import Quotas, UserBudget
from askance.human_review.records import WAITING, ImageSlot, Review
from askance.models.registry import Model, Settings, open_model
from askance.scorers.realism.calibration import read_calibration
from askance.scorers.realism.scorer import RealismScorer, open_realism_scorer
from askance.scorers.traits import MATCHED_TRAITS, PIXEL_TRAITS, REALISM, TraitScorer, open_matcher
from askance.scorers.yes_no import yes_probabilities

log = logging.getLogger(__name__)

STYLE, ANSWERS = "style", "answers"


@dataclass(frozen=True)
class ScoringModels:
    """The models load when they are first needed, so the app starts at once, and with no network."""

    model: object
    matcher_name: str
    nli: object
    realism: bool
    settings: Settings

    @cached_property
    def matcher(self) -> Embedder | None:
        return open_matcher(self.matcher_name, self.settings)

    @cached_property
    def judge(self) -> Model:
        return open_model(self.model, "judge", self.settings)

    @property
    def traits(self) -> tuple[str, ...]:
        matched = () if self.matcher_name == "none" else MATCHED_TRAITS
        return (*PIXEL_TRAITS, *matched, *([REALISM] if self.realism else []))


class ScoringQueue:
    def __init__(self, desk: AppDatabase, ledger: Quotas, instruments: ScoringModels, open_run: OpenRun) -> None:
        self._desk, self._ledger, self._instruments, self._open_run = desk, ledger, instruments, open_run
        stages = {STYLE: (self._style, MATCHED_TRAITS[0] in instruments.traits), ANSWERS: (self._answers, True)}
        stages[REALISM] = (self._realism, instruments.realism)
        self._stages: dict[str, Callable[[Review, Sequence[ImageSlot], Run], bool]] = {
            name: stage for name, (stage, wanted) in stages.items() if wanted
        }
        self.faults: dict[str, dict[str, str]] = {}
        """For each audit, the stages that stopped, and why."""
        self._meter: RealismScorer | None = None
        self._queue: queue.PriorityQueue[tuple[int, int, str]] = queue.PriorityQueue()
        self._turns = itertools.count()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def start(self, audit: str) -> None:
        self.faults.pop(audit, None)
        for rank in range(len(self._stages)):
            self._queue.put((rank, next(self._turns), audit))

    def close(self) -> None:
        self._queue.put((-1, 0, ""))
        self._thread.join()

    def _work(self) -> None:
        """A turn is one small piece, so that a new audit's style does not wait for an old one's realism."""
        while (turn := self._queue.get())[0] >= 0:
            rank, _, key = turn
            name, stage = list(self._stages.items())[rank]
            try:
                audit, tiles = self._desk.get(Review, key), self._desk.all(ImageSlot, key)
                assert audit
                with self._open_run(UserBudget(self._ledger, audit.parent, drawing=False)) as run:
                    if name not in self.faults.get(key, {}) and stage(audit, tiles, run):
                        self._queue.put((rank, next(self._turns), key))
            except Exception as error:  # The images stay, and the page says that this measure is missing.
                self.faults[key] = self.faults.get(key, {}) | {name: format_error(error)}
                self._desk.changes[key] += 1
                log.warning("Could not measure %s: %s", name, format_error(error))

    def _style(self, audit: Review, tiles: Sequence[ImageSlot], run: Run) -> bool:
        groups = defaultdict(list)
        for tile in tiles:
            groups[tile.column, tile.scene].append(tile)
        for (_, scene), group in groups.items():
            made = _made(group)
            unmeasured = any(MATCHED_TRAITS[0] not in one.traits for one in made)
            if unmeasured and all(one.outcome != WAITING for one in group) and (matcher := self._instruments.matcher):
                found = TraitScorer(matcher, run.workspace).measure(
                    [t.image for t in made], audit.scenes[scene].meaning
                )
                with self._desk.transaction():
                    for tile, traits in zip(made, found, strict=True):
                        self._add(tile, traits=traits)
                return True
        return False

    def _answers(self, audit: Review, tiles: Sequence[ImageSlot], run: Run) -> bool:
        for tile in _made(tiles):
            if lacking := [(tile.image, question) for question in audit.asked if question not in tile.answers]:
                found = yes_probabilities(self._instruments.judge, lacking, run)
                _require(len(found) == len(lacking), run)
                self._add(tile, answers={question: chance for (_, question), chance in found.items()})
                return True
        return False

    def _realism(self, audit: Review, tiles: Sequence[ImageSlot], run: Run) -> bool:
        for tile in (one for one in _made(tiles) if REALISM not in one.traits):
            if self._meter is None:
                models = self._instruments
                self._meter = open_realism_scorer(run, models.judge, models.nli, read_calibration())
            scores = replace(self._meter, run=run).measure([tile.image])
            _require(tile.image in scores, run)
            self._add(tile, traits={REALISM: scores[tile.image]})
            return True
        return False

    def _add(self, tile: ImageSlot, **more: Mapping[str, float | None]) -> None:
        with self._desk.transaction():
            stored = self._desk.get(ImageSlot, tile.id) or tile
            traits, answers = {**stored.traits, **more.get("traits", {})}, {**stored.answers, **more.get("answers", {})}
            self._desk.put(replace(stored, traits=traits, answers=answers))


def _made(tiles: Sequence[ImageSlot]) -> list[ImageSlot]:
    return [one for one in tiles if one.outcome == ImageOutcome.GENERATED]


def _require(done: bool, run: Run) -> None:
    if not done:
        raise AskanceError(" ".join(run.stop_reasons) or "The model's call failed.")
