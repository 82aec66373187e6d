"""Project features to two dimensions, for a scatter plot."""

import numpy as np
from numpy import ndarray

_MIN_DISTINCT_ROWS = 4  # for t-SNE


def project_to_2d(features: ndarray) -> ndarray:
    """Map `features` [N, D] to positions [N, 2] by t-SNE. Too few distinct rows or dimensions are put on a circle."""
    from sklearn.manifold import TSNE

    distinct_rows, distinct_indices = np.unique(features, axis=0, return_inverse=True)
    if len(distinct_rows) < _MIN_DISTINCT_ROWS or features.shape[1] < 2:
        angles = 2 * np.pi * distinct_indices.ravel() / len(distinct_rows)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    tsne = TSNE(perplexity=min(30, len(features) / 3), metric="cosine", max_iter=400, init="random", random_state=0)
    return tsne.fit_transform(features)
