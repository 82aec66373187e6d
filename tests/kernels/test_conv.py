import torch
from hypothesis import given
from hypothesis import strategies as st

from eventssl.kernels import Conv
from tests.kernels.reference import assert_gradients_match, assert_max_error, convolve_in_float64


@given(
    st.sampled_from([2, 16, 48, 256]),
    st.sampled_from([16, 32, 80, 128]),
    st.integers(1, 19),
    st.integers(1, 19),
    st.integers(1, 9),
)
def test_conv_uses_the_cpu_kernels_and_matches_float64(in_channels, out_channels, height, width, batch_size):
    conv = Conv(in_channels, out_channels)
    x = torch.randn(batch_size, 3, height, width, in_channels, requires_grad=in_channels > 2)
    actual = conv(x)
    expected = convolve_in_float64(conv, x)
    assert "Convolve" in type(actual.grad_fn.next_functions[0][0]).__name__
    assert_max_error(actual, expected, 1e-4)
    leaves = [conv.weight, x] if x.requires_grad else [conv.weight]
    assert_gradients_match(actual, expected, leaves, torch.randn(actual.shape), 1e-4)
