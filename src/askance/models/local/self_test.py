"""Decides whether the fast path can be trusted on a model, by comparing it with the plain one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from askance.core.records import Prompt
from askance.core.text import format_error
from askance.models.local.encoding import Encoded, PromptEncoder
from askance.models.local.packed import prepare_prefix, read_packed
from askance.models.local.reading import TokenLogprobs, log_probability
from askance.models.local.reference import read_plainly
from askance.models.local.trie import shared_length
from askance.models.local.vision_cache import VisionCache

# In log-probability. Half precision rounds differently in the two paths, so it needs more room.
TOLERANCES = {torch.float32: 5e-4, torch.float16: 0.05, torch.bfloat16: 0.25}

PROBES = (
    Prompt(text="Is this picture bright? Reply a for yes, b for no.", labels=("a", "b"), prefill="Answer:"),
    Prompt(text="Is this picture a street with shops and parked cars, or a pattern?", labels=("a pattern",)),
)


def fast_path_fault(model: Any, chat: PromptEncoder) -> str | None:
    """Why the fast path is unfit for this model, or None if it gives the plain path's numbers."""
    images = [_pattern(0, (336, 224))]
    short, long = (chat.encode(probe, 1) for probe in PROBES)
    # One spelling of the several-token answer is enough, and each costs a plain pass.
    prompts = [short, replace(long, spellings=(long.spellings[0][:1],))]
    # About three chunks, so that one holds both prompts and a later one continues from the trimmed cache.
    own_tokens = len(short.tokens) + len(long.tokens) - 2 * shared_length(short.tokens, long.tokens)
    fast = partial(
        read_packed, model, partial(prepare_prefix, model, chat, images), prompts, max(own_tokens * 2 // 5, 1)
    )
    return _fault(model, prompts, read_plainly(model, chat, images, prompts), fast)


def memory_fault(model: Any, chat: PromptEncoder) -> str | None:
    """Likewise for the memory of images. The second reading is the one that comes from memory."""
    images, prompts = [_pattern(0, (336, 224)), _pattern(1, (224, 280))], [chat.encode(PROBES[0], 2)]
    read = partial(read_packed, model, partial(VisionCache(model, chat).opening, images), prompts, 64)
    return _fault(model, prompts, read_plainly(model, chat, images, prompts), lambda: [read(), read()][-1])


def _pattern(seed: int, size: tuple[int, int]) -> Image.Image:
    """No size is square, so that positions along the height and the width differ."""
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (6, 9, 3), dtype=np.uint8)).resize(size)


def _fault(
    model: Any, prompts: Sequence[Encoded], plain: Sequence[TokenLogprobs], read: Callable[[], list[TokenLogprobs]]
) -> str | None:
    try:
        packed = read()
    except Exception as error:  # An architecture that we have not met can break in any way.
        return f"the fast path does not run on it ({format_error(error)})"
    gap = np.max(
        [
            abs(log_probability(slow, reply) - log_probability(fast, reply))
            for prompt, slow, fast in zip(prompts, plain, packed, strict=True)
            for reply in prompt.replies
        ]
    )
    if gap <= TOLERANCES[model.dtype]:
        return None
    return f"the fast path differs from a plain forward pass by {gap:.2g} in log-probability"
