"""Images in files named by the SHA-256 of their bytes."""

from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image

from askance.core.errors import StorageError
from askance.core.hashing import hash_bytes
from askance.files.images import decode_image, image_suffix
from askance.files.writing import write_file


@dataclass(frozen=True)
class ImageStore:
    """A folder of images, each checked against its hash when it is read."""

    root: Path

    def put(self, data: bytes) -> str:
        """Store an encoded image, and give its hash."""
        digest = hash_bytes(data)
        if not self.has(digest):
            write_file(self._path(digest), data)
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

    def _intact(self, digest: str) -> bytes | None:
        try:
            data = self._path(digest).read_bytes()
        except OSError:
            return None
        return data if hash_bytes(data) == digest else None

    def _path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest
