"""Runs coroutines side by side, and performs their operations in batches, from the workspace or by the models."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from askance.audits.persuasion.operations import Ask, CompareRequest, Coroutine, Edit, Embed, Normalise, Operation
from askance.core.protocols import Embedder
from askance.core.records import Identity, ImageOutcome, Prompt
from askance.editing.checks import WITHOUT_A_PICTURE, CheckRequest, EditCheck, EditChecker
from askance.engine.asking import ask
from askance.engine.cache import cached, cached_image
from askance.engine.calls import Call, is_pending
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.files.images import to_png
from askance.models.photo.normalising import NORMALISER_VERSION, normalise
from askance.models.registry import Model
from askance.scorers.pairwise.scorer import Choice, PairwiseScorer

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
SIDE_BY_SIDE = 48
"""Enough to keep a hosted model busy, and few enough that a local one remembers their images."""
NORMALISER: Identity = {"provider": "normaliser", "version": NORMALISER_VERSION}


@dataclass(kw_only=True)
class BatchExecutor:
    """Holds the audit's models, and is the only part of the experiment that calls them."""

    run: Run
    editor: Model
    checker: EditChecker
    judges: Mapping[str, PairwiseScorer]
    writers: Mapping[str, Model]
    embedder: Embedder
    failures: dict[str, str] = field(default_factory=dict)
    """For each model with a call that failed, the last reason. A judge's is in its own log."""
    complete: bool = True

    def drive(
        self, label: str, jobs: Mapping[Key, Coroutine[Value]], work: tuple[Callable[[], int], int] | None = None
    ) -> dict[Key, Value]:
        """Run the jobs, and give the results of those that finished.

        Progress counts the jobs, unless `work` gives another count of what is done, and its total.
        """
        done: dict[Key, Value] = {}
        waiting: dict[Key, Sequence[Operation]] = {}
        count, total = work or (done.__len__, len(jobs))
        ticks, ticked = tracked(range(total), label, self.run.progress and not self.run.halted), 0

        def advance(key: Key, results: Any) -> None:
            try:
                waiting[key] = jobs[key].send(results)
            except StopIteration as end:
                done[key] = end.value

        next(ticks, None)
        unstarted = iter(jobs)
        while (fresh := list(islice(unstarted, SIDE_BY_SIDE - len(waiting)))) or waiting:
            for key in fresh:
                advance(key, None)
            with self.run.quietly():
                results = self.perform(dict.fromkeys(operation for batch in waiting.values() for operation in batch))
            for key in list(waiting):
                batch = waiting.pop(key)
                if all(operation in results for operation in batch):
                    advance(key, [results[operation] for operation in batch])
            ticked += len(list(islice(ticks, max(count() - ticked, 0))))
        del ticks
        self.complete &= len(done) == len(jobs)
        return {key: done[key] for key in jobs if key in done}

    def perform(self, operations: Collection[Operation]) -> dict[Operation, Any]:
        """Perform operations, batched by kind and model. One that failed, or was not reached, is missing."""
        batches: dict[tuple[type, str], list[Any]] = defaultdict(list)
        for operation in operations:
            batches[type(operation), getattr(operation, "model", "")].append(operation)
        handlers: dict[type, Callable[[Any], Mapping[Any, Any]]] = {
            Edit: self._edit,
            CompareRequest: self._compare,
            Ask: self._ask,
            Normalise: self._normalise,
            Embed: self._embed,
        }
        results: dict[Operation, Any] = {}
        for (kind, _), batch in batches.items():
            with self.run.stage():
                results |= handlers[kind](batch)
        return results

    def _edit(self, edits: Sequence[Edit]) -> dict[Edit, EditCheck]:
        stored = generate_images(self.editor, [edit.request for edit in edits], self.run, "Editing")
        checks, to_check = {}, {}
        for edit in edits:
            if not (result := stored.get(edit.request)):
                continue
            if result.outcome is ImageOutcome.GENERATED:
                lax = not edit.checked
                to_check[edit] = CheckRequest(result.image, edit.original, may_be_unchanged=lax, may_be_unlike=lax)
            elif result.outcome is ImageOutcome.FAILED:
                self.failures[self.editor.name] = result.reason
            else:
                checks[edit] = EditCheck(WITHOUT_A_PICTURE[result.outcome], result.reason)
        return checks | self.checker.check(to_check)

    def _compare(self, requests: Sequence[CompareRequest]) -> dict[CompareRequest, Choice]:
        by_query = {(request.pair, request.question): request for request in requests}
        return {by_query[query]: choice for query, choice in self.judges[requests[0].model].choose(by_query).items()}

    def _ask(self, asks: Sequence[Ask]) -> dict[Ask, Any]:
        writer, calls = self.writers[asks[0].model], text_calls(asks)
        source = ask(writer, calls, self.run, 1)
        answers = [source.answers(call, self.run.workspace)[0][0] for call in calls]
        reason = next((answer.text for answer in answers if answer and is_pending(answer)), None)
        if reason and writer.name not in self.judges:
            self.failures[writer.name] = reason
        return {asked: answer for asked, answer in zip(asks, answers, strict=True) if not is_pending(answer)}

    def _normalise(self, requests: Sequence[Normalise]) -> dict[Normalise, str]:
        images = self.run.workspace.images

        def store(image: str) -> str:
            return images.put(to_png(normalise(images.load(image))))

        digests = {r: cached_image(self.run, NORMALISER, r.image, partial(store, r.image)) for r in requests}
        return {request: digest for request, digest in digests.items() if digest}

    def _embed(self, requests: Sequence[Embed]) -> dict[Embed, Any]:
        vectors = {}
        for request in requests:
            embed = None if self.run.halted else partial(self.embedder.embed, request.text)
            if vector := cached(self.run.workspace, self.embedder.identity, request.text, embed):
                vectors[request] = vector
        return vectors


def text_calls(asks: Iterable[Ask]) -> list[Call]:
    """Make the engine's call for each question."""
    return [Call(asked.images, (Prompt(text=asked.text, labels=()),)) for asked in asks]
