"""A small DVS simulator that records moving shapes.

A pixel emits an ON or OFF event when its log brightness has risen or fallen by a threshold since its last event
(equations 1 and 2 of the NDA paper). Position, size, tilt, contrast, direction and speed are random, so raw frames
reveal little about the shape.
"""

import numpy as np
from numpy import ndarray

from ..events.stream import EVENT_DTYPE

SHAPE_NAMES = ("bar", "cross", "disc", "ring", "square", "triangle")
SENSOR_SIDE = 32  # pixels
_TICK_COUNT = 30
_TICK_US = 3000


def _compute_signed_distance_to_shape(shape: str, u: ndarray, v: ndarray) -> ndarray:
    """Return the distance of the points (u, v) from the outline, negative inside. The unit is the shape's radius."""

    def compute_signed_distance_to_box(half_width: float, half_height: float) -> ndarray:
        return np.maximum(np.abs(u) - half_width, np.abs(v) - half_height)

    match shape:
        case "bar":
            return compute_signed_distance_to_box(1.1, 0.25)
        case "cross":
            return np.minimum(compute_signed_distance_to_box(1, 0.25), compute_signed_distance_to_box(0.25, 1))
        case "disc":
            return np.hypot(u, v) - 0.9
        case "ring":
            return np.abs(np.hypot(u, v) - 0.78) - 0.22
        case "square":
            return compute_signed_distance_to_box(0.8, 0.8)
    return np.maximum(v - 0.55, 0.866 * np.abs(u) - 0.5 * v - 0.55)  # the triangle


def _render_moving_shape(shape: str, rng: np.random.Generator) -> ndarray:
    """Return the log brightness [ticks + 1, height, width] of `shape` on a random arc. Points are complex, x + iy."""
    radius = rng.uniform(5, 9)
    tilt = rng.uniform(-0.8, 0.8)
    heading = rng.uniform(0, 2 * np.pi) + np.linspace(0, rng.uniform(-4, 4), _TICK_COUNT + 1)
    path = np.cumsum(np.exp(1j * heading)) * rng.uniform(4, 9) / _TICK_COUNT
    centre = path - path.mean() + complex(*rng.uniform(radius + 1, SENSOR_SIDE - radius - 1, 2))
    rows, columns = np.mgrid[:SENSOR_SIDE, :SENSOR_SIDE]
    points = ((columns + 1j * rows - centre[:, None, None]) * np.exp(1j * tilt) / radius).astype(np.complex64)
    coverage = np.clip(0.5 - radius * _compute_signed_distance_to_shape(shape, points.real, points.imag), 0, 1)
    log_contrast = rng.choice([-1, 1]) * rng.uniform(0.6, 1.4)
    return np.log1p(coverage * (np.exp(log_contrast) - 1))


def _simulate_sensor(log_brightness: ndarray, rng: np.random.Generator) -> ndarray:
    """Return the sorted events, with background noise, for `log_brightness` [ticks + 1, height, width]."""
    thresholds = rng.normal(0.3, 0.03, (SENSOR_SIDE, SENSOR_SIDE))
    reference = log_brightness[0]  # each pixel's log brightness at its last event
    signs = np.zeros((_TICK_COUNT, SENSOR_SIDE, SENSOR_SIDE))  # 1 for ON, -1 for OFF, and 0 for no event
    for tick, frame in enumerate(log_brightness[1:]):
        signs[tick] = np.sign(frame - reference) * (np.abs(frame - reference) > thresholds)
        reference = np.where(signs[tick], frame, reference)
    noise_indices = rng.integers(signs.size, size=rng.integers(20, 150))
    signs.flat[noise_indices] = rng.choice([-1, 1], len(noise_indices))

    ticks, y, x = np.nonzero(signs)
    events = np.empty(len(x), EVENT_DTYPE)
    events["x"] = x
    events["y"] = y
    events["p"] = signs[ticks, y, x] > 0
    events["t"] = ticks * _TICK_US + rng.integers(_TICK_US, size=len(x))
    return events[np.argsort(events["t"], kind="stable")]


def simulate_moving_shape_events(shape: str, rng: np.random.Generator) -> ndarray:
    """Return a 90 ms recording of one of `SHAPE_NAMES` moving along an arc, as a sorted array of `EVENT_DTYPE`."""
    return _simulate_sensor(_render_moving_shape(shape, rng), rng)
