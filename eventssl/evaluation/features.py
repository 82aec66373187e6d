"""Run an encoder over clips: features and probabilities per recording, and the statistics that are fitted to them."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import normalize

from ..augment.views import ViewMaker
from ..data.arrays import sample_fixed_indices
from ..data.clips.protocol import ClipDataset
from ..data.clips.store import ClipStore
from ..errors import EventSSLError
from ..models.encoder import Encoder
from ..models.model import Model
from ..models.whitening import Whitening

EncoderT = TypeVar("EncoderT", bound=Encoder)
MAX_WHITENING_CLIPS = 8192
_MAX_BATCH_NORM_CLIPS = 512
_BATCH_NORM_BATCH_SIZE = 64


@torch.no_grad()
def average_outputs_per_recording(
    function: Callable[[Tensor], Tensor],
    clips: ClipStore,
    device: torch.device,
    views: ViewMaker | None = None,
    seed: int = 0,
) -> ndarray:
    """Apply `function` to every clip, and average its outputs over each recording's clips.

    Args:
        function: maps frames [B, T, 2, H, W] on `device` to outputs [B, D].
        views: if given, `function` receives one random view of each clip, drawn from `seed`.

    Returns:
        [recordings, D] as float32. A recording without clips has zeros.
    """
    recording_indices = torch.from_numpy(clips.table["recording"].copy())
    generator = torch.Generator(device).manual_seed(seed)
    sums = None
    for indices in clips.iterate_batch_indices(device):
        if views:
            frames = views(clips.load_batch(indices, device), clips.framing.steps, generator)
        else:
            frames = clips.load_frames(indices, device)
        outputs = function(frames).float().cpu()
        if sums is None:
            sums = torch.zeros(clips.recording_count, outputs.shape[1])
        sums.index_add_(0, recording_indices[indices], outputs)
    if sums is None or not sums.sum().isfinite():
        raise EventSSLError("the encoder's outputs are not finite; its training diverged, or its file is damaged")
    return sums.div_(recording_indices.bincount().clamp_min(1)[:, None]).numpy()


def extract_features(encoder: Encoder, clips: ClipStore) -> ndarray:
    """Return each recording's mean features [recordings, D]. This puts `encoder` in evaluation mode."""
    return average_outputs_per_recording(encoder.eval(), clips, encoder.device)


def predict_probabilities(model: Model, clips: ClipStore) -> ndarray:
    """Return class probabilities [recordings, classes].

    A recording's logits are averaged over its windows, which is the same as classifying their mean features.
    """
    logits = average_outputs_per_recording(model.eval().classify, clips, model.device)
    return torch.from_numpy(logits).softmax(1).numpy()


def calibrate_batch_norm(encoder: EncoderT, clips: ClipDataset) -> EncoderT:
    """Set the batch-norm statistics in place from unaugmented frames, which differ from the views used in training."""
    indices = sample_fixed_indices(len(clips), _MAX_BATCH_NORM_CLIPS)
    batches = np.array_split(indices, math.ceil(len(indices) / _BATCH_NORM_BATCH_SIZE))
    encoder.calibrate(
        clips.load_batch(batch, encoder.device).unflatten(1, (clips.framing.steps, -1)).sum(2) for batch in batches
    )
    return encoder


def fit_encoder_whitening(encoder: Encoder, clips: ClipStore) -> None:
    """Replace `encoder.whitening` with one that is fitted to `clips`, or with None if `settings.whiten` is 0."""
    encoder.whitening = None
    if encoder.settings.whiten:
        features = torch.from_numpy(extract_features(encoder, clips.sample_clips(MAX_WHITENING_CLIPS)))
        encoder.whitening = Whitening.from_features(features, encoder.settings.whiten).to(encoder.device)


def compute_collapse_metrics(features: Tensor) -> dict[str, float]:
    """Measure how far `features` [B, D] are from a collapse.

    Returns:
        `spread`, the RMS distance of the normalised features from their mean: 0 if all are equal, and at most 1.
        `rank`, the effective rank (RankMe): the exponential of the entropy of the singular values.
    """
    unit_features = normalize(features.float().cpu().nan_to_num())
    centred = unit_features - unit_features.mean(0)
    singular_fractions = normalize(torch.linalg.svdvals(centred), 1, 0)
    return {
        "spread": centred.square().sum(1).mean().sqrt().item(),
        "rank": torch.special.entr(singular_fractions).sum().exp().item(),
    }
