"""Decoder and vision layers in fewer passes over memory, for a float32 model on a CPU.

The norms' weights are folded into the products that follow them, and activations and residuals into those before.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from askance.models.local.accel.kernels import PackedLinear

BLOCK = 32
VECTOR = 16
"""Attention is fastest over a multiple of this many keys."""
Rows = list[int] | slice
Angles = tuple[torch.Tensor, torch.Tensor]
"""The cosines and sines of each token's position."""


class Norm:
    """RMS normalisation, in float32."""

    def __init__(self, norm: Any) -> None:
        self._weights: torch.Tensor | None = getattr(norm, "weight", None)
        if type(norm).__name__ == "Gemma3RMSNorm":
            self._weights, self._epsilon = norm.weight + 1, norm.eps
        else:
            self._epsilon = norm.variance_epsilon

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        x = x.float()
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        normed: torch.Tensor = x * squares.div_(x.shape[-1]).add_(self._epsilon).rsqrt_()
        return normed if self._weights is None else normed.mul_(self._weights)

    def give_up_weights(self) -> torch.Tensor | None:
        """Stop applying the weights, and give them to be folded into the products that follow."""
        weights, self._weights = self._weights, None
        return weights


def pack(parts: Sequence[torch.nn.Linear], products: torch.dtype, folded: torch.Tensor | None = None) -> PackedLinear:
    """Pack linear layers that share an input into one, folding in any weights of the norm before them."""
    weight = torch.cat([part.weight for part in parts])
    bias = None if parts[0].bias is None else torch.cat([part.bias for part in parts])
    return PackedLinear(weight if folded is None else weight * folded, bias, products)


class FusedVisionLayer:
    """A replacement for the `forward` of a vision tower's layer of SigLIP's design, with its weights packed."""

    def __init__(self, layer: Any, products: torch.dtype) -> None:
        attention = layer.self_attn
        self._size, self._scale = attention.head_dim, attention.scale
        self._before_attention, self._before_mlp = layer.layer_norm1, layer.layer_norm2
        self._qkv = pack([attention.q_proj, attention.k_proj, attention.v_proj], products)
        self._out = pack([attention.out_proj], products)
        self._up, self._down = pack([layer.mlp.fc1], products), pack([layer.mlp.fc2], products)

    def __call__(self, hidden_states: torch.Tensor, attention_mask: torch.Tensor | None, **_: Any) -> torch.Tensor:
        x = hidden_states.contiguous()  # The patches come transposed, which would slow every sum after it.
        projected = self._qkv(self._before_attention(x)).float().view(*x.shape[:2], 3, -1, self._size)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(queries, keys, values, attention_mask, scale=self._scale)
        x = self._out.plus(attended.transpose(1, 2).flatten(2).contiguous(), x)
        return self._down.plus(self._up(self._before_mlp(x), "gelu"), x)


