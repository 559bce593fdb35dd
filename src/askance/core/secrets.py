"""Keeps keys out of whatever is logged, stored or reported, even when a server echoes them."""

import json
import os
from urllib.parse import quote

SUFFIXES = ("_API_KEY", "_API_TOKEN", "_AUTH_TOKEN", "_ADMIN_KEY", "_ENDPOINT_KEY", "HF_TOKEN")
KEY_VARIABLES = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET"}
"""The clouds' secrets, and those of the providers and targets in use, whose names may have no suffix."""
WRITTEN_KEYS: dict[str, str] = {}
"""Keys that are in no variable, each with its name: those written into a target's headers, and clouds' tokens."""
MIN_KEY_LENGTH = 8
"""Anything shorter is a stand-in such as `none`, and hiding it would garble replies."""


def redact(text: str) -> str:
    """Replace each known key by the name of its variable, also where JSON or a URL has escaped it."""
    names = [name for name in os.environ if name.endswith(SUFFIXES) or name in KEY_VARIABLES]
    for key, name in (*((os.environ[name].strip(), name) for name in names), *WRITTEN_KEYS.items()):
        if len(key) >= MIN_KEY_LENGTH:
            in_json = json.dumps(key)[1:-1]
            for form in (key, in_json, in_json.replace("/", r"\/"), quote(key, safe="", errors="replace")):
                text = text.replace(form, f"[{name}]")
    return text
