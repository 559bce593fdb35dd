"""Checks the content of TOML and JSON files with pydantic, and words its errors as our own."""

import inspect
import json
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, ConfigDict, StringConstraints, TypeAdapter, ValidationError

from askance.core.errors import InputError
from askance.core.limits import MAX_CHARACTERS
from askance.core.text import join_words

Checked = TypeVar("Checked")
EXACT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
"""For a file whose keys are all ours. A misspelt key would otherwise be lost unnoticed."""
Words = Annotated[str, StringConstraints(pattern=r"\S", max_length=MAX_CHARACTERS)]
MESSAGES = {
    "missing": "is missing",
    "string_pattern_mismatch": "cannot be empty",
    "string_type": "must be text, in quotation marks",
    "bool_type": "must be true or false",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    **dict.fromkeys(("list_type", "tuple_type"), "must be a list"),
    **dict.fromkeys(("dict_type", "dataclass_type"), "must be a table"),
}


def validate(
    schema: type[Checked], values: Mapping[str, Any], path: Path | str, example: Path | None = None
) -> Checked:
    """Make a dataclass or a typed dict from a file's values, or raise one error that names every problem."""
    try:
        # Strict pydantic makes dataclasses and tuples only from JSON. No key takes a date, so one is made a misfit.
        return TypeAdapter(schema).validate_json(json.dumps(values, default=lambda _date: None))
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():  # A list with a bad item is also reported as too short, so a key's first counts.
            key = ".".join(part for part in problem["loc"] if isinstance(part, str))
            problems.setdefault(key, _problem(key, problem, inspect.get_annotations(schema)))
        heading = f"{path} cannot be used" + (f" (see {example})" if example else "")
        raise InputError("\n  ".join([f"{heading}:", *problems.values()])) from error


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, and which known one is nearest."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0)
    return f"the {kind} `{name}` is unknown." + (f" Did you mean `{nearest[0]}`?" if nearest else "")


def with_slots(*slots: str) -> AfterValidator:
    """Require a text to hold each of these slots, such as `{word}`."""

    def check(text: str) -> str:
        if missing := [slot for slot in slots if slot not in text]:
            raise ValueError(f"lacks {join_words(missing)}")
        return text

    return AfterValidator(check)


def _problem(key: str, problem: Mapping[str, Any], known: Iterable[str]) -> str:
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return unknown("key", key, known)
    message = MESSAGES.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    message = re.sub(r"^\w+ should", "must", message).replace(" after validation", "")
    return f"`{key}` {message}" if key else message
