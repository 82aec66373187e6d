"""Heads: the layers that map an encoder's features, or its stages' maps, to a task's outputs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self

import torch
from numpy import ndarray
from pydantic import Field
from torch import Tensor, nn

from ..settings import Settings
from .encoder import Encoder
from .graph import GraphOperation

# Compiles operations to a function on one clip's activations [T, h, w, padded C], which uses the sparse kernels.
GraphCompiler = Callable[[Sequence[GraphOperation]], Callable[[ndarray], ndarray]]


class Head(nn.Module):
    """The base class of heads. A subclass is listed in `HEAD_TYPES`, and derives from `LinearHead` or `StageMapHead`.

    Args:
        encoder: gives the shapes of the head's inputs. A stored head is built on the meta device.
        settings: an instance of `settings_type`. With the weights, it is all that a model's file holds of the head.
    """

    task_name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    output_name: ClassVar[str]  # of an ONNX file's output
    out_features: int  # D, of `reduce_outputs`

    def __init__(self, encoder: Encoder, settings: Any, **layer_arguments: Any) -> None:
        super().__init__(**layer_arguments)
        self.settings = settings
        self.classes: list[str] = list(getattr(settings, "classes", ()))

    def reduce_outputs(self, outputs: Tensor) -> Tensor:
        """Map the result of `forward`, which exports compute, to the values [B, D] that are kept for each clip."""
        return outputs

    def get_adam_parameters(self) -> Iterable[nn.Parameter]:
        """Return the parameters that Muon must not update, such as those of an output layer."""
        return self.parameters()


class LinearHead(Head, nn.Linear):
    """Features [..., dim] -> outputs [..., output_count]. Its weights start at zero."""

    def __init__(self, encoder: Encoder, settings: Any, output_count: int) -> None:
        super().__init__(encoder, settings, in_features=encoder.dim, out_features=output_count)

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def to_linear_layer(self) -> nn.Linear:
        """Return a layer whose weight and bias alone compute `forward`, to fuse with the layers before it."""
        return self


class StageMapHead(Head):
    """A head whose `forward` takes a list with one map [B, T / stack, C, h, w] for each of `stage_indices`."""

    stage_indices: tuple[int, ...]  # of `Encoder.stages`, ascending

    def compile_clip_function(self, compile_graph: GraphCompiler) -> Callable[[list[ndarray]], ndarray] | None:
        """Return a faster equivalent of `forward` and `reduce_outputs` for one clip, or None to run those in torch.

        The function maps float32 arrays [T / stack, h, w, padded C] to [D]. Threads may share it.
        """
        return None


class ClassificationHeadSettings(Settings):
    classes: list[str] = Field(min_length=1)  # in the order of the logits
    temperature: float = 1.0  # what the weights have been divided by
    min_probability: float = Field(0, ge=0, le=1)  # a clip whose best class is less probable is unknown


class ClassificationHead(LinearHead):
    """Features [..., dim] -> logits [..., classes]."""

    task_name = "classification"
    settings_type = ClassificationHeadSettings
    output_name = "logits"

    def __init__(self, encoder: Encoder, settings: ClassificationHeadSettings) -> None:
        super().__init__(encoder, settings, len(settings.classes))
        self.bias.requires_grad_(not encoder.settings.is_for_speck_chip)  # On the chip, a bias acts as a leak.

    @classmethod
    def from_encoder(cls, encoder: Encoder, classes: list[str]) -> Self:
        """Build a head for the encoder's features, on its device."""
        return cls(encoder, ClassificationHeadSettings(classes=classes)).to(encoder.device)

    @property
    def temperature(self) -> float:
        return self.settings.temperature

    @torch.no_grad()
    def set_temperature(self, temperature: float) -> None:
        """Divide the uncalibrated logits by `temperature`. It rescales the weights, so exports are calibrated too."""
        for parameter in self.parameters():
            parameter.mul_(self.temperature / temperature)
        self.settings = self.settings.model_copy(update={"temperature": float(temperature)})
