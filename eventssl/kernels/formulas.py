"""Batch norm's per-channel formulas. They use only arithmetic operators, so torch runs them and Triton compiles them.

An argument is a vector with one value for each channel, unless it is described as a scalar. `centred` is a scalar, 1
or 0: with 0, the mean is taken to be zero.
"""

from typing import Any


def compute_moments(total: Any, square_total: Any, count: Any, centred: Any) -> Any:
    """Return `(mean, variance)` from the sums of x and x^2 over `count` (a scalar) values."""
    mean = total / count * centred
    variance = square_total / count - mean * mean
    return mean, variance * (variance > 0)


def compute_norm_scale_and_shift(mean: Any, variance: Any, weight: Any, bias: Any, eps: Any, rsqrt: Any) -> Any:
    """Return `(scale, shift, 1 / std)`, where batch norm is `x * scale + shift`. `rsqrt` is the backend's function."""
    inverse_std = rsqrt(variance + eps)
    scale = weight * inverse_std
    return scale, bias - mean * scale, inverse_std


def compute_norm_gradient_terms(
    du_total: Any, du_x_total: Any, scale: Any, mean: Any, inverse_std: Any, inverse_count: Any, centred: Any
) -> Any:
    """Return `(dweight, slope, offset)`, where the input's gradient is `scale * du + slope * x + offset`.

    `du_total` and `du_x_total` are the sums of du and du * x, for the output's gradient du. The scalar `inverse_count`
    is 1 / count, or 0 in eval mode, where the statistics do not depend on x.
    """
    dweight = (du_x_total - mean * du_total) * inverse_std
    slope = -scale * inverse_std * dweight * inverse_count
    return dweight, slope, (-scale * du_total * inverse_count - slope * mean) * centred
