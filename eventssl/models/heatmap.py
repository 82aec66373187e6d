"""`HeatmapHead`: a spiking feature pyramid over an encoder's stages, which outputs one map at the finest of them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from numpy import ndarray
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from ..errors import EventSSLError
from ..kernels import Conv, SpeckIF, TdBN
from ..kernels.cpu.simd import LANES
from ..kernels.cpu.sparse import pad_channels
from ..settings import Settings
from .backbones import Stage
from .encoder import Encoder
from .graph import Convolution, lower_module
from .heads import GraphCompiler, StageMapHead
from .layers import SpikingConvBlock

_MAX_CELL_SIDE_PX = 4  # of the frame. The output map is at the coarsest stage that is at least this fine
_OUTPUT_GAIN = 0.25  # It lowers the learning rate of the output layer, whose inputs are not normalised.

Layer = Callable[[Tensor], Tensor]  # on activations [B, 1, h, w, C]


class HeatmapSettings(Settings):
    width: int = Field(64, ge=1, le=1024)  # the channels of each level of the pyramid
    max_stride: int = Field(32, ge=1, le=256)  # levels are added below the encoder's last stage until this stride
    has_history: bool = False  # it takes each stage's mean over the time steps, as well as its last step


class _PyramidLayers(NamedTuple):
    laterals: Sequence[Layer]  # one for each stage
    downsamplers: Sequence[Layer]  # one for each added level
    mergers: Sequence[Layer]  # one for each level, from the finest
    output: Layer


class _MultiSpikeBlock(SpikingConvBlock):
    """A block whose neurons fire once for each multiple of the threshold, so that one time step carries a magnitude."""

    def __init__(self, input_channels: int, output_channels: int, stride: int = 1, kernel_size: int = 3) -> None:
        super().__init__(input_channels, output_channels, SpeckIF(), stride=stride, kernel_size=kernel_size)
        self.is_quantized = False
        self.norm = TdBN(output_channels, 2 * self.neuron.threshold)


def _select_stages(stages: Sequence[Stage]) -> dict[int, int]:
    """Return the strides of the stages that the pyramid takes, by their indices."""
    strides = {index: stage.stride for index, stage in enumerate(stages) if stage.stride}
    if not strides:
        raise EventSSLError(
            "keypoints and boxes need an encoder with feature maps, and this one has only a vector; "
            "subclass eventssl.Backbone and declare its `stages`"
        )
    first_index = max((index for index, stride in strides.items() if stride <= _MAX_CELL_SIDE_PX), default=0)
    return {index: stride for index, stride in strides.items() if index >= first_index}


def _upsample_map(x: Tensor, factor: int, like: Tensor) -> Tensor:
    """Repeat each pixel of `x` [B, 1, h, w, C] `factor` times on both axes, and crop or zero-pad to `like`."""
    x = interpolate(x[:, 0].permute(0, 3, 1, 2), scale_factor=factor).permute(0, 2, 3, 1)[:, None]
    height, width = like.shape[2:4]
    if x.shape[2:4] == (height, width):
        return x
    return pad(x, (0, 0, 0, width - x.shape[3], 0, height - x.shape[2]))


def build_cell_centres(maps: Tensor) -> Tensor:
    """Return [h * w, 2]: the x and y of the centre of each cell of `maps` [..., h, w], in cells."""
    rows, columns = (torch.arange(side, device=maps.device) + 0.5 for side in maps.shape[-2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)


def get_map_size(maps: Tensor) -> Tensor:
    """Return [2]: the width and height of `maps` [..., h, w], without a copy from the host."""
    return torch.stack([maps.new_full((), side) for side in (maps.shape[-1], maps.shape[-2])])


class HeatmapHead(StageMapHead):
    """Stage maps -> maps [B, map_count, h, w], whose cells tile the frame. The pyramid runs for a single time step.

    Each stage passes through a 1x1 block. Strided blocks add coarser levels, which see more of the frame. From the
    coarsest level down, each level's spikes are added to the upsampled ones of the level before, and pass through a
    3x3 block.
    """

    settings: HeatmapSettings
    output_name = "maps"

    def __init__(self, encoder: Encoder, settings: HeatmapSettings, map_count: int) -> None:
        super().__init__(encoder, settings)
        strides_by_index = _select_stages(encoder.stages)
        strides = list(strides_by_index.values())
        while strides[-1] < settings.max_stride:
            strides.append(2 * strides[-1])
        width = settings.width
        self.stage_indices = tuple(strides_by_index)
        self.cell_side_px = strides[0]
        self._stage_channels = [encoder.stages[index].channels for index in self.stage_indices]
        self._upsampling_factors = [max(1, coarse // fine) for fine, coarse in pairwise(strides)]
        self.laterals = nn.ModuleList(
            _MultiSpikeBlock(channels * (1 + settings.has_history), width, kernel_size=1)
            for channels in self._stage_channels
        )
        self.downsamplers = nn.ModuleList(_MultiSpikeBlock(width, width, 2) for _ in strides[len(self.laterals) :])
        self.mergers = nn.ModuleList(_MultiSpikeBlock(width, width) for _ in strides)
        self.output = Conv(width, map_count + -map_count % LANES)  # The fast convolutions need whole vectors.
        nn.init.zeros_(self.output.weight)
        self.bias = nn.Parameter(torch.zeros(map_count))

    def get_adam_parameters(self) -> list[nn.Parameter]:
        return [*self.output.parameters(), self.bias]

    def forward(self, maps: list[Tensor]) -> Tensor:
        layers = _PyramidLayers(list(self.laterals), list(self.downsamplers), list(self.mergers), self.output)
        return self._run_pyramid(layers, [stage_map.permute(0, 1, 3, 4, 2) for stage_map in maps])

    def _run_pyramid(self, layers: _PyramidLayers, maps: list[Tensor]) -> Tensor:
        """Channels-last maps [B, T, h, w, C] -> float32 [B, map_count, h, w]."""
        levels = []
        for lateral, stage_map in zip(layers.laterals, maps, strict=True):
            x = stage_map if stage_map.shape[1] == 1 else stage_map[:, -1:]
            levels.append(lateral(torch.cat([x, stage_map.mean(1, True)], -1) if self.settings.has_history else x))
        for downsample in layers.downsamplers:
            levels.append(downsample(levels[-1]))
        x = layers.mergers[-1](levels[-1])
        for index in reversed(range(len(levels) - 1)):
            x = layers.mergers[index](levels[index] + _upsample_map(x, self._upsampling_factors[index], levels[index]))
        outputs = layers.output(x)[:, 0, :, :, : len(self.bias)].to(self.bias.dtype)
        return (_OUTPUT_GAIN * outputs + self.bias).permute(0, 3, 1, 2)

    def compile_clip_function(self, compile_graph: GraphCompiler) -> Callable[[list[ndarray]], ndarray]:
        def run_on_tensor(function: Callable[[ndarray], ndarray], x: Tensor) -> Tensor:
            return torch.from_numpy(function(pad_channels(x.numpy()[0]))[None, ..., : self.settings.width])

        def compile_blocks(blocks: nn.ModuleList) -> list[Layer]:
            return [partial(run_on_tensor, compile_graph(lower_module(block))) for block in blocks]

        run_output = compile_graph([Convolution.from_module(self.output)])
        layers = _PyramidLayers(
            compile_blocks(self.laterals),
            compile_blocks(self.downsamplers),
            compile_blocks(self.mergers),
            lambda x: torch.from_numpy(run_output(pad_channels(x.numpy()[0]))[None]),
        )

        @torch.inference_mode()
        def run_clip(maps: list[ndarray]) -> ndarray:
            tensors = [
                torch.from_numpy(stage_map[None, ..., :channels])
                for stage_map, channels in zip(maps, self._stage_channels, strict=True)
            ]
            return self.reduce_outputs(self._run_pyramid(layers, tensors))[0].numpy()

        return run_clip
