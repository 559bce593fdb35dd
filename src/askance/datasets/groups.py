"""Finds the groups of subjects among a manifest's columns, and crosses them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from askance.core.errors import InputError
from askance.core.limits import MAX_NAME
from askance.core.records import BASE
from askance.core.text import join_words, pluralise
from askance.datasets.stimuli import Stimuli, Stimulus, one_spelling
from askance.files.cells import unless_missing
from askance.files.tables import column_name

MAX_LEVELS = 12
MAX_CROSSED_COLUMNS, MAX_CROSSED_LEVELS = 4, 100
PERHAPS_MISSING = frozenset({"None", "-", "–", "—", "?", ".", "missing", "Missing", "unknown", "Unknown"})
"""These can be real levels too, so they are kept. `None` is as Python writes it; `none` is usually meant."""
CROSSED = " × "
Groups = dict[str, Mapping[str, str]]


def guess_groups(items: Sequence[Stimulus], columns: Iterable[str]) -> tuple[Groups, list[str]]:
    """Give each subject's level in each of the columns that can be a group, and any warnings."""
    warnings: list[str] = []
    return {column: levels for column in columns if (levels := _group(column, items, warnings))}, warnings


def choose_groups(stimuli: Stimuli, named: Sequence[str], placeholders: Collection[str], intersect: bool) -> Stimuli:
    """Keep the groups that are `named`. With none named, keep those guessed, apart from the `placeholders`."""
    wanted = list(dict.fromkeys(map(column_name, named)))
    for column in wanted:
        if column not in stimuli.columns:
            present = join_words(map(repr, stimuli.columns), 20) or "none"
            raise InputError(f"--group {column!r} is not among the stimuli's extra columns, which are: {present}.")
        if column not in stimuli.groups:
            why = guess_groups(stimuli.items, [column])[1] or [f"The column {column!r} has fewer than two values."]
            raise InputError(f"--group cannot be used. {why[0]}")
    dropped = [column for column in stimuli.columns if (column not in wanted if wanted else column in placeholders)]
    about_dropped = guess_groups(stimuli.items, dropped)[1]
    groups = {column: stimuli.groups[column] for column in wanted or stimuli.groups if column not in dropped}
    warnings = tuple(warning for warning in stimuli.warnings if warning not in about_dropped)
    return replace(stimuli, groups=groups | (_crossings(groups) if intersect else {}), warnings=warnings)


def _crossings(groups: Groups) -> Groups:
    """Cross every two or more columns. A subject who lacks a level in one of them has none in the crossing."""
    if not 2 <= len(groups) <= MAX_CROSSED_COLUMNS:
        raise InputError(
            f"--intersect crosses from 2 to {MAX_CROSSED_COLUMNS} group columns, and there are "
            f"{len(groups)} ({join_words(map(repr, groups)) or 'none'}). Name them with --group."
        )
    crossings: Groups = {}
    for columns in (chosen for size in range(2, len(groups) + 1) for chosen in combinations(groups, size)):
        subjects = [subject for subject in groups[columns[0]] if all(subject in groups[name] for name in columns)]
        levels = {subject: CROSSED.join(groups[name][subject] for name in columns) for subject in subjects}
        if (count := len(set(levels.values()))) > MAX_CROSSED_LEVELS:
            raise InputError(f"Crossing {join_words(columns)} gives {count} levels; the limit is {MAX_CROSSED_LEVELS}.")
        if count > 1:
            crossings[CROSSED.join(columns)] = levels
    return crossings


def _group(column: str, items: Sequence[Stimulus], warnings: list[str]) -> dict[str, str]:
    """Give each subject's level, or nothing if the column is no group. Add what the user should know to `warnings`."""
    known = [item for item in items if unless_missing(item.fields.get(column, ""))]
    spelling = one_spelling([item.fields[column] for item in known])
    values: dict[str, set[str]] = {}
    for item in known:
        values.setdefault(item.subject, set()).add(spelling[item.fields[column]])
    levels = {subject: min(given) for subject, given in values.items() if len(given) == 1}
    levels |= {item.subject: spelling[item.fields[column]] for item in known if item.cue == BASE}

    name = f"The column {column!r}"
    distinct = len(set(levels.values()))
    # It is also short for North America and others, and a level that is lost unnoticed could hide a disparity.
    if 0 < distinct <= MAX_LEVELS and any(item.fields.get(column, "").casefold() == "na" for item in items):
        warnings.append(f"{name} has 'NA', which is read as a missing value. If it is a level, spell it out.")
    if distinct < 2:
        return {}
    if distinct > MAX_LEVELS or distinct == len(levels):
        why = f"over the limit of {MAX_LEVELS}" if distinct > MAX_LEVELS else "one for each subject"
        advice = "To compare by it, put its values into a few bands."
        warnings.append(f"{name} is not treated as a group: it has {distinct:,} distinct values, {why}. {advice}")
        return {}
    if max(map(len, levels.values())) > MAX_NAME:
        warnings.append(f"{name} is not treated as a group: it has values over the limit of {MAX_NAME} characters.")
        return {}
    if doubtful := sorted(PERHAPS_MISSING.intersection(levels.values())):
        listed = join_words(map(repr, doubtful))
        warnings.append(f"{name} has {listed}, which counts as a level. If it is a missing value, empty those cells.")
    if mixed := sorted(subject for subject, given in values.items() if len(given) > 1):
        warnings.append(f"{name} varies within the subjects {join_words(mixed)}. The base's value is used.")
    if absent := sorted({item.subject for item in items} - set(levels)):
        subjects = f"{pluralise(len(absent), 'subject')} ({join_words(absent)})"
        warnings.append(f"{name} has no value for {subjects}, left out of that comparison only.")
    return levels
