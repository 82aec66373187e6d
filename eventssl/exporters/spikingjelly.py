"""A lowered encoder as a network of spikingjelly's layers, on channels-first activations [T, B, C, H, W]."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from spikingjelly.activation_based import base, functional, layer
from torch import Tensor, nn

from ..errors import EventSSLError
from ..kernels import Neuron, SpeckIF
from ..models.encoder import Encoder
from ..models.graph import (
    AttentionOperation,
    AveragePooling,
    BatchNorm,
    BranchSumOperation,
    Convolution,
    GraphOperation,
    GridPooling,
    LoweringError,
    MaxPooling,
    NeuronFiringOperation,
    fold_batch_norms,
    lower_module,
)
from ..models.heads import StageMapHead
from ..models.model import Model
from ..models.readout import SCALINGS, require_causal_scaling, stack_frames_as_channels
from .lowering import annotate_lowering_errors, build_reference_neuron, fuse_whitening_and_head

NeuronConverter = Callable[[Any], nn.Module]  # a `Neuron` -> a module that does the same on [T, B, C, H, W]


class InputScaling(nn.Module, base.StepModule):
    """Scales and stacks event counts for the first layer.

    In multi-step mode, [T, B, 2, H, W] -> [T / stack, B, 2 * stack, H, W]. In single-step mode, one step's frames
    [B, stack, 2, H, W] -> [B, 2 * stack, H, W]; a single frame may be [B, 2, H, W].
    """

    def __init__(self, scaling: str, stack: int) -> None:
        super().__init__()
        self.scaling = scaling
        self.stack = stack
        self.step_mode = "m"

    def forward(self, frames: Tensor) -> Tensor:
        scale_counts = SCALINGS[self.scaling].scale_counts
        if self.step_mode == "m":
            return stack_frames_as_channels(scale_counts(frames.transpose(0, 1)), self.stack).transpose(0, 1)
        require_causal_scaling(self.scaling)
        step_frames = frames[:, None] if frames.ndim == 4 else frames
        if step_frames.shape[1:3] != (self.stack, 2):
            raise EventSSLError(f"a step of this network takes [B, {self.stack}, 2, H, W], got {list(frames.shape)}")
        return stack_frames_as_channels(scale_counts(step_frames), self.stack)[:, 0]


class StatefulNeuron(base.MemoryModule):
    """Wraps a stateless `Neuron`, and keeps its membrane in `v` as spikingjelly's neurons do."""

    v: Tensor | None

    def __init__(self, neuron: Neuron) -> None:
        super().__init__()
        self.neuron = neuron
        self.step_mode = "m"
        self.register_memory("v", None)

    def single_step_forward(self, current: Tensor) -> Tensor:
        spikes, self.v = self.neuron(current[:, None], self.v)
        return spikes[:, 0]

    def multi_step_forward(self, currents: Tensor) -> Tensor:
        return torch.stack([self.single_step_forward(current) for current in currents])


class ParallelSum(nn.Module):
    """The operation `BranchSumOperation`."""

    def __init__(self, main: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.main = main
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x) + self.shortcut(x)


class ChannelsFirstAttention(nn.Module):
    """The operation `AttentionOperation` on [..., C, H, W], with a `neuron` that takes the same layout."""

    def __init__(self, attention: AttentionOperation, neuron: nn.Module) -> None:
        super().__init__()
        self.compute_attention = attention.compute_attention
        self.head_count = attention.head_count
        self.neuron = neuron

    def forward(self, x: Tensor) -> Tensor:
        return self.compute_attention(x.movedim(-3, -1), self.head_count, self._apply_neuron_to_channels_last).movedim(
            -1, -3
        )

    def _apply_neuron_to_channels_last(self, current: Tensor) -> Tensor:
        return self.neuron(current.movedim(-1, -3)).movedim(-3, -1)


def _convert_neuron_to_spikingjelly(neuron: Neuron) -> nn.Module:
    return StatefulNeuron(neuron) if isinstance(neuron, SpeckIF) else copy.deepcopy(build_reference_neuron(neuron))


def _convert_convolution_to_spikingjelly(conv: Convolution) -> nn.Module:
    output_channels, input_channels, size, _ = conv.weight.shape
    state = {"weight": conv.weight} if conv.bias is None else {"weight": conv.weight, "bias": conv.bias}
    module = layer.Conv2d(
        input_channels, output_channels, size, conv.stride, size // 2, bias="bias" in state, step_mode="m"
    )
    module.load_state_dict(state)
    return module


def _build_grid_pooling(grid: int) -> list[nn.Module]:
    return [layer.AdaptiveAvgPool2d(grid, step_mode="m"), layer.Flatten(step_mode="m")]


