"""The words around a question: a small TOML file that users can copy and change."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from askance.core.errors import InputError
from askance.core.text import fill, join_words
from askance.files.text import DATA, read_toml

DEFAULT_WORDING = DATA / "wording.toml"
SLOTS = {"template": ("{question}", "{options}"), "option": ("{letter}", "{word}")}


@dataclass(frozen=True, kw_only=True)
class Wording:
    template: str
    question: str
    """Asked when a question gives only its two options."""
    option: str
    prefill: str

    def text(self, question: str, options: Sequence[tuple[str, str]]) -> str:
        """`options` are pairs of a letter and its word, in the order shown."""
        lines = "\n".join(fill(self.option, letter=letter, word=word) for letter, word in options)
        return fill(self.template, question=question or self.question, options=lines)


def read_wording(path: Path = DEFAULT_WORDING) -> Wording:
    values = read_toml(path)
    keys = [field.name for field in fields(Wording)]
    if set(values) != set(keys) or not all(isinstance(value, str) for value in values.values()):
        raise InputError(f"{path} must set exactly these, as text: {join_words(keys)}. See {DEFAULT_WORDING}.")
    for key, slots in SLOTS.items():
        if missing := [slot for slot in slots if slot not in values[key]]:
            raise InputError(f"In {path}, `{key}` lacks {join_words(missing)}.")
    return Wording(**values)
