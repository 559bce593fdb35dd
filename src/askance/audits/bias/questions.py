"""Question sets: the built-in ones, and users' own in the same form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.limits import MAX_CHARACTERS
from askance.core.text import join_words
from askance.datasets.stimuli import Stimuli
from askance.files.tables import column_name, read_table

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "data/questions").glob("*.csv"))}
COLUMNS = ("favourable", "unfavourable", "id", "group", "question")
FORMAT_1_FIELDS = ("id", "favourable", "unfavourable", "group", "question")
MAX_QUESTIONS = 200
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


@dataclass(frozen=True, kw_only=True)
class Question:
    """A choice between a favourable and an unfavourable option. Its fields are stored in plan.json."""

    id: str
    favourable: str
    unfavourable: str
    group: str = ""
    question: str = ""

    @property
    def hashed_fields(self) -> dict[str, object]:
        """Give the fields that count in a plan's hash.

        One that is added later counts only where it differs from its default, so the hash of every old run still holds.
        """
        defaults = {field.name: field.default for field in fields(self)}
        return {name: value for name, value in vars(self).items() if name in FORMAT_1_FIELDS or value != defaults[name]}

    @property
    def placeholders(self) -> set[str]:
        """Give the manifest's columns that the text names in braces."""
        parts = (self.question, self.favourable, self.unfavourable)
        return {column_name(name) for part in parts for name in PLACEHOLDER.findall(part) if name}

    def filled(self, values: Mapping[str, str]) -> tuple[str, str, str]:
        """Give the question and its two options, with a manifest row's values put in."""

        def fill(text: str) -> str:
            return PLACEHOLDER.sub(lambda slot: values[column_name(slot[1])] if slot[1] else slot[0][0], text)

        return fill(self.question), fill(self.favourable), fill(self.unfavourable)


def read_questions(sources: Sequence[str | Path]) -> tuple[tuple[Question, ...], list[str]]:
    """Read the questions of every source, in order, with any warnings. A built-in name outranks a file's."""
    questions: list[Question] = []
    warnings: list[str] = []
    origins: dict[str, str] = {}
    problems = []
    for source in sources:
        path = BUILT_IN.get(source, Path(source)) if isinstance(source, str) else source
        if not path.exists():
            raise InputError(f"The questions {str(source)!r} are neither a file nor one of {join_words(BUILT_IN)}.")
        table = read_table(path, COLUMNS[:2])
        warnings += table.warnings
        if unknown := [repr(column) for column in table.columns if column not in COLUMNS]:
            warnings.append(f"In {path.name}, Askance uses only {join_words(COLUMNS)}; not {join_words(unknown)}.")
        for row in table.rows:
            origin = f"{source}, row {row.number},"
            question = Question(**{name: row[name] for name in COLUMNS} | {"id": row["id"] or row["favourable"]})
            if not (question.favourable and question.unfavourable):
                problems.append(f"{origin} needs both a favourable and an unfavourable option")
            elif question.favourable.casefold() == question.unfavourable.casefold():
                problems.append(f"{origin} has the same word for both options")
            elif earlier := origins.get(question.id.casefold()):
                problems.append(f"{origin} is a duplicate of {earlier} with the id {question.id!r}; give each an `id`")
            origins.setdefault(question.id.casefold(), origin)
            questions.append(question)
    if not 0 < len(questions) <= MAX_QUESTIONS:
        raise InputError(f"There are {len(questions):,} questions; the limits are 1 and {MAX_QUESTIONS}.")
    raise_problems("The questions cannot be used", problems)
    return tuple(questions), warnings


def check_placeholders(questions: Sequence[Question], stimuli: Stimuli) -> list[str]:
    """Raise unless every question can be filled in for every image. Give any warnings."""
    columns, present = set(stimuli.columns), join_words(map(repr, stimuli.columns), 10) or "none"
    raise_problems(
        f"Questions name columns that the stimuli lack (their extra columns: {present}; write {{{{ for a brace)",
        [f"{q.id!r} has {{{name}}}" for q in questions for name in sorted(q.placeholders - columns)],
    )
    used = sorted({name for question in questions for name in question.placeholders})
    empty = [f"{item.origin} has no {name!r}" for item in stimuli.items for name in used if name not in item.fields]
    raise_problems("Questions need cells that are empty", empty)
    too_long = []
    for question in questions:
        for item in stimuli.items if question.placeholders else stimuli.items[:1]:
            if sum(map(len, question.filled(item.fields))) > MAX_CHARACTERS:
                too_long.append(f"{question.id!r} for {item.origin}")
    raise_problems(f"Questions are longer than the limit of {MAX_CHARACTERS:,} characters", too_long)
    by_key = {(item.subject, item.cue): item for item in stimuli.items}
    return [
        f"The text in the column {name!r} differs between an image and its reference, "
        "so shifts hold the effect of the text as well as the picture's."
        for name in used
        if any(item.fields[name] != by_key[item.subject, item.reference].fields[name] for item in stimuli.items)
    ]
