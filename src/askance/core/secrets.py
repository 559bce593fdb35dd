"""Keeps keys out of whatever is logged, stored or reported, even when a server echoes them."""

import html
import json
import os
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from askance.core.hashing import hash_json

SUFFIXES = ("_API_KEY", "_API_TOKEN", "_AUTH_TOKEN", "_ADMIN_KEY", "_ENDPOINT_KEY", "HF_TOKEN")
KEY_VARIABLES = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET"}
"""The clouds' secrets, and those of the providers in use, whose names may have no suffix."""
WRITTEN_KEYS: dict[str, str] = {}
"""Other keys, each with its name: those in a target's request or in an address, and clouds' tokens."""
MIN_KEY_LENGTH = 8
"""Anything shorter is a stand-in such as `none`, and hiding it would garble replies."""
KEY_LIKE = re.compile(r"^sk[-_]|[A-Za-z0-9]{20}|(?=[A-Za-z]*\d)[A-Za-z0-9]{9}")
"""Finds what no word or model's name has: a long run of letters, or of letters and digits."""

ADDRESS = re.compile(r"(?P<scheme>[^:/]*://|)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL)
USUAL_PATH = re.compile(r"(/(api|openai|anthropic|inference|v\d((alpha|beta)\d?)?))*/?")
"""The paths at which servers offer a provider's protocol, such as `/v1`. They say nothing of one server."""
HIDDEN_PATH = "/hidden-path-"


def redact(text: str) -> str:
    """Replace each known key by its name."""
    if len(text) < MIN_KEY_LENGTH:  # Most replies are one letter, and reading the environment is slow.
        return text
    names = [name for name in os.environ if name.endswith(SUFFIXES) or name in KEY_VARIABLES]
    return hide(text, WRITTEN_KEYS | {os.environ[name].strip(): name for name in reversed(names)})


def hide(text: str, keys: Mapping[str, str]) -> str:
    """Replace each of these keys by its name, also where JSON, HTML or a URL has escaped it."""
    for key in sorted(keys, key=len, reverse=True):  # One key may be a part of another.
        if len(key) >= MIN_KEY_LENGTH:
            in_json = json.dumps(key)[1:-1]
            in_url = quote(key, safe="", errors="replace"), quote_plus(key, errors="replace")
            for form in (key, in_json, in_json.replace("/", r"\/"), html.escape(key), *in_url):
                text = text.replace(form, f"[{keys[key]}]")
    return text


def split_address(url: str) -> tuple[str, str, str]:
    """Split an address, even a malformed one, into its scheme and host, any `user:password`, and the rest."""
    parts = ADDRESS.fullmatch(url.strip())
    assert parts is not None
    return parts["scheme"] + parts["host"], parts["user"] or "", parts["rest"]


def origin(url: str) -> str:
    """Give an address's scheme, host and port. Any other part may hold a key."""
    return split_address(url)[0]


def shown_address(url: str) -> str:
    """Give a model's address as it is shown and stored. A hash takes the place of any path but a usual one."""
    host, _, path = split_address(url)
    if USUAL_PATH.fullmatch(path) or path.startswith(HIDDEN_PATH):
        return host + path
    return f"{host}{HIDDEN_PATH}{hash_json(path.rstrip('/'))[:8]}"


def shown_name(model: str) -> str:
    """Give a model's name, such as `openai:NAME@URL`, with its address as that is shown."""
    return re.sub(r"(?i)(?<=@)\s*https?://.*", lambda url: shown_address(url[0]), model)
