"""Winograd's transform matrices for each tile size m, and the functions that apply them to a tile."""

from typing import Any

import numpy as np
from numpy import ndarray
from numpy.polynomial.polynomial import polyfromroots

from ..jit import compile_inline
from ..simd_tiles import make_tile_matrix_transform

_INTERPOLATION_POINTS = {3: [0, 1, -1, 2], 4: [0, 1, -1, 2, -2], 6: [0, 1, -1, 2, -2, 0.5, -0.5]}
TILE_SIZES = tuple(_INTERPOLATION_POINTS)


def _build_winograd_matrices(tile_size: int) -> dict[str, ndarray]:
    """Return A [side, m], its transpose At, G [side, 3] and Bt [side, side], in float64.

    This is the Cook-Toom construction: evaluate at the points and at infinity, multiply, and interpolate.
    """
    points = np.array(_INTERPOLATION_POINTS[tile_size], float)
    other_points = [np.delete(points, i) for i in range(len(points))]

    def build_vandermonde_matrix(coefficient_count: int) -> ndarray:
        return np.vstack([np.vander(points, coefficient_count, increasing=True), np.eye(coefficient_count)[-1]])

    a = build_vandermonde_matrix(tile_size)
    g = build_vandermonde_matrix(3)
    g[:-1] /= np.prod(points[:, None] - other_points, axis=1, keepdims=True)
    bt = np.vstack([*(np.append(polyfromroots(roots), 0) for roots in other_points), polyfromroots(points)])
    return {"A": a, "At": a.T, "G": g, "Bt": bt}


def _make_winograd_transform(matrix_name: str) -> Any:
    """Return `f(tile_size, source, target)`, whose operands are those of `make_tile_matrix_transform`."""
    transform_3, transform_4, transform_6 = (
        make_tile_matrix_transform(_build_winograd_matrices(tile_size)[matrix_name]) for tile_size in TILE_SIZES
    )

    @compile_inline
    def transform_winograd_tile(tile_size: int, source: Any, target: Any) -> None:
        if tile_size == 3:
            transform_3(source, target)
        elif tile_size == 4:
            transform_4(source, target)
        else:
            transform_6(source, target)

    return transform_winograd_tile


transform_input = _make_winograd_transform("Bt")  # side x side input pixels -> positions
transform_output = _make_winograd_transform("At")  # positions -> m x m output pixels
transform_output_gradient = _make_winograd_transform("A")  # m x m output gradients -> positions
G_MATRICES = {tile_size: _build_winograd_matrices(tile_size)["G"].astype(np.float32) for tile_size in TILE_SIZES}
