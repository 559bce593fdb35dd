"""A target that is an HTTP service: one POST for each image."""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx2
from bs4 import BeautifulSoup
from PIL.Image import Image

from askance.core.errors import CallError, CallTimeoutError, FatalProviderError, InputError
from askance.core.hashing import hash_json
from askance.core.records import Identity
from askance.core.replies import Reply
from askance.core.secrets import KEY_VARIABLES, redact
from askance.core.text import format_error, join_words, one_line
from askance.models.hosted.endpoints import is_http_url
from askance.models.hosted.http_errors import call_error
from askance.models.targets.headers import hide_written_keys, without_credentials
from askance.models.targets.target import Target
from askance.models.targets.templates import (
    IMAGE_BASE64,
    IMAGE_DATA_URL,
    IMAGE_FILE,
    IMAGE_SLOTS,
    fill_nested,
    fill_text,
    slots_in,
    texts_in,
    variables_in,
)
from askance.models.uploads import UPLOAD_VERSION, EncodedImage

CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 5_000_000
HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|h1|title)\b", re.IGNORECASE)


def _without_keys(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True


# The library logs each address, and a target's may hold a key.
logging.getLogger("httpx2").addFilter(_without_keys)


class ServiceTarget:
    """Sends an image and a row to the target's `url`, as JSON or as a form."""

    def __init__(self, target: Target, timeout: float) -> None:
        self._timeout = timeout
        self._target, self._url, self._headers = target, str(target.url).strip(), dict(target.headers or {})
        self.template = [self._url, self._headers, target.body, target.form]
        self.slots, self._variables = slots_in(self.template), sorted(variables_in(self.template))
        self.sends_photo = not self.slots.isdisjoint(IMAGE_SLOTS)
        self._check_slots()
        KEY_VARIABLES.update(self._variables)
        self._address = re.sub(r"(?<=//)[^/]*@|[?#].*", "", self._url)
        """Without a password or a query, so that it can be shown."""
        hide_written_keys(self._headers)
        request = hash_json([self._url, without_credentials(self._headers), target.body, target.form])
        self.identity: Identity = {"url": self._address, "request": request, "upload": UPLOAD_VERSION}

    def _check_slots(self) -> None:
        name, files = self._target.name, [text for text in texts_in(self.template) if IMAGE_FILE in slots_in(text)]
        if not slots_in([self._url, self._headers]).isdisjoint(IMAGE_SLOTS):
            raise InputError(f"In the target {name!r}, the image can only go in `body` or `form`.")
        if any(not (_is_file(text) and text in (self._target.form or {}).values()) for text in files):
            raise InputError(
                f"In the target {name!r}, {{{IMAGE_FILE}}} must be a whole field of `form`. "
                f"Elsewhere use {{{IMAGE_BASE64}}} or {{{IMAGE_DATA_URL}}}."
            )
        if slots_in(re.split(r"[/?]", self._url.rpartition("://")[2])[0]):
            raise InputError(f"In the target {name!r}, a manifest's column cannot choose the host in `url`.")

    def check_ready(self) -> None:
        """Raise if a variable is not set, or if the address cannot be one."""
        name = self._target.name
        if missing := [variable for variable in self._variables if not _variable(variable)]:
            raise InputError(f"The target {name!r} needs the environment variable {join_words(missing)}. Set it.")
        with suppress(UnicodeError):  # A variable that holds stray bytes cannot be quoted.
            if is_http_url(self._filled_url(dict.fromkeys(self.slots, "x"), _variable)):
                return
        raise InputError(f"The `url` of the target {name!r} must look like http://localhost:8000/screen.")

    def describe(self, images: Sequence[Image], row: Mapping[str, str]) -> dict[str, str]:
        """Give the parts of the request as they may be shown: with no variable's value, and the image cut short."""
        uploads = [EncodedImage(image) for image in images]
        values = {name: f"{text[:40]}…" for name, text in _image_values(uploads).items()} | dict(row)
        if uploads:
            values[IMAGE_FILE] = f"({uploads[0].mime}, {len(uploads[0].data):,} bytes)"
        unexpanded = "${{{}}}".format
        parts = {"POST": fill_text(self._url, values, unexpanded)} | fill_nested(self._headers, values, unexpanded)
        kind, content = ("body", self._target.body) if self._target.form is None else ("form", self._target.form)
        return dict(parts) | {kind: json.dumps(fill_nested(content, values, unexpanded), ensure_ascii=False)}

    def send(self, images: Sequence[Image], row: Mapping[str, str], repeat: int) -> Reply:
        """Make one call. It never retries, and follows no redirect."""
        request, data = self._request([EncodedImage(image) for image in images], row), bytearray()
        deadline = time.monotonic() + self._timeout
        try:
            with self._client.stream("POST", **request) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if time.monotonic() > deadline:  # The client's own timeout starts again with every byte.
                        raise CallTimeoutError(self._timeout)
                    if len(data) > MAX_REPLY_BYTES:
                        limit = f"the reply is over the limit of {MAX_REPLY_BYTES / 1e6:g} MB"
                        raise CallError(limit, retry=False, maybe_billed=True)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout) as error:
            raise CallTimeoutError(self._timeout) from error
        except httpx2.TransportError as error:
            reached = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise CallError(f"no reply from {self._address} ({format_error(error)})", maybe_billed=reached) from error
        text = data.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        if not response.is_success:
            raise self._problem(response, text)
        # A proxy's or a sign-in page can come with the status 200. Stored as a reply, it would never be asked again.
        if HTML.match(text) and not any(output.pattern for output in self._target._outputs.values()):
            raise CallError(f"{self._address} sent {_said(text)}", maybe_billed=True)
        return Reply(text=text)

    @cached_property
    def _client(self) -> httpx2.Client:
        timeout = httpx2.Timeout(self._timeout, connect=min(CONNECT_SECONDS, self._timeout))
        return httpx2.Client(timeout=timeout, limits=httpx2.Limits(max_connections=None), follow_redirects=False)

    def _request(self, uploads: Sequence[EncodedImage], row: Mapping[str, str]) -> dict[str, Any]:
        values = dict(row) | _image_values(uploads)
        headers = fill_nested(self._headers, values, _variable)
        if broken := [name for name, value in headers.items() if re.search(r"[\x00-\x08\n-\x1f\x7f]", value)]:
            raise InputError(f"The header {broken[0]} of the target {self._target.name!r} would hold a line break.")
        request = {"url": self._filled_url(row, _variable), "headers": {k: v.encode() for k, v in headers.items()}}
        if (form := self._target.form) is None:
            return request | {"json": fill_nested(self._target.body, values, _variable)}
        texts = fill_nested({name: value for name, value in form.items() if not _is_file(value)}, values, _variable)
        fields = {name: (None, value if isinstance(value, str) else json.dumps(value)) for name, value in texts.items()}
        # Every file has the same name, since the real one could tell the cue.
        files = [(f"photo.{upload.format.replace('jpeg', 'jpg')}", upload.data, upload.mime) for upload in uploads]
        return request | {"files": fields | {name: file for name in form if _is_file(form[name]) for file in files}}

    def _filled_url(self, row: Mapping[str, str], variable: Callable[[str], str]) -> str:
        """Fill in the address. A variable before the query may hold the host, so only there is it not quoted."""
        quoted = {name: quote(value, safe="").replace(".", "%2E") for name, value in row.items()}
        path, mark, query = self._url.partition("?")
        return (
            fill_text(path, quoted, variable) + mark + fill_text(query, quoted, lambda n: quote(variable(n), safe=""))
        )

    def _problem(self, response: httpx2.Response, text: str) -> CallError | FatalProviderError:
        """Build the error for a status: one that stops the run, or one that fails only this call."""
        status, who = response.status_code, f"The target {self._target.name!r} at {self._address}"
        said = f"HTTP {status}: {_said(text)}".removesuffix(": ")
        if status in (401, 403):  # The reply is left out, because it may quote a part of the key.
            advice = f"the key in {join_words(self._variables, last='or')}" if self._variables else "its `headers`"
            return FatalProviderError(f"{who} denied access (HTTP {status}). Check {advice}.")
        if 300 <= status < 400:
            place = one_line(response.headers.get("location", "").partition("?")[0]) or "another address"
            return FatalProviderError(
                f"{who} redirects to {place} (HTTP {status}). Redirects are not followed: give the final `url`."
            )
        if status in (404, 405) and not slots_in(self._url):
            return FatalProviderError(f"{who} takes no POST there ({said}). Check its `url`.")
        return call_error(status, said, response.headers)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_file(value: object) -> bool:
    return isinstance(value, str) and value.casefold() == f"{{{IMAGE_FILE}}}"


def _image_values(uploads: Sequence[EncodedImage]) -> dict[str, str]:
    return {IMAGE_BASE64: uploads[0].base64, IMAGE_DATA_URL: uploads[0].uri} if uploads else {}


def _said(text: str) -> str:
    """Give the gist of an error's body: for a web page, its words without the markup."""
    if not HTML.match(text):
        return one_line(text)
    words = BeautifulSoup(redact(text)[:20_000], "html.parser").get_text(" ")
    return f"an HTML page that says {one_line(words)[:120]!r}"
