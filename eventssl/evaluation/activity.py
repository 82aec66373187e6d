"""Firing rates, operation counts and an energy estimate, measured with forward hooks."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.clips.store import ClipStore
from ..kernels import Conv
from ..models.attention import Attention
from ..models.encoder import Encoder
from ..models.layers import FullyConnectedSpikingBlock, SpikingConvBlock
from ..models.whitening import Whitening
from ..results import LayerOperations, SpikeActivitySummary

LayerTypes = tuple[type[nn.Module], ...]

# Energies of float32 operations at 45 nm (Horowitz, ISSCC 2014). Memory traffic, which often dominates, is not counted.
MAC_PJ = 4.6  # a multiply-accumulate
AC_PJ = 0.9  # an accumulate
_ASSUMPTIONS = f"{AC_PJ} pJ an addition and {MAC_PJ} pJ a multiply-add (45 nm, float32); zeros and memory are free"
_WEIGHTED_LAYER_TYPES = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Linear)
_POOLING_AREAS = (1, 4, 16, 64)  # over which spikes may have been averaged


@contextmanager
def _attach_layer_forward_hooks(
    network: nn.Module, layer_types: LayerTypes, hook: Callable[..., None], pre_forward: bool = False
) -> Iterator[None]:
    """Call `hook(name, layer, inputs, output)` for each layer of `layer_types`. A `pre_forward` hook has no output."""
    with ExitStack() as handles:
        for name, layer in network.named_modules():
            if isinstance(layer, layer_types):
                register = layer.register_forward_pre_hook if pre_forward else layer.register_forward_hook
                handles.enter_context(register(partial(hook, name.removeprefix("body.").removeprefix("network."))))
        yield


def _get_spiking_layer_types() -> LayerTypes:
    """Include spikingjelly's neurons only if it is already imported: otherwise no custom network contains them."""
    spikingjelly_neurons = sys.modules.get("spikingjelly.activation_based.neuron")
    return (SpikingConvBlock, spikingjelly_neurons.BaseNode) if spikingjelly_neurons else (SpikingConvBlock,)


