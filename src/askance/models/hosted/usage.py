"""Reads what a call is billed for from a service's reply. Broken counts give None, so the worst case stays charged."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any

from askance.core.records import Usage

MAX_TOKENS = 10**9
Counts = Mapping[str, Any]


def _or_none(read: Callable[[Counts], Usage]) -> Callable[[object], Usage | None]:
    """Have a reader give None for counts that are missing, not whole numbers, or of no input at all."""

    @wraps(read)
    def checked(counts: object) -> Usage | None:
        try:
            usage = read(_section(counts))
        except ValueError:
            return None
        return usage if usage.input_tokens else None

    return checked


def _section(counts: object) -> Counts:
    if counts is not None and not isinstance(counts, dict):
        raise ValueError("not an object")
    return counts or {}


def _count(counts: Counts, name: str, default: int | None = 0) -> int:
    """Read one count. Without a default, it must be there."""
    value = default if counts.get(name) is None else counts[name]
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_TOKENS or value % 1:
        raise ValueError(f"{name} is not a count")
    return int(value)


@_or_none
def chat_usage(counts: Counts) -> Usage:
    """Read the `usage` of OpenAI's chat completions, or an imitator's."""
    prompt, total = _count(counts, "prompt_tokens", None), _count(counts, "total_tokens")
    output = _count(counts, "completion_tokens", total - prompt)
    details = _section(counts.get("completion_tokens_details"))
    reasoning = max(_count(details, "reasoning_tokens"), _count(counts, "reasoning_tokens"))
    # Some imitators count reasoning outside `completion_tokens`. Only a total can show that it is inside.
    if reasoning > output or not total:
        output += reasoning
    cache = _section(counts.get("prompt_tokens_details"))
    read, written = _count(cache, "cached_tokens"), _count(cache, "cache_write_tokens")
    written = min(written, prompt)
    return Usage(prompt, max(output, total - prompt), min(read, prompt - written), written)


def router_usage(counts: Any) -> Usage | None:
    """Read OpenRouter's `usage`, with the sum that it says the call cost."""
    usage = chat_usage(counts)
    # With the user's own key at the upstream provider, `cost` is only OpenRouter's fee.
    if usage and not counts.get("is_byok") and type(cost := counts.get("cost")) is float and 0 < cost < math.inf:
        return replace(usage, usd=cost)
    return usage


@_or_none
def image_usage(counts: Counts) -> Usage:
    """Read the `usage` of OpenAI's images."""
    return Usage(_count(counts, "input_tokens", None), _count(counts, "output_tokens", None))


@_or_none
def anthropic_usage(counts: Counts) -> Usage:
    """Read Anthropic's `usage`. Its `input_tokens` leave out the cached ones, and its totals leave out some steps."""
    steps = counts.get("iterations") or [counts]
    if not isinstance(steps, list):
        raise ValueError("not a list")
    fresh = output = read = written = 0
    for step in map(_section, steps):
        fresh += _count(step, "input_tokens", None)
        output += _count(step, "output_tokens", None)
        read += _count(step, "cache_read_input_tokens")
        written += _count(step, "cache_creation_input_tokens")
    return Usage(fresh + read + written, output, read, written)


@_or_none
def gemini_usage(counts: Counts) -> Usage:
    """Read Gemini's `usageMetadata`, which leaves out a count of zero."""
    prompt = _count(counts, "promptTokenCount", None)
    output = _count(counts, "candidatesTokenCount") + _count(counts, "thoughtsTokenCount")
    output = max(output, _count(counts, "totalTokenCount") - prompt)
    return Usage(prompt, output, min(_count(counts, "cachedContentTokenCount"), prompt))


def plausible(usage: Usage | None, output: object) -> Usage | None:
    """Give the usage, unless it counts no output for a reply that has some."""
    return None if usage and output and not usage.output_tokens else usage
