"""Partial whitening: the feature space in which a few labels generalise best.

Full whitening suits nearest neighbours among many labels. But it gives a class's few high-variance directions no more
weight than hundreds of low-variance ones, and a few labels cannot tell them apart.
"""

import torch
from numpy import ndarray

from ..data.arrays import sample_fixed_indices
from ..models.whitening import DEFAULT_WHITENING_DIM, Whitening
from .features import MAX_WHITENING_CLIPS


def fit_partial_whitening(
    features: ndarray, input_whitening: Whitening | None, strength: float = 0.5, max_dim: int = DEFAULT_WHITENING_DIM
) -> Whitening:
    """Fit the map from `features` to their centred and partially whitened principal components.

    Args:
        features: [N, D]
        input_whitening: the whitening that `features` have already passed through, if any.
        strength: from 0, which keeps each component's original variance, to 1, which whitens fully.
        max_dim: the number of components to keep.
    """
    sample = torch.from_numpy(features[sample_fixed_indices(len(features), MAX_WHITENING_CLIPS)])
    if input_whitening is None:
        whitening = Whitening.from_features(sample, max_dim)
        whitening.matrix = whitening.matrix * whitening.standard_deviations ** (1 - strength)
    else:
        whitening = Whitening(features.shape[1], max_dim)
        whitening.mean = sample.mean(0)
        whitening.matrix = (input_whitening.standard_deviations.cpu() ** (1 - strength)).diag()[:, :max_dim]
    return whitening


def whiten_partially(features: ndarray, input_whitening: Whitening | None, strength: float = 0.5) -> ndarray:
    """Fit a partial whitening to `features` [N, D], and apply it to them."""
    return fit_partial_whitening(features, input_whitening, strength)(torch.from_numpy(features)).numpy()
