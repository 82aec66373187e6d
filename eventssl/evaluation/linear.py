"""Linear models on frozen features: logistic regression for the linear probe, and ridge regression for fast fits."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from ..kernels import has_bfloat16
from .folds import Fold, RecordingLabelsAndGroups
from .metrics import compute_selection_score

PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)  # L2 coefficients of logistic regression, in the order of the search
_LOGIT_SCALES = (0.5, 1, 2, 4, 8, 16)
_RIDGE_PENALTIES = (0.01, 0.1, 1, 10)  # in units of a recording's mean squared distance from the mean
_MIN_LARGE_MULTIPLICATIONS = 1 << 28  # per pass; from this many, bfloat16 products are faster
_MIN_COMPUTE_BOUND_CLASSES = 32  # With fewer classes, reading the features takes longer than multiplying them.
_MAX_CHUNK_LOGITS = 1 << 19  # This many logits stay in the CPU cache.
_LOSS_TOLERANCE = 1e-6
_LARGE_LOSS_TOLERANCE = 1e-4
_SAMPLES_PER_DIM = 4  # enough to estimate the features' covariance
_SOFTMAX_CURVATURE = 0.2  # approximately p (1 - p), summed over the classes


def _estimate_principal_axes(features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the variances [D] and the directions [D, D] of centred `features` [N, D], from a subsample."""
    sample = features[:: len(features) // (_SAMPLES_PER_DIM * features.shape[1])]
    variances, directions = torch.linalg.eigh(sample.T @ sample / len(sample))
    return variances.clamp_min(0), directions


class _LogisticRegression:
    """Multinomial logistic regression by preconditioned L-BFGS. Each fit starts from the previous solution.

    The features are standardised internally. Weights that enter or leave are for the original features.

    Args:
        features: [N, D]
        labels: [N] class indices below `class_count`.
    """

    def __init__(self, features: Tensor, labels: Tensor, class_count: int) -> None:
        sample_count, dim = features.shape
        self._mean = features.mean(0)
        self._scale = features.var(0, correction=0).mean().sqrt().clamp_min(1e-8)
        is_large = features.numel() * max(class_count, _MIN_COMPUTE_BOUND_CLASSES) >= _MIN_LARGE_MULTIPLICATIONS
        self._tolerance = _LARGE_LOSS_TOLERANCE if is_large else _LOSS_TOLERANCE
        features = (features - self._mean).div_(self._scale)
        # The eigendecomposition needs enough samples, and must cost less than the iterations that it saves.
        uses_axes = sample_count >= _SAMPLES_PER_DIM * dim and sample_count * class_count >= dim**2
        self._axes = _estimate_principal_axes(features) if uses_axes else None
        self._features = features.to(torch.bfloat16 if is_large and has_bfloat16(features.device) else features.dtype)
        self._labels = labels
        self._curvature = _SOFTMAX_CURVATURE / class_count
        self._weight = torch.zeros(class_count, dim)
        self._bias = torch.zeros(class_count)
        # `_products` is always `_features @ _applied_weight.T`.
        self._applied_weight = torch.zeros(class_count, dim)
        self._products = torch.zeros(sample_count, class_count)

    def set_initial_weight_and_bias(self, weight: Tensor, bias: Tensor) -> None:
        self._weight = weight * self._scale
        self._bias = bias + weight @ self._mean

    def fit_regression_weight_and_bias(self, penalty: float) -> tuple[Tensor, Tensor]:
        """Return `(weight [classes, D], bias [classes])` for the L2 coefficient `penalty`."""
        precondition = self._build_preconditioner(penalty)
        bias_scale = self._curvature**-0.5
        initial_weight = self._weight
        initial_bias = self._bias
        weight_offset = torch.zeros_like(initial_weight)
        bias_offset = torch.zeros_like(initial_bias)

        def apply_weight_and_bias_offsets() -> None:
            self._weight = initial_weight + precondition(weight_offset)
            self._bias = initial_bias + bias_offset * bias_scale

        def compute_loss_and_set_gradients() -> Tensor:
            apply_weight_and_bias_offsets()
            loss, weight_grad, bias_grad = self._compute_loss_and_gradients(penalty)
            weight_offset.grad = precondition(weight_grad)
            bias_offset.grad = bias_grad * bias_scale
            return loss

        optimizer = torch.optim.LBFGS(
            [weight_offset, bias_offset],
            max_iter=100,
            history_size=10,
            tolerance_change=self._tolerance,
            line_search_fn="strong_wolfe",
        )
        optimizer.step(compute_loss_and_set_gradients)
        apply_weight_and_bias_offsets()
        weight = self._weight / self._scale
        return weight, self._bias - weight @ self._mean

    def _build_preconditioner(self, penalty: float) -> Callable[[Tensor], Tensor]:
        """Return a symmetric map of weights under which the loss has about equal curvature in every direction."""
        if self._axes is None:
            return lambda weight: weight * (self._curvature + 2 * penalty) ** -0.5
        variances, directions = self._axes
        matrix = directions * (self._curvature * variances + 2 * penalty).rsqrt() @ directions.T
        return lambda weight: weight @ matrix

    def _compute_loss_and_gradients(self, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
        """Return `(loss, weight_grad, bias_grad)` for the L2 coefficient `penalty`.

        Only the weight's change since the last call is multiplied, so the rounding error shrinks with the steps.
        """
        weight_change = (self._weight - self._applied_weight).to(self._features.dtype)
        self._applied_weight += weight_change
        loss_sum = torch.zeros(())
        weight_grad = torch.zeros_like(self._weight)
        bias_grad = torch.zeros_like(self._bias)
        chunk_size = max(2048, _MAX_CHUNK_LOGITS // len(weight_change))
        chunks = (tensor.split(chunk_size) for tensor in (self._features, self._labels, self._products))
        for features, labels, products in zip(*chunks, strict=True):
            products += linear(features, weight_change)
            log_probabilities = (products + self._bias).log_softmax(1)
            target_entries = (torch.arange(len(labels)), labels)
            loss_sum -= log_probabilities[target_entries].sum()
            logit_grad = log_probabilities.softmax(1)
            logit_grad[target_entries] -= 1
            weight_grad += logit_grad.to(features.dtype).T @ features
            bias_grad += logit_grad.sum(0)
        sample_count = len(self._labels)
        loss = loss_sum / sample_count + penalty * self._weight.square().sum()
        return loss, weight_grad / sample_count + 2 * penalty * self._weight, bias_grad / sample_count


def compute_held_out_loss(logits: Tensor, labels: Tensor) -> float:
    """Return the summed cross-entropy at the best of `_LOGIT_SCALES`.

    A large penalty shrinks the logits, and calibration later restores them, so their scale must not decide the choice.
    """
    return min(cross_entropy(scale * logits, labels, reduction="sum").item() for scale in _LOGIT_SCALES)


def fit_logistic_regression(
    features: Tensor, label_set: RecordingLabelsAndGroups, folds: list[Fold]
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit to all of `features` [N, D]. The penalty is lowered for as long as the held-out loss on `folds` falls.

    Returns:
        The weight [classes, D], the bias [classes], and the logits [M, classes] of the folds' evaluation recordings.
    """
    labels = torch.from_numpy(label_set.labels)
    class_count = label_set.class_count
    final_model = _LogisticRegression(features, labels, class_count)
    best_penalty = PENALTIES[0]
    best_logits = torch.empty(0, class_count)
    if not folds:
        return *final_model.fit_regression_weight_and_bias(best_penalty), best_logits

    fold_models = [_LogisticRegression(features[indices], labels[indices], class_count) for indices, _ in folds]
    eval_labels = torch.from_numpy(label_set.get_eval_labels(folds))
    is_trained_class = torch.cat(
        [torch.isin(labels[eval_indices], labels[train_indices]) for train_indices, eval_indices in folds]
    )
    best_loss = math.inf
    for penalty in PENALTIES:
        solutions = [model.fit_regression_weight_and_bias(penalty) for model in fold_models]
        logits = torch.cat(
            [linear(features[indices], *solution) for (_, indices), solution in zip(folds, solutions, strict=True)]
        )
        loss = compute_held_out_loss(logits[is_trained_class], eval_labels[is_trained_class])
        if loss >= best_loss:
            break
        best_penalty = penalty
        best_loss = loss
        best_logits = logits
        final_model.set_initial_weight_and_bias(*solutions[0])
    return *final_model.fit_regression_weight_and_bias(best_penalty), best_logits


def fit_balanced_ridge(features: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Fit ridge regression with equal total weight for each class, so that a frequent class cannot dominate.

    Args:
        features: [N, D]
        targets: [N, classes], non-negative. A row's sum is that sample's weight.

    Returns:
        The weight [classes, D] and the bias [classes].
    """
    targets = targets * targets.sum() / (targets.shape[1] * targets.sum(0).clamp_min(1e-12))
    sample_weights = targets.sum(1)
    mean = sample_weights @ features / sample_weights.sum()
    centred = features - mean
    gram = centred.T @ (sample_weights[:, None] * centred) + penalty * torch.eye(features.shape[1])
    weight = torch.linalg.solve(gram, centred.T @ targets).T
    return weight, -weight @ mean


def compute_linear_selection_score(features: ndarray, label_set: RecordingLabelsAndGroups) -> float:
    """Score `features` [N, D] for a linear probe by cross-validating ridge regression, which is much faster."""
    folds = label_set.create_selection_folds(np.arange(len(features)))
    if not folds:
        return 0
    centred = torch.from_numpy(features - features.mean(0))
    gram = (centred @ centred.T).double()
    gram = gram / gram.diagonal().mean().clamp_min(1e-30) + 1  # The constant acts as a bias.
    targets = torch.eye(label_set.class_count, dtype=torch.float64)[label_set.labels]

    def predict_fold(fold: Fold, penalty: float) -> Tensor:
        train_indices, eval_indices = fold
        factor = torch.linalg.cholesky(gram[train_indices][:, train_indices] + penalty * torch.eye(len(train_indices)))
        return gram[eval_indices][:, train_indices] @ torch.cholesky_solve(targets[train_indices], factor)

    eval_labels = label_set.get_eval_labels(folds)
    return max(
        compute_selection_score(torch.cat([predict_fold(fold, penalty) for fold in folds]).numpy(), eval_labels)
        for penalty in _RIDGE_PENALTIES
    )
