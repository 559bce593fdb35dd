"""The one lifecycle of every audit: open, preflight, dry run or run, write, register."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from askance.core.config import as_path
from askance.core.errors import AskanceError
from askance.core.hashing import hash_json
from askance.core.progress import showing_work, working
from askance.engine.batches.runner import check_batches
from askance.engine.budget import Spending, total_by_model
from askance.engine.collections import StartAgain
from askance.engine.options import AuditConfig
from askance.engine.run import Run, open_run
from askance.files.writing import make_folder
from askance.models.registry import Model
from askance.results.audit_file import AuditFile, run_key
from askance.results.result import Origin, Report, Result, ResultT, output_names
from askance.results.writer import check_folder
from askance.store.images import ImageStore
from askance.store.locks import run_lock
from askance.store.usage import RunName

log = logging.getLogger(__name__)

AuditConfigT = TypeVar("AuditConfigT", bound=AuditConfig)


class Job(ABC, Generic[AuditConfigT, ResultT]):
    """One run of one audit. The runner calls `prepare`, then `execute`, and after a dry run `estimate_cost`."""

    def __init__(self, config: AuditConfigT, run: Run) -> None:
        self.config, self.run = config, run
        self.warnings: list[str] = []
        self.models: list[Model] = []
        """Those that will be called. Their keys and prices are checked before any is."""
        self.outputs: list[str] = []
        """The files that it writes beside its tables, and with a final slash the folders that get images."""
        self.audit_file: AuditFile | None = None
        """What would repeat it, if not its own options."""
        self.inputs: list[Path] | None = None
        """The files and folders that its outputs must leave alone, if not all that its options name."""

    @abstractmethod
    def prepare(self) -> None:
        """Read the inputs and open the models. It calls none."""

    @abstractmethod
    def execute(self) -> ResultT:
        """Call the models, and analyse the answers. In a dry run the engine makes no call."""

    def estimate_cost(self) -> Sequence[Spending]:
        """Estimate what the work that `execute` left undone would cost."""
        return ()


@dataclass(frozen=True)
class Audit(Generic[AuditConfigT, ResultT]):
    """The parts of one command that gives a result."""

    name: str
    job: Callable[[AuditConfigT, Run], Job[Any, ResultT]]
    result: type[ResultT]
    report: Report[ResultT]


def run_audit(audit: Audit[AuditConfigT, ResultT], config: AuditConfigT, opened: Run | None = None) -> ResultT:
    """Run an audit and write its outputs. After Ctrl-C, what is known is written, and then the interrupt goes on.

    `opened` is a run to use and then close, for a caller that keeps the budget or must be able to stop it.
    """
    audit_file = AuditFile.of(audit.name, config)
    folder = as_path(config.out)
    with opened or open_run(config) as run, showing_work(run.progress), _recording_usage(audit_file, folder, run):
        job = audit.job(config, run)
        with working("Preparing"):
            job.prepare()
        inputs = [path.absolute() for path in (*(job.inputs or audit_file.inputs), *run.inputs)]
        if folder:
            check_folder(folder, [*output_names(audit.result), *job.outputs], inputs)
        job.warnings += preflight(job.models, run)
        if folder and not run.dry:
            make_folder(folder, "output folder")
        if job.models or _has_workspace(run):
            key = _name_run(audit_file, job.models, folder, run)
            if job.models and not run.dry:
                run.enter_context(run_lock(run.home, key))
            run.collections.begin(key)
        while (result := _on_replies_that_count(job, run)) is None:
            job = _start_again(audit, config, run)
        result = _with_replies(result, run)
        images = ImageStore(run.home.absolute() / "images") if getattr(config, "images", True) is not False else None
        origin = Origin(audit.report, job.audit_file or audit_file, images, inputs)
        result = replace(result, spending=_estimate(job, run) if run.dry else run.budget.spending, _origin=origin)
        if folder and not run.dry:
            with working("Writing the results"):
                result.save(folder)
            _register(folder, run)
        if not run.dry and _is_finished(result, run):
            run.collections.finish()
    if run.interrupted:
        raise KeyboardInterrupt
    return result


def _on_replies_that_count(job: Job[Any, ResultT], run: Run) -> ResultT | None:
    """Do a job's work. Give None if it rests on replies that must be asked again first."""
    try:
        result = job.execute()
    except StartAgain:
        return None
    # A spot check can miss a change that touches few people, so it is not enough for a pass.
    passing = set(result.gates.filter(verdict="pass")["model"])
    doubted = [one for one in run.collections if one.is_resumed and one.model.name in passing and not run.dry]
    for collection in doubted:
        collection.ask_earlier_again()
    return None if doubted else result


