"""The float64 convolution that the convolution kernels are compared with."""

import torch
from torch.nn.functional import conv2d


def convolve_in_float64(conv, x):
    """Apply the weights of `conv` to `x` [B, T, H, W, C] with torch."""
    images = x.double().flatten(0, 1).permute(0, 3, 1, 2)
    y = conv2d(images, conv.weight.double(), None, conv.stride, conv.padding)
    return y.permute(0, 2, 3, 1).unflatten(0, x.shape[:2])


def assert_max_error(actual, expected, tolerance):
    """Require every error to be at most `tolerance` times the largest expected magnitude."""
    assert (actual - expected).abs().max() <= tolerance * expected.abs().max()


def assert_gradients_match(actual, expected, leaves, dy, tolerance):
    actual_gradients = torch.autograd.grad(actual, leaves, dy)
    expected_gradients = torch.autograd.grad(expected, leaves, dy)
    for actual_gradient, expected_gradient in zip(actual_gradients, expected_gradients, strict=True):
        assert_max_error(actual_gradient, expected_gradient, tolerance)
