"""The operations that a network is lowered to. The live path and every export consume them instead of layer classes.

A graph is a list of operations that run in order, in eval mode. Each maps a sequence of feature maps to another, and
the consumer chooses the memory layout. A consumer raises `LoweringError` for an operation that it does not implement.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from ..errors import EventSSLError
from ..kernels import Neuron, TdBN

FireFunction = Callable[[Tensor], Tensor]  # currents [..., H, W, C] -> spikes of the same shape


class LoweringError(EventSSLError):
    """A module has no lowering, or a consumer does not implement an operation or a neuron."""


class GraphOperation:
    """The base class of the operations."""

    @property
    def display_name(self) -> str:
        """How an error message names the operation."""
        return type(self).__name__


@final
@dataclass(frozen=True, eq=False)
class Convolution(GraphOperation):
    """A square convolution of odd size, zero-padded by size // 2."""

    weight: Tensor  # [output channels, input channels, size, size]
    stride: int = 1
    bias: Tensor | None = None
    unquantized_weight: Tensor | None = None  # what `weight` was rounded from, in quantisation-aware training

    @classmethod
    def from_module(cls, conv: nn.Conv2d) -> "Convolution":
        return cls(conv.weight, conv.stride[0], conv.bias)


@final
@dataclass(frozen=True, eq=False)
class BatchNorm(GraphOperation):
    """Batch norm with the running statistics of `norm`."""

    norm: TdBN


@final
@dataclass(frozen=True, eq=False)
class NeuronFiringOperation(GraphOperation):
    """A layer of neurons: currents -> spikes. It is the only operation that has state between time steps."""

    neuron: Neuron


@final
@dataclass(frozen=True)
class AveragePooling(GraphOperation):
    """2x2 average pooling with stride 2, which drops the last row or column of an odd side."""


@final
@dataclass(frozen=True)
class MaxPooling(GraphOperation):
    """3x3 max pooling with stride 2 and padding 1."""

    @property
    def display_name(self) -> str:
        return "max pooling"


@final
@dataclass(frozen=True)
class GridPooling(GraphOperation):
    """Adaptive average pooling to grid x grid, flattened to one pixel with input_channels * grid * grid channels."""

    input_channels: int
    grid: int


@final
@dataclass(frozen=True, eq=False)
class BranchSumOperation(GraphOperation):
    """The sum of two graphs that take the same input. An empty graph is the identity."""

    main: Sequence[GraphOperation]
    shortcut: Sequence[GraphOperation] = ()


@final
@dataclass(frozen=True, eq=False)
class AttentionOperation(GraphOperation):
    """Attention without weights, around one layer of neurons.

    `compute_attention(x, head_count, fire)` takes channels-last spikes [..., H, W, input_channels]. The consumer passes
    its implementation of `neuron` as `fire`.
    """

    compute_attention: Callable[[Tensor, int, FireFunction], Tensor]
    input_channels: int
    head_count: int
    neuron: Neuron

    @property
    def display_name(self) -> str:
        return "attention"


def is_method_in_sync_with_forward(module: nn.Module, method_name: str) -> bool:
    """Return whether `module` has the method, and no subclass has overridden `forward` since it was defined."""
    for scope in (module, *type(module).__mro__):
        if method_name in vars(scope):
            return True
        if "forward" in vars(scope):
            return False
    return False


def lower_module(module: nn.Module) -> list[GraphOperation]:
    """Return `module.lower_to_graph()`.

    Raises:
        LoweringError: the module has no lowering, or overrides the `forward` that its inherited lowering describes.
    """
    if not is_method_in_sync_with_forward(module, "lower_to_graph"):
        raise LoweringError(f"{type(module).__name__} defines no `lower_to_graph` for its `forward`")
    return list(module.lower_to_graph())  # type: ignore[operator]


def lower_modules(modules: Iterable[nn.Module]) -> list[GraphOperation]:
    """Return the graph of `modules` applied in order."""
    return [operation for module in modules for operation in lower_module(module)]


@torch.no_grad()
def fold_batch_norms(operations: Sequence[GraphOperation]) -> list[GraphOperation]:
    """Return an equivalent graph in which each batch norm that follows a convolution is folded into it."""
    folded: list[GraphOperation] = []
    for operation in operations:
        match folded, operation:
            case [*_, Convolution() as conv], BatchNorm(norm):
                weight, bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                )
                folded[-1] = Convolution(weight.detach(), conv.stride, bias.detach())
            case _, BranchSumOperation(main, shortcut):
                folded.append(BranchSumOperation(fold_batch_norms(main), fold_batch_norms(shortcut)))
            case _:
                folded.append(operation)
    return folded
