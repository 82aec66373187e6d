"""Temperature scaling of a classifier's logits."""

import math

import numpy as np
from numpy import ndarray
from scipy.optimize import brentq
from torch import Tensor

_MAX_LOG_TEMPERATURE = math.log(100)


def estimate_laplace_smoothed_accuracy(logits: Tensor, labels: ndarray, weights: ndarray | None = None) -> float:
    """Estimate the accuracy on new clips from held-out `logits` [N, classes], `labels` [N] and sample `weights` [N].

    Laplace smoothing keeps the estimate below 1 when a few held-out clips are all classified correctly.
    """
    correct_count = len(labels) * float(np.average(logits.argmax(1).numpy() == labels, weights=weights))
    return (correct_count + 1) / (len(labels) + 2)


def fit_temperature(logits: Tensor, accuracy: float) -> float:
    """Return the divisor of `logits` [N, classes], from 0.01 to 100, at which their mean confidence is `accuracy`."""

    def compute_overconfidence(log_temperature: float) -> float:
        probabilities = (logits.double() / math.exp(log_temperature)).softmax(1)
        return probabilities.amax(1).mean().item() - accuracy

    if compute_overconfidence(_MAX_LOG_TEMPERATURE) >= 0:  # The classifier is no better than chance.
        return math.exp(_MAX_LOG_TEMPERATURE)
    if compute_overconfidence(-_MAX_LOG_TEMPERATURE) <= 0:  # The logits are too close together to sharpen.
        return 1
    return math.exp(brentq(compute_overconfidence, -_MAX_LOG_TEMPERATURE, _MAX_LOG_TEMPERATURE))
