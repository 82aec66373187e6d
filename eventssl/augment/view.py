"""`View`: a batch of augmented frames, and the geometry that produced them."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ..data.arrays import copy_to_device
from ..errors import EventSSLError
from .temporal import TemporalTransform
from .warp import SpatialWarp

Transform = TypeVar("Transform", SpatialWarp, TemporalTransform)


@dataclass(frozen=True)
class View:
    """Augmented frames, and the geometry that produced them. A custom view maker provides only the frames."""

    frames: Tensor  # event counts [B, T, 2, h, w]
    _warp: SpatialWarp | None = None
    _temporal: TemporalTransform | None = None

    @property
    def grid(self) -> Tensor:
        """[B, h, w, 2]: the x and y in the clip that each pixel shows, from -1 to 1, as `grid_sample` takes them."""
        grid, _ = _require_view_geometry(self._warp).compute_sampling_grid(len(self.frames), self._device)
        return grid

    @property
    def visible(self) -> Tensor:
        """[B, h, w]: False where a pixel is cut out or lies outside the clip."""
        grid, is_erased = _require_view_geometry(self._warp).compute_sampling_grid(len(self.frames), self._device)
        return ~is_erased & (grid.abs() < 1).all(-1)

    @property
    def stretch(self) -> Tensor:
        """[B, 2]: the start and the stop of each view, as fractions of the clip's duration."""
        return copy_to_device(
            _require_view_geometry(self._temporal).time_crop_interval.astype(np.float32), self._device
        )

    @property
    def reversed(self) -> Tensor:
        """[B]: True where time is reversed."""
        return copy_to_device(_require_view_geometry(self._temporal).is_reversed.copy(), self._device)

    @property
    def swapped(self) -> Tensor:
        """[B]: True where the ON and OFF channels are swapped."""
        return copy_to_device(_require_view_geometry(self._temporal).is_swapped.copy(), self._device)

    def get_warp_at_clip_end(self) -> SpatialWarp:
        """Return the spatial transform, for labels that hold at the clip's end. Raise if a view ends elsewhere."""
        temporal = _require_view_geometry(self._temporal)
        if temporal.is_reversed.any() or (temporal.time_crop_interval[:, 1] < 1).any():
            raise EventSSLError(
                "points and boxes hold at the end of a clip, but this view is reversed or ends earlier; "
                "draw it with LocalizationViews.from_views(views)"
            )
        return _require_view_geometry(self._warp)

    @property
    def _device(self) -> torch.device:
        return self.frames.device


def _require_view_geometry(transform: Transform | None) -> Transform:
    if transform is None:
        raise EventSSLError("this method needs a view's geometry, which a custom view maker does not provide")
    return transform
