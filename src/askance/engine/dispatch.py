"""Runs jobs against one model, within its rate limits, the run's caps and a bounded number of tries.

A job is a generator. It yields a `Request`, and is sent the result, or thrown the `CallError` of the last try.
Only requests run on other threads: jobs, and so all writes to the workspace, stay on the caller's.
A thread cannot be stopped, so a call that runs out of time is left to itself, and whatever it gives later is ignored.
"""

import heapq
import logging
import math
import queue
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from askance.core import defaults
from askance.core.errors import AskanceError, CallError, CallTimeoutError, FatalProviderError
from askance.core.text import format_error
from askance.engine.budget import CapReachedError, MoneyHeldError, TokenEstimate
from askance.engine.circuit_breaker import ModelDownError
from askance.engine.notices import Waiting, WaitNotices, deferring_interrupts
from askance.engine.rate_limit import AdaptiveConcurrency, backoff
from askance.engine.run import Run
from askance.models.registry import Model

log = logging.getLogger(__name__)

TOLD_TO_STOP = "Askance was told to stop."
WAKE_SECONDS = 0.2
SIGTERM_SECONDS = 3.0
"""How long calls in flight get after SIGTERM. SIGKILL often follows in 10 s, and the outputs must be written first."""


@dataclass(frozen=True)
class Request:
    """One call that a job wants made, after `delay` seconds."""

    send: Callable[[], Any]
    cost: TokenEstimate | None = None
    """None for a request that is not billed, such as a poll."""
    delay: float = 0
    is_poll: bool = False
    """It asks after a job at the service, and gives None while that is running."""
    starts_job: bool = False
    """It is not tried again once the service may have taken it, since that would start a second job."""
    part: Any = None
    """What stands for it in a batch."""


Coroutine = Generator[Request, Any, None]


@dataclass(order=True)
class _Attempt:
    """One try at a request. `held` is the sum that the budget reserves for it."""

    due: float
    job: Coroutine = field(compare=False)
    request: Request = field(compare=False)
    failures: int = field(default=0, compare=False)
    error: CallError | None = field(default=None, compare=False)
    """Why the try before it failed."""
    held: float | None = field(default=None, compare=False)
    thread: threading.Thread | None = field(default=None, compare=False)


def dispatch(model: Model, jobs: Iterable[Coroutine | None], run: Run, free: bool = False) -> None:
    """Run the jobs to their end. If it raises, the calls in flight have been stored, or given up.

    None in place of a job means that the next is not ready. It is asked for again soon, or when a call has finished.
    Work that is `free` goes on after a provider has halted the run, and `--concurrency` is not for it.
    """
    halted = (run.dry or run.interrupted) if free else run.halted
    if halted:
        return
    dispatcher = _Dispatcher(model, iter(jobs), run, None if free else run.concurrency)
    run.asking = model.name, dispatcher.state
    try:
        dispatcher.finish()
    finally:
        run.asking = None


