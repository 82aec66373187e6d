import copy

import pytest
import torch
from torch import nn

from eventssl import build_encoder
from eventssl.kernels import use_kernel_backend
from eventssl.models.execution import configure_backbone_execution

FRAMES = torch.ones(8, 2, 2, 4, 4)


def build_linear_encoder():
    return build_encoder(nn.Sequential(nn.Flatten(), nn.Linear(64, 3)), {"steps": 2, "size": 4})


def record_backbone_output(encoder):
    """Run the encoder, and return the dtype and batch size of each of its backbone's calls."""
    calls = []
    with encoder.body.register_forward_hook(lambda _, __, maps: calls.append((maps[0].dtype, len(maps[0])))):
        assert encoder(FRAMES).dtype == torch.float32
    return calls


def test_mixed_precision_applies_only_inside_the_context_and_not_to_copies():
    encoder = build_linear_encoder()
    with configure_backbone_execution(encoder, mixed_precision=torch.bfloat16):
        assert record_backbone_output(encoder) == [(torch.bfloat16, 8)]
        assert record_backbone_output(copy.deepcopy(encoder)) == [(torch.float32, 8)]
    assert record_backbone_output(encoder) == [(torch.float32, 8)]


def test_outer_options_are_restored_after_an_error():
    encoder = build_linear_encoder()
    with configure_backbone_execution(encoder, mixed_precision=torch.bfloat16):
        with pytest.raises(KeyError), configure_backbone_execution(encoder):
            raise KeyError
        assert record_backbone_output(encoder) == [(torch.bfloat16, 8)]


def test_only_trainable_backbones_run_in_chunks():
    student = build_linear_encoder()
    teacher = copy.deepcopy(student).requires_grad_(False)
    with configure_backbone_execution(nn.ModuleList([student, teacher]), max_chunk_elements=FRAMES[:4].numel()):
        assert record_backbone_output(student) == [(torch.float32, 4)] * 2
        assert record_backbone_output(teacher) == [(torch.float32, 8)]


@pytest.mark.slow
def test_mixed_precision_gradients_of_the_cpu_kernels_match_the_reference():
    torch.manual_seed(0)
    encoder = build_encoder("small", {"steps": 16, "size": 16}, layers="64p 256", stack=8).train()
    frames = torch.poisson(torch.full((8, 16, 2, 16, 16), 0.1))
    feature_gradient = torch.randn(8, encoder.dim)
    with configure_backbone_execution(encoder, mixed_precision=torch.bfloat16):
        actual = torch.autograd.grad(encoder(frames), list(encoder.parameters()), feature_gradient)
    with use_kernel_backend("reference"):
        expected = torch.autograd.grad(encoder(frames), list(encoder.parameters()), feature_gradient)
    for actual_gradient, expected_gradient in zip(actual, expected, strict=True):  # Rounding flips a few spikes.
        assert (actual_gradient - expected_gradient).norm() < 0.3 * expected_gradient.norm()
