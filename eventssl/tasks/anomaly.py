"""Anomaly detection: the distance from a clip to its nearest normal clips. No weight is trained."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import normalize

from ..config.recipe import Recipe
from ..data.annotations.anomaly import resolve_normal_classes
from ..data.dataset import Dataset
from ..data.prepared_dataset import PreparedDataset
from ..errors import EventSSLError, Parameter
from ..evaluation.baselines import compute_downsampled_raw_features
from ..evaluation.features import average_outputs_per_recording
from ..models.clip_heads import AnomalyHead, AnomalyHeadSettings, compute_neighbour_distance
from ..models.encoder import Encoder, use_seed
from ..models.model import Model
from .base import Metric
from .clip_level import ScalarOutputTask
from .labelled_split import LabelledSplit

_MAX_EXAMPLES = 2048
_MAX_RANK = 256
_MAX_GRID = 8
_MAX_NEIGHBOURS = 5
_FOLD_COUNT = 5
_FALSE_POSITIVE_RATE = 0.05  # the fraction of held-out normal clips that scores above 1
_MIN_UNIT = 1e-3  # Identical clips are at a distance of 0, and float32 cosines are not much more precise than this.


def _estimate_unit_distance(cosines: Tensor, neighbour_count: int) -> Tensor:
    """Return a high quantile of the examples' distances, given their `cosines` [N, N] in the order of time.

    Neighbouring windows are near-copies, so each example is compared only with those outside its own block.
    """
    folds = torch.arange(len(cosines)) * _FOLD_COUNT // len(cosines)
    distances = compute_neighbour_distance(cosines.masked_fill(folds[:, None] == folds, -1), neighbour_count)
    return distances.quantile(1 - _FALSE_POSITIVE_RATE).clamp_min(_MIN_UNIT)


def _count_neighbours(example_count: int) -> int:
    return min(_MAX_NEIGHBOURS, example_count // 2)


@dataclass(frozen=True)
class AnomalyTask(ScalarOutputTask):
    """A target is 0 for a normal recording, 1 for an anomalous one, and NaN if that is unknown."""

    name = "anomaly"
    metrics = (
        Metric("auroc", "AUROC"),
        Metric("true_positive_rate", "anomalous above 1", ".1%"),
        Metric("false_positive_rate", "normal above 1", ".1%", is_higher_better=False),
    )
    prediction_key = "anomaly_score"
    has_loss = False

    @classmethod
    def adapt_recipe(cls, recipe: Recipe, dataset: Dataset) -> Recipe:
        """The model stores which classes were normal, since the layout of other data may not show that."""
        normal_classes = sorted(resolve_normal_classes(dataset.recordings, recipe.data))
        defaults = {"data.task": cls.name, "data.normal_classes": normal_classes}
        return super().adapt_recipe(recipe, dataset).with_defaults(defaults)

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        return cls()

    @classmethod
    def from_head(cls, head: AnomalyHead) -> Self:
        return cls()

    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        return dataset.targets

    def build_head(self, encoder: Encoder, example_count: int = 2) -> AnomalyHead:
        stage = encoder.stages[0]
        grid = max(1, min(_MAX_GRID, min(encoder.framing.size) // stage.stride)) if stage.stride else 1
        rank = min(_MAX_RANK, example_count, stage.channels * grid**2)
        settings = AnomalyHeadSettings(
            grid=grid, example_count=example_count, rank=rank, neighbour_count=_count_neighbours(example_count)
        )
        return AnomalyHead(encoder, settings).to(encoder.device)

    def fit_head(self, model: Model, split: LabelledSplit) -> bool:
        clips = split.clips.sample_clips_in_order(_MAX_EXAMPLES)
        if len(clips) < 2:
            raise EventSSLError(
                f"anomaly detection needs at least 2 normal clips, got {len(clips)}; add recordings, or pass ",
                Parameter("window_ms"),
            )
        head = self.build_head(model.eval(), len(clips))
        features = torch.from_numpy(
            average_outputs_per_recording(lambda x: head.compute_unit_features(model.maps(x)), clips, model.device)
        )
        with use_seed(0):
            _, _, basis = torch.svd_lowrank(features, head.settings.rank)
        examples = features @ basis
        unit = _estimate_unit_distance(examples @ examples.T, head.settings.neighbour_count)
        head.load_state_dict({"basis": basis, "examples": examples, "unit": unit})
        model.set_head(head)
        return True

    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        from sklearn.metrics import roc_auc_score

        scores = outputs[:, 0]
        is_known = ~np.isnan(split.targets)
        return {
            "tested": int(is_known.sum()),
            "auroc": float(roc_auc_score(split.targets[is_known], scores[is_known])),
            "true_positive_rate": float((scores[split.targets == 1] > 1).mean()),
            "false_positive_rate": float((scores[split.targets == 0] > 1).mean()),
        }

    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        """Apply the same method to raw frames. That needs the training clips."""
        if split.training_split is None:
            return {}
        device = torch.device("cpu")
        clips = split.training_split.clips.sample_clips_in_order(_MAX_EXAMPLES)
        neighbour_count = _count_neighbours(len(clips))
        features = average_outputs_per_recording(compute_downsampled_raw_features, clips, device)
        examples = normalize(torch.from_numpy(features))
        unit = _estimate_unit_distance(examples @ examples.T, neighbour_count)

        def score_frames(frames: Tensor) -> Tensor:
            cosines = normalize(compute_downsampled_raw_features(frames)) @ examples.T
            return compute_neighbour_distance(cosines, neighbour_count) / unit

        return {
            "raw_frames": self.compute_metrics(average_outputs_per_recording(score_frames, split.clips, device), split)
        }

    def score_test_split(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        if not {0, 1} <= set(split.targets.tolist()):
            return {"no_score": "AUROC needs test recordings that are labelled, both as normal and as another class."}
        return super().score_test_split(outputs, split)

    def flatten_target(self, target: ndarray) -> dict[str, Any]:
        return {"is_anomalous": None if np.isnan(target) else bool(target)}

    @staticmethod
    def format_prediction(prediction: dict[str, Any]) -> str:
        score = prediction["anomaly_score"]
        return f"{'anomalous' if score > 1 else 'normal'} {score:.2f}"
