"""The scores and the predictions of keypoints and detection. Coordinates are sensor pixels."""

from typing_extensions import TypedDict


class KeypointScores(TypedDict, total=False):
    mean_error_px: float  # the mean distance of a predicted point from its label
    median_error_px: float  # the median of that distance
    within_10px: float  # the fraction of the labelled points with an error of at most 10
    within_px: dict[str, float]  # the same for limits from 1 to 80
    error_px_by_point: dict[str, float]  # the mean error, by the point's name


class DetectionScores(TypedDict, total=False):
    map: float  # the mean of `ap_by_class`, for detection and multilabel
    map50: float  # detection: the same at an IoU of 0.5 alone
    ap_by_class: dict[str, float]  # the average precision of each labelled class; for boxes, over IoUs of 0.5 to 0.95


class Keypoint(TypedDict):
    name: str  # as in the labels
    x: float  # 3.0 is the centre of column 3
    y: float  # 3.0 is the centre of row 3
    confidence: float  # the heat map's probability around its peak, from this window alone


class DetectedBox(TypedDict):
    x: float  # of its left edge
    y: float  # of its top edge
    w: float  # its width
    h: float  # its height
    label: str  # its class
    score: float  # from 0 to 1; it estimates the box's IoU with an object of that class


class LocalizationPredictionKeys(TypedDict, total=False):
    x: float | None  # of the first keypoint
    y: float | None  # of the first keypoint
    points: list[Keypoint] | None  # every keypoint
    boxes: list[DetectedBox] | None  # best first
