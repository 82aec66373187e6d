"""Spiking layers on channels-last activations [B, T, H, W, C]. They keep no state between calls.

Each layer's `lower_to_graph` returns the operations that equal its `forward` in eval mode. In `forward`,
`state_tracker` carries the neurons' state from call to call; without it they start at rest.
"""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

from ..kernels import Conv, Neuron, NeuronStateTracker, SpeckIF, TdBN, fire_neurons, normalise_fire_pool
from .graph import (
    AveragePooling,
    BatchNorm,
    BranchSumOperation,
    Convolution,
    GraphOperation,
    GridPooling,
    MaxPooling,
    NeuronFiringOperation,
    lower_module,
    lower_modules,
)
from .quantization import apply_fake_quantization

NeuronFactory = Callable[[], Neuron]


def pool_to_grid(x: Tensor, grid: int) -> Tensor:
    """Average over grid x grid regions: [B, T, H, W, C] -> [B, T, C * grid * grid]."""
    if grid == 1:
        return x.mean((2, 3))
    if x.shape[2:4] == (grid, grid):
        return x.permute(0, 1, 4, 2, 3).flatten(2)
    return adaptive_avg_pool2d(x.flatten(0, 1).permute(0, 3, 1, 2), grid).reshape(*x.shape[:2], -1)


def apply_max_pool(x: Tensor) -> Tensor:
    """3x3 max pooling with stride 2: [B, T, H, W, C] -> [B, T, H / 2, W / 2, C], rounded up."""
    return max_pool2d(x.flatten(0, 1).permute(0, 3, 1, 2), 3, 2, 1).permute(0, 2, 3, 1).unflatten(0, x.shape[:2])


class SpikingConvBlock(nn.Module):
    """Convolution, tdBN, neurons and, with `pool`, 2x2 average pooling.

    With Speck's neurons it computes what the chip does: there is no bias, and the weights are rounded to 8 bits.
    """

    def __init__(
        self,
        input_channels: int,
        output_channels: int,
        neuron: Neuron,
        pool: bool = False,
        stride: int = 1,
        kernel_size: int = 3,
    ) -> None:
        super().__init__()
        self.is_quantized = isinstance(neuron, SpeckIF)
        self.conv = Conv(input_channels, output_channels, kernel_size, stride)
        self.norm = TdBN(output_channels, neuron.threshold, centred=not self.is_quantized)
        self.neuron = neuron
        self.pool = pool

    def compute_effective_conv_weight(self) -> Tensor:
        """Return the weight that the convolution applies, which for Speck is rounded."""
        if self.is_quantized:
            norm_scale = self.norm.compute_eval_mode_norm_statistics()[0]
            return apply_fake_quantization(self.conv.weight, norm_scale, self.neuron.threshold)
        return self.conv.weight

    def forward(
        self, x: Tensor, residual: Tensor | None = None, state_tracker: NeuronStateTracker | None = None
    ) -> Tensor:
        """`residual` is added to the current, between tdBN and the neurons."""
        convolved = self.conv(x, self.compute_effective_conv_weight())
        return normalise_fire_pool(convolved, self.norm, self.neuron, self.pool, residual, state_tracker)

    def lower_to_graph(self) -> list[GraphOperation]:
        unquantized_weight = self.conv.weight if self.is_quantized else None
        conv = Convolution(
            self.compute_effective_conv_weight(), self.conv.stride[0], unquantized_weight=unquantized_weight
        )
        operations = [conv, BatchNorm(self.norm), NeuronFiringOperation(self.neuron)]
        return [*operations, AveragePooling()] if self.pool else operations


