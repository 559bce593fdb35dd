"""OpenAI's chat and images, and the servers that imitate them: vLLM, llama.cpp, Ollama, OpenRouter and others."""

import base64
import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL.Image import Image

from askance.core.errors import CallError
from askance.core.records import ImageOutcome, Outcome, Picture, Prompt, Usage
from askance.core.replies import Reply, Token
from askance.core.text import one_line
from askance.models.chat import ChatModel, ChatParams
from askance.models.hosted.endpoints import CHAT_SECONDS, PICTURE_SECONDS, Endpoint
from askance.models.hosted.http_errors import http_error, unreachable
from askance.models.uploads import EncodedImage

HOME = "https://api.openai.com/v1"
BLOCKED = ("content_filter", "content_policy_violation", "moderation_blocked", "invalid_prompt")
SPENT = ("insufficient_quota", "billing_hard_limit_reached")
FINISH_REASONS = {"content_filter": Outcome.FILTERED, "length": Outcome.TRUNCATED}
MAX_LOGPROBS, FEW_LOGPROBS = 20, 5
QUALITY = "medium"


class _BlockedError(Exception):
    """A content filter stopped the request."""


class _Service:
    """The endpoint, client and error handling that chat and images share. `target` is NAME or NAME@URL."""

    def __init__(self, target: str, seconds: float, **settings: str | int) -> None:
        self.model, at, url = target.partition("@http")
        if not at:
            self.model, at, url = target.partition("@")
        home = Endpoint(os.environ.get("OPENAI_BASE_URL") or HOME, ("OPENAI_API_KEY",))
        other = Endpoint(at[1:] + url, ("ASKANCE_ENDPOINT_KEY",), needs_key=False) if at else home
        self.official = other.url in (HOME, home.url)
        self.router = urlsplit(other.url).hostname == "openrouter.ai"
        # OpenAI's key goes to no one else.
        variables = home.variables if self.official else ("OPENROUTER_API_KEY",) if self.router else None
        self.endpoint = Endpoint(other.url, variables, needs_key=not at or self.router) if variables else other
        self.identity = self.endpoint.identity("openai", self.model, **settings)
        self._seconds = seconds

    @cached_property
    def _client(self) -> openai.OpenAI:
        key = self.endpoint.key() or "none"
        return openai.OpenAI(base_url=self.endpoint.url, api_key=key, max_retries=0, timeout=self._seconds)

    def _call(self, method: Callable[..., Any], **request: Any) -> dict[str, Any]:
        """Make one call. Give the reply as plain JSON, since imitators leave out fields that the SDK promises."""
        try:
            response = method(model=self.model, **request).http_response
        except openai.APIStatusError as error:
            raise self._problem(error.status_code, error.body, error.response.headers) from error
        except openai.APIConnectionError as error:
            raise unreachable(self.endpoint, error) from error
        body: dict[str, Any] = response.json()
        # OpenRouter reports some errors in a reply whose status is 200.
        if problem := body.get("error") or (body.get("choices") or [{}])[0].get("error"):
            code = problem.get("code") if isinstance(problem, dict) else None
            raise self._problem(code if isinstance(code, int) else 502, problem, response.headers)
        return body

    def _problem(self, status: int, body: object, headers: Any) -> Exception:
        details = body if isinstance(body, dict) else {}
        message, codes = str(details.get("message") or body or ""), (details.get("code"), details.get("type"))
        if any(code in BLOCKED for code in codes) or (status == 403 and "flagged" in message):
            return _BlockedError(one_line(message))
        about = f" ({details['param']})" if details.get("param") and str(details["param"]) not in message else ""
        return http_error(self.endpoint, status, message + about, headers, spent=any(code in SPENT for code in codes))


