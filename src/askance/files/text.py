"""Opening a user's file: its size is checked first, and its text encoding is worked out."""

import json
import stat
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from askance.core.errors import InputError

DATA = Path(__file__).parent.parent / "data"
WINDOWS = "windows-1252"


@dataclass(frozen=True)
class Text:
    text: str
    warnings: tuple[str, ...] = ()


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not a file.")
        if status.st_size > limit:
            raise InputError(f"{path} has {status.st_size:,} bytes; the limit is {limit / 1e6:g} MB.")
        data = path.read_bytes()
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
    if not data:
        raise InputError(f"{path} is empty.")
    return data


def read_text(path: Path, limit: int) -> Text:
    return decode_text(read_bytes(path, limit), path)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limit=100_000).text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def read_json(path: Path, limit: int) -> dict[str, Any]:
    try:
        found = json.loads(read_text(path, limit).text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(found, dict):
        raise InputError(f"{path} must hold one JSON object.")
    return found


def decode_text(data: bytes, path: Path) -> Text:
    """Decode UTF-8, any Unicode with a byte-order mark, or else Windows-1252."""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", WINDOWS])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if decoded.contains_replacement_characters or not encoding.startswith(("utf", WINDOWS)):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 with a byte-order mark or Windows-1252.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path} is not text: line {line} has a NUL byte. Save it as UTF-8.")
    # Nearly any bytes are valid Windows-1252, so that reading is a guess and the user is told.
    guess = f"{path.name} is not UTF-8, so it was read as Windows-1252. Check its accented letters."
    return Text(text, (guess,) if encoding == WINDOWS else ())
