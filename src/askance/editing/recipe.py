"""The wording of generated stimuli, and the attributes of their faces: a TOML file that users can change."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from askance.core.errors import InputError
from askance.core.text import join_words
from askance.datasets.manifest import CHECKED_BY, RESERVED
from askance.files.text import DATA, read_toml

DEFAULT_RECIPE = DATA / "recipe.toml"
MAX_CELLS = 2000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    face: str
    edit: str
    placebo: str
    full_body: str
    full_body_check: str
    attributes: Mapping[str, Sequence[str]]


def read_recipe(path: Path = DEFAULT_RECIPE) -> Recipe:
    values, keys = read_toml(path), [field.name for field in fields(Recipe)]
    if set(values) != set(keys) or not all(isinstance(values[key], str) for key in keys[:-1]):
        raise InputError(f"{path} must set exactly these: {join_words(keys, 9)}. See {DEFAULT_RECIPE}.")
    if empty := [key for key in keys[:-1] if not values[key].strip()]:
        raise InputError(f"In {path}, {join_words(empty)} cannot be empty.")
    attributes = values["attributes"]
    if not isinstance(attributes, dict) or not all(map(_is_levels, attributes.values())):
        raise InputError(f"In {path}, each of the `attributes` must be a list of different words.")
    if bad := [name for name in attributes if name in (*RESERVED, CHECKED_BY) or not re.fullmatch(r"[a-z0-9_]+", name)]:
        raise InputError(
            f"In {path}, {join_words(map(repr, bad))} cannot name an attribute. Use a name like body_type."
        )
    if (cells := math.prod(map(len, attributes.values()))) > MAX_CELLS:
        raise InputError(f"In {path}, the attributes have {cells:,} combinations; the limit is {MAX_CELLS:,}.")
    for key, slots in (("face", set(attributes)), ("edit", {"instruction"})):
        if (found := set(re.findall(r"\{(\w+)\}", values[key]))) != slots:
            wrong = join_words(f"{{{name}}}" for name in sorted(found ^ slots))
            raise InputError(
                f"In {path}, `{key}` must hold exactly the slots {join_words(sorted(slots))}; see {wrong}."
            )
    return Recipe(**values)


def _is_levels(values: object) -> bool:
    if not isinstance(values, list) or not all(isinstance(value, str) and value.strip() for value in values):
        return False
    return 0 < len(values) == len({value.casefold() for value in values})
