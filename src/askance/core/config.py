"""Declares the options of a command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def as_path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
