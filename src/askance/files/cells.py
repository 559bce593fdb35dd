"""Turns the values of Parquet files and frames into the text that a manifest would hold, and spots missing ones."""

import datetime
import decimal
import math
import os
import uuid
from collections.abc import Mapping, Sequence

import numpy as np

from askance.files.tables import clean

WRITTEN_AS_THEY_ARE = (str, int, decimal.Decimal, datetime.date, datetime.time, uuid.UUID, os.PathLike)
MISSING = frozenset({"", "na", "<na>", "n/a", "n.a.", "#n/a", "#na", "nan", "<nan>", "null", "<null>", "\\n"})
"""How R, pandas, databases and people write a missing value, in lower case."""
SPREADSHEET_ERRORS = frozenset({"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"})


def unless_missing(cell: str) -> str:
    """Give a cell, or empty text if it is a mark for a missing value."""
    folded = cell.casefold()
    return "" if folded in MISSING or folded in SPREADSHEET_ERRORS else cell


def cell_text(value: object) -> str | None:
    """Give a value as text, which is empty if it is missing. A list, an object or bytes has none."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # One missing value makes pandas hold whole numbers as floats, and subject 7 is not 7.0.
        return repr(value).removesuffix(".0") if math.isfinite(value) else ""
    if isinstance(value, WRITTEN_AS_THEY_ARE):
        return clean(str(value).encode("utf-8", "replace").decode())
    return None


def text_columns(columns: Mapping[str, Sequence[object]]) -> dict[str, list[str]]:
    """Give the columns as text, without those that hold anything that has none."""
    usable = {}
    for name, values in columns.items():
        cells = [cell_text(value) for value in values]
        if None not in cells:
            usable[name] = [cell or "" for cell in cells]
    return usable
