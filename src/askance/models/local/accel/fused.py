"""Llama's decoder layer in fewer passes over memory, for float32 on a CPU.

The norms' weights are folded into the products that follow them, and activations and residuals into those before.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from askance.models.local.accel.kernels import PackedLinear, can_speed_up, free_weights

LAYERS = ("LlamaDecoderLayer", "MistralDecoderLayer", "Qwen2DecoderLayer")
BLOCK = 64


class FusedLayer:
    """A replacement for one decoder layer's `forward`, with its weights packed."""

    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._number, self._size, self._scale = attention.layer_idx, attention.head_dim, attention.scaling
        self._heads = [part.out_features // self._size for part in (attention.q_proj, attention.k_proj)]
        self._epsilon = layer.input_layernorm.variance_epsilon
        self._signs = torch.tensor([-1.0, 1.0]).repeat_interleave(self._size // 2)
        self._qkv = _pack([attention.q_proj, attention.k_proj, attention.v_proj], layer.input_layernorm)
        self._gate = _pack([mlp.gate_proj], layer.post_attention_layernorm)
        self._up = _pack([mlp.up_proj], layer.post_attention_layernorm)
        self._out, self._down = _pack([attention.o_proj]), _pack([mlp.down_proj])
        self.rows: list[int] | slice | None = None
        """In the last layer, the positions whose logits will be read. The others only add to the cache."""

    def __call__(
        self,
        hidden_states: torch.Tensor,
        *,
        position_embeddings: tuple[torch.Tensor, torch.Tensor],
        attention_mask: torch.Tensor | None = None,
        cache: Any = None,
        **_: Any,
    ) -> torch.Tensor:
        x, mask, (cos, sin) = hidden_states, attention_mask, position_embeddings
        projected = self._qkv(self._normed(x)).view(*x.shape[:2], -1, self._size)
        unrotated, values = projected[:, :, : sum(self._heads)], projected[:, :, sum(self._heads) :].transpose(1, 2)
        rotated = unrotated.roll(self._size // 2, -1).mul_((sin * self._signs)[:, :, None])
        rotated.addcmul_(unrotated, cos[:, :, None])
        queries, keys = torch.split(rotated.transpose(1, 2), self._heads, dim=1)
        if cache is not None:
            keys, values = cache.update(keys, values, self._number)
        if self.rows is not None and mask is not None:
            x, queries, mask = x[:, self.rows].contiguous(), queries[:, :, self.rows], mask[:, :, self.rows]
        if x.numel():
            x = self._out.joined(self._attend(queries, keys, values, mask).flatten(2).contiguous(), "add", x)
            normed = self._normed(x)
            x = self._down.joined(self._up.joined(normed, "mul", self._gate(normed, "swish")), "add", x)
        if x.shape == hidden_states.shape:
            return x
        whole = torch.zeros_like(hidden_states)
        whole[:, self.rows] = x
        return whole

    def _attend(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
    ) -> torch.Tensor:
        """Compute attention. Many masked queries go in blocks, each over only the keys that it sees."""
        attend = partial(scaled_dot_product_attention, scale=self._scale, enable_gqa=True)
        if mask is None or queries.shape[2] < 2 * BLOCK:
            return attend(queries, keys, values, mask, is_causal=mask is None and queries.shape[2] > 1).transpose(1, 2)
        parts = []
        for rows, columns, submask in _blocks(mask):
            block = attend(queries[:, :, rows], keys.index_select(2, columns), values.index_select(2, columns), submask)
            parts.append(block.transpose(1, 2))
        return torch.cat(parts, dim=1)

    def _normed(self, x: torch.Tensor) -> torch.Tensor:
        """Apply RMS normalisation without its weights, which are folded into the next product."""
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        return x * squares.div_(x.shape[-1]).add_(self._epsilon).rsqrt_()  # type: ignore[no-any-return]


@lru_cache(maxsize=1)  # A tensor's hash is its identity, and all layers are given the same mask.
def _blocks(mask: torch.Tensor) -> list[tuple[slice, torch.Tensor, torch.Tensor]]:
    """Split a mask into blocks of rows, each with the columns that it sees and its part of the mask.

    Neighbours in a trie see few tokens between them, so a block of rows needs only a few of the columns.
    """
    visible = mask if mask.dtype == torch.bool else mask == 0
    blocks = []
    for start in range(0, mask.shape[2], BLOCK):
        rows = slice(start, start + BLOCK)
        columns = visible[:, :, rows].any(dim=(0, 1, 2)).nonzero()[:, 0]
        blocks.append((rows, columns, mask[:, :, rows].index_select(3, columns)))
    return blocks


@torch.no_grad()
def fuse(model: Any) -> Any:
    """Replace a model's decoder layers by fused ones, in place, and free their original weights.

    A model of any other design is left as it is, and so is one whose first layer would give other numbers.
    """
    decoder = model.get_decoder()
    layers = list(getattr(decoder, "layers", ()))
    if not (can_speed_up(model) and layers and {type(layer).__name__ for layer in layers} <= set(LAYERS)):
        return model
    if decoder.config._attn_implementation != "sdpa" or not _agrees(decoder):
        return model
    for layer in layers:
        last = vars(layer)["forward"] = FusedLayer(layer)
        for module in layer.modules():
            if isinstance(module, torch.nn.Linear):
                free_weights(module)

    def note_rows(_module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
        kept = kwargs.get("logits_to_keep", 0)
        last.rows = slice(-kept, None) if isinstance(kept, int) else kept

    model.register_forward_pre_hook(note_rows, with_kwargs=True)
    return model


def is_fused(model: Any) -> bool:
    """Tell whether `fuse` has replaced this model's layers."""
    return any(isinstance(layer.forward, FusedLayer) for layer in getattr(model.get_decoder(), "layers", ()))


def _agrees(decoder: Any) -> bool:
    """Tell whether the first layer, fused, gives the original's output on random input."""
    layer = decoder.layers[0]
    x = torch.randn(1, 9, decoder.config.hidden_size, generator=torch.Generator().manual_seed(0))
    try:
        given = {"position_embeddings": decoder.rotary_emb(x, torch.arange(9)[None])}
        caches = [transformers.DynamicCache() for _ in range(2)]
        ours, theirs = FusedLayer(layer)(x, cache=caches[0], **given), layer(x, cache=caches[1], **given)
        return bool((ours - theirs).norm() < 1e-5 * theirs.norm() and caches[1].get_seq_length() == 9)
    except Exception:  # Another version of transformers may differ in any way.
        return False


def _pack(parts: Sequence[torch.nn.Linear], norm: Any = None) -> PackedLinear:
    """Pack linear layers that share an input into one, folding in the weights of the norm before them."""
    weight = torch.cat([part.weight for part in parts])
    bias = None if parts[0].bias is None else torch.cat([part.bias for part in parts])
    return PackedLinear(weight if norm is None else weight * norm.weight, bias)
