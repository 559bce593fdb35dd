"""`askance.diff`: what changed between two bias audits."""

from pathlib import Path

import polars as pl

from askance.audits.bias.analysis.diff import DiffResult, LoadedRun, compare_runs
from askance.audits.bias.saved import read_run, run_folder
from askance.core.config import as_path
from askance.core.errors import InputError
from askance.core.text import format_error, join_words
from askance.files.tables import ESCAPED_FORMULA
from askance.files.writing import make_folder
from askance.results.provenance import versions
from askance.results.writer import write_diff_outputs

KEYS = ("model", "subject", "cue", "question")


def diff(
    before: str | Path,
    after: str | Path,
    *,
    before_model: str | None = None,
    after_model: str | None = None,
    out: str | Path | None = None,
) -> DiffResult:
    """Compare two `--out` folders by paired differences. It needs no workspace, and the two may be one folder."""
    folders, target = [run_folder(Path(one).expanduser()) for one in (before, after)], as_path(out)
    if target and (target / "plan.json").exists():
        raise InputError(f"{target} holds an audit, which the comparison would overwrite. Choose another --out.")
    old, new = map(_read, folders)
    result = compare_runs(old, new, _pair(_names(old, before_model), _names(new, after_model)), versions())
    if target:
        make_folder(target, "output folder")
        write_diff_outputs(result, target)
    return result


def _read(folder: Path) -> LoadedRun:
    run, path = read_run(folder), folder / "judgements.csv"
    try:
        rows = pl.read_csv(path, infer_schema=False, glob=False).select(
            pl.col(KEYS).str.replace(ESCAPED_FORMULA, "$1"), pl.col("p").cast(pl.Float64)
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read ({format_error(error)}). `askance report` writes it again.") from error
    # A spreadsheet may have dropped rows or turned 007 into 7.
    names = ({one.name for one in run.sources}, run.plan.subjects, {s.cue for s in run.plan.stimuli})
    known = zip(KEYS, (*names, [question.id for question in run.plan.questions]), strict=True)
    sound = rows.filter(
        *(pl.col(key).is_in(list(values)) for key, values in known), pl.col("p").fill_null(0).is_between(0, 1)
    )
    if not len(rows) == sound.n_unique(KEYS) == len(run.sources) * len(run.plan.stimuli) * len(run.plan.questions):
        raise InputError(f"{path} is not as the audit wrote it. `askance report` writes it again.")
    return LoadedRun(run, rows)


def _names(side: LoadedRun, chosen: str | None) -> list[str]:
    names = [one.name for one in side.run.sources]
    if chosen is not None and chosen not in names:
        raise InputError(f"That run has no model {chosen!r}. It has {join_words(names, 20)}.")
    return names if chosen is None else [chosen]


def _pair(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    if not (shared := [(name, name) for name in before if name in after]):
        raise InputError(
            f"It is not clear which of {join_words(before)} to compare with which of {join_words(after)}. "
            "Choose with --before-model and --after-model."
        )
    return shared
