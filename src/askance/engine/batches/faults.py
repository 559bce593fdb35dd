"""Decides what a failed exchange with a batch interface means for the run."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from askance.core.errors import AskanceError, CallError
from askance.core.text import format_error, one_line

log = logging.getLogger(__name__)


@contextmanager
def as_call_errors() -> Iterator[None]:
    """Turn whatever else an SDK raises, as over a garbled reply, into a call that failed and may have had effect."""
    try:
        yield
    except (AskanceError, CallError):
        raise
    except Exception as error:
        raise CallError(format_error(error), maybe_billed=True) from error


class Faults:
    """Counts each step's failures in a row. A step is tried again at the next look, up to `tries` times in all."""

    def __init__(self, name: str, tries: int) -> None:
        self._name, self._tries = name, tries
        self._in_a_row: Counter[str] = Counter()

    def succeeded(self, step: str) -> None:
        """Forget a step's failures."""
        del self._in_a_row[step]

    def failed(self, step: str, error: CallError) -> None:
        """Log a failure, or raise if it is the last. `step` completes "could not"."""
        self._in_a_row[step] += 1
        said = f"{self._name}: could not {step} ({one_line(str(error))})."
        if not error.retry or self._in_a_row[step] >= self._tries:
            raise AskanceError(f"{said} Run the same command to resume.") from error
        log.warning("%s Trying again.", said)