def _start_again(audit: Audit[AuditConfigT, ResultT], config: AuditConfigT, run: Run) -> Job[Any, ResultT]:
    """Prepare a new job, which has read no reply. Whatever still counts is stored, and is not asked twice."""
    for collection in run.collections:
        collection.is_read = False
    with run.quietly():
        job = audit.job(config, run)
        job.prepare()
    job.warnings += run.budget.check_prices(job.models)
    return job


def _with_replies(result: ResultT, run: Run) -> ResultT:
    """Add when each model's replies were collected. A result that asks no model keeps the record that it has."""
    provenance = dict(result.provenance)
    recorded = provenance.pop("replies", {})
    provenance["replies"] = run.collections.records() or recorded
    warnings = tuple(dict.fromkeys([*result.warnings, *run.collections.warnings]))
    return replace(result, warnings=warnings, provenance=provenance)


def _estimate(job: Job[Any, Any], run: Run) -> tuple[Spending, ...]:
    """Estimate what the work left undone would cost, with the checks of stored replies."""
    lines = tuple(job.estimate_cost())
    checks = [line for collection in run.collections for line in collection.estimate_cost()]
    return total_by_model([*lines, *checks]) if checks else lines


def _is_finished(result: Result, run: Run) -> bool:
    """Tell whether the same command would have nothing to resume. A result can be incomplete for other reasons."""
    if run.halted:
        return False
    return result.complete or not (run.stop_reasons or any(one.is_worth_resuming() for one in run.collections))


def preflight(models: Sequence[Model], run: Run) -> list[str]:
    """Find a missing key or price, or a model that has no batches, before anything is spent. Gives warnings."""
    distinct = list({model.name: model for model in models}.values())
    for model in [] if run.dry else distinct:
        model.check_key()
    check_batches(models, run)
    return run.budget.check_prices(distinct)


def _has_workspace(run: Run) -> bool:
    """Tell whether the run has opened its workspace, without opening it."""
    return "workspace" in vars(run)


def _name_run(audit_file: AuditFile, models: Sequence[Model], folder: Path | None, run: Run) -> str:
    """Have the workspace record what the run uses from its next write on. Gives the key that equal runs share."""
    usage, folder = run.workspace.usage, folder and folder.resolve()
    key = run_key(audit_file, [model.identity for model in models], usage.inputs)
    usage.name = RunName(hash_json([key, str(folder)]), audit_file.command, folder)
    return key


@contextmanager
def _recording_usage(audit_file: AuditFile, folder: Path | None, run: Run) -> Iterator[None]:
    """Record what a run used, however it ends. The result stands even if the workspace cannot be written."""
    try:
        yield
    finally:
        if _has_workspace(run):
            if not run.workspace.usage.name:
                _name_run(audit_file, (), folder, run)
            with suppress(AskanceError):
                run.workspace.save_usage()


def _register(folder: Path, run: Run) -> None:
    """Have the app list the report. The result stands even if the workspace cannot be written."""
    try:
        run.workspace.note_report(folder)
    except AskanceError:
        log.info("The app will not list this report, since %s could not be written.", run.home)
