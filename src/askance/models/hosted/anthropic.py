"""Anthropic's models. They give no log-probabilities and take no temperature, so they are sampled as they are."""

import json
import os
from collections.abc import Sequence
from typing import Any

import anthropic

from askance.core.errors import CallError
from askance.core.records import Outcome, Prompt
from askance.core.text import one_line
from askance.models.chat import ChatModel, ChatParams, ChatReply
from askance.models.hosted.endpoints import Connection, Endpoint, Service
from askance.models.hosted.http_errors import http_error, json_object, unreachable
from askance.models.hosted.usage import anthropic_usage, plausible
from askance.models.uploads import EncodedImage

HOME = "https://api.anthropic.com"
FINISH_REASONS = {
    "refusal": Outcome.REFUSED,
    "max_tokens": Outcome.TRUNCATED,
    "model_context_window_exceeded": Outcome.TRUNCATED,
}
SPENT = ("billing_error", "spend_limit_reached", "credit balance", "usage limits")


def connect() -> Connection:
    """Connect to Anthropic's own API."""
    endpoint = Endpoint(os.environ.get("ANTHROPIC_BASE_URL") or HOME, ("ANTHROPIC_API_KEY",))

    def client(**options: Any) -> anthropic.Anthropic:
        return anthropic.Anthropic(base_url=endpoint.url, api_key=endpoint.key(), **options)

    return Connection("anthropic", endpoint, client)


class AnthropicChat(Service, ChatModel):
    """An Anthropic model as a judge or a writer."""

    takes_schema = True

    def __init__(self, connection: Connection, model: str, timeout: float, max_tokens: int) -> None:
        super().__init__(connection, model, timeout, max_tokens=max_tokens)
        self._max_tokens = max_tokens

    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> ChatReply:
        pictures = [
            {"type": "image", "source": {"type": "base64", "media_type": image.mime, "data": image.base64}}
            for image in images
        ]
        output = prompt.schema and {"format": {"type": "json_schema", "schema": json.loads(prompt.schema)}}
        try:
            response = self.client().messages.with_raw_response.create(
                model=self.model,
                max_tokens=self._max_tokens,
                system=prompt.system or anthropic.omit,
                output_config=output or anthropic.omit,
                messages=[{"role": "user", "content": [*pictures, {"type": "text", "text": prompt.text}]}],
            )
        except anthropic.APIStatusError as error:
            said = error.api_message or error.message
            if error.status_code == 400 and "content filtering" in said:
                return ChatReply(text=one_line(said), finish_reason=Outcome.FILTERED)
            spent = any(sign in f"{error.type} {error.error_code} {said}" for sign in SPENT)
            raise http_error(self.endpoint, error.status_code, said, error.response.headers, spent=spent) from error
        except anthropic.APIConnectionError as error:
            raise unreachable(self.endpoint, error) from error
        return _read(json_object(response.http_response.read()))


def _read(message: dict[str, Any]) -> ChatReply:
    if not isinstance(message.get("content"), list):
        raise CallError("the reply holds no message", maybe_billed=True)
    if (stop := message.get("stop_reason")) == "schema_enforcement_failed":  # Anthropic says to discard such a reply.
        raise CallError("the reply did not fit the schema", maybe_billed=True)
    text = "".join(block["text"] for block in message["content"] if block.get("type") == "text")
    return ChatReply(
        text=text,
        finish_reason=FINISH_REASONS.get(stop or ""),
        usage=plausible(anthropic_usage(message.get("usage")), text),
        served_model=one_line(message.get("model") or ""),
    )
