import numpy as np
import pytest

from eventssl.tasks.tracking import KeypointTracker


def track_x(windows):
    """Each window is its end, the head's x and its variance."""
    tracker = KeypointTracker()
    return [tracker.filter_outputs(np.float32([x, 0.5, 1, variance]), end_s)[0] for end_s, x, variance in windows]


def test_uncertain_windows_keep_the_last_confident_position():
    windows = [(0, 0.2, 1e-4), *((index / 100, 0.9, 1e4) for index in range(1, 100)), (1, 0.6, 1e-4)]
    assert track_x(windows) == pytest.approx([0.2] * 100 + [0.6], abs=0.01)


def test_positions_are_weighted_by_their_variances():
    assert track_x([(0, 0.1, 1), (1, 0.7, 4)]) == pytest.approx([0.1, 0.1 + 0.6 * 2 / (2 + 4)])


def test_zero_variance_and_an_earlier_time_pass_through():
    assert track_x([(5, 0.1, 0), (6, 0.7, 0), (2, 0.3, 1e4)]) == pytest.approx([0.1, 0.7, 0.3])
