"""The clips that a linear probe is fitted to. With windows, each window is a sample, as it is in `predict`."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..data.clips.store import ClipStore
from ..data.splits.label_budget import rank_within_class
from ..evaluation.folds import RecordingLabelsAndGroups

_MAX_SAMPLE_COUNT = 4000  # unless `_MIN_SAMPLES_PER_RECORDING` allows more
_MIN_SAMPLES_PER_RECORDING = 4  # on average


class ProbeSamples(NamedTuple):
    """N labelled clips, sorted by recording and then by time, so that contiguous folds are blocks of time."""

    clips: ClipStore  # each as its own recording
    recording_indices: ndarray  # [N], in the dataset
    label_set: RecordingLabelsAndGroups  # of the N clips

    def find_rows(self, recording_indices: ndarray) -> ndarray:
        """Return the sorted indices of the samples that belong to `recording_indices`."""
        return np.flatnonzero(np.isin(self.recording_indices, recording_indices))

    def average_per_recording(self, features: ndarray, recording_indices: ndarray) -> ndarray:
        """Return the mean of the samples' rows of `features` for each of the sorted `recording_indices`."""
        rows = self.find_rows(recording_indices)
        positions = recording_indices.searchsorted(self.recording_indices[rows])
        means = np.zeros((len(recording_indices), features.shape[1]), features.dtype)
        np.add.at(means, positions, features[rows] / np.bincount(positions)[positions, None].astype(features.dtype))
        return means


def select_probe_samples(
    clips: ClipStore, label_set: RecordingLabelsAndGroups, recording_indices: ndarray
) -> ProbeSamples:
    """Return the clips of some recordings or, if they are too many, a sample that is even over classes and recordings.

    Args:
        clips: of the whole dataset.
        label_set: of the whole dataset's recordings.
        recording_indices: sorted. Each of these recordings gets at least one sample, if it has a clip.
    """
    clips = clips.select_recordings(recording_indices)
    clip_recordings = recording_indices[clips.table["recording"]]
    order = np.random.default_rng(0).permutation(len(clips))
    ranks_in_recording = rank_within_class(clip_recordings[order])
    order = order[np.argsort(ranks_in_recording, kind="stable")]
    priorities = rank_within_class(label_set.labels[clip_recordings[order]])
    priorities[: np.count_nonzero(ranks_in_recording == 0)] = -1  # These are one clip of each recording.
    max_count = max(_MAX_SAMPLE_COUNT, _MIN_SAMPLES_PER_RECORDING * len(recording_indices))
    indices = np.sort(order[np.argsort(priorities, kind="stable")[:max_count]])
    sample_recordings = clip_recordings[indices]
    return ProbeSamples(clips.select_clips(indices), sample_recordings, label_set.select_recordings(sample_recordings))
