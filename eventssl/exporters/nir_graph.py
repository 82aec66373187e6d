"""Construction of a NIR graph, node by node, for the general export and for Speck's."""

import io
import json
import math
from typing import Any

import nir
import numpy as np
from numpy import ndarray

from ..models.model import Model

DT_S = 1e-4  # nominal: the time step that snnTorch's importer fixes and spikingjelly's assumes
Signal = list[str]  # the names of nodes whose outputs are summed, as NIR sums all the inputs of a node


def build_nir_metadata(model: Model) -> dict[str, Any]:
    return {name: json.dumps(value) for name, value in model.get_export_metadata().items()} | {"dt_s": DT_S}


class NIRGraphBuilder:
    """Each `add_*` method takes its input signal and returns its output signal. Shapes are (C, H, W) or (C,)."""

    def __init__(self, input_shape: tuple[int, ...]) -> None:
        self._nodes: dict[str, Any] = {"input": nir.Input(np.array(input_shape))}
        self._shapes = {"input": input_shape}
        self._edges: list[tuple[str, str]] = []

    @property
    def last_node_name(self) -> str:
        return next(reversed(self._nodes))

    def get_node_output_shape(self, signal: Signal) -> tuple[int, ...]:
        return self._shapes[signal[0]]

    def add_node(self, node: Any, output_shape: tuple[int, ...], signal: Signal) -> Signal:
        name = f"{type(node).__name__.lower()}{len(self._nodes)}"
        self._nodes[name] = node
        self._shapes[name] = output_shape
        self._edges += [(source, name) for source in signal]
        return [name]

    def add_flatten_node(self, signal: Signal) -> Signal:
        shape = self.get_node_output_shape(signal)
        # Importers differ on whether they count the batch axis, so the first axis is counted from the end.
        return self.add_node(nir.Flatten({"input": np.array(shape)}, -3), (math.prod(shape),), signal)

    def add_affine_node(self, weight: ndarray, bias: ndarray, signal: Signal) -> Signal:
        return self.add_node(nir.Affine(weight, bias), bias.shape, signal)

    def add_convolution(self, weight: ndarray, bias: ndarray, stride: int, signal: Signal) -> Signal:
        """Add a convolution that is padded by half its size; `weight` is [outputs, inputs, size, size]."""
        sides = self.get_node_output_shape(signal)[1:]
        centre = weight.shape[2] // 2
        if not sides:  # on a single pixel, only the kernel's centre contributes
            return self.add_affine_node(weight[:, :, centre, centre], bias, signal)
        node = nir.Conv2d(sides, weight, (stride, stride), (centre, centre), (1, 1), 1, bias)
        return self.add_node(node, (len(bias), *(math.ceil(side / stride) for side in sides)), signal)

    def serialize_graph(self, output: Signal, metadata: dict[str, Any]) -> io.BytesIO:
        """End the graph at `output`, and write it to memory, because HDF5 crashes on a full disk."""
        shape = self.get_node_output_shape(output)
        self.add_node(nir.Output(np.array(shape)), shape, output)
        buffer = io.BytesIO()
        nir.write(buffer, nir.NIRGraph(self._nodes, self._edges, metadata=metadata))
        return buffer
