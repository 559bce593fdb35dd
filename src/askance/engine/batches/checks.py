"""Finds out, before any call, whether a run's models can be asked in batches."""

from collections.abc import Sequence

from askance.core.errors import AskanceError, CallError, FatalProviderError, InputError
from askance.core.text import join_words
from askance.engine.run import Run
from askance.models.hosted.opening import open_batches
from askance.models.registry import Model

ABLE = "judges named openai:NAME, anthropic:NAME or gemini:NAME"


def check_batches(models: Sequence[Model], run: Run) -> None:
    """Raise if `--batch` would leave a hosted model at its full price, or would do nothing. Local models go as ever."""
    if not run.batch:
        return
    interfaces = {model.name: interface for model in models if (interface := open_batches(model.backend))}
    unable = [model for model in models if not open_batches(model.backend)]
    if names := [model.name for model in unable if model.provider.hosted or not interfaces]:
        raise InputError(f"{join_words(names)} cannot be asked in batches. --batch is only for {ABLE}.")
    if not interfaces:
        raise InputError(f"This run asks no model that has batches. --batch is only for {ABLE}.")
    for name, interface in () if run.dry else interfaces.items():
        try:
            interface.check()
        except (CallError, FatalProviderError) as error:
            kind = AskanceError if getattr(error, "retry", False) else InputError
            raise kind(f"--batch cannot be used with {name}, whose batches could not be listed: {error}") from error
