"""Faster products on a CPU, by oneDNN. In float32 the numbers change only in their last digits.

On AMD processors it is up to twice as fast as torch's default, MKL. Its operators are not public ones, so they are
tried before they are trusted.
"""

import math
import os
import platform
import time
from functools import cache, partial
from typing import Any

import torch

OFF_SWITCH = "ASKANCE_NO_ACCEL"
"""Any value in this environment variable leaves models as transformers built them. It is not in the cache key."""
USUAL_ROWS, CACHED_ROWS = 256, 32
TIMED_SIDE, TIMED_TURNS = 1024, 10


class PackedLinear:
    """A linear layer, with its weights laid out as the processor reads them.

    `products` is the type of its factors and of its result. oneDNN keeps the sum and any activation in float32, and
    rounds once, at the end. Its mode that takes and gives float32 is not used, since only CPUs with AMX heed it.
    """

    def __init__(
        self, weight: torch.Tensor, bias: torch.Tensor | None = None, products: torch.dtype = torch.float32
    ) -> None:
        self._products = products
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(products).contiguous(), USUAL_ROWS)
        self._weights = (packed, None if bias is None else bias.to(products))

    def __call__(self, x: torch.Tensor, then: str = "none") -> torch.Tensor:
        """Apply the layer, and `then` an activation, `swish` or `gelu` in its tanh form, in one pass over memory."""
        if then != "none" and self._products == torch.float32 and not fuses_activations():
            return _activated(self(x), then)
        form = "tanh" if then == "gelu" else ""
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x.to(self._products), *self._weights, then, [], form)
        return product

    def times(self, x: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        """Apply the layer and multiply by `other`, which is of the products' type, in the same pass over memory."""
        return self._joined(x, "mul", other)

    def plus(self, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        """Apply the layer and add a residual, in float32."""
        if self._products == torch.float32:
            return self._joined(x, "add", residual)
        return self(x).float().add_(residual)  # In the same pass, the residual would be rounded too.

    def _joined(self, x: torch.Tensor, operation: str, other: torch.Tensor) -> torch.Tensor:
        x = x.to(self._products)
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise.binary(x, other, *self._weights, operation)
        return product


@cache
def fuses_activations() -> bool:
    """Tell whether oneDNN applies an activation quickly within a product. Without AVX-512, a second pass is faster."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def _activated(x: torch.Tensor, activation: str) -> torch.Tensor:
    """Apply an activation in place."""
    if activation == "swish":
        return torch.nn.functional.silu(x, inplace=True)
    # As (1 + tanh u) / 2 is the sigmoid of 2u, which torch computes much faster. A few rows stay in the CPU's cache.
    slope = torch.tensor(math.sqrt(8 / math.pi))
    for rows in torch.split(x.view(-1, x.shape[-1]), CACHED_ROWS):
        rows.mul_(torch.addcmul(slope, rows, rows, value=0.044715 * float(slope)).mul_(rows).sigmoid_())
    return x


def can_speed_up(model: Any) -> bool:
    """Tell whether a model may be accelerated: float32 on a CPU with oneDNN, and ASKANCE_NO_ACCEL not set."""
    suitable = model.device.type == "cpu" and model.dtype == torch.float32
    return suitable and not os.environ.get(OFF_SWITCH) and has_onednn()


def speed_up(model: Any, products: torch.dtype = torch.float32) -> Any:
    """Send a model's linear layers through oneDNN, in place, where that is possible. It is for inference only.

    The output layer, where answers are read, stays in float32 whatever the `products`.
    """
    readout = None if products == torch.float32 else model.get_output_embeddings()
    for module in model.modules() if can_speed_up(model) else ():
        if type(module) is torch.nn.Linear:
            vars(module)["forward"] = partial(_linear, module, torch.float32 if module is readout else products)
    return model


def free_weights(module: torch.nn.Linear) -> None:
    """Free weights that a `PackedLinear` has taken over. Code that still read them would get NaN."""
    module.weight = torch.nn.Parameter(torch.tensor(torch.nan).expand_as(module.weight), requires_grad=False)


@torch.no_grad()
def _linear(module: torch.nn.Linear, products: torch.dtype, x: torch.Tensor) -> torch.Tensor:
    """Stand in for a linear layer's `forward`, packing its weights on the first call."""
    if "packed" not in vars(module):  # Only a layer that is really called gives up its weights.
        vars(module)["packed"] = PackedLinear(module.weight, module.bias, products)
        free_weights(module)
    packed: PackedLinear = vars(module)["packed"]
    return packed(x).float() if x.numel() else x.new_zeros((*x.shape[:-1], module.out_features))


@cache
@torch.no_grad()
def has_onednn() -> bool:
    """Tell whether oneDNN's operators are there, and right on a small float32 product."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    layer, x = torch.nn.Linear(8, 4), torch.arange(48.0).view(2, 3, 8)
    try:
        return torch.allclose(PackedLinear(layer.weight, layer.bias)(x), layer(x), atol=1e-4)
    except (AttributeError, RuntimeError, TypeError):
        return False


def why_declined(device: torch.device) -> str | None:
    """Say why a model on this device cannot have bfloat16 products, or give None if it can."""
    if device.type != "cpu":
        return f"it is for a CPU, and the device is {device}"
    if not has_instructions():
        return "this CPU lacks the AVX-512 BF16 instructions, without which it is slower than float32"
    if os.environ.get(OFF_SWITCH):
        return f"{OFF_SWITCH} is set"
    if not (has_onednn() and sums_in_float32()):
        return "this build of torch does not compute them correctly through oneDNN"
    return None


def has_instructions() -> bool:
    """Ask the CPU. torch's own check for oneDNN will not do: it also passes where bfloat16 is only emulated."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@torch.no_grad()
def sums_in_float32() -> bool:
    """Try a product that is exact if its sum is kept in float32. In bfloat16, 4096 plus 1 is 4096."""
    terms = torch.ones(2, 514)
    terms[:, 0], terms[:, -1] = 4096, -4096
    try:
        product = PackedLinear(torch.ones(4, 514), None, torch.bfloat16)(terms)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return bool((product == 512).all())


@torch.no_grad()
def timed_gain() -> float:
    """Time a product in both precisions, and give how many times as fast it is in bfloat16.

    The instructions alone promise no gain: their rate differs among CPUs, and oneDNN can be told not to use them.
    """
    weight, x = torch.ones(TIMED_SIDE, TIMED_SIDE), torch.ones(USUAL_ROWS, TIMED_SIDE)
    layers = {products: PackedLinear(weight, None, products) for products in (torch.float32, torch.bfloat16)}
    fastest = dict.fromkeys(layers, math.inf)
    for _ in range(TIMED_TURNS):
        for products, layer in layers.items():
            started = time.perf_counter()
            layer(x).float()
            fastest[products] = min(fastest[products], time.perf_counter() - started)
    return fastest[torch.float32] / fastest[torch.bfloat16]
