"""Select each baseline's best feature variant on training labels, and score it as the encoder is scored."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from torch import Tensor

from ..data.clips.store import ClipStore
from ..models.encoder import Encoder
from ..models.whitening import Whitening
from ..results import Scores
from .baselines import BaselineFeatureExtractor, build_baseline_feature_extractors, compute_raw_frame_features
from .folds import Fold, RecordingLabelsAndGroups
from .knn import KnnSettings, compute_knn_selection_score, evaluate_knn

_MAX_SELECTION_CLIPS = 2000


class BaselineFeatures(NamedTuple):
    """The selected feature variant of a baseline."""

    name: str  # of the variant, which results report as `readout`
    features: ndarray  # [recordings, D]
    whitening: Whitening | None  # that `features` have passed through


def extract_baseline_features(
    encoder: Encoder,
    training_clips: ClipStore,
    clips: ClipStore,
    label_set: RecordingLabelsAndGroups,
    train_indices: ndarray,
    score_features: Callable[[ndarray, RecordingLabelsAndGroups], float],
    seed: int,
    raw_extractor: Callable[[Tensor], Tensor] = compute_raw_frame_features,
) -> dict[str, BaselineFeatures]:
    """Return each baseline's features of `clips`, in the variant that scores best on the training recordings.

    Args:
        encoder: the encoder that the baselines are compared with.
        training_clips: calibrate batch norm and fit the whitenings. Their labels are not used.
        clips: the clips to extract features of.
        label_set: the labels of the recordings in `clips`.
        train_indices: the recordings in `clips` whose labels may be used to select a variant.
        score_features: maps features [N, D] and their labels to a score; higher is better.
        seed: of the untrained network's weights.
        raw_extractor: maps frames [B, T, 2, H, W] to the features [B, D] of the `raw_frames` baseline.
    """
    shuffled_indices = np.random.default_rng(0).permutation(train_indices)
    sample_indices = np.sort(clips.limit_recordings_by_clip_count(shuffled_indices, _MAX_SELECTION_CLIPS))
    sample_labels = label_set.select_recordings(sample_indices)

    def score_feature_variants(baseline: BaselineFeatureExtractor) -> list[float]:
        variants = baseline.extract_feature_variants(clips.select_recordings(sample_indices))
        return [score_features(features, sample_labels) for features in variants.values()]

    def select_best_feature_variant(baseline: BaselineFeatureExtractor) -> BaselineFeatures:
        variants = baseline.extract_feature_variants(clips)
        best_name = max(variants, key=lambda name: score_features(variants[name][sample_indices], sample_labels))
        return BaselineFeatures(best_name, variants[best_name], baseline.get_whitening(best_name))

    baselines = build_baseline_feature_extractors(encoder, training_clips, seed, score_feature_variants, raw_extractor)
    return {name: select_best_feature_variant(baseline) for name, baseline in baselines.items()}


def evaluate_knn_baselines(
    encoder: Encoder,
    training_clips: ClipStore,
    clips: ClipStore,
    label_set: RecordingLabelsAndGroups,
    folds: list[Fold],
    settings: KnnSettings,
    seed: int,
) -> dict[str, Scores]:
    """Return each baseline's kNN scores on `folds`. Its variant is selected on the first fold's training recordings.

    The other arguments are those of `extract_baseline_features`.
    """
    score_features = partial(compute_knn_selection_score, settings=settings)
    train_indices, _ = folds[0]
    variants = extract_baseline_features(encoder, training_clips, clips, label_set, train_indices, score_features, seed)
    return {
        name: {**evaluate_knn(variant.features, label_set, folds, settings).scores, "readout": variant.name}
        for name, variant in variants.items()
    }
