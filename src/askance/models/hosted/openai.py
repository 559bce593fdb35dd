"""OpenAI's chat, and the servers that imitate it: vLLM, llama.cpp, Ollama, OpenRouter and others."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from askance.core.errors import CallError, FatalProviderError
from askance.core.records import Outcome, Prompt, Token
from askance.core.text import one_line
from askance.models.catalogue import built_in
from askance.models.chat import CachePoints, ChatModel, ChatParams, ChatReply, PreparedImage, Upload, json_with
from askance.models.hosted import sampling
from askance.models.hosted.endpoints import (
    Connection,
    Endpoint,
    Service,
    http_error,
    is_providers_own,
    json_object,
    unreachable,
)
from askance.models.hosted.usage import chat_usage, plausible, router_usage

HOME = "https://api.openai.com/v1"
OPENAI_HOST, ROUTER_HOST = "api.openai.com", "openrouter.ai"
CLOUD_HOSTS = {"azure.com": "azure", "aiplatform.googleapis.com": "vertex", "amazonaws.com": "bedrock"}
BLOCKED = ("content_filter", "contentFilter", "content_policy_violation", "moderation_blocked", "invalid_prompt")
SPENT = ("insufficient_quota", "billing_hard_limit_reached")
FINISH_REASONS = {"content_filter": Outcome.FILTERED, "length": Outcome.TRUNCATED}
ABORTED = ("error", "abort", "insufficient_system_resource")
"""The server gave up on the reply. vLLM and SGLang say the second, and DeepSeek the third."""
MAX_LOGPROBS, FEW_LOGPROBS = 20, 5
BREAKPOINTS_SINCE = (5, 6)
"""From this version on, a request may say what to cache. Earlier models reject that."""
OPTIONS = {"security": {"bearer_auth": True}}
"""As the SDK's own methods have it, so that no admin key in the environment is ever sent."""
ROUTE = "/chat/completions"
NOT_REPEATED = re.compile(rb"content-length|x-stainless-", re.IGNORECASE)
"""The headers of one request that the next does not take. The second are the SDK's statistics."""


class BlockedError(Exception):
    """A content filter stopped the request."""


def connect(target: str) -> tuple[Connection, str]:
    """Connect to the server of `NAME` or `NAME@URL`, and give the model's name too."""
    model, at, url = target.partition("@http")
    if not at:
        model, at, url = target.partition("@")
    home = Endpoint(os.environ.get("OPENAI_BASE_URL") or HOME, ("OPENAI_API_KEY",))
    endpoint = Endpoint(at[1:] + url, ("ASKANCE_ENDPOINT_KEY",), needs_key=False) if at else home
    is_router = urlsplit(endpoint.url).hostname == ROUTER_HOST
    is_home = endpoint.url in (HOME, home.url)
    if is_home:  # OpenAI's key goes to no one else.
        endpoint = Endpoint(endpoint.url, home.variables, needs_key=not at or is_router)
    elif is_router:
        endpoint = Endpoint(endpoint.url, ("OPENROUTER_API_KEY",))

    def client(**options: Any) -> openai.OpenAI:
        return openai.OpenAI(base_url=endpoint.url, api_key=endpoint.key() or "none", **options)

    return Connection(
        "openai", endpoint, client, openai.DefaultHttpxClient, has_batches=is_home and not is_router
    ), model


