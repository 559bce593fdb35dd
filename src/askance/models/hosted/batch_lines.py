"""Reads the results of a batch, which every provider gives as lines of JSON."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from askance.core.errors import CallError, FatalProviderError
from askance.core.text import format_error
from askance.models.batches import Result
from askance.models.chat import ChatReply
from askance.models.hosted.http_errors import json_object


def read_lines(
    lines: Iterable[bytes], id_field: str, read: Callable[[dict[str, Any]], ChatReply]
) -> Iterator[tuple[str, Result]]:
    """Yield the id of each line, with its reply or the error that `read` raises. A garbled line is left out."""
    for line in lines:
        with suppress(CallError):
            entry = json_object(line)
            yield str(entry.get(id_field)), _result(entry, read)


def _result(entry: dict[str, Any], read: Callable[[dict[str, Any]], ChatReply]) -> Result:
    try:
        return read(entry)
    except (CallError, FatalProviderError) as error:
        return error
    except Exception as error:  # As in a direct call, a reply of any other shape is a failure, and never an answer.
        return CallError(format_error(error), maybe_billed=True)
