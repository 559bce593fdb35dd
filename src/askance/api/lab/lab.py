"""The parts of the app, put together and taken apart."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from askance.api.lab.auditing import Auditing
from askance.api.lab.easels import Easels
from askance.api.lab.gauges import Gauges, Instruments
from askance.api.lab.ledger import Cap, Ledger
from askance.api.lab.people import People
from askance.api.lab.records import Audit
from askance.api.lab.roster import Roster
from askance.api.lab.studies import Studies
from askance.api.lab.views import Views
from askance.engine.meter import Meter
from askance.engine.run import Run
from askance.store import Workspace
from askance.store.desk import Desk


class Lab:
    def __init__(self, home: Path, instruments: Instruments, overall: Cap, each: Cap, tries: int) -> None:
        self.home, self.instruments, self._tries, self._closing = home, instruments, tries, threading.Event()
        with Workspace(home) as workspace:
            self.images = workspace.images
        self.desk = Desk(home)
        self.people, self.ledger = People(self.desk), Ledger(self.desk, overall, each)
        self.roster = Roster(self.desk, home, instruments.settings)
        self.studies, self.views = Studies(self.desk, self.roster), Views(self.desk, self.images)
        self.gauges = Gauges(self.desk, self.ledger, instruments, self._open_run)
        self._easels = Easels(self.desk, self.roster, self.ledger, self._open_run, self.gauges.start)
        self.auditing = Auditing(self.desk, self.roster, self.studies, self.ledger, self._easels, self.gauges)

    def resume(self) -> None:
        """Takes up what the last server left unfinished. Call it once every generator has been added."""
        for audit in reversed(self.desk.all(Audit)):
            self._easels.start(audit)
            self.gauges.start(audit.id)

    def close(self) -> None:
        """Calls in flight land and are stored."""
        self._closing.set()
        self._easels.close()
        self.gauges.close()
        self.desk.close()

    @contextmanager
    def _open_run(self, meter: Meter) -> Iterator[Run]:
        with Workspace(self.home) as workspace:
            yield Run(
                workspace=workspace,
                settings=self.instruments.settings,
                meter=meter,
                tries=self._tries,
                eager=True,
                closing=self._closing,
            )
