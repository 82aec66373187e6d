import numpy as np
import pytest

from eventssl.evaluation.localization_metrics import compute_detection_scores, compute_keypoint_scores

NO_BOXES = np.empty((0, 6))


def test_keypoint_scores_skip_missing_labels():
    scores = compute_keypoint_scores(np.array([[1, 30, np.nan], [10, np.nan, np.nan], [3, 6, np.nan]]), "abc")
    assert (scores["mean_error_px"], scores["median_error_px"], scores["within_10px"]) == (10, 6, 0.8)
    assert scores["within_px"]["5"] == 0.4
    assert scores["error_px_by_point"] == pytest.approx({"a": 14 / 3, "b": 18})


def test_map_equals_a_calculation_from_cocos_definition():
    labelled = np.array([[[0, 0, 10, 10, 0], [50, 50, 10, 10, 1]], [[20, 20, 10, 10, 0], [0, 0, 0, 0, -1]]], float)
    first = np.array([[0, 0, 10, 10, 0, 0.9], [80, 80, 5, 5, 0, 0.8], [50, 50, 10, 7.2, 1, 0.5], [0, 0, 9, 9, 2, 0.9]])
    scores = compute_detection_scores([first, np.array([[20, 20, 10, 10, 0, 0.7]])], labelled, "abc")
    first_class_ap = (51 + 50 * 2 / 3) / 101  # The precision is 1 up to a recall of 0.5, and then 2 / 3.
    assert scores["ap_by_class"] == pytest.approx({"a": first_class_ap, "b": 0.5})  # An IoU of 0.72 passes 5 of 10.
    assert (scores["map"], scores["map50"]) == pytest.approx(((first_class_ap + 0.5) / 2, (first_class_ap + 1) / 2))


def test_map_is_zero_without_predictions_or_labels():
    box = np.array([[0, 0, 10, 10, 0, 1.0]])
    assert compute_detection_scores([NO_BOXES], [box], "a") == {"map": 0, "map50": 0, "ap_by_class": {"a": 0}}
    assert compute_detection_scores([box], [NO_BOXES], "a") == {"map": 0, "map50": 0, "ap_by_class": {}}
