"""Where a provider is reached, and with which key."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from askance.core.errors import InputError
from askance.core.records import Identity
from askance.models.uploads import UPLOAD_VERSION

CHAT_SECONDS, PICTURE_SECONDS = 300, 600


def is_http_url(url: str) -> bool:
    """Tell whether an address is HTTP or HTTPS, with a host and no impossible port."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


@dataclass(frozen=True)
class Endpoint:
    """A checked base URL, and where its key is kept."""

    url: str
    variables: tuple[str, ...]
    """The environment variables that may hold the key, the first that is set winning."""
    needs_key: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", self.url.strip().rstrip("/"))
        # The address is recorded, so it may hold no secret, and a refused one is not repeated in the message.
        if not is_http_url(self.url):
            raise InputError("A base URL must look like http://localhost:8000/v1 or https://example.com/v1.")
        parts = urlsplit(self.url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(f"A base URL cannot hold a password or a query. Put the key in {self.variable}.")

    @property
    def variable(self) -> str:
        """Name the variable that holds the key, or the first if none does."""
        return next((name for name in self.variables if os.environ.get(name, "").strip()), self.variables[0])

    def identity(self, provider: str, model: str, **settings: str | int | None) -> Identity:
        """Build the cache key of a model at this endpoint."""
        return {"provider": provider, "model": model, "endpoint": self.url, "upload": UPLOAD_VERSION, **settings}

    def key(self) -> str:
        """Read the key from the environment. Refuse one that is malformed, or missing where it is needed."""
        key = os.environ.get(self.variable, "").strip()
        if not key and self.needs_key:
            raise InputError(f"{self.url} needs a key. Set the environment variable {self.variable}.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.variable} holds characters that no key has. Copy the key again.")
        return key
