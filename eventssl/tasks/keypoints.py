"""Keypoints: the position of each of K named points at an instant."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..augment.settings import ViewSettings
from ..augment.targets import LocalizationViews, move_points
from ..augment.view import View
from ..augment.views import Views
from ..config.recipe import Recipe
from ..data.coordinates import map_points_to_sensor
from ..data.geometry import SensorGeometry
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.localization_baselines import compute_event_centroid, iterate_event_images
from ..evaluation.localization_metrics import compute_keypoint_scores
from ..models.encoder import Encoder
from ..models.localization_heads import KeypointHead
from ..models.model import Model
from ..results.localization import Keypoint
from .base import Metric
from .heatmap_losses import compute_keypoint_loss
from .labelled_split import LabelledSplit
from .localization import LocalizationTask, match_names
from .tracking import KeypointTracker, track_instants

_VARIANCE_FACTORS = 0, 0.01, 0.1, 0.3, 3, 10, 30, 100  # tried on validation data; 0 turns the tracker off
_MAX_ERROR_RATIO = 0.97  # by which another factor must lower the validation error


def _map_split_points_to_sensor(points: ndarray, split: LabelledSplit) -> ndarray:
    return np.stack([map_points_to_sensor(*pair) for pair in zip(points, split.geometries, strict=True)])


@dataclass(frozen=True)
class KeypointTask(LocalizationTask[dict[str, Any]]):
    names: list[str]

    name = "keypoints"
    metrics = (
        Metric("mean_error_px", "mean error (px)", ".2f", is_higher_better=False),
        Metric("within_10px", "within 10 px", ".1%"),
    )
    frame_pixel_count = 80 * 64
    default_batch_size = 32
    default_views = ViewSettings(n=1, zoom=(0.75, 1.25), shift=0.15, aspect=1.2, drop=0.5, noise=0.02)

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        return cls(dataset.target_names)

    @classmethod
    def from_head(cls, head: KeypointHead) -> Self:
        return cls(head.settings.names)

    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        """Return [recordings, K, 2] in fractions of the frame, with NaN for a point that is not labelled."""
        if len(dataset.target_names) == len(self.names) == 1:
            return dataset.frame_targets
        indices = match_names(dataset.target_names, self.names, "keypoints")
        targets = np.full((len(dataset.frame_targets), len(self.names), 2), np.nan, np.float32)
        targets[:, indices[indices >= 0]] = dataset.frame_targets[:, indices >= 0]
        return targets

    def build_head(self, encoder: Encoder) -> KeypointHead:
        return self.build_heatmap_head(KeypointHead, encoder, names=self.names)

    def adapt_views(self, views: Views) -> Views:
        return LocalizationViews.from_views(views, self.names)

    def augment_batch(self, view: View, targets: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        return view.frames, move_points(view, targets, self.names)

    def compute_loss(self, model: Model, frames: Tensor, targets: Tensor) -> Tensor:
        return compute_keypoint_loss(model.compute_head_output_or_features(frames), targets)

    def calibrate_head(self, model: Model, split: LabelledSplit) -> None:
        """Weaken or strengthen the tracker, if that clearly lowers the split's error."""
        outputs = self.predict_recordings(model, split.clips)

        def compute_error(factor: float) -> float:
            return self.compute_metrics(outputs * np.tile([1, 1, 1, factor], len(self.names)), split)["mean_error_px"]

        best_error, best_factor = min((compute_error(factor), factor) for factor in _VARIANCE_FACTORS)
        if best_error < _MAX_ERROR_RATIO * compute_error(1):
            model.require_head().get_buffer("variance_scale_s").mul_(best_factor)

    def create_tracker(self) -> KeypointTracker:
        return KeypointTracker()

    def track_points(self, outputs: ndarray, split: LabelledSplit) -> ndarray:
        """Return the split's predicted points [N, K, 2], in fractions of the frame."""
        return track_instants(outputs, split).reshape(len(outputs), -1, 4)[..., :2]

    def measure_errors(self, points: ndarray, split: LabelledSplit) -> ndarray:
        """Return the distance [N, K] in sensor pixels of `points` [N, K, 2] from the labels, or NaN without a label."""
        offsets = _map_split_points_to_sensor(points, split) - _map_split_points_to_sensor(split.targets, split)
        return np.linalg.norm(offsets, axis=2)

    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        return dict(compute_keypoint_scores(self.measure_errors(self.track_points(outputs, split), split), self.names))

    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        centroids = np.array([compute_event_centroid(image) for image in iterate_event_images(split.clips)])
        return {"centroid": dict(compute_keypoint_scores(self.measure_errors(centroids[:, None], split), self.names))}

    def decode_outputs(self, outputs: ndarray, geometry: SensorGeometry) -> dict[str, Any]:
        """A recording of several windows has the prediction of its last one."""
        if not len(outputs):
            return self.build_empty_prediction() | {"idle": True}
        values = outputs[-1].reshape(-1, 4).astype(np.float64)
        rows = zip(
            self.names, map_points_to_sensor(values[:, :2], geometry).tolist(), values[:, 2].tolist(), strict=True
        )
        points = [Keypoint(name=name, x=x, y=y, confidence=confidence) for name, (x, y), confidence in rows]
        return {"idle": False, "x": points[0]["x"], "y": points[0]["y"], "points": points}

    def build_empty_prediction(self) -> dict[str, Any]:
        return {"idle": False, "x": None, "y": None, "points": None}

    def flatten_prediction(self, prediction: dict[str, Any]) -> list[dict[str, Any]]:
        points = prediction["points"] or [dict.fromkeys(Keypoint.__annotations__)]
        return [{"point": point["name"]} | {key: point[key] for key in ("x", "y", "confidence")} for point in points]

    @staticmethod
    def format_prediction(prediction: Any) -> str:
        first, *others = prediction["points"]
        return f"{first['name']} at {first['x']:.1f}, {first['y']:.1f}" + (f" and {len(others)} more" if others else "")
