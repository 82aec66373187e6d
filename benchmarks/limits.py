"""Behaviour at scale, on generated data: throughput, peak memory, and recovery from SIGKILL. Linux only."""

import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.torch import load_file

from eventssl.evaluation.knn import NeighbourSearchResult
from eventssl.evaluation.metrics import compute_accuracies_with_intervals, compute_confusion_matrix
from eventssl.report import neighbour_sections, page, sections
from tests import factories

from .inputs import COMMAND, prepare_recordings, use_empty_cache
from .timing import TableRow, measure_seconds, read_resident_bytes

_CIFAR10_DVS_EVENT_COUNT = 178_165  # in its first file


class ProcessUsage(NamedTuple):
    seconds: float
    peak_bytes: int
    heap_bytes: list[int]  # sampled four times a second

    def __str__(self):
        return f"{self.seconds:.0f} s, {self.peak_bytes / 1e9:.2f} GB at the peak"


def profile_process(command):
    start = time.perf_counter()
    peak_bytes = 0
    heap_bytes = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak_bytes = max(peak_bytes, read_resident_bytes("VmHWM", process.pid))
            heap_bytes.append(read_resident_bytes("RssAnon", process.pid))
            time.sleep(0.25)
    assert process.returncode == 0
    return ProcessUsage(time.perf_counter() - start, peak_bytes, heap_bytes)


def profile_statement(statement, *arguments):
    """Profile a Python statement in a fresh process, whose `sys.argv` holds `arguments`."""
    return profile_process([sys.executable, "-c", f"import sys; {statement}", *arguments])


