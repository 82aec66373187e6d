import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from eventssl.kernels import Conv
from eventssl.kernels.cpu.patches import Im2colConvolutionFunction
from tests.kernels.reference import assert_gradients_match, assert_max_error, convolve_in_float64


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.015), (torch.float32, 1e-5)])
@given(size=st.sampled_from([1, 3, 7]), stride=st.integers(1, 2), height=st.integers(1, 11), width=st.integers(1, 11))
def test_patch_convolution_matches_float64(dtype, tolerance, size, stride, height, width):
    conv = Conv(32, 24, size, stride)
    x = torch.randn(2, 3, height, width, 32).to(dtype).requires_grad_()
    actual = Im2colConvolutionFunction.apply(x.flatten(0, 1), conv.weight, stride)
    expected = convolve_in_float64(conv, x).flatten(0, 1)
    assert_max_error(actual, expected, tolerance)
    assert_gradients_match(actual, expected, [conv.weight, x], torch.randn(actual.shape).to(dtype), tolerance)
