"""The peer: the same work, assembled from spikingjelly, lightly, torchvision and tonic."""

import random
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from spikingjelly.activation_based import functional, surrogate
from torch import nn

from eventssl.exporters.spikingjelly import InputScaling, build_spikingjelly_network
from eventssl.kernels import LIF
from tests import zoo

CPU_VARIANTS = ("eager", "channels-last", "compiled neurons")
torch._dynamo.config.recompile_limit = 64  # past it, the peer would silently run uncompiled
ZOO_VARIANTS = ("its own", "its own, channels-last")
IN_BFLOAT16 = " in bfloat16"  # a suffix of a variant's name
HALF_MEMBRANES = ", membranes too"  # a further suffix
GPU_VARIANTS = tuple(
    variant + IN_BFLOAT16 + suffix for variant in ("channels-last", "compiled") for suffix in ("", HALF_MEMBRANES)
)


class FusedLIF(nn.Module):
    """spikingjelly's fastest neuron, which is its Triton kernel on a GPU, with ATan."""

    def __init__(self, neuron, storage=None):
        super().__init__()
        self.settings = 1 / (1 - neuron.decay), False, neuron.threshold, 0.0, surrogate.ATan()
        self.storage = storage

    def forward(self, x):
        initial_membrane = torch.zeros_like(x[0], dtype=self.storage or torch.float32)
        return functional.lif_multi_step(x, initial_membrane, *self.settings, neuron_storage=self.storage)[0]


@cache
def _compile_lif(tau, threshold, kind):
    surrogate_function = {"rect": surrogate.Rect(1.0), "atan": surrogate.ATan()}[kind]

    @torch.compile(dynamic=False)
    def run_lif(x):
        return functional.lif_multi_step(x, torch.zeros_like(x[0]), tau, False, threshold, 0.0, surrogate_function)[0]

    return run_lif


class CompiledLIF(nn.Module):
    """spikingjelly's neuron, compiled once for all layers. Compiling a whole VGG-11 at T=10 takes many minutes."""

    def __init__(self, neuron):
        super().__init__()
        self.lif = _compile_lif(1 / (1 - neuron.decay), neuron.threshold, neuron.surrogate)

    def forward(self, x):
        channels_last = x.permute(0, 1, 3, 4, 2)
        flat = channels_last.flatten(1)
        torch._dynamo.mark_dynamic(flat, 1)
        return self.lif(flat).view(channels_last.shape).permute(0, 1, 4, 2, 3)


class ZooNetwork(nn.Sequential):
    """The network as spikingjelly ships it, with separate weights."""

    def __init__(self, encoder):
        super().__init__(
            InputScaling(encoder.settings.scaling, 1),
            zoo.build_reference_network(encoder.settings.name),
            nn.Unflatten(0, (1, -1)),
        )


class PeerEncoder(nn.Module):
    """The same network and weights as an eventssl encoder, in spikingjelly's multi-step layers."""

    def __init__(self, encoder, variant):
        super().__init__()
        storage = torch.bfloat16 if HALF_MEMBRANES in variant else None
        self.in_bfloat16 = IN_BFLOAT16 in variant
        variant = variant.removesuffix(HALF_MEMBRANES).removesuffix(IN_BFLOAT16)
        build_neuron = partial(FusedLIF, storage=storage) if encoder.device.type == "cuda" else LIF.reference
        if variant in ZOO_VARIANTS:
            self.network = ZooNetwork(encoder)
        else:
            self.network = build_spikingjelly_network(
                encoder, CompiledLIF if variant == "compiled neurons" else build_neuron
            ).train()
        if variant not in ("eager", "its own"):
            self.network.to(memory_format=torch.channels_last)
        if variant == "compiled":
            self.network.compile(dynamic=False)

    def forward(self, frames):
        with torch.autocast(frames.device.type, torch.bfloat16, enabled=self.in_bfloat16):
            features = self.network(frames.transpose(0, 1)).mean(0)
        functional.reset_net(self.network)
        return features.float()

    compute_pooled_features = forward


def use_variant_precision(variant, device):
    """Return an autocast context for the heads and the loss."""
    return torch.autocast(device, torch.bfloat16, enabled=IN_BFLOAT16 in variant)


def apply_m3n2(frames):
    """Apply the M3N2 policy to one clip [T, 2, H, W], with torchvision."""
    from torchvision.transforms.v2 import functional as vision

    side = frames.shape[-1]
    max_shift = round(5 * side / 48)
    cutout_side = random.randint(1, round(16 * side / 48))
    top, left = (max(0, random.randrange(side) - cutout_side // 2) for _ in range(2))
    transforms = [
        lambda x: x.roll((random.randint(-max_shift, max_shift), random.randint(-max_shift, max_shift)), (-2, -1)),
        lambda x: vision.rotate(x, random.uniform(-30, 30)),
        lambda x: vision.affine(x, 0, [0, 0], 1, [random.uniform(-16.7, 16.7), 0]),
        lambda x: vision.erase(x, top, left, cutout_side, cutout_side, torch.tensor(0.0)),
    ]
    frames = frames.flip(-1) if random.random() < 0.5 else frames
    for transform in random.sample(transforms, 3):
        frames = transform(frames)
    return frames


def prepare_n_cars(paths, out):
    """tonic has no reader for N-Cars, so numpy decodes. Frames go to one memory-mapped file."""
    from tonic import transforms

    frames = np.lib.format.open_memmap(out, "w+", np.int16, (len(paths), 10, 2, 48, 48))
    to_frames = transforms.ToFrame((48, 48, 2), n_time_bins=10)
    for i, path in enumerate(paths):
        with Path(path).open("rb") as file:
            while file.peek(1)[:1] == b"%":
                file.readline()
            t, address = np.frombuffer(file.read(), "<u4", offset=2).reshape(-1, 2).T
        events = np.empty(len(t), [(name, int) for name in "xytp"])
        events["x"] = address & 0x3FFF
        events["y"] = address >> 14 & 0x3FFF
        events["t"] = t
        events["p"] = address >> 28
        for axis in "xy":
            events[axis] = events[axis] * 48 // (events[axis].max() + 1)
        frames[i] = to_frames(events)
    frames.flush()
