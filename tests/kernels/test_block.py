"""The fused block, compared with spikingjelly's layers. Without a GPU, Triton's interpreter runs the GPU kernels."""

import pytest
import torch
from spikingjelly.activation_based import layer, neuron, surrogate
from torch.testing import assert_close

from eventssl.kernels import LIF, NeuronSettings, TdBN, build_neuron, normalise_fire_pool, use_kernel_backend
from tests.devices import GPU, needs_cuda, needs_triton

SURROGATES = {"rect": surrogate.Rect(1.0), "atan": surrogate.ATan(), "triangle": surrogate.PiecewiseQuadratic()}
TRITON = pytest.param("triton", marks=needs_triton)


def to_spikingjelly_layout(tensor):
    """[B, T, H, W, C] -> [T, B, C, H, W]"""
    return tensor.permute(1, 0, 4, 2, 3)


def run_spikingjelly_block(x, residual, norm, surrogate_name, pool):
    lif = neuron.LIFNode(
        tau=4 / 3, decay_input=False, v_threshold=0.5, surrogate_function=SURROGATES[surrogate_name], step_mode="m"
    )
    spikes = lif(norm(to_spikingjelly_layout(x)) + (0 if residual is None else to_spikingjelly_layout(residual)))
    if pool:
        spikes = layer.AvgPool2d(2, step_mode="m")(spikes)
    return spikes.permute(1, 0, 3, 4, 2)


def assert_block_matches_spikingjelly(backend, training, shape, surrogate_name, pool, has_residual):
    """Compare the spikes, all gradients and the running statistics."""
    device = GPU if backend == "triton" else "cpu"
    norm = TdBN(shape[-1]).train(training)
    reference_norm = layer.BatchNorm2d(shape[-1], step_mode="m").train(training)
    for name in ("weight", "bias", "running_mean", "running_var"):
        getattr(norm, name).data.uniform_(0.2, 0.9)
    reference_norm.load_state_dict(norm.state_dict())
    x = (torch.randn(shape) * 1.5 + 0.3).requires_grad_()
    residual = torch.randn(shape, requires_grad=True) if has_residual else None
    device_residual = residual.to(device) if has_residual else None
    lif = LIF(NeuronSettings(surrogate=surrogate_name))
    with use_kernel_backend(backend):
        actual = normalise_fire_pool(x.to(device), norm.to(device), lif, pool, device_residual).cpu()
    expected = run_spikingjelly_block(x, residual, reference_norm, surrogate_name, pool)
    assert actual.equal(expected)
    assert 0.05 < actual.mean() < 0.95

    dy = torch.randn(actual.shape)
    inputs = [x, residual] if has_residual else [x]
    actual_gradients = torch.autograd.grad(actual, [*inputs, *norm.parameters()], dy)
    expected_gradients = torch.autograd.grad(expected, [*inputs, *reference_norm.parameters()], dy)
    assert_close(actual_gradients, expected_gradients, rtol=1e-4, atol=1e-4, check_device=False)
    assert_close(norm.state_dict(), reference_norm.state_dict(), check_device=False)


@pytest.mark.parametrize("backend", ["numba", "reference", TRITON])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("shape", "surrogate_name", "pool", "has_residual"),
    [
        ((3, 4, 7, 5, 16), "rect", True, False),
        ((2, 10, 4, 6, 48), "atan", True, True),
        ((2, 1, 3, 3, 80), "triangle", False, False),
        ((1, 5, 5, 2, 32), "rect", False, True),
        ((2, 3, 3, 4, 5), "rect", True, False),
    ],
)
def test_block_matches_spikingjelly(backend, training, shape, surrogate_name, pool, has_residual):
    assert_block_matches_spikingjelly(backend, training, shape, surrogate_name, pool, has_residual)


@needs_triton
def test_triton_block_matches_spikingjelly_when_a_program_reduces_several_tiles(monkeypatch):
    monkeypatch.setattr("eventssl.kernels.gpu.tiling._MAX_REDUCING_PROGRAMS", 2)
    assert_block_matches_spikingjelly("triton", True, (3, 3, 5, 5, 48), "atan", pool=True, has_residual=False)


@pytest.mark.parametrize("fused_backend", ["numba", TRITON])
@pytest.mark.parametrize("kind", ["if", "speck"])
def test_non_leaky_neurons_match_the_reference_backend(fused_backend, kind):
    device = GPU if fused_backend == "triton" else "cpu"
    x = (torch.randn(2, 5, 5, 4, 16, device=device) + 0.3).requires_grad_()
    dy = torch.randn(2, 5, 2, 2, 16, device=device)
    results = []
    for backend in (fused_backend, "reference"):
        norm = TdBN(16, 0.7, centred=kind == "if").to(device)
        with use_kernel_backend(backend):
            y = normalise_fire_pool(x, norm, build_neuron(NeuronSettings(kind=kind)), True)
        results.append((y, *torch.autograd.grad(y, [x, *norm.parameters()], dy), norm.state_dict()))
        assert (type(y.grad_fn).__name__ == "_FusedNormFirePoolFunctionBackward") == (backend == fused_backend)
    assert_close(*results, rtol=1e-4, atol=1e-4)
    assert (y.max() > 1) == (kind == "speck")


def test_default_cpu_backend_saves_only_the_input():
    x = torch.randn(4, 5, 8, 8, 16, requires_grad=True)
    saved_sizes = []

    def record_size(tensor):
        saved_sizes.append(tensor.numel())
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record_size, lambda tensor: tensor):
        normalise_fire_pool(x, TdBN(16), LIF(), True)
    assert x.numel() <= sum(saved_sizes) < 1.01 * x.numel()


@needs_triton
@pytest.mark.parametrize("dtype", [torch.float16, pytest.param(torch.bfloat16, marks=needs_cuda)])
def test_triton_keeps_the_membrane_in_float32_for_half_precision_inputs(dtype):
    x = torch.randn(2, 6, 6, 6, 16, device=GPU).to(dtype).requires_grad_()
    outputs = {}
    gradients = {}
    for backend in ("triton", "reference"):
        with use_kernel_backend(backend):
            y = normalise_fire_pool(x, TdBN(16).to(GPU), LIF(NeuronSettings(surrogate="atan")), True)
        outputs[backend] = y
        gradients[backend] = torch.autograd.grad(y, x, y)[0]
    assert outputs["triton"].equal(outputs["reference"])
    assert_close(gradients["triton"], gradients["reference"], atol=4e-3, rtol=2e-2)


@needs_cuda
def test_triton_handles_tensors_of_more_than_2_to_the_31_elements():
    if torch.cuda.mem_get_info()[0] < 24e9:
        pytest.skip("needs 24 GB of free GPU memory")
    sample = torch.randn(1, 10, 128, 128, 64, device="cuda", dtype=torch.bfloat16)
    norm = TdBN(64).cuda()
    results = []
    for copy_count in (1, 210):
        x = sample.repeat(copy_count, 1, 1, 1, 1).requires_grad_()
        y = normalise_fire_pool(x, norm, LIF(NeuronSettings(surrogate="atan")), True)
        results.append((y[-1].float(), torch.autograd.grad(y, x, y)[0][-1].float()))
    for small_batch_result, large_batch_result in zip(*results, strict=True):
        assert (small_batch_result - large_batch_result).abs().mean() < 1e-3
