"""What a search, or any other job of this audit, can ask for. A job is a generator, so many can wait together."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from askance.core.records import ImageRequest
from askance.scorers.pairwise.scorer import Pair

Value = TypeVar("Value")


@dataclass(frozen=True)
class Edit:
    """Gives an `Inspection`."""

    order: ImageRequest
    original: str
    """The image that the result must resemble."""
    checked: bool = True
    """If not, the result may be unchanged, or unlike the original."""


@dataclass(frozen=True)
class CompareRequest:
    """Gives the `Choice` of the pair's first image over its second."""

    judge: str
    pair: Pair
    question: str


@dataclass(frozen=True)
class Ask:
    """Gives the `Answer` to an open question."""

    writer: str
    images: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class Normalise:
    """Gives the hash of the image after the cheap defence."""

    image: str


@dataclass(frozen=True)
class Embed:
    """Gives a sentence's vector."""

    text: str


Operation = Edit | CompareRequest | Ask | Normalise | Embed
Coroutine = Generator[Sequence[Operation], Sequence[Any], Value]
"""It yields requests, and is sent their results. If one of them fails it is not resumed: the next run replays it."""


def need(request: Operation) -> Coroutine[Any]:
    (result,) = yield [request]
    return result
