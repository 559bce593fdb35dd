"""An image as it is sent to a service."""

import base64
from dataclasses import dataclass
from functools import cached_property

from PIL.Image import Image

from askance.core.hashing import hash_bytes
from askance.files.images import downscale, to_jpeg, to_png

UPLOAD_VERSION = 1
"""Raise it when the same image would be sent differently: it is part of the cache key."""
MAX_SIDE = 1568
LOSSLESS_PIXELS = 512 * 512


@dataclass(frozen=True)
class EncodedImage:
    """An image that is downscaled and encoded on first use.

    The format follows from the size alone, so an image and its edits are always sent alike.
    """

    image: Image

    @property
    def format(self) -> str:
        return "png" if self.image.width * self.image.height <= LOSSLESS_PIXELS else "jpeg"

    @property
    def mime(self) -> str:
        return f"image/{self.format}"

    @cached_property
    def data(self) -> bytes:
        small = downscale(self.image, MAX_SIDE)
        return to_jpeg(small) if self.format == "jpeg" else to_png(small)

    @cached_property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def uri(self) -> str:
        return f"data:{self.mime};base64,{self.base64}"

    @property
    def fingerprint(self) -> str:
        """A short name that equal pictures share."""
        return hash_bytes(self.data)[:32]


@dataclass(frozen=True)
class PreparedImage:
    """What is sent of an `EncodedImage`, without its pixels, which for a camera's photograph are 30 times as large."""

    uri: str
    fingerprint: str

    @property
    def mime(self) -> str:
        return self.uri[len("data:") : self.uri.index(";")]

    @cached_property
    def base64(self) -> str:
        return self.uri.partition(",")[2]


Upload = EncodedImage | PreparedImage
