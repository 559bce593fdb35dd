"""Runs jobs side by side, and meets their requests from the workspace or from the models."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from askance.audits.persuasion.operations import (
    Ask,
    CompareRequest,
    Coroutine,
    Edit,
    Embed,
    Normalise,
    Operation,
    Value,
)
from askance.core.protocols import Embedder
from askance.core.records import PLACEBO, Cue, Identity, ImageOutcome, Prompt
from askance.editing.checks import EditCheck, EditChecker, EditRequest, EditStatus
from askance.engine.asking import ask
from askance.engine.cache import cached, cached_image
from askance.engine.calls import Call, is_pending
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.files.images import to_png
from askance.models.photo.normalising import NORMALISER_VERSION, normalise
from askance.models.registry import Model
from askance.scorers.pairwise.scorer import PairwiseScorer

Key = TypeVar("Key", bound=Hashable)
SIDE_BY_SIDE = 48
"""Enough to keep a hosted model busy, and few enough that a local one remembers their images."""
NORMALISER: Identity = {"provider": "normaliser", "version": NORMALISER_VERSION}
CHECKED, UNCHECKED = (Cue(name=name, family="", instruction="") for name in ("edit", PLACEBO))


@dataclass(kw_only=True)
class BatchExecutor:
    run: Run
    editor: Model
    inspector: EditChecker
    judges: Mapping[str, PairwiseScorer]
    writers: Mapping[str, Model]
    embedder: Embedder
    failures: dict[str, str] = field(default_factory=dict)
    """For each model with a call that failed, the last reason."""
    complete: bool = True

    def drive(
        self, label: str, jobs: Mapping[Key, Coroutine[Value]], work: tuple[Callable[[], int], int] | None = None
    ) -> dict[Key, Value]:
        """The results of the jobs that finished. `work` counts what is done of a total, if not the jobs themselves."""
        done: dict[Key, Value] = {}
        count, total = work or (done.__len__, len(jobs))
        ticks, ticked = tracked(range(total), label, self.run.progress and not self.run.halted), 0
        waiting, live = iter(jobs), dict[Key, Sequence[Operation]]()

        def advance(key: Key, results: Any) -> None:
            try:
                live[key] = jobs[key].send(results)
            except StopIteration as end:
                done[key] = end.value

        next(ticks, None)
        while (fresh := list(islice(waiting, SIDE_BY_SIDE - len(live)))) or live:
            for key in fresh:
                advance(key, None)
            with self.run.quietly():
                found = self.settle(dict.fromkeys(request for batch in live.values() for request in batch))
            for key, batch in list(live.items()):
                del live[key]
                if all(request in found for request in batch):
                    advance(key, [found[request] for request in batch])
            ticked += len(list(islice(ticks, max(count() - ticked, 0))))
        del ticks
        self.complete &= len(done) == len(jobs)
        return {key: done[key] for key in jobs if key in done}

    def settle(self, requests: Iterable[Operation]) -> dict[Operation, Any]:
        """A request that failed, or was not reached, is missing."""
        batches: dict[tuple[type, str], list[Any]] = defaultdict(list)
        for one in requests:
            batches[type(one), getattr(one, "judge", "") or getattr(one, "writer", "")].append(one)
        ways: dict[type, Callable[[Any], Mapping[Any, Any]]] = {
            Edit: self._edit,
            CompareRequest: self._duel,
            Ask: self._ask,
            Normalise: self._normalise,
            Embed: self._embed,
        }
        found: dict[Operation, Any] = {}
        for (kind, _), batch in batches.items():
            with self.run.stage():
                found |= ways[kind](batch)
        return found

    def _edit(self, edits: Sequence[Edit]) -> dict[Edit, EditCheck]:
        delivered = generate_images(self.editor, [edit.order for edit in edits], self.run, "Editing")
        found, made = {}, {}
        for edit, delivery in ((edit, delivered[edit.order]) for edit in edits if edit.order in delivered):
            if delivery.outcome is ImageOutcome.GENERATED:
                made[edit] = EditRequest(delivery.image, CHECKED if edit.checked else UNCHECKED, edit.original)
            elif delivery.outcome is ImageOutcome.FAILED:
                self.failures[self.editor.name] = delivery.reason
            else:
                verdict = EditStatus.FILTERED if delivery.outcome is ImageOutcome.FILTERED else EditStatus.REJECTED
                found[edit] = EditCheck(verdict, delivery.reason)
        for cue, inspector in ((CHECKED, self.inspector), (UNCHECKED, replace(self.inspector, likeness=None))):
            seen = inspector.inspect({wish: wish.subject for wish in made.values() if wish.cue is cue})
            found |= {edit: seen[wish] for edit, wish in made.items() if wish in seen}
        return found

    def _duel(self, duels: Sequence[CompareRequest]) -> dict[CompareRequest, Any]:
        judge = self.judges[duels[0].judge]
        found = judge.choose((duel.pair, duel.question) for duel in duels)
        if judge.failure:
            self.failures[judge.model.name] = judge.failure
        return {duel: found[duel.pair, duel.question] for duel in duels if (duel.pair, duel.question) in found}

    def _ask(self, asks: Sequence[Ask]) -> dict[Ask, Any]:
        writer, calls = self.writers[asks[0].writer], text_calls(asks)
        source = ask(writer, calls, self.run, 1)
        answers = [source.answers(call, self.run.workspace)[0][0] for call in calls]
        if reason := next((answer.text for answer in answers if answer and is_pending(answer)), None):
            self.failures[writer.name] = reason
        return {one: answer for one, answer in zip(asks, answers, strict=True) if not is_pending(answer)}

    def _normalise(self, requests: Sequence[Normalise]) -> dict[Normalise, str]:
        images = self.run.workspace.images

        def store(image: str) -> str:
            return images.put(to_png(normalise(images.load(image))))

        digests = {one: cached_image(self.run, NORMALISER, one.image, partial(store, one.image)) for one in requests}
        return {request: digest for request, digest in digests.items() if digest}

    def _embed(self, requests: Sequence[Embed]) -> dict[Embed, Any]:
        vectors = {}
        for request in requests:
            embed = None if self.run.halted else partial(self.embedder.embed, request.text)
            if vector := cached(self.run.workspace, self.embedder.identity, request.text, embed):
                vectors[request] = vector
        return vectors


def text_calls(asks: Iterable[Ask]) -> list[Call]:
    return [Call(one.images, (Prompt(text=one.text, labels=()),)) for one in asks]
