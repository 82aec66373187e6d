"""Prior shift: estimate how frequent each class is among the unlabelled clips, and correct a classifier's logits.

People label about equal numbers of each class, however rare it is. The mean of the unlabelled features is the mixture
of the class means, so its distance from the labelled mean measures how far the labels are from the true frequencies.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from scipy.stats import chi2
from torch import Tensor

_SIGNIFICANCE_LEVEL = 0.05  # the probability of finding a shift where the labels have the true frequencies
_RIDGE_PENALTY = 0.05  # relative to the squared margin, for classes whose scores are almost equal
_MATCHING_STEPS = 200
_MATCHING_SHARPNESS = 20  # Logits are scaled to this standard deviation, so that a softmax is close to an argmax.


class PriorShift(NamedTuple):
    ratios: ndarray  # [classes]: see `estimate_prior_ratios`
    offsets: Tensor  # [classes]: see `compute_prior_offsets`


class _ScoreModel(NamedTuple):
    """Held-out scores as `margin * one_hot(label)` plus Gaussian noise and a constant."""

    margin: float
    class_means: ndarray  # [classes, classes]: a row of mean scores for each label
    covariance: ndarray  # [classes, classes] of the noise

    @property
    def variance(self) -> float:
        """The noise's mean variance in the `classes - 1` directions that affect a softmax."""
        return max(float(self.covariance.trace()) / (len(self.covariance) - 1), 1e-12)


def _fit_score_model(scores: ndarray, labels: ndarray) -> _ScoreModel:
    """Fit to `scores` [N, classes] and `labels` [N]. Every class has a label, and N exceeds the class count."""
    scores = scores - scores.mean(1, keepdims=True)
    targets = np.eye(scores.shape[1])[labels]
    centred_targets = targets - targets.mean(0)
    class_means = targets.T @ scores / targets.sum(0)[:, None]
    residuals = scores - class_means[labels]
    margin = (scores * centred_targets).sum() / np.square(centred_targets).sum()
    return _ScoreModel(float(margin), class_means, residuals.T @ residuals / (len(labels) - scores.shape[1]))


def _compute_leave_one_out_scores(points: ndarray, labels: ndarray) -> ndarray:
    """Return the products [N, classes] of `points` [N, D] with each class's mean over the other points."""
    targets = np.eye(labels.max() + 1)[labels]
    products = points @ (points.T @ targets) - targets * np.square(points).sum(1, keepdims=True)
    scores = products / (targets.sum(0) - targets).clip(1)
    return scores - scores.mean(1, keepdims=True)


def _solve_frequency_shift(model: _ScoreModel, mean_scores: ndarray, label_counts: ndarray) -> ndarray:
    """Return the change [classes] of the labels' fractions at which the mixture of `model.class_means` is 0.

    The class means are noisy, so they are shrunk towards those of equally distant classes.
    """
    class_count = len(label_counts)
    isotropic_means = model.margin * (np.eye(class_count) - 1 / class_count)
    deviations = model.class_means - model.class_means.mean(0) - isotropic_means
    noise = model.variance * (class_count - 1) * (1 / label_counts).sum()
    means = isotropic_means + deviations * (1 - noise / max(np.square(deviations).sum(), noise))
    gram = means @ means.T + _RIDGE_PENALTY * model.margin**2 * np.eye(class_count)
    return -(1 + _RIDGE_PENALTY) * np.linalg.solve(gram, means @ mean_scores)


