"""Windows that the end of a recording cuts short. Their empty frames would look like a slow or unusual subject."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray

from ..console import log_info
from ..data.prepared_dataset import PreparedDataset
from ..data.window_counts import WindowUsageByFile

_MIN_WINDOW_FRACTION = 0.9


def is_truncated_window(duration_us: Any, window_us: int) -> Any:
    """`duration_us` is a number or an array. It does not apply to a recording's first window, which is always used."""
    return duration_us < _MIN_WINDOW_FRACTION * window_us


def compute_truncated_clip_mask(dataset: PreparedDataset) -> ndarray:
    table = dataset.clips.table
    _, start_us, stop_us = dataset.event_ranges[table["recording"]].T
    duration_us = np.minimum(table["stop_us"], stop_us) - table["start_us"]
    return is_truncated_window(duration_us, dataset.clips.framing.window_us) & (table["start_us"] > start_us)


def drop_truncated_clips(dataset: PreparedDataset) -> PreparedDataset:
    """Return `dataset` without its truncated windows, unless one is all that its recording has."""
    recording_indices = dataset.clips.table["recording"]
    is_truncated = compute_truncated_clip_mask(dataset)
    has_other_clip = np.isin(recording_indices, recording_indices[~is_truncated])
    is_dropped = is_truncated & has_other_clip
    if not is_dropped.any():
        return dataset
    clips = dataset.clips.drop_clips(is_dropped)
    note = (
        f"Of the {len(dataset.clips):,} windows, {len(clips):,} remain without those that the end of a recording or "
        "span cuts short, which `predict` marks idle."
    )
    log_info(note)
    windows = WindowUsageByFile(dataset.recordings, dataset.event_ranges, clips)
    return replace(dataset, clips=clips, windows=windows, notes=[*dataset.notes, note])
