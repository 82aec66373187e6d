"""Multi-label classification: any number of classes for each clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..config.recipe import Recipe
from ..console import format_name_list
from ..data.geometry import SensorGeometry
from ..data.prepared_dataset import PreparedDataset
from ..models.clip_heads import MultilabelHead, MultilabelHeadSettings
from ..models.encoder import Encoder
from ..models.model import Model
from .base import Metric
from .clip_level import ClipLevelTask, fit_ridge_to_clips, set_head_weights
from .labelled_split import LabelledSplit


def _fit_platt_scaling(scores: ndarray, targets: ndarray) -> tuple[float, float]:
    """Return the slope and the intercept, common to all classes, that map ridge `scores` to logits of `targets`."""
    from sklearn.linear_model import LogisticRegression

    # One more sample of each kind, so that there are always both.
    logistic = LogisticRegression(C=100).fit(np.append(scores, [0, 1])[:, None], np.append(targets, [0, 1]))
    slope = logistic.coef_.item()
    return (slope, logistic.intercept_.item()) if slope > 1 else (1, -0.5)  # The scores' order must be kept.


@dataclass(frozen=True)
class MultilabelTask(ClipLevelTask[dict[str, Any]]):
    """Targets [N, classes] are 0 or 1, and outputs are logits. A class is predicted if its probability exceeds 0.5."""

    classes: list[str]

    name = "multilabel"
    metrics = (Metric("map", "mean average precision"), Metric("f1", "micro F1"))

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        return cls(dataset.classes)

    @classmethod
    def from_head(cls, head: MultilabelHead) -> Self:
        return cls(head.classes)

    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        columns = dict(zip(dataset.classes, dataset.targets.T, strict=True))
        absent = np.zeros(len(dataset.recordings), np.float32)
        return np.stack([columns.get(name, absent) for name in self.classes], 1)

    def build_head(self, encoder: Encoder) -> MultilabelHead:
        return MultilabelHead(encoder, MultilabelHeadSettings(classes=self.classes)).to(encoder.device)

    def fit_head(self, model: Model, split: LabelledSplit) -> bool:
        ridge, targets = fit_ridge_to_clips(model, split, split.targets)
        slope, intercept = _fit_platt_scaling(ridge.held_out_predictions, targets)
        set_head_weights(model, slope * ridge.weight, slope * ridge.bias + intercept)
        return True

    def compute_loss(self, model: Model, frames: Tensor, targets: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(model.compute_head_output_or_features(frames), targets)

    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        """A class that the split does not have has no average precision, and is left out of the mean."""
        from sklearn.metrics import average_precision_score, f1_score

        precisions = {
            name: float(average_precision_score(targets, logits))
            for name, targets, logits in zip(self.classes, split.targets.T, outputs.T, strict=True)
            if targets.any()
        }
        return {
            "map": sum(precisions.values()) / max(1, len(precisions)),
            "f1": float(f1_score(split.targets.ravel() > 0, outputs.ravel() > 0, zero_division=0)),
            "ap_by_class": precisions,
        }

    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        frequencies = np.broadcast_to(split.targets.mean(0), split.targets.shape)
        return {"frequency": self.compute_metrics(frequencies - 0.5, split)}

    def score_test_split(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        if not split.targets.any():
            return {"no_score": f"No test recording has one of the model's classes, {format_name_list(self.classes)}."}
        scores = super().score_test_split(outputs, split)
        warnings = []
        if untested := [name for name in self.classes if name not in scores["ap_by_class"]]:
            warnings.append(f"The score says nothing about {format_name_list(untested)}: no test recording has it.")
        if unknown := [name for name in split.dataset.classes if name not in self.classes]:
            warnings.append(f"The model has no class {format_name_list(unknown)}, so those labels are not scored.")
        return scores | {"warnings": warnings}

    def decode_outputs(self, outputs: ndarray, geometry: SensorGeometry) -> dict[str, Any]:
        if not len(outputs):
            return self.build_empty_prediction() | {"idle": True}
        return self._build_prediction(expit(outputs.mean(0)))

    def average_predictions(self, predictions: Sequence[dict[str, Any]]) -> dict[str, Any]:
        return self._build_prediction(np.mean([list(row["probabilities"].values()) for row in predictions], axis=0))

    def _build_prediction(self, probabilities: ndarray) -> dict[str, Any]:
        by_class = dict(zip(self.classes, probabilities.tolist(), strict=True))
        return {"idle": False, "labels": [name for name in by_class if by_class[name] > 0.5], "probabilities": by_class}

    def build_empty_prediction(self) -> dict[str, Any]:
        return {"idle": False, "labels": None, "probabilities": None}

    def flatten_prediction(self, prediction: dict[str, Any]) -> list[dict[str, Any]]:
        probabilities = {f"p({name})": (prediction["probabilities"] or {}).get(name) for name in self.classes}
        return [{"idle": prediction["idle"], "labels": ";".join(prediction["labels"] or ()), **probabilities}]

    def flatten_target(self, target: ndarray) -> dict[str, Any]:
        return {"true_labels": ";".join(np.compress(target, self.classes))}

    @staticmethod
    def format_prediction(prediction: dict[str, Any]) -> str:
        return ", ".join(f"{name} {prediction['probabilities'][name]:.0%}" for name in prediction["labels"]) or "none"
