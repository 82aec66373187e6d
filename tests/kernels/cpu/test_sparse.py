import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import conv2d

from eventssl.kernels.cpu.sparse import SparseConv, pad_channels
from eventssl.kernels.cpu.sparse_linear import SparseLinear


@given(
    st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 9), st.sampled_from([2, 16, 21, 64])),
    st.sampled_from([3, 16, 32, 64, 96, 256]),
    st.sampled_from([(3, 1), (3, 2), (1, 1), (1, 2)]),
    st.sampled_from([0, 0.2, 1]),
)
def test_sparse_convolution_matches_torch(shape, out_channels, size_and_stride, density):
    size, stride = size_and_stride
    x = torch.randn(shape) * (torch.rand(shape) < density)
    weight = torch.randn(out_channels, shape[3], size, size)
    expected = conv2d(x.permute(0, 3, 1, 2), weight, None, stride, size // 2).permute(0, 2, 3, 1)
    actual = SparseConv(weight.numpy(), stride)(pad_channels(x.numpy()))
    np.testing.assert_allclose(actual, pad_channels(expected.numpy()), atol=2e-4)


@given(st.sampled_from([1, 16, 37, 600]), st.sampled_from([1, 16, 199]), st.sampled_from([0, 0.2, 1]), st.booleans())
def test_sparse_linear_layer_matches_dense_product(input_count, output_count, density, quantize):
    x = torch.randn(input_count) * (torch.rand(input_count) < density)
    weight = torch.randn(output_count, input_count)
    bias = torch.randn(output_count)
    actual = SparseLinear(weight.numpy(), bias.numpy(), quantize)(x.numpy())
    np.testing.assert_allclose(actual, (weight @ x + bias).numpy(), atol=5e-3 if quantize else 2e-4)
