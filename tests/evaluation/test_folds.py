import numpy as np

from eventssl.evaluation.folds import RecordingLabelsAndGroups


def test_selection_folds_keep_consecutive_recordings_together():
    label_set = RecordingLabelsAndGroups(np.repeat([0, 1], 50), np.arange(100), 2)
    _, eval_indices = label_set.create_selection_folds(np.arange(100)[::-1])[0]
    assert eval_indices.tolist() == [*range(10), *range(90, 100)]
