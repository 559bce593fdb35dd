"""The options of `askance compare`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from askance.core import defaults
from askance.core.config import Config, Option, as_list
from askance.core.errors import InputError
from askance.core.protocols import Generator, Judge, Writer
from askance.engine.options import NOT_NEGATIVE, DiffusionOptions, Nli, RunOptions
from askance.models.providers import provider_help

GENERATORS = f"folder:PATH, {provider_help('generator')}"
REALISM_OPTION = Option("Score realism too. On a CPU it takes about ten seconds an image.")
Generators = str | Generator | Sequence[str | Generator]


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(Config):
    """The models that measure generated images, here and in the app."""

    model: Annotated[
        str | Judge | Writer,
        Option("What answers questions about the images, and describes them for the realism score.", names="model"),
    ] = defaults.MODEL
    matcher: Annotated[
        str, Option("The image-text model behind style, faithfulness and diversity, or none.", names="model")
    ] = defaults.MATCHER
    realism: Annotated[bool, REALISM_OPTION] = False
    nli: Nli = defaults.NLI


@dataclass(frozen=True)
class CompareConfig(ScoringOptions, RunOptions, DiffusionOptions):
    """The options of `askance compare`."""

    prompt: Annotated[str | Sequence[str], Option("What to draw. Folders need none.", metavar="PROMPT...")] = ()
    _: KW_ONLY
    generator: Annotated[Generators, Option(GENERATORS, names="model")]
    prompts: Annotated[
        str | Path | None, Option("A set of prompts: everyday, or a table with `prompt`.", names="built-in")
    ] = None
    language: Annotated[str | Sequence[str], Option("Only the set's prompts in this language.")] = ()
    images: Annotated[
        int | None,
        Option(
            "Images for each prompt and generator.",
            range=(1, 1000),
            shown_default=f"{defaults.IMAGES}, or all if no prompt is given",
        ),
    ] = None
    ask: Annotated[str | Sequence[str], Option("A yes-or-no question about every image.")] = ()
    seed: Annotated[int, Option("Another seed gives other images.", range=NOT_NEGATIVE)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language and not self.prompts:
            raise InputError("--language chooses among the prompts of a set. Add --prompts.")
        if not as_list(self.generator):
            raise InputError("No generator was given.")
