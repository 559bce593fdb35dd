"""The options that every command which calls a model shares, and the run that they set up."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.limits import check_range
from askance.core.records import SAMPLES
from askance.core.text import join_words
from askance.engine.budget import Budget
from askance.engine.cluster import open_cluster
from askance.engine.run import Run
from askance.models.catalogue import read_catalogue
from askance.models.registry import Model, Role, Settings, open_model
from askance.store import Workspace, workspace_path


class RunOptions(TypedDict, total=False):
    """Each is the flag of the same name."""

    workspace: str | Path | None
    device: str
    dtype: str
    tiles: bool
    readout: str
    samples: int
    max_tokens: int
    concurrency: int | None
    tries: int
    budget: float | None
    max_calls: int | None
    price: str | Sequence[str]
    catalogue: str | Path | None
    workers: int | None
    scheduler: str | None
    dry_run: bool
    progress: bool


@contextmanager
def open_run(
    *,
    workspace: str | Path | None = None,
    device: str = defaults.DEVICE,
    dtype: str = defaults.DTYPE,
    tiles: bool = False,
    readout: str = defaults.READOUT,
    samples: int = defaults.SAMPLES,
    max_tokens: int = defaults.MAX_TOKENS,
    concurrency: int | None = None,
    tries: int = defaults.TRIES,
    budget: float | None = None,
    max_calls: int | None = None,
    price: str | Sequence[str] = (),
    catalogue: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> Iterator[Run]:
    """If Ctrl-C was held back so that results could be written, it is raised when the block ends."""
    if readout not in (defaults.READOUT, SAMPLES):
        raise InputError(f"Unknown readout {readout!r}. The known ones are {defaults.READOUT} and {SAMPLES}.")
    check_range("--samples", samples, 1, 100)
    check_range("--max-tokens", max_tokens, 1, 200_000)
    check_range("--concurrency", concurrency, 1, 512)
    check_range("--tries", tries, 1, 100)
    check_range("--budget", budget, 0, math.inf)
    check_range("--max-calls", max_calls, 0, math.inf)
    check_range("--workers", workers, 1, 256)
    prices = read_catalogue(as_path(catalogue), as_list(price))
    with Workspace(workspace_path(workspace)) as store, open_cluster(workers, scheduler) as cluster:
        run = Run(
            workspace=store,
            settings=Settings(
                device=device, dtype=dtype, tiles=tiles, max_tokens=max_tokens, catalogue=prices, cluster=cluster
            ),
            budget=Budget(budget, max_calls),
            readout=readout,
            samples=samples,
            concurrency=concurrency,
            tries=tries,
            progress=progress,
            dry=dry_run,
            halted=dry_run,
        )
        yield run
    if run.interrupted:
        raise KeyboardInterrupt


def open_models(specs: Sequence[object], role: Role, run: Run) -> list[Model]:
    models = [open_model(spec, role, run.settings) for spec in specs]
    names = [model.name for model in models]
    if not names:
        raise InputError("No model was given.")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(
            f"More than one model is named {join_words(repeated)}. A {role}'s `identity` can set its `name`."
        )
    return models


def preflight(models: Sequence[Model], run: Run) -> list[str]:
    """Finds a missing key or price before anything is spent. Gives warnings."""
    for model in models:
        if model.kind == "hosted" and not run.dry:
            model.backend.endpoint.key()
    return run.budget.check_prices(models)
