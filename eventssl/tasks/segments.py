"""Temporal segmentation of window predictions into events, and event-level scores."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.ndimage import uniform_filter1d

from ..results import Prediction, SegmentRow, SegmentScores, Timed

BACKGROUND_LABEL = "background"
STRIDES_PER_WINDOW = 4  # the default overlap of the windows that are segmented
MIN_MATCH_IOU = 0.5
_NO_EVENT = -1


class Segment(NamedTuple):
    """One event, with times from its file's first event."""

    label: str
    start_s: float
    end_s: float
    probability: float = 1.0  # of `label`, averaged over the event's classified windows


def _iterate_runs(values: ndarray) -> Iterator[tuple[int, int]]:
    """Yield (start, stop) for each run of equal `values`."""
    return pairwise([0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)])


def _decode_viterbi_path(scores: ndarray, switch_penalty: float) -> ndarray:
    """Return the classes [N] with the highest sum of `scores` [N, classes], less `switch_penalty` for each change."""
    totals = np.zeros(scores.shape[1])
    best_classes = np.empty(len(scores), int)  # before each step
    is_switched = np.empty(scores.shape, bool)
    for index, step_scores in enumerate(scores):
        best_classes[index] = totals.argmax()
        switched_total = totals[best_classes[index]] - switch_penalty
        is_switched[index] = totals < switched_total
        totals = np.maximum(totals, switched_total) + step_scores
    path = np.empty(len(scores), int)
    class_index = totals.argmax()
    for index in reversed(range(len(scores))):
        path[index] = class_index
        if is_switched[index, class_index]:
            class_index = best_classes[index]
    return path


def _assign_window_classes(scores: ndarray, smooth_window_count: float) -> ndarray:
    """Return each window's class index or `_NO_EVENT`, given its probabilities [N, classes] of being each event.

    Presence is decided first, so that an event whose class is uncertain stays in one piece.
    """
    filter_size = 2 * int(smooth_window_count / 2) + 1
    is_present = uniform_filter1d(scores.sum(1), filter_size, mode="nearest") > 0.5
    class_indices = np.full(len(scores), _NO_EVENT)
    for start, stop in _iterate_runs(is_present):
        if is_present[start]:
            class_indices[start:stop] = _decode_viterbi_path(scores[start:stop], smooth_window_count)
    return class_indices


def merge_windows_into_segments(windows: Sequence[Timed], smooth_ms: float | None = None) -> list[Segment]:
    """Return the events in one recording. A window that is idle, unknown or `background` belongs to none.

    An event is present where a centred moving average of the other classes' total probability exceeds 1/2. A boundary
    lies between the centres of two windows, and outside the idle ones, so that neither end is biased.

    Args:
        windows: all of the recording's unsmoothed rows, in time order.
        smooth_ms: the length of that average, and for how long another class must be certain to split an event. By
            default, the windows' length.
    """
    all_classes = next(filter(None, (window["probabilities"] for window in windows)), ())
    classes = [name for name in all_classes if name != BACKGROUND_LABEL]
    if not classes:
        return []
    scores = np.zeros((len(windows), len(classes)))
    is_classified = np.zeros(len(windows), bool)
    for index, window in enumerate(windows):
        if window["probabilities"] and not window["unknown"]:
            scores[index] = [window["probabilities"][name] for name in classes]
            is_classified[index] = True
    starts_us, ends_us = np.rint(1e6 * np.array([(window["start_s"], window["end_s"]) for window in windows])).T
    window_us = ends_us[0] - starts_us[0]
    stride_us = np.diff(starts_us).min() if len(windows) > 1 else window_us
    smooth_us = window_us if smooth_ms is None else smooth_ms * 1000
    class_indices = _assign_window_classes(scores, smooth_us / stride_us)

    inner_boundaries_us = np.minimum(starts_us[1:] + (window_us - stride_us) / 2, ends_us[1:])
    boundaries_us = np.array([starts_us[0], *inner_boundaries_us, ends_us[-1]])
    # A window is active as soon as it overlaps an event, so the idle ones around it locate the event better.
    is_idle = np.array([window["idle"] for window in windows])
    last_idle_ends_us = np.maximum.accumulate([-np.inf, *np.where(is_idle, ends_us, -np.inf)])
    next_idle_starts_us = np.minimum.accumulate([np.inf, *np.where(is_idle, starts_us, np.inf)[::-1]])[::-1]
    segments = []
    for start, stop in _iterate_runs(class_indices):
        class_index = class_indices[start]
        if class_index == _NO_EVENT or not is_classified[start:stop].any():
            continue
        start_us = max(boundaries_us[start], last_idle_ends_us[start])
        end_us = min(boundaries_us[stop], next_idle_starts_us[stop])
        if start_us >= end_us:  # The event is too weak to activate a window that covers only a part of it.
            start_us, end_us = boundaries_us[[start, stop]]
        probability = float(scores[start:stop, class_index][is_classified[start:stop]].mean())
        segments.append(Segment(classes[class_index], float(start_us / 1e6), float(end_us / 1e6), probability))
    return segments


