"""Detects classes that differ in a cue that a robust model discards: the subject's position, size or speed.

A cue is required if it separates some pair of classes that the encoder's features confuse once the cue is removed. A
cue that merely correlates with the class, as it does when each class was recorded once, is not required. Few labels
confuse some pairs by chance, so the confusion must be significant, unless the cue alone separates all the classes.
"""

from functools import cache

import numpy as np
import torch
from numpy import ndarray
from scipy.stats import binom
from torch.nn.functional import adaptive_avg_pool2d, cosine_similarity, linear, normalize, one_hot

from ..augment.views import Views
from ..data.clips.store import ClipStore
from ..data.settings import Cue
from ..data.splits.label_budget import rank_within_class, sample_balanced_indices
from ..models.encoder import Encoder
from .features import average_outputs_per_recording
from .folds import Fold, create_time_block_folds
from .linear import fit_balanced_ridge
from .partial_whitening import whiten_partially

_MAX_CLIPS = 2000
_MAX_CLIPS_PER_CLASS = 60
_VIEW_COUNT = 2
_NEIGHBOUR_COUNT = 3
_RIDGE_PENALTY = 0.3
_MAX_CUE_ERROR = 0.1  # of a cue that separates two classes
_SIGNIFICANCE_LEVEL = 0.05  # over all pairs of classes
# The error that features of classes with different shapes may have: on unchanged clips, and on views.
_TOLERATED_CLIP_ERROR = 0.15
_TOLERATED_VIEW_ERROR = 0.25
# If a cue separates all classes, an error of `_CONFUSION_SCALE / sqrt(clips)`, within these limits, is enough.
_CONFUSION_SCALE = 1.3
_CONFUSION_LIMITS = 0.1, 0.3


def _measure_cues(clips: ClipStore) -> list[tuple[Cue, ndarray]]:
    """Return each cue's values [clips, D]. Speed has two measures: the event rate, and how much the image changes."""
    boxes = clips.table["box"].astype(float)
    duration_us = clips.table["stop_us"] - clips.table["start_us"]

    def measure_image_change(frames: torch.Tensor) -> torch.Tensor:
        first, second = (adaptive_avg_pool2d(half.sum((1, 2)), 8).flatten(1) for half in frames.tensor_split(2, 1))
        return 1 - cosine_similarity(first, second)[:, None]

    image_change = average_outputs_per_recording(measure_image_change, clips, torch.device("cpu"))
    return [
        ("position", boxes[:, :2] + boxes[:, 2:] / 2),
        ("size", np.log1p(boxes[:, 2:].max(1, keepdims=True))),
        ("speed", np.log((clips.count_events_per_clip() + 1) / duration_us)[:, None]),
        ("speed", np.log(image_change + 1e-3)),
    ]


def _compute_pair_errors(scores: ndarray, labels: ndarray) -> ndarray:
    """Return the balanced error [classes, classes] of deciding between each two classes by `scores` [N, classes]."""
    true_class_scores = scores[np.arange(len(labels)), labels][:, None]
    losses = (scores > true_class_scores) + 0.5 * (scores == true_class_scores)
    errors = np.stack([losses[labels == label].mean(0) for label in range(scores.shape[1])])
    return (errors + errors.T) / 2


def _cross_validate_neighbours(values: ndarray, labels: ndarray, folds: list[Fold], k: int) -> ndarray:
    """Return the pair errors of the mean distance to the `k` nearest `values` [N, D] of each class."""
    scores = np.full((len(labels), labels.max() + 1), -np.inf)
    for train_indices, eval_indices in folds:
        distances = torch.cdist(torch.from_numpy(values[eval_indices]), torch.from_numpy(values[train_indices])).numpy()
        for label in np.unique(labels[train_indices]):
            scores[eval_indices, label] = -np.sort(distances[:, labels[train_indices] == label])[:, :k].mean(1)
    return _compute_pair_errors(scores, labels)


