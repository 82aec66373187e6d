"""NIR export: one time step of the network as a graph, with batch norm folded into the convolutions.

It uses only what the importers of spikingjelly, snnTorch and Norse all read alike. They share no pooling node, so
pooling is a convolution. NIR's neuron is tau dv/dt = r I - v, and Norse takes r to be 1. With that r and
tau = dt / (1 - decay), an Euler step of dt gives our membrane times (1 - decay), so the threshold is scaled to match.

Norse runs the nodes in depth-first order, and returns the output of the last one. That is a topological order only if
one path visits every node. So a connection with zero weights leads from the end of each main branch to its shortcut.
"""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import nir
import numpy as np
from spikingjelly.activation_based.neuron import IFNode, LIFNode, ParametricLIFNode
from torch import Tensor

from ..kernels import PSN, Neuron
from ..models.graph import (
    AveragePooling,
    BranchSumOperation,
    Convolution,
    GraphOperation,
    GridPooling,
    LoweringError,
    NeuronFiringOperation,
    fold_batch_norms,
    lower_module,
)
from ..models.model import Model
from .lowering import annotate_lowering_errors, build_reference_neuron, fuse_whitening_and_head
from .nir_graph import DT_S, NIRGraphBuilder, Signal, build_nir_metadata
from .spikingjelly import InputScaling


def _build_missing_nir_node_error(description: str) -> LoweringError:
    return LoweringError(f"there is no node for its {description}")


