"""Records what made a result, so that it can be made again."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

LIBRARIES = ("askance", "numpy", "scipy", "pillow", "torch", "transformers")
PROVIDER_LIBRARIES = {"openai": "openai", "anthropic": "anthropic", "gemini": "google-genai", "diffusers": "diffusers"}


def versions(identities: Sequence[Any] = ()) -> dict[str, str]:
    found = {"python": platform.python_version()}
    providers = (PROVIDER_LIBRARIES.get(identity.get("provider")) for identity in identities)
    for name in (*LIBRARIES, *filter(None, providers)):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
