"""Tells a target's credentials from the headers that can change its answer.

A name does not always say which it is, as with `X-Model-Key`. Such a header is both hidden and part of the cache key,
which holds only a hash of the request.
"""

import re
from collections.abc import Mapping

from askance.core.secrets import WRITTEN_KEYS
from askance.models.targets.templates import slots_in

CREDENTIAL = re.compile(
    r"(authori[sz]ation|auth|password|secret)$"
    r"|(api|access|auth|bearer|[cx]srf|functions|private|secret|security|session|subscription)[-_]?(key|token)$"
    r"|^(x[-_])?(key|token)$",
    re.IGNORECASE,
)
"""The names that surely mean a credential."""
MAYBE_SECRET = re.compile(
    r"auth(?!or\b)|key(?!word)|token(?!s\b|i[sz]er)|secret|cookie|passw|credential|signature", re.IGNORECASE
)


def without_credentials(headers: Mapping[str, str]) -> dict[str, str]:
    """Give the headers that count in the cache key. A new key then costs no calls."""
    return {name: value for name, value in headers.items() if slots_in(value) or not CREDENTIAL.search(name)}


def hide_written_keys(headers: Mapping[str, str]) -> None:
    """Have each key that is written into a header removed from whatever is stored or shown."""
    for name, value in headers.items():
        if MAYBE_SECRET.search(name) and "{" not in value and (words := value.split()):
            WRITTEN_KEYS[words[-1]] = name
