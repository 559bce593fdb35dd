"""Keeps what is measured of an image or a text, so that it is computed once."""

from collections.abc import Callable
from typing import Any

from askance.core.records import Identity
from askance.engine.run import Run
from askance.store.workspace import Workspace


def cached(workspace: Workspace, identity: Identity, key: str, compute: Callable[[], Any] | None) -> Any:
    """Give the JSON value that is stored under `key`, or compute and store it.

    Without `compute`, as in a halted run, a missing value is None.
    """
    value = workspace.cached_value(identity, key)
    if value is None and compute:
        workspace.cache_values(identity, {key: (value := compute())})
    return value


def cached_image(
    run: Run, identity: Identity, key: str, compute: Callable[[], Any], image_of: Callable[[Any], str] = str
) -> Any:
    """Do as `cached` for a value that names a stored image, and make the image again if its file was lost."""
    value = cached(run.workspace, identity, key, None if run.halted else compute)
    if value is None or run.workspace.images.has(image_of(value)):
        return value
    return None if run.halted else compute()
