"""A linear classifier on frozen features: the linear probe or, given unlabelled clips, its self-trained alternative."""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import linear, normalize

from ..models.model import Model
from ..models.whitening import Whitening
from .bias_removal import fold_bias_into_weight
from .calibration import estimate_laplace_smoothed_accuracy, fit_temperature
from .class_prior import PriorShift, compute_prior_offsets, estimate_prior_ratios_from_blocks
from .folds import FOLD_COUNT, Fold, RecordingLabelsAndGroups
from .linear import fit_logistic_regression
from .partial_whitening import fit_partial_whitening, whiten_partially
from .pseudo_labeling import SelfTrainer

_MIN_SINGLE_FOLD_RECORDINGS = 5000  # With this many labels, one fold is enough for validation.


class LinearClassifier(NamedTuple):
    weight: Tensor  # [classes, D]
    bias: Tensor  # [classes]
    held_out_logits: Tensor  # [M, classes] of labelled recordings, each from a fit that did not use its label
    held_out_labels: ndarray  # [M]; empty if there were too few labels for cross-validation
    uses_pseudo_labels: bool = False
    prior_shift: PriorShift | None = None  # Its offsets are in `bias`, and not in `held_out_logits`.

    @property
    def uses_unlabelled_clips(self) -> bool:
        return self.uses_pseudo_labels or self.prior_shift is not None

    def estimate_unlabelled_accuracy(self) -> float:
        """Return the cross-validated accuracy, with the classes as frequent as they are among the unlabelled clips."""
        if self.prior_shift is None:
            return estimate_laplace_smoothed_accuracy(self.held_out_logits, self.held_out_labels)
        logits = self.held_out_logits + self.prior_shift.offsets
        weights = self.prior_shift.ratios[self.held_out_labels]
        return estimate_laplace_smoothed_accuracy(logits, self.held_out_labels, weights)

    def compute_logits(self, features: ndarray) -> Tensor:
        """Map `features` [N, D] to uncalibrated logits [N, classes]."""
        return linear(torch.from_numpy(features), self.weight, self.bias)

    @property
    def temperature(self) -> float:
        """The temperature that calibrates the held-out logits, or 1 if there are none."""
        if not len(self.held_out_labels):
            return 1
        return fit_temperature(
            self.held_out_logits, estimate_laplace_smoothed_accuracy(self.held_out_logits, self.held_out_labels)
        )

    def copy_weights_to_model_head(self, model: Model, temperature: float = 1) -> None:
        """Load the weight and the bias, divided by `temperature`, into `model.head`."""
        model.require_head().load_state_dict({"weight": self.weight / temperature, "bias": self.bias / temperature})

    def fold_in_whitening(self, whitening: Whitening) -> "LinearClassifier":
        """Convert a classifier of the outputs of `whitening` to the equivalent classifier of its inputs."""
        weight = self.weight @ whitening.matrix.T
        return self._replace(weight=weight, bias=self.bias - weight @ whitening.mean)


def fit_linear_classifier(
    features: ndarray,
    label_set: RecordingLabelsAndGroups,
    input_whitening: Whitening | None,
    unlabelled_features: ndarray,
    has_bias: bool = True,
    recording_indices: ndarray | None = None,
) -> LinearClassifier:
    """Fit a classifier, with pseudo-labels unless cross-validation shows that they clearly hurt.

    If the unlabelled clips have other class frequencies than the labels, the classifier is corrected for theirs.

    Args:
        features: [N, D] of the clips in `label_set`.
        input_whitening: the whitening that all the features have passed through, if any.
        unlabelled_features: [M, D]. If M is 0, the result is the plain linear probe.
        has_bias: if False, `input_whitening` and the classifier together have no bias.
        recording_indices: [N] the recording of each clip. By default, each clip is a recording of its own.
    """
    if not has_bias:
        classifier = fit_linear_classifier(
            features, label_set, input_whitening, unlabelled_features, recording_indices=recording_indices
        )
        feature_tensor = torch.from_numpy(np.concatenate([features, unlabelled_features]))
        weight, bias = fold_bias_into_weight(classifier.weight, classifier.bias, feature_tensor, input_whitening)
        return classifier._replace(weight=weight, bias=bias)
    folds = label_set.create_selection_folds(np.arange(len(features)))
    if len(features) >= _MIN_SINGLE_FOLD_RECORDINGS:
        folds = folds[:1]
    probe = _fit_supervised_classifier(features, label_set, folds, input_whitening)
    if not len(unlabelled_features):
        return probe
    all_features = np.concatenate([features, unlabelled_features])
    self_trained = _fit_self_trained_classifier(all_features, label_set, folds, input_whitening)
    classifier = probe if _is_significantly_worse(self_trained, probe) else self_trained
    # A block is the part of a recording that one fold holds out.
    block_keys = FOLD_COUNT * (np.arange(len(features)) if recording_indices is None else recording_indices)
    for fold_index, (_, eval_indices) in enumerate(folds):
        block_keys[eval_indices] += fold_index
    return _correct_prior_shift(classifier, all_features, label_set, input_whitening, block_keys)


