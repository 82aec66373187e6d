"""The linear probe: a classification head on frozen features, and the same head on each baseline's features."""

import numpy as np
import torch
from numpy import ndarray

from ..data.clips.store import ClipStore
from ..evaluation.baseline_scores import extract_baseline_features
from ..evaluation.baselines import compute_downsampled_raw_features
from ..evaluation.features import extract_features
from ..evaluation.folds import Fold
from ..evaluation.linear import compute_linear_selection_score
from ..evaluation.linear_classifier import LinearClassifier, fit_linear_classifier
from ..evaluation.metrics import compute_accuracies_with_intervals
from ..evaluation.partial_whitening import whiten_partially
from ..evaluation.protocol import build_recording_labels_and_groups, create_evaluation_folds
from ..models.model import Model
from ..models.whitening import Whitening
from ..results import Scores
from .probe_samples import select_probe_samples
from .problem import FittedModelWithPredictions, SupervisedTaskWithData


class _ProbeData:
    """The rows to extract features of: the probe's samples, the recordings to score, and the unlabelled clips.

    A recording to score has the mean features of all its clips. If its only clip is a sample, the two share a row.
    Every index here is a recording index of `clips`.
    """

    def __init__(self, problem: SupervisedTaskWithData, dataset_folds: list[Fold]) -> None:
        dataset = problem.dataset
        subset_recordings = problem.subset.train_and_val_indices
        train_recordings = np.unique(np.concatenate([subset_recordings, *(indices for indices, _ in dataset_folds)]))
        eval_recordings = np.concatenate([indices for _, indices in dataset_folds])
        self.samples = select_probe_samples(dataset.clips, build_recording_labels_and_groups(dataset), train_recordings)
        has_one_clip = np.bincount(dataset.clips.table["recording"])[eval_recordings] == 1
        averaged_recordings = eval_recordings[~(has_one_clip & np.isin(eval_recordings, train_recordings))]
        self.clips = ClipStore.from_stores(
            [self.samples.clips, dataset.clips.select_recordings(averaged_recordings), problem.unlabelled_clips]
        )
        sample_count = len(self.samples.clips)
        self._first_unlabelled_index = sample_count + len(averaged_recordings)
        eval_rows = self.samples.recording_indices.searchsorted(np.arange(len(dataset.recordings)))
        eval_rows[averaged_recordings] = np.arange(sample_count, self._first_unlabelled_index)
        self.subset_indices = self.samples.find_rows(subset_recordings)
        self.folds = [(self.samples.find_rows(train), eval_rows[scored]) for train, scored in dataset_folds]
        self.eval_indices = eval_rows[eval_recordings]
        self.eval_labels = dataset.labels[eval_recordings]

    def fit_classifier(
        self, features: ndarray, whitening: Whitening | None, train_indices: ndarray, has_bias: bool
    ) -> LinearClassifier:
        """Fit to these rows of `features`, and to the rows of the unlabelled clips."""
        unlabelled_features = features[self._first_unlabelled_index :]
        train_labels = self.samples.label_set.select_recordings(train_indices)
        recording_indices = self.samples.recording_indices[train_indices]
        return fit_linear_classifier(
            features[train_indices], train_labels, whitening, unlabelled_features, has_bias, recording_indices
        )

    def predict_out_of_fold(self, features: ndarray, whitening: Whitening | None, has_bias: bool = True) -> ndarray:
        """Return class probabilities for `eval_indices`, each from a classifier that was fitted to its own fold."""
        logits = [
            self.fit_classifier(features, whitening, train_indices, has_bias).compute_logits(features[eval_indices])
            for train_indices, eval_indices in self.folds
        ]
        return torch.cat(logits).softmax(1).numpy()


def _evaluate_baselines(model: Model, problem: SupervisedTaskWithData, probe_data: _ProbeData) -> dict[str, Scores]:
    dataset = problem.dataset
    train_split_clips = dataset.clips.select_recordings(dataset.get_recording_indices("train"))
    baselines = extract_baseline_features(
        model,
        ClipStore.from_stores([train_split_clips, problem.unlabelled_clips]),
        probe_data.clips,
        probe_data.samples.label_set,
        probe_data.subset_indices,
        compute_linear_selection_score,
        problem.recipe.seed,
        compute_downsampled_raw_features,
    )
    labels = probe_data.eval_labels
    scores: dict[str, Scores] = {}
    for name, baseline in baselines.items():
        probabilities = probe_data.predict_out_of_fold(baseline.features, baseline.whitening)
        scores[name] = {**compute_accuracies_with_intervals(probabilities, labels), "readout": baseline.name}
    return scores


def evaluate_fine_tuning_baselines(frozen_model: Model, problem: SupervisedTaskWithData) -> dict[str, Scores]:
    """Return the test scores of a linear probe on `frozen_model`, and on each baseline, with the same labels."""
    probe_data = _ProbeData(problem, [(problem.subset.train_and_val_indices, problem.test_indices)])
    features = extract_features(frozen_model, probe_data.clips)
    has_bias = not frozen_model.settings.is_for_speck_chip
    probabilities = probe_data.predict_out_of_fold(features, frozen_model.whitening, has_bias)
    scores = compute_accuracies_with_intervals(probabilities, probe_data.eval_labels)
    return {"linear_probe": {**scores}, **_evaluate_baselines(frozen_model, problem, probe_data)}


def fit_linear_probe(model: Model, problem: SupervisedTaskWithData) -> FittedModelWithPredictions:
    """Give `model` a calibrated head, leaving its encoder unchanged, and predict the evaluation recordings."""
    has_test_split = len(problem.test_indices) > 0
    if has_test_split and not problem.has_label_budget:
        folds = create_evaluation_folds(problem.dataset, model)
    else:
        folds = [(problem.subset.train_and_val_indices, problem.test_indices)]
    probe_data = _ProbeData(problem, folds)
    features = extract_features(model, probe_data.clips)
    has_bias = not model.settings.is_for_speck_chip
    classifier = probe_data.fit_classifier(features, model.whitening, probe_data.subset_indices, has_bias)
    model.set_head(problem.task.build_head(model))
    classifier.copy_weights_to_model_head(model)
    model.require_classification_head().set_temperature(classifier.temperature)

    if len(folds) > 1:
        probabilities = probe_data.predict_out_of_fold(features, model.whitening, has_bias)
    else:
        probabilities = classifier.compute_logits(features[probe_data.eval_indices]).softmax(1).numpy()
    baselines = _evaluate_baselines(model, problem, probe_data) if has_test_split else {}
    subset_features = probe_data.samples.average_per_recording(features, problem.subset.train_and_val_indices)
    return FittedModelWithPredictions(
        model=model,
        folds=folds,
        predictions=probabilities,
        subset_points=whiten_partially(subset_features, model.whitening),
        uses_pseudo_labels=classifier.uses_pseudo_labels,
        uses_unlabelled_clips=classifier.uses_unlabelled_clips,
        is_calibrated=len(classifier.held_out_labels) > 0,
        baselines=baselines,
    )
