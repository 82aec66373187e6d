"""Regression: one number for each clip."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from ..config.recipe import Recipe
from ..data.prepared_dataset import PreparedDataset
from ..models.clip_heads import RegressionHead, RegressionHeadSettings
from ..models.encoder import Encoder
from ..models.model import Model
from .base import Metric
from .clip_level import ScalarOutputTask, fit_ridge_to_clips, set_head_weights
from .labelled_split import LabelledSplit

_QUADRATIC_ERROR = 0.1  # in standard deviations of the targets; the loss is linear in a larger error


@dataclass(frozen=True)
class RegressionTask(ScalarOutputTask):
    """Targets and outputs [N, 1] are in the labels' unit."""

    settings: RegressionHeadSettings

    name = "regression"
    metrics = (
        Metric("mae", "mean absolute error", ".4g", is_higher_better=False),
        Metric("rmse", "RMS error", ".4g", is_higher_better=False),
        Metric("r2", "R²"),
    )
    prediction_key = "value"

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        values = dataset.targets[train_indices]
        return cls(RegressionHeadSettings(offset=np.median(values), scale=values.std() or 1))

    @classmethod
    def from_head(cls, head: RegressionHead) -> Self:
        return cls(head.settings)

    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        return dataset.targets.astype(np.float32)

    def build_head(self, encoder: Encoder) -> RegressionHead:
        return RegressionHead(encoder, self.settings).to(encoder.device)

    def fit_head(self, model: Model, split: LabelledSplit) -> bool:
        ridge, _ = fit_ridge_to_clips(model, split, (split.targets - self.settings.offset) / self.settings.scale)
        set_head_weights(model, ridge.weight, ridge.bias)
        return True

    def compute_loss(self, model: Model, frames: Tensor, targets: Tensor) -> Tensor:
        scale = self.settings.scale
        values = model.compute_head_output_or_features(frames)
        return smooth_l1_loss(values / scale, targets / scale, beta=_QUADRATIC_ERROR)

    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

        targets = split.targets.astype(np.float64)
        return {
            "mae": float(mean_absolute_error(targets, outputs)),
            "rmse": float(root_mean_squared_error(targets, outputs)),
            "r2": float(r2_score(targets, outputs)) if np.ptp(targets) else None,
        }

    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        return {"median": self.compute_metrics(np.full(split.targets.shape, self.settings.offset), split)}

    def flatten_target(self, target: ndarray) -> dict[str, Any]:
        return {"true_value": target[0]}

    @staticmethod
    def format_prediction(prediction: dict[str, Any]) -> str:
        return f"{prediction['value']:.5g}"
