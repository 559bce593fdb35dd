"""Faster float32 arithmetic on a CPU. The numbers change only by rounding."""

import platform
from functools import cache, partial
from typing import Any

import torch


def speed_up(model: Any) -> Any:
    """Has oneDNN multiply by the weights. On AMD processors it is up to twice as fast as torch's default, MKL."""
    if (model.device.type, model.dtype) == ("cpu", torch.float32) and _has_onednn():
        for module in model.modules():
            if type(module) is torch.nn.Linear:
                vars(module)["forward"] = partial(_linear, module)
    return model


def _linear(module: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
    if not x.numel() or torch.is_grad_enabled():
        return torch.nn.functional.linear(x, module.weight, module.bias)
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x, module.weight, module.bias, "none", [], "")
    return product


@cache
def _has_onednn() -> bool:
    """The operator is not a public one, so it is tried before it is trusted."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    layer, x = torch.nn.Linear(8, 4), torch.arange(48.0).view(2, 3, 8)
    try:
        with torch.no_grad():
            return torch.allclose(_linear(layer, x), layer(x), atol=1e-4)
    except (AttributeError, RuntimeError, TypeError):
        return False