class OpenAIChat(_Service, ChatModel):
    """A model behind the chat completions API, as a judge or a writer."""

    def __init__(self, target: str, max_tokens: int) -> None:
        super().__init__(target, CHAT_SECONDS, max_tokens=max_tokens)
        self._max_tokens = max_tokens
        field = "max_completion_tokens" if self.official else "max_tokens"
        self.default_params = ChatParams(top_logprobs=MAX_LOGPROBS, temperature=1, token_limit_field=field)

    def adapt_after_error(self, params: ChatParams, complaint: str) -> ChatParams | None:
        """Change the parameter that a rejection names, or give None if nothing is left to try."""
        complaint = complaint.casefold()
        if "max_completion_tokens" in complaint:
            other = "max_tokens" if params.token_limit_field == "max_completion_tokens" else "max_completion_tokens"
            return replace(params, token_limit_field=other)
        if "top_logprobs" in complaint and params.top_logprobs > FEW_LOGPROBS:
            return replace(params, top_logprobs=FEW_LOGPROBS)
        about_sampling = "logprobs" in complaint or "temperature" in complaint
        if about_sampling and params.top_logprobs and not params.reasoning_effort:
            return replace(params, reasoning_effort="none")
        if params.reasoning_effort:  # Turning reasoning off did not help, so the model is left as it is.
            return replace(params, reasoning_effort=None, top_logprobs=0)
        return replace(params, temperature=None) if "temperature" in complaint else None

    def reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        pictures = [{"type": "image_url", "image_url": {"url": image.uri}} for image in images]
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        schema = {"name": "reply", "schema": json.loads(prompt.schema)} if prompt.schema else None
        options = {
            str(params.token_limit_field): self._max_tokens,
            "logprobs": True if params.top_logprobs else None,
            "top_logprobs": params.top_logprobs or None,
            "temperature": params.temperature,
            "reasoning_effort": params.reasoning_effort,
            "response_format": {"type": "json_schema", "json_schema": schema} if schema else None,
            "store": False if self.official else None,
            "extra_body": {"provider": {"allow_fallbacks": False}} if self.router else None,
        }
        try:
            body = self._call(
                self._client.chat.completions.with_raw_response.create,
                messages=[*system, {"role": "user", "content": [*pictures, {"type": "text", "text": prompt.text}]}],
                **{name: value for name, value in options.items() if value is not None},
            )
        except _BlockedError as block:
            return Reply(text=str(block), finish_reason=Outcome.FILTERED)
        if not body.get("choices") or (choice := body["choices"][0]).get("finish_reason") == "error":
            raise CallError("the reply holds no finished message", maybe_billed=True)
        message = choice.get("message") or {}
        refusal = message.get("refusal")
        text = refusal or message.get("content") or ""
        return Reply(
            text=text if isinstance(text, str) else "".join(part.get("text", "") for part in text),
            finish_reason=Outcome.REFUSED if refusal else FINISH_REASONS.get(choice.get("finish_reason")),
            tokens=tuple(map(_token, (choice.get("logprobs") or {}).get("content") or ())),
            usage=_usage(body, "prompt_tokens", "completion_tokens"),
            served_model=one_line(body.get("model") or ""),
        )


class OpenAIImages(_Service):
    """A model behind the images API, as a generator or an editor."""

    takes_reference = True

    def __init__(self, target: str) -> None:
        super().__init__(target, PICTURE_SECONDS, quality=QUALITY)

    def request(self, prompt: str, seed: int) -> dict[str, Any]:
        """Give what `generate` sends. The service takes no seed."""
        return {"model": self.model, "prompt": prompt, "size": _size(1), "quality": QUALITY}

    def generate(self, prompt: str, seed: int) -> Picture:
        """Draw a square picture from a prompt."""
        return self._draw(self._client.images.with_raw_response.generate, prompt=prompt, size=_size(1))

    def edit(self, image: Image, instruction: str, seed: int, reference: Image | None = None) -> Picture:
        """Edit an image by an instruction, in about its own shape, with a reference image if one is given."""
        uploads = [EncodedImage(source) for source in (image, reference) if source]
        files = [(f"image.{upload.format}", upload.data, upload.mime) for upload in uploads]
        method, size = self._client.images.with_raw_response.edit, _size(image.width / image.height)
        return self._draw(method, image=files if reference else files[0], prompt=instruction, size=size)

    def _draw(self, method: Callable[..., Any], **request: Any) -> Picture:
        try:
            body = self._call(method, quality=QUALITY, **request)
        except _BlockedError as block:
            return Picture(outcome=ImageOutcome.FILTERED, reason=str(block))
        usage = _usage(body, "input_tokens", "output_tokens")
        if not body.get("data"):
            return Picture(outcome=ImageOutcome.FILTERED, reason="the reply holds no image", usage=usage)
        if not (encoded := body["data"][0].get("b64_json")):
            raise CallError("the image did not come as base64", retry=False, maybe_billed=True)
        return Picture(data=base64.b64decode(encoded), usage=usage)


def _size(aspect: float) -> str:
    """Choose a size of about a megapixel, within the service's limits: sides in steps of 16, and at most 3 to 1."""
    stretch = math.sqrt(min(max(aspect, 1 / 2.9), 2.9))
    return f"{round(64 * stretch) * 16}x{round(64 / stretch) * 16}"


def _token(entry: dict[str, Any]) -> Token:
    listed = entry.get("top_logprobs") or [entry]
    usable = [option for option in listed if isinstance(option.get("logprob"), int | float)]
    return Token(entry.get("token") or "", tuple((option.get("token") or "", option["logprob"]) for option in usable))


def _usage(body: dict[str, Any], input_field: str, output_field: str) -> Usage | None:
    counts = body.get("usage") or {}
    return Usage(counts[input_field], counts.get(output_field) or 0) if counts.get(input_field) else None