def estimate_prior_ratios(points: ndarray, labels: ndarray, class_count: int) -> ndarray | None:
    """Return each class's frequency among the unlabelled clips, divided by its frequency among the labels.

    Args:
        points: [N, D] features of independent labelled samples, minus the mean of the unlabelled features.
        labels: [N] class indices.
        class_count: the length of the result. A class with fewer than two labels has the ratio 1.

    Returns:
        The ratios [classes], or None if the shift is not statistically significant.
    """
    classes, compact_labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if (counts > 1).sum() < 2:
        return None
    scores = _compute_leave_one_out_scores(points.astype(np.float64), compact_labels)
    model = _fit_score_model(scores, compact_labels)
    mean_scores = scores.mean(0)  # Its expectation is 0 if the labels have the true frequencies.
    statistic = len(labels) * np.square(mean_scores).sum() / (model.variance * (len(classes) - 1))
    # Satterthwaite's approximation, since similar classes have correlated scores.
    degrees_of_freedom = max(1, model.covariance.trace() ** 2 / max(np.square(model.covariance).sum(), 1e-300))
    if model.margin <= 0 or chi2.sf(statistic * degrees_of_freedom, degrees_of_freedom) > _SIGNIFICANCE_LEVEL:
        return None
    label_fractions = counts / len(labels)
    shift = _solve_frequency_shift(model, mean_scores, counts) * (1 - 1 / statistic)  # James-Stein shrinkage
    estimates = label_fractions + shift
    squared_standard_error = model.variance / (len(labels) * model.margin**2)
    estimates += np.sqrt(np.square(estimates) + squared_standard_error)  # Now each is positive.
    ratios = np.ones(class_count)
    ratios[classes] = np.where(counts > 1, estimates / estimates.sum() / label_fractions, 1)
    return ratios


def estimate_prior_ratios_from_blocks(
    points: ndarray, labels: ndarray, class_count: int, block_keys: ndarray
) -> ndarray | None:
    """Like `estimate_prior_ratios`, for windows. Those with equal `block_keys` [N] are correlated, and count once."""
    _, first_rows, block_indices, sizes = np.unique(
        block_keys, return_index=True, return_inverse=True, return_counts=True
    )
    block_means = np.zeros((len(sizes), points.shape[1]))
    np.add.at(block_means, block_indices, points / sizes[block_indices, None])
    ratios = estimate_prior_ratios(block_means, labels[first_rows], class_count)
    if ratios is None:
        return None
    block_fractions, window_fractions = (
        np.bincount(values, minlength=class_count).clip(1) / len(values) for values in (labels[first_rows], labels)
    )
    return ratios * block_fractions / window_fractions


def compute_prior_offsets(
    prior_ratios: ndarray, held_out_logits: Tensor, held_out_labels: ndarray, mean_logits: Tensor
) -> Tensor:
    """Return the offsets [classes] that apply Bayes' rule for `prior_ratios` [classes] to a classifier's logits.

    Its `held_out_logits` [M, classes] and their labels [M] give the scale on which its logits are log-likelihoods.
    Their origin follows from `mean_logits` [classes] of the unlabelled clips, since self-training moves it.
    """
    logits = held_out_logits.double().numpy()
    classes, counts = np.unique(held_out_labels, return_counts=True)
    classes = classes[counts > 1]  # The fold that holds out a class's only label cannot predict it.
    offsets = torch.zeros(len(prior_ratios))
    if len(classes) < 2:
        return offsets
    frequencies = prior_ratios[classes] * counts[counts > 1]
    frequencies /= frequencies.sum()
    is_used = np.isin(held_out_labels, classes)
    model = _fit_score_model(logits[is_used][:, classes], classes.searchsorted(held_out_labels[is_used]))
    margin = max(model.margin, (model.variance / is_used.sum()) ** 0.5)
    origin = mean_logits.double().numpy()[classes] - margin * frequencies
    class_offsets = np.log(frequencies) * model.variance / margin - origin
    offsets[classes] = torch.from_numpy(class_offsets - frequencies @ class_offsets).float()
    return offsets


def match_prediction_counts(logits: Tensor, expected_counts: Tensor) -> Tensor:
    """Return offsets [classes] with which `logits` [N, classes] predict each class about `expected_counts` times."""
    scale = _MATCHING_SHARPNESS / (logits - logits.mean(1, keepdim=True)).std().clamp_min(1e-12)
    log_counts = expected_counts.clamp_min(0.5).log()
    offsets = torch.zeros(logits.shape[1])
    for _ in range(_MATCHING_STEPS):  # Sinkhorn's iteration
        offsets += log_counts - (scale * logits + offsets).log_softmax(1).logsumexp(0)
    return (offsets - offsets.mean()) / scale
