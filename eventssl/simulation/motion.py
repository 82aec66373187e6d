"""Camera motion over a still image: its path, and the frames along it."""

from typing import Literal, NamedTuple

import numba
import numpy as np
from numpy import ndarray

from ..events.stream import Size

MotionKind = Literal["random", "diamond"]

_MAX_STEP_PX = 0.75  # the furthest that the camera moves between two frames
_SEGMENT_US = 50_000  # the time between two waypoints
_DIAMOND_CORNERS = np.array([1, 1j, -1, -1j])
# Lengths are fractions of the sensor's shorter side.
_DIAMOND_RADIUS = 3 / 64
_RANDOM_RADIUS_RANGE = 0.02, 0.1  # of the disc that a random path's waypoints lie in


class CameraPath(NamedTuple):
    times_us: ndarray  # [S + 1]
    offsets_px: ndarray  # [S + 1], complex: the pixel at x + iy shows the image at x + iy + offset


def sample_camera_path(kind: MotionKind, size: Size, duration_us: int, rng: np.random.Generator) -> CameraPath:
    """Return a path through waypoints, in steps that are short enough to interpolate brightness between them."""
    waypoint_count = -(-duration_us // _SEGMENT_US) + 1
    if kind == "diamond":
        waypoints = _DIAMOND_RADIUS * np.resize(_DIAMOND_CORNERS, waypoint_count)
    else:
        radii = rng.uniform(*_RANDOM_RADIUS_RANGE) * np.sqrt(rng.random(waypoint_count))
        waypoints = radii * np.exp(2j * np.pi * rng.random(waypoint_count))
    waypoints_px = min(size) * waypoints
    steps_per_segment = np.ceil(np.abs(np.diff(waypoints_px)).max() / _MAX_STEP_PX)
    step_count = int(np.ceil(steps_per_segment * duration_us / _SEGMENT_US))
    times_us = np.linspace(0, duration_us, step_count + 1).round().astype(np.int64)
    return CameraPath(times_us, np.interp(times_us, _SEGMENT_US * np.arange(waypoint_count), waypoints_px))


def render_frames(image: ndarray, offsets_px: ndarray) -> ndarray:
    """Return the frames [S, H, W] of a float32 `image` [H, W] at complex `offsets_px` [S]. Its border is repeated."""
    margin_px = int(np.abs(offsets_px).max()) + 1
    frames = np.empty((len(offsets_px), *image.shape), np.float32)
    _sample_bilinear(np.pad(image, margin_px, "edge"), offsets_px + complex(margin_px, margin_px), frames)
    return frames


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sample_bilinear(image: ndarray, corners_px: ndarray, frames: ndarray) -> None:
    """Fill each of `frames` [S, H, W] with the region of `image` whose top left corner is in `corners_px` [S]."""
    for step, corner in enumerate(corners_px):
        left = int(corner.real)
        top = int(corner.imag)
        x_weight = np.float32(corner.real - left)
        y_weight = np.float32(corner.imag - top)
        for row in range(frames.shape[1]):
            upper_row = image[top + row, left:]
            lower_row = image[top + row + 1, left:]
            for column in range(frames.shape[2]):
                upper = upper_row[column] + x_weight * (upper_row[column + 1] - upper_row[column])
                lower = lower_row[column] + x_weight * (lower_row[column + 1] - lower_row[column])
                frames[step, row, column] = upper + y_weight * (lower - upper)
