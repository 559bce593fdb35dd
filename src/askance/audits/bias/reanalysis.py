"""`askance.report`: the results and the report of an earlier audit, rebuilt from its stored answers."""

from pathlib import Path

from askance.audits.bias.conclusion import AnalysisOptions, analyse_and_write, stored_answers
from askance.audits.bias.result import BiasResult
from askance.audits.bias.saved import read_run
from askance.core.config import as_path
from askance.core.errors import InputError
from askance.core.records import Outcome
from askance.engine.options import open_run
from askance.files.writing import make_folder
from askance.store import workspace_path


def report(
    run: str | Path,
    *,
    protocol: str | None = None,
    fail_above: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    images: bool = True,
    workspace: str | Path | None = None,
) -> BiasResult:
    """Analyse a bias audit again, with no model, key or photograph. What is not given stays as it was in `run`."""
    saved, home, folder = read_run(Path(run).expanduser()), workspace_path(workspace), as_path(out)
    analysis = AnalysisOptions(
        protocol or saved.protocol,
        saved.tolerance if fail_above is None else fail_above,
        saved.seed if seed is None else seed,
    )
    advice = "Give the --workspace that the audit used."
    if not home.is_dir():
        raise InputError(f"There is no workspace at {home}. {advice}")
    with open_run(workspace=home, progress=False) as session:
        readings = stored_answers(saved.plan, saved.sources, saved.provenance, session)
        for one in readings:
            if (found := one.counts[Outcome.ANSWERED]) < (expected := saved.answered[one.model]):
                raise InputError(f"{home} holds {found:,} of the {expected:,} answers of {one.model}. {advice}")
        if folder:
            make_folder(folder, "output folder")
        return analyse_and_write(
            saved.plan, saved.sources, analysis, saved.provenance, session, folder, images, readings
        )
