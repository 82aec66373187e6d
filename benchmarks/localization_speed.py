"""The speed of keypoints and detection: python -m benchmarks.localization_speed KEYPOINT_MODEL RECORDING DETECTOR

The keypoint model streams RECORDING on one core. The detector's training step uses all cores.
"""

import argparse
import copy

import numpy as np
import torch
from spikingjelly.activation_based import functional, neuron
from torch import nn

import eventssl
from eventssl.exporters.spikingjelly import InputScaling, _convert_graph_to_spikingjelly
from eventssl.kernels import LIF
from eventssl.models.graph import Convolution, lower_module
from eventssl.streaming.predictor import ClipPredictor
from eventssl.tasks.detection import DetectionTask
from eventssl.tasks.heatmap_losses import compute_detection_loss

from . import peer
from .live import _build_onnx_runner, _print_latency_row
from .networks import _build_optimizer_step
from .timing import TABLE_HEADER, TableRow, build_timing_row, measure_seconds, time_interleaved

STRIDE_MS = 5


class ChannelsLastAdapter(nn.Sequential):
    """Runs spikingjelly's layers, which take [T, B, C, H, W], on a head's activations [B, T, H, W, C]."""

    def forward(self, x):
        return super().forward(x.permute(1, 0, 4, 2, 3)).permute(1, 0, 3, 4, 2)


def _build_integer_neuron(head_neuron):
    """spikingjelly's neuron that fires several spikes a step. It rounds where ours floors, which costs the same."""
    return neuron.ILIFNode(v_threshold=head_neuron.threshold, step_mode="m")


class PeerDetector(nn.Module):
    """The same layers and weights as `model`, in spikingjelly's modules. `variant` is one of `peer.CPU_VARIANTS`."""

    def __init__(self, model, variant):
        super().__init__()
        is_compiled = variant == "compiled neurons"

        def convert_head_layer(operations):
            layers = _convert_graph_to_spikingjelly(operations, _build_integer_neuron)
            return ChannelsLastAdapter(*layers)

        self.scaling = InputScaling(model.settings.scaling, model.settings.stack)
        self.stages = nn.ModuleList(
            _convert_graph_to_spikingjelly(operations, peer.CompiledLIF if is_compiled else LIF.reference)
            for operations in model.lower_stages_to_graphs(model.head.stage_indices)
        )
        self.head = copy.deepcopy(model.head)
        for blocks in (self.head.laterals, self.head.downsamplers, self.head.mergers):
            for index, block in enumerate(blocks):
                blocks[index] = convert_head_layer(lower_module(block))
        self.head.output = convert_head_layer([Convolution.from_module(self.head.output)])
        if variant != "eager":
            self.to(memory_format=torch.channels_last)

    def compute_head_output_or_features(self, frames):
        x = self.scaling(frames.transpose(0, 1))
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x.transpose(0, 1))
        outputs = self.head(maps)
        functional.reset_net(self)
        return outputs


def benchmark_detector_step(model, variants):
    """As in the other training rows, the views are ready and the optimiser is Adam."""
    batch_size = DetectionTask.default_batch_size
    frames = torch.poisson(torch.full((batch_size, model.framing.steps, *model.framing.shape[1:]), 0.05))
    boxes = torch.cat([torch.rand(batch_size, 4, 4) / 2, torch.zeros(batch_size, 4, 1)], 2)

    def build_step(network, variant):
        def compute_loss():
            return compute_detection_loss(network.compute_head_output_or_features(frames), boxes)

        return _build_optimizer_step(compute_loss, network.train().requires_grad_().parameters(), model, variant)

    steps = {variant: build_step(PeerDetector(model, variant), variant) for variant in variants}
    steps["eventssl"] = build_step(model, "eventssl")
    print(build_timing_row(f"the detector's training step, batch {batch_size}", time_interleaved(steps)))


@torch.no_grad()
def benchmark_keypoint_stream(model, path):
    events = eventssl.read_events(path)
    chunks = np.split(events, events["t"].searchsorted(np.arange(events["t"][0], events["t"][-1], 1000 * STRIDE_MS)))
    rows = []

    def replay_recording():
        stream = eventssl.Stream(model, stride_ms=STRIDE_MS)
        rows[:] = [row for chunk in chunks for row in stream.push(chunk)]

    seconds = min(measure_seconds(replay_recording) for _ in range(3))
    print(TableRow(f"keypoints from events, a row every {STRIDE_MS} ms", f"{len(rows) / seconds:,.0f} rows/s"))
    contenders = {"eventssl": ClipPredictor(model).predict_clip, "onnxruntime": _build_onnx_runner(model)}
    _print_latency_row("its network alone", contenders, eventssl.read_frames(model, path).numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("keypoint_model", "recording", "detector"):
        parser.add_argument(name)
    parser.add_argument("--variants", nargs="+", choices=peer.CPU_VARIANTS, default=peer.CPU_VARIANTS)
    arguments = parser.parse_args()
    print(TABLE_HEADER)
    benchmark_detector_step(eventssl.load_encoder(arguments.detector), arguments.variants)
    torch.set_num_threads(1)
    benchmark_keypoint_stream(eventssl.load_encoder(arguments.keypoint_model), arguments.recording)


if __name__ == "__main__":
    main()