class _PortableNIRGraphBuilder(NIRGraphBuilder):
    """Translates operations, whose batch norms have been folded, to nodes."""

    def add_node(self, node: Any, output_shape: tuple[int, ...], signal: Signal) -> Signal:
        """Add `node`, with an edge from the previous node even if `signal` does not include that."""
        if self.last_node_name not in signal:
            signal = signal + self._add_zero_connection([self.last_node_name], self.get_node_output_shape(signal))
        return super().add_node(node, output_shape, signal)

    def add_operation_nodes(self, operations: Sequence[GraphOperation], signal: Signal) -> Signal:
        for operation in operations:
            signal = self._translate_operation_to_nodes(operation, signal)
        return signal

    def add_grid_pooling(self, grid: int, signal: Signal) -> Signal:
        sides = self.get_node_output_shape(signal)[1:]
        if not sides and grid == 1:
            return signal
        height, width = sides or (1, 1)
        if height % grid or width % grid:
            raise _build_missing_nir_node_error(f"adaptive pooling of {width}x{height} to {grid}x{grid}")
        return self.add_flatten_node(self._add_average_pooling((height // grid, width // grid), signal))

    def _translate_operation_to_nodes(self, operation: GraphOperation, signal: Signal) -> Signal:
        match operation:
            case Convolution(weight, stride, bias):
                bias = weight.new_zeros(len(weight)) if bias is None else bias
                return self.add_convolution(_to_float_array(weight), _to_float_array(bias), stride, signal)
            case NeuronFiringOperation(neuron):
                return self._add_neuron_node(neuron, signal)
            case AveragePooling():
                return self._add_average_pooling((2, 2), signal)
            case GridPooling(grid=grid):
                return self.add_grid_pooling(grid, signal)
            case BranchSumOperation(main, shortcut):
                summands = self.add_operation_nodes(main, signal) + self.add_operation_nodes(shortcut, signal)
                if len(set(summands)) < len(summands):  # two nodes can have only one edge
                    raise _build_missing_nir_node_error("sum of a signal with itself")
                return summands
        raise _build_missing_nir_node_error(operation.display_name)

    def _add_zero_connection(self, signal: Signal, output_shape: tuple[int, ...]) -> Signal:
        """Add a node whose output is zeros of `output_shape`. Its map cannot be smaller than that of `signal`."""
        channel_count, *sides = self.get_node_output_shape(signal)
        weight = np.zeros((output_shape[0], channel_count), np.float32)
        bias = np.zeros(output_shape[0], np.float32)
        if len(output_shape) == 1:
            return self.add_affine_node(weight, bias, signal)
        if not sides:
            raise _build_missing_nir_node_error("sum of two branches that each flatten a map")
        # With stride 2, each unit of padding adds one row or column, so any larger size can be reached.
        padding = tuple(target - math.ceil(side / 2) for side, target in zip(sides, output_shape[1:], strict=True))
        node = nir.Conv2d(tuple(sides), weight[:, :, None, None], (2, 2), padding, (1, 1), 1, bias)
        return self.add_node(node, output_shape, signal)

    def _add_average_pooling(self, window: tuple[int, int], signal: Signal) -> Signal:
        if window == (1, 1):
            return signal
        channel_count, height, width = self.get_node_output_shape(signal)
        identity = np.eye(channel_count, dtype=np.float32)[:, :, None, None]
        kernel = np.full(window, 1 / np.prod(window), np.float32)
        # NIR's type check takes a kernel's height for its width too. So a tall kernel is widened with zeros, and the
        # map is padded to match. The extra row makes the two sides differ by an even number.
        padding = 0, 0
        if (excess_height := window[0] - window[1]) > 0:
            padding = excess_height % 2, math.ceil(excess_height / 2)
            kernel = np.pad(kernel, ((padding[0], 0), (padding[1], padding[1])))
        bias = np.zeros(channel_count, np.float32)
        node = nir.Conv2d((height, width), identity * kernel, window, padding, (1, 1), 1, bias)
        return self.add_node(node, (channel_count, height // window[0], width // window[1]), signal)

    def _add_neuron_node(self, neuron: Neuron, signal: Signal) -> Signal:
        """Translate the neuron's spikingjelly `reference`, which a custom neuron can have too."""
        match build_reference_neuron(neuron):
            case LIFNode(decay_input=False, v_reset=0.0) as reference:
                return self._add_lif_node(reference.tau, reference.v_threshold, signal)
            case ParametricLIFNode(decay_input=False, v_reset=0.0) as reference:
                return self._add_lif_node(1 / reference.w.sigmoid().item(), reference.v_threshold, signal)
            case IFNode(v_reset=0.0) as reference:
                ones = np.ones(self.get_node_output_shape(signal), np.float32)
                return self.add_node(nir.IF(ones / DT_S, ones * reference.v_threshold), ones.shape, signal)
        raise _build_missing_nir_node_error(f"{'psn' if isinstance(neuron, PSN) else type(neuron).__name__} neurons")

    def _add_lif_node(self, tau_steps: float, threshold: float, signal: Signal) -> Signal:
        ones = np.ones(self.get_node_output_shape(signal), np.float32)
        node = nir.LIF(ones * tau_steps * DT_S, ones, ones * 0, ones * threshold / tau_steps)
        return self.add_node(node, ones.shape, signal)


def _to_float_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy()


def write_model(model: Model, path: Path) -> None:
    """Write `model` as NIR. The graph's input is one step of scaled frames, [2 * stack, H, W]."""
    builder = _PortableNIRGraphBuilder((2 * model.settings.stack, *model.framing.shape[2:]))
    with annotate_lowering_errors(model, "NIR"):
        signal = builder.add_operation_nodes(fold_batch_norms(lower_module(model.body)), ["input"])
        signal = builder.add_grid_pooling(model.readout.grid, signal)
    output_layer = fuse_whitening_and_head(model)
    if output_layer:
        weight, bias = output_layer
        signal = builder.add_affine_node(weight.numpy(), bias.numpy(), signal)
    path.write_bytes(builder.serialize_graph(signal, build_nir_metadata(model)).getbuffer())


def load_export_runner(path: Path) -> Callable[[Tensor], Tensor]:
    """Return a function that runs clips [B, T, 2, H, W] through the file in spikingjelly.

    It scales and stacks the frames first, since NIR has no node for that.
    """
    from spikingjelly.activation_based.nir_exchange import import_from_nir

    graph = nir.read(path)
    scale_input = InputScaling(json.loads(graph.metadata["scaling"]), json.loads(graph.metadata["stack"]))
    network = import_from_nir(graph, float(graph.metadata["dt_s"]), step_mode="m")
    return lambda frames: network(scale_input(frames.transpose(0, 1)))[0].mean(0)
