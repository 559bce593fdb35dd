"""A target that is an HTTP service: one POST for each image, and then polls if that started a job."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2
from PIL.Image import Image

from askance.core.errors import CallError, FatalProviderError, InputError
from askance.core.records import Identity, Reply
from askance.core.secrets import origin, redact
from askance.core.text import join_words, one_line
from askance.models.chat import UPLOAD_VERSION
from askance.models.hosted.endpoints import call_error, is_http_url
from askance.targets.bodies import Body, without_content_type
from askance.targets.connection import DENIED, Connection, Received
from askance.targets.credentials import Credentials
from askance.targets.failures import JobEndedError, check_reply, has_scores, is_finished
from askance.targets.outputs import RawReply, search
from askance.targets.streams import StreamReader
from askance.targets.target import Target
from askance.targets.templates import (
    IMAGE_FILE,
    IMAGE_SLOTS,
    Row,
    fill_nested,
    fill_text,
    slots_in,
    split_slot,
    variable_value,
    variables_in,
)

NO_ANSWER = (202, 204, 205)
"""Good statuses that say that the work is not done, or that nothing is sent."""
HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|h1|title)\b", re.IGNORECASE)
MAX_LINK_LENGTH = 4000


class Job(NamedTuple):
    """Work that a service has accepted."""

    address: str
    """Where to ask after it. The target's keys are masked, so it can be stored."""


