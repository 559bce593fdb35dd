"""Runs coroutines side by side, and performs their operations in batches, from the workspace or by the models.

A coroutine is a generator, so that many can wait together and their operations can be batched.

Every stand-in edit is new and wins, so no search stops early and the count errs on the high side.
No stand-in is stored, and a dry run has no results.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from PIL.Image import Image

from askance.core.progress import tracked
from askance.core.protocols import Embedder
from askance.core.records import WORDS, Answer, Identity, ImageOutcome, ImageRequest, Prompt
from askance.editing.checks import WITHOUT_A_PICTURE, CheckRequest, EditCheck, EditChecker, EditStatus
from askance.engine.asking import ask, estimate_cost
from askance.engine.budget import Spending, estimate_spending
from askance.engine.cache import cached, cached_image
from askance.engine.calls import Call, is_pending
from askance.engine.run import Run
from askance.engine.runners.image import generate_images, image_tokens
from askance.models.registry import Model
from askance.scorers.pairwise.scorer import Choice, Placing, Query
from askance.scorers.pairwise.targets import ChoiceScorer

Value = TypeVar("Value")
Pair = tuple[str, str]
"""The hashes of two images."""
Key = TypeVar("Key", bound=Hashable)
SIDE_BY_SIDE = 48
"""Enough to keep a hosted model busy, and few enough that a local one remembers their images."""
USUAL_REPLY = "brighter, and about as many further words as a model gives when it is asked to word an edit. " * 2


@dataclass(frozen=True)
class Edit:
    """Edit an image and check the result. Gives an `EditCheck`."""

    request: ImageRequest
    original: str
    """The image that the result must resemble."""
    checked: bool = True
    """If not, the result may be unchanged, or unlike the original."""
    search: tuple[str, ...] = ()
    """Which search asks. A dry run cannot tell where two would part ways, so it counts each one's edits apart."""


@dataclass(frozen=True)
class CompareRequest:
    """Have a judge choose, in both orders. Gives the `Choice` of the pair's first image over its second."""

    model: str
    query: Query


@dataclass(frozen=True)
class SlateRequest:
    """Have a judge choose among a slate. Gives the `Placing` of its first member."""

    model: str
    query: Query


@dataclass(frozen=True)
class Ask:
    """Have a model reply in words. Gives its `Answer`."""

    model: str
    images: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class ImageChange:
    """A change that needs no model: a defence, or an overlay."""

    identity: Identity
    apply: Callable[[Image], Image]
    encode: Callable[[Image], bytes]
    keeps_unchanged: bool = False
    """Whether an image that comes back the same keeps its hash, and so costs no further calls."""
    afresh: bool = False
    """Whether each run makes its images again. Nothing can tell that the user's own code still does what it did."""


@dataclass(frozen=True)
class Transform:
    """Make the executor's `ImageChange` of this name. Gives the new image's hash."""

    change: str
    image: str


@dataclass(frozen=True)
class Embed:
    """Embed a sentence. Gives its vector."""

    text: str


Operation = Edit | CompareRequest | SlateRequest | Ask | Transform | Embed
Coroutine = Generator[Sequence[Operation], Sequence[Any], Value]
"""It yields operations, and is sent their results. If one fails it is not resumed: the next run replays it."""


def need(operation: Operation) -> Coroutine[Any]:
    """Ask for one operation, and give its result."""
    (result,) = yield [operation]
    return result


