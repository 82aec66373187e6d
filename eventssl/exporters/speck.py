"""NIR export for Speck, as sinabs reads it: integer weights, sum pooling, and a classifier that fires.

The chip outputs only spikes. Adding one constant to every class's logit changes no probability, so the classifier's
weights are shifted until none is negative. Each output neuron's spike count then measures its logit, in whatever order
its inputs arrive.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import nir
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, linear

from ..console import log_info
from ..kernels import NeuronSettings, SpeckIF
from ..models.graph import (
    AveragePooling,
    BatchNorm,
    Convolution,
    GraphOperation,
    LoweringError,
    NeuronFiringOperation,
    lower_module,
)
from ..models.model import Model
from ..models.quantization import quantize_to_integers
from .lowering import annotate_lowering_errors, fuse_whitening_and_head
from .nir_graph import NIRGraphBuilder, Signal, build_nir_metadata

_MAX_WEIGHT = 127
_BIAS_WARNING = (
    "Warning: this classifier has a bias, which the chip applies as a leak, so set its slow clock to one tick a step. "
    "For a classifier without a bias, run finetune again."
)


class _SpeckGraphBuilder(NIRGraphBuilder):
    pooled_area = 1  # the latest signal is a sum over this many pixels, where the encoder's is their average

    def add_operation_nodes(self, operations: Sequence[GraphOperation], signal: Signal) -> Signal:
        """Add each core's convolution, neurons and pooling."""
        while operations:
            match operations:
                case [
                    Convolution(bias=None, unquantized_weight=Tensor() as weight, stride=stride),
                    BatchNorm(norm),
                    NeuronFiringOperation(SpeckIF(threshold=threshold)),
                    *operations,
                ]:
                    folded_weight = weight * norm.compute_eval_mode_norm_statistics()[0].view(-1, 1, 1, 1)
                    signal = self._add_speck_core_nodes(folded_weight, stride, threshold, signal)
                case [AveragePooling(), *operations]:
                    signal = self.add_sum_pooling(2, signal)
                case _:
                    raise LoweringError(
                        f"its {operations[0].display_name} fits no core, which runs a quantised convolution, batch "
                        "norm, `speck` neurons and optional average pooling, in that order"
                    )
        return signal

    def add_sum_pooling(self, size: int, signal: Signal) -> Signal:
        if size == 1:
            return signal
        channel_count, height, width = self.get_node_output_shape(signal)
        self.pooled_area *= size * size
        node = nir.SumPool2d(np.array([size, size]), np.array([size, size]), np.array([0, 0]))
        return self.add_node(node, (channel_count, height // size, width // size), signal)

    def add_spiking_classifier_head(self, weight: Tensor, bias: Tensor, signal: Signal) -> tuple[Signal, float]:
        """Add a linear classifier that fires. Return its signal, and the logit that one spike a step represents."""
        weight = (weight - weight.amin(0)) / self.pooled_area
        bias = bias - bias.min()
        unit = max(weight.max().item(), bias.max().item(), 1e-12) / _MAX_WEIGHT
        integer_bias = (bias / unit).round()
        if integer_bias.any():
            log_info(_BIAS_WARNING)
        signal = self.add_affine_node((weight / unit).round().numpy(), integer_bias.numpy(), signal)
        return self._add_integrate_and_fire_node(_MAX_WEIGHT, signal), unit * _MAX_WEIGHT

    def _add_speck_core_nodes(self, weight: Tensor, stride: int, threshold: float, signal: Signal) -> Signal:
        integer_weight, integer_threshold = quantize_to_integers(weight, threshold)
        signal = self.add_convolution(integer_weight.numpy(), np.zeros(len(weight), np.float32), stride, signal)
        return self._add_integrate_and_fire_node(integer_threshold.item() * self.pooled_area, signal)

    def _add_integrate_and_fire_node(self, threshold: float, signal: Signal) -> Signal:
        ones = np.ones(self.get_node_output_shape(signal), np.float32)
        self.pooled_area = 1
        return self.add_node(nir.IF(ones, ones * threshold), ones.shape, signal)


@torch.no_grad()
def write_model(model: Model, path: Path) -> None:
    """Write `model` as NIR for Speck. Without a head, the file outputs the features before whitening."""
    builder = _SpeckGraphBuilder(model.framing.shape[1:])
    with annotate_lowering_errors(model, "Speck"):
        operations = lower_module(model.body)
        # A core pools once, so a final pooling is merged with the readout's. It drops the last row of an odd map.
        final_pool_size = 1
        if isinstance(operations[-1], AveragePooling):
            operations.pop()
            final_pool_size = 2
        signal = builder.add_operation_nodes(operations, ["input"])
    readout_side = builder.get_node_output_shape(signal)[1] // final_pool_size
    signal = builder.add_sum_pooling(final_pool_size * readout_side // model.readout.grid, signal)
    signal = builder.add_flatten_node(signal)
    output_scale = 1 / builder.pooled_area
    output_layer = fuse_whitening_and_head(model)
    if output_layer and model.is_classifier:
        signal, output_scale = builder.add_spiking_classifier_head(*output_layer, signal)
    buffer = builder.serialize_graph(signal, build_nir_metadata(model) | {"output_scale": json.dumps(output_scale)})
    with h5py.File(buffer, "r+") as file:  # the chip resets by subtraction, and sinabs' release of NIR rejects v_reset
        for node in file["node/nodes"].values():
            node.pop("v_reset", None)
    path.write_bytes(buffer.getbuffer())


def _apply_nir_node(node: Any, x: Tensor) -> Tensor:
    """Run activations [B, T, ...] through one NIR node."""
    match node:
        case nir.IF():
            return SpeckIF(NeuronSettings(threshold=float(node.v_threshold.flat[0])))(x)[0]
        case nir.Conv2d():
            y = conv2d(x.flatten(0, 1), torch.from_numpy(node.weight), None, tuple(node.stride), tuple(node.padding))
        case nir.SumPool2d():
            y = avg_pool2d(x.flatten(0, 1), tuple(node.kernel_size), divisor_override=1)
        case nir.Affine():
            return linear(x, torch.from_numpy(node.weight), torch.from_numpy(node.bias))
        case _:  # Flatten or Output
            return x.flatten(2)
    return y.unflatten(0, x.shape[:2])


def load_export_runner(path: Path) -> Callable[[Tensor], Tensor]:
    """Return a function that runs clips [B, T, 2, H, W] through the file with sinabs' arithmetic."""
    graph = nir.read(path)

    def run_speck_graph_on_clips(x: Tensor) -> Tensor:
        for _, name in graph.edges:
            x = _apply_nir_node(graph.nodes[name], x)
        return x.mean(1) * json.loads(graph.metadata["output_scale"])

    return run_speck_graph_on_clips
