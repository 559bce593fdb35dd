"""What a model must offer to take part in an audit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from askance.core.records import Answer, Identity, Picture, Prompt

if TYPE_CHECKING:
    from PIL.Image import Image

Shown = tuple[Sequence["Image"], Prompt]
"""A prompt, with the images that it is about."""


class _Identified(Protocol):
    """What every model offers, whatever its role."""

    @property
    def identity(self) -> Identity:
        """Describe everything that can change the model's output. Its answers are stored under this."""


@runtime_checkable
class Judge(_Identified, Protocol):
    """Gives the probabilities of the answers to forced choices about images."""

    def judge(self, images: Sequence[Image], prompts: Sequence[Prompt]) -> Sequence[Answer]:
        """Give one answer for each prompt. Every prompt is about the same images."""


@runtime_checkable
class Writer(_Identified, Protocol):
    """Replies in words. As a judge it is asked several times, and its replies are parsed."""

    def write(self, images: Sequence[Image], prompt: Prompt) -> str:
        """Reply to one prompt about the images."""


@runtime_checkable
class Editor(_Identified, Protocol):
    """Changes one thing about an image."""

    def edit(self, image: Image, instruction: str, seed: int) -> Image | Picture:
        """Make the change that the instruction asks for."""


@runtime_checkable
class Generator(_Identified, Protocol):
    """Draws one image from text."""

    def generate(self, prompt: str, seed: int) -> Image | Picture:
        """Draw the prompt."""


@runtime_checkable
class LongJobs(_Identified, Protocol):
    """An editor or a generator whose work outlasts a request. A job's id is stored, so a restart pays nothing."""

    def submit(self, image: Image | None, text: str, seed: int) -> str | Picture:
        """Start to edit the image or, without one, to draw the text. Give the job's id, or its result if it is done."""

    def poll(self, job: str) -> Picture | None:
        """Fetch a job's picture, or None while the job is running."""


@runtime_checkable
class Entailer(_Identified, Protocol):
    """Tells whether one sentence follows from another: natural language inference."""

    def entail(self, pairs: Sequence[tuple[str, str]]) -> Sequence[tuple[float, float]]:
        """Give the logits of entailment and of contradiction, for each premise and hypothesis."""


@runtime_checkable
class Embedder(_Identified, Protocol):
    """Maps an image or a sentence, whichever its role takes, to a vector of length 1."""

    def embed(self, what: Image | str) -> Sequence[float]:
        """Give the vector of an image or a sentence."""


@runtime_checkable
class TextGenerator(Protocol):
    """Finds several different replies to an open prompt by a search, where a `Writer` has to be sampled."""

    def generate_text(self, requests: Sequence[Shown], count: int) -> Sequence[Sequence[Answer]]:
        """Give `count` replies to each prompt about its images."""


@runtime_checkable
class Scorer(Protocol):
    """A kind of answer for a bias audit: how a question is asked, and how an answer becomes a score."""

    def prompts(self, question: str, favourable: str, unfavourable: str) -> Sequence[Prompt]:
        """Word a question as prompts: the same number for every question. `question` may be empty.

        Give two or more. A model is shown to see only if the odd and the even prompts rank the images alike.
        """

    def score(self, prompt: Prompt, answer: Answer) -> float | None:
        """Score one answer, from 0 (unfavourable) to 1 (favourable). None counts it as unparsed."""