def benchmark_cifar_sized_files(_):
    for file_count in (10, 100, 1000):  # the first only warms up
        with use_empty_cache() as directory:
            ids = range(file_count // 10)
            factories.write_cifar10_dvs(directory, ids, _CIFAR10_DVS_EVENT_COUNT, factories.CIFAR_CLASSES)
            os.sync()
            seconds = measure_seconds(lambda directory=directory: prepare_recordings(directory))
        if file_count > 10:
            rate = file_count * _CIFAR10_DVS_EVENT_COUNT / seconds
            title = f"preparing {file_count:,} CIFAR10-DVS-sized files"
            yield TableRow(title, f"{seconds:.2f} s, {rate / 1e6:.0f} M events/s")


def benchmark_million_windows(_):
    with use_empty_cache() as directory:
        for file in range(10):
            chunks = [factories.generate_events(100_000, 64, 64, 10**7, [file, kind], kind) for kind in range(100)]
            for index, events in enumerate(chunks):
                events["t"] += index * 10**7
            factories.write_file(directory / f"data/{file}.dat", factories.encode_dat(np.concatenate(chunks)))
        options = "--window-ms=10", "--recipe=cpu", "--set=pretrain.max_steps=5"
        profile_process([*COMMAND, "pretrain", directory / "data", *options, "--out", directory / "run"])
        usage = profile_process(
            [*COMMAND, "explore", directory / "run", directory / "data", "--pick=1000", "--out", directory / "page"]
        )
        page_bytes = (directory / "page/report.html").stat().st_size
    yield TableRow("explore of 1 M windows", f"{usage}, a page of {page_bytes / 1e6:.0f} MB")


def benchmark_long_recording(_):
    with use_empty_cache() as directory:
        events = factories.generate_events(2_500_000, 1280, 720, 6_000_000)
        with (directory / "long.raw").open("wb") as file:
            file.write(factories.EVT3_HEADER)
            for _ in range(100):
                file.write(factories.encode_evt3_words(events))
                events["t"] += 6_000_000
        statement = "from benchmarks import inputs; inputs.prepare_recordings(sys.argv[1], window_ms=100)"
        usage = profile_statement(statement, directory)
    yield TableRow("preparing a 2 GB, ten-minute EVT3 recording", str(usage))


def benchmark_million_features(_):
    usage = profile_statement("from benchmarks import limits; limits.search_million_features()")
    yield TableRow("kNN of 10,000 queries in 1 M features of 512, and its page", str(usage))


def search_million_features(query_count=10_000, total_count=1_010_000, class_count=101):
    """Only the search and the page are at full size: every recording shows the same frames."""
    rng = np.random.default_rng(0)
    classes = [f"class {index}" for index in range(class_count)]
    features = rng.standard_normal((total_count, 512), np.float32)
    labels = rng.integers(class_count, size=total_count)
    neighbours = NeighbourSearchResult.from_per_fold_knn_search(
        features, [(np.arange(query_count, total_count), np.arange(query_count))], 100
    )
    votes = neighbours.compute_weighted_class_votes(labels, class_count, 20, 0.1)
    with use_empty_cache() as directory:
        small = prepare_recordings(factories.write_class_directories(directory), size=128)
    clips = small.clips.select_clips(np.zeros(total_count, int))
    prepared = replace(small, recordings=small.recordings[:1] * total_count, clips=clips)
    vars(prepared).update(labels=labels, classes=classes)
    scores = compute_accuracies_with_intervals(votes, labels[:query_count])
    result = scores | {"command": "knn", "baselines": {"untrained": scores}, "split": {"name": "test"}}
    result |= {"data": prepared.to_summary(), "confusion": compute_confusion_matrix(votes, labels[:query_count])}
    report_sections = [
        *sections.build_per_class_sections(result),
        neighbour_sections.build_tsne_plot_section(features[:query_count], labels[:query_count], classes),
        neighbour_sections.build_neighbour_gallery_section(prepared, neighbours, votes),
    ]
    print(f"The page takes {len(page.render_report(result, report_sections, {})) / 1e6:.1f} MB.", file=sys.stderr)


def benchmark_heap_growth(data):
    """Measure the heap, which excludes the memory-mapped cache, whose pages the system can reclaim."""
    options = "--recipe=debug", "--epochs=99", "--set=pretrain.max_steps=3000", "--size=8", "--batch-size=32"
    for copy_count in (1, 10):
        with use_empty_cache() as directory:
            for index in range(copy_count):
                destination = directory / f"data/unlabelled/{index}"
                shutil.copytree(Path(data, "n-cars_train"), destination, copy_function=os.symlink)
            usage = profile_process([*COMMAND, "pretrain", directory / "data", *options, "--out", directory / "run"])
        heap_mb = [size / 1e6 for size in usage.heap_bytes]
        earlier_mb, later_mb = (heap_mb[-(len(heap_mb) * percent // 100)] for percent in (40, 15))
        yield TableRow(
            f"heap during 3,000 steps on {copy_count}x N-Cars",
            f"{earlier_mb:.0f} MB, later {later_mb:.0f} MB; peak {max(heap_mb):.0f}",
        )


def benchmark_kill_recovery(_):
    rng = random.Random(0)
    options = "--recipe=debug", "--epochs=800", "--set=pretrain.max_steps=null", "--resume"
    with use_empty_cache() as directory:
        command = [*COMMAND, "pretrain", factories.write_split_dataset(directory / "data"), *options, "--out"]
        subprocess.run([*command, directory / "reference"], check=True, capture_output=True)
        for _ in range(20):
            with subprocess.Popen([*command, directory / "killed"], stderr=subprocess.PIPE, text=True) as process:
                next(line for line in process.stderr if "kernels" in line)
                time.sleep(rng.uniform(0, 2))
                assert process.poll() is None
                process.kill()
        log = subprocess.run([*command, directory / "killed"], check=True, capture_output=True, text=True).stderr
        expected, actual = (load_file(directory / name / "encoder.safetensors") for name in ("reference", "killed"))
    are_equal = all(expected[name].equal(actual[name]) for name in expected)
    last_resume = next(line for line in log.splitlines() if "Resuming" in line).partition(" on ")[0].lower()
    yield TableRow(
        f"1,600 steps, killed 20 times, last {last_resume}", "the same weights" if are_equal else "DIFFERENT weights"
    )


SCALE_BENCHMARKS = {
    "cifar-sized": benchmark_cifar_sized_files,
    "long-recording": benchmark_long_recording,
    "million-windows": benchmark_million_windows,
    "million": benchmark_million_features,
    "flat-memory": benchmark_heap_growth,
    "kills": benchmark_kill_recovery,
}