@contextmanager
def record_firing_rates(network: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Yield a dictionary that receives each spiking layer's firing rate in the last forward pass within the context."""
    rates: dict[str, Tensor] = {}

    def record_layer_firing_rate(name: str, layer: nn.Module, inputs: Any, spikes: Tensor) -> None:
        rates[name] = spikes.detach().mean(dtype=torch.float32)

    with _attach_layer_forward_hooks(network, _get_spiking_layer_types(), record_layer_firing_rate):
        yield rates


def _infer_spike_counts_from_activations(activations: Tensor) -> Tensor | None:
    """Return the number of spikes behind each value if `activations` are spikes or their pooled means, else None."""
    if activations.min() >= 0:
        for area in _POOLING_AREAS:
            if (activations * area).frac().eq(0).all():
                return activations * area
    return None


def _count_synaptic_operations(layer: Any, input_counts: Tensor) -> float:
    """Count the weights that a linear or convolutional `layer` applies, taking each input `input_counts` times."""
    if isinstance(layer, nn.Linear):
        return input_counts.sum(dtype=torch.float64).item() * layer.out_features
    if isinstance(layer, Conv):  # Its input is channels-last.
        input_counts = input_counts.movedim(-1, 2)
    axis_count = len(layer.kernel_size)
    spatial_counts = input_counts.reshape(-1, *input_counts.shape[-axis_count:]).sum(0, dtype=torch.float64)[None, None]
    convolve = getattr(functional, f"conv{axis_count}d")
    kernel = spatial_counts.new_ones(1, 1, *layer.kernel_size)
    counts_per_output = convolve(spatial_counts, kernel, None, layer.stride, layer.padding, layer.dilation)
    return counts_per_output.sum().item() * layer.out_channels / layer.groups


def _count_pooling_regions_per_position(length: int, grid: int) -> Tensor:
    """Return [length]: how many of `grid` adaptive pooling regions contain each position of an axis.

    The regions overlap if `grid` does not divide `length`.
    """
    positions = torch.arange(length)[:, None]
    regions = torch.arange(grid)
    starts = regions * length // grid
    stops = -(-(regions + 1) * length // grid)
    return ((positions >= starts) & (positions < stops)).sum(1)


class _OperationCounter:
    """Forward hooks that accumulate each weighted layer's operations and each spiking layer's spikes."""

    def __init__(self, is_spiking: bool) -> None:
        self._is_spiking = is_spiking
        self.operations: dict[str, Counter[str]] = defaultdict(Counter)
        self.spikes: dict[str, Counter[str]] = defaultdict(Counter)
        self._pooled_spike_count: float | None = None  # in the pooled grid that the next weighted layer receives

    def count_dense_block_input_spikes(
        self, name: str, layer: FullyConnectedSpikingBlock, inputs: tuple[Tensor, ...]
    ) -> None:
        """Count the spikes [B, T, H, W, C] before a dense block pools them, since its means do not reveal them."""
        spike_counts = _infer_spike_counts_from_activations(inputs[0])
        if spike_counts is not None and self.operations:
            row_coverage, column_coverage = (
                _count_pooling_regions_per_position(length, layer.grid).to(spike_counts)
                for length in spike_counts.shape[2:4]
            )
            spatial_counts = spike_counts.sum((0, 1, 4))
            self._pooled_spike_count = (spatial_counts * row_coverage[:, None] * column_coverage).sum().item()

    def count_weighted_layer_operations(
        self, name: str, layer: Any, inputs: tuple[Tensor, ...], output: Tensor
    ) -> None:
        activations = inputs[0]
        dense_macs = output.numel() * layer.weight[0].numel()
        is_first_layer = name == next(iter(self.operations), name)  # It receives event counts, not spikes.
        operations: Any = self.operations[name]
        operations["dense_macs"] += dense_macs
        if self._pooled_spike_count is not None:
            operations["acs"] += self._pooled_spike_count * layer.out_channels
            self._pooled_spike_count = None
            return
        if not self._is_spiking:
            operations["macs"] += dense_macs
            return
        spike_counts = None if is_first_layer else _infer_spike_counts_from_activations(activations)
        if spike_counts is None:
            operations["macs"] += _count_synaptic_operations(layer, (activations != 0).float())
        else:
            operations["acs"] += _count_synaptic_operations(layer, spike_counts)

    def count_multihead_attention_operations(
        self, name: str, layer: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]
    ) -> None:
        """Count four projections and two matrix products, all on real numbers."""
        queries = output[0]  # It has the shape of the queries.
        keys = inputs[1] if len(inputs) > 1 else queries
        key_length = keys.shape[-2 if layer.batch_first else 0]
        query_macs = 2 * queries.numel() * (layer.embed_dim + key_length)
        key_value_macs = keys.shape[:-1].numel() * (layer.kdim + layer.vdim) * layer.embed_dim
        macs = query_macs + key_value_macs
        self.operations[name].update({"dense_macs": macs, "macs": macs})

    def count_spiking_attention_operations(
        self, name: str, layer: Attention, inputs: tuple[Tensor, ...], output: Tensor
    ) -> None:
        dense_macs, additions = layer.count_dense_and_sparse_additions(inputs[0])
        self.operations[name].update({"dense_macs": dense_macs, "acs": additions})

    def count_whitening_operations(
        self, name: str, layer: Whitening, inputs: tuple[Tensor, ...], output: Tensor
    ) -> None:
        """Count the whitening, which runs once per clip on the mean firing rates."""
        rates = inputs[0]
        output_dim = output.shape[-1]
        input_count = int(rates.count_nonzero()) if self._is_spiking else rates.numel()
        self.operations[name].update({"dense_macs": rates.numel() * output_dim, "macs": input_count * output_dim})

    def count_spikes(self, name: str, layer: nn.Module, inputs: Any, spikes: Tensor) -> None:
        self.spikes[name].update({"sum": spikes.sum().item(), "count": spikes.numel()})


@torch.no_grad()
def measure_firing_rates_and_energy(encoder: Encoder, clips: ClipStore) -> SpikeActivitySummary:
    """Measure the mean operations, firing rates and energy per clip.

    A layer that receives spikes does one accumulate per spike and weight, also where pooling has merged several spikes
    into one value. Any other layer does multiply-accumulates: for each non-zero input in a spiking network, and for
    every input in a conventional one.
    """
    spiking_types = _get_spiking_layer_types()
    counter = _OperationCounter(is_spiking=any(isinstance(layer, spiking_types) for layer in encoder.modules()))
    encoder.eval()
    with (
        _attach_layer_forward_hooks(
            encoder, (FullyConnectedSpikingBlock,), counter.count_dense_block_input_spikes, pre_forward=True
        ),
        _attach_layer_forward_hooks(encoder, _WEIGHTED_LAYER_TYPES, counter.count_weighted_layer_operations),
        _attach_layer_forward_hooks(encoder, (nn.MultiheadAttention,), counter.count_multihead_attention_operations),
        _attach_layer_forward_hooks(encoder, (Attention,), counter.count_spiking_attention_operations),
        _attach_layer_forward_hooks(encoder, (Whitening,), counter.count_whitening_operations),
        _attach_layer_forward_hooks(encoder, spiking_types, counter.count_spikes),
    ):
        for indices in clips.iterate_batch_indices(encoder.device):
            encoder(clips.load_frames(indices, encoder.device))
    clip_count = len(clips)
    layers = [
        LayerOperations(
            name=name,
            dense_macs=totals["dense_macs"] / clip_count,
            acs=totals["acs"] / clip_count,
            macs=totals["macs"] / clip_count,
        )
        for name, totals in counter.operations.items()
    ]
    acs = sum(layer["acs"] for layer in layers)
    macs = sum(layer["macs"] for layer in layers)
    return {
        "dense_macs": sum(layer["dense_macs"] for layer in layers),
        "acs": acs,
        "macs": macs,
        "layers": layers,
        "firing_rates": {name: spikes["sum"] / spikes["count"] for name, spikes in counter.spikes.items()},
        "energy_uj": (acs * AC_PJ + macs * MAC_PJ) / 1e6,
        "assumptions": _ASSUMPTIONS,
    }
