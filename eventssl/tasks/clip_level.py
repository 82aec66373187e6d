"""What the tasks with one target for a whole clip share, apart from classification, which tests its labels for cues."""

from abc import ABC
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy import ndarray

from ..config.cues import preserve_cues
from ..config.recipe import Recipe
from ..console import console, log_info
from ..data.dataset import Dataset
from ..data.geometry import SensorGeometry
from ..data.instants import adapt_framing_to_labels
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import CUES, Cue
from ..evaluation.features import extract_features
from ..evaluation.protocol import build_recording_labels_and_groups
from ..evaluation.ridge import RidgeFit, fit_cross_validated_ridge
from ..models.model import Model
from .base import PredictionT, Task
from .cue_adaptation import adapt_model_to_cues, adapt_recipe_and_dataset_to_cues
from .labelled_split import LabelledSplit
from .probe_samples import select_probe_samples
from .truncated_windows import drop_truncated_clips

_MAX_UNIFORM_DURATION_RATIO = 1.1  # of the 95th percentile of the clips' durations to the 5th
_WINDOW_MARGIN = 1.1  # so that a new recording that is slightly longer than any so far is still one window
_VIEW_SETTINGS_BY_INVARIANCE = {
    "position": ("shift",),
    "size": ("zoom", "aspect"),
    "speed": ("speed", "drop", "noise", "contrast"),
    "polarity": ("polarity",),
    "time": ("reverse",),
}


def _list_preserved_cues(recipe: Recipe) -> list[Cue]:
    return [cue for cue in CUES if cue not in (recipe.data.invariant_to or ())]


def _use_common_time_scale(
    recipe: Recipe, dataset: PreparedDataset, prepare_dataset: Callable[[Recipe], PreparedDataset]
) -> tuple[Recipe, PreparedDataset]:
    """If whole clips differ in duration, make each the start of one window that holds the longest.

    Otherwise each would be divided into frames by its own duration, which hides its speed.
    """
    durations_ms = (dataset.clips.table["stop_us"] - dataset.clips.table["start_us"]) / 1000
    short_ms, long_ms = np.percentile(durations_ms, [5, 95])
    if (
        recipe.framing.window_ms
        or "framing.window_ms" in recipe.explicit
        or long_ms <= _MAX_UNIFORM_DURATION_RATIO * short_ms
    ):
        return recipe, dataset
    window_ms = float(f"{_WINDOW_MARGIN * durations_ms.max():.3g}")
    adapted = recipe.with_defaults({"framing.window_ms": window_ms})
    with console.capture():  # Its notes have been shown already.
        windowed = prepare_dataset(adapted)
    note = f"The clips differ in duration, so each is padded to {window_ms:g} ms, which preserves its speed."
    if windowed.recordings != dataset.recordings:  # Windows allow a split in time, which changes the recordings.
        adapted = recipe
        windowed = dataset
        note = "The clips differ in duration, which hides their speed. If the targets depend on it, pass --window-ms."
    log_info(note)
    windowed.notes.append(note)
    return adapted, windowed


class ClipLevelTask(Task[PredictionT], ABC):
    """Its frames and views preserve position, size and speed, except for those that `data.invariant_to` names."""

    idle_rule = "incomplete"

    @classmethod
    def adapt_recipe(cls, recipe: Recipe, dataset: Dataset) -> Recipe:
        """NDA and temporal crops can rotate or remove what a target describes, so the views have neither."""
        invariances = recipe.data.invariant_to or ()  # Those of a known dataset hold only for its classes.
        kept_views = {
            f"supervised.views.{name}": getattr(recipe.supervised.views, name)
            for invariance in invariances
            for name in _VIEW_SETTINGS_BY_INVARIANCE.get(invariance, ())
        }
        recipe = super().adapt_recipe(recipe, dataset).with_defaults(kept_views)
        recipe = preserve_cues(recipe, "supervised", _list_preserved_cues(recipe))
        return recipe.model_copy(update={"framing": adapt_framing_to_labels(recipe.framing, dataset)})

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
        cues = _list_preserved_cues(recipe)
        recipe, dataset = adapt_recipe_and_dataset_to_cues(recipe, cues, dataset, train_indices, prepare_dataset)
        if "speed" in cues:
            recipe, dataset = _use_common_time_scale(recipe, dataset, prepare_dataset)
        dataset = drop_truncated_clips(dataset)
        adapt_model_to_cues(model, cues, recipe, dataset)
        return cues, recipe, dataset


class ScalarOutputTask(ClipLevelTask[dict[str, Any]], ABC):
    """Its prediction is one number, which for several clips is their mean."""

    prediction_key: ClassVar[str]

    def decode_outputs(self, outputs: ndarray, geometry: SensorGeometry) -> dict[str, Any]:
        return {"idle": not len(outputs), self.prediction_key: float(outputs.mean()) if len(outputs) else None}

    def build_empty_prediction(self) -> dict[str, Any]:
        return {"idle": False, self.prediction_key: None}

    def average_predictions(self, predictions: Sequence[dict[str, Any]]) -> dict[str, Any]:
        return {"idle": False, self.prediction_key: float(np.mean([row[self.prediction_key] for row in predictions]))}

    def flatten_prediction(self, prediction: dict[str, Any]) -> list[dict[str, Any]]:
        return [{key: prediction[key] for key in ("idle", self.prediction_key)}]


def fit_ridge_to_clips(model: Model, split: LabelledSplit, targets: ndarray) -> tuple[RidgeFit, ndarray]:
    """Fit `targets` [recordings, outputs] to the features of the split's clips. Also return those clips' targets."""
    dataset = split.dataset
    samples = select_probe_samples(dataset.clips, build_recording_labels_and_groups(dataset), split.recording_indices)
    sample_targets = targets[split.recording_indices.searchsorted(samples.recording_indices)]
    features = extract_features(model, samples.clips)
    return fit_cross_validated_ridge(features, sample_targets, samples.label_set.groups), sample_targets


def set_head_weights(model: Model, weight: ndarray, bias: ndarray) -> None:
    model.require_head().load_state_dict({"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)})
