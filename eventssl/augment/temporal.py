"""Temporal cropping, time reversal and polarity swap. All three only select which input bins each frame sums."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from .sampler import AugmentationParameterSampler


@dataclass(frozen=True)
class TemporalTransform:
    """The temporal parameters of V views. Each array is [V]."""

    clip_bin_count: int  # bins in a whole clip
    frame_count: int  # frames in a view
    max_bins_per_frame: int
    start_bin: ndarray
    bins_per_frame: ndarray
    is_reversed: ndarray
    is_swapped: ndarray  # ON and OFF are exchanged

    @property
    def time_crop_interval(self) -> ndarray:
        """[V, 2]: the start and the stop of each view, as fractions of the clip's duration."""
        stop_bin = self.start_bin + self.bins_per_frame * self.frame_count
        return np.column_stack([self.start_bin, stop_bin]) / self.clip_bin_count

    def compute_source_image_indices(self, clip_count: int) -> ndarray:
        """Return the input images that each output image sums, as `SpatialWarp.warp_frames` takes them.

        Args:
            clip_count: B of the counts [B, bins, 2, H, W]. View v is taken from clip v % B.

        Returns:
            Indices [V, frame_count, 2, max_bins_per_frame] into the B * bins * 2 images, padded with -1.
        """
        per_view = np.s_[:, None, None, None]
        clip_index = np.arange(len(self.start_bin))[per_view] % clip_count
        bins_per_frame = self.bins_per_frame[per_view]
        frame_index = np.arange(self.frame_count)[:, None, None]
        frame_index = np.where(self.is_reversed[per_view], self.frame_count - 1 - frame_index, frame_index)
        first_bin = clip_index * self.clip_bin_count + self.start_bin[per_view] + frame_index * bins_per_frame
        bin_offset = np.arange(self.max_bins_per_frame)
        polarity = np.arange(2)[:, None] ^ self.is_swapped[per_view]
        return np.where(bin_offset < bins_per_frame, 2 * (first_bin + bin_offset) + polarity, -1)


def sample_time_crop(
    clip_bin_count: int,
    clip_frame_count: int,
    view_frame_count: int,
    stack: int,
    min_fraction: float,
    speed_range: tuple[float, float],
    sampler: AugmentationParameterSampler,
) -> tuple[ndarray, ndarray]:
    """Sample the interval of its clip that each view shows.

    Args:
        clip_bin_count: the number of bins in a whole clip.
        clip_frame_count: the number of frames in a whole clip.
        view_frame_count: the number of frames in a view.
        stack: the number of frames in one time step of the network.
        min_fraction: the minimum duration of a view's frame, as a fraction of that of a clip's frame. At 1, the
            interval is aligned with the clip's stacks of frames.
        speed_range: the range of a factor on that duration, which is drawn log-uniformly.
        sampler: the source of random values for V views.

    Returns:
        The first bin [V] of each view, and the number of bins [V] in each of its frames.
    """
    clip_bins_per_frame = clip_bin_count // clip_frame_count
    min_bins_per_frame = max(1, round(min_fraction * clip_bin_count / clip_frame_count))
    bins_per_frame = sampler.draw_integers(min_bins_per_frame, clip_bins_per_frame)
    changes_speed = speed_range != (1, 1)
    if changes_speed:
        speed = np.exp(sampler.draw_uniform(*np.log(speed_range)))
        bins_per_frame = np.rint(speed * bins_per_frame).astype(np.int64).clip(1, clip_bin_count // view_frame_count)
    stride = stack * clip_bins_per_frame if min_fraction == 1 and not changes_speed else 1
    start_bin = stride * sampler.draw_integers(0, (clip_bin_count - bins_per_frame * view_frame_count) // stride)
    return start_bin, bins_per_frame
