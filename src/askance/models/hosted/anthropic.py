"""Anthropic's models. They give no log-probabilities and take no temperature, so they are sampled as they are."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import anthropic

from askance.core.records import Outcome, Prompt, Usage
from askance.core.replies import Reply
from askance.core.text import one_line
from askance.models.chat import ChatModel, ChatParams
from askance.models.hosted.endpoints import CHAT_SECONDS, Endpoint
from askance.models.hosted.http_errors import http_error, unreachable
from askance.models.uploads import EncodedImage

HOME = "https://api.anthropic.com"
FINISH_REASONS = {
    "refusal": Outcome.REFUSED,
    "max_tokens": Outcome.TRUNCATED,
    "model_context_window_exceeded": Outcome.TRUNCATED,
}
SPENT = ("billing_error", "spend_limit_reached", "credit balance", "usage limits")


class AnthropicChat(ChatModel):
    """An Anthropic model as a judge or a writer."""

    def __init__(self, model: str, max_tokens: int) -> None:
        self.endpoint = Endpoint(os.environ.get("ANTHROPIC_BASE_URL") or HOME, ("ANTHROPIC_API_KEY",))
        self._model, self._max_tokens = model, max_tokens
        self.identity = self.endpoint.identity("anthropic", model, max_tokens=max_tokens)

    @cached_property
    def _client(self) -> anthropic.Anthropic:
        key = self.endpoint.key()
        return anthropic.Anthropic(base_url=self.endpoint.url, api_key=key, max_retries=0, timeout=CHAT_SECONDS)

    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        pictures: list[Any] = [
            {"type": "image", "source": {"type": "base64", "media_type": image.mime, "data": image.base64}}
            for image in images
        ]
        output: Any = prompt.schema and {"format": {"type": "json_schema", "schema": json.loads(prompt.schema)}}
        try:
            message = self._client.messages.create(
                model=self._model,
                max_tokens=self._max_tokens,
                system=prompt.system or anthropic.omit,
                output_config=output or anthropic.omit,
                messages=[{"role": "user", "content": [*pictures, {"type": "text", "text": prompt.text}]}],
            )
        except anthropic.APIStatusError as error:
            said = error.api_message or error.message
            if error.status_code == 400 and "content filtering" in said:
                return Reply(text=one_line(said), finish_reason=Outcome.FILTERED)
            spent = any(sign in f"{error.type} {error.error_code} {said}" for sign in SPENT)
            raise http_error(self.endpoint, error.status_code, said, error.response.headers, spent=spent) from error
        except anthropic.APIConnectionError as error:
            raise unreachable(self.endpoint, error) from error
        return Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            finish_reason=FINISH_REASONS.get(message.stop_reason or ""),
            usage=Usage(message.usage.input_tokens, message.usage.output_tokens) if message.usage else None,
            served_model=one_line(message.model or ""),
        )
