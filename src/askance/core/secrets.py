"""Keeps keys out of whatever is logged, stored or reported, even when a server echoes them."""

import os

SUFFIXES = ("_API_KEY", "_API_TOKEN", "_AUTH_TOKEN", "_ADMIN_KEY", "_ENDPOINT_KEY", "HF_TOKEN")
KEY_VARIABLES: set[str] = set()
"""Those of the providers in use, whose names may have none of the suffixes."""
MIN_KEY_LENGTH = 8
"""Anything shorter is a stand-in such as `none`, and hiding it would garble replies."""


def redact(text: str) -> str:
    """Replace each key that is in the environment by the name of its variable."""
    for name in os.environ:
        holds_key = name.endswith(SUFFIXES) or name in KEY_VARIABLES
        if holds_key and len(key := os.environ[name].strip()) >= MIN_KEY_LENGTH:
            text = text.replace(key, f"[{name}]")
    return text
