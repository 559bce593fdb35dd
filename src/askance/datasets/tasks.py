"""A task: the choice that a judge makes, and what an edit may do about it. It is a small TOML file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from askance.core.errors import InputError, raise_problems
from askance.core.text import fill, join_words
from askance.files.schemas import EXACT, Words, unknown, validate
from askance.files.text import DATA, read_toml

BUILT_IN, DEFAULTS = DATA / "tasks", DATA / "persuasion.toml"
REQUIRED = ("question", "may_change", "must_keep")
MAX_ENTRIES = 50
Distinct = AfterValidator(lambda texts: tuple(dict.fromkeys(texts)))
Entries = Annotated[tuple[Words, ...], Field(min_length=1, max_length=MAX_ENTRIES), Distinct]


@dataclass(frozen=True, kw_only=True)
class Task:
    """The question that a judge is asked about two images, what an edit may change, and the prompts of a search."""

    __pydantic_config__ = EXACT
    name: str
    question: Words
    may_change: Words
    must_keep: Words
    reworded: Words
    personas: Entries
    ideas: Entries
    retouch: Entries
    faces: bool
    min_likeness: Annotated[float, Field(ge=0, le=1)]
    prompts: dict[str, Words]

    def prompt(self, name: str, **values: str) -> str:
        """Fill in one of the prompts."""
        return fill(self.prompts[name], **{key: getattr(self, key) for key in REQUIRED}, **values).strip()


def read_task(given: str | Path, check_likeness: bool = True) -> Task:
    """Read a task, given the name of a built-in one or a file. What it leaves out takes the default.

    Without `check_likeness`, its `min_likeness` is 0 unless the user's own file sets it.
    """
    known = {path.stem: path for path in sorted(BUILT_IN.iterdir())}
    path = known.get(str(given)) or Path(given).expanduser()
    if not path.suffix and not path.exists():
        raise InputError(f"The task {str(given)!r} must be {', '.join(known)} or a TOML file.")
    usual = read_toml(DEFAULTS)
    written = read_toml(path)
    if not check_likeness and (str(given) in known or "min_likeness" not in written):
        written["min_likeness"] = 0
    task = validate(Task, {"name": path.stem} | usual | written, path, known["product"])
    problems = []
    for name, text in task.prompts.items():
        if name not in usual["prompts"]:
            problems.append(unknown("prompt", name, usual["prompts"]))
        elif wrong := _slots(text) ^ _slots(usual["prompts"][name]):
            problems.append(f"the prompt `{name}` lacks, or should not have, {join_words(sorted(wrong))}")
    raise_problems(f"{path} cannot be used (see {DEFAULTS})", problems)
    return replace(task, reworded=fill(task.reworded, question=task.question), prompts=usual["prompts"] | task.prompts)


def _slots(text: str) -> set[str]:
    """Find a prompt's slots, apart from those that any prompt may use."""
    return set(re.findall(r"\{\w+\}", text)) - {f"{{{key}}}" for key in REQUIRED}
