"""One time step of the fused neurons in Triton, on float32 tiles [TILE_PIXELS, TILE_CHANNELS].

`u` is the membrane potential before firing and `v` the one after. `threshold` is a scalar.
"""

# mypy: disable-error-code="assignment, misc"
import triton
import triton.language as tl

from ..neuron import ATAN_MODE, MULTI_SPIKE_MODE, RECT_MODE

_RECT_MODE = tl.constexpr(RECT_MODE)
_ATAN_MODE = tl.constexpr(ATAN_MODE)
_MULTI_SPIKE_MODE = tl.constexpr(MULTI_SPIKE_MODE)


@triton.jit
def compute_neuron_input_current(
    x_tile: tl.tensor, residual: tl.tensor, offsets: tl.tensor, mask: tl.tensor, scale: tl.tensor, shift: tl.tensor
) -> tl.tensor:
    """Return `x_tile * scale + shift + residual[offsets]` in float32. `residual` is a pointer or None."""
    current = x_tile.to(tl.float32) * scale + shift
    if residual is not None:
        current += tl.load(residual + offsets, mask, 0).to(tl.float32)
    return current


@triton.jit
def fire_and_reset(u: tl.tensor, threshold: tl.tensor, FIRING_MODE: tl.constexpr) -> tl.tuple:
    """Return `(spikes, v)`."""
    if FIRING_MODE == _MULTI_SPIKE_MODE:
        spikes = tl.floor(tl.maximum(u, 0.0) / threshold)
        v = tl.maximum(u - spikes * threshold, -threshold)
    else:
        spikes = (u >= threshold).to(tl.float32)
        v = tl.where(u >= threshold, 0.0, u)
    return spikes, v


@triton.jit
def compute_membrane_gradient(
    u: tl.tensor, dspikes: tl.tensor, dv: tl.tensor, threshold: tl.tensor, FIRING_MODE: tl.constexpr
) -> tl.tensor:
    """Return the gradient of `u`, from the gradients of the two results of `fire_and_reset`."""
    if FIRING_MODE == _MULTI_SPIKE_MODE:
        slope = tl.minimum(tl.maximum(u / threshold, 0.0), 1.0)
        du = dspikes * slope / threshold + tl.where(u >= -threshold, dv * (1 - slope), 0.0)
    else:
        distance = tl.abs(u - threshold)
        if FIRING_MODE == _RECT_MODE:
            slope = (distance < 0.5).to(tl.float32)
        elif FIRING_MODE == _ATAN_MODE:
            slope = 1 / (1 + 9.869604401089358 * distance * distance)  # pi squared
        else:
            slope = tl.maximum(1 - distance, 0.0)
        du = (dspikes - dv * u) * slope + tl.where(u >= threshold, 0.0, dv)
    return du
