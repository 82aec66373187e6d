"""The errors of keypoints, and COCO's mean average precision of boxes. Coordinates are sensor pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from ..results.localization import DetectionScores, KeypointScores

_DISTANCE_THRESHOLDS_PX = 1, 2, 5, 10, 20, 40, 80


def compute_keypoint_scores(errors_px: ndarray, names: Sequence[str]) -> KeypointScores:
    """Summarise the distances `errors_px` [N, K], which are NaN for a point that is not labelled."""
    errors_by_name = {name: errors[~np.isnan(errors)] for name, errors in zip(names, errors_px.T, strict=True)}
    all_errors = np.concatenate(list(errors_by_name.values()))
    fractions = {str(limit): float((all_errors <= limit).mean()) for limit in _DISTANCE_THRESHOLDS_PX}
    return {
        "mean_error_px": float(all_errors.mean()),
        "median_error_px": float(np.median(all_errors)),
        "within_10px": fractions["10"],
        "within_px": fractions,
        "error_px_by_point": {name: float(errors.mean()) for name, errors in errors_by_name.items() if len(errors)},
    }


def _build_coco_dataset(boxes_by_instant: Sequence[ndarray], class_count: int) -> Any:
    from faster_coco_eval import COCO

    rows = [(index, box) for index, boxes in enumerate(boxes_by_instant) for box in boxes.tolist() if box[4] >= 0]
    annotations = [
        {"id": box_id, "image_id": index, "category_id": int(box[4]), "bbox": box[:4], "area": box[2] * box[3]}
        | {"iscrowd": 0, "score": box[5] if len(box) > 5 else 1.0}
        for box_id, (index, box) in enumerate(rows, 1)
    ]
    images = [{"id": index} for index in range(len(boxes_by_instant))]
    return COCO({"images": images, "annotations": annotations, "categories": [{"id": i} for i in range(class_count)]})


def compute_detection_scores(
    predicted: Sequence[ndarray], labelled: Sequence[ndarray], classes: Sequence[str]
) -> DetectionScores:
    """Return COCO's mAP over the classes that have a labelled box, or 0 if none has one.

    Args:
        predicted: [boxes, 6] for each instant: x, y, width, height, class index and score.
        labelled: [boxes, 5] for each instant. A row with the class index -1 is padding.
    """
    from faster_coco_eval import COCOeval_faster

    datasets = (_build_coco_dataset(boxes, len(classes)) for boxes in (labelled, predicted))
    evaluation = COCOeval_faster(*datasets, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    precisions = evaluation.eval["precision"][..., 0, -1].mean(1)  # [IoU thresholds, classes]; -1 without labels
    is_labelled = precisions[0] >= 0
    class_count = max(1, is_labelled.sum())
    return {
        "map": float(precisions.mean(0)[is_labelled].sum() / class_count),
        "map50": float(precisions[0, is_labelled].sum() / class_count),
        "ap_by_class": {name: ap for name, ap in zip(classes, precisions.mean(0).tolist(), strict=True) if ap >= 0},
    }
