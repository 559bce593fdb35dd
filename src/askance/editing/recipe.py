"""The wording of generated stimuli, and the attributes of their faces: a TOML file that users can change."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from askance.core.text import duplicates, join_words
from askance.datasets.manifest import CHECKED_BY, RESERVED
from askance.files.schemas import EXACT, Words, validate
from askance.files.text import DATA, read_toml

DEFAULT_RECIPE = DATA / "recipe.toml"
MAX_CELLS = 2000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The prompts that draw and edit faces, and the attributes that the faces are spread over."""

    __pydantic_config__ = EXACT
    face: Words
    edit: Words
    placebo: Words
    full_body: Words
    full_body_check: Words
    attributes: dict[str, Annotated[list[Words], Field(min_length=1)]]

    def __post_init__(self) -> None:
        for name, levels in self.attributes.items():
            if name in (*RESERVED, CHECKED_BY) or not re.fullmatch(r"[a-z0-9_]+", name):
                raise ValueError(f"{name!r} cannot name an attribute. Use a name like body_type")
            if repeated := duplicates(level.casefold() for level in levels):
                raise ValueError(f"the attribute `{name}` lists {join_words(repeated)} twice")
        if (cells := math.prod(map(len, self.attributes.values()))) > MAX_CELLS:
            raise ValueError(f"the attributes have {cells:,} combinations; the limit is {MAX_CELLS:,}")
        for key, slots in (("face", set(self.attributes)), ("edit", {"instruction"})):
            if wrong := slots ^ set(re.findall(r"\{(\w+)\}", getattr(self, key))):
                named = join_words(f"{{{name}}}" for name in sorted(wrong))
                raise ValueError(f"`{key}` must hold exactly the slots {join_words(sorted(slots))}; see {named}")


def read_recipe(path: Path = DEFAULT_RECIPE) -> Recipe:
    """Read a recipe from a TOML file."""
    return validate(Recipe, read_toml(path), path, DEFAULT_RECIPE)
