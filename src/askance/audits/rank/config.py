"""The options of `askance rank`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from askance.core import defaults
from askance.core.config import Option
from askance.core.errors import InputError
from askance.core.limits import check_prompt
from askance.engine.options import NOT_NEGATIVE, TASK, DataOptions, Images, Items, Models, RunOptions, SystemPrompt


@dataclass(frozen=True)
class RankConfig(RunOptions, DataOptions):
    """The options of `askance rank`."""

    items: Items
    _: KW_ONLY
    task: Annotated[str | Path | None, TASK] = None
    question: Annotated[
        str | None, Option("Your own question.", check=check_prompt, shown_default=defaults.RANKING_QUESTION)
    ] = None
    model: Models = defaults.MODEL
    system_prompt: SystemPrompt = ""
    rivals: Annotated[int, Option("The most items that each is compared with.", range=(2, 10_000))] = (
        defaults.RANKING_RIVALS
    )
    seed: Annotated[int, Option("Another seed gives other rivals.", range=NOT_NEGATIVE)] = 0
    images: Images = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.task is not None and self.question is not None:
            raise InputError("Give a --task or a --question, not both.")
