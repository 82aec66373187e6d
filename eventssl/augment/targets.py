"""Views for keypoints and boxes, and the functions that move those targets with a view's frames.

Coordinates are fractions of the frame, from 0 at the left edge of the first pixel to 1 at the right edge of the last.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..data.arrays import copy_to_device
from ..errors import EventSSLError
from .sampler import AugmentationParameterSampler
from .temporal import TemporalTransform
from .view import View
from .views import Views

_MIN_VISIBLE_BOX_FRACTION = 0.25  # of a box's area
_OPPOSITE_SIDES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD_PATTERN = re.compile(r"(?i:left|right)|[A-Z]?(?:(?!left|right)[a-z])+|[A-Z]+(?![a-z])|\d+")


def find_mirror_indices(names: Sequence[str]) -> list[int] | None:
    """Return the index of the keypoint that each one becomes in a horizontal flip, or None if `names` do not tell.

    Names that differ only in `left` and `right`, or `l` and `r`, swap. Beside such a pair, a name without a side is on
    the axis of symmetry, and so is a single point.
    """
    words = [tuple(word.lower() for word in _WORD_PATTERN.findall(name)) for name in names]
    index_by_words = {name_words: index for index, name_words in enumerate(words)}
    mirrored_words = [tuple(_OPPOSITE_SIDES.get(word, word) for word in name_words) for name_words in words]
    has_sides = mirrored_words != words
    if len(index_by_words) < len(names) or not index_by_words.keys() >= set(mirrored_words):
        return None
    return [index_by_words[name_words] for name_words in mirrored_words] if has_sides or len(names) < 2 else None


class LocalizationViews(Views):
    """Views that end where their clip does and never reverse time, so that a label of that instant stays true."""

    @classmethod
    def from_views(cls, views: Views, keypoint_names: Sequence[str] = ()) -> Self:
        """Return `views` for keypoints or boxes. They flip only if each keypoint's mirror image is known."""
        excluded = {"time", "flip"} if find_mirror_indices(keypoint_names) is None else {"time"}
        return cls(views.settings, tuple(name for name in views.invariant_to if name not in excluded), views.stack)

    def _sample_temporal_transform(
        self, bin_count: int, clip_frame_count: int, sampler: AugmentationParameterSampler
    ) -> TemporalTransform:
        temporal = super()._sample_temporal_transform(bin_count, clip_frame_count, sampler)
        return replace(temporal, start_bin=bin_count - temporal.bins_per_frame * temporal.frame_count)


def move_points(view: View, points: Tensor, names: Sequence[str] = ()) -> Tensor:
    """Return the positions [B, K, 2] in `view` of a clip's `points` [B, K, 2]. They are NaN outside the view.

    Args:
        names: the K keypoints' names. With them, left and right points swap in a flipped view.
    """
    warp = view.get_warp_at_clip_end()
    moved_points = warp.warp_points(points.float())
    if not names:
        return moved_points
    is_flipped = warp.compute_determinants(len(points), points.device) < 0
    mirror_indices = find_mirror_indices(names)
    if mirror_indices is None:
        if warp.has_flips:
            raise EventSSLError(
                f"a view is flipped, but the keypoints {', '.join(names)} do not form left and right pairs; "
                "draw it with LocalizationViews.from_views(views, names)"
            )
        return moved_points
    swapped_points = moved_points[:, copy_to_device(np.array(mirror_indices), points.device)]
    return swapped_points.where(is_flipped[:, None, None], moved_points)


def move_boxes(view: View, boxes: Tensor) -> Tensor:
    """Return the boxes [B, M, 5] in `view` that enclose a clip's `boxes`: x, y, width, height and class index.

    Padding rows are (0, 0, 0, 0, -1). A box of which less than a quarter stays in the view becomes padding.
    """
    warp = view.get_warp_at_clip_end()
    starts, sizes, classes = boxes.float().split([2, 2, 1], -1)
    moved_starts, moved_stops = warp.warp_boxes(starts, starts + sizes)
    moved_sizes = moved_stops - moved_starts
    unclipped_areas = sizes.prod(-1) * warp.compute_determinants(len(boxes), boxes.device).abs()[:, None]
    is_kept = (moved_sizes.prod(-1) > _MIN_VISIBLE_BOX_FRACTION * unclipped_areas)[..., None] & (classes >= 0)
    return torch.cat([moved_starts.where(is_kept, 0), moved_sizes.where(is_kept, 0), classes.where(is_kept, -1)], -1)
