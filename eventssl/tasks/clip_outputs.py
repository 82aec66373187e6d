"""The reduction of a classifier's outputs over clips. It is a kernel because a stream runs it for every window."""

import numba
import numpy as np
from numpy import ndarray


@numba.njit(cache=True, nogil=True)
def _compute_softmax(logits: ndarray, probabilities: ndarray) -> int:
    """Write the softmax of `logits` to `probabilities`, and return the index of the first maximum."""
    best_index = 0
    for k in range(len(logits)):
        if logits[k] > logits[best_index]:
            best_index = k
    total = 0.0
    for k in range(len(logits)):
        probabilities[k] = np.exp(logits[k] - logits[best_index])
        total += probabilities[k]
    for k in range(len(logits)):
        probabilities[k] /= total
    return best_index


@numba.njit(cache=True, nogil=True)
def average_clip_outputs(outputs: ndarray, min_probability: float) -> tuple[int, ndarray, float]:
    """Return the best class and the probabilities of the clips' mean logits, and the fraction that are unknown.

    Args:
        outputs: [clips, classes + 1]: the logits, and then a value above 0 if the clip is out of distribution.
        min_probability: a clip is also unknown if no class has this probability.
    """
    class_count = outputs.shape[1] - 1
    logits = np.empty(class_count)
    mean_logits = np.zeros(class_count)
    probabilities = np.empty(class_count)
    unknown_count = 0
    for clip in range(len(outputs)):
        for k in range(class_count):
            logits[k] = outputs[clip, k]
            mean_logits[k] += logits[k] / len(outputs)
        best_index = _compute_softmax(logits, probabilities)
        unknown_count += outputs[clip, class_count] > 0 or probabilities[best_index] < min_probability
    return _compute_softmax(mean_logits, probabilities), probabilities, unknown_count / len(outputs)
