"""A linear layer for one vector, which reads only the weights of its non-zero inputs."""

import numpy as np
from numpy import ndarray

from .buffers import allocate_aligned
from .jit import compile_serial
from .simd import LANES, load_vector, prefetch_to_level_2, store_vector
from .simd_compress import append_nonzero_lanes
from .sparse import pad_channels

_PREFETCH_ROWS = 12  # how many non-zero inputs ahead the weights are prefetched


@compile_serial
def _multiply_sparse_vector(x: ndarray, weights: ndarray, scales: ndarray, bias: ndarray) -> ndarray:
    """Return `(x @ weights) * scales + bias`, for float32 or int16 `weights` [in, out]. Channels are padded."""
    indices = np.empty(len(x) + LANES, np.int32)
    values = np.empty(len(x) + LANES, np.float32)
    count = 0
    for start in range(0, len(x), LANES):
        count = append_nonzero_lanes(load_vector(x, (start,)), start, 1, indices, values, count)
    y = allocate_aligned((len(bias),))
    y[:] = 0
    for n in range(count):
        row = indices[n]
        value = values[n]
        later_row = indices[min(n + _PREFETCH_ROWS, count - 1)]
        for c in range(0, len(y), LANES):
            prefetch_to_level_2(weights, (later_row, c))
            store_vector(y, (c,), load_vector(y, (c,)) + value * load_vector(weights, (row, c)))
    for c in range(len(y)):
        y[c] = y[c] * scales[c] + bias[c]
    return y


class SparseLinear:
    """A linear layer with float32 `weight` [out, in] and `bias` [out].

    With `quantize`, it rounds each output's weights to 16-bit integers, which halves the memory that it reads.
    """

    def __init__(self, weight: ndarray, bias: ndarray, quantize: bool = False) -> None:
        self._output_count = len(bias)
        self._bias = pad_channels(bias)
        rows = pad_channels(pad_channels(weight).T)
        if quantize:
            self._scales = np.abs(rows).max(0).clip(1e-30) / np.iinfo(np.int16).max
            rows = np.rint(rows / self._scales)
            self._weights = allocate_aligned((len(rows), rows.shape[1] // 2)).view(np.int16)
        else:
            self._scales = np.ones_like(self._bias)
            self._weights = allocate_aligned(rows.shape)
        self._weights[:] = rows

    def __call__(self, x: ndarray) -> ndarray:
        """Map float32 [in] to [out]."""
        x = pad_channels(x)
        assert len(x) == len(self._weights)
        return _multiply_sparse_vector(x, self._weights, self._scales, self._bias)[: self._output_count]