def iterate_segment_rows(predictions: Iterable[Prediction], smooth_ms: float | None) -> Iterator[SegmentRow]:
    """Yield a row for each event in the unsmoothed windows of `predictions`."""
    for prediction in predictions:
        for label, start_s, end_s, probability in merge_windows_into_segments(prediction.get("windows", ()), smooth_ms):
            yield SegmentRow(
                file=prediction["file"], label=label, start_s=start_s, end_s=end_s, probability=probability
            )


def iterate_segment_csv_rows(rows: Iterable[SegmentRow]) -> Iterator[list[object]]:
    """Yield a CSV header, and then each of `rows`."""
    yield list(SegmentRow.__annotations__)
    yield from (list(row.values()) for row in rows)


def compute_temporal_iou(first: Segment, second: Segment) -> float:
    """Return the intersection over union of two time intervals."""
    intersection_s = min(first.end_s, second.end_s) - max(first.start_s, second.start_s)
    if intersection_s <= 0:
        return 0.0
    return intersection_s / (max(first.end_s, second.end_s) - min(first.start_s, second.start_s))


def match_segments(
    true_segments: Sequence[Segment], predicted_segments: Sequence[Segment]
) -> list[tuple[Segment, Segment]]:
    """Return one-to-one (true, predicted) pairs with equal labels and an IoU of at least 0.5, best IoU first."""
    predicted_segments = sorted(predicted_segments, key=lambda segment: segment.start_s)
    starts_s = [segment.start_s for segment in predicted_segments]
    candidates = []
    for true_index, true in enumerate(true_segments):
        earliest_start_s = true.end_s - (true.end_s - true.start_s) / MIN_MATCH_IOU - 1e-6
        for predicted_index in range(bisect_left(starts_s, earliest_start_s), bisect_right(starts_s, true.end_s)):
            predicted = predicted_segments[predicted_index]
            iou = round(compute_temporal_iou(true, predicted), 9)  # so that rounding does not decide at the threshold
            if predicted.label == true.label and iou >= MIN_MATCH_IOU:
                candidates.append((-iou, true_index, predicted_index))
    matches: dict[int, int] = {}  # true index -> predicted index
    matched_predicted_indices = set()
    for _, true_index, predicted_index in sorted(candidates):
        if true_index not in matches and predicted_index not in matched_predicted_indices:
            matches[true_index] = predicted_index
            matched_predicted_indices.add(predicted_index)
    return [(true_segments[true_index], predicted_segments[index]) for true_index, index in matches.items()]


def compute_segment_scores(files: Iterable[tuple[Sequence[Segment], Sequence[Segment]]]) -> SegmentScores:
    """Return event-level scores, pooled over the (true, predicted) segments of each file. `background` is no event."""
    true_count = 0
    predicted_count = 0
    onset_errors_s = []
    for file_segments in files:
        true_events, predicted_events = (
            [segment for segment in segments if segment.label != BACKGROUND_LABEL] for segments in file_segments
        )
        true_count += len(true_events)
        predicted_count += len(predicted_events)
        pairs = match_segments(true_events, predicted_events)
        onset_errors_s += [predicted.start_s - true.start_s for true, predicted in pairs]
    match_count = len(onset_errors_s)
    return {
        "true_events": true_count,
        "predicted_events": predicted_count,
        "matched_events": match_count,
        "precision": match_count / max(1, predicted_count),
        "recall": match_count / max(1, true_count),
        "f1": 2 * match_count / max(1, true_count + predicted_count),
        "onset_error_s": float(np.mean(np.abs(onset_errors_s))) if match_count else None,
        "onset_bias_s": float(np.mean(onset_errors_s)) if match_count else None,
    }
