"""Report sections for keypoints and boxes: predictions and labels over the events, with the worst cases."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy import ndarray

from ..data.arrays import sample_fixed_indices
from ..tasks.detection import MIN_REPORTED_SCORE, DetectionTask, select_boxes
from ..tasks.keypoints import KeypointTask
from ..tasks.labelled_split import LabelledSplit
from .images import encode_png
from .overlays import Overlay, build_overlay, draw_overlay
from .page import CaptionedImage, ReportSection, TitledImageRow

_EXAMPLE_COUNT = 6
_MIN_WORST_CASE_GAP_US = 500_000  # between two of one file, because adjacent instants fail alike
_MIN_MATCH_IOU = 0.5
_LEGEND = "Labels are green and predictions magenta, over the events of the window that ends at each instant."


def _select_worst_instants(errors: ndarray, split: LabelledSplit) -> list[int]:
    """Return the positions in `split` of the largest positive `errors` [N], without near duplicates."""
    selected: dict[int, tuple[object, int]] = {}
    for position in np.argsort(-errors, kind="stable")[: np.count_nonzero(errors > 0)].tolist():
        recording = split.dataset.recordings[split.recording_indices[position]]
        time_us = recording.span.stop_us if recording.span else 0
        times_us = [other_us for source, other_us in selected.values() if source == recording.source]
        if all(abs(time_us - other_us) >= _MIN_WORST_CASE_GAP_US for other_us in times_us):
            selected[position] = recording.source, time_us
        if len(selected) == _EXAMPLE_COUNT:
            break
    return list(selected)


def _build_example_section(
    split: LabelledSplit,
    errors: ndarray,
    build_overlays: Callable[[int], tuple[Overlay, Overlay]],
    format_caption: Callable[[int], str],
    text: str,
) -> ReportSection:
    """The two functions take a position in `split`. The first returns the labels and the prediction."""

    def build_image_row(title: str, positions: Sequence[int]) -> TitledImageRow:
        tiles = []
        for position in positions:
            counts = split.clips.load_frames(np.array([position]))[0].numpy()
            name = split.dataset.recordings[split.recording_indices[position]].name
            png = encode_png(draw_overlay(counts, *build_overlays(position)))
            tiles.append(CaptionedImage(png, format_caption(position), name))
        return TitledImageRow(title, tiles, is_large=True)

    rows = [
        build_image_row("at random", sorted(sample_fixed_indices(len(split), _EXAMPLE_COUNT).tolist())),
        build_image_row("the worst cases", _select_worst_instants(errors, split)),
    ]
    return ReportSection("Predictions", f"{_LEGEND} {text}", strips=[row for row in rows if row.tiles])


def build_keypoint_sections(task: KeypointTask, split: LabelledSplit, outputs: ndarray) -> list[ReportSection]:
    points = task.track_points(outputs, split)
    errors_px = np.ma.masked_invalid(task.measure_errors(points, split)).mean(1).filled(0)
    return [
        _build_example_section(
            split,
            errors_px,
            lambda position: (
                build_overlay(task.name, split.targets[position], task.names),
                Overlay(points=points[position]),
            ),
            lambda position: f"{errors_px[position]:.1f} px",
            "Each caption is the mean error in sensor pixels.",
        )
    ]


def count_detection_errors(predicted: ndarray, labelled: ndarray) -> tuple[int, int]:
    """Return the numbers of missed and of false boxes. Rows start with x, y, width, height and the class index."""
    from torchvision.ops import box_convert, box_iou

    labelled = labelled[labelled[:, 4] >= 0]
    corners = (box_convert(torch.from_numpy(boxes[:, :4]).float(), "xywh", "xyxy") for boxes in (predicted, labelled))
    ious = box_iou(*corners).numpy()
    is_match = (ious >= _MIN_MATCH_IOU) & (predicted[:, None, 4] == labelled[:, 4])
    return int((~is_match.any(0)).sum()), int((~is_match.any(1)).sum())


def build_detection_sections(task: DetectionTask, split: LabelledSplit, outputs: ndarray) -> list[ReportSection]:
    boxes = [select_boxes(row, MIN_REPORTED_SCORE) for row in outputs]
    error_counts = np.array(list(map(count_detection_errors, boxes, split.targets)))

    def build_overlays(position: int) -> tuple[Overlay, Overlay]:
        captions = [f"{task.classes[int(class_index)]} {score:.0%}" for class_index, score in boxes[position][:, 4:]]
        labels = build_overlay(task.name, split.targets[position], task.classes)
        return labels, Overlay(boxes=boxes[position][:, :4], captions=captions)

    return [
        _build_example_section(
            split,
            error_counts.sum(1),
            build_overlays,
            lambda position: "{} missed, {} false".format(*error_counts[position]),
            f"They show the boxes that score at least {MIN_REPORTED_SCORE}. A match needs an IoU of {_MIN_MATCH_IOU}.",
        )
    ]
