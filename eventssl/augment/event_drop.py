"""EventDrop (Gu et al., IJCAI 2021): a baseline that the NDA paper compares with."""

import numpy as np
from torch import Tensor

from ..data.arrays import copy_to_device
from .density import apply_drop_and_noise
from .sampler import AugmentationParameterSampler
from .warp import SpatialWarp

# The strategies. Strategy 0 drops nothing.
_DROP_BY_TIME = 1
_DROP_BY_AREA = 2
_DROP_AT_RANDOM = 3


def apply_event_drop(frames: Tensor, sampler: AugmentationParameterSampler) -> Tensor:
    """From each clip of `frames` [B, T, 2, H, W], drop nothing, a time interval, an area, or random events."""
    _, frame_count, _, height, width = frames.shape
    strategy = sampler.draw_integers(0, _DROP_AT_RANDOM)
    drop_fraction = sampler.draw_integers(1, 9) / 10

    interval_start = sampler.draw_uniform(0, 1 - drop_fraction)
    frame_times = (np.arange(frame_count)[:, None] + 0.5) / frame_count
    is_in_interval = (frame_times >= interval_start) & (frame_times < interval_start + drop_fraction)
    is_frame_dropped = (strategy == _DROP_BY_TIME) & is_in_interval

    side_fraction = sampler.draw_integers(1, 6) / 20 * (strategy == _DROP_BY_AREA)
    left = sampler.draw_uniform(0, 1 - side_fraction) * width
    top = sampler.draw_uniform(0, 1 - side_fraction) * height

    warp = SpatialWarp.create_identity_warp(frames).with_cutout(
        left, top, side_fraction * width, side_fraction * height
    )
    frames = warp.warp_frames(frames) * copy_to_device(~is_frame_dropped.T, frames.device)[..., None, None, None]
    keep_fraction = 1 - drop_fraction * (strategy == _DROP_AT_RANDOM)
    return apply_drop_and_noise(frames, keep_fraction, np.zeros_like(keep_fraction), sampler.generator)