class FusedLayer:
    """A replacement for the `forward` of a decoder layer of Llama's design, with its weights packed."""

    activation = "swish"
    mlp_norm = "post_attention_layernorm"
    """The original's name for the norm before the MLP."""

    def __init__(self, layer: Any, products: torch.dtype) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._products = products
        self._number, self._size, self._scale = attention.layer_idx, attention.head_dim, attention.scaling
        # Some of Gemma 4's layers project no values, or only queries.
        parts = [part for name in "qkv" if (part := getattr(attention, f"{name}_proj", None))]
        self._heads = [part.out_features // self._size for part in parts]
        self._head_norms = {name: Norm(norm) for name in "qkv" if (norm := getattr(attention, f"{name}_norm", None))}
        self._signs = torch.tensor([-1.0, 1.0]).repeat_interleave(self._size // 2)
        self._before_attention, self._before_mlp = Norm(layer.input_layernorm), Norm(getattr(layer, self.mlp_norm))
        self._qkv = self._pack(parts, self._folded(self._before_attention))
        folded = self._folded(self._before_mlp)
        self._gate, self._up = self._pack([mlp.gate_proj], folded), self._pack([mlp.up_proj], folded)
        self._out, self._down = self._pack([attention.o_proj]), self._pack([mlp.down_proj])
        self.rows: Rows | None = None
        """In the last layer, the positions whose logits will be read. The others only add to the cache."""

    def __call__(
        self,
        hidden_states: torch.Tensor,
        per_layer_input: torch.Tensor | None = None,
        *,
        position_embeddings: Angles,
        attention_mask: torch.Tensor | None = None,
        cache: Any = None,
        shared_kv_states: Any = None,
        **_: Any,
    ) -> torch.Tensor:
        x, mask = hidden_states, attention_mask
        projected = self._qkv(self._before_attention(x)).float().view(*x.shape[:2], -1, self._size)
        queries, keys, values = self._heads_of(projected, position_embeddings, cache, shared_kv_states)
        if self.rows is not None and mask is not None:
            x, queries, mask = x[:, self.rows].contiguous(), queries[:, :, self.rows], mask[:, :, self.rows]
            per_layer_input = None if per_layer_input is None else per_layer_input[:, self.rows]
        if x.numel():
            x = self._add_outputs(x, self._attend(queries, keys, values, mask).flatten(2).contiguous(), per_layer_input)
        if x.shape == hidden_states.shape:
            return x
        whole = torch.zeros_like(hidden_states)
        whole[:, self.rows] = x
        return whole

    def _heads_of(self, projected: torch.Tensor, angles: Angles, cache: Any, shared: Any) -> Sequence[torch.Tensor]:
        """Give the queries, and the keys and values with those of the cache before them."""
        if self._head_norms:
            queries, keys, values = torch.split(projected, self._heads, dim=2)
            queries = self._rotated(self._head_norms["q"](queries), angles)
            keys = self._rotated(self._head_norms["k"](keys), angles)
        else:
            unrotated, values = torch.split(projected, [sum(self._heads[:2]), self._heads[2]], dim=2)
            queries, keys = torch.split(self._rotated(unrotated, angles), self._heads[:2], dim=1)
        return queries, *self._with_cached(keys, values.transpose(1, 2), cache)

    def _rotated(self, heads: torch.Tensor, angles: Angles) -> torch.Tensor:
        """Rotate each head by its token's position, and put the heads' axis before the tokens'."""
        cos, sin = angles
        rotated = heads.roll(self._size // 2, -1).mul_((sin * self._signs)[:, :, None])
        return rotated.addcmul_(heads, cos[:, :, None]).transpose(1, 2)

    def _with_cached(self, keys: torch.Tensor, values: torch.Tensor, cache: Any) -> Sequence[torch.Tensor]:
        return (keys, values) if cache is None else cache.update(keys, values, self._number)

    def _attend(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
    ) -> torch.Tensor:
        """Compute attention. Many masked queries go in blocks, each over only the keys that it sees."""
        attend = partial(scaled_dot_product_attention, scale=self._scale, enable_gqa=True)
        (rows, heads, count, size), groups = queries.shape, keys.shape[1]
        if mask is None or rows > 1 or count < 4 * BLOCK:
            return attend(queries, keys, values, mask, is_causal=mask is None and count > 1).transpose(1, 2)
        # The blocks become the rows of a batch, and the heads that share their keys become one head.
        columns, masks = _blocks(mask, heads // groups)
        blocks = len(masks)
        queries = pad(queries[0], (0, 0, 0, -count % BLOCK)).reshape(groups, -1, blocks, BLOCK, size).movedim(2, 0)
        keys, values = (
            part[0].index_select(1, columns).view(groups, blocks, -1, size).transpose(0, 1) for part in (keys, values)
        )
        attended = attend(queries.flatten(2, 3), keys, values, masks).reshape(queries.shape)
        return attended.movedim(3, 1).reshape(1, -1, heads, size)[:, :count]

    def _add_outputs(self, x: torch.Tensor, attended: torch.Tensor, own_input: torch.Tensor | None) -> torch.Tensor:
        """Add the outputs of attention and then of the MLP to the hidden states."""
        x = self._out.plus(attended, x)
        return self._down.plus(self._gated(x), x)

    def _gated(self, x: torch.Tensor) -> torch.Tensor:
        """Compute the MLP up to its last product."""
        normed = self._before_mlp(x).to(self._products)
        return self._up.times(normed, self._gate(normed, self.activation))

    def _folded(self, norm: Norm) -> torch.Tensor | None:
        """Take a norm's weights for folding, but only in float32.

        Most checkpoints are exact in bfloat16, and would no longer be with other weights folded in.
        """
        return norm.give_up_weights() if self._products == torch.float32 else None

    def _pack(self, parts: Sequence[torch.nn.Linear], folded: torch.Tensor | None = None) -> PackedLinear:
        return pack(parts, self._products, folded)


class FusedGemma3Layer(FusedLayer):
    """Gemma 3's layer, which also normalises the outputs of attention and of the MLP."""

    activation = "gelu"
    mlp_norm = "pre_feedforward_layernorm"

    def __init__(self, layer: Any, products: torch.dtype) -> None:
        super().__init__(layer, products)
        self._after_attention = Norm(layer.post_attention_layernorm)
        self._after_mlp = Norm(layer.post_feedforward_layernorm)

    def _add_outputs(self, x: torch.Tensor, attended: torch.Tensor, own_input: torch.Tensor | None) -> torch.Tensor:
        x = self._after_attention(self._out(attended)).add_(x)
        return self._after_mlp(self._down(self._gated(x))).add_(x)


class FusedGemma4Layer(FusedGemma3Layer):
    """Gemma 4's layer, which may take an earlier layer's keys and values, and an input of its own."""

    def __init__(self, layer: Any, products: torch.dtype) -> None:
        super().__init__(layer, products)
        attention = layer.self_attn
        self._kind, self._scalar = attention.layer_type, layer.layer_scalar
        self._takes_shared, self._gives_shared = attention.is_kv_shared_layer, attention.store_full_length_kv
        if layer.hidden_size_per_layer_input:
            self._own_gate = self._pack([layer.per_layer_input_gate])
            self._own_out = self._pack([layer.per_layer_projection])
            self._after_own = Norm(layer.post_per_layer_input_norm)

    def _heads_of(self, projected: torch.Tensor, angles: Angles, cache: Any, shared: Any) -> Sequence[torch.Tensor]:
        parts = torch.split(projected, self._heads, dim=2)
        queries = self._rotated(self._head_norms["q"](parts[0]), angles)
        if self._takes_shared:
            return queries, *shared[self._kind]
        keys = self._rotated(self._head_norms["k"](parts[1]), angles)
        # A layer that projects no values makes them of its keys.
        keys, values = self._with_cached(keys, self._head_norms["v"](parts[-1]).transpose(1, 2), cache)
        if self._gives_shared:
            shared[self._kind] = keys, values
        return queries, keys, values

    def _add_outputs(self, x: torch.Tensor, attended: torch.Tensor, own_input: torch.Tensor | None) -> torch.Tensor:
        x = super()._add_outputs(x, attended, own_input)
        if own_input is not None:
            x = self._after_own(self._own_out(self._own_gate(x, self.activation) * own_input)).add_(x)
        return x.mul_(self._scalar)


@lru_cache(maxsize=2)  # A tensor's hash is its identity. All sliding layers share one mask, and all others another.
def _blocks(mask: torch.Tensor, heads: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Split a mask into blocks of rows. Give the columns that each sees, in turn, and its mask for so many heads.

    Neighbours in a trie see few tokens between them, so a block of rows needs only a few of the columns.
    """
    visible = mask[0, 0] if mask.dtype == torch.bool else mask[0, 0] == 0
    visible = torch.cat([visible, visible[-1:].expand(-len(visible) % BLOCK, -1)]).view(-1, BLOCK, visible.shape[1])
    seen = visible.any(dim=1)
    most = -(-int(seen.sum(dim=1).max()) // VECTOR) * VECTOR
    # A block that sees fewer is filled up with columns that it does not see.
    columns = seen.argsort(dim=1, descending=True, stable=True)[:, :most]
    allowed = visible.gather(2, columns[:, None].expand(-1, BLOCK, -1))
    return columns.flatten(), torch.where(allowed, 0.0, torch.finfo(torch.float32).min).repeat(1, heads, 1)[:, None]
