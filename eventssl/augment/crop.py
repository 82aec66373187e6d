"""Random resized crops, at uniform positions or near a random event."""

from functools import lru_cache

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..data.arrays import copy_to_device
from .sampler import AugmentationParameterSampler
from .settings import ViewSettings
from .warp import SpatialWarp


def add_random_crop(
    warp: SpatialWarp, counts: Tensor, settings: ViewSettings, sampler: AugmentationParameterSampler
) -> SpatialWarp:
    """Return `warp` with a crop of `counts` [B, bins, 2, H, W] by `settings.zoom`, `.aspect`, `.follow`, `.shift`."""
    zoom = sampler.draw_uniform(*settings.zoom)
    aspect_factor = settings.aspect ** sampler.draw_uniform(-0.5, 0.5)
    width_fraction = zoom * aspect_factor
    height_fraction = zoom / aspect_factor
    side_fractions = width_fraction, height_fraction
    # These two are drawn even with `follow`, because every later random value depends on the number of draws.
    shift_x = sampler.draw_uniform(-0.5, 0.5) * ((1 - width_fraction) * warp.width)
    shift_y = sampler.draw_uniform(-0.5, 0.5) * ((1 - height_fraction) * warp.height)
    offsets_px = np.zeros((2, len(zoom)))
    if settings.shift:
        offsets_px[0] = sampler.draw_uniform(-settings.shift, settings.shift) * warp.width
        offsets_px[1] = sampler.draw_uniform(-settings.shift, settings.shift) * warp.height
    if not settings.follow:
        return warp.with_crop(side_fractions, (shift_x + offsets_px[0], shift_y + offsets_px[1]))
    shifts_px = sample_shifts_near_events(counts, side_fractions, sampler)
    if settings.shift:
        shifts_px += copy_to_device(offsets_px.T.astype(np.float32, order="C"), counts.device)
    return warp.with_crop(side_fractions, shifts_px)


def sample_shifts_near_events(
    counts: Tensor, side_fractions: tuple[ndarray, ndarray], sampler: AugmentationParameterSampler
) -> Tensor:
    """Sample crop positions that put a random event in the central half of each crop, without a device sync.

    Args:
        counts: event counts [B, bins, 2, H, W]. View v is taken from clip v % B.
        side_fractions: the width [V] and the height [V] of each crop, as fractions of W and H.
        sampler: the source of random values for V views.

    Returns:
        The offset [V, 2] of each crop's centre from the frame's centre, in pixels, as `SpatialWarp.with_crop` takes it.
    """
    clip_count = len(counts)
    height, width = counts.shape[-2:]
    crop_size_px = np.column_stack(side_fractions) * (width, height)
    margin_px = np.abs((width, height) - crop_size_px) / 2
    quantiles = sampler.draw_standard_uniform()
    jitter_px = (sampler.draw_standard_uniform(2) - 0.5) * crop_size_px / 2
    table = np.column_stack([quantiles, jitter_px, -margin_px, margin_px]).astype(np.float32)
    quantile, jitter, min_shift, max_shift = copy_to_device(table, counts.device).split([1, 2, 2, 2], 1)

    # Inverse transform sampling over the pixels. The 1e-3 makes the distribution of an empty clip uniform.
    cumulative_counts = (counts.sum((1, 2)).flatten(1) + 1e-3).cumsum(1)
    thresholds = cumulative_counts.new_empty(clip_count, len(table) // clip_count)
    torch.mul(quantile.view(-1, clip_count).T, cumulative_counts[:, -1:], out=thresholds)
    pixel_indices = torch.searchsorted(cumulative_counts, thresholds).T
    positions = _compute_pixel_centres(height, width, counts.device)[pixel_indices]
    return (positions + jitter.unflatten(0, (-1, clip_count))).flatten(0, 1).clamp_(min_shift, max_shift)


@lru_cache(4)
def _compute_pixel_centres(height: int, width: int, device: torch.device) -> Tensor:
    """Return [height * width, 2]: the x and y of each pixel, relative to the centre of the frame."""
    y, x = np.indices((height, width), np.float32).reshape(2, -1) + 0.5
    return copy_to_device(np.column_stack([x - width / 2, y - height / 2]), device)
