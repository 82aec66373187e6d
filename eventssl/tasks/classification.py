"""Single-label classification."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..augment.cutmix import apply_cutmix
from ..augment.sampler import AugmentationParameterSampler
from ..augment.view import View
from ..config.cues import preserve_dataset_crops
from ..config.recipe import Recipe
from ..data.clips.store import ClipStore
from ..data.dataset import Dataset
from ..data.geometry import SensorGeometry
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import Cue
from ..evaluation.features import predict_probabilities
from ..evaluation.metrics import compute_accuracies_with_intervals, compute_confusion_matrix
from ..models.encoder import Encoder
from ..models.heads import ClassificationHead
from ..models.model import Model
from ..results import BaselineScores, ClassPrediction
from ..training.settings import SupervisedLossSettings
from .base import Metric, Task
from .clip_outputs import average_clip_outputs
from .cue_adaptation import adapt_model_to_cues, adapt_to_required_cues
from .labelled_split import LabelledSplit


def compute_majority_baseline(labels: ndarray) -> BaselineScores:
    """Return the accuracies of ranking the classes by their frequency in `labels` [N]."""
    return {**compute_accuracies_with_intervals(np.tile(np.bincount(labels).astype(float), (len(labels), 1)), labels)}


@dataclass(frozen=True)
class ClassificationTask(Task[ClassPrediction]):
    """A target is a class index or, in a batch with pseudo-labels, a row of class probabilities."""

    classes: list[str]
    loss_settings: SupervisedLossSettings = field(default_factory=SupervisedLossSettings)
    min_probability: float = 0  # see `ClassificationHeadSettings`

    name = "classification"
    metrics = (Metric("top1", "top-1", ".1%"),)
    idle_rule = "activity"

    @classmethod
    def adapt_recipe(cls, recipe: Recipe, dataset: Dataset) -> Recipe:
        """The recipes are written for classification."""
        return preserve_dataset_crops(recipe, dataset)

    @classmethod
    def adapt_to_training_data(
        cls,
        model: Model,
        reference_model: Model,
        recipe: Recipe,
        dataset: PreparedDataset,
        train_indices: ndarray,
        prepare_dataset: Callable[[Recipe], PreparedDataset],
    ) -> tuple[list[Cue], Recipe, PreparedDataset]:
        cues, recipe, dataset = adapt_to_required_cues(reference_model, recipe, dataset, train_indices, prepare_dataset)
        adapt_model_to_cues(model, cues, recipe, dataset)
        return cues, recipe, dataset

    @classmethod
    def from_dataset(cls, dataset: PreparedDataset, recipe: Recipe, train_indices: ndarray) -> Self:
        return cls(dataset.classes, recipe.supervised.loss)

    @classmethod
    def from_head(cls, head: ClassificationHead) -> Self:
        return cls(head.classes, min_probability=head.settings.min_probability)

    def load_targets(self, dataset: PreparedDataset) -> ndarray:
        return dataset.labels

    def build_head(self, encoder: Encoder) -> ClassificationHead:
        return ClassificationHead.from_encoder(encoder, self.classes)

    def augment_batch(self, view: View, targets: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return the frames after CutMix, and their class probabilities [B, classes]."""
        if targets.ndim == 1:
            # `one_hot` reads the indices to check them, which would synchronise the device.
            targets = (targets[:, None] == torch.arange(len(self.classes), device=targets.device)).float()
        if not self.loss_settings.cutmix:
            return view.frames, targets
        sampler = AugmentationParameterSampler(len(view.frames), generator)
        return apply_cutmix(view.frames, targets, self.loss_settings.cutmix, sampler)

    def compute_loss(self, model: Model, frames: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy of the mean logits or, as in TET, the mean cross-entropy of each step's logits."""
        features = model.per_step(frames)
        if not self.loss_settings.tet:
            features = features.mean(1, keepdim=True)
        logits = model.require_head()(features).mT  # [B, classes, steps]
        return cross_entropy(logits, targets[..., None].expand_as(logits), label_smoothing=self.loss_settings.smoothing)

    def predict_recordings(self, model: Model, clips: ClipStore) -> ndarray:
        """Return class probabilities [recordings, classes]."""
        return predict_probabilities(model, clips)

    def compute_metrics(self, outputs: ndarray, split: LabelledSplit) -> dict[str, Any]:
        confusion = compute_confusion_matrix(outputs, split.targets)
        return {**compute_accuracies_with_intervals(outputs, split.targets), "confusion": confusion}

    def score_fixed_baselines(self, split: LabelledSplit) -> dict[str, dict[str, Any]]:
        return {"majority": {**compute_majority_baseline(split.targets)}}

    def decode_outputs(self, outputs: ndarray, geometry: SensorGeometry) -> ClassPrediction:
        """Average the clips' logits. The prediction is `unknown` if most are out of distribution or uncertain."""
        if not len(outputs):
            return {**self.build_empty_prediction(), "idle": True}
        class_index, probabilities, unknown_fraction = average_clip_outputs(outputs, float(self.min_probability))
        return self._build_prediction(self.classes[class_index], probabilities, unknown_fraction)

    def average_predictions(self, predictions: Sequence[ClassPrediction]) -> ClassPrediction:
        """Average the probabilities. The result is `unknown` if most of the predictions are."""
        means = np.mean([[*(row["probabilities"] or {}).values(), row["unknown"]] for row in predictions], axis=0)
        return self._build_prediction(self.classes[int(means[:-1].argmax())], means[:-1], means[-1])

    def _build_prediction(self, label: str, probabilities: ndarray, unknown_fraction: float) -> ClassPrediction:
        probabilities_by_class = dict(zip(self.classes, probabilities.tolist(), strict=True))
        return {
            "idle": False,
            "unknown": bool(unknown_fraction > 0.5),
            "label": label,
            "probability": probabilities_by_class[label],
            "probabilities": probabilities_by_class,
        }

    def build_empty_prediction(self) -> ClassPrediction:
        return {"idle": False, "unknown": False, "label": None, "probability": None, "probabilities": None}

    def flatten_prediction(self, prediction: ClassPrediction) -> list[dict[str, Any]]:
        probabilities = prediction["probabilities"] or {}
        cells = {
            "idle": prediction["idle"],
            "label": prediction["label"],
            "probability": prediction["probability"],
            **{f"p({name})": probabilities.get(name) for name in self.classes},
            "unknown": prediction["unknown"],
        }
        return [cells]

    @staticmethod
    def format_prediction(prediction: ClassPrediction) -> str:
        text = f"{prediction['label']} {prediction['probability']:.0%}"
        return f"unknown ({text})" if prediction["unknown"] else text
