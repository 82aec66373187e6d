"""Address tables, through which the tile transforms read and write without bounds checks.

An address table is int64 [8, 8], and holds the address of each cell of a tile. A thread's `addressing` is the tuple
`(pixel_addresses, position_addresses, zero_pixel, discard_pixel)`: two tables, a pixel to read in place of those
outside the image, and one to write in their place.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from ..jit import compile_inline
from ..simd import get_array_element_address
from ..simd_tiles import ADDRESS_TABLE_SIDE

BUFFER_PREFETCH_BYTES = 128  # the prefetch distance in a scratch buffer; in an image it is the tile below


def allocate_tile_address_tables(thread_count: int, channel_count: int) -> tuple[ndarray, ndarray]:
    """Return all threads' tables, int64 [threads, 2, 8, 8], and spare pixels, float32 [threads, 2, channel_count]."""
    tables = np.empty((thread_count, 2, ADDRESS_TABLE_SIDE, ADDRESS_TABLE_SIDE), np.int64)
    return tables, np.zeros((thread_count, 2, channel_count), np.float32)


@compile_inline
def get_thread_address_tables(tables: ndarray, spare_pixels: ndarray, thread: int) -> Any:
    """Return one thread's `addressing`, from the results of `allocate_tile_address_tables`."""
    return tables[thread, 0], tables[thread, 1], spare_pixels[thread, 0], spare_pixels[thread, 1]


@compile_inline
def fill_tile_pixel_addresses(
    images: ndarray, tile_size: int, tile_index: int, halo: int, outside_pixel: ndarray, table: ndarray
) -> None:
    """Fill `table` with the addresses of a tile's pixels.

    Args:
        images: [N, H, W, C], in an activation dtype.
        tile_index: counts the tiles of all images in row-major order.
        halo: how many pixels above and to the left of the tile the table starts: 1 for inputs and 0 for outputs.
        outside_pixel: [at least C], which takes the place of each pixel outside the image.
    """
    _, height, width, _ = images.shape
    tile_rows = -(-height // tile_size)
    tile_columns = -(-width // tile_size)
    n = tile_index // (tile_rows * tile_columns)
    top = tile_index // tile_columns % tile_rows * tile_size - halo
    left = tile_index % tile_columns * tile_size - halo
    corner_address = get_array_element_address(images, (n, top, left, 0))
    _, row_bytes, pixel_bytes, _ = images.strides
    for i in range(ADDRESS_TABLE_SIDE):
        for j in range(ADDRESS_TABLE_SIDE):
            is_inside = (top + i >= 0) & (top + i < height) & (left + j >= 0) & (left + j < width)
            if is_inside:
                table[i, j] = corner_address + i * row_bytes + j * pixel_bytes
            else:
                table[i, j] = get_array_element_address(outside_pixel, (0,))


@compile_inline
def fill_transformed_tile_addresses(transformed: ndarray, table: ndarray) -> None:
    """Fill `table` with the address of each position's matrix in `transformed` [side, side, tiles, channels]."""
    for i in range(len(transformed)):
        for j in range(len(transformed)):
            table[i, j] = get_array_element_address(transformed, (i, j, 0, 0))
