"""Scores of prediction rows, which may be `idle` or `unknown`, against their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from ..results import AcceptanceRate, ClassPrediction, PredictionRates
from .metrics import compute_wilson_interval


def compute_clustered_interval(is_positive: ndarray, cluster_indices: ndarray) -> list[float]:
    """Return the 95% interval of the mean of booleans [N] that are independent only between clusters.

    It is the Wilson interval at Korn and Graubard's effective sample size. That size is at most N, and at least what
    it would be if each cluster's values were all equal.
    """
    from scipy.special import ndtri, stdtrit

    _, cluster_indices, cluster_sizes = np.unique(cluster_indices, return_inverse=True, return_counts=True)
    cluster_count = len(cluster_sizes)
    sample_count = len(is_positive)
    fraction = float(is_positive.mean())
    effective_count = sample_count**2 / float((cluster_sizes**2).sum())
    squared_residuals = float(((np.bincount(cluster_indices, is_positive) - fraction * cluster_sizes) ** 2).sum())
    if cluster_count > 1 and squared_residuals > 1e-9:
        variance = cluster_count / (cluster_count - 1) * squared_residuals / sample_count**2
        small_sample_factor = float(ndtri(0.975) / stdtrit(cluster_count - 1, 0.975)) ** 2
        estimate = min(fraction * (1 - fraction) / variance, sample_count) * small_sample_factor
        effective_count = max(effective_count, estimate)
    return compute_wilson_interval(fraction, effective_count)


@dataclass(frozen=True)
class PredictionScorer:
    """Scores the rows of one model. A row is accepted if it is not `idle`, `unknown` or of the background class.

    The methods' `cluster_indices` [N] give each row's recording. Rows of one recording are not independent.
    """

    classes: Sequence[str]
    background_class: str | None = None  # the class of the time between events, for which `idle` is correct

    def build_probability_matrix(self, rows: Sequence[ClassPrediction]) -> ndarray:
        """Return [N, classes + 1]. An idle row has 1 in the background's column or, without one, in the last column."""
        idle_column = self.classes.index(self.background_class) if self.background_class in self.classes else -1
        probabilities = np.zeros((len(rows), len(self.classes) + 1))
        for index, row in enumerate(rows):
            if row["probabilities"]:
                probabilities[index, :-1] = [row["probabilities"][name] for name in self.classes]
            else:
                probabilities[index, idle_column] = 1
        return probabilities

    def _compute_accepted_mask(self, rows: Sequence[ClassPrediction]) -> ndarray:
        return np.array([row["label"] not in (None, self.background_class) and not row["unknown"] for row in rows])

    def compute_prediction_rates(
        self, rows: Sequence[ClassPrediction], labels: ndarray, cluster_indices: ndarray
    ) -> PredictionRates:
        """Return the rates of `rows` for the class indices `labels` [N]. An idle row is an error, of probability 0."""
        probabilities = self.build_probability_matrix(rows)
        is_correct = probabilities.argmax(1) == labels
        return {
            "top1": float(is_correct.mean()),
            "top1_ci95": compute_clustered_interval(is_correct, cluster_indices),
            "tested": len(rows),
            "mean_probability": float(probabilities[:, :-1].max(1).mean()),
            "idle": float(np.mean([row["idle"] for row in rows])),
            "unknown": float(np.mean([row["unknown"] for row in rows])),
            "wrong_accepted": float((self._compute_accepted_mask(rows) & ~is_correct).mean()),
        }

    def compute_acceptance_rate(self, rows: Sequence[ClassPrediction], cluster_indices: ndarray) -> AcceptanceRate:
        """Return the fraction of `rows` that are accepted, for input that belongs to none of the classes."""
        is_accepted = self._compute_accepted_mask(rows)
        return {
            "accepted": float(is_accepted.mean()),
            "accepted_ci95": compute_clustered_interval(is_accepted, cluster_indices),
            "tested": len(rows),
        }