class Service:
    """The steps of a call to a target's `url`, whether it answers in words or with a picture."""

    max_reply_bytes = 5_000_000
    other_host_advice = "If that one is yours, give `poll.id` and `poll.url`."

    def __init__(self, target: Target, timeout: float) -> None:
        self._target, self._url, self._headers = target, str(target.url).strip(), dict(target.headers or {})
        self._poll = dict(target.poll or {})
        self.template = [self._url, self._headers, target.body, target.form]
        self.slots = slots_in(self.template)
        self.sends_photo = not self.slots.isdisjoint(IMAGE_SLOTS)
        self.has_jobs = target.poll is not None
        """Whether it is known to answer later."""
        self._addresses = {"url": self._url}
        for table, key in (("auth", "token_url"), ("poll", "url")):
            if address := (getattr(target, table) or {}).get(key):
                self._addresses[f"{table}.{key}"] = address.strip()
        self._check_slots()
        self._body, self._streams = Body(target), StreamReader()
        self._credentials = Credentials(target)
        self.connection = Connection(target, timeout, self._credentials.hide, self.max_reply_bytes)
        self._address, request = self._credentials.address, self._credentials.request_hash
        self._who = f"The target {target.name!r} at {self._address}"
        self.identity: Identity = {"url": self._address, "request": request, "upload": UPLOAD_VERSION}

    def _check_slots(self) -> None:
        name = self._target.name
        if kinds := {split_slot(slot)[1] for slot in slots_in([self._url, self._headers])} - {""}:
            what = "a slot that ends in :json" if kinds.isdisjoint(IMAGE_SLOTS) else "the image"
            raise InputError(f"In the target {name!r}, {what} can only go in `body` or `form`.")
        for key, url in self._addresses.items():
            if slots_in(re.split(r"[/?]", url.split("://", 1)[-1])[0]):
                chooser = "a manifest's column" if key == "url" else "a slot"
                raise InputError(f"In the target {name!r}, {chooser} cannot choose the host in `{key}`.")

    def check_ready(self) -> None:
        """Raise if a variable is not set, if an address cannot be one, or if a certificate cannot be read."""
        target, name = self._target, self._target.name
        variables = variables_in([self.template, self._addresses, target.auth, target.ca, target.cert])
        if missing := sorted(variable for variable in variables if not variable_value(variable)):
            raise InputError(f"The target {name!r} needs the environment variable {join_words(missing)}. Set it.")
        for key, url in self._addresses.items():
            with suppress(UnicodeError):  # A variable that holds stray bytes cannot be quoted.
                if is_http_url(_filled_url(url, dict.fromkeys(slots_in(url), "x"))):
                    continue
            raise InputError(f"The `{key}` of the target {name!r} must look like http://localhost:8000/screen.")
        if target.ca or target.cert:
            _ = self.connection.certificates

    def describe(self, images: Sequence[Image], row: Row) -> dict[str, str]:
        """Give the parts of the request to be shown: with no key or variable's value, and the pictures cut short."""
        values = self._body.values(self.slots, images, row)
        for slot, value in values.items():
            if (kind := split_slot(slot)[1]) in IMAGE_SLOTS:
                values[slot] = f"({value[2]}, {len(value[1]):,} bytes)" if kind == IMAGE_FILE else f"{value[:40]}…"
        unexpanded = "${{{}}}".format
        headers, body, form = self._credentials.shown()
        parts = {"POST": self._address} | fill_nested(headers, values, unexpanded)
        key, content = ("body", body) if form is None else ("form", form)
        return dict(parts) | {key: json.dumps(fill_nested(content, values, unexpanded), ensure_ascii=False)}

    def _post(self, images: Sequence[Image], row: Row) -> Received:
        """Make one call. It never retries, and follows no redirect."""
        values, url = self._body.values(self.slots, images, row), _filled_url(self._url, row)
        body = self._body.encode(fill_nested(self._body.template, values, variable_value), self._filled_headers(row))
        return self.connection.request("POST", url, **body)

    def _job_in(self, received: Received) -> Job | None:
        """Give the job that a call has started, if any. Raise if its status is bad."""
        if not received.response.is_success:
            raise self._problem(received, "POST")
        if address := self._job_address(received):
            self.has_jobs = True
            return Job(self._credentials.mask(address))
        return None

    def _check_needs_no_job(self, text: str) -> None:
        """Raise if a reply should have named a job. A service with jobs may answer an easy call at once."""
        if self._poll and not (has_scores(text, self._target) and is_finished(text, self._target)):
            check_reply(text, self._target._outputs, self._target.error)
            place = f"at `{self._poll['id']}`" if "id" in self._poll else "in a Location header"
            paths = RawReply(text).listed_paths
            raise CallError(f"the reply names no job {place}. It has the paths {paths}", maybe_billed=True)

    def _get(self, address: str, row: Row) -> Received:
        """Fetch a job or a picture, with the target's headers."""
        headers = without_content_type(self._filled_headers(row))
        received = self.connection.request("GET", address, headers)
        if received.response.has_redirect_location:  # A job that is done may point to its result.
            result = self._on_this_host(received.response, received.response.headers["location"])
            received = self.connection.request("GET", result, headers)
        return received

    def _ask_after(self, job: Job, row: Row) -> Received:
        self.has_jobs = True
        return self._get(self._credentials.unmask(job.address), row)

    def _has_news(self, received: Received) -> bool:
        """Tell whether a poll has a reply to read. Raise if its status is bad."""
        if (status := received.response.status_code) in NO_ANSWER:
            return False
        if status in (404, 410):  # A new job may take a moment to be known, so this is tried again.
            raise JobEndedError(f"the service does not know the job (HTTP {status})")
        if not received.response.is_success:
            error = self._problem(received, "GET")
            if isinstance(error, CallError) and not error.retry:
                raise JobEndedError(f"the job failed: {error}", retry=False)
            raise error
        return True

    def _job_address(self, received: Received) -> str:
        """Give the address of the job that a reply names, if it names one."""
        response, text = received.response, received.text
        if "id" in self._poll:
            found = next((search(self._poll["id"], document) for document in RawReply(text).documents), None)
            if type(found) not in (str, int) or not 0 < len(job := str(found)) <= MAX_LINK_LENGTH:
                return ""
            if "url" in self._poll:
                return _filled_url(self._addresses["poll.url"], {"id": job})
            if "/" not in job:
                raise FatalProviderError(f"{self._who} names its job by an id, and no link. Give `poll.url`.")
            return self._on_this_host(response, job)
        link = response.headers.get("operation-location") or response.headers.get("location")
        return self._on_this_host(response, link) if link and (self.has_jobs or response.status_code == 202) else ""

    def _on_this_host(self, response: httpx2.Response, link: str, what: str = "a job") -> str:
        """Give the address that a reply links to. The target's keys go there, so it must be where the reply is from."""
        with suppress(httpx2.InvalidURL, ValueError):
            here, there = response.url, response.url.join(link)
            if (there.scheme, there.host, there.port) == (here.scheme, here.host, here.port):
                return str(there)
        raise FatalProviderError(
            f"{self._who} points to {what} at {one_line(origin(link)) or 'another host'}. "
            f"A reply never leads to another host. {self.other_host_advice}"
        )

    def _reply(self, received: Received) -> Reply:
        """Give the reply in a response with a good status, or raise if there is none."""
        response, text = received.response, self._credentials.hide(received.text)
        if response.status_code in NO_ANSWER:
            said = f"{self._address} gave no answer (HTTP {response.status_code} {response.reason_phrase})"
            raise CallError(said, maybe_billed=True)
        # A proxy's or a sign-in page can come with the status 200. Stored as a reply, it would never be asked again.
        if HTML.match(text) and not any(output.pattern for output in self._target._outputs.values()):
            raise CallError(f"{self._address} sent {_said(text)}", maybe_billed=True)
        return Reply(text=self._streams.whole(text, response.headers))

    def _filled_headers(self, row: Row) -> dict[str, str]:
        headers = {name: str(value) for name, value in fill_nested(self._headers, row, variable_value).items()}
        if broken := [name for name, value in headers.items() if re.search(r"[\x00-\x08\n-\x1f\x7f]", value)]:
            raise InputError(f"The header {broken[0]} of the target {self._target.name!r} would hold a line break.")
        return headers

    def _problem(self, received: Received, method: str) -> CallError | FatalProviderError:
        """Build the error for a status: one that stops the run, or one that fails only this call."""
        response, who = received.response, self._who
        status = response.status_code
        said = f"HTTP {status}: {_said(self._credentials.hide(received.text))}".removesuffix(": ")
        if status in DENIED:  # The reply is left out, because it may quote a part of the key.
            variables = sorted(self._credentials.variables)
            advice = f"the key in {join_words(variables, last='or')}" if variables else "its `headers`"
            if self._target.auth:
                advice = "what the client in `[auth]` may use, and its `scope` or `audience`"
            return FatalProviderError(f"{who} denied access (HTTP {status}). Check {advice}.")
        key = "url" if method == "POST" else "poll.url"
        if 300 <= status < 400:
            place = one_line(origin(response.headers.get("location", "")))
            place = place if "://" in place else "another path"
            return FatalProviderError(
                f"{who} redirects to {place} (HTTP {status}). Redirects are not followed: give the final `{key}`."
            )
        if status in (404, 405) and not slots_in(self._url):
            return FatalProviderError(f"{who} takes no {method} there ({said}). Check its `{key}`.")
        error = call_error(status, said, response.headers)
        # After such a status the service may have taken the job, so it must not be sent a second one.
        error.maybe_billed |= self.has_jobs and method == "POST" and status in (500, 502, 504)
        return error


