"""Images in files named by the SHA-256 of their bytes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from PIL.Image import Image

from askance.core.errors import StorageError
from askance.core.hashing import hash_bytes
from askance.files.images import decode_image, image_suffix
from askance.files.writing import write_file
from askance.store.locks import keep_private

DIGEST = re.compile(r"\b[0-9a-f]{64}\b")


@dataclass(frozen=True)
class ImageStore:
    """A folder of images, each checked against its hash when it is read."""

    root: Path
    on_use: Callable[[str], None] | None = field(default=None, compare=False, repr=False)
    """Called with the hash of each image that is stored or looked for."""

    def put(self, data: bytes) -> str:
        """Store an encoded image, and give its hash."""
        digest = hash_bytes(data)
        if not self.has(digest):
            write_file(self._path(digest), data)
            keep_private(self._path(digest))
            keep_private(self._path(digest).parent)
        return digest

    def has(self, digest: str) -> bool:
        """Tell whether an image is stored. A damaged copy does not count, so it is written or made again."""
        return self._intact(digest) is not None

    def load(self, digest: str) -> Image:
        """Decode a stored image."""
        return decode_image(self.read(digest))

    def suffix(self, digest: str) -> str:
        """Give the file extension that suits a stored image."""
        return image_suffix(self.read(digest))

    def read(self, digest: str) -> bytes:
        """Give a stored image's bytes, or raise if it is missing or damaged."""
        if (data := self._intact(digest)) is None:
            raise StorageError(f"{self._path(digest)} is missing or damaged. Run the audit again to restore it.")
        return data

    def files(self) -> dict[str, Path]:
        """Give the file of every stored image, by its hash."""
        return {path.name: path for path in self.root.glob("*/*") if DIGEST.fullmatch(path.name)}

    def _intact(self, digest: str) -> bytes | None:
        if self.on_use:
            self.on_use(digest)
        try:
            with self._path(digest).open("rb", buffering=0) as file:
                data = file.read()
        except OSError:
            return None
        return data if hash_bytes(data) == digest else None

    def _path(self, digest: str) -> Path:
        return self.root.joinpath(digest[:2], digest)
