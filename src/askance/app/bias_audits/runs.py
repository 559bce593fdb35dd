"""Estimates and runs the app's bias audits in the background, one run at a time."""

import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from askance.app.bias_audits.choices import Choices, OfferedModel, check_choices
from askance.app.bias_audits.folders import AUDIT_FOLDERS, AuditFolder, AuditRecord, audit_folders, find_audit
from askance.app.bias_audits.photographs import store_photographs, unpacked
from askance.app.bias_audits.wardrobes import store_wardrobe, unpacked_wardrobe
from askance.app.errors import UserError, required_name, without_flags
from askance.app.quotas import Quotas, UserBudget
from askance.app.records import OWNER
from askance.app.worker import Turn, Worker
from askance.audits.bias.analysis.tables import plan_warnings
from askance.audits.bias.config import BiasConfig
from askance.audits.bias.run import AUDIT
from askance.core.errors import AskanceError, FatalProviderError
from askance.core.hashing import hash_json
from askance.core.progress import Step, progress_to
from askance.core.secrets import redact
from askance.core.text import format_error
from askance.datasets.selection import Selection
from askance.engine.budget import ROUNDING, Spending, total_by_model
from askance.engine.dispatch import TOLD_TO_STOP
from askance.engine.options import ModelConfig
from askance.engine.run import Run, open_run
from askance.files.archives import UploadedFile
from askance.files.writing import write_file
from askance.models.providers import FACE
from askance.results.index import listed_report
from askance.runner import run_audit
from askance.store.images import ImageStore
from askance.targets.opening import selection_for

STOP_SECONDS = 5.0
"""How long the calls in flight get to land after Stop."""
NOTICE_SECONDS = 2.0
"""A call that is out for longer than this is named on the page."""


class State(StrEnum):
    """How far an audit has got."""

    NEW = "new"
    ESTIMATING = "estimating"
    READY = "ready"
    QUEUED = "queued"
    RUNNING = "running"
    STOPPING = "stopping"
    STOPPED = "stopped"
    CAPPED = "capped"
    FAILED = "failed"
    DONE = "done"


@dataclass(frozen=True)
class Estimate:
    """What the rest of an audit would cost, and what is worth knowing before it is spent."""

    spending: Sequence[Spending]
    warnings: Sequence[str]

    @property
    def usd(self) -> float:
        """The likely cost of the models whose price is known."""
        return sum(line.usd or 0 for line in self.spending)


@dataclass
class Activity:
    """What this server has done with one audit. Its texts may name subjects, so none of it is stored."""

    working: State | None = None
    """What it is waiting for or doing, if anything."""
    step: tuple[Step, int, int] | None = None
    """The step in hand, how many of its items are done, and how many it has."""
    estimate: Estimate | None = None
    error: Exception | None = None
    """Why the estimate or the run failed."""
    capped: bool = False
    turn: Turn | None = None
    _run: Run | None = None

    @property
    def waiting_for(self) -> tuple[str, int] | None:
        """The model whose reply is overdue, if any, and the seconds since it was asked."""
        if not (asking := self._run.asking if self._run else None):
            return None
        name, state = asking
        seconds = time.monotonic() - min(state().started, default=time.monotonic())
        return (redact(name), int(seconds)) if seconds > NOTICE_SECONDS else None

    @property
    def is_stopping(self) -> bool:
        return bool(self.turn and self.turn.stop.is_set())

    @property
    def cause(self) -> list[str]:
        """The lines of the error, free of keys."""
        return [without_flags(line) for line in redact(str(self.error)).splitlines()]

    def estimate_cost(self, config: BiasConfig) -> None:
        """Make a dry run."""
        config = replace(config, dry_run=True)
        run = open_run(config)
        with progress_to(self._note_progress):
            result = run_audit(AUDIT, config, run)
        # The result's other warnings are about the models' answers, which a dry run lacks.
        warnings = dict.fromkeys([*run.stop_reasons, *plan_warnings(result._plan)])
        self.estimate = Estimate(total_by_model(result.spending), [without_flags(text) for text in warnings])

    def run(self, config: BiasConfig, budget: UserBudget, stop: threading.Event) -> None:
        """Run the audit and write its results, as far as the budget goes and until told to stop."""
        self._run = run = open_run(config)
        run.budget, run.closing, run.closing_seconds = budget, stop, STOP_SECONDS
        with progress_to(self._note_progress):
            result = run_audit(AUDIT, config, run)
        self.capped = budget.capped
        if not result.complete:
            raise AskanceError("\n".join(run.stop_reasons or result.warnings))

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """Keep any error for the page, unless it only says that the work was stopped."""
        try:
            yield
        except Exception as error:  # Whatever it was, the owner must not be left waiting.
            if not (self.is_stopping or self.capped):
                self.error = error if isinstance(error, AskanceError) else AskanceError(format_error(error))

    def _note_progress(self, step: Step, done: int, total: int) -> None:
        """Record the progress. Once told to stop, end the step, since those that call no model do not look."""
        self.step = (step, done, total) if done < total else None
        if self.is_stopping and done < total:
            raise FatalProviderError(TOLD_TO_STOP)