class OpenAIService(Service):
    """The call and the error handling that chat and images share."""

    @cached_property
    def _host(self) -> str:
        return urlsplit(self.endpoint.url).hostname or ""

    @property
    def _is_openai(self) -> bool:
        """Tell whether the server is OpenAI's own. OPENAI_BASE_URL often names an imitator."""
        return f".{self._host}".endswith(f".{OPENAI_HOST}")

    @property
    def _is_router(self) -> bool:
        return self._host == ROUTER_HOST

    @contextmanager
    def calling(self) -> Iterator[Any]:
        """Give the SDK's client, and turn its errors into ours."""
        try:
            yield self.client()
        except openai.APIStatusError as error:
            raise self._problem(error.status_code, error.body, error.response.headers) from error
        except openai.APIConnectionError as error:
            raise unreachable(self.endpoint, error) from error

    def _body_of(self, response: httpx2.Response) -> dict[str, Any]:
        """Give a reply as plain JSON, since imitators leave out fields that the SDK promises."""
        body = json_object(response.read())
        # OpenRouter reports some errors in a reply whose status is 200.
        if problem := body.get("error") or (body.get("choices") or [{}])[0].get("error"):
            code = _details(problem).get("code")
            raise self._problem(code if isinstance(code, int) else 502, problem, response.headers)
        return body

    def _problem(self, status: int, body: object, headers: Mapping[str, str]) -> Exception:
        details = _details(body)
        message, codes = _message(details), [details.get("code"), details.get("type")]
        spent = any(code in SPENT for code in codes)
        # OpenRouter's own message is only "Provider returned error".
        if isinstance(metadata := details.get("metadata"), dict) and metadata.get("raw"):
            cause = _details(metadata["raw"])
            message += f"; {metadata.get('provider_name') or 'it'} said: {_message(cause)}"
            codes.append(cause.get("code"))
        if any(code in BLOCKED for code in codes) or (status == 403 and "flagged" in message):
            return BlockedError(one_line(message))
        error = http_error(self.endpoint, status, message, headers, spent=spent)
        cloud = next((prefix for host, prefix in CLOUD_HOSTS.items() if self._host.endswith(host)), None)
        if cloud and status in (401, 404) and self.identity["provider"] == "openai":
            advice = f"To use this cloud's own routes and credentials, name it {cloud}:NAME."
            return FatalProviderError(f"{error} {advice}", error.cause)
        return error


def _details(error: object) -> dict[str, Any]:
    """Find an error's fields. They may be JSON in a string, inside `error`, or in a list, as Gemini's are."""
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict) and error.get("error"):
        error = error["error"]
    return error if isinstance(error, dict) else {"message": error}


def _message(details: Mapping[str, Any]) -> str:
    """Give an error's words, with the parameter that it is about."""
    message, parameter = str(details.get("message", details or "") or ""), str(details.get("param") or "")
    return message if parameter in message else f"{message} ({parameter})"


