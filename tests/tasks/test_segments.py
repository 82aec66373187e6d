import numpy as np
import pytest

from eventssl.tasks.segments import Segment, compute_segment_scores, merge_windows_into_segments
from tests.tasks.window_rows import build_window_rows


def list_intervals(segments):
    return [(label, round(start_s, 6), round(end_s, 6)) for label, start_s, end_s, _ in segments]


@pytest.mark.parametrize("gap", ["idle", "unknown", "background"])
def test_runs_become_segments_and_gaps_do_not(gap):
    rows = build_window_rows(["a"] * 3 + [gap] * 2 + ["a"] * 3 + ["b"] * 3 + [gap])
    assert merge_windows_into_segments(rows) == [("a", 0, 0.3, 1), ("a", 0.5, 0.8, 1), ("b", 0.8, 1.1, 1)]
    assert merge_windows_into_segments(build_window_rows([gap] * 3)) == merge_windows_into_segments([]) == []


def test_smoothing_removes_flicker_dropouts_and_blips():
    windows = ["a"] * 6 + ["b"] * 3 + ["a"] * 6 + ["idle"] + ["a"] * 4 + ["background"] * 6 + ["b"] + ["background"] * 6
    rows = build_window_rows(windows, window_s=0.4)
    assert merge_windows_into_segments(rows) == [("a", 0, 2.15, pytest.approx(16 / 19))]
    assert [segment.label for segment in merge_windows_into_segments(rows, smooth_ms=0)] == list("abaab")


def test_event_of_uncertain_class_is_present():
    rows = build_window_rows([{"a": 0.35, "b": 0.25, "background": 0.4}] * 2)
    assert merge_windows_into_segments(rows) == [("a", 0, 0.2, 0.35)]


@pytest.mark.parametrize(("gap", "min_overlap_s"), [("background", 0.2), ("idle", 0.05)])
def test_boundaries_are_unbiased(gap, min_overlap_s):
    errors_s = []
    for onset_s in np.linspace(1, 1.1, 20, endpoint=False) + 0.002:
        starts_s = np.arange(40) * 0.1
        overlaps_s = np.minimum(starts_s + 0.4, onset_s + 1.5) - np.maximum(starts_s, onset_s)
        rows = build_window_rows(np.where(overlaps_s > min_overlap_s, "a", gap), window_s=0.4)
        (segment,) = merge_windows_into_segments(rows)
        errors_s.append((segment.start_s - onset_s, segment.end_s - onset_s - 1.5))
    assert np.mean(errors_s, axis=0) == pytest.approx([0, 0], abs=0.005)
    assert np.abs(errors_s).max() <= 0.05


def test_event_that_activates_one_overlapping_window_has_positive_length():
    rows = build_window_rows(["idle", "idle", "a", "idle", "idle"], window_s=0.4)
    assert list_intervals(merge_windows_into_segments(rows, smooth_ms=0)) == [("a", 0.35, 0.45)]


def test_scores_pool_one_to_one_matches_of_equal_labels():
    first_true = [Segment("a", 0, 2), Segment("background", 2, 4), Segment("b", 4, 6), Segment("a", 8.1, 8.3)]
    first_predicted = [Segment("a", 0.2, 2), Segment("a", 0, 1.2), Segment("a", 4, 6), Segment("a", 7.9, 8.3)]
    second_true = [Segment("a", 0, 2), Segment("a", 10, 11)]
    second_predicted = [Segment("a", 1.1, 2), Segment("a", 10.3, 11), Segment("a", 4, 6), Segment("b", 4, 6)]
    assert compute_segment_scores([(first_true, first_predicted), (second_true, second_predicted)]) == pytest.approx(
        {
            "true_events": 5,
            "predicted_events": 8,
            "matched_events": 3,
            "precision": 3 / 8,
            "recall": 3 / 5,
            "f1": 6 / 13,
            "onset_error_s": 0.7 / 3,
            "onset_bias_s": 0.3 / 3,
        }
    )


def test_scores_without_matches_have_no_onset_error():
    scores = compute_segment_scores([([Segment("a", 0, 1)], [])])
    assert (scores["precision"], scores["recall"], scores["f1"], scores["onset_error_s"]) == (0, 0, 0, None)
