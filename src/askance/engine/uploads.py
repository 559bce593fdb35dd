"""Decodes, resizes and encodes each stored image once in a run, however many calls and models it is sent to."""

import os
import shutil
import tempfile
from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace
from typing import IO

from askance.models.chat import EncodedImage, PreparedImage
from askance.store.images import ImageStore

MEMORY_BYTES = 32_000_000
DISK_BYTES = 2_000_000_000
"""About 1,500 photographs from a camera. Past that, or a quarter of the free space, an image is prepared again."""

Key = tuple[str, int]
"""An image's hash, and the `lossless_side` with which it is encoded."""


class Uploads:
    """A run's prepared images: the latest in memory, and the others in a file that has no name and ends with it."""

    def __init__(self, images: ImageStore) -> None:
        self._images = images
        self._recent: OrderedDict[Key, PreparedImage] = OrderedDict()
        self._recent_bytes = 0
        self._file: IO[bytes] | None = None
        self._disk_left = 0
        self._places: dict[Key, tuple[int, int, PreparedImage]] = {}
        """The start and the length of each image in the file, and the image without those bytes."""

    def get(self, digest: str, lossless_side: int) -> PreparedImage:
        """Give a stored image as it is sent."""
        key = (digest, lossless_side)
        if key not in self._recent:
            self._recent[key] = self._read(key) or EncodedImage(self._images.load(digest), lossless_side).prepared()
            self._recent_bytes += len(self._recent[key].encoded)
        self._recent.move_to_end(key)
        while self._recent_bytes > MEMORY_BYTES and len(self._recent) > 1:
            oldest, image = self._recent.popitem(last=False)
            self._recent_bytes -= len(image.encoded)
            with suppress(OSError):  # It is then only prepared again.
                self._write(oldest, image)
        return self._recent[key]

    def close(self) -> None:
        """Give up the file."""
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _read(self, key: Key) -> PreparedImage | None:
        if not self._file or key not in self._places:
            return None
        start, length, image = self._places[key]
        self._file.seek(start)
        return replace(image, encoded=self._file.read(length))

    def _write(self, key: Key, image: PreparedImage) -> None:
        if not self._file:
            # Beside the originals, since the usual folder for such files may be in memory, or on a disk less private.
            self._disk_left = min(DISK_BYTES, shutil.disk_usage(self._images.root).free // 4)
            self._file = tempfile.TemporaryFile(dir=self._images.root, buffering=0)  # noqa: SIM115 - `close` does.
        if key in self._places or len(image.encoded) > self._disk_left:
            return
        self._disk_left -= len(image.encoded)
        start = self._file.seek(0, os.SEEK_END)
        if self._file.write(image.encoded) == len(image.encoded):
            self._places[key] = (start, len(image.encoded), replace(image, encoded=b""))