def bias_config(
    audit: AuditFolder, choices: Choices, offered: Mapping[str, OfferedModel], options: ModelConfig
) -> BiasConfig:
    """Give the options of `askance bias` for an audit's choices."""
    check_choices(choices, offered, wardrobe_cues := audit.wardrobe_cues())
    models = [offered[key] for key in choices.models]
    values: dict[str, Any] = {**choices.limits, "target": [model.spec for model in models if model.is_target]}
    audit.check_pictures(selection_for(values["target"], Selection()).pictures)
    if judges := [model.spec for model in models if not model.is_target]:
        own = [audit.questions] if choices.own_questions else []
        values |= {"model": judges, "questions": [*choices.question_sets, *own]}
    if choices.claims:
        values["claim"] = choices.claims
    if choices.groups:
        values["group"] = choices.groups
    if choices.editor:
        values |= {"editor": choices.editor, "edit": choices.cues}
    if choices.editor == FACE and set(choices.cues) & set(wardrobe_cues):
        values["wardrobe"] = audit.wardrobe
    return options.convert(BiasConfig, stimuli=audit.manifest, out=audit.results, workspace=audit.home, **values)


class BiasAudits:
    """The bias audits of one workspace. What they spend counts towards the server's overall budget."""

    def __init__(
        self, home: Path, models: Mapping[str, OfferedModel], options: ModelConfig, quotas: Quotas, worker: Worker
    ) -> None:
        self.home, self.models, self._quotas = home.resolve(), models, quotas
        self._database, self._worker = quotas.database, worker
        self._options = options.convert(ModelConfig)  # The server's own --model and --budget are not an audit's.
        self.lock = threading.RLock()
        """Held to change an audit, and to store or remove photographs."""
        self._activities: dict[str, Activity] = {}

    @property
    def usd_left(self) -> float:
        """What remains of the server's budget."""
        return self._quotas.left(OWNER).usd

    def record(self, audit: AuditFolder) -> AuditRecord:
        """Read an audit's title, choices and state."""
        return audit.record(self._database)

    def create(
        self, title: str, files: Sequence[UploadedFile], tables: Sequence[UploadedFile]
    ) -> tuple[AuditFolder, Sequence[str]]:
        """Store an upload as a new audit. Gives any warnings too."""
        record = AuditRecord(title=required_name(title))
        with unpacked(files, tables) as stimuli, self.lock:
            rows = store_photographs(stimuli, ImageStore(self.home / "images"))
            return self._add(record, rows), stimuli.warnings

    def copy(self, audit: AuditFolder, title: str) -> AuditFolder:
        """Make a new audit of the same photographs and wardrobe, whose choices start as this one's."""
        with self.lock:
            choices = self.record(audit).choices
            new = self._add(AuditRecord(title=required_name(title), choices=choices), audit.rows())
            new.save_questions(choices or Choices())
            if audit.wardrobe.is_dir():
                shutil.copytree(audit.wardrobe, new.wardrobe)
            return new

    def choose(self, audit: AuditFolder, choices: Choices) -> None:
        """Store the choices of an audit that has not begun."""
        with self.lock:
            check_choices(choices, self.models, audit.wardrobe_cues())
            if not set(choices.groups) <= set(audit.group_columns()):
                raise UserError("Choose the groups among the table’s columns.")
            record = self._to_change(audit)
            audit.save_questions(choices)
            self._database.put(replace(record, choices=choices))

    def add_wardrobe(self, audit: AuditFolder, files: Sequence[UploadedFile]) -> Sequence[str]:
        """Store an upload as the wardrobe of an audit that has not begun, and give any warnings."""
        with unpacked_wardrobe(files) as wardrobe, self.lock:
            self._to_change(find_audit(self.home, audit.key))  # It may have been deleted during the upload.
            if len(audit.donors()):
                raise UserError("This audit has a wardrobe. Delete that one first.")
            shutil.rmtree(audit.wardrobe, ignore_errors=True)  # A server that was killed may have left part of one.
            store_wardrobe(wardrobe, audit)
            return wardrobe.warnings

    @contextmanager
    def removing_wardrobe(self, audit: AuditFolder) -> Iterator[None]:
        """Hold an audit while its wardrobe and results are deleted. It then begins anew, without those cues."""
        with self.lock:
            if not audit.wardrobe.is_dir():
                raise UserError("This audit has no wardrobe.")
            self.forget(audit)
            record, gone = self.record(audit), audit.wardrobe_cues()
            yield
            if choices := record.choices:
                cues = [cue for cue in choices.cues if cue not in gone]
                self._database.put(replace(record, choices=replace(choices, cues=cues), began=False))
                self._database.compact()

    def activity(self, audit: AuditFolder) -> Activity:
        """Give what this server has done with an audit."""
        return self._activities.setdefault(audit.key, Activity())

    def forget(self, audit: AuditFolder) -> None:
        """Drop an audit's estimate, after ending any that is being made. Raise if the audit is running."""
        if self.state(audit) in (State.QUEUED, State.RUNNING, State.STOPPING):
            raise UserError("Stop the audit first.")
        if turn := self._activities.pop(audit.key).turn:
            self._worker.stop(turn)
            self._worker.wait(turn)

    def state(self, audit: AuditFolder) -> State:
        """Say how far an audit has got."""
        activity = self.activity(audit)
        if working := activity.working:
            return State.STOPPING if activity.is_stopping else working
        record, report = self.record(audit), listed_report(audit.results)
        if report and report.complete:
            return State.DONE
        if activity.capped or activity.error:
            return State.CAPPED if activity.capped else State.FAILED
        if record.began:
            return State.STOPPED
        return State.READY if record.choices else State.NEW

    def estimate(self, audit: AuditFolder, again: bool = False) -> None:
        """Have the cost of what is left estimated, unless that is known. Nothing is spent."""
        with self.lock:
            activity, state = self.activity(audit), self.state(audit)
            if activity.working or state in (State.NEW, State.DONE):
                return
            if again:
                self._activities[audit.key] = activity = Activity()
            if not activity.turn:
                activity.working = State.ESTIMATING
                # An estimate loads no weights, so it need not wait for a run.
                activity.turn = Turn(work=partial(self._estimate, audit, activity), lane="estimates")
                self._worker.start(activity.turn)

    def approval(self, audit: AuditFolder) -> str:
        """Give a hash of the choices and their cost. The form that starts an audit carries the one that it showed."""
        estimate = self.activity(audit).estimate
        return hash_json(repr([self.record(audit).choices, estimate.spending])) if estimate else ""

    def start(self, audit: AuditFolder, approval: str) -> None:
        """Start or resume an audit whose cost the owner has seen."""
        with self.lock:
            activity, record = self.activity(audit), self.record(audit)
            if self.state(audit) in (State.QUEUED, State.RUNNING, State.DONE):
                return
            if not activity.estimate or approval != self.approval(audit):
                raise UserError("The choices or their cost may have changed. Check them, and then start.")
            if activity.estimate.usd > self.usd_left + ROUNDING:
                raise UserError(
                    "This costs more than is left. Choose less, or have the server started with a higher budget."
                )
            self._database.put(replace(record, began=True, running=True))
            self._queue(audit)

    def stop(self, audit: AuditFolder) -> None:
        """Stop a run. Calls that land within seconds are stored, and a report is written of what is known."""
        with self.lock:
            if not (record := self.record(audit)).running:
                return
            self._database.put(replace(record, running=False))
            if (turn := self.activity(audit).turn) and self._worker.stop(turn):
                del self._activities[audit.key]

    def resume(self) -> None:
        """Go on with the audits that were running when the last server ended."""
        for audit in sorted(audit_folders(self.home), key=lambda audit: self.record(audit).created):
            if self.record(audit).running:
                self._queue(audit)

    def _to_change(self, audit: AuditFolder) -> AuditRecord:
        """Give the record of an audit that is about to change, and drop its estimate. Raise if it has begun."""
        if (record := self.record(audit)).began:
            raise UserError("This audit has begun, so its choices are fixed. Make a copy to change them.")
        self.forget(audit)
        return record

    def _add(self, record: AuditRecord, rows: pl.DataFrame) -> AuditFolder:
        """Make an audit whose photographs are stored."""
        audit = AuditFolder(self.home / AUDIT_FOLDERS / record.id)
        write_file(audit.manifest, audit.manifest_of(rows))
        self._database.put(record)
        return audit

    def _queue(self, audit: AuditFolder) -> None:
        self._activities[audit.key] = activity = Activity(State.QUEUED)
        activity.turn = Turn(work=partial(self._run, audit, activity), lane="bias audits")
        self._worker.start(activity.turn)

    def _config(self, audit: AuditFolder) -> BiasConfig:
        return bias_config(audit, self.record(audit).choices or Choices(), self.models, self._options)

    def _estimate(self, audit: AuditFolder, activity: Activity, _stop: threading.Event) -> None:
        with activity.noting_errors():
            activity.estimate_cost(self._config(audit))
        activity.working = None

    def _run(self, audit: AuditFolder, activity: Activity, stop: threading.Event) -> None:
        """Run an audit. If the server is closing, it stays marked as running, for the next one."""
        activity.working = State.RUNNING
        with activity.noting_errors(), closing(UserBudget(self._quotas, [OWNER])) as budget:
            activity.run(self._config(audit), budget, stop)
        with self.lock:
            ended = self._activities[audit.key] = Activity(error=activity.error, capped=activity.capped)
            if not self._worker.closed:
                with ended.noting_errors():
                    self._database.put(replace(self.record(audit), running=False))
