import numpy as np
import pytest
from scipy.ndimage import convolve

from eventssl.data.clips.pixel_weights import clear_pixel_counts, sum_cell_weights, weigh_pixels


@pytest.mark.parametrize(("width", "height", "is_sparse"), [(128, 128, False), (640, 480, True)])
def test_cell_weights_and_hot_pixels_match_numpy(width, height, is_sparse):
    rng = np.random.default_rng(0)
    busy_pixels = rng.integers(128, size=(80, 2)).repeat(rng.integers(8, 18, 80), axis=0)
    x, y = rng.permutation(np.concatenate([rng.integers(128, size=(3000, 2)), busy_pixels])).T.astype(np.int16, "C")
    pixel_counts = np.histogram2d(y, x, 128, [(0, 128)] * 2)[0].astype(int)
    neighbour_sums = convolve(pixel_counts, np.ones((3, 3), int), mode="constant") - pixel_counts
    is_hot_pixel = pixel_counts >= 10 + 2 * neighbour_sums
    assert 0 < is_hot_pixel.sum() < (pixel_counts >= 10).sum()
    region_weights = np.pad((pixel_counts.clip(max=2) * ~is_hot_pixel)[75:120, 25:83], [(0, 4), (0, 5)])

    counts = np.zeros((height + 2, width + 2), np.uint16)
    weights, is_hot = weigh_pixels(x, y, counts)
    assert weights.is_sparse == is_sparse
    assert np.array_equal(is_hot, is_hot_pixel[y, x])
    sums = sum_cell_weights(weights, 25, 75, 83, 120, 7)
    assert np.array_equal(sums[1:, 1:], region_weights.reshape(7, 7, 9, 7).sum((1, 3)))
    clear_pixel_counts(weights)
    assert not counts.any()
