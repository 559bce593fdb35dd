"""Joins jobs into one whose requests are batches, for a model that works faster on many at once."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from askance.core.errors import AskanceError, CallError
from askance.core.text import format_error
from askance.engine.dispatch import Coroutine, Request

log = logging.getLogger(__name__)

BATCH = 16
"""More would gain little on a CPU, and an interrupted run loses the batch that it is in."""
SendAll = Callable[[list[Any]], Sequence[Any]]
"""Takes the `part` of each of some requests, and gives each one's result."""


def together(jobs: Sequence[Coroutine], send_all: SendAll) -> Coroutine:
    """Run jobs in step, and send their requests as one.

    If a batch fails, its requests are sent one by one, so that only the one at fault fails.
    """
    requests: dict[Coroutine, Request] = {}

    def advance(job: Coroutine, result: object) -> None:
        with suppress(StopIteration):
            requests[job] = job.throw(result) if isinstance(result, CallError) else job.send(result)

    for job in jobs:
        advance(job, None)
    while batch := requests.copy():
        requests.clear()
        parts = [request.part for request in batch.values()]
        results = (yield Request(partial(_try_all, send_all, parts))) if len(batch) > 1 else ()
        for place, (job, request) in enumerate(batch.items()):
            try:
                result = results[place] if results else (yield request)
            except CallError as error:
                result = error
            advance(job, result)


def _try_all(send_all: SendAll, parts: list[Any]) -> Sequence[Any]:
    """Send a batch, with no second try. Give no results if it fails."""
    try:
        return send_all(parts)
    except AskanceError:
        raise
    except Exception as error:
        log.warning("A batch of %d failed, so each is asked alone. %s", len(parts), format_error(error))
        return ()
