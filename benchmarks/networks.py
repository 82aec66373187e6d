"""Training steps and feature extraction, with the same network, weights, precision and frames on both sides."""

import copy
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from eventssl import NDA, Batch, Encoder, Views, build_encoder
from eventssl.config.recipe import build_recipe, load_recipe_settings
from eventssl.kernels import has_bfloat16
from eventssl.methods.registry import build_objective
from eventssl.methods.settings import MethodSettings
from eventssl.methods.simsiam import SimSiam
from eventssl.models.execution import configure_backbone_execution
from eventssl.training.launch import select_autocast_dtype

from . import peer
from .inputs import load_sample_clips, load_sample_frames
from .timing import TableRow, build_timing_row, read_resident_bytes, time_interleaved


class Workload(NamedTuple):
    network: str
    size: int
    steps: int
    batch_size: int
    device: str = "cpu"
    simsiam: bool = True  # False gives a supervised step

    def __str__(self):
        return f"{self.network}, {self.size} px, T={self.steps}, batch {self.batch_size}"

    def load_frames(self, data):
        return load_sample_frames(data, self.size, self.steps, self.batch_size).to(self.device)


def list_variants(network, device="cpu"):
    """Return "eventssl", and then each way in which the peer runs this network."""
    if device != "cpu":
        return "eventssl", *peer.GPU_VARIANTS
    if network in ("sew-resnet18", "qkformer"):
        float32_variants = bfloat16_variants = peer.ZOO_VARIANTS
    else:
        float32_variants = (*peer.CPU_VARIANTS, "compiled") if network == "small" else peer.CPU_VARIANTS
        bfloat16_variants = float32_variants[1:]
    if not has_bfloat16(torch.device("cpu")):
        return "eventssl", *float32_variants
    return "eventssl", *float32_variants, *(variant + peer.IN_BFLOAT16 for variant in bfloat16_variants)


def _build_calibrated_encoder(workload, frames):
    torch.manual_seed(0)
    encoder = build_encoder(workload.network, neuron={"surrogate": "rect" if workload.device == "cpu" else "atan"})
    return encoder.to(workload.device).calibrate([frames[:2].repeat(2, 1, 1, 1, 1)]).train()


def _convert_to_variant(encoder, variant):
    return encoder if variant == "eventssl" else peer.PeerEncoder(copy.deepcopy(encoder), variant).to(encoder.device)


def _use_training_precision(encoder):
    return configure_backbone_execution(encoder, mixed_precision=select_autocast_dtype(encoder.device, encoder))


def _build_optimizer_step(compute_loss, parameters, encoder, variant):
    """Return a function that runs the forward pass, the backward pass and Adam."""
    optimizer = torch.optim.Adam(parameters, fused=True)

    def run_step():
        with _use_training_precision(encoder):
            with peer.use_variant_precision(variant, encoder.device.type):
                loss = compute_loss()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return run_step


def _build_training_step(workload, variant, frames):
    encoder = _build_calibrated_encoder(workload, frames)
    network = _convert_to_variant(encoder, variant)
    widths = {"hidden": 256, "output": 256, "bottleneck": 64} if workload.network == "small" else {}
    head = SimSiam(encoder.dim, MethodSettings(**widths)) if workload.simsiam else nn.Linear(encoder.dim, 2)
    head.to(workload.device)
    views = [NDA(3, 2)(frames) for _ in range(1 + workload.simsiam)]
    labels = torch.arange(workload.batch_size, device=workload.device) % 2

    def compute_loss():
        output = head(*map(network, views))
        return output if workload.simsiam else nn.functional.cross_entropy(output, labels)

    return _build_optimizer_step(compute_loss, [*network.parameters(), *head.parameters()], encoder, variant)


def _measure_cpu_peak_bytes(data, workload, variant):
    """Return the resident memory that two steps add to the model and the data. It needs a fresh process."""
    frames = workload.load_frames(data)
    _build_training_step(workload._replace(batch_size=2), variant, frames[:2, :2, :, :16, :16])()  # loads library code
    run_step = _build_training_step(workload, variant, frames)
    initial_bytes = read_resident_bytes()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    run_step()
    run_step()
    return read_resident_bytes("VmHWM") - initial_bytes


