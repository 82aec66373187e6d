"""ONNX export: counts [batch, T, 2, H, W] -> features, or the head's output.

The time steps are unrolled. A stateful file has one step instead, with the membranes as inputs and outputs.
"""

import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import EventSSLError
from ..kernels import LIF, Neuron, use_kernel_backend
from ..kernels.neuron import has_fused_neuron_kernel
from ..models.graph import LoweringError
from ..models.heads import StageMapHead
from ..models.model import Model
from ..models.quantization import find_quantization_unit
from .lowering import reject_stage_map_head
from .spikingjelly import StageMapNetwork, build_spikingjelly_network

_STATEFUL_REQUIREMENT = "a stateful export needs a built-in spiking network with built-in neurons"


class _MembraneHolder:
    """Holds a tensor where torch's exporter does not treat it as a module's state."""

    value: Tensor | None = None


class _TraceableNeuron(nn.Module):
    """Neurons on [T, B, C, H, W], in operations that ONNX has. They read and update `membrane`."""

    def __init__(self, neuron: Neuron) -> None:
        super().__init__()
        self.neuron = neuron
        self.membrane = _MembraneHolder()

    def forward(self, currents: Tensor) -> Tensor:
        neuron = self.neuron
        v = self.membrane.value
        if not has_fused_neuron_kernel(neuron):
            return neuron(currents.permute(1, 0, 3, 4, 2))[0].permute(1, 0, 4, 2, 3)
        if not isinstance(neuron, LIF):
            spikes, self.membrane.value = neuron(currents.transpose(0, 1), v)
            return spikes.transpose(0, 1)
        step_spikes = []
        for current in currents.unbind():
            u = current if v is None else neuron.kernel_constants.decay * v + current
            step_spikes.append((u >= neuron.threshold).to(u.dtype))
            v = u * (1 - step_spikes[-1])
        self.membrane.value = v
        return torch.stack(step_spikes)


class _TraceableLoweredModel(nn.Module):
    """The module that is traced for a model whose backbone has a lowering."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network: nn.Module
        if isinstance(model.head, StageMapHead):
            self.network = StageMapNetwork(model, model.head, _TraceableNeuron)
        else:
            self.network = build_spikingjelly_network(model, _TraceableNeuron, fold_norms=True)
        self.neuron_layers = [module for module in self.network.modules() if isinstance(module, _TraceableNeuron)]

    def forward(self, frames: Tensor, membranes: list[Tensor]) -> tuple[Any, ...]:
        """Return the output and, if `membranes` are given, their next values. Otherwise the neurons start at rest."""
        for index, layer in enumerate(self.neuron_layers):
            layer.membrane.value = membranes[index] if membranes else None
        output = self.network(frames.transpose(0, 1)).mean(0)
        return (output, *self.get_membranes()) if membranes else (output,)

    def get_membranes(self) -> list[Tensor]:
        """Return each neuron layer's membrane after the last call."""
        return [layer.membrane.value for layer in self.neuron_layers if layer.membrane.value is not None]


class _TraceableUnloweredModel(nn.Module):
    """The module that is traced for any other model: its own `forward`, which has no state."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = model

    def forward(self, frames: Tensor, membranes: list[Tensor]) -> tuple[Tensor]:
        return (self.network.compute_head_output_or_features(frames),)


def _build_stateless_onnx_module(model: Model) -> nn.Module:
    try:
        return _TraceableLoweredModel(model).eval()
    except LoweringError:
        return _TraceableUnloweredModel(model).eval()


def _build_stateful_onnx_module(model: Model, frames: Tensor) -> tuple[nn.Module, list[Tensor]]:
    """Return the module to trace, and its membranes at rest for one step's `frames` [B, stack, 2, H, W]."""
    reject_stage_map_head(model, "stateful ONNX")
    model.require_causal()
    try:
        module = _TraceableLoweredModel(model).eval()
    except LoweringError as error:
        raise EventSSLError(f"{_STATEFUL_REQUIREMENT}: ", error) from None
    for layer in module.neuron_layers:
        if not has_fused_neuron_kernel(layer.neuron):
            raise EventSSLError(f"{_STATEFUL_REQUIREMENT}, and this one has {type(layer.neuron).__name__}")
    module(frames, [])
    return module, [torch.zeros(membrane.shape) for membrane in module.get_membranes()]


