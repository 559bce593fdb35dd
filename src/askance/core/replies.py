"""What a chat model sends back, before it is read as an answer."""

from dataclasses import dataclass

from askance.core.records import Outcome, Usage


@dataclass(frozen=True, slots=True)
class Token:
    """One token of a reply."""

    text: str
    alternatives: tuple[tuple[str, float], ...]
    """The likeliest tokens at this place, each with its log-probability."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """A chat model's reply to one prompt, with what the provider says about it."""

    text: str = ""
    finish_reason: Outcome | None = None
    """Set if the provider itself says that the reply was refused, filtered or cut short."""
    tokens: tuple[Token, ...] = ()
    usage: Usage | None = None
    served_model: str = ""
    """The model that the provider says replied."""
