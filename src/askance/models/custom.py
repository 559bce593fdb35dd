"""Models that users bring: `python:` objects, and plugins registered under the entry point `askance.providers`."""

import importlib
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from askance.core.errors import InputError
from askance.core.protocols import Writer
from askance.core.records import Identity, Prompt
from askance.core.replies import Reply
from askance.core.secrets import redact
from askance.core.text import format_error
from askance.models.chat import ChatModel, ChatParams
from askance.models.uploads import EncodedImage

ENTRY_POINT = "askance.providers"


class CustomChat(ChatModel):
    def __init__(self, writer: Writer, identity: Identity) -> None:
        self._writer, self.identity = writer, identity

    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        text = self._writer.write([upload.image for upload in images], prompt)
        if not isinstance(text, str):
            raise TypeError(f"`write` must give a str, not {type(text).__name__}")
        return Reply(text=text)


def from_python(target: str) -> object:
    module, _, attribute = target.partition(":")
    if not module or not attribute:
        raise InputError(f"The model 'python:{target}' must have the form python:module:object.")
    # A console script, unlike `python -m`, does not look in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))

    def load() -> object:
        found: object = reduce(getattr, attribute.split("."), importlib.import_module(module))
        is_factory = isinstance(found, type) or not hasattr(found, "identity")
        return found() if callable(found) and is_factory else found

    return _guarded(f"python:{target}", load)


def plugins() -> dict[str, Callable[[str], object]]:
    """For each plugin's prefix, a function of what follows the colon. Only a plugin that is used is imported."""

    def load(point: Any, target: str) -> object:
        return _guarded(f"{point.name}:{target}", lambda: point.load()(target))

    return {point.name: partial(load, point) for point in entry_points(group=ENTRY_POINT)}


def custom_identity(found: Any, origin: str) -> Identity:
    try:
        return dict(json.loads(redact(json.dumps({**found.identity, "origin": origin}, allow_nan=False))))
    except (TypeError, ValueError) as error:
        raise InputError(f"The identity of {origin} must map names to text or numbers.") from error


def _guarded(name: str, load: Callable[[], object]) -> object:
    try:
        return load()
    except Exception as error:  # This runs the user's code.
        raise InputError(f"{name} could not be loaded. {format_error(error)}") from error
