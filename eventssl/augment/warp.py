"""`SpatialWarp`: spatial transforms, composed into one nearest-neighbour gather.

A warp maps each output pixel to one source pixel. Values are only moved or erased, so event counts stay integers.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import grid_sample

from ..data.arrays import copy_to_device
from ..kernels import get_kernel_backend
from . import gather_cpu
from .coordinates import compute_source_position

PerView = ndarray | float  # One value for each view, or one for all views.


@dataclass(frozen=True)
class SpatialWarp:
    """Crops, flips, rolls, rotates and shears, and cuts out each of V views, in that order."""

    width: int  # of the source, in pixels
    height: int
    output_size: tuple[int, int]  # width and height
    _cutout_box: tuple[PerView, ...] = (0, 0, 0, 0)  # left, top, right and bottom, from the centre
    _inverse_matrix: tuple[PerView, ...] = (1, 0, 0, 1)
    _roll: tuple[PerView, ...] = (0, 0)
    _mirror: PerView = 1  # -1 flips
    _zoom: tuple[PerView, ...] = (1, 1)
    _shift: tuple[PerView, ...] | Tensor = (0, 0)

    @classmethod
    def create_identity_warp(cls, frames: Tensor, output_size: tuple[int, int] | None = None) -> "SpatialWarp":
        """Return the identity warp of `frames` [..., H, W], which only resizes to `output_size` (width, height)."""
        height, width = frames.shape[-2:]
        return cls(width, height, output_size or (width, height))

    @property
    def has_flips(self) -> bool:
        return bool(np.any(np.less(self._mirror, 0)))

    def with_cutout(self, left: PerView, top: PerView, width: PerView, height: PerView) -> "SpatialWarp":
        """Erase a box, given in source pixels from the top left corner."""
        left = left - self.width / 2
        top = top - self.height / 2
        return replace(self, _cutout_box=(left, top, left + width, top + height))

    def with_shear_rotation(self, shear: PerView, degrees: PerView) -> "SpatialWarp":
        """Rotate clockwise, then shear along x. Pixels that come from outside the frame are zero."""
        cos = np.cos(np.deg2rad(degrees))
        sin = np.sin(np.deg2rad(degrees))
        return replace(self, _inverse_matrix=(cos, sin + shear * cos, -sin, cos - shear * sin))

    def with_roll(self, right_px: PerView, down_px: PerView) -> "SpatialWarp":
        return replace(self, _roll=(right_px, down_px))

    def with_flip(self, is_flipped: PerView) -> "SpatialWarp":
        return replace(self, _mirror=1 - 2 * is_flipped)

    def with_crop(self, side_fractions: tuple[PerView, ...], shift_px: tuple[PerView, ...] | Tensor) -> "SpatialWarp":
        """Show only a region of the source.

        Args:
            side_fractions: the region's width and height, as fractions of the source's.
            shift_px: the x and y of its centre, in pixels from the source's centre. A shift that was computed on the
                device is a tensor [V, 2].
        """
        return replace(self, _zoom=side_fractions, _shift=shift_px)

    def build_warp_parameter_table(self, view_count: int, device: torch.device) -> Tensor:
        """Return [view_count, 15]: the `parameters` of `compute_source_position` for each view."""
        shift = (0, 0) if isinstance(self._shift, Tensor) else self._shift
        columns = *self._cutout_box, *self._inverse_matrix, *self._roll, self._mirror, *self._zoom, *shift
        host_table = np.empty((view_count, len(columns)), np.float32)
        for column_index, column in enumerate(columns):
            host_table[:, column_index] = column
        table = copy_to_device(host_table, device)
        if isinstance(self._shift, Tensor):
            table[:, -2:] = self._shift
        return table

    def compute_sampling_grid(self, view_count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return the source x and y [V, h, w, 2] of each pixel, from -1 to 1, and the mask [V, h, w] of erased ones."""
        output_width, output_height = self.output_size
        x = (torch.arange(output_width, device=device) + 0.5) * (self.width / output_width) - self.width / 2
        y = (torch.arange(output_height, device=device) + 0.5) * (self.height / output_height) - self.height / 2
        parameters = self.build_warp_parameter_table(view_count, device).T[..., None, None].unbind()
        x, y, is_erased = compute_source_position(x, y[:, None], parameters, self.width / 2, self.height / 2)
        return torch.stack([x * (2 / self.width), y * (2 / self.height)], -1), is_erased

    def warp_points(self, points: Tensor) -> Tensor:
        """Map source `points` [V, N, 2] to the outputs, which inverts `compute_sampling_grid`.

        Coordinates are fractions of the frame. A point that leaves the frame becomes NaN; one under a cutout does not.
        """
        corners, is_inside = self._warp_rectangles(points, points)
        return corners[:, :, 0].where(is_inside[..., None], torch.nan)

    def warp_boxes(self, starts: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
        """Map boxes, given by their top left and bottom right corners [V, N, 2], to the boxes that enclose them.

        Coordinates are fractions of the frame. Results are clipped to the frame, so their size may be zero. Of a box
        that a roll cuts, the part with its centre is kept.
        """
        corners, _ = self._warp_rectangles(starts, stops)
        return corners.amin(2).clamp(0, 1), corners.amax(2).clamp(0, 1)

    def _warp_rectangles(self, starts: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output corners [V, N, 4, 2] of rectangles, and whether each centre [V, N] stays in the frame."""
        table = self.build_warp_parameter_table(len(starts), starts.device)[:, None, None]
        _, inverse_matrix, roll, mirror, zoom, shift = table.split([4, 4, 2, 1, 2, 2], -1)
        size = copy_to_device(np.array([self.width, self.height], np.float32), starts.device)
        left, top = starts.unbind(-1)
        right, bottom = stops.unbind(-1)
        corners = torch.stack([left, top, right, top, left, bottom, right, bottom], -1).unflatten(-1, (4, 2))

        corners = ((corners - 0.5) * size - shift) / (zoom * torch.cat([mirror, mirror.abs()], -1))
        is_in_crop = (corners.mean(2).abs() <= size / 2).all(-1)
        corners = corners.clamp(-size / 2, size / 2) + roll
        corners = corners - size * (corners.mean(2, keepdim=True) / size).round()
        x, y = corners.clamp(-size / 2, size / 2).unbind(-1)
        xx, xy, yx, yy = inverse_matrix.unbind(-1)
        corners = torch.stack([yy * x - xy * y, xx * y - yx * x], -1) / size + 0.5  # The determinant is 1.
        return corners, is_in_crop & ((corners.mean(2) - 0.5).abs() <= 0.5).all(-1)

    def compute_determinants(self, view_count: int, device: torch.device) -> Tensor:
        """Return [V]: the factor by which each view scales an area's fraction of the frame, negative if it flips."""
        mirror, zoom_x, zoom_y = self.build_warp_parameter_table(view_count, device)[:, 10:13].unbind(1)
        return mirror / (zoom_x * zoom_y)

    def warp_frames(self, frames: Tensor, source_indices: ndarray | None = None) -> Tensor:
        """Warp frames with nearest-neighbour sampling, optionally summing several input images into each output.

        Args:
            frames: [B, T, 2, H, W].
            source_indices: [V, T', 2, n]. Each output image is warped from the sum of these n of the B * T * 2 images
                in `frames`. Any index but the first may be -1, which is skipped. By default, each image is its own
                source.

        Returns:
            Frames [V, T', 2, h, w] or, by default, [B, T, 2, h, w], with the dtype of `frames`.
        """
        needs_float64 = frames.dtype in (torch.float64, torch.int32, torch.int64)
        images = frames.flatten(0, 2).to(torch.float64 if needs_float64 else torch.float32).contiguous()
        if source_indices is None:
            source_indices = np.arange(len(images)).reshape(*frames.shape[:3], 1)
        view_count, frame_count, polarity_count, term_count = source_indices.shape
        indices = source_indices.reshape(view_count, frame_count * polarity_count, term_count)
        warped = self._sum_and_warp_images(images, copy_to_device(indices, frames.device))
        return warped.unflatten(1, (frame_count, polarity_count)).to(frames.dtype)

    def _sum_and_warp_images(self, images: Tensor, source_indices: Tensor) -> Tensor:
        """Map `images` [N, H, W] and `source_indices` [V, C, n] to [V, C, h, w], on the device's kernel backend."""
        view_count = len(source_indices)
        backend = "reference" if images.requires_grad else get_kernel_backend(images.device)
        if backend == "reference":
            sums = (images[source_indices] * (source_indices >= 0)[..., None, None]).sum(2)
            grid, is_erased = self.compute_sampling_grid(view_count, images.device)
            return grid_sample(sums, grid.to(images.dtype), "nearest", align_corners=False) * ~is_erased[:, None]
        parameters = self.build_warp_parameter_table(view_count, images.device)
        if backend == "numba":
            return gather_cpu.sum_and_warp_images(images, source_indices, parameters, self.output_size)
        from . import gather_gpu  # Triton is not installed on every platform.

        return gather_gpu.sum_and_warp_images(images, source_indices, parameters, self.output_size)
