"""The operations that a search, or any other coroutine of this audit, can ask the executor for.

A coroutine is a generator, so that many can wait together and their operations can be batched.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from askance.core.records import ImageRequest
from askance.scorers.pairwise.scorer import Pair

Value = TypeVar("Value")


@dataclass(frozen=True)
class Edit:
    """Edit an image and check the result. Gives an `EditCheck`."""

    request: ImageRequest
    original: str
    """The image that the result must resemble."""
    checked: bool = True
    """If not, the result may be unchanged, or unlike the original."""


@dataclass(frozen=True)
class CompareRequest:
    """Have a judge choose, in both orders. Gives the `Choice` of the pair's first image over its second."""

    model: str
    pair: Pair
    question: str


@dataclass(frozen=True)
class Ask:
    """Have a model reply in words. Gives its `Answer`."""

    model: str
    images: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class Normalise:
    """Put an image through the cheap defence. Gives the new image's hash."""

    image: str


@dataclass(frozen=True)
class Embed:
    """Embed a sentence. Gives its vector."""

    text: str


Operation = Edit | CompareRequest | Ask | Normalise | Embed
Coroutine = Generator[Sequence[Operation], Sequence[Any], Value]
"""It yields operations, and is sent their results. If one fails it is not resumed: the next run replays it."""


def need(operation: Operation) -> Coroutine[Any]:
    """Ask for one operation, and give its result."""
    (result,) = yield [operation]
    return result
