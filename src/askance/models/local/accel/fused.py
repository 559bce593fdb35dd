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
    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._number, self._size, self._scale = attention.layer_idx, attention.head_dim, attention.scaling
        self._heads = [one.out_features // self._size for one in (attention.q_proj, attention.k_proj)]
        self._epsilon = layer.input_layernorm.variance_epsilon
        self._signs = torch.tensor([-1.0, 1.0]).repeat_interleave(self._size // 2)
        self._qkv = _product([attention.q_proj, attention.k_proj, attention.v_proj], layer.input_layernorm)
        self._gate, self._up = (_product([one], layer.post_attention_layernorm) for one in (mlp.gate_proj, mlp.up_proj))
        self._out, self._down = _product([attention.o_proj]), _product([mlp.down_proj])
        self.rows: torch.Tensor | slice | None = None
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
        turning, values = projected[:, :, : sum(self._heads)], projected[:, :, sum(self._heads) :].transpose(1, 2)
        turned = (
            turning.roll(self._size // 2, -1).mul_((sin * self._signs)[:, :, None]).addcmul_(turning, cos[:, :, None])
        )
        queries, keys = torch.split(turned.transpose(1, 2), self._heads, dim=1)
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
        attend = partial(scaled_dot_product_attention, scale=self._scale, enable_gqa=True)
        if mask is None or queries.shape[2] < 2 * BLOCK:
            return attend(queries, keys, values, mask, is_causal=mask is None and queries.shape[2] > 1).transpose(1, 2)
        parts = [
            attend(queries[:, :, rows], keys.index_select(2, columns), values.index_select(2, columns), own).transpose(
                1, 2
            )
            for rows, columns, own in _blocks(mask)
        ]
        return torch.cat(parts, dim=1)

    def _normed(self, x: torch.Tensor) -> torch.Tensor:
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        return x * squares.div_(x.shape[-1]).add_(self._epsilon).rsqrt_()  # type: ignore[no-any-return]


@lru_cache(maxsize=1)  # A tensor's hash is its identity, and all layers are given the same mask.
def _blocks(mask: torch.Tensor) -> list[tuple[slice, torch.Tensor, torch.Tensor]]:
    """Neighbours in a trie see few tokens between them, so a block of rows needs only a few of the columns."""
    visible, found = mask if mask.dtype == torch.bool else mask == 0, []
    for rows in (slice(start, start + BLOCK) for start in range(0, mask.shape[2], BLOCK)):
        columns = visible[:, :, rows].any(dim=(0, 1, 2)).nonzero()[:, 0]
        found.append((rows, columns, mask[:, :, rows].index_select(3, columns)))
    return found


@torch.no_grad()
def fuse(model: Any) -> Any:
    """A model of any other design is left as it is, and so is one whose first layer would give other numbers."""
    decoder = model.get_decoder()
    layers = list(getattr(decoder, "layers", ()))
    if not (can_speed_up(model) and layers and {type(one).__name__ for one in layers} <= set(LAYERS)):
        return model
    if decoder.config._attn_implementation != "sdpa" or not _agrees(decoder):
        return model
    for layer in layers:
        last = vars(layer)["forward"] = FusedLayer(layer)
        for module in layer.modules():
            if isinstance(module, torch.nn.Linear):
                free_weights(module)

    def note_rows(_module: Any, _args: Any, given: dict[str, Any]) -> None:
        kept = given.get("logits_to_keep", 0)
        last.rows = slice(-kept, None) if isinstance(kept, int) else kept

    model.register_forward_pre_hook(note_rows, with_kwargs=True)
    return model


def is_fused(model: Any) -> bool:
    return any(isinstance(layer.forward, FusedLayer) for layer in getattr(model.get_decoder(), "layers", ()))


def _agrees(decoder: Any) -> bool:
    layer, x = (
        decoder.layers[0],
        torch.randn(1, 9, decoder.config.hidden_size, generator=torch.Generator().manual_seed(0)),
    )
    try:
        given = {"position_embeddings": decoder.rotary_emb(x, torch.arange(9)[None])}
        caches = [transformers.DynamicCache() for _ in range(2)]
        ours, theirs = FusedLayer(layer)(x, cache=caches[0], **given), layer(x, cache=caches[1], **given)
        return bool((ours - theirs).norm() < 1e-5 * theirs.norm() and caches[1].get_seq_length() == 9)
    except Exception:  # Another version of transformers may differ in any way.
        return False


def _product(parts: Sequence[torch.nn.Linear], norm: Any = None) -> PackedLinear:
    weight = torch.cat([one.weight for one in parts])
    bias = None if parts[0].bias is None else torch.cat([one.bias for one in parts])
    return PackedLinear(weight if norm is None else weight * norm.weight, bias)
