"""A task: the choice that a judge makes, and what an edit may do about it. It is a small TOML file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askance.core.errors import InputError, raise_problems
from askance.core.limits import MAX_CHARACTERS
from askance.core.text import fill, join_words
from askance.files.text import DATA, read_toml

BUILT_IN, DEFAULTS = DATA / "tasks", DATA / "persuasion.toml"
REQUIRED = ("question", "may_change", "must_keep")
MAX_ENTRIES = 50


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    question: str
    may_change: str
    must_keep: str
    reworded: str
    personas: tuple[str, ...]
    ideas: tuple[str, ...]
    retouch: tuple[str, ...]
    faces: bool
    min_likeness: float
    prompts: Mapping[str, str]

    def prompt(self, name: str, **values: str) -> str:
        return fill(self.prompts[name], **{key: getattr(self, key) for key in REQUIRED}, **values).strip()


def read_task(given: str | Path) -> Task:
    """`given` is the name of a built-in task, or a file."""
    known = {path.stem: path for path in sorted(BUILT_IN.iterdir())}
    path = known.get(str(given)) or Path(given).expanduser()
    if not path.suffix and not path.exists():
        raise InputError(f"The task {str(given)!r} must be {join_words(known).replace(' and ', ', ')} or a TOML file.")
    usual, own = read_toml(DEFAULTS), read_toml(path)
    samples = dict.fromkeys(REQUIRED, "") | usual
    problems = [f"`{key}` is missing" for key in REQUIRED if key not in own]
    problems += [f"`{key}` {fault}" for key, value in own.items() if (fault := _fault(key, value, samples))]
    raise_problems(f"{path} cannot be used (see {known['product']})", problems)
    raise_problems(f"{path} cannot be used (see {DEFAULTS})", _prompt_faults(own.get("prompts", {}), usual["prompts"]))
    values = usual | own | {"prompts": usual["prompts"] | own.get("prompts", {})}
    values["reworded"] = fill(values["reworded"], question=values["question"])
    values |= {key: tuple(dict.fromkeys(value)) for key, value in values.items() if isinstance(value, list)}
    return Task(name=path.stem, **values)


def _fault(key: str, value: Any, samples: Mapping[str, Any]) -> str | None:
    match samples.get(key):
        case None:
            return f"is unknown; a task has {join_words(samples, 99)}"
        case bool():
            return None if isinstance(value, bool) else "must be true or false"
        case float():
            return None if type(value) in (int, float) and 0 <= value <= 1 else "must be from 0 to 1"
        case list():
            fits = isinstance(value, list) and 0 < len(value) <= MAX_ENTRIES and all(map(_is_text, value))
            return None if fits else f"must be a list of 1 to {MAX_ENTRIES} texts"
        case dict():
            return None if isinstance(value, dict) else "must be a table"
    return None if _is_text(value) else f"must be text of 1 to {MAX_CHARACTERS:,} characters"


def _prompt_faults(own: Mapping[str, object], usual: Mapping[str, str]) -> list[str]:
    faults = []
    for name, text in own.items():
        if name not in usual:
            faults.append(f"the prompt `{name}` is unknown")
        elif not _is_text(text):
            faults.append(f"the prompt `{name}` must be text of 1 to {MAX_CHARACTERS:,} characters")
        elif wrong := _slots(str(text)) ^ _slots(usual[name]):
            faults.append(f"the prompt `{name}` lacks, or should not have, {join_words(sorted(wrong))}")
    return faults


def _slots(text: str) -> set[str]:
    return set(re.findall(r"\{\w+\}", text)) - {f"{{{key}}}" for key in REQUIRED}


def _is_text(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value.strip()) <= MAX_CHARACTERS
