"""Detection: a box, a class and a score for each object at an instant."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..augment.settings import ViewSettings
from ..augment.targets import LocalizationViews, move_boxes
from ..augment.view import View
from ..augment.views import Views
from ..config.recipe import Recipe
from ..data.coordinates import map_boxes_to_sensor
from ..data.geometry import SensorGeometry
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.localization_baselines import find_event_clusters, iterate_event_images
from ..evaluation.localization_metrics import compute_detection_scores
from ..models.encoder import Encoder
from ..models.localization_heads import DetectionHead
from ..models.model import Model
from ..results.localization import DetectedBox
from .base import Metric
from .heatmap_losses import compute_detection_loss
from .labelled_split import LabelledSplit
from .localization import LocalizationTask, match_names

MIN_REPORTED_SCORE = 0.3  # of a box in a prediction
_MIN_SCORED_SCORE = 0.01  # of a box that mAP counts
_MAX_OVERLAP_IOU = 0.5  # with a better box of the same class


def select_boxes(outputs: ndarray, min_score: float) -> ndarray:
    """Return [boxes, 6] from one clip's outputs: those with at least `min_score`, after non-maximum suppression."""
    from torchvision.ops import batched_nms

    boxes = outputs.reshape(-1, 6).astype(np.float64)
    boxes = boxes[(boxes[:, 5] >= min_score) & (boxes[:, 2:4] > 0).all(1)]
    starts, sizes, classes, scores = torch.from_numpy(boxes).split([2, 2, 1, 1], 1)
    kept = batched_nms(torch.cat([starts, starts + sizes], 1), scores[:, 0], classes[:, 0], _MAX_OVERLAP_IOU)
    return boxes[kept.numpy()]


def _map_rows_to_sensor(boxes: ndarray, geometry: SensorGeometry) -> ndarray:
    """Convert the first four columns of `boxes` to sensor pixels."""
    return np.hstack([map_boxes_to_sensor(boxes[:, :4], geometry), boxes[:, 4:]])


@dataclass(frozen=True)
class DetectionTask(LocalizationTask[dict[str, Any]]):
    classes: list[str]

    name = "detection"
    metrics = Metric("map", "mAP"), Metric("map50", "mAP50")
    frame_pixel_count = 128 * 96
    default_batch_size = 16
    # NDA's rotation and shear would loosen the boxes.
    default_views = ViewSettings(policy="none", zoom=(0.9, 1.1), shift=0.15, aspect=1.1, drop=0.3)

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        return cls(dataset.classes)

    @classmethod
    def from_head(cls, head: DetectionHead) -> Self:
        return cls(head.classes)

    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        """Return [recordings, M, 5] in fractions of the frame. A box of a class that the task lacks becomes padding."""
        class_indices = np.append(match_names(dataset.classes, self.classes, "classes"), -1)
        targets = dataset.frame_targets.copy()
        targets[..., 4] = class_indices[targets[..., 4].astype(np.int64)]
        targets[targets[..., 4] < 0, :4] = 0
        return targets

    def build_head(self, encoder: Encoder) -> DetectionHead:
        return self.build_heatmap_head(DetectionHead, encoder, classes=self.classes)

    def adapt_views(self, views: Views) -> Views:
        return LocalizationViews.from_views(views)

    def augment_batch(self, view: View, targets: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        return view.frames, move_boxes(view, targets)

    def compute_loss(self, model: Model, frames: Tensor, targets: Tensor) -> Tensor:
        return compute_detection_loss(model.compute_head_output_or_features(frames), targets)

    def _score_boxes(self, boxes: Sequence[ndarray], split: LabelledSplit) -> dict[str, Any]:
        predicted = list(map(_map_rows_to_sensor, boxes, split.geometries))
        labelled = list(map(_map_rows_to_sensor, split.targets, split.geometries))
        return dict(compute_detection_scores(predicted, labelled, self.classes))

    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        return self._score_boxes([select_boxes(row, _MIN_SCORED_SCORE) for row in outputs], split)

    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        """Each dense cluster of events is a candidate of every class, ranked by its event count."""
        class_indices = np.arange(len(self.classes))
        boxes = []
        for clusters in map(find_event_clusters, iterate_event_images(split.clips)):
            candidates = np.repeat(clusters, len(class_indices), 0)
            boxes.append(np.insert(candidates, 4, np.tile(class_indices, len(clusters)), 1))
        return {"event_clusters": self._score_boxes(boxes, split)}

    def decode_outputs(self, outputs: ndarray, geometry: SensorGeometry) -> dict[str, Any]:
        """A recording of several windows has the prediction of its last one."""
        if not len(outputs):
            return self.build_empty_prediction() | {"idle": True}
        rows = _map_rows_to_sensor(select_boxes(outputs[-1], MIN_REPORTED_SCORE), geometry).tolist()
        boxes = [
            DetectedBox(x=x, y=y, w=width, h=height, label=self.classes[int(class_index)], score=score)
            for x, y, width, height, class_index, score in rows
        ]
        return {"idle": False, "boxes": boxes}

    def build_empty_prediction(self) -> dict[str, Any]:
        return {"idle": False, "boxes": None}

    def flatten_prediction(self, prediction: dict[str, Any]) -> list[dict[str, Any]]:
        return prediction["boxes"] or [dict.fromkeys(DetectedBox.__annotations__)]

    @staticmethod
    def format_prediction(prediction: Any) -> str:
        counts = Counter(box["label"] for box in prediction["boxes"])
        return ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "no boxes"
