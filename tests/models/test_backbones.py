"""The architectures that spikingjelly defines, compared with its implementations."""

import pytest
import torch
from spikingjelly.activation_based import functional
from torch.testing import assert_close

from eventssl import EventSSLError, build_encoder
from eventssl.kernels import use_kernel_backend
from eventssl.models.layers import SpikingConvBlock
from tests import zoo


def build_networks_with_equal_weights(name, frames):
    """Return spikingjelly's network, our encoder, and the first convolution of the former."""
    reference = zoo.build_reference_network(name).to(frames.dtype)
    encoder = build_encoder(name, scaling="counts").to(frames.dtype)
    convs, norms = zoo.trace_convs_and_norms(reference, frames.transpose(0, 1))
    for norm in norms:
        norm.weight.data.uniform_(-0.3, 1)
        norm.bias.data.uniform_(-0.2, 0.2)
    torch.optim.swa_utils.update_bn([frames.transpose(0, 1)], reference)
    functional.reset_net(reference)
    blocks = [module for module in encoder.modules() if isinstance(module, SpikingConvBlock)]
    for block, conv, norm in zip(blocks, convs, norms, strict=True):
        block.conv.weight.data.copy_(conv.weight.view_as(block.conv.weight))
        block.norm.load_state_dict(norm.state_dict())
        if conv.bias is not None:  # a bias before a batch norm equals a shift of its running mean
            block.norm.running_mean -= conv.bias.detach()
    return reference, encoder, convs[0]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", ["sew-resnet18", "qkformer"])
def test_outputs_and_gradients_match_spikingjelly(name, training):
    frames = torch.rand(3, 3, 2, 37, 48, dtype=torch.float64).mul(3).floor()  # in float64, rounding flips no spike
    reference, encoder, first_conv = build_networks_with_equal_weights(name, frames)
    expected = reference.train(training)(frames.transpose(0, 1))
    actual = encoder.train(training)(frames)
    assert_close(actual, expected)
    assert expected.std(0).mean() > 0.05
    output_grad = torch.randn_like(actual)
    expected_grad = torch.autograd.grad(expected, first_conv.weight, output_grad)
    actual_grad = torch.autograd.grad(actual, next(encoder.parameters()), output_grad)
    assert_close(actual_grad, expected_grad, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("layers", ["stem16 sew16 sew32s", "patch16 embed32 qk32h2 ssa32h4"])
def test_fused_kernels_match_reference_backend(layers):
    encoder = build_encoder("small", layers=layers)
    frames = torch.rand(4, 3, 2, 13, 20)
    results = []
    for backend in ("numba", "reference"):
        with use_kernel_backend(backend):
            features = encoder(frames)
        results.append((features, *torch.autograd.grad(features.square().sum(), list(encoder.parameters()))))
    for actual, expected in zip(*results, strict=True):
        assert (actual - expected).norm() <= 1e-3 * expected.norm()


def test_psn_backbone_rejects_other_clip_lengths_and_single_steps():
    encoder = build_encoder("small", {"steps": 4}, neuron={"kind": "psn"})
    with pytest.raises(EventSSLError, match=r"psn neurons take clips of 4 frames, (not|got) 2"):
        encoder(torch.ones(1, 2, 2, 16, 16))
    with pytest.raises(EventSSLError, match="psn"):
        encoder.step(torch.ones(1, 2, 16, 16))
