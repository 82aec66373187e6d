"""Accuracy metrics, with 95% confidence intervals for the sampling of the test recordings.

Throughout, `scores` is [N, classes] with the highest score for the predicted class, and `labels` is [N] class indices.
"""

import math

import numpy as np
from numpy import ndarray

from ..results import AccuraciesWithIntervals

_Z_95 = 1.959964  # the standard normal quantile at 0.975


def compute_wilson_interval(fraction: float, sample_count: float) -> list[float]:
    """Return `[lower, upper]`, the 95% Wilson score interval of an observed `fraction`."""
    denominator = 1 + _Z_95**2 / sample_count
    centre = (fraction + _Z_95**2 / (2 * sample_count)) / denominator
    variance = fraction * (1 - fraction) / sample_count + _Z_95**2 / (4 * sample_count**2)
    half_width = _Z_95 * math.sqrt(variance) / denominator
    return [max(0.0, centre - half_width), min(1.0, centre + half_width)]


def compute_top1_accuracy(scores: ndarray, labels: ndarray) -> float:
    return float((scores.argmax(1) == labels).mean())


def _compute_balanced_accuracy(scores: ndarray, labels: ndarray) -> tuple[float, float]:
    """Return the mean of the classes' accuracies, and its effective sample size."""
    class_sizes = np.bincount(labels)
    correct_counts = np.bincount(labels, scores.argmax(1) == labels)[class_sizes > 0]
    class_sizes = class_sizes[class_sizes > 0]
    return float((correct_counts / class_sizes).mean()), len(class_sizes) ** 2 / float((1 / class_sizes).sum())


def compute_selection_score(scores: ndarray, labels: ndarray) -> float:
    """Return the criterion for model selection: the mean of top-1 and balanced accuracy, so that rare classes count."""
    balanced, _ = _compute_balanced_accuracy(scores, labels)
    return (compute_top1_accuracy(scores, labels) + balanced) / 2


def compute_accuracies_with_intervals(scores: ndarray, labels: ndarray) -> AccuraciesWithIntervals:
    """Return top-1, top-5 and balanced accuracy with their intervals. A class with score 0 is never in the top 5."""
    sample_count = len(labels)
    top1 = compute_top1_accuracy(scores, labels)
    top5_classes = np.argsort(-scores, 1, kind="stable")[:, :5]
    is_in_top5 = (top5_classes == labels[:, None]).any(1) & (scores[np.arange(sample_count), labels] > 0)
    top5 = float(is_in_top5.mean())
    balanced, effective_count = _compute_balanced_accuracy(scores, labels)
    return {
        "top1": top1,
        "top5": top5,
        "balanced": balanced,
        "top1_ci95": compute_wilson_interval(top1, sample_count),
        "top5_ci95": compute_wilson_interval(top5, sample_count),
        "balanced_ci95": compute_wilson_interval(balanced, effective_count),
        "tested": sample_count,
    }


def compute_confusion_matrix(scores: ndarray, labels: ndarray) -> list[list[int]]:
    """Return counts with a row for each true class and a column for each predicted class."""
    class_count = scores.shape[1]
    counts = np.bincount(labels * class_count + scores.argmax(1), minlength=class_count**2)
    return counts.reshape(class_count, class_count).tolist()