class _Dispatcher:
    """The state of one `dispatch`."""

    def __init__(self, model: Model, jobs: Iterator[Coroutine | None], run: Run, concurrency: int | None) -> None:
        self._model, self._run = model, run
        self._jobs: Iterator[Coroutine | None] | None = jobs
        """None once there are no more to start."""
        hosted, billed = model.provider.hosted, model.provider.billed
        # A user's own object is not assumed to be safe in threads, and a free local model already uses every core.
        usual = defaults.CONCURRENCY if hosted else model.remote_concurrency or 1
        limit = (concurrency or usual) if hosted or billed or model.remote_concurrency else 1
        self._threaded = hosted or limit > 1
        # Code that runs here may rightly be slow, and a second try would run beside the first, on the same object.
        self._timeout = run.settings.timeout if hosted else None
        self._notices = WaitNotices(model.name, self._timeout)
        self._concurrency = AdaptiveConcurrency(model.name, limit, run.skip_slow_start or not billed)
        self._waiting: list[_Attempt] = []
        # Not a SimpleQueue: in Python 3.11 that can wait for ever, if its timeout is nearly over when the wait begins.
        self._finished: queue.Queue[tuple[_Attempt, Any]] = queue.Queue()
        self._in_flight: dict[int, _Attempt] = {}
        """By `id`, in the order sent. The `due` of each is when it was sent."""
        self._give_up_at = math.inf
        self._stop: BaseException | None = None
        self._down: ModelDownError | None = None
        self._cap: CapReachedError | None = None

    def finish(self) -> None:
        """Send requests and collect results until none is left, or until something stops the run."""
        interrupts = deferring_interrupts(self._interrupt) if self._threaded else nullcontext()
        # The local engine is computing, not waiting, and one of its batches may well take minutes.
        computes = self._model.is_local_engine and not self._model.remote_concurrency
        with interrupts, nullcontext() if computes else self._notices.watching(self.state):
            while time.monotonic() < self._give_up_at:
                try:
                    if self._run.closing.is_set():
                        self._stop = self._stop or FatalProviderError(TOLD_TO_STOP)
                        self._give_up_at = min(self._give_up_at, time.monotonic() + self._run.closing_seconds)
                    self._launch()
                    if not self._in_flight and (self._stop or not (self._waiting or self._jobs)):
                        break
                    self._collect()
                except ModelDownError as error:
                    self._down, self._jobs = self._down or error, None
                except AskanceError as error:
                    self._stop = self._stop or error
        if reason := self._stop or self._down or self._cap:
            raise reason

    def _interrupt(self, number: int) -> None:
        self._stop = KeyboardInterrupt()
        if number == signal.SIGTERM:
            self._give_up_at = time.monotonic() + SIGTERM_SECONDS
            log.info("Stopping. The calls in flight have %g s to finish.", SIGTERM_SECONDS)
        else:
            log.info("Storing the calls in flight. Press Ctrl-C again to drop them.")

    def state(self) -> Waiting:
        """Say what is under way. Another thread asks, so it works on copies."""
        sent = list(self._in_flight.copy().values())
        attempts = sent if self._stop else sent + sorted(self._waiting.copy())
        return Waiting(
            started=[attempt.due for attempt in sent],
            next_due=attempts[len(sent)].due if len(attempts) > len(sent) else None,
            paused_until=self._concurrency.paused_until,
            jobs=sum(attempt.request.is_poll for attempt in attempts),
            error=next((attempt.error for attempt in attempts if attempt.error), None),
        )

    def _launch(self) -> None:
        """Send the requests that are due, and start new jobs, while there is room."""
        if self._down:  # Jobs that still run at the service are paid for, so they are collected.
            self._waiting = sorted(attempt for attempt in self._waiting if attempt.request.is_poll)
        while not self._stop and self._concurrency.allows(len(self._in_flight)):
            if self._waiting and self._waiting[0].due <= time.monotonic():
                if not self._send_next():
                    return
            elif not self._jobs or len(self._waiting) >= 2 * self._concurrency.limit - 1:
                return
            else:
                try:
                    job = next(self._jobs)
                except StopIteration:
                    self._jobs = None
                    continue
                if job is None:
                    return
                self._advance(job, None)

    def _send_next(self) -> bool:
        """Send the first waiting request if the budget allows. Give False if calls in flight must finish first."""
        attempt = self._waiting[0]
        if attempt.request.cost and self._run.budget.counts(self._model):
            try:
                attempt.held = self._run.budget.reserve(self._model, attempt.request.cost)
            except MoneyHeldError:
                return False
            except CapReachedError as cap:
                return self._at_cap(cap)
        heapq.heappop(self._waiting).due = time.monotonic()
        self._in_flight[id(attempt)] = attempt
        if self._threaded:
            attempt.thread = threading.Thread(target=self._send, args=(attempt,), daemon=True)
            attempt.thread.start()
        else:
            self._send(attempt)
        return True

    def _at_cap(self, cap: CapReachedError) -> bool:
        """Drop the billed requests, and give True, once no call is in flight.

        Calls in flight may yet cost less than is held for them, and jobs that are paid for are still collected.
        """
        if not self._in_flight:
            self._cap, self._jobs = cap, None
            self._waiting = sorted(attempt for attempt in self._waiting if not attempt.request.cost)
        return not self._in_flight

    def _send(self, attempt: _Attempt) -> None:
        try:
            result = attempt.request.send()
        except (AskanceError, CallError) as error:
            result = error
        except Exception as error:  # Whatever else a model raises is a failed call, and never an answer.
            result = CallError(format_error(error), maybe_billed=True)
        except BaseException as error:
            if not self._threaded:
                raise
            result = AskanceError(f"{self._model.name} ended its thread. {format_error(error)}")
        self._finished.put((attempt, result))

    def _collect(self) -> None:
        """Wait briefly for a call to finish, and settle it with any others that have finished by then."""
        self._time_out_oldest()
        wait = max(self._waiting[0].due if self._waiting else 0, self._concurrency.paused_until) - time.monotonic()
        try:
            attempt, result = self._finished.get(timeout=wait if 0 < wait < WAKE_SECONDS else WAKE_SECONDS)
        except queue.Empty:
            return
        # They share one commit, which comes before any further call is sent. So a crash loses only calls in flight.
        with nullcontext() if self._finished.empty() else self._run.workspace.together():
            self._settle(attempt, result)
            while not self._finished.empty():
                self._settle(*self._finished.get())

    def _settle(self, attempt: _Attempt, result: Any) -> None:
        """Account for a call's cost, and retry it or pass its result on."""
        if not self._in_flight.pop(id(attempt), None):  # Its result or its timeout came first.
            return
        if attempt.thread and not isinstance(result, CallTimeoutError):
            # A thread that is still freeing a model's tensors when Python exits aborts the process.
            attempt.thread.join()
        if attempt.held is not None:
            self._run.budget.account_for(self._model, attempt.held, result)
        if isinstance(result, AskanceError):
            raise result
        if isinstance(result, CallError):
            self._retry(attempt, result)
        else:
            self._concurrency.succeeded()
            if result is not None:
                self._notices.succeeded()
            self._advance(attempt.job, result)

    def _time_out_oldest(self) -> None:
        """Fail the oldest call if it is out of time. The failure queues behind any result that has already come."""
        oldest = next(iter(self._in_flight.values()), None)
        if self._timeout and oldest and time.monotonic() - oldest.due >= self._timeout:
            self._finished.put((oldest, CallTimeoutError(self._timeout)))

    def _retry(self, attempt: _Attempt, error: CallError) -> None:
        now, failures = time.monotonic(), attempt.failures + 1
        self._concurrency.failed(error, attempt.due, now)
        again = error.retry and failures < self._run.tries and not (attempt.request.starts_job and error.maybe_billed)
        self._notices.failed(error, again)
        if again:
            wait = backoff(failures) if error.wait is None else error.wait
            heapq.heappush(self._waiting, _Attempt(now + wait, attempt.job, attempt.request, failures, error))
        else:
            self._advance(attempt.job, error)

    def _advance(self, job: Coroutine, result: object) -> None:
        """Give a job its result or its error, and queue its next request."""
        try:
            request = job.throw(result) if isinstance(result, CallError) else job.send(result)
        except StopIteration:
            return
        except CallError as error:  # A job that catches its model's errors itself does not expect a timeout.
            raise AskanceError(f"{self._model.name} failed ({error}).") from error
        heapq.heappush(self._waiting, _Attempt(time.monotonic() + request.delay, job, request))
