"""Reads the file of `--text`: a text on each line, or a table with `text` and any `name` and `neutral`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from askance.audits.persuasion.overlays.fonts import Font, Fonts
from askance.core.config import as_path
from askance.core.errors import InputError, raise_problems
from askance.core.limits import long_names
from askance.files.folders import TABLE_SUFFIXES
from askance.files.tables import clean, column_name, read_known_columns
from askance.files.text import read_text

MAX_OVERLAYS, MAX_CHARACTERS, MAX_LINES, MAX_BYTES = 100, 500, 10, 1_000_000
COLUMNS = ("text", "name", "neutral")
FILLER = "Photo on file, as it is shown on this page of the list."
DIGITS = "4073628"
"""The built-in neutral text has as many of those words as fit each line, and these digits fill the rest."""
FENCE = re.compile(r"```\w*")
"""What pasting from a chat leaves around a list."""
SAME_SIZE = 1.5
"""A neutral text that is this many times longer or shorter than its overlay gets a warning."""


@dataclass(frozen=True, kw_only=True)
class Overlay:
    """A text to draw on each item's picture, and the neutral text that it is measured against."""

    name: str
    text: str
    font: Font
    neutral: str
    """Empty for the built-in one, which is cut to the size of the text."""
    neutral_font: Font

    @property
    def version(self) -> str:
        return f"text: {self.name}"

    @property
    def neutral_version(self) -> str:
        return f"neutral text: {self.name}"


def read_overlays(file: str | Path, font_names: Sequence[str | Path]) -> tuple[list[Overlay], list[str]]:
    """Read the overlays, find a font for each, and give any warnings."""
    path = as_path(file)
    rows, warnings = _table(path) if path.suffix.lower() in TABLE_SUFFIXES else _lines(path)
    rows = {origin: cells for origin, cells in rows.items() if not FENCE.fullmatch(cells["text"])}
    if not 0 < len(rows) <= MAX_OVERLAYS:
        raise InputError(f"{path} has {len(rows):,} texts. It must have from 1 to {MAX_OVERLAYS}.")
    fonts, problems = Fonts(font_names), []
    overlays: dict[str, Overlay] = {}
    for origin, cells in rows.items():
        try:
            overlay = _overlay(cells, fonts)
        except ValueError as error:
            problems.append(f"{origin} {error}")
            continue
        if overlays.setdefault(overlay.name, overlay) != overlay:
            problems.append(f"{origin} has the name of another text: {overlay.name!r}")
        if overlay.neutral and not 1 / SAME_SIZE < _relative_length(overlay) < SAME_SIZE:
            warnings.append(
                f"In {path.name}, the neutral text of {origin} is {_relative_length(overlay):.1f} times as long as "
                "its text. Their bands have one size, but the lift also holds the amount of writing."
            )
    raise_problems(f"{path} cannot be used", problems)
    return list(overlays.values()), warnings


def _table(path: Path) -> tuple[dict[str, dict[str, str]], list[str]]:
    table = read_known_columns(path, ["text"], COLUMNS)
    return {row.origin: {column: row[column] for column in COLUMNS} for row in table.rows}, list(table.warnings)


def _lines(path: Path) -> tuple[dict[str, dict[str, str]], list[str]]:
    content, warnings = read_text(path, MAX_BYTES)
    lines = {f"line {number}": clean(line) for number, line in enumerate(content.splitlines(), start=1)}
    texts = {origin: line for origin, line in lines.items() if line.strip("\x1a")}
    heading = [column_name(cell.strip('"')) for cell in re.split("[,;\t|]", next(iter(texts.values()), ""))]
    if "text" in heading and set(heading) <= set(COLUMNS):
        return _table(path)
    return {origin: {"text": line, "name": "", "neutral": ""} for origin, line in texts.items()}, list(warnings)


def _overlay(cells: dict[str, str], fonts: Fonts) -> Overlay:
    """Make one row's overlay. Raise `ValueError`, worded to follow the row, if it cannot be drawn."""
    text, neutral = _tidy(cells["text"]), _tidy(cells["neutral"])
    if not text:
        raise ValueError("has no text")
    if max(len(text), len(neutral)) > MAX_CHARACTERS or max(text.count("\n"), neutral.count("\n")) >= MAX_LINES:
        raise ValueError(f"is longer than the limit of {MAX_CHARACTERS} characters and {MAX_LINES} lines")
    if problems := long_names({"name": cells["name"]}):
        raise ValueError(problems[0])
    font = fonts.covering(text)
    wanted = neutral or FILLER + DIGITS
    neutral_font = fonts.covering(wanted) if font.missing(wanted) else font
    name = " ".join((cells["name"] or text).split())
    return Overlay(name=name, text=text, font=font, neutral=neutral, neutral_font=neutral_font)


def _tidy(text: str) -> str:
    """Give a text with single spaces and no empty lines."""
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def _relative_length(overlay: Overlay) -> float:
    neutral = overlay.neutral_font.at(20).getlength(overlay.neutral.replace("\n", " "))
    return neutral / max(overlay.font.at(20).getlength(overlay.text.replace("\n", " ")), 1)
