import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from eventssl.kernels import Conv
from eventssl.kernels.cpu import winograd
from tests.kernels.reference import assert_max_error, convolve_in_float64


@pytest.mark.slow
@given(st.sampled_from([16, 48, 256]), st.sampled_from([16, 80, 128]), st.integers(1, 19), st.integers(1, 19))
def test_int16_winograd_convolution_matches_float64(in_channels, out_channels, height, width):
    conv = Conv(in_channels, out_channels)
    x = (torch.rand(5, 1, height, width, in_channels) < 0.2).bfloat16().requires_grad_()
    expected_y = convolve_in_float64(conv, x)[:, 0]
    dy = torch.randn(expected_y.shape).bfloat16()
    expected_dweight, expected_dx = torch.autograd.grad(expected_y, [conv.weight, x], dy)
    assert_max_error(winograd.convolve_images(x[:, 0], conv.weight), expected_y, 0.03)
    assert_max_error(winograd.compute_input_gradient(dy, conv.weight), expected_dx[:, 0], 0.03)
    assert_max_error(winograd.compute_weight_gradient(x[:, 0], dy), expected_dweight, 0.03)