class OpenAIChat(OpenAIService, ChatModel):
    """A model behind the chat completions API, as a judge or a writer."""

    takes_schema = True

    def __init__(self, connection: Connection, model: str, timeout: float, max_tokens: int) -> None:
        super().__init__(connection, model, timeout, max_tokens=max_tokens)
        self._max_tokens = max_tokens
        self._accepted: httpx2.Request | None = None
        """A request that the SDK made, and the server took."""
        self._shown_name = lru_cache(maxsize=8)(one_line)  # Each reply names its model, and a search for keys is slow.
        # OpenAI's newer models reject `max_tokens`, also through a gateway. Ollama silently ignores the other name.
        is_openais = self._is_openai or connection.provider != "openai" or f"openai:{model}" in built_in()
        field = "max_completion_tokens" if is_openais else "max_tokens"
        self.default_params = ChatParams(top_logprobs=MAX_LOGPROBS, temperature=1, token_limit_field=field)
        if self._may_truncate:
            self.full_sampling = json.dumps(sampling.AT_ROUTER if self._is_router else sampling.FULL)

    @property
    def _may_truncate(self) -> bool:
        """Tell whether the server may sample from only the likeliest tokens. OpenAI's own models never do unasked."""
        provider = self.identity["provider"]
        if self._is_openai or provider == "azure" or _gpt_version(self.model):
            return False
        return self._is_router or provider == "bedrock" or not is_providers_own(self.endpoint.url)

    def adapt_after_error(self, params: ChatParams, complaint: str) -> ChatParams | None:
        """Change the parameter that a rejection names, or give None if nothing is left to try."""
        complaint = complaint.casefold()
        if "max_completion_tokens" in complaint:
            other = "max_tokens" if params.token_limit_field == "max_completion_tokens" else "max_completion_tokens"
            return replace(params, token_limit_field=other)
        if limit := re.search(r"logprobs.*max allowed: (\d{1,9})", complaint):  # vLLM's words.
            return replace(params, top_logprobs=int(limit[1]) if int(limit[1]) > 1 else 0)
        if "top_logprobs" in complaint and params.top_logprobs > FEW_LOGPROBS:
            return replace(params, top_logprobs=FEW_LOGPROBS)
        if "logprobs" not in complaint and (rest := sampling.without_named(params.sampling, complaint)):
            return replace(params, sampling=rest)
        about_sampling = "logprobs" in complaint or "temperature" in complaint
        if about_sampling and params.top_logprobs and not params.reasoning_effort:
            return replace(params, reasoning_effort="none")
        if params.reasoning_effort:  # Turning reasoning off did not help, so the model is left as it is.
            return replace(params, reasoning_effort=None, top_logprobs=0)
        if "temperature" in complaint:
            return replace(params, temperature=None)
        # A gateway may not say which field it does not know.
        return replace(params, sampling=sampling.only_standard(params.sampling)) if params.sampling else None

    def reply(
        self, images: Sequence[Upload], prompt: Prompt, params: ChatParams, cache: CachePoints = None
    ) -> ChatReply:
        build = partial(self.body, prompt=prompt, params=params, cache=cache)
        try:
            if self.identity["provider"] != "openai":  # A cloud's client reads the body, and signs each request.
                response = self._post(body=build([image.prepared() for image in images]))
            elif self._accepted is None:
                response = self._post(content=json_with(images, build))
                self._accepted = (response.history or [response])[0].request
            else:
                response = self._post_like(self._accepted, json_with(images, build))
            return self._read(self._body_of(response))
        except BlockedError as block:
            return ChatReply(text=str(block), finish_reason=Outcome.FILTERED)

    def _post(self, **payload: Any) -> httpx2.Response:
        """Post through the SDK. Its `create` would check and encode the request, which costs more than sending it."""
        with self.calling() as client:
            response: httpx2.Response = client.post(ROUTE, cast_to=httpx2.Response, options=OPTIONS, **payload)
        return response

    def _post_like(self, earlier: httpx2.Request, content: bytes) -> httpx2.Response:
        """Post with the address, the headers and the timeouts of an earlier request, in half the SDK's CPU time."""
        headers = [(name, value) for name, value in earlier.headers.raw if not NOT_REPEATED.match(name)]
        request = httpx2.Request("POST", earlier.url, headers=headers, content=content, extensions=earlier.extensions)
        try:
            response: httpx2.Response = self._http_client.send(request)
        except httpx2.RequestError as error:
            raise unreachable(self.endpoint, error) from error
        if not response.is_success:
            raise self._problem(response.status_code, _details(response.text.strip()), response.headers)
        return response

    def body(
        self, images: Sequence[PreparedImage], prompt: Prompt, params: ChatParams, cache: CachePoints
    ) -> dict[str, Any]:
        """Give the request that asks a prompt."""
        pictures: list[dict[str, Any]] = [{"type": "image_url", "image_url": {"url": image.uri}} for image in images]
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        user = {"role": "user", "content": [*pictures, {"type": "text", "text": prompt.text}]}
        body = {"model": self.model, "messages": [*system, user], **self._options(prompt, params)}
        # Azure's deployments and a gateway's aliases have any name, but a reply gives the model's own.
        takes_breakpoints = (_gpt_version(params.served) or _gpt_version(self.model)) >= BREAKPOINTS_SINCE
        if cache and (self._is_openai or takes_breakpoints):  # Calls with one key go to one machine and its cache.
            body["prompt_cache_key"] = images[0].fingerprint
        if cache is not None and takes_breakpoints:
            # By default each whole prompt is written to the cache, at a surcharge, and no other question can read it.
            body["prompt_cache_options"] = {"mode": "explicit"}
            for place in cache:
                pictures[place]["prompt_cache_breakpoint"] = {"mode": "explicit"}
        return body

    def read(self, status: int, body: dict[str, Any]) -> ChatReply:
        """Read a response that came in a batch, as `reply` reads its own."""
        if status == 200:
            return self._read(body)
        if isinstance(problem := self._problem(status, body, {}), BlockedError):
            return ChatReply(text=str(problem), finish_reason=Outcome.FILTERED)
        raise problem

    def _read(self, body: dict[str, Any]) -> ChatReply:
        choice = (body.get("choices") or [{}])[0]
        message = choice.get("message") or {}
        refusal = message.get("refusal")
        text = refusal or message.get("content") or ""
        if not choice or _was_given_up(body, bool(text)):
            raise CallError("the reply holds no finished message", maybe_billed=True)
        usage = router_usage(body.get("usage")) if self._is_router else chat_usage(body.get("usage"))
        return ChatReply(
            text=text if isinstance(text, str) else "".join(part.get("text", "") for part in text),
            finish_reason=Outcome.REFUSED if refusal else FINISH_REASONS.get(choice.get("finish_reason")),
            tokens=tuple(map(_token, (choice.get("logprobs") or {}).get("content") or ())),
            usage=plausible(usage, text),
            served_model=self._shown_name(body.get("model") or ""),
            upstream=one_line(str(body.get("provider") or "")) if self._is_router else "",
            reasoned=_reasoned(message, body.get("usage")),
        )

    def _options(self, prompt: Prompt, params: ChatParams) -> dict[str, Any]:
        options: dict[str, Any] = {
            str(params.token_limit_field): self._max_tokens,
            "logprobs": True if params.top_logprobs else None,
            "top_logprobs": params.top_logprobs or None,
            "temperature": params.temperature,
            "reasoning_effort": params.reasoning_effort,
            "store": False if self._is_openai else None,
            **json.loads(params.sampling or "{}"),
        }
        if prompt.schema:
            # Without `strict` OpenAI takes a schema as advice. With it, a user's own schema may be rejected.
            schema = {"name": "reply", "schema": json.loads(prompt.schema)}
            schema |= {"strict": True} if params.constraint and prompt.labels else {}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self._is_router:
            order = {"order": [params.upstream]} if params.upstream else {}
            options["provider"] = {"allow_fallbacks": False, **order}
        return {name: value for name, value in options.items() if value is not None}


