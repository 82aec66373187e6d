"""The neurons that have parameters, compared with spikingjelly's."""

import pytest
import torch
from spikingjelly.activation_based import neuron, surrogate
from torch.testing import assert_close

from eventssl.kernels import PLIF, PSN, NeuronSettings, TdBN, fire_neurons, normalise_fire_pool, use_kernel_backend
from tests.devices import GPU, needs_triton


@pytest.mark.parametrize("backend", ["numba", pytest.param("triton", marks=needs_triton)])
@pytest.mark.parametrize("has_norm", [True, False])
def test_fused_plif_matches_spikingjelly(backend, has_norm):
    device = GPU if backend == "triton" else "cpu"
    plif = PLIF(NeuronSettings(decay=0.6, surrogate="atan")).to(device)
    norm = TdBN(16).to(device)
    reference = neuron.ParametricLIFNode(2.5, False, 0.5, 0.0, surrogate.ATan(), step_mode="m").to(device)
    x = torch.randn(2, 5, 3, 4, 16, device=device, requires_grad=True)
    with use_kernel_backend(backend):
        actual = normalise_fire_pool(x, norm, plif) if has_norm else fire_neurons(x, plif)
    expected = reference((norm(x) if has_norm else x).transpose(0, 1)).transpose(0, 1)
    assert actual.equal(expected)
    assert type(actual.grad_fn).__name__ == (
        "_FusedNormFirePoolFunctionBackward" if has_norm else "_FusedNeuronsBackward"
    )
    output_grad = torch.randn_like(actual)
    actual_grads = torch.autograd.grad(actual, [x, plif.w], output_grad)
    assert_close(actual_grads, torch.autograd.grad(expected, [x, reference.w], output_grad), rtol=1e-4, atol=1e-4)


def test_psn_matches_spikingjelly():
    psn = PSN(NeuronSettings(surrogate="atan"), 4)
    reference = neuron.PSN(4)
    psn.load_state_dict(reference.state_dict())
    x = (3 * torch.randn(2, 4, 3, 3, 5)).requires_grad_()
    output_grad = torch.randn(2, 4, 3, 3, 5)
    actual = psn(x)[0]
    expected = reference(x.transpose(0, 1)).transpose(0, 1)
    assert actual.equal(expected)
    assert actual.any()
    actual_grads = torch.autograd.grad(actual, [x, *psn.parameters()], output_grad)
    assert_close(actual_grads, torch.autograd.grad(expected, [x, *reference.parameters()], output_grad))
