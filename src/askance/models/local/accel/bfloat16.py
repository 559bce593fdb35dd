"""Whether this machine can multiply in bfloat16, and how much it gains by that."""

import math
import os
import time

import torch

from askance.models.local.accel.kernels import OFF_SWITCH, USUAL_ROWS, PackedLinear, has_onednn

TIMED_SIDE, TIMED_TURNS = 1024, 10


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
