"""The score of `models.ood.OODDetector` for one clip. It avoids torch, whose calls cost as much as a network."""

import numba
import numpy as np
import torch
from numpy import ndarray

from ..kernels.cpu.sparse_linear import SparseLinear
from ..models.ood import FORMAT_2_NEIGHBOUR_DIM, OODDetector, count_ood_neighbours
from ..models.whitening import Whitening, fuse_linear_layers


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _compute_dot_product(a: ndarray, b: ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@numba.njit(cache=True, nogil=True)
def _average_top_scores(query: ndarray, unnormalized: ndarray, rows: ndarray, bias: ndarray, top_count: int) -> float:
    """Return the mean of the `top_count` largest of `rows @ query / norm(unnormalized) + bias`."""
    inverse_norm = 1 / max(np.sqrt(_compute_dot_product(unnormalized, unnormalized)), 1e-12)
    top_scores = np.full(top_count, -np.inf)  # ascending
    for row in range(len(rows)):
        score = _compute_dot_product(rows[row], query) * inverse_norm + bias[row]
        if score > top_scores[0]:
            rank = 0
            while rank + 1 < top_count and top_scores[rank + 1] < score:
                top_scores[rank] = top_scores[rank + 1]
                rank += 1
            top_scores[rank] = score
    return top_scores.sum() / top_count


class SparseOODDetector:
    """Scores the firing rates [D] of an encoder that has `whitening`. It copies weights, and threads can share it."""

    def __init__(self, detector: OODDetector, whitening: Whitening | None) -> None:
        self.threshold = float(detector.threshold)
        weight, bias = fuse_linear_layers(*filter(None, [whitening, detector.space]))
        examples = detector.examples
        self._space_dim = len(bias)
        self._has_rate_basis = detector.rate_basis is not None
        if detector.rate_basis is None:
            examples = torch.nn.functional.normalize(examples[:, :FORMAT_2_NEIGHBOUR_DIM])
        else:
            weight = torch.cat([weight, detector.rate_basis.T])
            bias = torch.cat([bias, torch.zeros(examples.shape[1])])
        # These are most of a model's weights, and their time is that of reading them from memory.
        self._project_rates = SparseLinear(weight.numpy(), bias.numpy(), quantize=True)
        self._examples = examples.numpy().copy(), np.zeros(len(examples), np.float32)
        self._class_layer = detector.weight.numpy().copy(), detector.bias.numpy().copy()
        self._neighbour_count = count_ood_neighbours(len(examples))
        self._neighbour_scale, self._class_scale = detector.scales.tolist()

    def compute_score(self, rates: ndarray) -> float:
        projections = self._project_rates(rates)
        point = projections[: self._space_dim]
        query = projections[self._space_dim :] if self._has_rate_basis else point[:FORMAT_2_NEIGHBOUR_DIM]
        unnormalized = rates if self._has_rate_basis else query
        mean_cosine = _average_top_scores(query, unnormalized, *self._examples, self._neighbour_count)
        class_score = _average_top_scores(point, point, *self._class_layer, 1)
        return self._neighbour_scale * mean_cosine + self._class_scale * class_score
