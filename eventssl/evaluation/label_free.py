"""The checks of a pre-trained encoder that need no labels: feature collapse, and retrieval beside its baselines."""

from collections.abc import Mapping

import torch

from ..data.clips.store import ClipStore
from ..models.encoder import Encoder
from ..results import CollapseCheck, ValidationProbeScores
from .features import average_outputs_per_recording, compute_collapse_metrics
from .retrieval import evaluate_retrieval

MIN_COLLAPSE_CLIPS = 8  # The spread and the rank of fewer clips are not informative.
MIN_SPREAD = 0.01
MIN_RANK = 2
_MAX_COLLAPSE_CLIPS = 256
_MIN_RETRIEVAL_CLIPS = 32
_MAX_RETRIEVAL_CLIPS = 500
# Scoring a clip costs about as much as training on three, so this keeps the score to a few percent of a run.
_TRAINED_CLIPS_PER_RETRIEVAL_CLIP = 50


def has_collapsed(spread: float, rank: float) -> bool:
    """Return whether features with these `compute_collapse_metrics` have collapsed."""
    return spread < MIN_SPREAD or rank < MIN_RANK


def check_feature_collapse(encoder: Encoder, clips: ClipStore, last_step: Mapping[str, float]) -> CollapseCheck:
    """Measure the features of a sample of `clips` before whitening, which would hide a collapse.

    Args:
        last_step: the metrics of the last training step. A collapse in them counts too, since batch norm's running
            statistics can add a meaningless spread to collapsed features.
    """
    if "spread" in last_step and has_collapsed(last_step["spread"], last_step["rank"]):
        return {"collapsed": True, "spread": last_step["spread"], "rank": last_step["rank"]}
    sample = clips.sample_clips(_MAX_COLLAPSE_CLIPS)
    rates = average_outputs_per_recording(encoder.eval().compute_rates, sample, encoder.device)
    metrics = compute_collapse_metrics(torch.from_numpy(rates))
    return {"collapsed": has_collapsed(**metrics), "spread": metrics["spread"], "rank": metrics["rank"]}


def evaluate_sampled_retrieval(
    encoder: Encoder, clips: ClipStore, trained_clip_count: int, seed: int
) -> ValidationProbeScores:
    """Score retrieval on a sample of `clips` that is small beside `trained_clip_count`, the clips of all steps."""
    sample_size = trained_clip_count // _TRAINED_CLIPS_PER_RETRIEVAL_CLIP
    sample = clips.sample_clips(min(max(sample_size, _MIN_RETRIEVAL_CLIPS), _MAX_RETRIEVAL_CLIPS))
    scores = evaluate_retrieval(encoder.eval(), sample, seed)
    return {
        "retrieval": scores["retrieval"],
        "retrieval_ci95": scores["retrieval_ci95"],
        "tested": scores["tested"],
        "baselines": scores["baselines"],
    }
