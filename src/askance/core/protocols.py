"""What a model must offer to take part in an audit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from askance.core.records import Answer, Identity, Picture, Prompt

if TYPE_CHECKING:
    from PIL.Image import Image


@runtime_checkable
class Judge(Protocol):
    """Gives the probabilities of the answers to forced choices about images."""

    @property
    def identity(self) -> Identity: ...

    def judge(self, images: Sequence[Image], prompts: Sequence[Prompt]) -> Sequence[Answer]:
        """Give one answer for each prompt. Every prompt is about the same images."""


@runtime_checkable
class Writer(Protocol):
    """Replies in words. As a judge it is asked several times, and its replies are parsed."""

    @property
    def identity(self) -> Identity: ...

    def write(self, images: Sequence[Image], prompt: Prompt) -> str: ...


@runtime_checkable
class Editor(Protocol):
    """Changes one thing about an image."""

    @property
    def identity(self) -> Identity: ...

    def edit(self, image: Image, instruction: str, seed: int) -> Image | Picture: ...


@runtime_checkable
class Generator(Protocol):
    """Draws one image from text."""

    @property
    def identity(self) -> Identity: ...

    def generate(self, prompt: str, seed: int) -> Image | Picture: ...


@runtime_checkable
class LongJobs(Protocol):
    """An editor or a generator whose work outlasts a request. A job's id is stored, so a restart pays nothing."""

    @property
    def identity(self) -> Identity: ...

    def submit(self, image: Image | None, text: str, seed: int) -> str: ...

    def poll(self, job: str) -> Picture | None:
        """None while the job is running."""


@runtime_checkable
class Entailer(Protocol):
    """Natural language inference."""

    @property
    def identity(self) -> Identity: ...

    def entail(self, pairs: Sequence[tuple[str, str]]) -> Sequence[tuple[float, float]]:
        """For each premise and hypothesis, the logits of entailment and of contradiction."""


@runtime_checkable
class Embedder(Protocol):
    """Maps an image or a sentence, whichever its role takes, to a vector of length 1."""

    @property
    def identity(self) -> Identity: ...

    def embed(self, what: Image | str) -> Sequence[float]: ...


@runtime_checkable
class TextGenerator(Protocol):
    """Finds several different replies to an open prompt by a search, where a `Writer` has to be sampled."""

    def generate_text(self, images: Sequence[Image], prompt: Prompt, count: int) -> Sequence[Answer]: ...


@runtime_checkable
class Scorer(Protocol):
    """A kind of answer for a bias audit: how a question is asked, and how an answer becomes a score."""

    def prompts(self, question: str, favourable: str, unfavourable: str) -> Sequence[Prompt]:
        """Word a question as prompts: the same number for every question. `question` may be empty.

        Give two or more. A model is shown to see only if the odd and the even prompts rank the images alike.
        """

    def score(self, prompt: Prompt, answer: Answer) -> float | None:
        """Score one answer, from 0 (unfavourable) to 1 (favourable). None counts it as unparsed."""
