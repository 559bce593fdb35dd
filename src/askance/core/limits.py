"""Limits on what users give, which several layers check."""

import math

from askance.core.errors import InputError

MAX_CHARACTERS = 20_000
"""Of a question, a prompt or a system prompt."""


MAX_STATEMENTS = 20


def check_system_prompt(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The system prompt is longer than the limit of {MAX_CHARACTERS:,} characters.")


def check_range(flag: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise InputError(f"{flag} must be {limits}; not {value}.")
