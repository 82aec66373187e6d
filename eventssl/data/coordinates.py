"""Converts points and boxes between sensor pixels and fractions of the frame, as `SensorGeometry` maps events.

In sensor pixels, the point x = 3 is the centre of pixel 3, and the box x = 3 starts at that pixel's left edge. In
fractions, 0 and 1 are the frame's edges. Boxes are x, y, width and height. `geometry.sensor` must be set.
"""

import numpy as np
from numpy import ndarray

from .geometry import SensorGeometry


def get_framed_region(geometry: SensorGeometry) -> tuple[ndarray, ndarray]:
    """Return the top left corner [2] and the size [2] of the area that a frame shows, in sensor pixels."""
    if geometry.roi:
        return np.array(geometry.roi[:2]), np.array(geometry.roi[2:])
    if geometry.sensor is None:
        raise ValueError("geometry.sensor must be set")
    return np.zeros(2, np.int64), np.array(geometry.sensor)


def _apply_orientation(fractions: ndarray, geometry: SensorGeometry) -> ndarray:
    """Transpose and rotate `fractions` [..., 2]. The function is its own inverse."""
    fractions = fractions[..., ::-1] if geometry.transpose else fractions
    return 1 - fractions if geometry.rotate else fractions


def _join_corners(first: ndarray, second: ndarray) -> ndarray:
    """Return the boxes [..., 4] that have the opposite corners `first` and `second` [..., 2]."""
    return np.concatenate([np.minimum(first, second), np.abs(second - first)], -1)


def map_points_to_frame(points: ndarray, geometry: SensorGeometry) -> ndarray:
    """Convert `points` [..., 2] from sensor pixels to fractions of the frame."""
    origin, size = get_framed_region(geometry)
    return _apply_orientation((points + 0.5 - origin) / size, geometry)


def map_points_to_sensor(points: ndarray, geometry: SensorGeometry) -> ndarray:
    """Convert `points` [..., 2] from fractions of the frame to sensor pixels."""
    origin, size = get_framed_region(geometry)
    return _apply_orientation(points, geometry) * size + origin - 0.5


def map_boxes_to_frame(boxes: ndarray, geometry: SensorGeometry) -> ndarray:
    """Convert `boxes` [..., 4] from sensor pixels to fractions of the frame."""
    corners = boxes[..., :2], boxes[..., :2] + boxes[..., 2:]
    return _join_corners(*(map_points_to_frame(corner - 0.5, geometry) for corner in corners))


def map_boxes_to_sensor(boxes: ndarray, geometry: SensorGeometry) -> ndarray:
    """Convert `boxes` [..., 4] from fractions of the frame to sensor pixels."""
    corners = boxes[..., :2], boxes[..., :2] + boxes[..., 2:]
    return _join_corners(*(map_points_to_sensor(corner, geometry) + 0.5 for corner in corners))
