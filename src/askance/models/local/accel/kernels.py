"""Faster float32 products on a CPU, by oneDNN. The numbers change only by rounding.

On AMD processors it is up to twice as fast as torch's default, MKL. Its operators are not public ones, so they are
tried before they are trusted.
"""

import os
import platform
from functools import cache, partial
from typing import Any

import torch

OFF_SWITCH = "ASKANCE_NO_ACCEL"
"""Any value in this environment variable leaves models as transformers built them. It is not in the cache key."""
USUAL_ROWS = 256


class PackedLinear:
    """A linear layer, with its weights laid out as the processor reads them."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        self._weights = (torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), USUAL_ROWS), bias)

    def __call__(self, x: torch.Tensor, then: str = "none") -> torch.Tensor:
        """Apply the layer, and `then` an activation such as `swish` in the same pass over memory."""
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x, *self._weights, then, [], "")
        return product

    def joined(self, x: torch.Tensor, operation: str, other: torch.Tensor) -> torch.Tensor:
        """Apply the layer and combine it with `other`, by `add` or `mul`, in the same pass over memory."""
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise.binary(x, other, *self._weights, operation)
        return product


def can_speed_up(model: Any) -> bool:
    """Tell whether a model may be accelerated: float32 on a CPU with oneDNN, and ASKANCE_NO_ACCEL not set."""
    suitable = model.device.type == "cpu" and model.dtype == torch.float32
    return suitable and not os.environ.get(OFF_SWITCH) and _has_onednn()


def speed_up(model: Any) -> Any:
    """Send a model's linear layers through oneDNN, in place, where that is possible. It is for inference only."""
    for module in model.modules() if can_speed_up(model) else ():
        if type(module) is torch.nn.Linear:
            vars(module)["forward"] = partial(_linear, module)
    return model


def free_weights(module: torch.nn.Linear) -> None:
    """Free weights that a `PackedLinear` has taken over. Code that still read them would get NaN."""
    module.weight = torch.nn.Parameter(torch.tensor(torch.nan).expand_as(module.weight), requires_grad=False)


@torch.no_grad()
def _linear(module: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
    """Stand in for a linear layer's `forward`, packing its weights on the first call."""
    if "packed" not in vars(module):  # Only a layer that is really called gives up its weights.
        vars(module)["packed"] = PackedLinear(module.weight, module.bias)
        free_weights(module)
    packed: PackedLinear = vars(module)["packed"]
    return packed(x) if x.numel() else x.new_zeros((*x.shape[:-1], module.out_features))


@cache
@torch.no_grad()
def _has_onednn() -> bool:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    layer, x = torch.nn.Linear(8, 4), torch.arange(48.0).view(2, 3, 8)
    try:
        return torch.allclose(PackedLinear(layer.weight, layer.bias)(x), layer(x), atol=1e-4)
    except (AttributeError, RuntimeError, TypeError):
        return False
