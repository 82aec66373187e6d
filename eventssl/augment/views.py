"""The sources of random views: the built-in pipeline, and an adapter for a user's view maker."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import torch
from torch import Tensor

from ..data.settings import Invariance
from ..errors import EventSSLError
from ..settings import validate_settings
from .crop import add_random_crop
from .density import apply_contrast_changes, apply_drop_and_noise, equalize_event_counts
from .event_drop import apply_event_drop
from .nda import NDA
from .photometric import apply_photometric_jitter
from .sampler import AugmentationParameterSampler
from .settings import ViewSettings
from .temporal import TemporalTransform, sample_time_crop
from .view import View
from .warp import SpatialWarp

# Maps event counts [B, bins, 2, H, W], T and a generator to frames [B, T, 2, H, W].
ViewMaker = Callable[[Tensor, int, torch.Generator], Tensor]


@dataclass(frozen=True)
class Views:
    """Draws a random view of each clip: NDA, and transforms of time, zoom and density. The default is NDA's M1N2.

    Args:
        settings: the `views` section of a recipe. `changed` returns a copy with other values.
        invariant_to: which of "flip", "polarity" and "time" preserve a label. Only those are applied.
        stack: the encoder's `settings.stack`, so that a view of part of a clip has whole time steps.

    Example:
        views = Views(invariant_to=["flip"]).changed(m=3, zoom=(0.7, 1), drop=0.5)
        first, second = views(frames), views(frames)
    """

    settings: ViewSettings = field(default_factory=ViewSettings)
    invariant_to: Collection[str] = ()
    stack: int = 1

    def __post_init__(self) -> None:
        choices = get_args(Invariance)
        if not set(self.invariant_to) <= set(choices):
            raise EventSSLError(
                f"invariant_to must be a list of any of {', '.join(choices)}, got {self.invariant_to!r}"
            )

    def changed(self, **settings: Any) -> "Views":
        """Return a copy with other settings of the `views` section, as in `views.changed(m=1, zoom=(0.3, 0.5))`."""
        return replace(self, settings=validate_settings(ViewSettings, dict(self.settings) | settings, "views"))

    def in_place(self) -> "Views":
        """Return a copy without spatial transforms, which changes only time, polarity and density."""
        return self.changed(policy="none", zoom=(1, 1), shift=0, aspect=1)

    def __call__(self, counts: Tensor, steps: int | None = None, generator: torch.Generator | None = None) -> Tensor:
        """Return the frames of `draw`. `counts` may also be a single clip, [T, 2, H, W]."""
        if counts.ndim == 4:
            return self.draw(counts[None], steps, generator).frames[0]
        return self.draw(counts, steps, generator).frames

    def draw(
        self,
        counts: Tensor,
        steps: int | None = None,
        generator: torch.Generator | None = None,
        size: tuple[int, int] | None = None,
        copies: int = 1,
    ) -> View:
        """Draw random views of a batch of clips, and return them with their geometry.

        Args:
            counts: event counts [B, bins, 2, H, W], on any device.
            steps: the number of frames that the bins are summed into. By default, each bin is a frame.
            generator: makes the views reproducible.
            size: the width and height of the views. By default, those of the clips.
            copies: the number of views of each clip. View v is taken from clip v % B.
        """
        if counts.ndim != 5 or counts.shape[2] != 2 or counts.shape[1] % (steps or 1):
            raise EventSSLError(
                f"views take counts [B, bins, 2, H, W] where bins is a multiple of steps={steps or 1}, "
                f"got {list(counts.shape)}"
            )
        counts = counts.float().contiguous()
        clip_count, bin_count = counts.shape[:2]
        sampler = AugmentationParameterSampler(copies * clip_count, generator)
        temporal = self._sample_temporal_transform(bin_count, steps or bin_count, sampler)
        warp = self._sample_warp(counts, size, sampler)
        frames = warp.warp_frames(counts, temporal.compute_source_image_indices(clip_count))
        return View(self._apply_value_transforms(frames, sampler), warp, temporal)

    def _sample_temporal_transform(
        self, bin_count: int, clip_frame_count: int, sampler: AugmentationParameterSampler
    ) -> TemporalTransform:
        settings = self.settings
        stack_count = max(1, round(settings.part * clip_frame_count / self.stack))
        frame_count = min(clip_frame_count, self.stack * stack_count)
        can_reverse = settings.reverse and "time" in self.invariant_to
        can_swap = settings.polarity and "polarity" in self.invariant_to

        is_reversed = sampler.draw_bernoulli(0.5 if can_reverse else 0)
        start_bin, bins_per_frame = sample_time_crop(
            bin_count, clip_frame_count, frame_count, self.stack, settings.time_crop, settings.speed, sampler
        )
        is_swapped = is_reversed  # Reversing time turns an increase in brightness into a decrease.
        if can_reverse or can_swap:
            is_swapped = is_reversed ^ sampler.draw_bernoulli(0.5 if can_swap else 0)
        return TemporalTransform(
            clip_bin_count=bin_count,
            frame_count=frame_count,
            max_bins_per_frame=min(
                bin_count // frame_count, max(1, round(max(1, *settings.speed) * (bin_count // clip_frame_count)))
            ),
            start_bin=start_bin,
            bins_per_frame=bins_per_frame,
            is_reversed=is_reversed,
            is_swapped=is_swapped,
        )

    def _sample_warp(
        self, counts: Tensor, size: tuple[int, int] | None, sampler: AugmentationParameterSampler
    ) -> SpatialWarp:
        settings = self.settings
        warp = SpatialWarp.create_identity_warp(counts, size)
        if settings.policy == "nda":
            warp = NDA(settings.m, settings.n, flip="flip" in self.invariant_to).sample_warp(warp, sampler)
        return add_random_crop(warp, counts, settings, sampler)

    def _apply_value_transforms(self, frames: Tensor, sampler: AugmentationParameterSampler) -> Tensor:
        """Apply the transforms that change the values of `frames` [V, T, 2, h, w], not their positions."""
        settings = self.settings
        if settings.contrast:
            frames = apply_contrast_changes(frames, settings.contrast, sampler)
        if settings.drop or settings.noise or settings.contrast:
            drop_exponent = sampler.draw_uniform(1, 0)
            keep_fraction = (1 - settings.drop) ** drop_exponent
            if settings.drop and settings.equalize:
                frames = equalize_event_counts(frames, drop_exponent)
            # Noise is thinned with the other events, so that a sparse view keeps its signal-to-noise ratio.
            noise_rate = settings.noise * sampler.draw_standard_uniform() ** 2 * keep_fraction
            frames = apply_drop_and_noise(frames, keep_fraction, noise_rate, sampler.generator)
        if settings.policy == "photometric":
            return apply_photometric_jitter(frames, sampler)
        if settings.policy == "eventdrop":
            return apply_event_drop(frames, sampler)
        return frames


@dataclass(frozen=True)
class CustomViews:
    """Adapts a user's view maker to the interface of `Views`."""

    maker: ViewMaker

    def changed(self, **settings: Any) -> "CustomViews":
        raise EventSSLError("this method changes the settings of its views, so it cannot take a custom view maker")

    def in_place(self) -> "CustomViews":
        return self

    def __call__(self, counts: Tensor, steps: int, generator: torch.Generator) -> Tensor:
        return self.draw(counts, steps, generator).frames

    def draw(
        self,
        counts: Tensor,
        steps: int,
        generator: torch.Generator,
        size: tuple[int, int] | None = None,
        copies: int = 1,
    ) -> View:
        """Call the view maker `copies` times, and resize its frames to `size`. The arguments are as in `Views.draw`."""
        frames = torch.cat([self.maker(counts, steps, generator) for _ in range(copies)])
        return View(SpatialWarp.create_identity_warp(frames, size).warp_frames(frames) if size else frames)


ViewSource = Views | CustomViews
