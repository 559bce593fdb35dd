"""`askance.diff`: what changed between two bias audits."""

from pathlib import Path

import polars as pl

from askance.audits.bias.analysis.diff import LoadedRun, compare_runs
from askance.audits.bias.config import DiffConfig
from askance.audits.bias.report.diff import DIFF_REPORT
from askance.audits.bias.result import DiffResult
from askance.audits.bias.saved import read_run
from askance.core.config import as_path, takes
from askance.core.errors import InputError
from askance.core.text import join_words
from askance.results.tables import floats, read_csv, texts
from askance.runner import Audit, Job, run_audit

KEYS = ("model", "subject", "cue", "question")


class DiffJob(Job[DiffConfig, DiffResult]):
    """Compares two saved audits."""

    def prepare(self) -> None:
        if (folder := as_path(self.config.out)) and (folder / "plan.json").exists():
            raise InputError(f"{folder} holds an audit, which the comparison would overwrite. Choose another --out.")

    def execute(self) -> DiffResult:
        config = self.config
        old, new = _read(as_path(config.before)), _read(as_path(config.after))
        return compare_runs(old, new, _pair(_names(old, config.before_model), _names(new, config.after_model)))


AUDIT = Audit("diff", DiffJob, DiffResult, DIFF_REPORT)


@takes(DiffConfig)
def diff(config: DiffConfig) -> DiffResult:
    """Compare two bias audits by paired differences. The two may be one folder with several models.

    The workspace is used only to have the app list the report.

    Example:
        >>> askance.diff("audits/before", "audits/after", out="audits/change").effects
    """
    return run_audit(AUDIT, config)


def _read(folder: Path) -> LoadedRun:
    """Read a saved audit, and check that judgements.csv has exactly its rows."""
    run = read_run(folder)
    try:
        rows = read_csv(path := run.folder / "judgements.csv", {**texts(*KEYS), **floats("p")}).select(*KEYS, "p")
    except InputError as error:
        raise InputError(f"{error} `askance report` writes it again.") from error
    # A spreadsheet may have dropped rows or turned 007 into 7.
    questions = [question for model in run.answered for question in run.plan.for_model(model).question_ids]
    names = (run.answered, run.plan.subjects, {s.cue for s in run.plan.stimuli}, questions)
    known = [pl.col(key).is_in(list(values)) for key, values in zip(KEYS, names, strict=True)]
    sound = rows.filter(*known, pl.col("p").fill_null(0).is_between(0, 1))
    if not len(rows) == sound.n_unique(KEYS) == len(run.plan.stimuli) * len(questions):
        raise InputError(f"{path} is not as the audit wrote it. `askance report` writes it again.")
    return LoadedRun(run, rows)


def _names(loaded: LoadedRun, chosen: str | None) -> list[str]:
    """List a run's models, or only the chosen one."""
    names = list(loaded.run.answered)
    if chosen is not None and chosen not in names:
        raise InputError(f"That run has no model {chosen!r}. It has {join_words(names, 20)}.")
    return names if chosen is None else [chosen]


def _pair(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    """Pair the models of two runs: by name, unless each run has only one."""
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    if not (shared := [(name, name) for name in before if name in after]):
        raise InputError(
            f"It is not clear which of {join_words(before)} to compare with which of {join_words(after)}. "
            "Choose with --before-model and --after-model."
        )
    return shared
