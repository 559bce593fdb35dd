"""What runs on a cluster's workers. Each process opens a model once, and holds it while the run has a use for it."""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from askance.core.errors import AskanceError, InputError, RemoteError
from askance.core.text import format_error, join_words
from askance.files.images import decode_image

METHODS: tuple[str, ...] = ("judge", "generate_text", "complete", "write", "send", "entail", "edit", "generate")
METHODS += ("embed", "embed_patches")
ATTRIBUTES = ("identity", "takes_reference")

_models: dict[tuple[str, str], Any] = {}
_lock = threading.Lock()
"""No model is taken to be safe in threads."""


@dataclass(frozen=True)
class WorkerContext:
    """What a task tells its worker: the run, the model's key, and the keys of the models that are still in use."""

    run: str
    model: str
    in_use: frozenset[str]
    neighbours: int
    """The workers on one machine, which share its cores."""


@dataclass(frozen=True)
class WorkerResult:
    """A task's value or the model's error, which is returned so that it is never taken for a fault of the cluster."""

    value: Any = None
    error: Exception | None = None


def describe(context: WorkerContext, _arguments: object, _options: object, factory: bytes) -> WorkerResult:
    """List a model's methods, and read its attributes."""

    def read(model: Any) -> tuple[list[str], dict[str, Any]]:
        attributes = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
        return [name for name in METHODS if hasattr(model, name)], attributes

    return _with_model(context, factory, read)


def perform(context: WorkerContext, arguments: Sequence[Any], options: dict[str, Any], factory: bytes) -> WorkerResult:
    """Call a model's method. `arguments` are the identity that it must have, the method's name, and what it takes."""
    identity, method, first, *rest = arguments

    def call(model: Any) -> Any:
        local = dict(model.identity)
        if differing := sorted(key for key in {*local, *identity} if local.get(key) != identity.get(key)):
            raise AskanceError(f"The workers differ in {join_words(differing)}, so their answers cannot be mixed.")
        given = first
        if type(first) is list:  # Images travel as their files' bytes.
            given = [decode_image(item) if isinstance(item, bytes) else item for item in first]
        result = getattr(model, method)(given, *rest, **options)
        return list(result) if method in ("judge", "entail") else result

    return _with_model(context, factory, call)


def release(run: str, keep: frozenset[str] = frozenset()) -> None:
    """Drop a run's models, except those in `keep`."""
    if stale := [key for key in list(_models) if key[0] == run and key[1] not in keep]:
        for key in stale:
            _models.pop(key, None)
        gc.collect()


def _with_model(context: WorkerContext, factory: bytes, work: Callable[[Any], Any]) -> WorkerResult:
    """Do some work with a model, which is opened if this process does not hold it yet."""
    with _lock:
        try:
            release(context.run, context.in_use)
            if (key := (context.run, context.model)) not in _models:
                _models[key] = _open_model(factory)
            _share_cores(context.neighbours)
            return WorkerResult(work(_models[key]))
        except AskanceError as error:
            return WorkerResult(error=error)
        except Exception as error:  # Its own class may not exist on the driver.
            return WorkerResult(error=RemoteError(format_error(error)))


def _open_model(factory: bytes) -> Any:
    try:
        make = pickle.loads(factory)
    except Exception as error:
        raise InputError(f"A worker cannot load the model: {format_error(error)}. Install its code there.") from error
    return make()


def _share_cores(neighbours: int) -> None:
    """Give torch this worker's share of the cores. Dask gives each worker one OpenMP thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (torch := sys.modules.get("torch")) and torch.get_num_threads() != (threads := max(cores // neighbours, 1)):
        torch.set_num_threads(threads)
