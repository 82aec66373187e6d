"""The input and the output of fitting a model to a task, by a linear probe or by fine-tuning."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from ..augment.views import Views
from ..config.recipe import Recipe
from ..data.clips.store import ClipStore
from ..data.prepared_dataset import PreparedDataset
from ..data.settings import Cue
from ..evaluation.folds import Fold
from ..models.model import Model
from ..results import Scores, TrainingSummary
from ..training.settings import SupervisedSettings
from ..training.state import MetricsRow
from .base import Task
from .label_subset import LabelSubset
from .labelled_split import LabelledSplit


@dataclass(frozen=True)
class SupervisedTaskWithData:
    task: Task[Any]
    dataset: PreparedDataset
    recipe: Recipe
    subset: LabelSubset
    has_label_budget: bool
    test_indices: ndarray  # of recordings; empty if there are too few to score
    unlabelled_clips: ClipStore  # to pseudo-label, each as its own recording; may be empty
    required_cues: list[Cue] = field(default_factory=list)  # `recipe` preserves them

    @cached_property
    def targets(self) -> ndarray:
        """One row for each of the dataset's recordings."""
        return self.task.load_targets(self.dataset)

    @property
    def has_few_labels(self) -> bool:
        return self.subset.has_few_labels(self.dataset)

    @property
    def reduced_lr_settings(self) -> SupervisedSettings:
        """The training settings, with `gentle` applied to the learning rates that the user did not set."""
        settings = self.recipe.supervised
        rates = {name: (settings.gentle or 1) * getattr(settings, name) for name in ("lr", "muon_lr")}
        return settings.model_copy(update=rates | self.recipe.get_explicit_settings("supervised"))

    def select_split(self, recording_indices: ndarray) -> LabelledSplit:
        """Return these recordings with their targets."""
        subset_indices = self.subset.train_and_val_indices
        training_split = LabelledSplit(self.dataset, subset_indices, self.targets[subset_indices])
        return LabelledSplit(self.dataset, recording_indices, self.targets[recording_indices], training_split)

    def predict_test_split(self, model: Model) -> ndarray:
        """Return `task.predict_recordings`. This is the only time that a model sees the test split."""
        if not len(self.test_indices):
            return np.empty(0)
        return self.task.predict_recordings(model, self.dataset.clips.select_recordings(self.test_indices))


class TrainingReportData(NamedTuple):
    """What a report shows of a run of the training loop."""

    summary: TrainingSummary
    history: list[MetricsRow]
    clips: ClipStore
    views: Views


@dataclass(frozen=True)
class FittedModelWithPredictions:
    model: Model
    folds: list[Fold]
    predictions: ndarray  # for the folds' evaluation recordings, as `Task.compute_metrics` takes them
    # features of the subset's recordings, from an encoder that has not seen their labels
    subset_points: ndarray | None = None
    uses_pseudo_labels: bool = False
    uses_unlabelled_clips: bool = False  # for pseudo-labels, or only for the classes' frequencies
    is_calibrated: bool = False
    baselines: dict[str, Scores] = field(default_factory=dict)
    training: TrainingReportData | None = None  # None if the training loop did not run

    @property
    def eval_indices(self) -> ndarray:
        """The recordings that `predictions` are for."""
        return np.concatenate([indices for _, indices in self.folds])