def _measure_gpu_peak_bytes(run_step):
    """Return the memory that a step adds to the model and the data."""
    run_step()  # not measured, since cuDNN tries its algorithms in it
    torch.cuda.reset_peak_memory_stats()
    initial_bytes = torch.cuda.memory_allocated()
    run_step()
    return torch.cuda.max_memory_allocated() - initial_bytes


def _build_memory_row(workload, peak_bytes):
    peers = {variant: peak for variant, peak in peak_bytes.items() if variant != "eventssl"}
    return TableRow(
        f"memory of a step: {workload}",
        f"{peak_bytes['eventssl'] / 1e6:,.0f} MB",
        ", ".join(f"{peak / 1e6:,.0f} MB {variant}" for variant, peak in peers.items()),
        f"{min(peers.values()) / peak_bytes['eventssl']:.1f}x" if peers else "",
    )


def benchmark_gpu_training(data, workload):
    frames = workload.load_frames(data)
    variants = list_variants(workload.network, workload.device)
    steps = {variant: _build_training_step(workload, variant, frames) for variant in variants}
    yield _build_memory_row(workload, {variant: _measure_gpu_peak_bytes(step) for variant, step in steps.items()})
    yield build_timing_row(f"SimSiam step: {workload}", time_interleaved(steps, 4))


def benchmark_gpu_memory(data, workload):
    run_step = _build_training_step(workload, "eventssl", workload.load_frames(data))
    yield _build_memory_row(workload, {"eventssl": _measure_gpu_peak_bytes(run_step)})


def benchmark_cpu_training(data, workload, measure_memory=False):
    variants = list_variants(workload.network)
    if measure_memory:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            peaks = {name: pool.submit(_measure_cpu_peak_bytes, data, workload, name).result() for name in variants[:2]}
        yield _build_memory_row(workload, peaks)
    frames = workload.load_frames(data)
    times = time_interleaved({variant: _build_training_step(workload, variant, frames) for variant in variants})
    yield build_timing_row(f"{'SimSiam' if workload.simsiam else 'supervised'} step: {workload}", times)


def _build_recipe_step(recipe, variant, counts):
    torch.manual_seed(0)
    batch = Batch(counts, None, recipe.framing.steps, torch.Generator())
    encoder = Encoder(recipe.encoder.model_copy(update={"grid": 1}), recipe.framing).calibrate([batch.plain()]).train()
    objective = build_objective(encoder, Views(recipe.pretrain.views, (), recipe.encoder.stack), recipe.method)
    inputs = objective.prepare_inputs(batch)
    objective.encoder = objective.whole.encoder = _convert_to_variant(encoder, variant)
    return _build_optimizer_step(lambda: objective.compute_loss(inputs)[0], objective.parameters(), encoder, variant)


def benchmark_cpu_recipe(data):
    """Time its network, heads and losses. As in the other rows, the views are ready and the optimiser is Adam."""
    recipe = build_recipe(load_recipe_settings("cpu"))
    clips = load_sample_clips(data, recipe.framing)
    counts = clips.load_batch(np.arange(recipe.pretrain.batch_size), torch.device("cpu"))
    steps = {variant: _build_recipe_step(recipe, variant, counts) for variant in list_variants("small")}
    yield build_timing_row("a step of the `cpu` recipe", time_interleaved(steps))


@torch.no_grad()
def benchmark_feature_extraction(data, workload):
    """Both sides take a large batch in chunks of 16 clips, which is faster on a CPU."""
    frames = workload.load_frames(data)
    encoder = _build_calibrated_encoder(workload, frames)

    def extract_features(network):
        with _use_training_precision(encoder):
            for chunk in frames.split(16):
                network(chunk)

    contenders = {
        variant: partial(extract_features, _convert_to_variant(encoder, variant).eval())
        for variant in list_variants(workload.network)
    }
    yield build_timing_row(f"features: {workload}", time_interleaved(contenders, 4))
