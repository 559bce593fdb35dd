"""The parts of the app, put together and taken apart."""

import threading
from pathlib import Path

from askance.engine.budget import Budget
from askance.engine.run import Run
from askance.human_review.database import AppDatabase
from askance.human_review.generation_queue import GenerationQueue
from askance.human_review.generators import GeneratorCatalogue
from askance.human_review.quotas import Cap, Quotas
from askance.human_review.records import Review
from askance.human_review.reviews import Reviews
from askance.human_review.scoring_queue import ScoringModels, ScoringQueue
from askance.human_review.studies import Studies
from askance.human_review.users import Users
from askance.human_review.views import Views
from askance.store.workspace import Workspace


class ReviewService:
    def __init__(self, home: Path, instruments: ScoringModels, overall: Cap, each: Cap, tries: int) -> None:
        self.home, self.instruments, self._tries, self._closing = home, instruments, tries, threading.Event()
        with Workspace(home) as workspace:
            self.images = workspace.images
        self.desk = AppDatabase(home)
        self.people, self.ledger = Users(self.desk), Quotas(self.desk, overall, each)
        self.roster = GeneratorCatalogue(self.desk, home, instruments.settings)
        self.studies, self.views = Studies(self.desk, self.roster), Views(self.desk, self.images)
        self.gauges = ScoringQueue(self.desk, self.ledger, instruments, self._open_run)
        self._easels = GenerationQueue(self.desk, self.roster, self.ledger, self._open_run, self.gauges.start)
        self.auditing = Reviews(self.desk, self.roster, self.studies, self.ledger, self._easels, self.gauges)

    def resume(self) -> None:
        """Takes up what the last server left unfinished. Call it once every generator has been added."""
        for audit in reversed(self.desk.all(Review)):
            self._easels.start(audit)
            self.gauges.start(audit.id)

    def close(self) -> None:
        """Calls in flight land and are stored."""
        self._closing.set()
        self._easels.close()
        self.gauges.close()
        self.desk.close()

    def _open_run(self, budget: Budget) -> Run:
        settings, closing = self.instruments.settings, self._closing
        return Run(
            home=self.home, settings=settings, budget=budget, tries=self._tries, skip_slow_start=True, closing=closing
        )
