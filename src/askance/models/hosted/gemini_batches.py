"""Gemini's Batch API: a file of requests is uploaded, and a file of results is fetched."""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from google.genai import errors

from askance.core.records import Prompt
from askance.models.batches import BatchInterface, Result, Search, State, Status
from askance.models.chat import CachePoints, ChatParams, ChatReply
from askance.models.hosted.batch_lines import read_lines
from askance.models.hosted.gemini import GeminiChat, check_response, read_response
from askance.models.uploads import Upload, json_with

STATES = {
    "SUCCEEDED": State.ENDED,
    "PARTIALLY_SUCCEEDED": State.ENDED,
    "EXPIRED": State.ENDED,
    "CANCELLED": State.CANCELLED,
    "FAILED": State.FAILED,
}
ERROR_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}
"""A result has a google.rpc.Code. These are the HTTP statuses that a direct call would have had, and else 500."""


class GeminiBatches(BatchInterface):
    """The batches of one Gemini model. A batch's name is its display name, and its file's."""

    discounts_cache_reads = False

    def __init__(self, chat: GeminiChat) -> None:
        self._chat = chat

    def check(self) -> None:
        with self._chat.calling() as client:
            client.batches.list(config={"page_size": 1})

    def line(
        self, request_id: str, images: Sequence[Upload], prompt: Prompt, params: ChatParams, cache: CachePoints
    ) -> bytes:
        return json_with(images, lambda shown: {"key": request_id, "request": self._chat.body(shown, prompt, params)})

    def submit(self, name: str, lines: IO[bytes]) -> str:
        with self._chat.calling() as client:
            # The SDK takes a temporary file for a path on Windows, where that is no `IOBase`.
            upload = client.files.upload(file=io.BytesIO(lines.read()), config={"name": name, "mime_type": "jsonl"})
            batch = client.batches.create(model=self._chat.model, src=upload.name, config={"display_name": name})
        return str(batch.name)

    def find(self, name: str, size: int, since: float, known: Collection[str]) -> Search:
        with self._chat.calling() as client:
            batches = client.batches.list(config={"page_size": 100})  # No order is promised, so all are read.
            return Search(next((batch.name for batch in batches if batch.display_name == name), ""))

    def status(self, batch: str) -> Status:
        with self._chat.calling() as client:
            found = client.batches.get(name=batch)
        state = found.state.value.removeprefix("JOB_STATE_") if found.state else "PENDING"
        files = (found.dest.file_name,) if found.dest and found.dest.file_name else ()
        return Status(STATES.get(state, State.RUNNING), state.casefold(), files)

    def results(self, batch: str, status: Status) -> Iterator[tuple[str, Result]]:
        for file in status.files:
            with self._chat.calling() as client:
                lines = client.files.download(file=file).splitlines()
            yield from read_lines(lines, "key", self._read)

    def delete_upload(self, name: str) -> None:
        with self._chat.calling() as client, _if_there():
            client.files.delete(name=f"files/{name}")

    def delete_results(self, batch: str) -> None:
        # The file of results cannot be deleted by itself: its name is longer than that route takes.
        with self._chat.calling() as client, _if_there():
            client.batches.delete(name=batch)

    def _read(self, entry: dict[str, Any]) -> ChatReply:
        if "response" in entry:
            return read_response(check_response(entry["response"]))
        error = entry.get("error") or entry["status"]
        code = error.get("code") or 0
        status = code if code >= 400 else ERROR_STATUSES.get(code, 500)
        raise self._chat.problem(errors.APIError(status, {"error": error}))


@contextmanager
def _if_there() -> Iterator[None]:
    """Ignore the error for something that does not exist. For a file, that is a 403."""
    try:
        yield
    except errors.ClientError as error:
        if error.code not in (403, 404):
            raise
