import numpy as np
import pytest
from scipy.special import softmax

from eventssl.tasks.clip_outputs import average_clip_outputs


def test_logits_are_averaged_and_flagged_or_improbable_clips_are_unknown():
    outputs = np.float32([[900, 905, 890, 0], [1, 9, 2, 1], [0.2, 0, 0.1, 0], [8, 0, 0, 0]])
    best_index, probabilities, unknown_fraction = average_clip_outputs(outputs, 0.6)
    assert (best_index, unknown_fraction) == (1, 0.5)
    assert probabilities == pytest.approx(softmax(outputs[:, :3].astype(float).mean(0)))
