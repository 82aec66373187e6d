"""Active learning: select the clips that are most worth labelling."""

import numpy as np
from numpy import ndarray

from .search import cluster_with_kmeans

_CLUSTERING_DIM = 128
_MAX_EXTRA_CLUSTERS = 1000  # One cluster is added for each labelled clip, up to this many.
_CANDIDATES_PER_SELECTION = 4


def select_representative(
    features: ndarray, count: int, seed: int, labelled_features: ndarray | None = None
) -> ndarray:
    """Return the indices of `count` samples near k-means centroids, preferring large clusters without labels.

    Args:
        features: [N, D] of the candidates, in descending order of each dimension's variance.
        labelled_features: [M, D] of the samples that already have labels.
    """
    sample_count = len(features)
    if not count or count >= sample_count:
        return np.arange(min(count, sample_count))
    if labelled_features is None:
        labelled_features = features[:0]
    cluster_count = count + min(len(labelled_features), _MAX_EXTRA_CLUSTERS)
    all_features = np.concatenate([features, labelled_features])[:, :_CLUSTERING_DIM]
    all_clusters, similarities = cluster_with_kmeans(all_features, cluster_count, seed)
    clusters = all_clusters[:sample_count]
    cluster_sizes = np.bincount(clusters, minlength=cluster_count)
    label_counts = np.bincount(all_clusters[sample_count:], minlength=cluster_count)

    order = np.lexsort((-similarities[:sample_count], clusters))
    cluster_starts = cluster_sizes.cumsum() - cluster_sizes
    rank_in_cluster = np.empty(sample_count, np.int64)  # 0 for the sample that is nearest to the centroid
    rank_in_cluster[order] = np.arange(sample_count) - cluster_starts[clusters[order]]
    return np.lexsort((-cluster_sizes[clusters], label_counts[clusters], rank_in_cluster))[:count]


def select_by_margin(features: ndarray, logits: ndarray, count: int, seed: int) -> ndarray:
    """Return the indices of `count` diverse samples among those with the smallest margin between the top two logits.

    Args:
        features: [N, D]
        logits: [N, classes]
    """
    second_logits, top_logits = np.sort(logits, 1)[:, -2:].T
    candidates = np.argsort(top_logits - second_logits, kind="stable")[: _CANDIDATES_PER_SELECTION * count]
    return candidates[select_representative(features[candidates], count, seed)]