def _compute_feature_pair_errors(
    encoder: Encoder, views: Views | None, clips: ClipStore, labels: ndarray, folds: list[Fold]
) -> ndarray:
    """Return the pair errors on the features of the clips or of their `views`: the lower of ridge's and 1-NN's."""
    copy_count = _VIEW_COUNT if views else 1
    features = [
        average_outputs_per_recording(encoder.eval(), clips, encoder.device, views, seed) for seed in range(copy_count)
    ]
    points = normalize(torch.from_numpy(whiten_partially(np.concatenate(features), encoder.whitening)))
    offsets = len(labels) * np.arange(copy_count)[:, None]
    folds = [((train + offsets).ravel(), (held_out + offsets).ravel()) for train, held_out in folds]
    labels = np.tile(labels, copy_count)
    targets = one_hot(torch.from_numpy(labels)).float()
    scores = torch.empty_like(targets)
    for train_indices, eval_indices in folds:
        weight, bias = fit_balanced_ridge(points[train_indices], targets[train_indices], _RIDGE_PENALTY)
        scores[eval_indices] = linear(points[eval_indices], weight, bias)
    neighbour_errors = _cross_validate_neighbours(points.numpy(), labels, folds, 1)
    return np.minimum(_compute_pair_errors(scores.numpy(), labels), neighbour_errors)


def _sample_clips_and_folds(clips: ClipStore, labels: ndarray) -> tuple[ClipStore, ndarray, list[Fold]]:
    """Return a balanced sample of the clips with a subject, their class indices from 0, and folds.

    Args:
        labels: [clips] class indices. A class with only one clip is left out.
    """
    candidates = np.flatnonzero(clips.has_subject | (not clips.framing.find_subject))
    candidates = candidates[np.bincount(labels[candidates], minlength=1)[labels[candidates]] > 1]
    sample = candidates[sample_balanced_indices(labels[candidates], _MAX_CLIPS, seed=0)]
    sample = np.sort(sample[rank_within_class(labels[sample]) < _MAX_CLIPS_PER_CLASS])
    clips = clips.select_clips(sample)
    labels = np.unique(labels[sample], return_inverse=True)[1]
    return clips, labels, create_time_block_folds(labels, clips.event_ranges)


def find_required_cues(encoder: Encoder, views: Views, clips: ClipStore, labels: ndarray) -> set[Cue]:
    """Return the cues without which some two classes cannot be told apart.

    Args:
        encoder: gives the features. It runs only if some cue separates two classes.
        views: they randomise size and speed, as those of a robust classifier do. The crop itself removes position.
        clips: training clips. Without `framing.find_subject`, only speed is tested.
        labels: [recordings] the class index of each recording in `clips`.
    """
    clips, labels, folds = _sample_clips_and_folds(clips, labels[clips.table["recording"]])
    class_sizes = np.bincount(labels)
    if len(class_sizes) < 2:
        return set()
    pairs = np.triu_indices(len(class_sizes), 1)
    pair_sizes = 2 * np.minimum.outer(class_sizes, class_sizes)[pairs]
    significance_level = _SIGNIFICANCE_LEVEL / len(pair_sizes)

    @cache
    def compute_feature_errors(uses_views: bool) -> ndarray:
        return _compute_feature_pair_errors(encoder, views if uses_views else None, clips, labels, folds)[pairs]

    required = set()
    for cue, values in _measure_cues(clips):
        cue_errors = _cross_validate_neighbours(values, labels, folds, _NEIGHBOUR_COUNT)[pairs]
        is_separated = cue_errors <= _MAX_CUE_ERROR
        is_significant = is_separated & (binom.cdf(cue_errors * pair_sizes, pair_sizes, 0.5) < significance_level)
        if not (is_significant.any() or is_separated.all()):
            continue
        errors = compute_feature_errors(cue != "position")
        tolerated_error = _TOLERATED_CLIP_ERROR if cue == "position" else _TOLERATED_VIEW_ERROR
        is_confused = binom.sf(np.ceil(errors * pair_sizes) - 1, pair_sizes, tolerated_error) < significance_level
        min_errors = np.maximum(3 * cue_errors, np.clip(_CONFUSION_SCALE / np.sqrt(pair_sizes), *_CONFUSION_LIMITS))
        if (is_significant & is_confused).any() or (is_separated.all() and (errors >= min_errors).any()):
            required.add(cue)
    return required