def _correct_prior_shift(
    classifier: LinearClassifier,
    features: ndarray,
    label_set: RecordingLabelsAndGroups,
    input_whitening: Whitening | None,
    block_keys: ndarray,
) -> LinearClassifier:
    """The first rows of `features` are the recordings in `label_set`, and the other rows are unlabelled clips."""
    points = normalize(torch.from_numpy(whiten_partially(features, input_whitening))).numpy()
    labelled_points, unlabelled_points = np.split(points, [len(label_set.labels)])
    ratios = estimate_prior_ratios_from_blocks(
        labelled_points - unlabelled_points.mean(0), label_set.labels, label_set.class_count, block_keys
    )
    if ratios is None:
        return classifier
    mean_logits = classifier.compute_logits(features[len(labelled_points) :]).mean(0)
    offsets = compute_prior_offsets(ratios, classifier.held_out_logits, classifier.held_out_labels, mean_logits)
    return classifier._replace(bias=classifier.bias + offsets, prior_shift=PriorShift(ratios, offsets))


def _fit_supervised_classifier(
    features: ndarray, label_set: RecordingLabelsAndGroups, folds: list[Fold], input_whitening: Whitening | None
) -> LinearClassifier:
    """Fit logistic regression. Whitened features are first converted to partially whitened ones."""
    inputs = torch.from_numpy(features)
    held_out_labels = label_set.get_eval_labels(folds)
    if input_whitening is None:
        return LinearClassifier(*fit_logistic_regression(inputs, label_set, folds), held_out_labels)
    whitening = fit_partial_whitening(features, input_whitening)
    classifier = LinearClassifier(*fit_logistic_regression(whitening(inputs), label_set, folds), held_out_labels)
    return classifier.fold_in_whitening(whitening)


def _fit_self_trained_classifier(
    features: ndarray, label_set: RecordingLabelsAndGroups, folds: list[Fold], input_whitening: Whitening | None
) -> LinearClassifier:
    """The first rows of `features` are the recordings in `label_set`, and the other rows are unlabelled clips."""
    whitening = fit_partial_whitening(features, input_whitening)
    inputs = whitening(torch.from_numpy(features))
    labels = torch.from_numpy(label_set.labels)
    trainer = SelfTrainer(inputs)

    def fit_self_trained_on_label_subset(indices: ndarray) -> tuple[Tensor, Tensor]:
        return trainer.fit_classifier(torch.from_numpy(indices), labels[indices], label_set.class_count)

    fold_logits = [
        linear(inputs[eval_indices], *fit_self_trained_on_label_subset(train_indices))
        for train_indices, eval_indices in folds
    ]
    held_out_logits = torch.cat([torch.empty(0, label_set.class_count), *fold_logits])
    weight, bias = fit_self_trained_on_label_subset(np.arange(len(labels)))
    held_out_labels = label_set.get_eval_labels(folds)
    classifier = LinearClassifier(weight, bias, held_out_logits, held_out_labels, uses_pseudo_labels=True)
    return classifier.fold_in_whitening(whitening)


def _is_significantly_worse(candidate: LinearClassifier, reference: LinearClassifier) -> bool:
    """Apply a paired sign test to the held-out predictions, at one standard deviation plus one recording."""
    candidate_correct = candidate.held_out_logits.argmax(1).numpy() == candidate.held_out_labels
    reference_correct = reference.held_out_logits.argmax(1).numpy() == reference.held_out_labels
    disagreement_count = (candidate_correct != reference_correct).sum()
    return reference_correct.sum() - candidate_correct.sum() > 1 + np.sqrt(disagreement_count)
