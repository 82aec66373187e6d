"""Keypoints and boxes without learning, from where the events are. Coordinates are fractions of the frame."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy import ndarray

from ..data.clips.store import ClipStore

_SMOOTHING_FRACTION = 0.015  # the Gaussian's sigma, as a fraction of the frame's longer side
_MIN_DENSITY_RATIO = 3  # to the median, which is the background's
_MIN_PEAK_FRACTION = 0.05  # of the highest density; it applies where there is no background


def iterate_event_images(clips: ClipStore) -> Iterator[ndarray]:
    """Yield each clip's counts [H, W], summed over time and polarity."""
    for indices in clips.iterate_batch_indices(torch.device("cpu")):
        yield from clips.load_batch(indices, bin_count=1).sum((1, 2)).numpy()


def compute_event_centroid(image: ndarray) -> ndarray:
    """Return the mean x and y of the events in `image` [H, W], or the centre if there are none."""
    if not image.any():
        return np.full(2, 0.5)
    marginals = image.sum(0), image.sum(1)
    return np.array([np.average((np.arange(len(counts)) + 0.5) / len(counts), weights=counts) for counts in marginals])


def find_event_clusters(image: ndarray) -> ndarray:
    """Return [boxes, 5] for the connected regions of `image` [H, W] that are dense: x, y, width, height, events."""
    from scipy import ndimage

    density = ndimage.gaussian_filter(image, _SMOOTHING_FRACTION * max(image.shape))
    is_dense = density > max(_MIN_DENSITY_RATIO * np.median(density), _MIN_PEAK_FRACTION * density.max())
    components = ndimage.label(is_dense)[0] * (image > 0)  # Smoothing widens a region, so only its events count.
    height, width = image.shape
    boxes = []
    for region in filter(None, ndimage.find_objects(components)):
        rows, columns = region
        pixel_box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        boxes.append([*np.divide(pixel_box, (width, height, width, height)), image[region].sum()])
    return np.array(boxes).reshape(-1, 5)
