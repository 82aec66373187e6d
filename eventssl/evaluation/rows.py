"""The recordings and windows of an unsplit dataset that get a row in the output of `embed` and `predict`."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from ..data.prepared_dataset import PreparedDataset
from ..errors import EventSSLError, Parameter

_MAX_WINDOW_COUNT = 10_000_000  # of one recording


def list_recordings_with_output_rows(prepared: PreparedDataset) -> ndarray:
    """Return the indices of all recordings but the implicit spans of no duration, such as after a file's last span."""
    _, start_us, stop_us = prepared.event_ranges.T
    is_implicit = np.array([bool(item.span and item.span.is_implicit) for item in prepared.recordings], bool)
    return np.flatnonzero(~is_implicit | (start_us < stop_us - 1))


def find_empty_recordings(prepared: PreparedDataset) -> ndarray:
    """Return the indices of the recordings that were read, and have no events in their span or region."""
    nonempty_or_unreadable = [*prepared.get_recording_indices("train"), *prepared.problems]
    return np.setdiff1d(list_recordings_with_output_rows(prepared), nonempty_or_unreadable)


def is_partial_window(duration_us: int, is_first: bool, window_us: int) -> bool:
    """Return whether a window is the remainder, of under half of `window_us`, at the end of a longer recording."""
    return not is_first and 2 * duration_us < window_us


def group_clips_by_recording(prepared: PreparedDataset) -> list[ndarray]:
    """Return the indices of each recording's clips."""
    recording_indices = prepared.clips.table["recording"]
    clip_counts = np.bincount(recording_indices, minlength=len(prepared.recordings))
    return np.split(np.argsort(recording_indices, kind="stable"), clip_counts.cumsum())


def iterate_recording_windows(
    prepared: PreparedDataset, recording_index: int, clip_indices: ndarray, only_framed: bool
) -> Iterator[tuple[float, float, int | None]]:
    """Return `(start_s, end_s, clip_index)` for each window of a recording. An idle window has no clip index.

    Args:
        prepared: the dataset.
        recording_index: the recording.
        clip_indices: its clips, as `group_clips_by_recording` gives them.
        only_framed: leave out the windows that have no clip, as `max_windows` requires.
    """
    framing = prepared.clips.framing
    _, first_us, end_us = prepared.event_ranges[recording_index].tolist()
    clip_starts_us = prepared.clips.table["start_us"][clip_indices].tolist()
    clip_by_start_us = dict(zip(clip_starts_us, clip_indices.tolist(), strict=True))
    starts_us = list(clip_by_start_us) if only_framed else framing.get_window_starts(first_us, end_us)
    if len(starts_us) > _MAX_WINDOW_COUNT:
        name = prepared.recordings[recording_index].name
        raise EventSSLError(
            f"{name} has over {_MAX_WINDOW_COUNT:,} windows; limit them with ", Parameter("max_windows")
        )
    return (
        (start_us / 1e6, min(start_us + framing.window_us, end_us) / 1e6, clip_by_start_us.get(start_us))
        for start_us in starts_us
    )