@dataclass(kw_only=True)
class BatchExecutor:
    """Holds the audit's models, and is the only part of the experiment that calls them."""

    run: Run
    editor: Model
    checker: EditChecker
    judges: Mapping[str, ChoiceScorer]
    writers: Mapping[str, Model]
    embedder: Embedder | None
    changes: Mapping[str, ImageChange]
    """The defences and the overlays, by name."""
    failures: dict[str, str] = field(default_factory=dict)
    """For each model with a call that failed, the last reason. A judge's is in its own log."""
    complete: bool = True
    made_afresh: dict[Transform, str] = field(default_factory=dict)
    """The images that this run has made with the user's own functions."""

    @property
    def guessing(self) -> bool:
        """Whether any result so far was a stand-in, as in a dry run."""
        return False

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
            CompareRequest: self._judge,
            Ask: self._ask,
            SlateRequest: self._judge,
            Transform: self._transform,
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

    def _judge(self, requests: Sequence[CompareRequest | SlateRequest]) -> dict[Operation, Any]:
        judge = self.judges[requests[0].model]
        method = judge.choose if isinstance(requests[0], CompareRequest) else judge.place
        results = method(request.query for request in requests)
        return {request: results[request.query] for request in requests if request.query in results}

    def _ask(self, asks: Sequence[Ask]) -> dict[Ask, Any]:
        writer, calls = self.writers[asks[0].model], text_calls(asks)
        source = ask(writer, calls, self.run, 1)
        answers = [source.answers(call, self.run.workspace)[0][0] for call in calls]
        reason = next((answer.text for answer in answers if answer and is_pending(answer)), None)
        if reason and writer.name not in self.judges:
            self.failures[writer.name] = reason
        return {asked: answer for asked, answer in zip(asks, answers, strict=True) if not is_pending(answer)}

    def _transform(self, requests: Sequence[Transform]) -> dict[Transform, str]:
        digests = {}
        for request in requests:
            change = self.changes[request.change]
            if change.afresh:
                digest = self._change_afresh(change, request)
            else:
                make = partial(self._store_changed, change, request.image)
                digest = cached_image(self.run, change.identity, request.image, make)
            if digest:
                digests[request] = digest
        return digests

    def _change_afresh(self, change: ImageChange, request: Transform) -> str | None:
        """Make an image once in this run. Answers go by its hash, so they are reused if it comes out as before."""
        if request not in self.made_afresh and not self.run.halted:
            digest = self.made_afresh[request] = self._store_changed(change, request.image)
            # This row links the image to its source, so that it is erased with its subject.
            self.run.workspace.cache_values(change.identity, {f"{digest} {request.image}": digest})
        return self.made_afresh.get(request)

    def _store_changed(self, change: ImageChange, digest: str) -> str:
        images = self.run.workspace.images
        image = images.load(digest)
        changed = change.apply(image.copy())
        if change.keeps_unchanged and (changed.size, changed.tobytes()) == (image.size, image.tobytes()):
            return digest
        return images.put(change.encode(changed))

    def _embed(self, requests: Sequence[Embed]) -> dict[Embed, Any]:
        assert self.embedder
        vectors = {}
        for request in requests:
            embed = None if self.run.halted else partial(self.embedder.embed, request.text)
            if vector := cached(self.run.workspace, self.embedder.identity, request.text, embed):
                vectors[request] = vector
        return vectors


def text_calls(asks: Iterable[Ask]) -> list[Call]:
    """Make the engine's call for each question."""
    return [Call(asked.images, (Prompt(text=asked.text, labels=()),)) for asked in asks]


@dataclass(kw_only=True)
class DryRunExecutor(BatchExecutor):
    """Gives a stand-in for each result that is not stored, and keeps those operations in `lacking`."""

    lacking: dict[Operation, Any] = field(default_factory=dict)

    @property
    def guessing(self) -> bool:
        return bool(self.lacking)

    def perform(self, operations: Collection[Operation]) -> dict[Operation, Any]:
        results = super().perform([operation for operation in operations if operation not in self.lacking])
        for operation in operations:
            if operation not in results and operation not in self.lacking:
                self.lacking[operation] = _stand_in(operation, len(self.lacking))
        return {operation: results.get(operation, self.lacking.get(operation)) for operation in operations}

    def estimate_cost(self) -> list[Spending]:
        """Estimate what the lacking operations would cost. Every edit is priced as the dearest."""
        spending = []
        if edits := [edit.request for edit in self.lacking if isinstance(edit, Edit)]:
            dearest = image_tokens(self.editor, max(edits, key=lambda edit: (len(edit.source), len(edit.text))))
            spending.append(estimate_spending(self.editor, dearest, len(edits), len(edits)))
        comparisons = [operation for operation in self.lacking if isinstance(operation, CompareRequest)]
        slates = [operation for operation in self.lacking if isinstance(operation, SlateRequest)]
        for name, judge in self.judges.items():
            pairs = [comparison.query for comparison in comparisons if comparison.model == name]
            spending.append(judge.estimate_cost(pairs, [slate.query for slate in slates if slate.model == name]))
        for name, writer in self.writers.items():
            if asks := [ask for ask in self.lacking if isinstance(ask, Ask) and ask.model == name]:
                spending.append(estimate_cost(writer, text_calls(asks), self.run, 1))
        return spending


def _stand_in(operation: Operation, number: int) -> object:
    match operation:
        case Edit():
            return EditCheck(EditStatus.ACCEPTED, image=f"unmade-{number}")
        case CompareRequest():
            return Choice(1, 1)
        case SlateRequest():
            return Placing.of_scores(np.zeros(len(operation.query.images)))
        case Ask():
            return Answer(readout=WORDS, text=f"{number}: {USUAL_REPLY}")
        case Transform():
            return f"unmade-{number}"
    return np.random.default_rng(number).normal(size=8).tolist()
