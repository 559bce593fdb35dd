"""What the engine needs of a model that replies in words."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from askance.core.protocols import Writer
from askance.core.records import LOGPROBS, SAMPLES, Identity, Prompt
from askance.core.replies import Reply
from askance.models.uploads import EncodedImage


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

    @property
    def readout(self) -> str:
        return LOGPROBS if self.top_logprobs else SAMPLES


class ChatModel(ABC):
    """A model that is sent one prompt at a time, and replies in words."""

    identity: Identity
    default_params = ChatParams()
    """What the probe tries first."""

    @abstractmethod
    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        """Make one call. It never retries: that is the engine's job."""

    def adapt_after_error(self, params: ChatParams, complaint: str) -> ChatParams | None:
        """Give what to try after the provider has rejected a request, if its complaint suggests anything."""
        return None


class CustomChat(ChatModel):
    """Lets the user's own `Writer` be asked as a hosted model is."""

    def __init__(self, writer: Writer, identity: Identity) -> None:
        self._writer, self.identity = writer, identity

    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        text = self._writer.write([upload.image for upload in images], prompt)
        if not isinstance(text, str):
            raise TypeError(f"`write` must give a str, not {type(text).__name__}")
        return Reply(text=text)
