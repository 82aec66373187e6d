"""`ClassifierFitter`: classification adds pseudo-labels, calibration, OOD detection and a search for label errors."""

from typing import Any

from ..config.recipe import Recipe
from ..console import is_main_process
from ..data.clips.store import ClipStore
from ..data.prepared_dataset import PreparedDataset
from ..evaluation.label_errors import find_label_errors, format_label_errors
from ..models.model import Model
from ..results import Suspect
from ..runs.directory import RunDirectory
from .calibration import attach_ood_detector, calibrate_min_probability
from .fine_tuning import train_all_layers_and_predict
from .fitting import TaskFitter
from .label_subset import LabelSubset
from .linear_probe import evaluate_fine_tuning_baselines, fit_linear_probe
from .problem import FittedModelWithPredictions, SupervisedTaskWithData
from .unlabelled_clips import select_unlabelled_clips


def _list_label_errors(problem: SupervisedTaskWithData, outcome: FittedModelWithPredictions) -> list[Suspect]:
    if outcome.subset_points is None:
        return []
    dataset = problem.dataset
    indices = problem.subset.train_and_val_indices
    errors = find_label_errors(outcome.subset_points, problem.targets[indices], len(dataset.classes))
    recordings = [dataset.recordings[index] for index in indices]
    return format_label_errors(errors, recordings, dataset.event_ranges[indices], dataset.classes)


class ClassifierFitter(TaskFitter):
    def select_unlabelled_clips(
        self, dataset: PreparedDataset, recipe: Recipe, subset: LabelSubset, model: Model
    ) -> ClipStore:
        return select_unlabelled_clips(dataset, recipe, subset, model)

    def fit_head(
        self, model: Model, problem: SupervisedTaskWithData, run: RunDirectory
    ) -> FittedModelWithPredictions | None:
        return fit_linear_probe(model, problem) if is_main_process() else None

    def fit_all_layers(
        self, model: Model, problem: SupervisedTaskWithData, run: RunDirectory, is_pretrained: bool
    ) -> FittedModelWithPredictions | None:
        return train_all_layers_and_predict(model, problem, run, is_pretrained)

    def finish_model(self, problem: SupervisedTaskWithData, outcome: FittedModelWithPredictions) -> dict[str, Any]:
        attach_ood_detector(outcome.model, problem, outcome.uses_pseudo_labels)
        calibrate_min_probability(outcome.model, problem)
        return {
            "spread_over": len(problem.unlabelled_clips) if outcome.uses_pseudo_labels else 0,
            "calibrated": outcome.is_calibrated,
            "suspects": _list_label_errors(problem, outcome),
        }

    def score_encoder_baselines(
        self, frozen_model: Model, problem: SupervisedTaskWithData, step_count: int, is_linear: bool
    ) -> dict[str, Any]:
        """The linear probe scores its own baselines, on its folds."""
        return {} if is_linear else evaluate_fine_tuning_baselines(frozen_model, problem)
