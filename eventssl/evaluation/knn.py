"""Classification by the nearest labelled neighbours, each weighted by exp(cosine / temperature)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from pydantic import Field

from ..results import Scores
from ..settings import Settings
from .folds import FOLD_COUNT, Fold, RecordingLabelsAndGroups
from .metrics import compute_accuracies_with_intervals, compute_selection_score, compute_top1_accuracy
from .search import find_nearest_neighbours

_CANDIDATE_K_VALUES = (20, 10, 5, 3, 2, 1, 50)  # A tie goes to the earlier one.
_REPORTED_K_VALUES = (1, 2, 5, 10, 20, 50, 100)
_MAX_SELECTION_QUERIES = 5000  # in all folds together


class KnnSettings(Settings):
    # unset, the best of 1, 2, 3, 5, 10, 20 and 50 in cross-validation, by top-1 and class-balanced accuracy
    k: int | None = Field(None, ge=1, le=1000)
    temperature: float = Field(0.1, gt=0)  # a neighbour's vote is exp(cosine / temperature)


@dataclass(frozen=True)
class NeighbourSearchResult:
    """The nearest neighbours of Q queries. All indices are of recordings."""

    query_indices: ndarray  # [Q]
    neighbour_indices: ndarray  # [Q, k], nearest first
    similarities: ndarray  # [Q, k] cosines

    @classmethod
    def from_per_fold_knn_search(cls, features: ndarray, folds: Sequence[Fold], k: int) -> "NeighbourSearchResult":
        """Search each fold's training rows of `features` [N, D] for its evaluation rows.

        `k` is reduced to the size of the smallest training side.
        """
        k = min(k, *(len(train_indices) for train_indices, _ in folds))
        neighbour_indices = []
        similarities = []
        for train_indices, eval_indices in folds:
            fold_similarities, positions = find_nearest_neighbours(features[train_indices], features[eval_indices], k)
            neighbour_indices.append(train_indices[positions])
            similarities.append(fold_similarities)
        query_indices = np.concatenate([eval_indices for _, eval_indices in folds])
        return cls(query_indices, np.concatenate(neighbour_indices), np.concatenate(similarities))

    def compute_weighted_class_votes(self, labels: ndarray, class_count: int, k: int, temperature: float) -> ndarray:
        """Return the weighted votes [Q, classes] of the `k` nearest, given all `labels` [N]. Each row sums to 1."""
        weights = np.exp((self.similarities[:, :k] - self.similarities[:, :1]) / temperature)
        votes = np.zeros((len(weights), class_count))
        np.add.at(votes, (np.arange(len(weights))[:, None], labels[self.neighbour_indices[:, :k]]), weights)
        return votes / votes.sum(1, keepdims=True)


class KnnEvaluation(NamedTuple):
    scores: Scores
    neighbours: NeighbourSearchResult
    votes: ndarray  # [Q, classes]


def evaluate_knn(
    features: ndarray, label_set: RecordingLabelsAndGroups, folds: Sequence[Fold], settings: KnnSettings
) -> KnnEvaluation:
    """Classify each fold's evaluation recordings by its training recordings, given all `features` [N, D].

    Each fold's k is selected on its training recordings only. The most frequent k is reported.
    """
    fold_k_values = [select_neighbour_count(features, label_set, indices, settings) for indices, _ in folds]
    neighbours = NeighbourSearchResult.from_per_fold_knn_search(
        features, folds, max(*fold_k_values, *_REPORTED_K_VALUES)
    )
    max_k = neighbours.neighbour_indices.shape[1]
    k_values = sorted({*fold_k_values, *(k for k in _REPORTED_K_VALUES if k <= max_k)})
    votes_by_k = {
        k: neighbours.compute_weighted_class_votes(label_set.labels, label_set.class_count, k, settings.temperature)
        for k in k_values
    }
    fold_stops = np.cumsum([len(eval_indices) for _, eval_indices in folds])
    votes = np.concatenate([np.split(votes_by_k[k], fold_stops)[index] for index, k in enumerate(fold_k_values)])
    query_labels = label_set.labels[neighbours.query_indices]
    scores: Scores = {
        **compute_accuracies_with_intervals(votes, query_labels),
        "k": min(mode(fold_k_values), max_k),
        "by_k": {str(min(k, max_k)): compute_top1_accuracy(votes_by_k[k], query_labels) for k in k_values},
    }
    return KnnEvaluation(scores, neighbours, votes)


def select_neighbour_count(
    features: ndarray, label_set: RecordingLabelsAndGroups, train_indices: ndarray, settings: KnnSettings
) -> int:
    """Return `settings.k` if it is set, and otherwise the best k in cross-validation within `train_indices`."""
    if settings.k:
        return settings.k
    scores = _score_k_candidates(features, label_set, train_indices, settings)
    return max(scores, key=scores.__getitem__)


def compute_knn_selection_score(features: ndarray, label_set: RecordingLabelsAndGroups, settings: KnnSettings) -> float:
    """Score `features` [N, D] for kNN by cross-validation among these recordings, at the best k."""
    return max(_score_k_candidates(features, label_set, np.arange(len(features)), settings).values())


def _score_k_candidates(
    features: ndarray, label_set: RecordingLabelsAndGroups, indices: ndarray, settings: KnnSettings
) -> dict[int, float]:
    """Return the selection score of each candidate k, by cross-validation within `indices`."""
    candidates = [settings.k] if settings.k else _CANDIDATE_K_VALUES
    rng = np.random.default_rng(0)
    folds = [
        (train_indices, rng.permutation(eval_indices)[: _MAX_SELECTION_QUERIES // FOLD_COUNT])
        for train_indices, eval_indices in label_set.create_selection_folds(indices)
    ]
    if not folds:
        return {candidates[-1]: 0}
    neighbours = NeighbourSearchResult.from_per_fold_knn_search(features, folds, max(candidates))
    query_labels = label_set.labels[neighbours.query_indices]
    scores = {}
    for k in candidates:
        votes = neighbours.compute_weighted_class_votes(
            label_set.labels, label_set.class_count, k, settings.temperature
        )
        scores[k] = compute_selection_score(votes, query_labels)
    return scores
