"""A lowered backbone, compiled to the sparse CPU kernels, which run one clip at a time.

Activations are float32 arrays [T, H, W, C], whose channels are zero-padded by `pad_channels`.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import cast

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from ..kernels import Neuron, TdBN
from ..kernels.cpu.block import fire_and_pool_single_clip
from ..kernels.cpu.clip_io import (
    average_over_steps_and_regions,
    list_nonzero_counts,
    scale_by_active_mean_in_place,
    scatter_planes_to_channels,
)
from ..kernels.cpu.sparse import SparseConv, pad_channels
from ..kernels.neuron import FusedNeuron, has_fused_neuron_kernel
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
    lower_module,
)
from ..models.readout import SCALINGS
from ..models.settings import EncoderSettings

ArrayFunction = Callable[[ndarray], ndarray]
_NO_RESIDUAL = np.empty((0, 0, 0, 0), np.float32)


def _to_float_array(tensor: Tensor) -> ndarray:
    return tensor.detach().float().cpu().numpy()


def _compute_batch_norm_scale_and_shift(norm: TdBN) -> ndarray:
    """Return [2, padded C]: the scale and the shift that `norm` applies in eval mode."""
    return pad_channels(_to_float_array(norm.compute_eval_mode_norm_statistics()[:2]))


@cache
def _build_identity_scale_and_shift(channel_count: int) -> ndarray:
    return np.repeat(np.array([[1], [0]], np.float32), channel_count, axis=1)


def _apply_grid_pool(x: ndarray, channel_count: int, grid: int) -> ndarray:
    """[T, H, W, padded C] -> [T, C * grid * grid], where C is `channel_count`."""
    return np.stack(
        [average_over_steps_and_regions(step, channel_count, grid) for step in np.ascontiguousarray(x)[:, None]]
    )


def _apply_average_pool(x: ndarray) -> ndarray:
    rows = x[:, :-1:2] + x[:, 1::2]
    return (rows[:, :, :-1:2] + rows[:, :, 1::2]) / 4


def _apply_max_pool(x: ndarray) -> ndarray:
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    rows = np.maximum(np.maximum(padded[:, :-2:2], padded[:, 1:-1:2]), padded[:, 2::2])
    return np.maximum(np.maximum(rows[:, :, :-2:2], rows[:, :, 1:-1:2]), rows[:, :, 2::2])


def _compile_convolution_to_callable(conv: Convolution) -> ArrayFunction:
    convolve = SparseConv(_to_float_array(conv.weight), conv.stride)
    if conv.bias is None:
        return convolve
    bias = pad_channels(_to_float_array(conv.bias))
    return lambda x: convolve(x) + bias


def _compile_neurons_to_callable(
    neuron: Neuron, norm: TdBN | None = None, pool_size: int = 1
) -> Callable[..., ndarray]:
    """Return `fire(x, residual=none)`, one kernel for `norm`, adding the residual, the neurons and average pooling."""
    if not has_fused_neuron_kernel(neuron):
        raise LoweringError(f"the sparse kernels do not implement the neuron {type(neuron).__name__}")
    constants = cast(FusedNeuron, neuron).kernel_constants.to_host()
    if norm is None:
        return lambda x: fire_and_pool_single_clip(
            x, _NO_RESIDUAL, _build_identity_scale_and_shift(x.shape[-1]), constants, pool_size
        )
    affine = _compute_batch_norm_scale_and_shift(norm)
    return lambda x, residual=_NO_RESIDUAL: fire_and_pool_single_clip(x, residual, affine, constants, pool_size)


def _compile_attention_to_callable(attention: AttentionOperation) -> ArrayFunction:
    fire_array = _compile_neurons_to_callable(attention.neuron)

    def fire_neurons_on_tensor(current: Tensor) -> Tensor:
        return torch.from_numpy(fire_array(pad_channels(current.numpy()))[..., : current.shape[-1]])

    def run_attention(x: ndarray) -> ndarray:
        spikes = torch.from_numpy(x[..., : attention.input_channels])
        return pad_channels(attention.compute_attention(spikes, attention.head_count, fire_neurons_on_tensor).numpy())

    return run_attention


def _compile_operation_to_callable(operation: GraphOperation) -> ArrayFunction:
    match operation:
        case Convolution():
            return _compile_convolution_to_callable(operation)
        case BatchNorm(norm):
            scale, shift = _compute_batch_norm_scale_and_shift(norm)
            return lambda x: x * scale + shift
        case NeuronFiringOperation(neuron):
            return _compile_neurons_to_callable(neuron)
        case AveragePooling():
            return _apply_average_pool
        case MaxPooling():
            return _apply_max_pool
        case GridPooling(input_channels, grid):
            return lambda x: pad_channels(_apply_grid_pool(x, input_channels, grid)[:, None, None])
        case BranchSumOperation(main, shortcut):
            run_main = compile_graph_to_callable(main)
            run_shortcut = compile_graph_to_callable(shortcut)
            return lambda x: run_main(x) + run_shortcut(x)
        case AttentionOperation():
            return _compile_attention_to_callable(operation)
    raise LoweringError(f"the sparse kernels do not implement the operation {operation.display_name}")


def _compile_leading_fusable_operations(
    operations: Sequence[GraphOperation],
) -> tuple[ArrayFunction, Sequence[GraphOperation]]:
    """Compile as many leading operations as one kernel can fuse, and return the function and the other operations."""
    match operations:
        case [BatchNorm(norm), NeuronFiringOperation(neuron), AveragePooling(), *remaining]:
            return _compile_neurons_to_callable(neuron, norm, pool_size=2), remaining
        case [BatchNorm(norm), NeuronFiringOperation(neuron), *remaining]:
            return _compile_neurons_to_callable(neuron, norm), remaining
        case [BranchSumOperation([*main, BatchNorm(norm)], shortcut), NeuronFiringOperation(neuron), *remaining]:
            run_main = compile_graph_to_callable(main)
            run_shortcut = compile_graph_to_callable(shortcut)
            fire = _compile_neurons_to_callable(neuron, norm)
            return lambda x: fire(run_main(x), run_shortcut(x)), remaining
    return _compile_operation_to_callable(operations[0]), operations[1:]


def _apply_functions_in_order(functions: Sequence[ArrayFunction], x: ndarray) -> ndarray:
    for function in functions:
        x = function(x)
    return x


def compile_graph_to_callable(operations: Sequence[GraphOperation]) -> ArrayFunction:
    """Return a function that runs `operations` on one clip's activations."""
    functions = []
    while operations:
        function, operations = _compile_leading_fusable_operations(operations)
        functions.append(function)
    return partial(_apply_functions_in_order, functions)


