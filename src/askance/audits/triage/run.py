"""A triage from top to bottom: the cheap checks, the judge's answers, and setting flagged files aside."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any, cast

import polars as pl

from askance.audits.triage.analysis import Evidence, answer_warnings, image_table, metric_table
from askance.audits.triage.checks import CheckedFile, check_file, find_duplicates, stamp
from askance.audits.triage.config import TriageConfig
from askance.audits.triage.gate import with_gate
from askance.audits.triage.moving import UndoJob, check_target, folder_of, move_file, plan_moves, write_undo_list
from askance.audits.triage.report import REPORT
from askance.audits.triage.result import AUC, TriageResult
from askance.core import defaults
from askance.core.config import as_path, takes
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.progress import tracked
from askance.core.text import join_words, pluralise, sanitise
from askance.datasets.image_lists import ROLES, table_records
from askance.datasets.opening import local_path, open_table
from askance.engine.asking import estimate_cost
from askance.engine.budget import Spending
from askance.files.images import place_in_file
from askance.files.parquet import ParquetReader
from askance.files.paths import suggest_path
from askance.files.writing import make_folder
from askance.gate.ci import CI_FILES
from askance.gate.limits import Limits
from askance.models.registry import open_model
from askance.results.provenance import versions
from askance.runner import Audit, Job, run_audit
from askance.scorers.realism.labels import tidied, with_labels
from askance.scorers.yes_no import COMMON_SENSE_QUESTION, Query, yes_no_calls, yes_probabilities
from askance.store.usage import Kind, SubjectKey

FILES_TIMED, LOCAL_CALLS_TIMED = 24, 2


class TriageJob(Job[TriageConfig, TriageResult]):
    """Checks every file, and asks the judge about each image that shows something."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        path, self._target = local_path(config.folder), as_path(config.move_to or None)
        if path and not os.path.exists(path):  # noqa: PTH110 - this one never raises.
            raise InputError(f"{path} does not exist.{suggest_path(path)}")
        if self._target:
            self._folder = folder_of(config.folder, "--move-to")
            check_target(self._folder, self._target, run.home)
        config.selection.check_roles(ROLES)
        table = open_table(config.folder, config.selection, config.own_folders)
        if self._target and table.kind != "folder":
            advice = "Run without it, and take the flagged rows from images.csv."
            raise InputError(f"--move-to moves loose image files, and {table.source} is read as a data set. {advice}")
        self._source = table.source
        items, self.warnings = table_records(table), list(table.warnings)
        if config.labels:
            items, warnings = with_labels(items, as_path(config.labels))
            self.warnings += warnings
        self._items = tidied(items)
        self._images = {item.id: image for item in self._items if (image := item.path or item.embedded)}
        self._judge = open_model(config.model, "judge", run.settings)
        if self._target and not run.dry:
            make_folder(self._target, "folder for --move-to")
        self.models, self.outputs = [self._judge], ["images.csv", *(CI_FILES if config.fail_above else ())]
        place = [str(path.resolve())] if path else [table.source, list(self._images)]
        run.workspace.usage.inputs.append(hash_json(place))
        self._checked: dict[str, CheckedFile] = {}
        self._asked: set[str] = set()
        self._chances: dict[Query, float | None] = {}
        self._unmoved: list[str] = []

    def execute(self) -> TriageResult:
        config, run, names = self.config, self.run, list(self._images)
        duplicates: dict[str, str] = {}
        with run.stage():
            if run.progress and not (run.dry or run.batch):
                self._say_time(names)
            self._check(names)
            duplicates = find_duplicates(self._checked, run.workspace.images.read)
        self._ask(self._hashes())
        evidence = Evidence(self._items, self._checked, duplicates, config.questions, self._chances, config.threshold)
        images, metrics = image_table(evidence), metric_table(evidence)
        self.warnings += answer_warnings(evidence, images)
        images, undo_list = self._set_aside(images)
        is_unanswered = bool(self._asked) and images["score"].is_null().all()
        result = TriageResult(
            complete=all(map(evidence.is_finished, names)) and not (run.stop_reasons or is_unanswered or self._unmoved),
            warnings=(*run.stop_reasons, *self.warnings),
            auc=next(iter(metrics.filter(measure=AUC)["value"]), None),
            undo_list=undo_list,
            metrics=metrics,
            images=images,
            provenance=self._provenance(),
        )
        return with_gate(result, Limits.of(config))

    def estimate_cost(self) -> list[Spending]:
        return [self._cost(self._hashes())]

    def _check(self, names: Sequence[str]) -> None:
        """Check and store those of the files that have not been."""
        workspace = self.run.workspace
        names = [name for name in names if name not in self._checked]
        names.sort(key=lambda name: place_in_file(self._images[name]))
        with ParquetReader() as reader:
            for name in tracked(names, "Checking files", self.run.progress):
                if self.run.interrupted:
                    return
                self._checked[name] = check_file(self._images[name], workspace.images, reader)
                workspace.usage.note_subjects([SubjectKey(name, Kind.IMAGE, self._checked[name].hash)])

    def _hashes(self) -> list[str]:
        """List the images to be scored among the files checked so far, each once."""
        return list(dict.fromkeys(file.hash for file in self._checked.values() if file.can_be_scored))

    def _queries(self, hashes: Iterable[str]) -> list[Query]:
        return list(product(hashes, [COMMON_SENSE_QUESTION, *self.config.questions]))

    def _cost(self, hashes: Iterable[str]) -> Spending:
        return estimate_cost(self._judge, yes_no_calls(self._queries(hashes)), self.run)

    def _ask(self, hashes: Sequence[str]) -> None:
        """Ask the judge about those of the images that this run has not asked about."""
        if new := [digest for digest in hashes if digest not in self._asked]:
            self._asked.update(new)
            self._chances |= yes_probabilities(self._judge, self._queries(new), self.run)

    def _say_time(self, names: Sequence[str]) -> None:
        """Do the work for a few files, and say from that how long the rest will take.

        They are spread over the folder, so the share of them with stored answers is that of a resumed run.
        """
        sample = names[:: -(-len(names) // FILES_TIMED)]
        at_once = self.run.concurrency or defaults.CONCURRENCY
        count = at_once if self._judge.provider.hosted else self._judge.remote_concurrency or LOCAL_CALLS_TIMED
        with self.run.quietly():
            started = time.monotonic()
            self._check(sample)
            seconds = (time.monotonic() - started) * (len(names) / len(sample) - 1)
            pending = [digest for digest in self._hashes() if self._cost([digest]).calls]
            self._ask(pending[:1])  # It may load the model, so it is not timed.
            timed, started = pending[1 : 1 + count], time.monotonic()
            self._ask(timed)
        if timed:
            images_left = len(pending) * len(names) / len(sample) - 1 - len(timed)
            seconds += (time.monotonic() - started) / len(timed) * images_left
        if not self.run.stop_reasons:
            left = timedelta(seconds=round(seconds))
            print(f"Estimated time for {pluralise(len(names), 'file')}: about {left} remaining", file=sys.stderr)

    def _set_aside(self, images: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
        """Move the flagged files, if that is wanted. Give the table with their new places, and the undo list."""
        names = images.filter(pl.col("problems").list.len() > 0)["file"].to_list()
        if not self._target or not names or self.run.dry:
            return images, None
        if self.run.stop_reasons:
            self.warnings.append("Nothing was moved, since the run stopped early.")
            return images, None
        places, undo_list = {}, None
        with self.run.stage():
            moves = plan_moves((cast(Path, self._images[name]) for name in names), self._folder, self._target)
            undo_list = sanitise(str(write_undo_list(moves, self._target)))
            for name, move in zip(names, moves, strict=True):
                if stamp(move.source) != self._checked[name].stamp:  # A generator may still have been writing it.
                    self._unmoved.append(f"{name} (it has changed since it was checked)")
                    continue
                try:
                    move_file(move.source, move.target)
                    places[name] = sanitise(move.target.as_posix())
                except OSError as error:
                    self._unmoved.append(f"{name} ({error.strerror})")
        if self._unmoved:
            self.warnings.append(f"Not moved: {join_words(self._unmoved)}.")
        moved_to = pl.Series([places.get(name) for name in images["file"]], dtype=pl.String)
        return images.with_columns(moved_to=moved_to), undo_list

    def _provenance(self) -> dict[str, Any]:
        checked = self._checked
        rows = [[item.id, checked[item.id].hash, item.label, item.pair] for item in self._items if item.id in checked]
        return {
            "versions": versions([self._judge.identity]),
            "models": {self._judge.name: dict(self._judge.identity)},
            "folder": sanitise(self._source.replace(os.sep, "/")),
            "prompts": {"common_sense": COMMON_SENSE_QUESTION, "ask": self.config.questions},
            "threshold": self.config.threshold,
            **Limits.of(self.config).provenance,
            "inputs_hash": hash_json(rows),
        }


AUDIT = Audit("triage", TriageJob, TriageResult, REPORT)


@takes(TriageConfig)
def triage(config: TriageConfig) -> TriageResult:
    """Sort a folder so that corrupt, blank, duplicate, blurred and weird images come first.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.triage("generated", ask="Is there a watermark?").images.head(10)
    """
    if config.undo:  # It has no outputs, so the report of the run that moved the files stays.
        return run_audit(replace(AUDIT, job=UndoJob), replace(config, out=None))
    return run_audit(AUDIT, config)
