import numpy as np

from eventssl.data.clips.store import CLIP_DTYPE, ClipStore
from eventssl.data.framing import Framing
from eventssl.evaluation.folds import RecordingLabelsAndGroups
from eventssl.tasks.probe_samples import select_probe_samples


def sample_windows(window_counts, labels, recording_indices):
    table = np.zeros(sum(window_counts), CLIP_DTYPE)
    table["recording"] = np.repeat(np.arange(len(labels)), window_counts)
    table["start_us"] = np.arange(len(table))
    label_set = RecordingLabelsAndGroups(np.array(labels), np.arange(len(labels)), max(labels) + 1)
    return select_probe_samples(ClipStore(Framing(), {}, table), label_set, np.array(recording_indices))


def test_sample_is_bounded_and_even_over_classes_and_recordings():
    samples = sample_windows([50_000, 5000, 9000, 100, 700], [0, 0, 1, 2, 2], [0, 1, 2, 3])
    assert np.bincount(samples.recording_indices).tolist() == [975, 975, 1950, 100]
    assert np.bincount(samples.label_set.labels).tolist() == [1950, 1950, 100]
    assert (np.diff(samples.clips.table["start_us"]) > 0).all()


def test_every_recording_of_a_frequent_class_is_sampled():
    samples = sample_windows([1] * 2000 + [9000] * 9, [0] * 2000 + [*range(1, 10)], range(2009))
    assert len(np.unique(samples.recording_indices)) == 2009


def test_features_are_averaged_per_recording():
    samples = sample_windows([2, 1, 3], [0, 1, 0], [0, 1, 2])
    features = np.arange(6, dtype=np.float32)[:, None]
    np.testing.assert_allclose(samples.average_per_recording(features, np.array([0, 2])), [[0.5], [4]])
