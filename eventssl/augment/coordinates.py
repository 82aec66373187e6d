"""The inverse coordinate map of a `SpatialWarp`, in plain arithmetic that torch, numba and Triton can all run.

numba's disk cache does not notice changes here. After editing this file, delete `augment/__pycache__`.
"""

from typing import Any


def compute_source_position(x: Any, y: Any, parameters: Any, half_width: Any, half_height: Any) -> Any:
    """Map an output position to the source position that it shows, by inverting the transforms in reverse order.

    Args:
        x: the output position's x, in source pixels from the centre.
        y: its y.
        parameters: a tuple of the 15 values in one row of `SpatialWarp.build_warp_parameter_table`.
        half_width: half the width of the source, in pixels.
        half_height: half its height.

    Returns:
        The source x and y, in pixels from the centre, and whether the position is erased.
    """
    left, top, right, bottom, xx, xy, yx, yy, roll_x, roll_y, mirror, zoom_x, zoom_y, shift_x, shift_y = parameters
    is_cut_out = (x > left) & (x < right) & (y > top) & (y < bottom)
    affine_x = xx * x + xy * y
    affine_y = yx * x + yy * y
    is_erased = is_cut_out | (affine_x <= -half_width) | (affine_x >= half_width)
    is_erased = is_erased | (affine_y <= -half_height) | (affine_y >= half_height)
    x = affine_x - roll_x
    y = affine_y - roll_y
    x = x + (x < -half_width) * (half_width + half_width) - (x > half_width) * (half_width + half_width)
    y = y + (y < -half_height) * (half_height + half_height) - (y > half_height) * (half_height + half_height)
    return x * mirror * zoom_x + shift_x, y * zoom_y + shift_y, is_erased
