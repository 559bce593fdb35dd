"""The fast path for layers that no mask can steer, such as linear attention and convolutions.

The image and the shared text are still computed once. Each prompt then goes on from a copy of that state.
"""

import copy
from typing import Any

import numpy as np
import torch
import transformers

from askance.models.local.reading import NextToken, next_token
from askance.models.local.trie import Trie

MAX_ROWS = 16
"""Each row of a batch holds its own copy of the state."""


def layer_kinds(model: Any) -> set[str]:
    """Name the kinds of layer in a model's decoder."""
    config = model.config.get_text_config()
    default = "sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"
    return set(getattr(config, "layer_types", None) or [default])


def is_hybrid(model: Any) -> bool:
    """Tell whether a model has layers other than full and sliding-window attention."""
    return bool(layer_kinds(model) - {"full_attention", "sliding_attention"})


def new_cache(model: Any) -> Any:
    """Make an empty cache. Built without the config, it keeps every token even in sliding-window layers."""
    return transformers.DynamicCache(config=model.config if is_hybrid(model) else None)


def run_rows(model: Any, cache: Any, position: torch.Tensor, rows: list[list[int]], kept: list[int]) -> torch.Tensor:
    """Feed one row of tokens to each state in the cache, from `position` on. Give the logits at the places `kept`."""
    length = max(map(len, rows))
    # No token sees those after it, so short rows can be filled up with any token, and need no mask.
    ids = torch.tensor([row + row[-1:] * (length - len(row)) for row in rows], device=model.device)
    positions = position + torch.arange(length, device=model.device)
    positions = positions.expand(*positions.shape[:-2], *ids.shape)
    logits: torch.Tensor = model(
        input_ids=ids, position_ids=positions, cache=cache, use_cache=True, logits_to_keep=kept
    ).logits
    return logits


def run_branches(
    model: Any, cache: Any, position: torch.Tensor, trie: Trie, wanted_at: dict[int, set[int]], chunk: int
) -> dict[int, NextToken]:
    """Feed each whole branch of the trie as a row of a batch, and read the distribution after each wanted node."""
    nodes = np.arange(len(trie.tokens))
    leaves = nodes[trie.ends == nodes + 1]
    branches = sorted((nodes[row].tolist() for row in trie.visible(leaves, nodes)), key=len)
    size = min(max(chunk // len(branches[-1]), 1), MAX_ROWS)
    distributions: dict[int, NextToken] = {}
    for start in range(0, len(branches), size):
        batch = branches[start : start + size]
        read = {node: row for row, branch in enumerate(batch) for node in branch if node in wanted_at}
        depths = sorted({int(trie.depths[node]) for node in read})
        states = copy.deepcopy(cache)
        states.reorder_cache(torch.zeros(len(batch), dtype=torch.long))
        logits = run_rows(model, states, position, [trie.tokens[branch].tolist() for branch in batch], depths)
        for node, row in read.items():
            distributions[node] = next_token(logits[row, depths.index(trie.depths[node])], wanted_at[node])
    return distributions
