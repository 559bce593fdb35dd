"""Where a provider is reached and with which key, and what its HTTP errors mean for a run."""

import ipaddress
import json
import logging
import math
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import urlsplit

import httpx2

from askance.core.errors import CallError, Cause, FatalProviderError, InputError
from askance.core.records import Identity
from askance.core.secrets import HIDDEN_PATH, KEY_LIKE, WRITTEN_KEYS, hide, origin, redact, shown_address
from askance.core.text import format_error, one_line
from askance.models.chat import UPLOAD_VERSION
from askance.models.hosted.credentials import SignIn

PROVIDER_HOSTS = (
    r"(.+\.)?api\.openai\.com",
    r"(.+\.)?openrouter\.ai",
    r"api\.anthropic\.com",
    r"api\.replicate\.com",
    r"(generativelanguage|([\w-]+-)?aiplatform(\.\w+\.rep)?)\.googleapis\.com",
    r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    r".+\.api\.cognitive\.microsoft\.com",
    r"bedrock-[\w-]+\.[\w-]+\.(amazonaws\.com|api\.aws)",
)
"""A cloud's other hosts may be the user's own machines."""
TRANSIENT = (408, 409, 425)
THROTTLED = (429, 529)


def client_options(url: str) -> dict[str, Any]:
    """Give the options of an `httpx2.Client` that keeps no cookie, and reaches this machine with no proxy.

    A cookie would let one subject's call change the reply to the next.
    """
    options: dict[str, Any] = {"cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[]))}
    host = urlsplit(url).hostname or ""
    if _is_this_machine(host):
        options["mounts"] = {f"all://[{host}]" if ":" in host else f"all://{host}": None}
    return options


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _without_keys(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(origin(str(part)) if isinstance(part, httpx2.URL) else part for part in record.args)
    record.msg, record.args = redact(record.getMessage()), ()
    return True


# The library logs each address, which may hold a key or a manifest's cell.
logging.getLogger("httpx2").addFilter(_without_keys)


def is_providers_own(url: str) -> bool:
    """Tell whether an address is a provider's own API, and not a server or a gateway of the user's."""
    return any(re.fullmatch(host, urlsplit(url).hostname or "") for host in PROVIDER_HOSTS)


def is_http_url(url: str) -> bool:
    """Tell whether an address is HTTP or HTTPS, with a host and no impossible port."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class MissingKeyError(InputError):
    """A model needs a key, and its environment variable is not set."""

    def __init__(self, name: str, variable: str) -> None:
        super().__init__(f"{name} needs a key. Set the environment variable {variable}.")
        self.variable = variable


@dataclass(frozen=True)
class Endpoint:
    """A checked base URL, and where its key is kept."""

    url: str
    variables: tuple[str, ...]
    """The environment variables that may hold the key, the first that is set winning."""
    needs_key: bool = True
    sign_in: SignIn | None = None
    """A cloud's own credentials, which are used if no variable is set."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", self.url.strip().rstrip("/"))
        # A refused address may hold a secret, so it is not repeated in the message.
        if not is_http_url(self.url):
            raise InputError("A base URL must look like http://localhost:8000/v1 or https://example.com/v1.")
        parts = urlsplit(self.url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(f"A base URL cannot hold a password or a query. {self.advice}")
        if parts.path.startswith(HIDDEN_PATH):
            raise InputError(f"The path of {self.url} was not recorded, since it may hold a key. Write it in again.")
        for segment in filter(KEY_LIKE.search, parts.path.split("/")):
            WRITTEN_KEYS[segment] = "path"

    @property
    def address(self) -> str:
        """Give the URL as it is shown and stored."""
        return shown_address(self.url)

    def without_path(self, text: str) -> str:
        """Remove from a server's words the path that `address` hides."""
        return text if self.address == self.url else hide(text, {urlsplit(self.url).path: "path"})

    @property
    def variable(self) -> str:
        """Name the variable that holds the key, or the first if none does."""
        names = [name for name in self.variables if os.environ.get(name, "").strip()]
        return next(iter(names or self.variables), "")

    @property
    def advice(self) -> str:
        """Say where a valid key belongs, as a sentence."""
        if self.sign_in and not os.environ.get(self.variable, "").strip():
            return self.sign_in.advice
        return f"Put a valid key in {self.variable}."

    def identity(self, provider: str, model: str, **settings: str | int | None) -> Identity:
        """Build the cache key of a model at this endpoint."""
        return {"provider": provider, "model": model, "endpoint": self.address, "upload": UPLOAD_VERSION, **settings}

    def key(self) -> str:
        """Read the key from the environment, or sign in. Refuse one that is malformed, or needed and missing."""
        key = os.environ.get(self.variable, "").strip()
        if not key and self.sign_in:
            return self.sign_in.token()
        if not key and self.needs_key:
            raise MissingKeyError(self.address, self.variable)
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.variable} holds characters that no key has. Copy the key again.")
        return key


@dataclass(frozen=True)
class Connection:
    """One way to a maker's models: its own API, or a cloud's."""

    provider: str
    endpoint: Endpoint
    make_client: Callable[..., Any]
    """Makes the SDK's client, from `timeout`, `max_retries` and `http_client`."""
    make_http_client: Callable[..., Any]
    """Makes what the SDK takes as `http_client`, from the options of an `httpx2.Client`."""
    has_batches: bool = False
    """Whether it is the maker's own API, or a gateway to it that the maker's variable names."""


class Service:
    """A model that is called through an SDK. `settings` become part of its identity."""

    def __init__(self, connection: Connection, model: str, timeout: float, **settings: str | int) -> None:
        self.endpoint, self.model, self.has_batches = connection.endpoint, model, connection.has_batches
        self.identity = self.endpoint.identity(connection.provider, model, **settings)
        self._connection, self._timeout = connection, timeout
        self._client: Any = None
        self._http_client: Any = None

    def client(self) -> Any:
        """Give the SDK's client, with credentials that are still valid. It never retries: that is the engine's job."""
        self.endpoint.key()  # A token is renewed here, where a failure gets our advice, and not inside the SDK.
        if self._client is None:
            self._http_client = http_client = self._connection.make_http_client(**client_options(self.endpoint.url))
            self._client = self._connection.make_client(timeout=self._timeout, max_retries=0, http_client=http_client)
        return self._client


def http_error(
    endpoint: Endpoint,
    status: int,
    message: str,
    headers: Mapping[str, str],
    *,
    spent: bool = False,
    wait: float | None = None,
) -> CallError | FatalProviderError:
    """Build the error for an HTTP status: one that stops the model's run, or one that fails only this call.

    `spent` and `wait` are for what a provider says in the body: that its quota is used up, or for how long.
    """
    url = endpoint.address
    said = f"HTTP {status}: {one_line(endpoint.without_path(message))}".removesuffix(": ")
    if status == 401:  # The reply is left out, because it may quote a part of the key.
        return FatalProviderError(f"{url} did not accept the key. {endpoint.advice}", Cause.KEY)
    if spent or status == 402:
        return FatalProviderError(
            f"The quota or credit at {url} is spent ({said}). Raise it, or wait until it is renewed, "
            "and run the same command to resume.",
            Cause.CREDIT,
        )
    if status == 403 and "logprobs" not in message:
        whose = (
            "that your credentials are valid, and what they"
            if endpoint.sign_in
            else f"what the key in {endpoint.variable}"
        )
        return FatalProviderError(f"{url} denied access ({said}). Check {whose} may use.", Cause.KEY)
    if status == 404:
        advice = "Check the model's name and the URL."
        return FatalProviderError(f"{url} has no such model or route ({said}). {advice}", Cause.NO_MODEL)
    return call_error(status, said, headers, wait)


def call_error(status: int, said: str, headers: Mapping[str, str], wait: float | None = None) -> CallError:
    """Build the error for a status that fails only this call. It says whether to try again, and when."""
    asked = retry_after(headers)
    wait = wait if asked is None else asked
    if status in THROTTLED:
        return CallError(said, throttled=True, wait=wait, cause=Cause.BUSY)
    if status >= 500:
        return CallError(said, wait=wait, cause=Cause.DOWN)
    return CallError(said, retry=status in TRANSIENT, wait=wait, cause=Cause.REJECTED)


def unreachable(endpoint: Endpoint, error: BaseException) -> CallError:
    """Build the error for a call that got no reply. One that was cut off may still have been served and billed."""
    said = f"no reply from {endpoint.address} ({format_error(error.__cause__ or error)})"
    return CallError(said, maybe_billed=True, cause=Cause.DOWN)


def json_object(body: str | bytes) -> dict[str, Any]:
    """Read the body of a reply whose status was good. Anything but a JSON object fails the call."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(body), dict):
            return parsed
    start = body[:200] if isinstance(body, str) else body[:200].decode(errors="replace")
    raise CallError(f"the reply is not a JSON object: {one_line(start)!r}", maybe_billed=True)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Read how many seconds the headers ask us to wait, given as a number or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(seconds, 0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return None
