"""Neuromorphic Data Augmentation (Li et al., ECCV 2022, sections 4.1 and 4.2)."""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..errors import EventSSLError
from .sampler import AugmentationParameterSampler
from .warp import SpatialWarp

Array = TypeVar("Array", Tensor, np.ndarray)


class _AugmentationMagnitudes(NamedTuple):
    """The maximum magnitude of each transform. Pixels refer to a frame of `_REFERENCE_SIDE_PX`."""

    roll_px: int
    rotation_degrees: int
    cutout_px: int
    shear: float


# Table 2 of the paper, by N.
_INTENSITIES = {
    1: _AugmentationMagnitudes(3, 15, 8, 0.15),
    2: _AugmentationMagnitudes(5, 30, 16, 0.30),
    3: _AugmentationMagnitudes(7, 45, 24, 0.45),
}
_REFERENCE_SIDE_PX = 48


@dataclass(frozen=True)
class NDA:
    """Flip with probability 0.5, and apply `m` of roll, rotation, shear and cutout at intensity `n`.

    Each sample gets its own random parameters, which all its time steps and both polarities share.

    Args:
        m: how many of the four transforms to apply, from 1 to 4.
        n: their intensity, from 1 to 3.
        flip: whether to flip horizontally. Disable it where a flip changes the label, as with digits.

    Example:
        views = NDA(m=3, n=2)(frames)
    """

    m: int = 1
    n: int = 2
    flip: bool = True

    def __post_init__(self) -> None:
        if self.m not in range(1, 5) or self.n not in _INTENSITIES:
            raise EventSSLError(f"NDA needs m in 1..4 and n in 1..3, got m={self.m}, n={self.n}")

    def __call__(self, frames: Array, generator: torch.Generator | None = None) -> Array:
        """Augment `frames` [T, 2, H, W] or [B, T, 2, H, W]. The result has the same shape and type."""
        if isinstance(frames, np.ndarray):
            if frames.dtype.names:
                raise EventSSLError("NDA takes frames, not events; put it after tonic's ToFrame")
            return self(torch.from_numpy(frames.copy()), generator).numpy()
        if frames.ndim not in (4, 5):
            raise EventSSLError(f"NDA takes frames [T, 2, H, W] or [B, T, 2, H, W], got {list(frames.shape)}")
        batch = frames if frames.ndim == 5 else frames[None]
        warp = self.sample_warp(
            SpatialWarp.create_identity_warp(batch), AugmentationParameterSampler(len(batch), generator)
        )
        return warp.warp_frames(batch).view(frames.shape)

    def sample_warp(self, warp: SpatialWarp, sampler: AugmentationParameterSampler) -> SpatialWarp:
        """Return `warp` with a random cutout, shear, rotation, roll and flip for each of the sampler's views."""
        intensity = _INTENSITIES[self.n]
        has_roll, has_rotation, has_cutout, has_shear = (sampler.draw_standard_uniform(4).argsort(1) < self.m).T

        max_cutout_px = _scale_length_to_frame_size(intensity.cutout_px, min(warp.width, warp.height))
        cutout_px = sampler.draw_integers(1, max_cutout_px) * has_cutout
        left = sampler.draw_integers(0, warp.width - 1) - cutout_px // 2
        top = sampler.draw_integers(0, warp.height - 1) - cutout_px // 2
        warp = warp.with_cutout(left, top, cutout_px, cutout_px)

        shear = sampler.draw_uniform(-intensity.shear, intensity.shear) * has_shear
        degrees = sampler.draw_uniform(-intensity.rotation_degrees, intensity.rotation_degrees) * has_rotation
        warp = warp.with_shear_rotation(shear, degrees)

        max_roll_x = _scale_length_to_frame_size(intensity.roll_px, warp.width)
        max_roll_y = _scale_length_to_frame_size(intensity.roll_px, warp.height)
        roll_x = sampler.draw_integers(-max_roll_x, max_roll_x) * has_roll
        roll_y = sampler.draw_integers(-max_roll_y, max_roll_y) * has_roll
        warp = warp.with_roll(roll_x, roll_y)

        return warp.with_flip(sampler.draw_bernoulli(0.5)) if self.flip else warp


def _scale_length_to_frame_size(length_px: int, side_px: int) -> int:
    """Convert a length in the paper's 48 px frame to one in a frame of `side_px`."""
    return max(1, round(length_px * side_px / _REFERENCE_SIDE_PX))
