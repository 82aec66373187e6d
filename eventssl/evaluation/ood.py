"""Fit and apply a model's out-of-distribution (OOD) detector."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import linear, normalize, one_hot

from ..data.clips.store import ClipStore
from ..data.splits.label_budget import sample_balanced_indices
from ..models.encoder import Encoder, use_seed
from ..models.ood import OODDetector, compute_ood_score_terms
from .features import average_outputs_per_recording
from .folds import Fold, create_stratified_folds, create_time_block_folds
from .linear import fit_balanced_ridge
from .partial_whitening import fit_partial_whitening

MAX_OOD_EXAMPLES = 2048
_SPACE_DIM = 128
_EXAMPLE_DIM = 64
_RIDGE_PENALTY = 1
MIN_HELD_OUT_CLIPS = 25
_FALSE_POSITIVE_RATE = 0.03  # the fraction of in-distribution clips that the detector marks


def fit_ood_detector(
    encoder: Encoder, clips: ClipStore, labels: ndarray, held_out_clips: ClipStore | None = None
) -> OODDetector:
    """Fit a detector, and cross-validate its threshold over blocks of each class's clips.

    Args:
        encoder: gives the features.
        clips: in-distribution clips, of which at most `MAX_OOD_EXAMPLES` are kept.
        labels: [recordings] the class index of each recording in `clips`.
        held_out_clips: in-distribution clips that `encoder` was not trained on. A network scores its training clips
            higher than new ones, so these may lower the threshold.
    """
    clip_labels = np.unique(labels, return_inverse=True)[1][clips.table["recording"]]
    example_indices = np.sort(sample_balanced_indices(clip_labels, MAX_OOD_EXAMPLES, seed=0))
    features, rates = _extract_features_and_rates(encoder, clips.select_clips(example_indices))
    targets = one_hot(torch.from_numpy(clip_labels[example_indices])).float()

    unit_rates = normalize(rates)
    with use_seed(0):
        _, _, rate_basis = torch.svd_lowrank(unit_rates, min(_EXAMPLE_DIM, *rates.shape))
    examples = unit_rates @ rate_basis
    detector = OODDetector(encoder.dim, targets.shape[1], examples.shape, _SPACE_DIM, len(rate_basis))
    detector.rate_basis = rate_basis
    detector.examples = examples
    detector.space = fit_partial_whitening(features.numpy(), encoder.whitening, max_dim=_SPACE_DIM)
    points = normalize(detector.space(features))
    detector.weight, detector.bias = fit_balanced_ridge(points, targets, _RIDGE_PENALTY)

    if clips.framing.window_ms:  # A contiguous fifth of a recording can hold a pose that the rest lacks.
        folds = create_time_block_folds(clip_labels[example_indices], clips.event_ranges[example_indices])
    else:
        folds = create_stratified_folds(clip_labels[example_indices], contiguous=True)
    if not folds:
        return detector  # Its default threshold marks no clip.
    score_terms = torch.cat([_compute_held_out_ood_score_terms(examples, points, targets, fold) for fold in folds])
    detector.scales = 1 / score_terms.std(0).clamp_min(1e-3)
    threshold = estimate_ood_threshold(score_terms @ detector.scales)
    if held_out_clips is not None and len(held_out_clips) >= MIN_HELD_OUT_CLIPS:
        held_out_inputs = _extract_features_and_rates(encoder, held_out_clips.sample_clips(MAX_OOD_EXAMPLES))
        threshold = threshold.minimum(estimate_ood_threshold(detector.compute_score(*held_out_inputs)))
    detector.threshold = threshold
    return detector


def detect_ood_recordings(detector: OODDetector, encoder: Encoder, clips: ClipStore) -> ndarray:
    """Return a mask [recordings] of the recordings in which most clips are out of distribution."""
    detector = detector.to(encoder.device)
    encoder.eval()

    def detect_ood_clips(frames: Tensor) -> Tensor:
        rates = encoder.compute_rates(frames)
        return detector(encoder.apply_whitening(rates), rates)[:, None]

    return average_outputs_per_recording(detect_ood_clips, clips, encoder.device)[:, 0] > 0.5


def _extract_features_and_rates(encoder: Encoder, clips: ClipStore) -> tuple[Tensor, Tensor]:
    """Return each recording's mean features [recordings, dim] and firing rates [recordings, D], on the CPU."""
    rates = torch.from_numpy(average_outputs_per_recording(encoder.eval().compute_rates, clips, encoder.device))
    return encoder.apply_whitening(rates.to(encoder.device)).cpu(), rates


def _compute_held_out_ood_score_terms(examples: Tensor, points: Tensor, targets: Tensor, fold: Fold) -> Tensor:
    """Return the score terms of the fold's evaluation examples, from a detector of its training examples only."""
    train_indices, eval_indices = fold
    weight, bias = fit_balanced_ridge(points[train_indices], targets[train_indices], _RIDGE_PENALTY)
    cosines = examples[eval_indices] @ examples[train_indices].T
    return compute_ood_score_terms(cosines, linear(points[eval_indices], weight, bias))


def estimate_ood_threshold(scores: Tensor, false_positive_rate: float = _FALSE_POSITIVE_RATE) -> Tensor:
    """Return the quantile of the in-distribution `scores` [N] at `false_positive_rate`."""
    rank = int(false_positive_rate * (len(scores) + 1))
    if not rank:  # There are too few scores to estimate that quantile.
        return scores.min() - scores.std()
    return scores.sort().values[rank - 1]
