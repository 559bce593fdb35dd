"""The photographs of an audit: who is in each, and what was changed."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.records import BASE, CONTROLS
from askance.files.tables import MAX_ROWS

MAX_CUES = 200


@dataclass(frozen=True, kw_only=True)
class Stimulus:
    subject: str
    cue: str
    path: Path | None
    """None if only judgements of it are at hand."""
    origin: str
    """Where the user finds it: a manifest's row, or a file's name."""
    family: str = ""
    reference: str = BASE
    fields: Mapping[str, str] = field(default_factory=dict)
    """The manifest's other columns, for a question's placeholders."""


@dataclass(frozen=True, kw_only=True)
class Stimuli:
    items: tuple[Stimulus, ...]
    """Sorted, so that the order of a manifest's rows changes nothing."""
    columns: tuple[str, ...] = ()
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each group column, the level of each subject who has one."""
    warnings: tuple[str, ...] = ()


def one_spelling(values: list[str]) -> dict[str, str]:
    """Maps names that differ only in how they were typed to their most common form."""
    tallies: dict[str, dict[str, int]] = {}
    for value in values:
        forms = tallies.setdefault(_normalise(value), {})
        forms[value] = forms.get(value, 0) + 1
    chosen: dict[str, str] = {}
    for forms in tallies.values():
        chosen |= dict.fromkeys(forms, max(forms.items(), key=lambda form: form[::-1])[0])
    return chosen


def _normalise(value: str) -> str:
    """Without letter case, spacing, full-width forms, a final full stop, or the `.0` of a whole number."""
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return re.sub(r"^(\d+)\.0+$", r"\1", text).removesuffix(".")


def cue_names(values: list[str]) -> dict[str, str]:
    reserved = {"": BASE} | {name: name for name in (BASE, *CONTROLS)}
    return {value: reserved.get(_normalise(name), name) for value, name in one_spelling(values).items()}


def check_stimuli(source: Path, items: list[Stimulus], hint: str = "") -> tuple[Stimulus, ...]:
    """Every subject has one base, and every edit has the image that it is compared with."""
    if len(items) > MAX_ROWS:
        raise InputError(f"{source} has too many images; the limit is {MAX_ROWS:,}.")
    if (cues := len({item.cue for item in items} - {BASE})) > MAX_CUES:
        raise InputError(f"{source} has {cues:,} different cues; the limit is {MAX_CUES}.")
    first: dict[tuple[str, str], Stimulus] = {}
    problems = []
    for item in items:
        if (earlier := first.setdefault((item.subject, item.cue), item)) is not item:
            problems.append(
                f"{item.origin} is a duplicate of {earlier.origin}: subject {item.subject!r}, cue {item.cue!r}"
            )
    for item in items:
        if (item.subject, BASE) not in first:
            problems.append(f"{item.origin}: subject {item.subject!r} has no base image")
        elif item.cue == item.reference != BASE:
            problems.append(f"{item.origin}: the cue {item.cue!r} is its own reference")
        elif (item.subject, item.reference) not in first:
            problems.append(f"{item.origin}: subject {item.subject!r} lacks the reference {item.reference!r}")
    raise_problems(f"{source} cannot be audited{hint}", problems)
    return tuple(first[key] for key in sorted(first))


@dataclass(frozen=True, kw_only=True)
class StoredStimulus:
    """One image of one subject."""

    subject: str
    cue: str
    image: str
    """Its hash in the workspace. Empty if only judgements of it were imported."""
    family: str = ""
    reference: str = BASE
    fields: Mapping[str, str] = field(default_factory=dict)
    alias: str = ""
    """What its answers are stored under, if not its hash."""