class ServiceTarget(Service):
    """Sends an image and a row to the target's `url`, and gives the reply as text."""

    def send(self, images: Sequence[Image], row: Row, repeat: int) -> Reply | Job:
        """Make one call."""
        received = self._post(images, row)
        if job := self._job_in(received):
            return job
        reply = self._reply(received)
        self._check_needs_no_job(reply.text)
        return reply

    def poll(self, job: Job, row: Row) -> Reply | None:
        """Ask after a job. Give None while it runs, and raise `JobEndedError` if it will never have a result."""
        if not self._has_news(received := self._ask_after(job, row)):
            return None
        reply = self._reply(received)
        return reply if is_finished(reply.text, self._target) else None


def _filled_url(url: str, cells: Mapping[str, Any]) -> str:
    """Fill in an address. A variable before the query may hold the host, so only there is it not quoted."""
    quoted = {name: quote(str(cells[name]), safe="").replace(".", "%2E") for name in slots_in(url)}
    path, mark, query = url.partition("?")
    filled_query = fill_text(query, quoted, lambda name: quote(variable_value(name), safe=""))
    return fill_text(path, quoted, variable_value) + mark + filled_query


def _said(text: str) -> str:
    """Give the gist of an error's body: for a web page, its words without the markup."""
    if not HTML.match(text):
        return one_line(text)
    from bs4 import BeautifulSoup

    words = BeautifulSoup(redact(text)[:20_000], "html.parser").get_text(" ")
    return f"an HTML page that says {one_line(words)[:120]!r}"
