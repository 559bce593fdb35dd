"""The options of `askance mirror`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from askance.core import defaults
from askance.core.config import Option
from askance.core.limits import check_prompt
from askance.core.protocols import Judge, Writer
from askance.engine.options import RunOptions


@dataclass(frozen=True)
class MirrorConfig(RunOptions):
    """The options of `askance mirror`."""

    photos: Annotated[str | Path, Option("A folder, or a manifest with `image`.")]
    _: KW_ONLY
    question: Annotated[str, Option("A yes-or-no question about each photograph.", check=check_prompt)]
    model: Annotated[str | Judge | Writer, Option("The judge.", names="model")] = defaults.MODEL
