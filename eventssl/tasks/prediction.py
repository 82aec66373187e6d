"""Prediction rows for recordings and their windows, and the CSV table of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from torch import Tensor

from ..data.prepared_dataset import PreparedDataset
from ..evaluation.features import average_outputs_per_recording
from ..evaluation.rows import group_clips_by_recording, iterate_recording_windows, list_recordings_with_output_rows
from ..models.model import Model
from ..results import Prediction, Timed
from .base import OutputTracker, Task

_BOX_COLUMNS = "box_x", "box_y", "box_w", "box_h"


def compute_clip_outputs(
    model: Model, run_batch: Callable[[Tensor], Tensor], dataset: PreparedDataset, is_active: ndarray
) -> ndarray:
    """Return the rows that `Task.decode_outputs` takes, one for each clip. Those of idle clips are zero.

    Args:
        model: provides the device and the number of outputs.
        run_batch: maps counts [B, T, 2, H, W] to the model's rows.
        dataset: the clips.
        is_active: booleans [clips], false for an idle clip.
    """
    outputs = np.zeros((len(dataset.clips), model.output_count), np.float32)
    if is_active.any():
        active_clips = dataset.clips.select_clips(np.flatnonzero(is_active))
        outputs[is_active] = average_outputs_per_recording(run_batch, active_clips, model.device)
    return outputs


def merge_subject_boxes(boxes: ndarray) -> list[int] | None:
    """Return the `[x, y, width, height]` that encloses the non-empty `boxes` [N, 4], or None if there are none."""
    rows = [box for box in boxes.tolist() if box[2]]
    if not rows:
        return None
    left = min(x for x, _, _, _ in rows)
    top = min(y for _, y, _, _ in rows)
    return [left, top, max(x + w for x, _, w, _ in rows) - left, max(y + h for _, y, _, h in rows) - top]


def track_window_outputs(tracker: OutputTracker | None, outputs: ndarray, end_s: float) -> ndarray:
    """Pass a window's `outputs` [1, D] through `tracker`, if there is one. An idle window's [0, D] stay as they are."""
    return tracker.filter_outputs(outputs[0], end_s)[None] if tracker and len(outputs) else outputs


def _sort_recordings_by_time(dataset: PreparedDataset) -> list[int]:
    """Return recording indices by file and then by time. A dataset lists a file's labelled spans before its gaps."""
    sources = dict.fromkeys(recording.source for recording in dataset.recordings)
    source_order = {source: position for position, source in enumerate(sources)}
    starts_us = dataset.event_ranges[:, 1]
    return sorted(
        list_recordings_with_output_rows(dataset),
        key=lambda index: (source_order[dataset.recordings[index].source], starts_us[index]),
    )


def _build_unreadable_prediction(task: Task[Any], file: str, name: str, problem: str) -> Prediction:
    return {"file": file, "name": name, **task.build_empty_prediction(), "box": None, "problem": problem}


def iterate_predictions(
    task: Task[Any],
    dataset: PreparedDataset,
    outputs: ndarray,
    is_active: ndarray,
    has_window_limit: bool,
    empty_outputs: ndarray,
) -> Iterator[Prediction]:
    """Yield a prediction for each recording, with those of its windows, and then one for each unreadable file.

    Args:
        task: decodes the outputs.
        dataset: the recordings and their clips.
        outputs: as `compute_clip_outputs` returns them.
        is_active: booleans [clips], false for an idle clip.
        has_window_limit: whether `max_windows` was given, so that only the windows that were framed are listed.
        empty_outputs: those to decode for a window or recording without events: [1, D], or [0, D] if it is idle.
    """
    clips_by_recording = group_clips_by_recording(dataset)
    boxes = dataset.clips.table["box"]
    geometries = dataset.get_recording_geometries(np.arange(len(dataset.recordings)))
    trackers: dict[object, OutputTracker | None] = defaultdict(task.create_tracker)  # by file
    for index in _sort_recordings_by_time(dataset):
        recording = dataset.recordings[index]
        if index in dataset.problems:
            yield _build_unreadable_prediction(task, str(recording.source), recording.name, dataset.problems[index])
            continue
        clip_indices = clips_by_recording[index]
        geometry = geometries[index]
        active_outputs = outputs[clip_indices[is_active[clip_indices]]] if len(clip_indices) else empty_outputs
        windows: list[Timed] = []
        if dataset.clips.framing.window_ms:
            tracker = trackers[recording.source]
            tracked_outputs = [outputs[:0]]
            for start_s, end_s, clip in iterate_recording_windows(dataset, index, clip_indices, has_window_limit):
                window_outputs = empty_outputs if clip is None else outputs[[clip]][is_active[[clip]]]
                window_outputs = track_window_outputs(tracker, window_outputs, end_s)
                box = None if clip is None else merge_subject_boxes(boxes[[clip]])
                decoded = task.decode_outputs(window_outputs, geometry)
                windows.append({"start_s": start_s, "end_s": end_s, **decoded, "box": box})
                if tracker:
                    tracked_outputs.append(window_outputs)
            if tracker:
                active_outputs = np.concatenate(tracked_outputs)
        prediction: Prediction = {
            "file": str(recording.source),
            "name": recording.name,
            **task.decode_outputs(active_outputs, geometry),
            "box": merge_subject_boxes(boxes[clip_indices]),
        }
        if recording.span:
            prediction["start_s"], prediction["end_s"] = (dataset.event_ranges[index, 1:] / 1e6).tolist()
        if dataset.clips.framing.window_ms:
            prediction["windows"] = windows
        yield prediction
    for file, problem in dataset.dataset.manifest.inventory.problems.items():
        yield _build_unreadable_prediction(task, file, file.removeprefix(f"{dataset.dataset.manifest.root}/"), problem)


def iterate_prediction_csv_rows(task: Task[Any], predictions: list[Prediction]) -> Iterator[list[object]]:
    """Yield a CSV header, and then the task's rows for each window, or for each recording that has no windows.

    The subject's box has columns for a classifier, and for any other model only if it found a subject.
    """
    has_boxes = task.name == "classification" or any(prediction["box"] for prediction in predictions)
    box_columns = _BOX_COLUMNS if has_boxes else ()
    yield ["file", "start_s", "end_s", *task.flatten_prediction(task.build_empty_prediction())[0], *box_columns]
    for prediction in predictions:
        for row in prediction.get("windows") or [prediction]:
            box: Sequence[int | None] = row["box"] or (None,) * len(box_columns)
            for cells in task.flatten_prediction(row):
                yield [prediction["file"], row.get("start_s"), row.get("end_s"), *cells.values(), *box]
