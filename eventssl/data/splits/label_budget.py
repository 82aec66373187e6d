"""Label budgets: class-balanced subsets of the training labels."""

import re

import numpy as np
from numpy import ndarray

from ...errors import EventSSLError, Parameter

MIN_VALIDATION_LABELS = 50  # a smaller validation split cannot select a model, so its labels are used for training


def parse_label_budget(labels: ndarray, budget: str | int) -> int:
    """Return the number of `labels` [N] that `budget`, such as "100" or "10%", stands for."""
    match = re.fullmatch(r"(\d+)|(\d*\.?\d+) ?%", str(budget))
    if not match:
        raise EventSSLError(
            Parameter("labels"), f" must be a count or a percentage, such as 100 or 10%, not {budget!r}"
        )
    count = int(match[1]) if match[1] else round(float(match[2]) / 100 * len(labels))
    class_count = len(set(labels))
    minimum = f"{class_count} (one per class)" if class_count > 1 else "1"
    if not class_count <= count <= len(labels):
        raise EventSSLError(
            Parameter("labels", budget),
            f" is {count} recordings; it must be from {minimum} to {len(labels)}",
        )
    return count


def sample_balanced_indices(labels: ndarray, max_count: int, seed: int) -> ndarray:
    """Return at most `max_count` random indices into `labels` [N], distributed evenly over the classes."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return order[np.argsort(rank_within_class(labels[order]), kind="stable")[:max_count]]


def sample_indices_within_label_budget(labels: ndarray, budget: str | int, seed: int) -> ndarray:
    """Return as many class-balanced random indices into `labels` [N] as `budget` allows."""
    return sample_balanced_indices(labels, parse_label_budget(labels, budget), seed)


def rank_within_class(labels: ndarray) -> ndarray:
    """Return, for each of `labels` [N], the number of earlier elements with the same label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
