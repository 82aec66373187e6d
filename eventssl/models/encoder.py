"""The encoder: input scaling, a backbone and a readout."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn

from ..data.framing import Framing
from ..errors import EventSSLError
from ..kernels import PSN, NeuronState, build_neuron
from ..kernels.neuron import PLIF
from .backbones import Backbone, SpikingBackbone, Stage, TorchvisionBackbone
from .custom_backbone import CustomBackbone
from .execution import run_backbone
from .readout import SCALINGS, GridPoolingReadout, require_causal_scaling, stack_frames_as_channels
from .settings import CUSTOM_ENCODER_NAME, EncoderSettings
from .spec import SPIKING_ARCHITECTURES, parse_layers
from .speck import check_speck_capacity
from .whitening import Whitening


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, for initialising layers, and restore the caller's random state on exit."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


def _build_backbone(settings: EncoderSettings, framing: Framing, module: nn.Module | None) -> Backbone:
    if settings.stack > 1 and settings.layers is None:
        raise EventSSLError(f"encoder.stack={settings.stack} requires a built-in spiking network; leave it at 1")
    if module is not None:
        return CustomBackbone(module, framing)
    if settings.name == CUSTOM_ENCODER_NAME:
        raise EventSSLError("this encoder is your own module; from Python, pass load_encoder(path, module=...)")
    if settings.layers is None:
        return TorchvisionBackbone(settings.name, framing.steps)
    neuron_factory = partial(build_neuron, settings.neuron, framing.steps // settings.stack)
    return SpikingBackbone(settings.layers, neuron_factory, 2 * settings.stack)


class Encoder(nn.Module):
    """Event counts [B, T, 2, H, W] -> features [B, dim]. It is stateless: there is nothing to reset."""

    def __init__(self, settings: EncoderSettings, framing: Framing, module: nn.Module | None = None) -> None:
        super().__init__()
        if module is not None:
            settings = settings.model_copy(update={"name": CUSTOM_ENCODER_NAME, "layers": None, "top": None})
        else:
            layers = settings.layers or SPIKING_ARCHITECTURES.get(settings.name)
            settings = settings.model_copy(update={"layers": layers})
        self.settings = settings
        self.framing = framing
        self.body = _build_backbone(settings, framing, module)
        # A PSN neuron has one weight for each pair of steps, which fixes the number of frames in a clip.
        psn = next((layer for layer in self.body.modules() if isinstance(layer, PSN)), None)
        self._fixed_frame_count = None if psn is None else len(psn.weight) * settings.stack
        returns_vectors = module is not None and not isinstance(module, Backbone)
        self.readout = GridPoolingReadout(len(self.stages) - 1, 1 if returns_vectors else settings.grid)
        self.whitening: Whitening | None = None
        self._check_framing(framing)

    @property
    def stages(self) -> Sequence[Stage]:
        """The name, channels and stride of each of `maps`."""
        return self.body.stages

    @property
    def dim(self) -> int:
        """The number of features, after whitening if there is any."""
        return self.whitening.matrix.shape[1] if self.whitening else self.readout.count_features(self.stages)

    @property
    def spiking_backbone(self) -> SpikingBackbone | None:
        """The backbone if it consists of the built-in spiking layers, which accept frames of any size."""
        backbone = self.body.network if isinstance(self.body, CustomBackbone) else self.body
        return backbone if type(backbone) is SpikingBackbone else None

    @property
    def min_view_duration_fraction(self) -> float:
        """The smallest fraction of a clip's frames that a training view may have.

        A learnt membrane decay gets a gradient only from the second step on, so PLIF neurons need two steps.
        """
        if self.spiking_backbone is None or self._fixed_frame_count is not None:
            return 1
        learns_decay = any(isinstance(module, PLIF) for module in self.modules())
        return min(1, 2 * self.settings.stack / self.framing.steps) if learns_decay else 0

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    @property
    def _dtype(self) -> torch.dtype:
        return next(self.parameters(), torch.empty(0)).dtype

    def forward(self, frames: Tensor) -> Tensor:
        """Counts [B, T, 2, H, W] -> features [B, dim]. Call the encoder itself."""
        return self.apply_whitening(self.compute_rates(frames))

    def compute_rates(self, frames: Tensor) -> Tensor:
        """Counts [B, T, 2, H, W] -> the features [B, D] before whitening: firing rates, for a spiking backbone."""
        return self._compute_unwhitened_step_features(frames).mean(1)

    def per_step(self, frames: Tensor) -> Tensor:
        """[B, T, 2, H, W] -> [B, T / stack, dim]"""
        return self.apply_whitening(self._compute_unwhitened_step_features(frames))

    def maps(self, frames: Tensor) -> list[Tensor]:
        """Counts [B, T, 2, H, W] -> a [B, T / stack, C, h, w] map for each of `stages`."""
        return [stage_map.to(self._dtype) for stage_map in self._compute_feature_maps(frames)]

    def compute_pooled_features(self, frames: Tensor) -> Tensor:
        """Counts [B, T, 2, H, W] -> [B, C]: the last map's mean over time and space."""
        positions = self._compute_feature_maps(frames)[-1].permute(0, 1, 3, 4, 2).flatten(1, 3)
        # The gradient of `mean` has a memory layout that slows the backward pass.
        return positions.sum(1).to(self._dtype) / positions.shape[1]

    def step(self, frame: Tensor, state: NeuronState | None = None) -> tuple[Tensor, NeuronState]:
        """Encode one frame. The mean of the results over a clip's frames equals the clip's features.

        With `settings.stack` above 1, the network runs at the last frame of each stack, and that frame's result is the
        whole stack's contribution. The other frames return zeros.

        Args:
            frame: counts [B, 2, H, W].
            state: the state that the previous step returned, or None at the start.

        Returns:
            The step's features [B, dim], and the new state.
        """
        self.require_causal()
        if frame.ndim != 4:
            raise EventSSLError(f"a step takes [B, 2, H, W], not {list(frame.shape)}")
        pending_frames, backbone_state = state or ((), None)
        pending_frames = (*pending_frames, frame.clone())
        if len(pending_frames) < self.settings.stack:
            return torch.zeros(len(frame), self.dim, device=frame.device), (pending_frames, backbone_state)
        step_input = self._prepare_backbone_input(torch.stack(pending_frames, 1))[:, 0]
        last_map, backbone_state = self.body.step(step_input, backbone_state)
        rates = GridPoolingReadout(0, self.readout.grid)([last_map[:, None]])[:, 0]
        return self.settings.stack * self.apply_whitening(rates), ((), backbone_state)

    def scaled(self, frames: Tensor) -> Tensor:
        """Apply `settings.scaling` to counts [B, T, 2, H, W]."""
        return SCALINGS[self.settings.scaling].scale_counts(frames)

    def require_causal(self) -> None:
        """Raise if a step's output depends on later frames, so that the encoder cannot run step by step."""
        require_causal_scaling(self.settings.scaling)
        if self._fixed_frame_count is not None:
            raise EventSSLError("a psn neuron mixes all of a clip's steps, so it cannot go one step at a time")

    def set_framing(self, framing: Framing) -> None:
        """Replace the framing. Raise if the network cannot take its frames."""
        self._check_framing(framing)
        self.framing = framing

    def create_untrained_copy(self, seed: int = 0) -> Self:
        """Return the same network on the CPU, with newly initialised weights and no whitening."""
        with use_seed(seed):
            module = self.body.reinitialize_weights() if isinstance(self.body, CustomBackbone) else None
            return type(self)(self.settings, self.framing, module)

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Tensor]) -> Self:
        """Set the batch-norm statistics to those of these frames, and switch to eval mode."""
        torch.optim.swa_utils.update_bn((batch for batch in batches if len(batch) > 1), self)
        return self.eval()

    def _compute_unwhitened_step_features(self, frames: Tensor) -> Tensor:
        """Counts [B, T, 2, H, W] -> the readout [B, T / stack, D], before whitening."""
        return self.readout(self._compute_feature_maps(frames)).to(self._dtype)

    def _compute_feature_maps(self, frames: Tensor) -> list[Tensor]:
        """As `maps`, but in the precision that the backbone runs in."""
        return run_backbone(self.body, self._prepare_backbone_input(frames))

    def apply_whitening(self, rates: Tensor) -> Tensor:
        """Map rates [..., D] to features [..., dim]."""
        return self.whitening(rates) if self.whitening else rates

    def _prepare_backbone_input(self, frames: Tensor) -> Tensor:
        """Validate, scale and stack counts [B, T, 2, H, W] into the backbone's input."""
        if not isinstance(frames, Tensor):
            raise EventSSLError(f"an encoder takes a tensor, such as a view's `frames`, not a {type(frames).__name__}")
        if frames.ndim != 5 or frames.shape[2] != 2:
            raise EventSSLError(f"an encoder takes [B, T, 2, H, W], not {list(frames.shape)}")
        self._check_clip_shape(frames.shape[1], frames.shape[3:])
        return stack_frames_as_channels(self.scaled(frames.to(self._dtype)), self.settings.stack)

    def _check_clip_shape(self, frame_count: int, sides_px: Iterable[int]) -> None:
        if frame_count % self.settings.stack:
            raise EventSSLError(
                f"this encoder takes {self.settings.stack} frames at a time, so framing.steps cannot be {frame_count}"
            )
        if self._fixed_frame_count not in (None, frame_count):
            raise EventSSLError(
                f"this encoder's psn neurons take clips of {self._fixed_frame_count} frames, not {frame_count}"
            )
        if min(sides_px) < self.body.min_side_px:
            raise EventSSLError(
                f"this {self.settings.name} needs frames of at least {self.body.min_side_px} px a side; "
                "raise framing.size"
            )

    def _check_framing(self, framing: Framing, head_output_count: int = 0) -> None:
        """Raise if the network cannot take these frames or, with such a head, exceeds the chip that it is for."""
        self._check_clip_shape(framing.steps, framing.size)
        if self.settings.is_for_speck_chip and self.settings.layers:
            check_speck_capacity(parse_layers(self.settings.layers), framing.size, self.readout.grid, head_output_count)