def prepare_sparse_input(counts: ndarray, settings: EncoderSettings) -> ndarray:
    """Scale and stack one clip's counts [T, 2, H, W] into the backbone's input [T / stack, H, W, padded C]."""
    frame_count, _, height, width = counts.shape
    starts, pixels, values = list_nonzero_counts(pad_channels(counts.reshape(2 * frame_count, -1)))
    constants, is_causal = SCALINGS[settings.scaling]
    if constants:
        group_planes = 2 if is_causal else 2 * frame_count
        scale_by_active_mean_in_place(starts, values, group_planes, height * width, tuple(constants))
    return scatter_planes_to_channels(starts, pixels, values, 2 * settings.stack, height, width)


class SparseNetwork:
    """An encoder without its whitening, on the sparse kernels. It copies the weights, and threads can share it.

    Raises:
        LoweringError: the backbone has no lowering, or has an operation or a neuron that the kernels do not implement.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._run_backbone = compile_graph_to_callable(lower_module(encoder.body))
        self._settings = encoder.settings
        self._channel_count = encoder.stages[-1].channels
        self._grid = encoder.readout.grid

    def __call__(self, counts: ndarray) -> ndarray:
        """Map one clip's counts [T, 2, H, W] to its features [C * grid * grid]."""
        x = self._run_backbone(prepare_sparse_input(counts, self._settings))
        return average_over_steps_and_regions(np.ascontiguousarray(x), self._channel_count, self._grid)
