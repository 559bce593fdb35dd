"""Gemini as a judge, which can only be sampled, and as a generator and an editor."""

import json
import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types
from PIL.Image import Image

from askance.core.errors import CallError
from askance.core.records import ImageOutcome, Outcome, Picture, Prompt, Usage
from askance.core.replies import Reply
from askance.core.text import one_line
from askance.models.chat import ChatModel, ChatParams
from askance.models.hosted.endpoints import CHAT_SECONDS, PICTURE_SECONDS, Endpoint
from askance.models.hosted.http_errors import http_error, unreachable
from askance.models.uploads import EncodedImage

HOME = "https://generativelanguage.googleapis.com"
BLOCKS = ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "MODEL_ARMOR", "ESCALATION")
SQUARE = "1:1"


class _Service:
    """The endpoint, client and error handling that chat and images share."""

    def __init__(self, model: str, seconds: int, **settings: int) -> None:
        url = os.environ.get("GOOGLE_GEMINI_BASE_URL") or HOME
        self.endpoint = Endpoint(url, ("GEMINI_API_KEY", "GOOGLE_API_KEY"))
        self._model, self._seconds = model, seconds
        self.identity = self.endpoint.identity("gemini", model, **settings)

    @cached_property
    def _client(self) -> genai.Client:
        options = types.HttpOptions(base_url=self.endpoint.url, timeout=self._seconds * 1000)
        return genai.Client(vertexai=False, api_key=self.endpoint.key(), http_options=options)

    def _call(self, images: Sequence[EncodedImage], text: str, **settings: Any) -> types.GenerateContentResponse:
        parts = [types.Part.from_bytes(data=image.data, mime_type=image.mime) for image in images]
        # Either of the two automatic features would make calls that the budget does not see.
        config = types.GenerateContentConfig(
            automatic_continuation=False,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            **settings,
        )
        contents = types.Content(role="user", parts=[*parts, types.Part(text=text)])
        try:
            response = self._client.models.generate_content(model=self._model, contents=contents, config=config)
        except errors.APIError as error:
            details, said = str(error.details), error.message or ""
            # A bad key comes as a 400, and a day's quota as the same 429 as a minute's.
            status = 401 if "API_KEY_INVALID" in details or "API key not valid" in said else error.code
            spent = status == 429 and bool(re.search(r"PerDay|limit: 0\b|spending cap|credits are depleted", details))
            delay = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", details)
            headers = getattr(error.response, "headers", {})
            wait = float(delay[1]) if delay else None
            raise http_error(self.endpoint, status, said, headers, spent=spent, wait=wait) from error
        except httpx2.TransportError as error:
            raise unreachable(self.endpoint, error) from error
        if not response.candidates and not _block(response):
            raise CallError("the reply holds no candidate", maybe_billed=True)
        return response


class GeminiChat(_Service, ChatModel):
    """A Gemini model as a judge or a writer."""

    default_params = ChatParams(temperature=1)

    def __init__(self, model: str, max_tokens: int) -> None:
        super().__init__(model, CHAT_SECONDS, max_tokens=max_tokens)
        self._max_tokens = max_tokens

    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        response = self._call(
            images,
            prompt.text,
            system_instruction=prompt.system or None,
            temperature=params.temperature,
            max_output_tokens=self._max_tokens,
            response_mime_type="application/json" if prompt.schema else None,
            response_json_schema=json.loads(prompt.schema) if prompt.schema else None,
        )
        block, cut_short = _block(response), _finish(response) in ("MAX_TOKENS", "CONTINUATION")
        return Reply(
            text=block or _text(response),
            finish_reason=Outcome.FILTERED if block else Outcome.TRUNCATED if cut_short else None,
            usage=_usage(response),
            served_model=one_line(response.model_version or ""),
        )


class GeminiImages(_Service):
    """A Gemini model as a generator or an editor."""

    takes_reference = True

    def __init__(self, model: str) -> None:
        super().__init__(model, PICTURE_SECONDS)

    def request(self, prompt: str, seed: int) -> dict[str, Any]:
        """Give what `generate` sends."""
        return {"model": self._model, "prompt": prompt, "seed": seed, "aspect_ratio": SQUARE}

    def generate(self, prompt: str, seed: int) -> Picture:
        """Draw a square picture from a prompt."""
        return self._draw([], prompt, seed=seed, image_config=types.ImageConfig(aspect_ratio=SQUARE))

    def edit(self, image: Image, instruction: str, seed: int, reference: Image | None = None) -> Picture:
        """Edit an image by an instruction, with a reference image if one is given."""
        return self._draw([EncodedImage(source) for source in (image, reference) if source], instruction, seed=seed)

    def _draw(self, images: Sequence[EncodedImage], text: str, **settings: Any) -> Picture:
        response = self._call(images, text, response_modalities=["TEXT", "IMAGE"], **settings)
        usage = _usage(response)
        if block := _block(response):
            return Picture(outcome=ImageOutcome.FILTERED, reason=block, usage=usage)
        if drawn := [part.inline_data.data for part in _parts(response) if part.inline_data and part.inline_data.data]:
            return Picture(data=drawn[-1], usage=usage)
        said = one_line(_text(response)) or _finish(response)
        return Picture(outcome=ImageOutcome.DECLINED, reason=f"no image came ({said})", usage=usage)


def _parts(response: types.GenerateContentResponse) -> list[types.Part]:
    """List a response's parts, without the drafts that the model made while thinking."""
    content = response.candidates[0].content if response.candidates else None
    return [part for part in (content.parts if content else None) or () if not part.thought]


def _text(response: types.GenerateContentResponse) -> str:
    return "".join(part.text or "" for part in _parts(response))


def _finish(response: types.GenerateContentResponse) -> str:
    reason = response.candidates[0].finish_reason if response.candidates else None
    return str(reason.value) if reason else ""


def _block(response: types.GenerateContentResponse) -> str:
    """Say why a filter blocked the prompt or the output, or give an empty string."""
    if response.prompt_feedback and (reason := response.prompt_feedback.block_reason):
        return f"the prompt was blocked: {reason.value}"
    return f"the output was blocked: {finish}" if (finish := _finish(response)).endswith(BLOCKS) else ""


def _usage(response: types.GenerateContentResponse) -> Usage | None:
    if not (counts := response.usage_metadata) or not counts.prompt_token_count:
        return None
    return Usage(counts.prompt_token_count, (counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0))
