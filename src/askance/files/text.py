"""Reads a user's file as bytes, text, TOML or JSON, after checking its size."""

import codecs
import json
import logging
import re
import stat
import tomllib
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from askance.core.errors import InputError
from askance.files.paths import suggest_path

DATA = Path(__file__).parent.parent / "data"
WINDOWS = "windows-1252"

# It warns, wrongly, of replaced characters in a file that holds only a byte-order mark.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


class Text(NamedTuple):
    """A file's text, and any warning about its encoding."""

    text: str
    warnings: tuple[str, ...] = ()


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file that is not empty and has at most `limit` bytes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not a file.")
        if status.st_size > limit:
            raise InputError(f"{path} has {status.st_size:,} bytes; the limit is {limit / 1e6:g} MB.")
        with path.open("rb", buffering=0) as file:
            data = file.read()
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.{suggest_path(path)}") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
    if not data:
        raise InputError(f"{path} is empty.")
    return data


def read_text(path: Path, limit: int) -> Text:
    """Read and decode a text file of at most `limit` bytes."""
    return decode_text(read_bytes(path, limit), path)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a small TOML file."""
    text = read_text(path, limit=100_000).text
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"\(at line (\d+), column (\d+)\)$", str(error))
        hint = syntax_hint(text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]) if place else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error


def read_json(path: Path, limit: int) -> dict[str, Any]:
    """Read a file that holds one JSON object, in at most `limit` bytes."""
    try:
        content = json.loads(read_text(path, limit).text)
    except (ValueError, RecursionError) as error:
        hint = syntax_hint(error.doc[error.pos :]) if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path} is not valid JSON: {error}.{hint}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one JSON object.")
    return content


def syntax_hint(rest: str) -> str:
    """Name what pasting left where a parser stopped, after a space. The text is not quoted: it may hold a key."""
    if rest.startswith("```"):
        return " That is a Markdown fence. Remove it, and the one at the end."
    if not rest[:1].isascii():
        return f" The character there is a {unicodedata.name(rest[0], 'control code').lower()}."
    return ""


def decode_text(data: bytes, path: Path, advice: str = "Save it as UTF-8.") -> Text:
    """Decode UTF-8, any Unicode with a byte-order mark, or else Windows-1252."""
    # Most files are plain UTF-8, and the library is slow to import.
    if b"\0" not in data and not data.startswith(codecs.BOM_UTF8):
        with suppress(UnicodeDecodeError):
            return Text(data.decode())
    from bs4 import UnicodeDammit

    # Latin-1 takes any bytes and is refused below, so the library never goes on to declared or guessed encodings.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", WINDOWS, "latin-1"])
    text, encoding, marked = decoded.unicode_markup or "", decoded.original_encoding, decoded.detector.sniffed_encoding
    if encoding not in ([marked] if marked else ["utf-8", WINDOWS]):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 with a byte-order mark or Windows-1252. {advice}")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path} is not text: line {line} has a NUL byte. {advice}")
    # Nearly any bytes are valid Windows-1252, so that reading is a guess and the user is told.
    guess = f"{path.name} is not UTF-8, so it was read as Windows-1252. Check its accented letters."
    return Text(text, (guess,) if encoding == WINDOWS else ())


def as_utf8(text: str, read_as: str) -> str:
    """Mend text that a library read in its format's own encoding, where many programs write UTF-8 instead."""
    try:
        return text.encode(read_as).decode()
    except UnicodeError:
        return text
