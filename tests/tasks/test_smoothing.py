import pytest

from eventssl import EventSSLError
from eventssl.tasks.classification import ClassificationTask
from eventssl.tasks.smoothing import PredictionSmoother
from tests.tasks.window_rows import CLASSES, build_window_rows

TASK = ClassificationTask(list(CLASSES))


def test_probabilities_are_averaged_over_earlier_classified_windows():
    rows = build_window_rows(
        [{"a": 0.9, "b": 0.1}, {"a": 0.3, "b": 0.7}, "idle", {"a": 0.1, "b": 0.9}, {"a": 0.5, "b": 0.5}]
    )
    rows[1]["box"] = [1, 2, 3, 4]
    smoothed = PredictionSmoother(ClassificationTask(["a", "b"]), 300).smooth_rows(rows)
    assert [row["label"] for row in smoothed] == ["a", "a", None, "b", "b"]
    assert [row["probability"] for row in smoothed] == pytest.approx([0.9, 0.6, None, 0.8, 0.7])
    assert smoothed[1]["probabilities"] == pytest.approx({"a": 0.6, "b": 0.4})
    assert (smoothed[1]["box"], smoothed[2], rows[1]["label"]) == ([1, 2, 3, 4], rows[2], "b")


def test_unknown_is_the_majority_of_the_averaged_windows():
    rows = build_window_rows(["a", "a", "unknown", "unknown", "a", "a"])
    assert [row["unknown"] for row in PredictionSmoother(TASK, 300).smooth_rows(rows)] == [0, 0, 0, 1, 1, 0]


@pytest.mark.parametrize("smooth_ms", [-1, float("nan"), 1e9])
def test_invalid_length_is_rejected(smooth_ms):
    with pytest.raises(EventSSLError, match="smooth_ms"):
        PredictionSmoother(TASK, smooth_ms)
