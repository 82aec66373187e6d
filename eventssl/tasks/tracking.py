"""A Kalman filter that holds a keypoint's last confident position while its events stop."""

import numpy as np
from numpy import ndarray

from ..data.recording import group_indices_by_source
from .labelled_split import LabelledSplit


class KeypointTracker:
    """Filters the outputs of a `KeypointHead` for successive windows of one recording. It uses no later window.

    Each point is a random walk. Variances are in seconds: the time in which the walk gains as much.
    """

    def __init__(self) -> None:
        self._end_s = np.inf
        self._points = np.empty((0, 2))
        self._variances_s = np.empty((0, 1))

    def filter_outputs(self, outputs: ndarray, end_s: float) -> ndarray:
        """Return `outputs` [K * 4] of the window that ends at `end_s`, with filtered positions."""
        points, confidences, variances_s = np.split(outputs.reshape(-1, 4).astype(np.float64), [2, 3], 1)
        if end_s > self._end_s:
            prior_variances_s = self._variances_s + (end_s - self._end_s)
            gains = prior_variances_s / (prior_variances_s + variances_s)
            points = self._points + gains * (points - self._points)
            variances_s = gains * variances_s
        self._end_s = end_s
        self._points = points
        self._variances_s = variances_s
        return np.hstack([points, confidences, variances_s]).ravel().astype(outputs.dtype)


def track_instants(outputs: ndarray, split: LabelledSplit) -> ndarray:
    """Return `outputs` [N, K * 4] after a tracker has run through the split's instants of each file."""
    recordings = [split.dataset.recordings[index] for index in split.recording_indices]
    end_times_s = np.array([recording.span.stop_us if recording.span else 0 for recording in recordings]) / 1e6
    tracked = np.empty_like(outputs)
    for indices in group_indices_by_source(recordings).values():
        tracker = KeypointTracker()
        for index in sorted(indices, key=end_times_s.__getitem__):
            tracked[index] = tracker.filter_outputs(outputs[index], end_times_s[index])
    return tracked