def _gpt_version(model: str) -> tuple[int, ...]:
    """Read the version in the name of one of OpenAI's models. It is empty for any other. Azure writes 3.5 as 35."""
    version = re.search(r"\bgpt-(\d)(?:\.?(\d+))?", model)
    return (int(version[1]), int(version[2] or 0)) if version else ()


def _was_given_up(body: dict[str, Any], has_text: bool) -> bool:
    """Tell whether the server stopped of itself, so that the reply says nothing of the model."""
    finish = body["choices"][0].get("finish_reason")
    if not finish:  # Ollama leaves it out only when it gives up. Some imitators always do.
        return not has_text or body.get("system_fingerprint") == "fp_ollama"
    usage = body.get("usage")
    read_nothing = isinstance(usage, dict) and usage.get("prompt_tokens") == 0
    return finish in ABORTED or (finish == "stop" and read_nothing and not has_text)


def _token(entry: dict[str, Any]) -> Token:
    listed = entry.get("top_logprobs") or [entry]
    usable = [option for option in listed if isinstance(option.get("logprob"), int | float)]
    return Token(entry.get("token") or "", tuple((option.get("token") or "", option["logprob"]) for option in usable))


def _reasoned(message: dict[str, Any], usage: Any) -> bool:
    """Tell whether the server says that the model reasoned before it replied."""
    if any(str(message.get(field) or "").strip() for field in ("reasoning", "reasoning_content")):
        return True
    details = usage.get("completion_tokens_details") if isinstance(usage, dict) else None
    count = details.get("reasoning_tokens") if isinstance(details, dict) else None
    return isinstance(count, int) and count > 0
