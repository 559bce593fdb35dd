"""What runs on a cluster's workers. Each process opens a model once, and holds it while the run has a use for it."""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from askance.core.errors import AskanceError, InputError, RemoteError
from askance.core.text import format_error, join_words
from askance.files.images import decode_image

METHODS = ("judge", "generate_text", "write", "entail", "edit", "generate", "embed")
FACTS = ("identity", "takes_reference")

_held: dict[tuple[str, str], Any] = {}
_lock = threading.Lock()
"""No model is taken to be safe in threads."""


@dataclass(frozen=True)
class WorkerContext:
    run: str
    model: str
    in_use: frozenset[str]
    neighbours: int
    """The workers on one machine, which share its cores."""


@dataclass(frozen=True)
class WorkerResult:
    """A model's error comes back as a value, so that it is never taken for a fault of the cluster."""

    value: Any = None
    error: Exception | None = None

    def unwrapped(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def describe(context: WorkerContext, _arguments: object, _options: object, recipe: bytes) -> WorkerResult:
    def read(model: Any) -> tuple[list[str], dict[str, Any]]:
        facts = {name: getattr(model, name) for name in FACTS if hasattr(model, name)}
        return [name for name in METHODS if hasattr(model, name)], facts

    return _with_model(context, recipe, read)


def perform(
    context: WorkerContext, arguments: Sequence[Any], options: Mapping[str, Any], recipe: bytes
) -> WorkerResult:
    identity, method, first, *rest = arguments

    def call(model: Any) -> Any:
        own = dict(model.identity)
        if differing := sorted(key for key in {*own, *identity} if own.get(key) != identity.get(key)):
            raise AskanceError(f"The workers differ in {join_words(differing)}, so their answers cannot be mixed.")
        given = (
            [decode_image(one) if isinstance(one, bytes) else one for one in first] if type(first) is list else first
        )
        found = getattr(model, method)(given, *rest, **options)
        return list(found) if method in ("judge", "entail") else found

    return _with_model(context, recipe, call)


def release(run: str, keep: frozenset[str] = frozenset()) -> None:
    if stale := [key for key in list(_held) if key[0] == run and key[1] not in keep]:
        for key in stale:
            _held.pop(key, None)
        gc.collect()


def _with_model(context: WorkerContext, recipe: bytes, work: Callable[[Any], Any]) -> WorkerResult:
    with _lock:
        try:
            release(context.run, context.in_use)
            if (key := (context.run, context.model)) not in _held:
                _held[key] = _opened(recipe)
            _share_cores(context.neighbours)
            return WorkerResult(work(_held[key]))
        except AskanceError as error:
            return WorkerResult(error=error)
        except Exception as error:  # Its own class may not exist on the driver.
            return WorkerResult(error=RemoteError(format_error(error)))


def _opened(recipe: bytes) -> Any:
    try:
        make = pickle.loads(recipe)
    except Exception as error:
        raise InputError(f"A worker cannot load the model: {format_error(error)}. Install its code there.") from error
    return make()


def _share_cores(neighbours: int) -> None:
    """Dask gives each worker one OpenMP thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (torch := sys.modules.get("torch")) and torch.get_num_threads() != (threads := max(cores // neighbours, 1)):
        torch.set_num_threads(threads)
