"""The one loop of every runner, and what those that put prompts to a model share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Generic, TypeVar

from askance.core.errors import CallError
from askance.core.progress import Step, tracked
from askance.core.records import Answer, Prompt
from askance.engine.budget import Spending
from askance.engine.calls import AnswerSource, Call
from askance.engine.circuit_breaker import CircuitBreaker, UnreadReplies
from askance.engine.dispatch import Coroutine, dispatch
from askance.engine.run import Run
from askance.engine.runners.together import BATCH, SendAll, together
from askance.engine.spot_check import SpotCheck, StoredCall
from askance.models.registry import Model

Item = TypeVar("Item")


class Runner(ABC, Generic[Item]):
    """Has one model do what the workspace lacks. A subclass says which items are pending, and how one is done."""

    is_free = False
    """Whether its work costs nothing, whoever does it."""
    _send_all: SendAll | None = None
    """Where the model takes batches, what sends one."""

    def __init__(self, model: Model, run: Run) -> None:
        self._model, self._run = model, run
        self._breaker = CircuitBreaker(model.name)

    @abstractmethod
    def pending(self, items: Sequence[Item]) -> list[Item]:
        """List the items with work left. Old failures go last, so they cannot keep a resumed run from the rest."""

    @abstractmethod
    def _jobs(self, todo: Iterable[Item]) -> Iterator[Coroutine | None]:
        """Yield the jobs that request what these items lack, and save it."""

    def _run_pending(self, items: Sequence[Item], label: str, step: Step = Step.OTHER) -> None:
        """Do the items that are pending. With a `label`, progress is shown."""
        if self._send_all:
            jobs = self._batched_jobs(self.pending(items), label, step, self._send_all)
            with closing(jobs):
                dispatch(self._model, jobs, self._run)
            return
        with closing(self._todo(items, label, step)) as todo:
            dispatch(self._model, self._jobs(todo), self._run, self.is_free)

    def _batched_jobs(
        self, todo: Sequence[Item], label: str, step: Step, send_all: SendAll
    ) -> Generator[Coroutine, None, None]:
        """Yield one job for each batch of items. A few items are spread over all of a cluster's workers."""
        size = min(BATCH, -(-len(todo) // (self._model.remote_concurrency or 1))) or 1
        for place, _ in enumerate(tracked(todo, label, bool(label) and self._run.progress, step)):
            if place % size == 0:
                yield together([job for job in self._jobs(self.pending(todo[place : place + size])) if job], send_all)

    def _todo(self, items: Sequence[Item], label: str, step: Step) -> Generator[Item, None, None]:
        for item in tracked(self.pending(items), label, bool(label) and self._run.progress, step):
            if self.pending([item]):  # Another run in this workspace may have got there first.
                yield item

    @contextmanager
    def _attempt(self, image: Hashable, save_failure: Callable[[CallError], None]) -> Iterator[None]:
        """Tell the breaker how a request about an image went. A failed one is saved as such, and the run goes on."""
        try:
            yield
        except CallError as error:
            save_failure(error)
            self._breaker.failed(self._blame(image, error), str(error))
        else:
            self._breaker.succeeded(image)

    def _blame(self, image: Hashable, error: CallError) -> Hashable:
        """Give what a failure is counted against."""
        return image


class AnswerRunner(Runner[Call]):
    """Puts planned prompts to a model, and stores up to `samples` answers to each as they come."""

    def __init__(self, model: Model, run: Run, samples: int = 1) -> None:
        super().__init__(model, run)
        self._collection, self._samples = run.collections.of(model), samples
        self._way = model.identity
        """The model, with how it is asked."""

    @property
    def source(self) -> AnswerSource:
        """Where the answers that count are stored."""
        return AnswerSource(self._model.name, self._collection.identity(self._way), self._samples)

    @abstractmethod
    def run(self, calls: Sequence[Call]) -> None:
        """Make the calls whose answers the workspace lacks, after a check of those that it has."""

    @abstractmethod
    def estimate_cost(self, calls: Sequence[Call]) -> Spending:
        """Estimate what `run` would spend."""

    @abstractmethod
    def _stored_call(self, call: Call) -> StoredCall | None:
        """Give what a spot check could repeat of a call, if an earlier run made it."""

    def pending(self, items: Sequence[Call]) -> list[Call]:
        return list(self.source.pending_calls(items, self._run.workspace))

    def _check_replies(self, calls: Sequence[Call]) -> None:
        check = SpotCheck(self._collection, self._way, self._run)
        check.of_replies(calls, lambda call: self._run.cue_of(call.images), self._stored_call)

    def _ask(self, calls: Sequence[Call]) -> None:
        self._unread = UnreadReplies(self.source, calls, self._run.workspace)
        self._run_pending(calls, f"Asking {self._model.name} about images", Step.ASKING)

    def _answers(self, call: Call) -> dict[Prompt, list[Answer | None]]:
        return dict(zip(call.prompts, self.source.answers(call, self._run.workspace), strict=True))

    def _save(self, call: Call, answers: Mapping[Prompt, Answer]) -> None:
        self._run.workspace.save_answers(self.source.identity, call.images, answers)
        for answer in answers.values():
            self._unread.add(call, answer)
