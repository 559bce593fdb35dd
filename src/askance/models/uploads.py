"""An image as it is sent to a service."""

import base64
import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from PIL.Image import Image

from askance.core.hashing import hash_bytes
from askance.files.images import downscale, to_jpeg, to_png

UPLOAD_VERSION = 1
"""Raise it when the same image would be sent differently: it is part of the cache key."""
MAX_SIDE = 1568
LOSSLESS_PIXELS = 512 * 512
SLOT = uuid.uuid4().hex.encode()
"""Stands for a picture while a request is encoded. It is random, so that no prompt holds it."""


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

    def prepared(self) -> "PreparedImage":
        """Give what is sent, without the pixels."""
        return PreparedImage(self.mime, base64.b64encode(self.data), hash_bytes(self.data)[:32])


@dataclass(frozen=True)
class PreparedImage:
    """What is sent of an `EncodedImage`. A camera's photograph takes about 30 times as much memory as this."""

    mime: str
    encoded: bytes
    """As base64."""
    fingerprint: str
    """A short name that equal pictures share."""

    @cached_property
    def base64(self) -> str:
        return self.encoded.decode()

    @property
    def uri(self) -> str:
        return f"data:{self.mime};base64,{self.base64}"

    def prepared(self) -> "PreparedImage":
        """Give this image, as an `EncodedImage` would."""
        return self


Upload = EncodedImage | PreparedImage


def json_with(images: Sequence[Upload], build: Callable[[Sequence[PreparedImage]], object]) -> bytes:
    """Encode what `build` makes of the images as JSON. It must use each one's base64 once, in order.

    Base64 needs no escapes, so it is copied in afterwards. An encoder would check each character, for every call.
    """
    prepared = [image.prepared() for image in images]
    first, *rest = json.dumps(build([replace(image, encoded=SLOT) for image in prepared])).encode().split(SLOT)
    parts = [first]
    for image, after in zip(prepared, rest, strict=True):
        parts += [image.encoded, after]
    return b"".join(parts)