def _quantize_weights(graph: Any, is_lossless: bool) -> None:
    """Store the weights of an onnxscript `graph` as int8, with a scale for each output channel.

    A weight that already has 8 bits keeps its integers. With `is_lossless`, any other weight stays float32.
    """
    from onnxscript import ir

    def add_initializer(array: np.ndarray, name: str) -> Any:
        value = ir.Value(name=name, const_value=ir.tensor(array, name=name))
        graph.register_initializer(value)
        return value

    for node in list(graph):
        if node.op_type not in ("Conv", "MatMul", "Gemm") or not node.inputs[1].is_initializer():
            continue
        weight = node.inputs[1]
        values = weight.const_value.numpy()
        has_outputs_first = node.op_type == "Conv" or node.attributes.get_int("transB", 0)
        output_axis = 0 if has_outputs_first else values.ndim - 1
        other_axes = tuple(axis for axis in range(values.ndim) if axis != output_axis)
        scale = np.maximum(np.abs(values).max(other_axes, keepdims=True) / 127, 1e-12).astype(np.float32)
        existing_unit = find_quantization_unit(torch.tensor(values))
        if existing_unit is not None:
            scale = np.full_like(scale, existing_unit)
        elif is_lossless:
            continue
        inputs = [
            add_initializer(np.rint(values / scale).astype(np.int8), f"{weight.name}.int8"),
            add_initializer(scale.ravel(), f"{weight.name}.scale"),
        ]
        dequantize = ir.node("DequantizeLinear", inputs, {"axis": output_axis})
        graph.insert_before(node, dequantize)
        ir.convenience.replace_all_uses_with(weight, dequantize.outputs[0])
        del graph.initializers[weight.name]


def write_model(model: Model, path: Path, stateful: bool = False, int8: bool = False) -> None:
    """Write `model` as ONNX: with `stateful` as one time step, and with `int8` with 8-bit weights."""
    frame_count = model.settings.stack if stateful else model.framing.steps
    frames = torch.ones(2, frame_count, *model.framing.shape[1:])
    membranes: list[Tensor] = []
    if stateful:
        module, membranes = _build_stateful_onnx_module(model, frames)
    else:
        module = _build_stateless_onnx_module(model)
    membrane_names = [f"membrane_{index}" for index in range(len(membranes))]
    output_name = model.head.output_name if model.head else "features"
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), use_kernel_backend("reference"):
        program = torch.onnx.export(
            module,
            (frames, membranes),
            input_names=["frames", *membrane_names],
            output_names=[output_name, *(f"next_{name}" for name in membrane_names)],
            dynamic_shapes=[{0: "batch"}, [{0: "batch"}] * len(membranes)],
            dynamo=True,
            verbose=False,
        )
    assert program
    if int8:
        _quantize_weights(program.model.graph, is_lossless=model.settings.is_for_speck_chip)
    metadata = model.get_export_metadata()
    program.model.metadata_props.update({name: json.dumps(value) for name, value in metadata.items()})
    for node in program.model.graph:
        node.metadata_props.clear()  # they hold stack traces with local paths
    program.save(path, external_data=False)


def load_export_runner(path: Path) -> Callable[[Tensor], Tensor]:
    """Return a function that runs clips [B, T, 2, H, W] through the file in onnxruntime, stateful or not."""
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    frames_input, *membrane_inputs = session.get_inputs()
    membrane_names = [entry.name for entry in membrane_inputs]

    def run_onnx_on_clips(frames: Tensor) -> Tensor:
        membranes = [np.zeros((len(frames), *entry.shape[1:]), np.float32) for entry in membrane_inputs]
        outputs = []
        for step_frames in frames.split(frames_input.shape[1], 1):
            state = dict(zip(membrane_names, membranes, strict=True))
            output, *membranes = session.run(None, {"frames": step_frames.numpy(), **state})
            outputs.append(output)
        return torch.from_numpy(np.mean(outputs, 0))

    return run_onnx_on_clips
