"""The fused layer of a vision tower gives the original's numbers, and replaces only what it knows."""

import pytest
import torch
import transformers
from transformers.models.idefics3.modeling_idefics3 import Idefics3EncoderLayer
from transformers.models.siglip.modeling_siglip import SiglipEncoderLayer
from transformers.models.smolvlm.modeling_smolvlm import SmolVLMEncoderLayer

from askance.models.local.accel import kernels
from askance.models.local.accel.fused import fuse_vision

pytestmark = pytest.mark.skipif(not kernels.has_onednn(), reason="it needs oneDNN")


class AdaptedLinear(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) + 1


def built(kind, activation="gelu_pytorch_tanh"):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 96, "num_attention_heads": 3}
    return kind(transformers.SiglipVisionConfig(**sizes, hidden_act=activation, attn_implementation="sdpa")).eval()


@torch.no_grad()
@pytest.mark.parametrize("kind", [Idefics3EncoderLayer, SmolVLMEncoderLayer, SiglipEncoderLayer])
def test_a_fused_layer_gives_the_originals_numbers_and_frees_its_weights(kind):
    layer, x = built(kind), 3 * torch.randn(2, 24, 50).transpose(1, 2)
    masks = [None, (torch.rand(2, 1, 1, 50) > 0.3).expand(2, 1, 50, 50)]
    expected = [layer(x, mask) for mask in masks]
    fuse_vision(layer, torch.float32)
    torch.testing.assert_close([layer(x, mask) for mask in masks], expected)
    assert layer.mlp.fc1.weight.isnan().all()


@pytest.mark.parametrize("is_fused", [True, False])
def test_an_activation_is_right_within_a_product_and_after_it(monkeypatch, is_fused):
    monkeypatch.setattr(kernels, "fuses_activations", lambda: is_fused)
    torch.manual_seed(0)
    weight, x = torch.randn(9, 4), 3 * torch.randn(2, 45, 4)
    layer, functions = kernels.PackedLinear(weight), torch.nn.functional
    torch.testing.assert_close(layer(x, "gelu"), functions.gelu(x @ weight.T, approximate="tanh"))
    torch.testing.assert_close(layer(x, "swish"), functions.silu(x @ weight.T))


@torch.no_grad()
def test_another_activation_an_adapter_or_another_design_is_left_as_it_is():
    other, adapted, changed = (built(SiglipEncoderLayer, name) for name in ("quick_gelu", *["gelu_pytorch_tanh"] * 2))
    adapted.mlp.fc2, x = AdaptedLinear(96, 24), torch.randn(1, 5, 24)
    changed.mlp.register_forward_hook(lambda _module, _args, out: 2 * out)
    for layer in (other, adapted, changed):
        expected = layer(x, None)
        fuse_vision(layer, torch.float32)
        assert torch.equal(layer(x, None), expected)
