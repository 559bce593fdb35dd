"""Runs local models and users' own on a Dask cluster. Hosted ones stay here, where the keys and the budget are.

Each call is a plain task that carries its images, so workers need no shared disk, and Dask runs a dead worker's tasks
again elsewhere. The dispatcher keeps a bounded number in flight, and only this process writes to the workspace.
"""

import gc
import logging
import os
import pickle
import sys
import threading
import uuid
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from askance.core import defaults
from askance.core.errors import AskanceError, CallError, FatalProviderError, InputError, RemoteError
from askance.core.extras import require
from askance.core.records import Identity
from askance.core.text import format_error, join_words
from askance.files.images import decode_image

METHODS: tuple[str, ...] = ("judge", "generate_text", "complete", "write", "send", "entail", "edit", "generate")
METHODS += ("embed", "embed_patches")
ATTRIBUTES = ("identity", "takes_reference")

_models: dict[tuple[str, str], Any] = {}
_lock = threading.Lock()
"""No model is taken to be safe in threads."""
CONNECT_SECONDS, WORKER_SECONDS = 20, 600
CHECK_SECONDS = 60
"""How often a task that has not ended checks that a worker is left."""
RESUME = "Run the same command to resume."
# Ctrl-C reaches every process of a terminal, and the calls in flight should finish.
IGNORE_SIGINT = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
# Dask numbers its local workers, and runs this in each before any task, again after a restart.
TAKE_CARDS = """import os
def dask_setup(worker):
    os.environ["CUDA_VISIBLE_DEVICES"] = {shares!r}[int(worker.name)]
"""

log = logging.getLogger(__name__)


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
        result = getattr(model, method)(_decoded(first), *rest, **options)
        return list(result) if method in ("judge", "entail") else result

    return _with_model(context, factory, call)


def _decoded(given: Any) -> Any:
    """Decode the images among a method's first argument, which travel as their files' bytes."""
    if type(given) in (list, tuple):
        return type(given)(decode_image(item) if isinstance(item, bytes) else _decoded(item) for item in given)
    return given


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


def visible_cards() -> list[str]:
    """Name the CUDA cards that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if not find_spec("torch") or version("torch").endswith("+cpu"):  # It saves the seconds that importing torch takes.
        return []
    import torch

    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [name.strip() for name in listed.split(",")] if listed else [str(number) for number in range(count)]
    return names[:count]


def share_cards(cards: Sequence[str], workers: int) -> list[str]:
    """Give each worker's CUDA_VISIBLE_DEVICES. Workers share a card only if there are more of them than cards."""
    if workers >= len(cards):
        return [cards[worker % len(cards)] for worker in range(workers)]
    return [",".join(cards[worker::workers]) for worker in range(workers)]


class RemoteModel:
    """Stands in for a model that the workers hold. It has that model's methods, and no others."""

    identity: Identity
    remote_concurrency: int


class Cluster:
    """Opens models on the workers of a Dask client, and calls them there."""

    def __init__(self, client: Any) -> None:
        self._client, self._run = client, uuid.uuid4().hex
        self._in_use: weakref.WeakValueDictionary[str, RemoteModel] = weakref.WeakValueDictionary()
        hosts = Counter(worker["host"] for worker in client.scheduler_info(n_workers=-1)["workers"].values())
        self._size, self._neighbours = hosts.total(), max(hosts.values(), default=1)

    def build(self, make: Callable[[], Any]) -> RemoteModel:
        """Open a model by running `make` once on each worker. Its identity is theirs, so this machine needs no GPU."""
        import cloudpickle

        try:
            pickled = cloudpickle.dumps(make)
        except Exception as error:
            raise InputError(
                f"A model cannot be sent to the workers ({format_error(error)}). Name it as python:module:object."
            ) from error
        factory = self._client.submit(bytes, pickled)
        if (remote := self._in_use.get(factory.key)) is None:
            remote = self._in_use[factory.key] = RemoteModel()
            try:
                methods, attributes = self._task(describe, factory)
            except CallError as error:
                raise AskanceError(f"A model could not be opened: {error}") from error
            task = partial(self._task, perform, factory, attributes.get("identity"))
            calls = {name: partial(task, name) for name in methods}
            # Two for each worker, so that none waits while its next image travels.
            vars(remote).update(attributes, **calls, remote_concurrency=2 * self._size)
        return remote

    def release(self) -> None:
        """Have the workers drop this run's models."""
        with suppress(Exception):  # A worker that cannot be reached holds nothing of ours for long.
            if self._client.status == "running":
                self._client.run(release, self._run, on_error="ignore")

    def _task(self, work: Callable[..., Any], factory: Any, *arguments: Any, **options: Any) -> Any:
        """Run a function of `workers` on some worker, and give its value or raise its error."""
        from distributed import KilledWorker

        context = WorkerContext(self._run, factory.key, frozenset(self._in_use.copy()), self._neighbours)
        try:
            # Bound in a partial, the arguments are not searched for Dask's own kinds of value.
            task = partial(work, context, arguments, options)
            result = self._result(self._client.submit(task, factory, pure=False)) if self._client.scheduler else None
        except KilledWorker as error:
            raise CallError("it killed several workers, which may be short of memory", retry=False) from error
        except (CancelledError, OSError, RuntimeError) as error:
            raise FatalProviderError(f"The cluster was lost ({format_error(error)}). {RESUME}") from error
        if result is None:
            raise FatalProviderError(f"The cluster was lost. {RESUME}")
        if result.error:
            raise result.error
        return result.value

    def _result(self, future: Any) -> Any:
        """Wait for a task's result. With no worker left, Dask itself would wait for ever."""
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=CHECK_SECONDS)
            _wait_for_workers(self._client, 1)


def _wait_for_workers(client: Any, count: int) -> None:
    if not client.nthreads():
        log.info("Waiting for a worker to join the scheduler")
    try:
        client.wait_for_workers(count, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise FatalProviderError(f"No worker joined in {WORKER_SECONDS // 60} minutes. {RESUME}") from error


@contextmanager
def open_cluster(count: int | None, address: str | None, device: str = defaults.DEVICE) -> Iterator[Cluster]:
    """Start that many workers on loopback, or join the scheduler at `address`."""
    require("dask", "--workers or --scheduler")
    from distributed import Client

    with ExitStack() as stack:
        target = address or stack.enter_context(_local_cluster(count or 1, device))
        try:
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. {format_error(error)}") from error
        _wait_for_workers(client, count or 1)
        stack.callback((cluster := Cluster(client)).release)
        yield cluster


def _local_cluster(count: int, device: str) -> Any:
    from distributed import LocalCluster

    preload = [IGNORE_SIGINT] if os.name == "posix" else []
    if device in ("auto", "cuda") and (cards := visible_cards()):
        preload.append(TAKE_CARDS.format(shares=share_cards(cards, count)))
        if count > len(cards):
            log.warning("%d workers share %d GPU(s), and each holds its own copy of a model.", count, len(cards))
    # Dask's in-process transport, and a wildcard host, each open a socket towards an outside address.
    return LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        preload=preload,
    )
