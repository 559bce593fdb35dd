"""Tells which code worked something out. Askance's version cannot, since it is the same for many commits."""

import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from askance.core.hashing import hash_bytes, hash_json

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("askance", "numpy", "scipy", "polars", "pillow", "pi-heif")


@cache
def code_hash() -> str:
    """Hash every module of Askance, and the versions of Python and of the libraries that compute or decode."""
    parts = {path.relative_to(PACKAGE).as_posix(): hash_bytes(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            parts[name] = version(name)
    return hash_json([parts, sys.version])
