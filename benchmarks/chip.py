"""A chip classifier's accuracy: in eventssl, in sinabs after its discretisation, and one event at a time.

    python -m benchmarks.chip RUN DATA SINABS [--split val]

SINABS is a directory that holds sinabs, as `.ci/run` makes one.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nir
import numba
import numpy as np
import torch

import eventssl
from eventssl.config.inputs import discover_validated_dataset, prepare_dataset_for_model
from eventssl.config.resolve import resolve_config

SINABS_SCRIPT = Path(__file__).parents[1] / "tests/exporters/in_sinabs.py"
FINE_STEPS = 200  # within each, events are taken in a random order


@numba.njit
def _simulate_core(spikes, weights, threshold, side, stride, padding, pool):
    """Return the output spikes [M, 3] of input `spikes` [N, 3], in order, and the synaptic operation count.

    A spike is (channel, row, column), and `weights` is [inputs, size, size, outputs].
    As sinabs describes the chip: a spike updates each neuron that it reaches, which then fires at most once.
    """
    _, size, _, outputs = weights.shape
    v = np.zeros((side, side, outputs), np.int32)
    fired = [(0, 0, 0)][:0]  # an empty list whose type numba can infer
    operations = 0
    for channel, row, column in spikes:
        for i in range(size):
            for j in range(size):
                y, off_row = divmod(row + padding - i, stride)
                x, off_column = divmod(column + padding - j, stride)
                if off_row or off_column or not (0 <= y < side and 0 <= x < side):
                    continue
                operations += outputs
                for k in range(outputs):
                    v[y, x, k] = max(v[y, x, k] + weights[channel, i, j, k], -threshold)
                    if v[y, x, k] >= threshold:
                        v[y, x, k] -= threshold
                        fired.append((k, y // pool, x // pool))
    return np.array(fired) if fired else np.empty((0, 3), np.int64), operations


def _read_core_parameters(graph):
    """Return the arguments of `_simulate_core`, after `spikes`, for each layer of a NIR graph."""
    nodes = [graph.nodes[name] for _, name in graph.edges]
    cores = []
    for node in nodes:
        if isinstance(node, nir.Conv2d):
            weights = node.weight
            stride = int(node.stride[0])
            padding = int(node.padding[0])
        elif isinstance(node, nir.Flatten):
            shape = node.input_type["input"]
        elif isinstance(node, nir.Affine):
            weights = node.weight.reshape(-1, *shape)
            stride = 1
            padding = 0
        elif isinstance(node, nir.IF):
            side = node.r.shape[1] if node.r.ndim > 1 else 1
            input_major_weights = np.ascontiguousarray(weights.transpose(1, 2, 3, 0), np.int32)
            cores.append([input_major_weights, int(node.v_threshold.max()), side, stride, padding, 1])
        elif isinstance(node, nir.SumPool2d):
            cores[-1][-1] = int(node.kernel_size[0])
    return cores


def simulate_event_by_event(cores, counts, rng):
    """Return each class's spike count and each core's synaptic operations, for `counts` [steps, 2, H, W]."""
    cells = np.argwhere(counts).repeat(counts[counts > 0].astype(int), 0)
    spikes = cells[np.argsort(cells[:, 0] + rng.random(len(cells))), 1:]
    operations = []
    for core in cores:
        spikes, operation_count = _simulate_core(np.ascontiguousarray(spikes), *core)
        operations.append(operation_count)
    return np.bincount(spikes[:, 0], minlength=cores[-1][0].shape[3]), operations


def _load_split_clips(model, data, split, **options):
    recipe = resolve_config(options, "supervised", None, model, data)
    prepared = prepare_dataset_for_model(model, discover_validated_dataset(data, recipe), recipe, labelled_only=True)
    indices = prepared.get_recording_indices(split)
    frames = prepared.clips.select_recordings(indices)
    return frames, prepared.labels[indices][frames.table["recording"]]


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "data", "sinabs"):
        parser.add_argument(name)
    parser.add_argument("--split", default="test", choices=["test", "val"])
    args = parser.parse_args()
    model = eventssl.load_encoder(args.run)
    rng = np.random.default_rng(0)
    frames, labels = _load_split_clips(model, args.data, args.split)
    counts = frames.load_frames(np.arange(len(frames)))
    scores = {"eventssl": torch.cat([model.classify(batch) for batch in counts.split(64)]).numpy()}
    with TemporaryDirectory() as directory:
        files = [f"{directory}/{name}" for name in ("model.nir", "model.npy", "model.npz")]
        eventssl.export(args.run, files[0])
        np.save(files[1], counts.numpy())
        subprocess.run(
            [sys.executable, SINABS_SCRIPT, files[0]], check=True, env=os.environ | {"PYTHONPATH": args.sinabs}
        )
        sinabs_outputs = dict(np.load(files[2]))
        cores = _read_core_parameters(nir.read(files[0]))
    scores["sinabs, discretised"] = sinabs_outputs["discretised"]
    fine, _ = _load_split_clips(
        model, args.data, args.split, set={"framing.steps": FINE_STEPS, "framing.bins_per_step": 1}
    )
    runs = [
        simulate_event_by_event(cores, fine.load_frames(np.array([row]))[0].numpy(), rng) for row in range(len(fine))
    ]
    scores["event by event"] = np.array([spikes for spikes, _ in runs])
    for name, logits in scores.items():
        print(f"{name}: {(logits.argmax(1) == labels).mean():.1%} of {len(labels):,} {args.split} clips")
    rates = np.array([operations for _, operations in runs]) / (fine.table["stop_us"] - fine.table["start_us"])[:, None]
    print(f"cores: {sinabs_outputs['cores'].tolist()}")
    print(f"M synaptic operations a second on each core, in the median clip: {np.median(rates, 0).astype(int)}")
    print(f"and in the busiest: {rates.max(0).astype(int)}")
    print(f"largest weight over threshold: {[round(float(core[0].max() / core[1]), 2) for core in cores]}")


if __name__ == "__main__":
    main()
