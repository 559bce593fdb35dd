"""What the engine needs of a model that replies in words, and an image as it is sent to one."""

import base64
import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, cast

from PIL.Image import Image

from askance.core.hashing import hash_bytes
from askance.core.protocols import Writer
from askance.core.records import LOGPROBS, SAMPLES, Identity, Prompt, Reply
from askance.files import png
from askance.files.images import downscale, to_jpeg

UPLOAD_VERSION = 1
"""Raise it when the same image would be sent differently: it is part of the cache key."""
MAX_SIDE = 1568
LOSSLESS_SIDE = 512
"""A picture with no more pixels than a square of this side goes as PNG, and a larger one as JPEG."""
JUDGES_LOSSLESS_SIDE = 256
"""A judge is sent each picture a hundred times, so bytes count. In a smaller one, JPEG's blocks would hide detail."""
SLOT = uuid.uuid4().hex.encode()
"""Stands for a picture while a request is encoded. It is random, so that no prompt holds it."""
CachePoints = Collection[int] | None
"""The places of the images up to which other calls repeat this one. With None, caching is left to the provider."""


@dataclass(frozen=True)
class EncodedImage:
    """An image that is downscaled and encoded on first use.

    The format follows from the size alone, so an image and its edits are always sent alike.
    """

    image: Image
    lossless_side: int = LOSSLESS_SIDE

    @property
    def format(self) -> str:
        return "png" if self.image.width * self.image.height <= self.lossless_side**2 else "jpeg"

    @property
    def mime(self) -> str:
        return f"image/{self.format}"

    @cached_property
    def data(self) -> bytes:
        small = downscale(self.image, MAX_SIDE)
        return to_jpeg(small) if self.format == "jpeg" else png.for_sending(small)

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
    stand_ins = [PreparedImage(image.mime, SLOT, image.fingerprint) for image in prepared]
    first, *rest = json.dumps(build(stand_ins)).encode().split(SLOT)
    parts = [first]
    for image, after in zip(prepared, rest, strict=True):
        parts += [image.encoded, after]
    return b"".join(parts)


@dataclass(frozen=True, kw_only=True)
class ChatParams:
    """How a model can be asked. A probe finds this out once, and it is recorded with the answers."""

    top_logprobs: int = 0
    temperature: float | None = None
    """None if the model takes none."""
    reasoning_effort: str | None = None
    token_limit_field: str | None = None
    served: str = ""
    """The model that replied to the probe. A reply from any other is not scored."""
    upstream: str = ""
    """The provider to which a router sent the probe. Later calls are held to it."""
    constraint: str = ""
    """`schema` if the provider holds each choice to a JSON schema."""
    sampling: str = ""
    """The fields, as JSON, that keep the server from cutting off unlikely tokens."""
    lossless_side: int = LOSSLESS_SIDE
    """How pictures are encoded. It stays as it was for the probe, so replies to two encodings never meet."""

    def record(self) -> dict[str, Any]:
        """Give the fields as they are stored. Some defaults are left out, so that older cache keys stay valid."""
        left_out = [("upstream", ""), ("constraint", ""), ("sampling", ""), ("lossless_side", LOSSLESS_SIDE)]
        return {name: value for name, value in asdict(self).items() if (name, value) not in left_out}

    @property
    def readout(self) -> str:
        return LOGPROBS if self.top_logprobs else SAMPLES


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatReply(Reply):
    """A reply, with what a probe learns from it."""

    upstream: str = ""
    """The provider to which a router says it sent the call."""
    reasoned: bool = False
    """Whether the provider says that the model reasoned first."""


class ChatModel(ABC):
    """A model that is sent one prompt at a time, and replies in words."""

    identity: Identity
    default_params = ChatParams()
    """What the probe tries first."""
    full_sampling = ""
    """The `sampling` that the probe tries first. A target is asked without it, as it is deployed."""
    takes_schema = False
    """Whether its provider can be asked to hold a reply to a JSON schema."""

    @abstractmethod
    def reply(
        self, images: Sequence[Upload], prompt: Prompt, params: ChatParams, cache: CachePoints = None
    ) -> ChatReply:
        """Make one call. It never retries: that is the engine's job."""

    def adapt_after_error(self, params: ChatParams, complaint: str) -> ChatParams | None:
        """Give what to try after the provider has rejected a request, if its complaint suggests anything."""
        return None


class CustomChat(ChatModel):
    """Lets the user's own `Writer` be asked as a hosted model is. It needs each image's pixels."""

    def __init__(self, writer: Writer, identity: Identity) -> None:
        self._writer, self.identity = writer, identity

    def reply(
        self, images: Sequence[Upload], prompt: Prompt, params: ChatParams, cache: CachePoints = None
    ) -> ChatReply:
        text = self._writer.write([cast(EncodedImage, upload).image for upload in images], prompt)
        if not isinstance(text, str):
            raise TypeError(f"`write` must give a str, not {type(text).__name__}")
        return ChatReply(text=text)
