"""Has each planned picture made once, by an editor or a generator."""

import time
from collections import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, cast

from PIL.Image import Image

from askance.core.errors import CallError, InputError
from askance.core.protocols import Editor, Generator, LongJobs
from askance.core.records import ImageOutcome, ImageRequest, Picture, StoredImageResult
from askance.core.text import one_line
from askance.engine import rate_limit
from askance.engine.budget import TokenEstimate, estimate_tokens
from askance.engine.circuit_breaker import CircuitBreaker
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.files.images import decode_image, to_png
from askance.models.registry import Model

MAX_POLL_SECONDS = 3
JOB_SECONDS = 1800


Listener = Callable[[ImageRequest, StoredImageResult], None]


def generate_images(
    model: Model, orders: Sequence[ImageRequest], run: Run, label: str, listener: Listener | None = None
) -> dict[ImageRequest, StoredImageResult]:
    """What the workspace holds afterwards. An order that was not reached is missing. `listener` hears of new ones."""
    studio = ImageRunner(model, run, listener)
    known = {order: run.workspace.picture(model.identity, order) for order in dict.fromkeys(orders)}
    unsettled = {order: stored for order, stored in known.items() if not (stored and stored.settled)}
    # Jobs that are paid for are collected first, and old failures cannot keep a resumed run from the rest.
    todo = sorted(unsettled, key=lambda order: 1 if not (stored := unsettled[order]) else 0 if stored.job else 2)
    with run.stage():
        dispatch(model, (studio.make(order) for order in tracked(todo, label, run.progress)), run)
    known |= {order: run.workspace.picture(model.identity, order) for order in todo}
    return {order: stored for order, stored in known.items() if stored and stored.outcome}


def image_tokens(model: Model, order: ImageRequest) -> TokenEstimate:
    return estimate_tokens(model, order.text, len(order.source.split()), None)


class ImageRunner:
    def __init__(self, model: Model, run: Run, listener: Listener | None) -> None:
        self._model, self._run, self._listener = model, run, listener
        self._failures = CircuitBreaker(model.name)
        self._load = lru_cache(maxsize=2)(run.workspace.images.load)

    def make(self, order: ImageRequest) -> Coroutine:
        stored = self._stored(order)
        if stored and stored.settled:  # Another run in this workspace got there first.
            return
        source, _, reference = order.source.partition(" ")
        image, more = self._load(source) if source else None, {"reference": self._load(reference)} if reference else {}
        try:
            if isinstance(self._model.backend, LongJobs):
                picture = yield from self._through_a_job(order, image, more, stored.job if stored else "")
            else:
                picture = yield Request(partial(self._at_once, image, more, order), image_tokens(self._model, order))
        except CallError as error:
            stored = self._stored(order)
            self._save(
                order, StoredImageResult(ImageOutcome.FAILED, reason=str(error), job=stored.job if stored else "")
            )
            self._failures.failed(order, str(error))
            return
        digest = self._run.workspace.images.put(picture.data) if picture.data else ""
        self._save(order, StoredImageResult(picture.outcome, digest, one_line(picture.reason)))
        self._failures.succeeded(order)
        if self._listener and (stored := self._stored(order)):
            self._listener(order, stored)

    def _at_once(self, image: Image | None, more: Mapping[str, Any], order: ImageRequest) -> Picture:
        editor, generator = cast(Editor, self._model.backend), cast(Generator, self._model.backend)
        make = partial(editor.edit, image.copy()) if image else generator.generate
        made = make(order.text, order.seed, **{name: one.copy() for name, one in more.items()})
        if not isinstance(made, Image | Picture):
            raise TypeError(f"the result must be a Pillow image or an askance.Picture, not {type(made).__name__}")
        picture = _checked(Picture(data=to_png(made)) if isinstance(made, Image) else made)
        if picture.outcome is ImageOutcome.FAILED:
            raise CallError(one_line(picture.reason), maybe_billed=True)
        return picture

    def _through_a_job(
        self, order: ImageRequest, image: Image | None, more: Mapping[str, Any], job: str
    ) -> abc.Generator[Request, object, Picture]:
        worker = cast(LongJobs, self._model.backend)
        for attempt in range(self._run.tries):
            if not job:
                send = partial(worker.submit, image, order.text, order.seed, **more)
                cost = image_tokens(self._model, order)
                job = str((yield Request(send, cost, rate_limit.backoff(attempt) if attempt else 0)))
                self._save(order, StoredImageResult(None, job=job))
            started, wait = time.monotonic(), rate_limit.FIRST_WAIT
            while not isinstance(found := (yield Request(partial(worker.poll, job), delay=wait)), Picture):
                if (waited := time.monotonic() - started) > JOB_SECONDS:
                    raise CallError(f"the job was still running after {JOB_SECONDS // 60} minutes")
                wait = min(max(rate_limit.FIRST_WAIT, waited / 10), MAX_POLL_SECONDS)
            if (picture := _checked(found)).outcome is not ImageOutcome.FAILED:
                return picture
            job = ""
            self._save(order, StoredImageResult(ImageOutcome.FAILED, reason=one_line(picture.reason)))
        raise CallError(one_line(picture.reason))

    def _stored(self, order: ImageRequest) -> StoredImageResult | None:
        return self._run.workspace.picture(self._model.identity, order)

    def _save(self, order: ImageRequest, delivery: StoredImageResult) -> None:
        self._run.workspace.save_picture(self._model.identity, order, delivery)


def _checked(picture: Picture) -> Picture:
    try:
        if picture.data:
            decode_image(picture.data, "The image that came")
    except InputError as error:
        return replace(picture, outcome=ImageOutcome.FAILED, data=b"", reason=str(error))
    return picture
