"""The capacity of SynSense's Speck, as sinabs states it: nine cores with memories of unequal size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from ..errors import EventSSLError, Parameter
from ..events.stream import Size
from .spec import ConvSpec, LayerSpec


class _SpeckCoreMemory(NamedTuple):
    """The addresses that a core has or a layer needs."""

    weight_count: int
    neuron_count: int


_K = 1024
_CORES = (
    3 * [_SpeckCoreMemory(16 * _K, 64 * _K)]
    + 2 * [_SpeckCoreMemory(32 * _K, 32 * _K)]
    + 2 * [_SpeckCoreMemory(64 * _K, 16 * _K)]
    + 2 * [_SpeckCoreMemory(16 * _K, 16 * _K)]
)
_MAX_INPUT_SIDE_PX = 128
_MAX_MAP_SIDE_PX = 64
_MAX_CHANNELS = 1024
_POOL_SIZES = 1, 2, 4
_KERNEL_AREA = 3 * 3


def _count_padded_memory_addresses(*dimensions: int) -> int:
    """Return the addresses of an array whose `dimensions` are each rounded up to a power of two."""
    return 1 << sum((dimension - 1).bit_length() for dimension in dimensions)


def _build_speck_capacity_error(*cause: str | Parameter) -> EventSSLError:
    return EventSSLError("Speck cannot hold this network: ", *cause)


def _compute_speck_memory_per_layer(
    layers: Sequence[LayerSpec], size: Size, grid: int, class_count: int
) -> list[_SpeckCoreMemory]:
    """Return the memory of each layer, and then of the classifier if there is one. Raise if a shape is unsupported."""
    if max(size) > _MAX_INPUT_SIDE_PX:
        raise _build_speck_capacity_error(f"its input is at most {_MAX_INPUT_SIDE_PX} px a side")
    width, height = size
    input_channels = 2
    pool_size = 1
    needs = []
    for index, layer in enumerate(layers):
        if type(layer) is not ConvSpec:
            kind = type(layer).__name__.removesuffix("Spec")
            raise _build_speck_capacity_error(
                f"it takes only plain convolutions, and layer {index + 1} is of kind {kind}"
            )
        width = math.ceil(width / layer.stride)
        height = math.ceil(height / layer.stride)
        if max(width, height) > _MAX_MAP_SIDE_PX:
            raise _build_speck_capacity_error(
                f"a layer's map is at most {_MAX_MAP_SIDE_PX} px a side, and that of layer {index + 1} is "
                f"{width}x{height}"
            )
        weight_count = input_channels * _count_padded_memory_addresses(_KERNEL_AREA, layer.width)
        needs.append(_SpeckCoreMemory(weight_count, layer.width * _count_padded_memory_addresses(width, height)))
        pool_size = 2 if layer.pool else 1
        width //= pool_size
        height //= pool_size
        input_channels = layer.width
    if width != height or width % grid or pool_size * width // grid not in _POOL_SIZES:
        raise _build_speck_capacity_error(
            f"it pools squares of 1, 2 or 4 px, which do not turn a {width}x{height} map into encoder.grid={grid}"
        )
    if max(class_count, *(layer.width for layer in layers)) > _MAX_CHANNELS:
        raise _build_speck_capacity_error(f"a layer has at most {_MAX_CHANNELS} channels or classes")
    if class_count:
        needs.append(
            _SpeckCoreMemory(input_channels * _count_padded_memory_addresses(grid * grid, class_count), class_count)
        )
    return needs


def check_speck_capacity(layers: Sequence[LayerSpec], size: Size, grid: int, class_count: int) -> None:
    """Raise `EventSSLError` unless each layer, and the classifier, can be assigned a separate core.

    Args:
        layers: the parsed `encoder.layers`.
        size: the frames' (width, height) in pixels.
        grid: the side of the readout's grid.
        class_count: 0 if there is no classifier.
    """
    needs = _compute_speck_memory_per_layer(layers, size, grid, class_count)
    fits = np.all(np.array(needs)[:, None] <= np.array(_CORES), axis=2)  # [layers, cores]
    core_indices = maximum_bipartite_matching(csr_array(fits), perm_type="column")
    if (core_indices >= 0).all():
        return
    needed = ", ".join(f"{need.weight_count / _K:g}/{need.neuron_count / _K:.3g}" for need in needs)
    available = ", ".join(f"{core.weight_count // _K}/{core.neuron_count // _K}" for core in _CORES)
    oversized_indices = np.flatnonzero(~fits.any(1))
    cause = "there are too few large cores"
    if len(oversized_indices):
        cause = f"layer {oversized_indices[0] + 1} fits no core"
    raise _build_speck_capacity_error(
        f"{cause}. The layers need room for {needed} K weights/neurons, and the cores have {available}. "
        "Narrow encoder.layers, or lower ",
        Parameter("size"),
        " or encoder.grid",
    )
