"""The work outside the network: views, data preparation, the training loop's overhead, and start-up."""

import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import torch

import eventssl
from eventssl.data.clips.store import ClipStore
from eventssl.training.module import TrainingModule

from . import peer
from .inputs import COMMAND, load_sample_frames, prepare_recordings, use_empty_cache
from .timing import TableRow, build_timing_row, measure_seconds, time_interleaved


def benchmark_views(data):
    thread_count = torch.get_num_threads()
    for size in (48, 128):
        frames = load_sample_frames(data, size, steps=10, batch_size=64)
        torch.set_num_threads(1)
        contenders = {
            "eventssl": lambda frames=frames: eventssl.NDA(3, 2)(frames),
            "torchvision": lambda frames=frames: torch.stack([peer.apply_m3n2(sample) for sample in frames]),
        }
        yield build_timing_row(f"M3N2 views of 64 samples, {size} px, one core", time_interleaved(contenders, 3))
        torch.set_num_threads(thread_count)


def benchmark_preparation(data):
    def prepare_with_eventssl():
        with use_empty_cache():
            prepare_recordings(data)

    def prepare_with_tonic():
        with tempfile.TemporaryDirectory() as directory:
            peer.prepare_n_cars(sorted(Path(data).rglob("*.dat")), Path(directory, "frames.npy"))

    recording_count = len(prepare_recordings(data).recordings)
    times = time_interleaved({"eventssl": prepare_with_eventssl, "tonic": prepare_with_tonic})
    yield build_timing_row(f"first preparation of {recording_count:,} recordings", times)
    reopen_s = statistics.median(measure_seconds(lambda: prepare_recordings(data)) for _ in range(3))
    yield TableRow("reopening them", f"{reopen_s:.2f} s")


def benchmark_loop_overhead(data):
    """Compare an epoch of the real loop with its steps alone: loading, both passes and the optimiser."""
    from lightning_fabric import Fabric
    from lightning_fabric.wrappers import _FabricOptimizer

    elapsed_s = Counter()  # by method name
    snapshots = []  # of `elapsed_s`, after each step

    def patch_with_timer(owner, name):
        original = getattr(owner, name)

        def call_timed(*args, **kwargs):
            start = time.perf_counter()
            result = original(*args, **kwargs)
            elapsed_s[name] += time.perf_counter() - start
            if name == "after_step":
                snapshots.append(dict(elapsed_s, wall=time.perf_counter()))
            return result

        return patch.object(owner, name, call_timed)

    timed_methods = (
        (ClipStore, "load_batch"),
        (TrainingModule, "forward"),
        (Fabric, "backward"),
        (_FabricOptimizer, "step"),
        (eventssl.Views, "draw"),
        (TrainingModule, "after_step"),
    )
    with tempfile.TemporaryDirectory() as output_directory, ExitStack() as timers:
        for owner, name in timed_methods:
            timers.enter_context(patch_with_timer(owner, name))
        eventssl.pretrain(data, output_directory, recipe="cpu", epochs=2, device="cpu")
    first = snapshots[len(snapshots) // 2 - 1]  # just before the first epoch's validation and checkpoint
    last = snapshots[-2]
    epoch_s = {name: last[name] - first[name] for name in last}
    steps_s = epoch_s["load_batch"] + epoch_s["forward"] + epoch_s["backward"] + epoch_s["step"]
    for title, baseline_s in (
        ("a pretrain epoch against its steps", steps_s),
        ("the same, against steps on ready-made views", steps_s - epoch_s["load_batch"] - epoch_s["draw"]),
    ):
        wall_s = epoch_s["wall"]
        yield TableRow(title, f"{wall_s:.1f} s", f"{baseline_s:.1f} s", f"+{wall_s / baseline_s - 1:.0%}")


def _measure_first_step_seconds(data):
    arguments = ["pretrain", data, "--recipe=cpu", "--set=pretrain.max_steps=1", "--set=pretrain.validations=0"]
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        with subprocess.Popen([*COMMAND, *arguments, "--out", directory], stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if "loss" in line)
            process.kill()
            return time.perf_counter() - start


def benchmark_startup(data):
    def print_help():
        subprocess.run([*COMMAND, "--help"], capture_output=True, check=True)

    yield TableRow("`eventssl --help`", f"{statistics.median(measure_seconds(print_help) for _ in range(5)):.2f} s")
    _measure_first_step_seconds(data)  # warms the caches
    first_step_s = statistics.median(_measure_first_step_seconds(data) for _ in range(3))
    yield TableRow("launch to the end of the first step", f"{first_step_s:.1f} s")
