"""One time step of the fused neurons, on vectors of `LANES` channels.

`u` is the membrane potential before firing, and `v` the one after.
"""

import math
from typing import Any

from numpy import ndarray
from torch import Tensor

from ..neuron import ATAN_MODE, MULTI_SPIKE_MODE, RECT_MODE
from .jit import compile_inline
from .simd import absolute_difference, load_vector, maximum, minimum


def get_residual_or_empty(residual: Tensor | None, x: Tensor) -> Tensor:
    """Replace None by a tensor with no samples, so that one compiled kernel serves both cases."""
    return x[:0] if residual is None else residual


@compile_inline
def compute_membrane_potential(
    x: ndarray, residual: ndarray, statistics: ndarray, index: Any, v: Any, decay: float
) -> Any:
    """Return `u = decay * v + x[index] * scale + shift + residual[index]`.

    Args:
        x: [B, T, H, W, C], in an activation dtype.
        residual: the same, or with no samples if there is none.
        statistics: float32 [at least 2, C], of which rows 0 and 1 are the scale and the shift.
        index: `(b, t, row, column, c)` of the vector's first channel.
    """
    c = index[4]
    current = load_vector(x, index) * load_vector(statistics, (0, c)) + load_vector(statistics, (1, c))
    if len(residual):
        current = current + load_vector(residual, index)
    return decay * v + current


@compile_inline
def fire_and_reset(u: Any, threshold: float, firing_mode: int) -> tuple[Any, Any]:
    """Return `(spikes, v)`."""
    if firing_mode == MULTI_SPIKE_MODE:
        spikes = maximum(u, 0) // threshold
        return spikes, maximum(u - spikes * threshold, -threshold)
    return u >= threshold, u * (u < threshold)


@compile_inline
def compute_membrane_gradient(u: Any, dspikes: Any, dv: Any, threshold: float, firing_mode: int) -> Any:
    """Return the gradient of `u`, from the gradients of the two results of `fire_and_reset`."""
    if firing_mode == MULTI_SPIKE_MODE:
        slope = minimum(maximum(u * (1 / threshold), 0), 1)
        return dspikes * slope * (1 / threshold) + dv * (1 - slope) * (u >= -threshold)
    distance = absolute_difference(u, threshold)
    if firing_mode == RECT_MODE:
        slope = distance < 0.5
    elif firing_mode == ATAN_MODE:
        slope = 1 / (1 + math.pi**2 * distance * distance)
    else:
        slope = (distance < 1) * (1 - distance)
    return (dspikes - dv * u) * slope + dv * (u < threshold)
