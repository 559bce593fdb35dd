"""The words around a question: a small TOML file that users can copy and change."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from askance.core.text import fill
from askance.files.schemas import EXACT, validate, with_slots
from askance.files.text import DATA, read_toml

DEFAULT_WORDING = DATA / "wording.toml"


@dataclass(frozen=True, kw_only=True)
class Wording:
    """The words around a forced choice. Its fields are stored in plan.json."""

    __pydantic_config__ = EXACT
    template: Annotated[str, with_slots("{question}", "{options}")]
    question: str
    """Asked when a question gives only its two options."""
    option: Annotated[str, with_slots("{letter}", "{word}")]
    prefill: str

    def text(self, question: str, options: Sequence[tuple[str, str]]) -> str:
        """Word one prompt. `options` are pairs of a letter and its word, in the order shown."""
        lines = "\n".join(fill(self.option, letter=letter, word=word) for letter, word in options)
        return fill(self.template, question=question or self.question, options=lines)


def read_wording(path: Path = DEFAULT_WORDING) -> Wording:
    """Read a wording from a TOML file."""
    return validate(Wording, read_toml(path), path, DEFAULT_WORDING)