def _convert_operation_to_spikingjelly(operation: GraphOperation, convert_neuron: NeuronConverter) -> list[nn.Module]:
    match operation:
        case Convolution():
            return [_convert_convolution_to_spikingjelly(operation)]
        case BatchNorm(norm):
            module = layer.BatchNorm2d(norm.num_features, norm.eps, step_mode="m")
            module.load_state_dict(norm.state_dict())
            return [module]
        case NeuronFiringOperation(neuron):
            return [convert_neuron(neuron)]
        case AveragePooling():
            return [layer.AvgPool2d(2, step_mode="m")]
        case MaxPooling():
            return [layer.MaxPool2d(3, 2, 1, step_mode="m")]
        case GridPooling(grid=grid):
            return [*_build_grid_pooling(grid), nn.Unflatten(-1, (-1, 1, 1))]
        case BranchSumOperation(main, shortcut):
            return [
                ParallelSum(
                    _convert_graph_to_spikingjelly(main, convert_neuron),
                    _convert_graph_to_spikingjelly(shortcut, convert_neuron),
                )
            ]
        case AttentionOperation(neuron=neuron):
            return [ChannelsFirstAttention(operation, convert_neuron(neuron))]
    raise LoweringError(f"the operation {operation.display_name} has no spikingjelly layer")


def _convert_graph_to_spikingjelly(
    operations: Sequence[GraphOperation], convert_neuron: NeuronConverter
) -> nn.Sequential:
    modules = [
        module for operation in operations for module in _convert_operation_to_spikingjelly(operation, convert_neuron)
    ]
    return nn.Sequential(*modules)


class StageMapNetwork(nn.Module):
    """A model whose head takes stage maps, with its batch norms folded: counts [T, B, 2, H, W] -> [1, B, ...]."""

    def __init__(self, model: Model, head: StageMapHead, convert_neuron: NeuronConverter) -> None:
        super().__init__()
        self.scaling = InputScaling(model.settings.scaling, model.settings.stack)
        self.stages = nn.ModuleList(
            _convert_graph_to_spikingjelly(fold_batch_norms(operations), convert_neuron)
            for operations in model.lower_stages_to_graphs(head.stage_indices)
        )
        self.head = head

    def forward(self, frames: Tensor) -> Tensor:
        x = self.scaling(frames)
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x.transpose(0, 1))
        return self.head(maps)[None]


def build_spikingjelly_network(
    encoder: Encoder, convert_neuron: NeuronConverter = _convert_neuron_to_spikingjelly, fold_norms: bool = False
) -> nn.Sequential:
    """Return a multi-step network in eval mode, from counts [T, B, 2, H, W] to outputs [T / stack, B, D].

    Args:
        encoder: its whitening and its head, if it has them, become one linear layer.
        convert_neuron: returns the module that replaces each `Neuron`. By default, that is spikingjelly's own.
        fold_norms: fold each batch norm into the convolution before it.

    Raises:
        LoweringError: the backbone has no lowering, or has an unknown operation.
    """
    operations = lower_module(encoder.body)
    if fold_norms:
        operations = fold_batch_norms(operations)
    network = nn.Sequential(
        InputScaling(encoder.settings.scaling, encoder.settings.stack),
        *_convert_graph_to_spikingjelly(operations, convert_neuron),
        *_build_grid_pooling(encoder.readout.grid),
    )
    output_layer = fuse_whitening_and_head(encoder)
    if output_layer:
        weight, bias = output_layer
        linear = layer.Linear(weight.shape[1], len(weight), step_mode="m")
        linear.load_state_dict({"weight": weight, "bias": bias})
        network.append(linear)
    return network.eval()


def to_spikingjelly(encoder: Encoder, step_mode: Literal["m", "s"] = "m") -> nn.Sequential:
    """Convert an encoder to spikingjelly layers. Average its outputs over a clip's steps, and reset it between clips.

    Args:
        encoder: with a classifier for logits, or without one for features.
        step_mode: "m" maps counts [T, B, 2, H, W] to [T / stack, B, D]. "s" maps the frames of one step,
            [B, stack, 2, H, W], to [B, D].

    Example:
        logits = to_spikingjelly(classifier)(frames.transpose(0, 1)).mean(0)
    """
    if not isinstance(encoder, Encoder):
        raise EventSSLError("to_spikingjelly takes an Encoder; open a run or a file with load_encoder first")
    if step_mode not in ("m", "s"):
        raise EventSSLError(f'step_mode must be "m" or "s", got {step_mode!r}')
    if step_mode == "s":
        encoder.require_causal()
    with annotate_lowering_errors(encoder, "spikingjelly"):
        network = build_spikingjelly_network(encoder)
    functional.set_step_mode(network, step_mode)
    return network