class PatchConvMaxPoolBlock(SpikingConvBlock):
    """Convolution, tdBN, max pooling and then neurons."""

    def forward(
        self, x: Tensor, residual: Tensor | None = None, state_tracker: NeuronStateTracker | None = None
    ) -> Tensor:
        convolved = self.conv(x)
        return fire_neurons(apply_max_pool(self.norm(convolved)), self.neuron, state_tracker).to(convolved.dtype)

    def lower_to_graph(self) -> list[GraphOperation]:
        return [
            Convolution.from_module(self.conv),
            BatchNorm(self.norm),
            MaxPooling(),
            NeuronFiringOperation(self.neuron),
        ]


class MaxPool(nn.Module):
    """3x3 max pooling with stride 2."""

    def forward(self, x: Tensor, state_tracker: NeuronStateTracker | None = None) -> Tensor:
        return apply_max_pool(x)

    def lower_to_graph(self) -> list[GraphOperation]:
        return [MaxPooling()]


class LayerSequence(nn.Sequential):
    """Layers applied in order. An empty sequence is the identity."""

    def forward(self, x: Tensor, state_tracker: NeuronStateTracker | None = None) -> Tensor:
        for layer in self:
            x = layer(x, state_tracker=state_tracker)
        return x

    def lower_to_graph(self) -> list[GraphOperation]:
        return lower_modules(self)


class ResidualAdd(nn.Module):
    """The sum of the spikes of a main branch and a shortcut, which by default is the identity."""

    def __init__(self, main: LayerSequence, *shortcut: nn.Module) -> None:
        super().__init__()
        self.main = main
        self.shortcut = LayerSequence(*shortcut)

    def forward(self, x: Tensor, state_tracker: NeuronStateTracker | None = None) -> Tensor:
        return self.main(x, state_tracker) + self.shortcut(x, state_tracker)

    def lower_to_graph(self) -> list[GraphOperation]:
        return [BranchSumOperation(lower_module(self.main), lower_module(self.shortcut))]


class ResidualBlock(nn.Module):
    """ResNet's basic block, which adds currents: its second neurons come after the sum."""

    def __init__(self, input_channels: int, output_channels: int, create_neuron: NeuronFactory, stride: int) -> None:
        super().__init__()
        self.first = SpikingConvBlock(input_channels, output_channels, create_neuron(), stride=stride)
        self.second = SpikingConvBlock(output_channels, output_channels, create_neuron())
        self.shortcut = nn.Sequential()
        if stride != 1 or input_channels != output_channels:
            self.shortcut.append(Conv(input_channels, output_channels, 1, stride))
            self.shortcut.append(TdBN(output_channels, self.second.neuron.threshold))

    def forward(self, x: Tensor, state_tracker: NeuronStateTracker | None = None) -> Tensor:
        return self.second(self.first(x, state_tracker=state_tracker), self.shortcut(x), state_tracker)

    def lower_to_graph(self) -> list[GraphOperation]:
        second_conv, second_norm, *after_sum = lower_module(self.second)
        main = [*lower_module(self.first), second_conv, second_norm]
        match list(self.shortcut):
            case []:
                return [BranchSumOperation(main), *after_sum]
            case [Conv() as conv, TdBN() as norm]:
                return [BranchSumOperation(main, [Convolution.from_module(conv), BatchNorm(norm)]), *after_sum]
        return [BranchSumOperation(main, lower_modules(self.shortcut)), *after_sum]


class FullyConnectedSpikingBlock(nn.Module):
    """A fully connected spiking layer over grid x grid averages of its input. Its output has one pixel."""

    def __init__(self, input_channels: int, output_channels: int, neuron: Neuron, grid: int) -> None:
        super().__init__()
        self.input_channels = input_channels
        self.grid = grid
        self.block = SpikingConvBlock(input_channels * grid * grid, output_channels, neuron, kernel_size=1)

    def forward(self, x: Tensor, state_tracker: NeuronStateTracker | None = None) -> Tensor:
        return self.block(pool_to_grid(x, self.grid)[:, :, None, None], state_tracker=state_tracker)

    def lower_to_graph(self) -> list[GraphOperation]:
        return [GridPooling(self.input_channels, self.grid), *lower_module(self.block)]
