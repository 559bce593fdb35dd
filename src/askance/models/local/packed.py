"""The fast path: every token that the prompts share, the image's among them, is computed once.

The model's own forward pass handles the image and the text common to all prompts, so whatever is special
about its image positions or image attention is done by its own code. What remains is plain text. That is
packed into a trie and fed through in chunks, under a mask that lets a token see only its own prompt.
In a model with layers that no mask can steer, each branch of the trie goes on from a copy of the shared state.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL.Image import Image

from askance.models.local.encoding import Encoded, PromptEncoder, Tokens
from askance.models.local.reading import (
    PER_TOKEN_INPUTS,
    NextToken,
    TokenLogprobs,
    check_length,
    next_token,
    wanted_tokens,
)

Indices = NDArray[np.int64]
MAX_ROWS = 16
"""Each row of a batch holds its own copy of the state."""


def shared_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    """Count the tokens with which both sequences begin."""
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


@dataclass(frozen=True)
class Trie:
    """Nodes in depth-first order, so the subtree of node `i` is the range from `i` up to `ends[i]`."""

    tokens: Indices
    depths: Indices
    ends: Indices
    last_nodes: dict[tuple[int, ...], int]
    """The node at which each sequence stops."""

    def visible(self, queries: Indices, keys: Indices) -> NDArray[np.bool_]:
        """Tell, for each query and key, whether the key is the query or one of its ancestors."""
        return (keys <= queries[:, None]) & (queries[:, None] < self.ends[keys])


def build_trie(sequences: Iterable[tuple[int, ...]]) -> Trie:
    """Pack sequences into a trie. None of them may be empty."""
    tokens: list[int] = []
    depths: list[int] = []
    ends: dict[int, int] = {}
    last_nodes = {}
    path: list[int] = []
    previous: tuple[int, ...] = ()
    for sequence in sorted(set(sequences)):
        kept = shared_length(previous, sequence)
        ends.update(dict.fromkeys(path[kept:], len(tokens)))
        path[kept:] = range(len(tokens), len(tokens) + len(sequence) - kept)
        tokens += sequence[kept:]
        depths += range(kept, len(sequence))
        last_nodes[sequence] = path[-1]
        previous = sequence
    ends.update(dict.fromkeys(path, len(tokens)))
    return Trie(np.array(tokens), np.array(depths), np.array([ends[i] for i in range(len(ends))]), last_nodes)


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


class CannotPackError(Exception):
    """The model or the prompts break an assumption of the fast path."""


@dataclass(frozen=True)
class Prefix:
    """A model's state after the tokens that all prompts share."""

    cache: Any
    length: int
    next_position: torch.Tensor
    """Its shape is the model's own: Qwen-VL has an axis each for time, height and width."""
    logits: torch.Tensor
    """Of the token that comes next."""


@dataclass(frozen=True)
class PreparedPrefix:
    """A prompt with its images in place."""

    tokens: Tokens
    run: Callable[[int], Prefix]
    """Computes that many of its tokens."""


def prepare_prefix(model: Any, encoder: PromptEncoder, images: Sequence[Image], prompt: Encoded) -> PreparedPrefix:
    """Put the images into a prompt by the model's own processor."""
    inputs = encoder.inputs(images, prompt)
    return PreparedPrefix(tuple(inputs["input_ids"][0].tolist()), lambda length: run_prefix(model, inputs, length))


@torch.inference_mode()
def read_packed(
    model: Any, prepare: Callable[[Encoded], PreparedPrefix], prompts: Sequence[Encoded], chunk: int
) -> list[TokenLogprobs]:
    """Read all prompts' log-probabilities, computing shared tokens once and the rest `chunk` at a time.

    It raises CannotPackError if the prompts differ before the end of the images.
    """
    if len(prompts) == 1 and (only := wanted_tokens(prompts[0])).keys() == {()}:  # One pass is enough.
        prepared = prepare(prompts[0])
        check_length(model, len(prepared.tokens))
        return [{(): next_token(prepared.run(len(prepared.tokens)).logits, only[()])}]
    # Each prompt keeps at least its last token, since that is where its answer is read.
    shared = min(shared_length(prompts[0].tokens, prompt.tokens[:-1]) for prompt in prompts)
    prepared = prepare(prompts[0])
    tails = [prompt.tokens[shared:] for prompt in prompts]
    if prepared.tokens[-len(tails[0]) :] != tails[0]:
        raise CannotPackError("the prompts part ways before the end of the image")

    wanted = [wanted_tokens(prompt) for prompt in prompts]
    paths = [{stem: tail + stem for stem in stems} for tail, stems in zip(tails, wanted, strict=True)]
    trie = build_trie(path for by_stem in paths for path in by_stem.values())
    wanted_at: dict[int, set[int]] = defaultdict(set)
    for by_stem, tokens in zip(paths, wanted, strict=True):
        for stem, path in by_stem.items():
            wanted_at[trie.last_nodes[path]] |= tokens[stem]

    length = len(prepared.tokens) - len(tails[0])
    check_length(model, length + int(trie.depths.max()) + 1)
    prefix = prepared.run(length)
    if is_hybrid(model):
        distributions = run_branches(model, prefix.cache, prefix.next_position, trie, wanted_at, chunk)
    else:
        distributions = _run_trie(model, prefix, trie, wanted_at, chunk)
    return [{stem: distributions[trie.last_nodes[path]] for stem, path in by_stem.items()} for by_stem in paths]


