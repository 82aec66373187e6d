"""The heads for keypoints and for boxes: what the maps of a `HeatmapHead` mean, and how they are decoded."""

import math

import numba
import numpy as np
import torch
from numpy import ndarray
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from .encoder import Encoder
from .heatmap import HeatmapHead, HeatmapSettings, build_cell_centres, get_map_size

_MAX_NAME_COUNT = 2000
_PEAK_RADIUS_CELLS = 2
_DEFAULT_VARIANCE_SCALE_S = 10.0
MAX_BOX_COUNT = 100  # in one prediction, as in COCO's mAP
_INITIAL_SCORE_LOGIT = -4.0
_TYPICAL_EDGE_DISTANCE_CELLS = 4
_MAX_LOG_EDGE_DISTANCE = 6


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _decode_keypoint_maps(maps: ndarray, variance_scale_s: float) -> ndarray:
    """Map float32 [N, 3, h, w] to [N, 4]. In torch, its many small operations took a quarter of a stream's time.

    The point is the mean of the estimates around the most probable cell, and the confidence is their probability.
    The variance, for `KeypointTracker`, grows with the fourth power of all estimates' mean distance from the point.
    That is steeper than a Kalman filter's square, because uncertain windows in a row make the same error.
    """
    _, _, height, width = maps.shape
    values = np.empty((len(maps), 4), np.float32)
    for index in range(len(maps)):
        peak_row, peak_column = divmod(maps[index, 0].argmax(), width)
        weights = np.exp(maps[index, 0] - maps[index, 0, peak_row, peak_column])
        x = y = peak_weight = distance_sum = 0.0
        for row in range(max(0, peak_row - _PEAK_RADIUS_CELLS), min(height, peak_row + _PEAK_RADIUS_CELLS + 1)):
            for column in range(
                max(0, peak_column - _PEAK_RADIUS_CELLS), min(width, peak_column + _PEAK_RADIUS_CELLS + 1)
            ):
                peak_weight += weights[row, column]
                x += weights[row, column] * (column + 0.5 + maps[index, 1, row, column])
                y += weights[row, column] * (row + 0.5 + maps[index, 2, row, column])
        x /= peak_weight
        y /= peak_weight
        for row in range(height):
            for column in range(width):
                x_offset = column + 0.5 + maps[index, 1, row, column] - x
                y_offset = row + 0.5 + maps[index, 2, row, column] - y
                distance_sum += weights[row, column] * math.hypot(x_offset, y_offset)
        total_weight = weights.sum()
        values[index, 0] = min(max(x / width, 0), 1)
        values[index, 1] = min(max(y / height, 0), 1)
        values[index, 2] = min(peak_weight / total_weight, 1)
        values[index, 3] = variance_scale_s * (distance_sum / total_weight) ** 4
    return values


class KeypointHeadSettings(HeatmapSettings):
    names: list[str] = Field(min_length=1, max_length=_MAX_NAME_COUNT)  # of the keypoints


class KeypointHead(HeatmapHead):
    """Three maps for each keypoint: the logit of each cell, and the x and y from its centre to the point, in cells."""

    task_name = "keypoints"
    settings_type = KeypointHeadSettings
    settings: KeypointHeadSettings
    variance_scale_s: Tensor

    def __init__(self, encoder: Encoder, settings: KeypointHeadSettings) -> None:
        super().__init__(encoder, settings, 3 * len(settings.names))
        self.out_features = 4 * len(settings.names)
        self.register_buffer("variance_scale_s", torch.tensor(_DEFAULT_VARIANCE_SCALE_S))

    @staticmethod
    def split_maps(maps: Tensor) -> tuple[Tensor, Tensor]:
        """[B, 3 * K, h, w] -> logits [B, K, cells], and each cell's estimate [B, K, cells, 2] of the point in cells."""
        by_keypoint = maps.flatten(2).unflatten(1, (-1, 3))
        return by_keypoint[:, :, 0], build_cell_centres(maps) + by_keypoint[:, :, 1:].mT

    def reduce_outputs(self, outputs: Tensor) -> Tensor:
        """Return [B, K * 4]: each point's x and y as fractions of the frame, its confidence and its variance."""
        maps = np.ascontiguousarray(outputs.numpy(force=True), np.float32).reshape(-1, 3, *outputs.shape[2:])
        values = _decode_keypoint_maps(maps, self.variance_scale_s.item())
        return torch.from_numpy(values.reshape(len(outputs), -1)).to(outputs.device)


class DetectionHeadSettings(HeatmapSettings):
    classes: list[str] = Field(min_length=1, max_length=_MAX_NAME_COUNT)


class DetectionHead(HeatmapHead):
    """A map of score logits for each class, then four of the log distance to a box's left, top, right and bottom."""

    task_name = "detection"
    settings_type = DetectionHeadSettings
    settings: DetectionHeadSettings
    out_features = 6 * MAX_BOX_COUNT

    def __init__(self, encoder: Encoder, settings: DetectionHeadSettings) -> None:
        super().__init__(encoder, settings, len(settings.classes) + 4)
        nn.init.constant_(self.bias[:-4], _INITIAL_SCORE_LOGIT)

    @staticmethod
    def split_maps(maps: Tensor) -> tuple[Tensor, Tensor]:
        """[B, classes + 4, h, w] -> logits [B, classes, h, w], and each cell's box [B, cells, 4] in cells.

        A box is its left, top, right and bottom. The half cell lets a small box lie beside the cell's centre.
        """
        log_distances = maps[:, -4:].flatten(2).mT.clamp_max(_MAX_LOG_EDGE_DISTANCE)
        distances = _TYPICAL_EDGE_DISTANCE_CELLS * log_distances.exp() - 0.5
        centres = build_cell_centres(maps)
        return maps[:, :-4], torch.cat([centres - distances[..., :2], centres + distances[..., 2:]], 2)

    def reduce_outputs(self, outputs: Tensor) -> Tensor:
        """Return [B, MAX_BOX_COUNT * 6]: the boxes at the highest local maxima of the scores, best first.

        Each is its x, y, width and height as fractions of the frame, its class index and its score. Padding scores 0.
        """
        logits, corners = self.split_maps(outputs)
        peak_scores = (logits.sigmoid() * (logits == max_pool2d(logits, 3, 1, 1))).flatten(1)
        scores, indices = peak_scores.topk(min(MAX_BOX_COUNT, peak_scores.shape[1]))
        cell_count = corners.shape[1]
        corners = corners.take_along_dim(indices[..., None] % cell_count, 1).unflatten(2, (2, 2))
        starts, stops = (corners / get_map_size(outputs)).clamp(0, 1).unbind(2)
        boxes = torch.cat(
            [starts, (stops - starts).clamp_min(0), (indices // cell_count)[..., None], scores[..., None]], 2
        )
        return nn.functional.pad(boxes.flatten(1), (0, self.out_features - 6 * boxes.shape[1]))
