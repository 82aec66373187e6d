"""The rows that `embed` writes: the features of each recording, or of each window."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..data.prepared_dataset import PreparedDataset
from ..models.model import Model
from .features import extract_features
from .rows import (
    find_empty_recordings,
    group_clips_by_recording,
    iterate_recording_windows,
    list_recordings_with_output_rows,
)


class EmbeddingTable(NamedTuple):
    """The arrays of the `.npz` file. Each has one entry for each row."""

    features: ndarray  # [rows, dim]; NaN for a recording that could not be read
    files: list[str]
    labels: list[str]  # "" where there is none
    start_s: ndarray
    end_s: ndarray
    idle: ndarray


def embed_recordings(model: Model, prepared: PreparedDataset) -> EmbeddingTable:
    """Return one row for each recording, with the mean features of its clips."""
    indices = list_recordings_with_output_rows(prepared)
    is_readable = ~np.isin(indices, list(prepared.problems))
    clips = prepared.clips.with_empty_clips(find_empty_recordings(prepared))
    features = np.full((len(indices), model.dim), np.nan, np.float32)
    features[is_readable] = extract_features(model, clips.select_recordings(indices[is_readable]))
    active_indices = prepared.clips.table["recording"][~prepared.compute_idle_clip_mask(model.provenance.activity)]
    start_s, end_s = prepared.event_ranges[indices, 1:].T / 1e6
    return EmbeddingTable(
        features=features,
        files=[prepared.recordings[index].name for index in indices],
        labels=[prepared.recordings[index].label or "" for index in indices],
        start_s=start_s,
        end_s=end_s,
        idle=is_readable & ~np.isin(indices, active_indices),
    )


def embed_windows(model: Model, prepared: PreparedDataset, only_framed: bool) -> EmbeddingTable:
    """Return one row for each window, and one for each recording that could not be read.

    A window that has no clip gets the features of an empty clip or, with `only_framed`, no row.
    """
    clips = prepared.clips.select_clips(np.arange(len(prepared.clips)))
    # `features` and `is_idle` have one entry for each clip, and then these two.
    empty_index = len(clips)
    unreadable_index = len(clips) + 1
    features = extract_features(model, clips.with_empty_clips(np.array([empty_index])))
    features = np.vstack([features, np.full(model.dim, np.nan, np.float32)])
    is_idle = np.append(prepared.compute_idle_clip_mask(model.provenance.activity), [True, False])

    clips_by_recording = group_clips_by_recording(prepared)
    recordings = []
    times_s = []
    feature_indices = []
    for index in list_recordings_with_output_rows(prepared):
        windows = (
            [(0.0, 0.0, unreadable_index)]
            if index in prepared.problems
            else iterate_recording_windows(prepared, index, clips_by_recording[index], only_framed)
        )
        for start_s, end_s, clip_index in windows:
            recordings.append(prepared.recordings[index])
            times_s.append((start_s, end_s))
            feature_indices.append(empty_index if clip_index is None else clip_index)
    starts_s, ends_s = np.array(times_s).reshape(-1, 2).T
    return EmbeddingTable(
        features=features[feature_indices],
        files=[recording.file_name for recording in recordings],
        labels=[recording.label or "" for recording in recordings],
        start_s=starts_s,
        end_s=ends_s,
        idle=is_idle[feature_indices],
    )
