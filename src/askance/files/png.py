"""Reads the chunks of a PNG that Pillow ignores or refuses."""

import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from PIL.PngImagePlugin import MAX_TEXT_CHUNK

SIGNATURE = b"\x89PNG\r\n\x1a\n"
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
ORIENTATION_KEYWORDS = (b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")
"""The texts in which Pillow looks for which way is up."""


class Chunk(NamedTuple):
    """A chunk's type, and where it lies in the file. Its length and type come before the body, and a checksum after."""

    kind: bytes
    start: int
    end: int

    def body(self, data: bytes) -> bytes:
        return data[self.start + 8 : self.end - 4]


def chunks(data: bytes) -> Iterator[Chunk]:
    """List the whole chunks of a PNG. Any other file has none."""
    start = len(SIGNATURE)
    while data.startswith(SIGNATURE):
        kind, end = data[start + 4 : start + 8], start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data) or kind == b"IEND" or not kind.isalpha():
            return
        yield Chunk(kind, start, end)
        start = end


def without_text(data: bytes) -> bytes:
    """Remove the texts that do not affect a PNG's picture. Pillow refuses long ones, such as a generator's workflow."""
    kept, start = [], 0
    for chunk in chunks(data):
        if chunk.kind in TEXT_CHUNKS and not _may_give_orientation(chunk.kind, chunk.body(data)):
            kept.append(data[start : chunk.start])
            start = chunk.end
    return b"".join([*kept, data[start:]]) if kept else data


def texts(data: bytes, keywords: Collection[str], limit: int) -> dict[str, str]:
    """Read a PNG's first text under each keyword. One that is damaged, or has over `limit` bytes, is empty."""
    found: dict[str, str] = {}
    for chunk in chunks(data):
        if chunk.kind in TEXT_CHUNKS:
            name, _, rest = chunk.body(data).partition(b"\0")
            if (keyword := name.decode("latin-1")) in keywords and keyword not in found:
                found[keyword] = _decode(_unpacked(chunk.kind, rest, limit) or b"")
    return found


def _decode(text: bytes) -> str:
    """Decode a text. The format asks for Latin-1 in two of its three chunks, but many programs write UTF-8 there."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def _may_give_orientation(kind: bytes, body: bytes) -> bool:
    keyword, _, rest = body.partition(b"\0")
    if keyword not in ORIENTATION_KEYWORDS:
        return False
    return not _is_compressed(kind, rest) or _unpacked(kind, rest, MAX_TEXT_CHUNK) is not None


def _is_compressed(kind: bytes, rest: bytes) -> bool:
    return kind == b"zTXt" or (kind == b"iTXt" and not rest.startswith(b"\0"))


def _unpacked(kind: bytes, rest: bytes, limit: int) -> bytes | None:
    """Give the text that follows a chunk's keyword, or None if it is damaged or has over `limit` bytes."""
    text = rest[1:] if kind == b"zTXt" else rest
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]  # After the language, and the keyword in that language.
    if _is_compressed(kind, rest):
        try:
            text = zlib.decompressobj().decompress(text, limit + 1)
        except zlib.error:
            return None
    return text if len(text) <= limit else None
