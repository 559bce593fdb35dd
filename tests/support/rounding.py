"""bfloat16 products on any x86 CPU, at float32's speed: the factors and the result are rounded, and the sum is not."""

from contextlib import contextmanager
from unittest.mock import patch

import torch

from askance.models.local.accel import kernels, layers


class RoundedLinear(kernels.PackedLinear):
    def __init__(self, weight, bias=None, products=torch.float32):
        self._products = products
        self._exact = Original(weight.to(products), None if bias is None else bias.to(products))

    def __call__(self, x, then="none"):
        return self._exact(x.to(self._products), then).to(self._products)

    def _joined(self, x, operation, other):
        return self._exact._joined(x.to(self._products), operation, other.float()).to(self._products)


Original = kernels.PackedLinear


@contextmanager
def rounded_products():
    """Stands in for a CPU that has the instructions."""
    with (
        patch.object(kernels, "has_instructions", lambda: True),
        patch.object(kernels, "PackedLinear", RoundedLinear),
        patch.object(layers, "PackedLinear", RoundedLinear),
    ):
        yield
