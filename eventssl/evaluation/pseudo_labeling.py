"""Pseudo-labelling: self-train a linear classifier on the frozen features of labelled and unlabelled clips.

In each round, the classifier's predictions for all clips become its next targets. That moves its decision boundaries
into the gaps between clusters. Pseudo-labels are not forced to be balanced: the prior is the labels' distribution,
which `class_prior` corrects afterwards.
"""

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array, diags_array
from torch import Tensor
from torch.nn.functional import linear, normalize, one_hot

from .linear import fit_balanced_ridge
from .search import find_neighbours_excluding_self

_ROUND_COUNT = 8
_LOGIT_STD = 4  # Logits are scaled to this standard deviation before they become pseudo-labels.
_LABELLED_WEIGHT = 0.3  # of all labelled clips together, relative to all pseudo-labelled clips
_PRIOR_PSEUDO_COUNT = 4  # per class, so that a chance imbalance among a few labels has little effect on the prior
_RIDGE_PENALTY_PER_CLIP = 4e-4
_NEIGHBOUR_COUNT = 10
_NEIGHBOUR_DIM = 128
_PROPAGATION_STEPS = 8
_PROPAGATION_WEIGHT = 0.8
_MIN_NEIGHBOUR_AGREEMENT = 0.8  # Logits are propagated only if this fraction of neighbours has the same prediction.
_ABSENT_CLASS_LOGIT = -1e4  # of a class without labels


class SelfTrainer:
    """Fits linear classifiers by self-training. The neighbour graph is built once, and serves every fit.

    Args:
        features: [N, D] centred features of the labelled and the unlabelled clips together.
    """

    def __init__(self, features: Tensor) -> None:
        self._mean_norm = features.norm(dim=1).mean().clamp_min(1e-12)
        self._unit_features = normalize(features)
        similarities, neighbour_indices = find_neighbours_excluding_self(
            features[:, :_NEIGHBOUR_DIM].numpy(), np.arange(len(features)), _NEIGHBOUR_COUNT
        )
        self._neighbour_indices = torch.from_numpy(neighbour_indices)
        self._affinities = _build_affinity_matrix(similarities, neighbour_indices)

    def fit_classifier(self, labelled_indices: Tensor, labels: Tensor, class_count: int) -> tuple[Tensor, Tensor]:
        """Return `(weight [classes, D], bias [classes])`, given the `labels` [M] of the rows `labelled_indices` [M]."""
        present_classes, compact_labels = labels.unique(return_inverse=True)
        weight = torch.zeros(class_count, self._unit_features.shape[1])
        bias = torch.full((class_count,), _ABSENT_CLASS_LOGIT)
        one_hot_labels = one_hot(compact_labels).float()
        weight[present_classes], bias[present_classes] = self._run_self_training(labelled_indices, one_hot_labels)
        return weight / self._mean_norm, bias

    def _run_self_training(self, labelled_indices: Tensor, one_hot_labels: Tensor) -> tuple[Tensor, Tensor]:
        features = self._unit_features
        log_prior = (one_hot_labels.sum(0) + _PRIOR_PSEUDO_COUNT).log()
        label_weight = 1 + _LABELLED_WEIGHT * len(features) / len(labelled_indices)
        weight, bias = fit_balanced_ridge(features[labelled_indices], one_hot_labels, 1)
        for _ in range(_ROUND_COUNT):
            logits = self._smooth_logits_over_knn_graph(linear(features, weight, bias))
            targets = (_compute_logit_scale(logits) * logits + log_prior).softmax(1)
            targets[labelled_indices] = one_hot_labels * label_weight
            weight, bias = fit_balanced_ridge(features, targets, _RIDGE_PENALTY_PER_CLIP * len(features))
        scale = _compute_logit_scale(linear(features, weight, bias))
        return scale * weight, scale * bias + log_prior

    def _smooth_logits_over_knn_graph(self, logits: Tensor) -> Tensor:
        """Smooth `logits` [N, classes] over the neighbour graph, unless too many neighbours disagree."""
        pseudo_labels = logits.argmax(1)
        agreement = (pseudo_labels[self._neighbour_indices] == pseudo_labels[:, None]).float().mean()
        if agreement < _MIN_NEIGHBOUR_AGREEMENT:
            return logits
        smoothed = logits
        for _ in range(_PROPAGATION_STEPS):
            smoothed = logits.lerp(torch.from_numpy(self._affinities @ smoothed.numpy()), _PROPAGATION_WEIGHT)
        return smoothed


def _build_affinity_matrix(similarities: ndarray, neighbour_indices: ndarray) -> csr_array:
    """Return the symmetric, degree-normalised affinities [N, N] of a kNN graph. Both arguments are [N, k]."""
    sample_count, k = neighbour_indices.shape
    edge_weights = similarities.clip(1e-3).ravel() ** 3
    row_offsets = k * np.arange(sample_count + 1)
    affinities = csr_array((edge_weights, neighbour_indices.ravel(), row_offsets), (sample_count, sample_count))
    affinities = affinities + affinities.T
    inverse_sqrt_degrees = diags_array(affinities.sum(1) ** -0.5)
    return inverse_sqrt_degrees @ affinities @ inverse_sqrt_degrees


def _compute_logit_scale(logits: Tensor) -> Tensor:
    """Return the factor that gives the centred `logits` [N, classes] a standard deviation of `_LOGIT_STD`."""
    return _LOGIT_STD / (logits - logits.mean(1, keepdim=True)).std().clamp_min(1e-12)
