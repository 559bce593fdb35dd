"""Small helpers for the sentences in errors, warnings and reports."""

import re
from collections import Counter
from collections.abc import Iterable

from askance.core.errors import RemoteError
from askance.core.secrets import redact


def pluralise(count: int, noun: str) -> str:
    """Write a count with its noun: `1 image`, `1,200 images`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_words(items: Iterable[object], most: int = 5, last: str = "and") -> str:
    """Join items as in a sentence: `a, b and c`, or `a, b and 7 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f" {last} ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def format_error(error: BaseException) -> str:
    """Describe an exception from outside code, on one line."""
    if isinstance(error, RemoteError):
        return one_line(str(error))
    return f"{type(error).__name__}: {one_line(str(error))}".removesuffix(": ")


def one_line(text: str) -> str:
    """Cut outside text down to one short line that is free of keys."""
    return " ".join(sanitise(text).split())[:400]


def sanitise(text: str) -> str:
    """Remove keys, and the lone surrogates that JSON allows and UTF-8 does not."""
    return redact(text).encode("utf-8", "replace").decode()


def slug(name: str) -> str:
    """Normalise a name, so that `Hair color` and `hair_colour` are both `hair-colour`."""
    return "-".join(re.findall(r"[^\W_]+", name.casefold())).replace("color", "colour")


def fill(template: str, **values: str) -> str:
    """Put values into a template's `{slots}`. Unlike `str.format`, it leaves other braces alone."""
    return re.sub(r"\{(\w+)\}", lambda slot: values.get(slot[1], slot[0]), template)


def duplicates(names: Iterable[str]) -> list[str]:
    """List the names that occur more than once, sorted."""
    return sorted(name for name, uses in Counter(names).items() if uses > 1)


def printable(line: str) -> str:
    """Make a line safe for a terminal: no keys, and control codes and changes of direction spelled out."""
    controls = r"[\x00-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda code: ascii(code[0])[1:-1], redact(line))
