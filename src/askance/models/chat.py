"""What the engine needs of a model that replies in words."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

from askance.core.protocols import Writer
from askance.core.records import LOGPROBS, SAMPLES, Identity, Prompt
from askance.core.replies import Reply
from askance.models.uploads import EncodedImage, Upload

CachePoints = Collection[int] | None
"""The places of the images up to which other calls repeat this one. With None, caching is left to the provider."""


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

    def record(self) -> dict[str, Any]:
        """Give the fields as they are stored. Two are left out when empty, so that older cache keys stay valid."""
        return {name: value for name, value in asdict(self).items() if value or name not in ("upstream", "constraint")}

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
