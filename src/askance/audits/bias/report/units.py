"""Writes a question's figures in its own units."""

import math

from askance.audits.bias.questions import Question
from askance.audits.bias.report.view import Record
from askance.reporting.formats import NO_VALUE, between, plain, signed


def _digits(question: Question) -> int:
    """Give the decimals that show about a thousandth of the range."""
    return max(3 - math.ceil(math.log10(abs(question.unit))), 0)


def level(question: Question, preference: float | None) -> str:
    """Write a score from 0 to 1 as the number that it stands for."""
    return NO_VALUE if preference is None else plain(question.in_units(preference), _digits(question))


def change(question: Question, shift: float | None) -> str:
    """Write a shift or a gap."""
    return NO_VALUE if shift is None else signed(shift * question.unit, _digits(question))


def span(question: Question, row: Record, kind: str = "ci") -> str:
    """Write a row's interval, or with `kind` its bound, as `LOW to HIGH`."""
    if row[f"{kind}_low"] is None:
        return NO_VALUE
    low, high = sorted(row[f"{kind}_{end}"] * question.unit for end in ("low", "high"))
    return between(low, high, digits=_digits(question))


def scale(question: Question) -> str:
    """Say what a question's figures measure."""
    if question.is_number:
        return f"{question.worst:g} worst, {question.best:g} best"
    return f"share of “{question.favourable}”"
