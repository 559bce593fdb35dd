"""The reference path: a whole forward pass for each prompt, with nothing shared."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image

from askance.models.local.encoding import Encoded, PromptEncoder, Tokens
from askance.models.local.reading import NextToken, TokenLogprobs, check_length, next_token, wanted_tokens

PER_TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


@torch.inference_mode()
def read_plainly(
    model: Any, encoder: PromptEncoder, images: Sequence[Image], prompts: Sequence[Encoded]
) -> list[TokenLogprobs]:
    """Read each prompt's log-probabilities by whole forward passes."""
    return [_read(model, encoder.inputs(images, prompt), prompt) for prompt in prompts]


def _read(model: Any, inputs: Any, prompt: Encoded) -> TokenLogprobs:
    check_length(model, inputs["input_ids"].shape[1])
    inputs = inputs.to(device=model.device, dtype=model.dtype)
    wanted = wanted_tokens(prompt)
    reading: dict[Tokens, NextToken] = {}
    # One-token answers need one pass. A longer answer's pass also serves each of its beginnings.
    for stem in sorted(wanted, key=len, reverse=True):
        if stem not in reading:
            logits = last_logits(model, extended(inputs, stem), len(stem) + 1)
            for length, row in enumerate(logits):
                reading[stem[:length]] = next_token(row, wanted[stem[:length]])
    return reading


def last_logits(model: Any, inputs: dict[str, Any], count: int) -> torch.Tensor:
    """Give the logits at the last `count` positions of a whole pass. Those of all positions can take gigabytes."""
    kept = {"logits_to_keep": count} if "logits_to_keep" in inspect.signature(type(model).forward).parameters else {}
    logits: torch.Tensor = model(**inputs, **kept, use_cache=False).logits[0, -count:]
    return logits


def extended(inputs: Any, stem: Tokens) -> dict[str, Any]:
    """Give a model's inputs with the tokens of `stem` appended."""
    longer = {name: value for name, value in inputs.items() if name != "labels"}
    for name in PER_TOKEN_INPUTS:
        if name in inputs:
            before = inputs[name]
            more = before.new_tensor([stem]) if name == "input_ids" else before[:, -1:].repeat(1, len(stem))
            longer[name] = torch.cat([before, more], dim=1)
    return longer
