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
from askance.core.text import described, listed
from askance.inputs.images import decode_image

METHODS = ("judge", "state", "write", "entail", "edit", "generate")
FACTS = ("identity", "takes_reference")

_held: dict[tuple[str, str], Any] = {}
_lock = threading.Lock()
"""No model is taken to be safe in threads."""


@dataclass(frozen=True)
class Tenancy:
    run: str
    model: str
    in_use: frozenset[str]
    neighbours: int
    """The workers on one machine, which share its cores."""


@dataclass(frozen=True)
class Returned:
    """A model's error comes back as a value, so that it is never taken for a fault of the cluster."""

    value: Any = None
    error: Exception | None = None

    def unwrapped(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def describe(tenancy: Tenancy, _arguments: object, _options: object, recipe: bytes) -> Returned:
    def read(model: Any) -> tuple[list[str], dict[str, Any]]:
        facts = {name: getattr(model, name) for name in FACTS if hasattr(model, name)}
        return [name for name in METHODS if hasattr(model, name)], facts

    return _with_model(tenancy, recipe, read)


def perform(tenancy: Tenancy, arguments: Sequence[Any], options: Mapping[str, Any], recipe: bytes) -> Returned:
    identity, method, first, *rest = arguments

    def call(model: Any) -> Any:
        own = dict(model.identity)
        if differing := sorted(key for key in {*own, *identity} if own.get(key) != identity.get(key)):
            raise AskanceError(f"The workers differ in {listed(differing)}, so their answers cannot be mixed.")
        given = (
            [decode_image(one) if isinstance(one, bytes) else one for one in first] if type(first) is list else first
        )
        found = getattr(model, method)(given, *rest, **options)
        return list(found) if method in ("judge", "entail") else found

    return _with_model(tenancy, recipe, call)


def release(run: str, keep: frozenset[str] = frozenset()) -> None:
    if stale := [key for key in list(_held) if key[0] == run and key[1] not in keep]:
        for key in stale:
            _held.pop(key, None)
        gc.collect()


def _with_model(tenancy: Tenancy, recipe: bytes, work: Callable[[Any], Any]) -> Returned:
    with _lock:
        try:
            release(tenancy.run, tenancy.in_use)
            if (key := (tenancy.run, tenancy.model)) not in _held:
                _held[key] = _opened(recipe)
            _share_cores(tenancy.neighbours)
            return Returned(work(_held[key]))
        except AskanceError as error:
            return Returned(error=error)
        except Exception as error:  # Its own class may not exist on the driver.
            return Returned(error=RemoteError(described(error)))


def _opened(recipe: bytes) -> Any:
    try:
        make = pickle.loads(recipe)
    except Exception as error:
        raise InputError(f"A worker cannot load the model: {described(error)}. Install its code there.") from error
    return make()


def _share_cores(neighbours: int) -> None:
    """Dask gives each worker one OpenMP thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (torch := sys.modules.get("torch")) and torch.get_num_threads() != (threads := max(cores // neighbours, 1)):
        torch.set_num_threads(threads)
