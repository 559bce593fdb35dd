"""Puts fused layers into a model, where its design is known and they give its numbers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
import transformers

from askance.models.local.accel.kernels import can_speed_up, free_weights
from askance.models.local.accel.layers import FusedGemma3Layer, FusedGemma4Layer, FusedLayer, FusedVisionLayer

VISION_LAYERS = ("Idefics3EncoderLayer", "SmolVLMEncoderLayer", "SiglipEncoderLayer")
"""transformers' classes of SigLIP's design."""
LAYERS: dict[str, type[FusedLayer]] = {
    "LlamaDecoderLayer": FusedLayer,
    "MistralDecoderLayer": FusedLayer,
    "Qwen2DecoderLayer": FusedLayer,
    "Qwen3VLTextDecoderLayer": FusedLayer,
    "Gemma3DecoderLayer": FusedGemma3Layer,
    "Gemma4TextDecoderLayer": FusedGemma4Layer,
}
"""What replaces each of transformers' decoder layers."""
TRIAL_TOKENS = 9


@torch.no_grad()
def fuse_vision(model: Any, products: torch.dtype) -> None:
    """Replace each known layer of a vision tower by a fused one, in place, and free the original weights."""
    layers = [layer for layer in model.modules() if _is_known_vision_layer(layer)]
    if layers and _vision_agrees(layers[0]):
        for layer in layers:
            _replace(layer, FusedVisionLayer(layer, products))


def _is_known_vision_layer(layer: Any) -> bool:
    """Tell whether a module has a fused form. One with an adapter or quantised weights has none."""
    if type(layer).__name__ not in VISION_LAYERS or layer.mlp.config.hidden_act != "gelu_pytorch_tanh":
        return False
    parts = [*layer.self_attn.children(), layer.mlp.fc1, layer.mlp.fc2]
    return layer.mlp.config._attn_implementation == "sdpa" and all(type(part) is torch.nn.Linear for part in parts)


def _vision_agrees(layer: Any) -> bool:
    """Tell whether a vision layer, fused in float32, gives the original's output on random input."""
    x = torch.randn(1, TRIAL_TOKENS, layer.mlp.config.hidden_size, generator=torch.Generator().manual_seed(0))
    try:
        return _is_close(FusedVisionLayer(layer, torch.float32)(x, None), layer(x, None))
    except Exception:  # Another version of transformers may differ in any way.
        return False


def _is_close(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    return bool((ours - theirs).norm() < 1e-5 * theirs.norm())


def _replace(layer: Any, forward: Callable[..., torch.Tensor]) -> None:
    vars(layer)["forward"] = forward
    for module in layer.modules():
        if isinstance(module, torch.nn.Linear):
            free_weights(module)


class _ReachedError(Exception):
    """Ends a forward pass at the first layer."""


@torch.no_grad()
def fuse(model: Any, products: torch.dtype = torch.float32) -> Any:
    """Replace a model's decoder and vision layers by fused ones, in place, and free their original weights.

    A model of any other design is left as it is, and so is one whose first layer would give other numbers.
    """
    decoder = model.get_decoder()
    layers = list(getattr(decoder, "layers", ()))
    if not (can_speed_up(model) and layers and all(map(_is_known, layers))):
        return model
    if decoder.config._attn_implementation != "sdpa" or not _agrees(decoder):
        return model
    fuse_vision(model, products)
    for layer in layers:
        _replace(layer, last := LAYERS[type(layer).__name__](layer, products))

    def note_rows(_module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
        kept = kwargs.get("logits_to_keep", 0)
        last.rows = slice(-kept, None) if isinstance(kept, int) else kept

    model.register_forward_pre_hook(note_rows, with_kwargs=True)
    return model


def is_fused(model: Any) -> bool:
    """Tell whether `fuse` has replaced this model's layers."""
    return any(isinstance(layer.forward, FusedLayer) for layer in getattr(model.get_decoder(), "layers", ()))


def _is_known(layer: Any) -> bool:
    """Tell whether a layer has a fused form. Gemma 4's mixture of experts has none."""
    return type(layer).__name__ in LAYERS and not getattr(layer, "enable_moe_block", False)


def _agrees(decoder: Any) -> bool:
    """Tell whether the first layer, fused in float32, gives the original's output on random input."""
    layer = decoder.layers[0]
    x = torch.randn(1, TRIAL_TOKENS, decoder.config.hidden_size, generator=torch.Generator().manual_seed(0))
    try:
        (_, *args), kwargs = _first_arguments(decoder)
        caches = [transformers.DynamicCache() for _ in range(2)]
        ours = LAYERS[type(layer).__name__](layer, torch.float32)(x, *args, **kwargs | {"cache": caches[0]})
        theirs = layer(x, *args, **kwargs | {"cache": caches[1]})
        return _is_close(ours, theirs) and caches[1].get_seq_length() == TRIAL_TOKENS
    except Exception:  # Another version of transformers may differ in any way.
        return False


def _first_arguments(decoder: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Capture what a decoder gives its first layer for a few tokens."""
    captured = []

    def stop(_module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        captured.append((args, kwargs))
        raise _ReachedError

    with decoder.layers[0].register_forward_pre_hook(stop, with_kwargs=True), suppress(_ReachedError):
        decoder(input_ids=torch.arange(TRIAL_TOKENS)[None], use_cache=False)
    return captured[0]
