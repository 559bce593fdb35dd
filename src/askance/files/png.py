"""Lists the chunks of a PNG, for those that Pillow ignores or refuses, and writes a PNG for sending."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

# Pillow's own limit is 1 MB, and a generator's workflow can be far longer.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 20_000_000)

SIGNATURE = b"\x89PNG\r\n\x1a\n"
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
ORIENTATION_KEYWORDS = (b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")
"""The texts in which Pillow looks for which way is up."""
RGB_COLOUR, UP_FILTER = 2, 2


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
    """Remove the texts that do not affect a PNG's picture. Pillow refuses the whole file if one is damaged."""
    kept, start = [], 0
    for chunk in chunks(data):
        if chunk.kind in TEXT_CHUNKS and chunk.body(data).partition(b"\0")[0] not in ORIENTATION_KEYWORDS:
            kept.append(data[start : chunk.start])
            start = chunk.end
    return b"".join([*kept, data[start:]]) if kept else data


def for_sending(image: Image.Image) -> bytes:
    """Encode an image as RGB, without loss. Each row is given as its difference from the one above.

    Pillow tries five such filters on every row, which at its quickest takes 1.7 times as long and saves no bytes.
    """
    rows = np.asarray(image.convert("RGB")).reshape(image.height, -1)
    differences = np.diff(rows, axis=0, prepend=np.uint8(0))
    header = struct.pack(">IIBBBBB", *image.size, 8, RGB_COLOUR, 0, 0, 0)
    pixels = zlib.compress(np.insert(differences, 0, UP_FILTER, axis=1).tobytes(), level=1)
    parts = [SIGNATURE]
    for kind, body in ((b"IHDR", header), (b"IDAT", pixels), (b"IEND", b"")):
        parts += [len(body).to_bytes(4), kind, body, zlib.crc32(kind + body).to_bytes(4)]
    return b"".join(parts)
