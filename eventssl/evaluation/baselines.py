"""The baselines that an encoder is compared with: its network untrained, and raw frames.

A baseline has several feature variants, such as plain and whitened. The best is selected without test data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from ..augment.views import ViewMaker
from ..data.clips.store import ClipStore
from ..models.encoder import Encoder
from ..models.readout import GridPoolingReadout, scale_counts_by_clip_mean
from ..models.whitening import DEFAULT_WHITENING_DIM, Whitening
from .features import MAX_WHITENING_CLIPS, average_outputs_per_recording, calibrate_batch_norm

_GRID_SIZES = (1, 2, 4, 8)
_MAX_READOUT_DIM = 4096  # The encoder's configured readout may be wider.
_MAX_DOWNSAMPLED_SIDE = 48
_WHITENED_SUFFIX = ", whitened"


def compute_raw_frame_features(frames: Tensor) -> Tensor:
    """Sum `frames` [B, T, 2, H, W] over time, scale them as an encoder's input, and flatten them to [B, 2 * H * W]."""
    return scale_counts_by_clip_mean(frames.sum(1, keepdim=True)).flatten(1)


def compute_downsampled_raw_features(frames: Tensor) -> Tensor:
    """Like `compute_raw_frame_features`, but pooled to a size that a linear probe can be fitted to."""
    height, width = (min(side, _MAX_DOWNSAMPLED_SIDE) for side in frames.shape[-2:])
    return compute_raw_frame_features(adaptive_avg_pool2d(frames.sum(1), (height, width))[:, None])


def list_candidate_readouts(encoder: Encoder) -> list[GridPoolingReadout]:
    """Return the encoder's readout, and then every stage on each grid that fits that stage's feature map."""
    readouts = [encoder.readout]
    for index, stage in enumerate(encoder.stages):
        side = min(encoder.framing.size) // stage.stride if stage.stride else 1
        readouts += [
            GridPoolingReadout(index, grid)
            for grid in _GRID_SIZES
            if grid <= max(side, 1) and stage.channels * grid**2 <= _MAX_READOUT_DIM
        ]
    return list(dict.fromkeys(readouts))


@dataclass(frozen=True)
class BaselineFeatureExtractor:
    """A feature extractor that computes several named variants in one pass."""

    extractor: Callable[[Tensor], Tensor]  # frames [B, T, 2, H, W] -> the plain variants, concatenated to [B, D]
    variant_dims: dict[str, int]  # of each plain variant, in that order
    device: torch.device
    whitenings: dict[str, Whitening] = field(default_factory=dict)  # by the name of the plain variant

    @classmethod
    def from_raw_frames(
        cls, extractor: Callable[[Tensor], Tensor], clips: ClipStore, device: torch.device
    ) -> "BaselineFeatureExtractor":
        """Build a baseline with one variant. The first of `clips` gives its dimension."""
        dim = extractor(clips.load_frames(np.arange(1))).shape[1]
        return cls(extractor, {"summed frames": dim}, device)

    @classmethod
    def from_network(cls, network: Encoder, readouts: Sequence[GridPoolingReadout]) -> "BaselineFeatureExtractor":
        """Build a baseline with one variant for each distinct readout of `network`."""
        readouts_by_name = {readout.format_layer_and_grid(network.stages): readout for readout in readouts}
        stage_indices = {readout.stage_index for readout in readouts}

        def extract_readouts(frames: Tensor) -> Tensor:
            mean_maps = [
                stage_map.mean(1, keepdim=True) if index in stage_indices else stage_map
                for index, stage_map in enumerate(network.maps(frames))
            ]
            return torch.cat([readout(mean_maps)[:, 0] for readout in readouts_by_name.values()], 1)

        variant_dims = {name: readout.count_features(network.stages) for name, readout in readouts_by_name.items()}
        return cls(extract_readouts, variant_dims, network.device)

    def get_whitening(self, variant_name: str) -> Whitening | None:
        """Return the whitening that a variant has passed through, or None for a plain variant."""
        if not variant_name.endswith(_WHITENED_SUFFIX):
            return None
        return self.whitenings[variant_name.removesuffix(_WHITENED_SUFFIX)]

    def extract_feature_variants(
        self, clips: ClipStore, views: ViewMaker | None = None, seed: int = 0
    ) -> dict[str, ndarray]:
        """Return each variant's features [recordings, D], of plain clips or of `views` that are drawn from `seed`."""
        concatenated = torch.from_numpy(average_outputs_per_recording(self.extractor, clips, self.device, views, seed))
        variants = dict(zip(self.variant_dims, concatenated.split(list(self.variant_dims.values()), 1), strict=True))
        variants |= {name + _WHITENED_SUFFIX: whitening(variants[name]) for name, whitening in self.whitenings.items()}
        return {name: features.numpy() for name, features in variants.items()}

    def with_whitened_feature_variants(self, training_clips: ClipStore, dim: int) -> "BaselineFeatureExtractor":
        """Add a copy of each variant that is whitened to at most `dim` dimensions, fitted to `training_clips`."""
        variants = self.extract_feature_variants(training_clips.sample_clips(MAX_WHITENING_CLIPS))
        whitenings = {name: Whitening.from_features(torch.from_numpy(variants[name]), dim) for name in variants}
        return replace(self, whitenings=whitenings)


def build_baseline_feature_extractors(
    encoder: Encoder,
    training_clips: ClipStore,
    seed: int,
    score_variants: Callable[[BaselineFeatureExtractor], Sequence[float]],
    raw_extractor: Callable[[Tensor], Tensor] = compute_raw_frame_features,
) -> dict[str, BaselineFeatureExtractor]:
    """Return the `untrained` and `raw_frames` baselines, each with plain and whitened variants.

    The untrained network has the readout of `encoder`, and the candidate readout that scores best.

    Args:
        training_clips: calibrate batch norm and fit the whitenings.
        seed: of the untrained network's weights.
        score_variants: returns a score for each variant of a baseline; higher is better.
        raw_extractor: maps frames [B, T, 2, H, W] to the features [B, D] of `raw_frames`.
    """
    network = calibrate_batch_norm(encoder.create_untrained_copy(seed).to(encoder.device), training_clips)
    candidates = list_candidate_readouts(encoder)
    best_readout = candidates[0]
    if len(candidates) > 1:
        best_readout = candidates[
            int(np.argmax(score_variants(BaselineFeatureExtractor.from_network(network, candidates))))
        ]
    baselines = {
        "untrained": BaselineFeatureExtractor.from_network(network, [encoder.readout, best_readout]),
        "raw_frames": BaselineFeatureExtractor.from_raw_frames(raw_extractor, training_clips, encoder.device),
    }
    whitening_dim = encoder.settings.whiten or DEFAULT_WHITENING_DIM
    return {
        name: plain.with_whitened_feature_variants(training_clips, whitening_dim) for name, plain in baselines.items()
    }
