"""The statistics and the preview that `inspect` reports for a dataset."""

from collections import Counter

import numpy as np
from numpy import ndarray

from ..augment.views import Views
from ..data.framing import Framing
from ..data.prepare import build_preview_clips
from ..data.prepared_dataset import PreparedDataset
from ..data.problems import summarize_invalid_labels
from ..data.splits.label_budget import rank_within_class
from ..data.targets import SPATIAL_TASKS
from ..errors import EventSSLError
from ..events.read import get_recording_source_path
from ..results import DatasetInspection
from .label_preview import build_label_preview_section, select_preview_instants
from .page import ReportSection
from .sections import build_augmented_views_section

_PREVIEW_CLIP_COUNT = 8
_PREVIEW_WINDOW_MS = 100  # for files that are too long for one clip


def find_usable_recordings(scanned: PreparedDataset) -> ndarray:
    """Return the indices of the recordings that have events and no problem."""
    return np.setdiff1d(np.flatnonzero(scanned.statistics.rows["events"]), list(scanned.problems))


def summarize_scanned_dataset(scanned: PreparedDataset, framing: Framing) -> DatasetInspection:
    """Return the decisions about a dataset, its problems, and the statistics of its usable files."""
    manifest = scanned.dataset.manifest
    recordings = scanned.recordings
    statistics = _get_event_statistics_per_file(scanned)
    durations_s = statistics["length_us"] / 1e6
    notes = list(scanned.notes)
    if long_file_count := _count_files_over_max_clip_duration(scanned, framing):
        notes.append(
            f"{long_file_count} of the files are too long for one clip and need --window-ms; "
            f"{_PREVIEW_WINDOW_MS} is shown."
        )
    return {
        "data": {
            "name": manifest.name,
            "kind": manifest.kind,
            "sensor": scanned.geometry.format_sensor_description(),
            "notes": notes,
            **scanned.plan.to_summary(),
        },
        "files": len({get_recording_source_path(recording.source) for recording in recordings}),
        "recordings": len(recordings),
        "has_instants": scanned.dataset.has_instants,
        "classes": _count_labels_by_class(scanned),
        "split": dict(Counter(str(recording.split) for recording in recordings)),
        "sensor": scanned.geometry.sensor,
        "window_ms": framing.window_ms,
        "extent": [int(statistics["width"].max()), int(statistics["height"].max())],
        "events": int(statistics["events"].sum()),
        "on_events": int(statistics["on"].sum()),
        "duration_s": _compute_min_median_max(durations_s),
        "events_per_s": _compute_min_median_max(statistics["events"] / np.maximum(durations_s, 1e-6)),
        "passed_over": [
            {"file": file, "reason": reason} for file, status, reason in scanned.plan.files if status == "passed over"
        ],
        "problems": list(
            dict.fromkeys(
                [*manifest.inventory.problems.values(), *scanned.problems.values(), *_list_label_problems(scanned)]
            )
        ),
    }


def _count_labels_by_class(scanned: PreparedDataset) -> dict[str, int]:
    """Return the number of recordings of each class or, for detection, of boxes."""
    if scanned.task in ("multilabel", "detection"):
        return dict(Counter(name for r in scanned.recordings if r.target for name in r.target.names))
    return dict(Counter(recording.label for recording in scanned.recordings if recording.label is not None))


def _list_label_problems(scanned: PreparedDataset) -> list[str]:
    """Return the errors at which a command that uses the labels would stop."""
    annotations = scanned.dataset.annotations
    try:
        outside_errors = scanned.list_targets_outside_sensor()
    except EventSSLError as error:
        outside_errors = [error.message]
    invalid_labels = summarize_invalid_labels([*annotations.invalid_labels, *outside_errors])
    return [error.format_for_cli() for error in (*annotations.label_ambiguities, *invalid_labels)]


def build_preview_sections(scanned: PreparedDataset, framing: Framing, views: Views) -> list[ReportSection]:
    """Return the section of any points or boxes over their events, and that of frames and views."""
    usable_indices = find_usable_recordings(scanned)
    if not scanned.dataset.has_instants:
        return [_build_frames_section(scanned, usable_indices, framing, views)]
    shown_indices = np.array([indices[-1] for indices in select_preview_instants(scanned, usable_indices)])
    sections = [_build_frames_section(scanned, shown_indices, framing, views)]
    has_sensors = all(geometry.sensor for geometry in scanned.clips.report.geometries)
    if scanned.task in SPATIAL_TASKS and has_sensors:
        labelled_indices = usable_indices[scanned.is_labelled[usable_indices]]
        sections.insert(0, build_label_preview_section(scanned, labelled_indices, framing))
    return sections


def _build_frames_section(scanned: PreparedDataset, indices: ndarray, framing: Framing, views: Views) -> ReportSection:
    """Return the frames and views of a few of the recordings at `indices`, taken from each class in turn."""
    if _count_files_over_max_clip_duration(scanned, framing):
        framing = framing.model_copy(update={"window_ms": _PREVIEW_WINDOW_MS})
    usable = [scanned.recordings[index] for index in indices]
    labels = np.unique([recording.label or "" for recording in usable], return_inverse=True)[1]
    shown = [usable[index] for index in np.argsort(rank_within_class(labels), kind="stable")[:_PREVIEW_CLIP_COUNT]]
    clips = build_preview_clips(scanned, shown, framing, max(1, _PREVIEW_CLIP_COUNT // len(shown)))
    return build_augmented_views_section(clips, views, [shown[index].name for index in clips.table["recording"]])


def _get_event_statistics_per_file(scanned: PreparedDataset) -> ndarray:
    """Return one row of statistics for each usable file. The recordings of a file share its row."""
    index_by_source = {scanned.recordings[index].source: index for index in find_usable_recordings(scanned)}
    return scanned.statistics.rows[list(index_by_source.values())]


def _count_files_over_max_clip_duration(scanned: PreparedDataset, framing: Framing) -> int:
    """Return the number of files that `framing` cannot take without a `window_ms`."""
    if framing.window_ms:
        return 0
    return int((_get_event_statistics_per_file(scanned)["length_us"] / 1e6 > framing.max_clip_s).sum())


def _compute_min_median_max(values: ndarray) -> dict[str, float]:
    return dict(zip(("min", "median", "max"), np.quantile(values, [0, 0.5, 1]).tolist(), strict=True))
