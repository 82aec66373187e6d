"""Measures whether the scene is stationary within a clip, which decides the augmentations that suit a dataset.

In a stationary clip, as when a camera scans a still scene, the time steps are already different views of one object,
and a temporal crop only makes the network learn timings that do not occur in the data. In a moving scene, the same
action occurs at different times and speeds, and much of the frame is empty.
"""

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d, normalize

from ..data.arrays import sample_fixed_indices
from ..data.clips.protocol import ClipDataset

STATIONARITY_THRESHOLD = 0.6  # A dataset at or above this value counts as stationary.
_MAX_CLIP_COUNT = 256
_MAX_SEGMENT_COUNT = 4
_GRID_SIDE = 8


def compute_scene_stationarity(dataset: ClipDataset) -> float:
    """Return the mean correlation between low-resolution images of the quarters of a clip, from -1 to 1.

    The mean image over the clips is subtracted first, so that structure common to all clips does not count.
    """
    segment_count = min(_MAX_SEGMENT_COUNT, dataset.framing.shape[0])
    if segment_count < 2:
        return 1
    pooled_clips = []
    for index in sample_fixed_indices(len(dataset), _MAX_CLIP_COUNT):
        counts = dataset.load_batch(np.array([index]), torch.device("cpu"))[0]
        pooled_clips.append(adaptive_avg_pool2d(counts.sum(1), _GRID_SIDE))
    segments = torch.stack(pooled_clips).tensor_split(segment_count, 1)
    images = torch.stack([segment.sum(1) for segment in segments], 1).flatten(2).sqrt()  # [clips, segments, pixels]
    images = normalize(images - images.mean(0), dim=2)
    correlations = (images @ images.mT).mean(0)
    return correlations[~torch.eye(segment_count, dtype=torch.bool)].mean().item()
