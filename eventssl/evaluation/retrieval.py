"""Evaluation without labels: retrieval of one augmented view by another, and near-duplicate detection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from ..augment.settings import ViewSettings
from ..augment.views import Views
from ..data.arrays import sample_fixed_indices
from ..data.clips.store import ClipStore
from ..data.recording import Recording
from ..models.encoder import Encoder
from ..results import KnnScores, Scores
from .baselines import BaselineFeatureExtractor, build_baseline_feature_extractors
from .features import average_outputs_per_recording
from .knn import NeighbourSearchResult
from .metrics import compute_wilson_interval
from .search import find_nearest_neighbours, find_neighbours_excluding_self

_MAX_RETRIEVAL_CLIPS = 1000
_VIEWS = Views(ViewSettings(m=3, n=2, time_crop=0.5, drop=0.5))  # fixed, so that scores are comparable between runs
_VIEW_SEEDS = (0, 1)
_MAX_QUERIES = 10_000
_NEIGHBOUR_COUNT = 6
_MIN_DUPLICATE_SIMILARITY = 0.995


def evaluate_retrieval(encoder: Encoder, clips: ClipStore, seed: int) -> KnnScores:
    """Score `encoder` and its baselines by how often one view of a clip retrieves another, in a sample of `clips`.

    `seed` initialises the untrained baseline.
    """
    sample = clips.sample_clips(_MAX_RETRIEVAL_CLIPS)

    def score_feature_variants(baseline: BaselineFeatureExtractor) -> list[Scores]:
        first, second = (baseline.extract_feature_variants(sample, _VIEWS, view_seed) for view_seed in _VIEW_SEEDS)
        return [{**compute_retrieval_scores(first[name], second[name]), "readout": name} for name in first]

    first_views, second_views = (
        average_outputs_per_recording(encoder, sample, encoder.device, _VIEWS, view_seed) for view_seed in _VIEW_SEEDS
    )
    baselines = build_baseline_feature_extractors(
        encoder, clips, seed, lambda baseline: [scores["retrieval"] for scores in score_feature_variants(baseline)]
    )
    return {
        **compute_retrieval_scores(first_views, second_views),
        "baselines": {
            name: max(score_feature_variants(baseline), key=lambda scores: scores["retrieval"])
            for name, baseline in baselines.items()
        },
        "tested": len(sample),
    }


def compute_retrieval_scores(first_views: ndarray, second_views: ndarray) -> Scores:
    """Return the fraction of rows of `first_views` [N, D] whose nearest row of `second_views` has the same index."""
    clip_count = len(first_views)
    _, nearest_indices = find_nearest_neighbours(second_views, first_views, 1)
    fraction = int((nearest_indices[:, 0] == np.arange(clip_count)).sum()) / clip_count
    return {"retrieval": fraction, "retrieval_ci95": compute_wilson_interval(fraction, clip_count)}


def find_neighbours_of_sampled_queries(features: ndarray) -> NeighbourSearchResult:
    """Find the nearest other rows of `features` [N, D] for a fixed sample of at most `_MAX_QUERIES` rows."""
    query_indices = np.sort(sample_fixed_indices(len(features), _MAX_QUERIES))
    similarities, neighbour_indices = find_neighbours_excluding_self(features, query_indices, _NEIGHBOUR_COUNT)
    return NeighbourSearchResult(query_indices, neighbour_indices, similarities)


def find_near_duplicates(neighbours: NeighbourSearchResult, recordings: Sequence[Recording]) -> list[dict[str, Any]]:
    """Return each pair of nearly identical recordings once, as `{"a", "b", "cosine"}`, most similar first."""
    nearest = zip(
        neighbours.query_indices, neighbours.neighbour_indices[:, 0], neighbours.similarities[:, 0], strict=True
    )
    similarity_by_pair = {
        (min(query, neighbour), max(query, neighbour)): min(1.0, float(similarity))
        for query, neighbour, similarity in nearest
        if similarity >= _MIN_DUPLICATE_SIMILARITY
    }
    return [
        {"a": recordings[first].name, "b": recordings[second].name, "cosine": similarity}
        for (first, second), similarity in sorted(similarity_by_pair.items(), key=lambda item: -item[1])
    ]