def run_prefix(model: Any, inputs: Any, length: int) -> Prefix:
    """Run the model on the first `length` tokens of its inputs, and keep its state."""
    inputs = inputs.to(device=model.device, dtype=model.dtype)
    cut = {name: value[:, :length] if name in PER_TOKEN_INPUTS else value for name, value in inputs.items()}
    cache = new_cache(model)
    decoder_inputs: dict[str, Any] = {}
    decoder = model.get_decoder()
    with decoder.register_forward_pre_hook(lambda _, _args, kwargs: decoder_inputs.update(kwargs), with_kwargs=True):
        logits = model(**cut, cache=cache, use_cache=True, logits_to_keep=1).logits[0, -1]
    positions = decoder_inputs.get("position_ids")
    if positions is None:
        return Prefix(cache, length, torch.tensor([[length]], device=model.device), logits)
    return Prefix(cache, length, positions[..., -1:].to(model.device) + 1, logits)


def _run_trie(
    model: Any, prefix: Prefix, trie: Trie, wanted_at: dict[int, set[int]], chunk: int
) -> dict[int, NextToken]:
    """Feed the trie through the model in chunks, and read the distribution after each wanted node."""

    def tensor(values: Indices) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=model.device)

    distributions: dict[int, NextToken] = {}
    cached: Indices = np.arange(0)
    for nodes in np.array_split(np.arange(len(trie.tokens)), -(-len(trie.tokens) // chunk)):
        keys = np.concatenate([cached, nodes])
        read = [node for node in nodes.tolist() if node in wanted_at]
        visible = np.hstack([np.ones((len(nodes), prefix.length), bool), trie.visible(nodes, keys)])
        # Only the answer positions are projected. The whole vocabulary is needed there: without its
        # sum, neither the probability on valid answers nor an answer of several tokens can be read.
        logits = model(
            input_ids=tensor(trie.tokens[nodes])[None],
            position_ids=prefix.next_position + tensor(trie.depths[nodes]),
            attention_mask=attention_masks(model, visible[None]),
            cache=prefix.cache,
            use_cache=True,
            # A list, since a tensor could be on another card than the last layer.
            logits_to_keep=[node - int(nodes[0]) for node in read],
        ).logits[0]
        distributions |= {node: next_token(row, wanted_at[node]) for node, row in zip(read, logits, strict=True)}

        # Finished branches leave the cache, so attention never grows beyond one prompt plus one chunk.
        unfinished = trie.ends[keys] > nodes[-1] + 1
        kept = tensor(np.flatnonzero(np.concatenate([np.ones(prefix.length, bool), unfinished])))
        for layer in prefix.cache.layers:
            kept = kept.to(layer.keys.device)
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]
        cached = keys[unfinished]
    return distributions


def attention_masks(model: Any, visible: NDArray[np.bool_]) -> torch.Tensor | dict[str, torch.Tensor]:
    """Build one additive mask, or one for each kind of layer where the model mixes them.

    `visible` is by row of the batch, new token, and column of the cache. A token's ancestors are in order there.
    """
    window = getattr(model.config.get_text_config(), "sliding_window", None)
    masks = {}
    for kind in layer_kinds(model):
        allowed = visible
        if window and kind == "sliding_attention":
            allowed = visible & (visible[..., ::-1].cumsum(-1, dtype=np.int32)[..., ::-1] <= window)
        mask = torch.zeros(allowed.shape, dtype=model.dtype)
        mask.masked_fill_(torch.from_numpy(~allowed), torch.finfo(model.dtype).min)
        masks[kind] = mask[:, None].to(model.device)
    return masks if len(masks) > 1 else masks.popitem()[1]
