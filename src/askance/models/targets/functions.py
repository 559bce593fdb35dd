"""A target that is a Python function, and the functions that change a photo before it is sent."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pydantic_core
from PIL.Image import Image

from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.records import Identity
from askance.core.replies import Reply
from askance.files.images import upright
from askance.models.custom import import_object, model_errors
from askance.models.photo.normalising import NORMALISER_VERSION, normalise

Function = Callable[..., Any]


class FunctionTarget:
    """Calls the user's function with the image and the row. It may live on a cluster's worker."""

    def __init__(self, named: str | Function) -> None:
        self._function = _load(named)
        self.identity: Identity = {"python": _fingerprint(self._function)}

    def send(self, images: Sequence[Image], row: Mapping[str, str], repeat: int) -> Reply:
        """Make one call. What the function returns is stored as JSON, unless it is text."""
        value = self._function(images[0] if images else None, dict(row))
        if isinstance(value, str):
            return Reply(text=value)
        return Reply(text=pydantic_core.to_json(value, fallback=_plain).decode())


def _plain(value: Any) -> Any:
    """Give a NumPy or torch value as JSON can hold it."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"the function must return text, a number or what JSON can hold; not {type(value).__name__}")
    return value.tolist()


def photo_change(photo: str | Function, label: str = "The function in `photo`") -> tuple[str, Callable[[Image], Image]]:
    """Give what a target's `photo` counts as in the cache key, and the function that makes the change."""
    if photo in ("original", "none"):
        return str(photo), lambda image: image
    if photo == "normalise":
        return f"normalise {NORMALISER_VERSION}", normalise
    if photo == "greyscale":
        return "greyscale", lambda image: image.convert("L").convert("RGB")
    function = _load(photo)

    def change(image: Image) -> Image:
        with model_errors(f"{label} failed"):
            if not isinstance(changed := function(image), Image):
                raise TypeError(f"it must return a Pillow image, not {type(changed).__name__}")
        return upright(changed)

    return _fingerprint(function), change


def _load(named: str | Function) -> Function:
    function = import_object(named.removeprefix("python:")) if isinstance(named, str) else named
    if not callable(function):
        raise InputError(f"{named!r} is not a function.")
    return function


def _fingerprint(function: Function) -> str:
    """Name a function, with a hash of its own source, so that an edit to it is not answered from the cache."""
    code = function if inspect.isroutine(function) else getattr(function, "func", type(function))
    source = ""
    with suppress(OSError, TypeError):  # A built-in one, or one typed at a prompt, has none.
        source = inspect.getsource(code)
    return f"{code.__module__}:{getattr(code, '__qualname__', '')} {hash_json(source)[:12]}"
