"""The two ends of an encoder: the scaling of its input counts, and the readout of features from a stage's map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from ..errors import EventSSLError
from .backbones import Stage
from .layers import pool_to_grid


class ScalingConstants(NamedTuple):
    max_value: float = 4.0  # of a root over the mean
    min_density: float = 0.002  # it bounds the gain of a nearly empty frame
    reference_density: float = 0.06  # a frame with about this fraction of non-zero elements has a gain of 1
    density_exponent: float = 0.0  # 1 would preserve a frame's sum, 0.5 its energy, and 0 gives no gain


class EventCountScaling(NamedTuple):
    """Divides the square roots of counts by their mean over the non-zero elements, and clamps them.

    The result does not depend on the counts' scale, and a hot pixel barely changes it. It may then be amplified
    according to the fraction of elements that are non-zero. `kernels/cpu/clip_io.py` computes the same for one clip.
    """

    constants: ScalingConstants | None  # None leaves the counts as they are
    is_causal: bool = True  # each frame is scaled independently of the others

    def scale_counts(self, frames: Tensor) -> Tensor:
        """[B, T, 2, H, W] -> the same shape."""
        if self.constants is None:
            return frames
        max_value, min_density, reference_density, density_exponent = self.constants
        dims = (2, 3, 4) if self.is_causal else (1, 2, 3, 4)
        roots = frames * frames.clamp_min(1e-12).rsqrt()  # On a CPU, this is several times faster than sqrt.
        active_count = roots.sign().sum(dims, keepdim=True)
        mean = roots.sum(dims, keepdim=True) / active_count.clamp_min(1)
        scaled = (roots / mean.clamp_min(1e-12)).clamp_max_(max_value)
        if not density_exponent:
            return scaled
        element_count = math.prod(frames.shape[dim] for dim in dims)
        relative_density = (active_count + min_density * element_count) / (reference_density * element_count)
        return scaled.mul_(relative_density.pow(-density_exponent))


SCALINGS = {
    # A slow or distant subject drives the neurons as a dense one does.
    "density": EventCountScaling(ScalingConstants(density_exponent=0.75)),
    "per_frame": EventCountScaling(ScalingConstants()),
    "relative": EventCountScaling(ScalingConstants(), is_causal=False),
    "counts": EventCountScaling(None),
}


def scale_counts_by_clip_mean(frames: Tensor) -> Tensor:
    """Scale counts [B, T, 2, H, W] relative to their clip's mean."""
    return SCALINGS["relative"].scale_counts(frames)


def stack_frames_as_channels(frames: Tensor, stack: int) -> Tensor:
    """[B, T, 2, H, W] -> [B, T / stack, 2 * stack, H, W]: successive frames become the channels of one step."""
    return frames.unflatten(1, (-1, stack)).flatten(2, 3)


def require_causal_scaling(scaling: str) -> None:
    if not SCALINGS[scaling].is_causal:
        raise EventSSLError(
            f"this encoder's {scaling} scaling uses the whole clip, so it cannot go one step at a time; "
            "train one with encoder.scaling=per_frame"
        )


class GridPoolingReadout(NamedTuple):
    """Averages one stage's map over grid x grid regions."""

    stage_index: int
    grid: int

    def __call__(self, maps: list[Tensor]) -> Tensor:
        """[B, T, C, h, w] for each stage -> [B, T, C * grid * grid]"""
        return pool_to_grid(maps[self.stage_index].permute(0, 1, 3, 4, 2), self.grid)

    def count_features(self, stages: Sequence[Stage]) -> int:
        return stages[self.stage_index].channels * self.grid**2

    def format_layer_and_grid(self, stages: Sequence[Stage]) -> str:
        return f"layer {stages[self.stage_index].name}, {self.grid}x{self.grid} grid"
