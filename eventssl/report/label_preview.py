"""The section of `inspect` that draws labelled points and boxes over their events."""

import numpy as np
from numpy import ndarray

from ..data.arrays import select_evenly_spaced_indices
from ..data.framing import Framing
from ..data.prepare import build_preview_clips
from ..data.prepared_dataset import PreparedDataset
from ..data.recording import group_indices_by_source
from .images import encode_png
from .overlays import build_overlay, draw_overlay
from .page import CaptionedImage, ReportSection, TitledImageRow

_FILE_COUNT = 4
_INSTANTS_PER_FILE = 4
_MAX_FRAME_SIDE_PX = 320


def select_preview_instants(scanned: PreparedDataset, usable_indices: ndarray) -> list[ndarray]:
    """Return the recording indices of a few evenly spaced instants of each of a few files."""
    files = list(group_indices_by_source([scanned.recordings[index] for index in usable_indices]).values())
    shown_files = [usable_indices[files[index]] for index in select_evenly_spaced_indices(len(files), _FILE_COUNT)]
    return [indices[select_evenly_spaced_indices(len(indices), _INSTANTS_PER_FILE)] for indices in shown_files]


def _draw_file_instants(scanned: PreparedDataset, indices: ndarray, framing: Framing) -> TitledImageRow:
    """Draw the instants `indices` of one file, in the shape of its sensor."""
    geometry = scanned.get_recording_geometries(indices)[0]
    canvas_size = np.array(geometry.get_canvas_size(geometry.sensor or framing.size))
    size = np.ceil(canvas_size / np.ceil(canvas_size.max() / _MAX_FRAME_SIDE_PX)).astype(int)
    framing = framing.model_copy(update={"size": tuple(size.tolist()), "steps": 1, "bins_per_step": 1})
    recordings = [scanned.recordings[index] for index in indices]
    frames = build_preview_clips(scanned, recordings, framing, 1).load_frames(np.arange(len(indices))).numpy()
    tiles = []
    for counts, index, recording in zip(frames, indices, recordings, strict=True):
        overlay = build_overlay(scanned.task, scanned.frame_targets[index], scanned.target_names)
        tiles.append(CaptionedImage(encode_png(draw_overlay(counts, overlay)), recording.name.rpartition("@")[2]))
    return TitledImageRow(recordings[0].file_name, tiles, is_large=True)


def build_label_preview_section(scanned: PreparedDataset, usable_indices: ndarray, framing: Framing) -> ReportSection:
    """Draw the points or boxes of a few of the instants at `usable_indices` over the events of their windows."""
    strips = [
        _draw_file_instants(scanned, indices, framing) for indices in select_preview_instants(scanned, usable_indices)
    ]
    text = (
        f"Each label is drawn in green over the events of the {framing.window_ms:g} ms before it. If it misses its "
        "subject, check the labels' axes, their units and the origin of their times."
    )
    return ReportSection("Labels over events", text, strips=strips)
