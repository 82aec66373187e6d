"""Latency for one clip at a time, on one core: python -m benchmarks.live CLASSIFIER RECORDINGS

CLASSIFIER is a run of the `cpu` recipe, and RECORDINGS a directory of clips or long recordings like its data.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import faery
import numpy as np
import onnxruntime
import tonic
import torch
from scipy.ndimage import uniform_filter

import eventssl
from eventssl.config.recipe import load_recipe_settings
from eventssl.models.heads import ClassificationHead
from eventssl.streaming.predictor import ClipPredictor

from . import peer
from .timing import TABLE_HEADER, TableRow, build_timing_row, measure_seconds, read_resident_bytes, time_interleaved

CLIP_COUNT = 32
SENSOR_SIZE = 1280, 720
PEAK_EVENTS_PER_S = 50_000_000


def _build_onnx_runner(model):
    """Return a function from counts [T, 2, H, W] to the outputs of the model's ONNX export."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with TemporaryDirectory() as directory:
        session = onnxruntime.InferenceSession(eventssl.export(model, f"{directory}/model.onnx")["out"], options)
    return lambda counts: session.run(None, {"frames": counts[None]})


def _print_latency_row(title, contenders, inputs):
    """Print each contender's mean time for one of `inputs`."""

    def call_on_inputs(function):
        for item in inputs:
            function(item)

    times = time_interleaved({name: partial(call_on_inputs, function) for name, function in contenders.items()})
    print(build_timing_row(title, {name: seconds / len(inputs) for name, seconds in times.items()}, 2), flush=True)


def load_windows(model, paths):
    """Return the events of `CLIP_COUNT` evenly spaced windows. None is idle, since the stream would not classify it."""
    window_us = model.framing.window_us
    windows = []
    for events in map(eventssl.read_events, paths[:: max(1, len(paths) // CLIP_COUNT)]):
        starts_us = np.arange(events["t"][0], events["t"][-1], window_us)[1:] if window_us else []
        windows += filter(len, np.split(events, events["t"].searchsorted(starts_us)))
    stream = _open_stream(model, windows)
    windows = [events for events in windows if not _classify_window(stream, events)[0]["idle"]]
    return windows[:: max(1, len(windows) // CLIP_COUNT)][:CLIP_COUNT]


def _open_stream(model, windows, sensor_size=None):
    window_us = max(events["t"][-1] - events["t"][0] + 1 for events in windows)
    return eventssl.Stream(model, window_ms=window_us / 1000, sensor=sensor_size, time_unit="us")


def _classify_window(stream, events):
    return stream.push(events) + stream.flush()


def move_to_large_sensor(events):
    """Return the window at an offset on a sensor of `SENSOR_SIZE`, which adds 0.1 noise events a pixel a second."""
    noise = _generate_noise(SENSOR_SIZE[0] * SENSOR_SIZE[1] // 10, int(events["t"][-1] - events["t"][0]) + 1)
    moved = np.empty(len(events) + len(noise), events.dtype)
    moved["x"] = np.append(events["x"] + 300, noise["x"])
    moved["y"] = np.append(events["y"] + 200, noise["y"])
    moved["t"] = np.append(events["t"] - events["t"][0], noise["t"])
    moved["p"] = np.append(events["p"], noise["on"])
    return moved[np.argsort(moved["t"], kind="stable")]


def crop_to_subject(events, sensor_size):
    """Return the events round the subject and the crop's size. Unlike ours, it has no refinement or hot-pixel check."""
    cell_side = -(-max(sensor_size) // 64)
    column_count, row_count = (-(-side // cell_side) for side in sensor_size)
    cells = np.bincount(
        events["y"] // cell_side * column_count + events["x"] // cell_side, None, row_count * column_count
    )
    sums = 25 * uniform_filter(cells.reshape(row_count, column_count).astype(np.float32), 5, mode="constant")
    background = np.partition(sums, sums.size // 4, axis=None)[sums.size // 4].clip(0)
    weights = np.sqrt((sums - (background**0.5 + 2) ** 2).clip(1e-12))
    centre = []
    side = 16
    for marginal in weights.sum(0), weights.sum(1):
        positions = (np.arange(len(marginal)) + 0.5) * cell_side
        centre.append(positions @ marginal / marginal.sum())
        side = max(side, round(4.4 * ((positions - centre[-1]) ** 2 @ marginal / marginal.sum()) ** 0.5))
    x = events["x"] - round(centre[0] - side / 2)
    y = events["y"] - round(centre[1] - side / 2)
    is_inside = (x >= 0) & (x < side) & (y >= 0) & (y < side)
    cropped = events.compress(is_inside)
    cropped["x"] = x[is_inside]
    cropped["y"] = y[is_inside]
    return cropped, (side, side)


def benchmark_window_latency(model, recordings, sensor_size):
    """The peer makes no `idle` or `unknown` check. It is timed with the crop that the model needs, and without it."""
    framing = model.framing
    run_onnx = _build_onnx_runner(model)
    to_frames = tonic.transforms.ToFrame((*framing.size, 2), n_time_bins=framing.steps)
    stream = _open_stream(model, recordings, sensor_size)
    classify_with_stream = partial(_classify_window, stream)
    assert not any(classify_with_stream(events)[0]["idle"] for events in recordings)

    def classify_with_peer(events, size=sensor_size):
        downsample = tonic.transforms.Downsample(sensor_size=(*size, 2), target_size=framing.size)
        return run_onnx(to_frames(downsample(events)).astype(np.float32))

    peers = {"tonic and onnxruntime, uncropped": classify_with_peer}
    if framing.crops_to_subject:
        peers["with a crop in numpy"] = lambda events: classify_with_peer(*crop_to_subject(events, sensor_size))
    contenders = {"eventssl": classify_with_stream, **peers}
    title = (
        f"{sensor_size[0]}x{sensor_size[1]}, from all of a window's {np.mean(list(map(len, recordings))):,.0f} events"
    )
    _print_latency_row(f"{title} to its row", contenders, recordings)

    times = {name: [] for name in contenders}
    for _ in range(10):
        for events in recordings:
            earlier, last_millisecond = np.split(events, [events["t"].searchsorted(events["t"][-1] - 1000)])
            stream.push(earlier)
            times["eventssl"].append(measure_seconds(partial(classify_with_stream, last_millisecond)))
        for name, classify in peers.items():
            times[name] += [measure_seconds(partial(classify, events)) for events in recordings]
    print(
        build_timing_row("from its last millisecond's", {name: np.median(values) for name, values in times.items()}, 2)
    )


def benchmark_network_latency(title, model, frames, variants=()):
    contenders = {"eventssl": ClipPredictor(model).predict_clip, "onnxruntime": _build_onnx_runner(model)}
    for variant in variants:
        network = peer.PeerEncoder(model, variant).eval()
        contenders[f"spikingjelly, {variant}"] = lambda counts, network=network: network(torch.from_numpy(counts[None]))
    _print_latency_row(title, contenders, frames.numpy())


def build_untrained_vgg11(windows, steps, stack):
    """Return a classifier and its frames. It fires more than a trained one, which is harder for a sparse path."""
    model = eventssl.build_encoder("vgg11", {"steps": steps, "size": 48}, stack=stack)
    frames = torch.cat([eventssl.read_frames(model, events) for events in windows[:8]])
    model.calibrate([frames]).set_head(ClassificationHead.from_encoder(model, ["a", "b"]))
    torch.nn.init.normal_(model.head.weight)
    return model, frames


def benchmark_vgg11_latency(windows):
    default = load_recipe_settings("default")
    for steps, stack in ((default["framing.steps"], default["encoder.stack"]), (10, 1)):
        vgg11, frames = build_untrained_vgg11(windows, steps, stack)
        benchmark_network_latency(f"VGG-11, {steps // stack} steps", vgg11, frames, peer.CPU_VARIANTS)


def _generate_noise(events_per_s, duration_us):
    """Return uniformly random events, in faery's dtype."""
    rng = np.random.default_rng(0)
    events = np.empty(events_per_s * duration_us // 10**6, faery.EVENTS_DTYPE)
    events["t"] = np.sort(rng.integers(duration_us, size=len(events)))
    events["x"], events["y"], events["on"] = (rng.integers(limit, size=len(events)) for limit in (*SENSOR_SIZE, 2))
    return events


def benchmark_throughput(model):
    """Seven events in ten come from a subject that covers a sixth of the sensor."""
    events = _generate_noise(PEAK_EVENTS_PER_S, 500_000)
    is_subject = np.arange(len(events)) % 10 < 7
    events["x"][is_subject] = events["x"][is_subject] // 3 + 300
    events["y"][is_subject] = events["y"][is_subject] // 2 + 200

    def replay_events(stream):
        for chunk in np.split(events, 500):
            stream.push(chunk)
        stream.flush()

    for stride_ms in (100, 25):
        stream = eventssl.Stream(model, window_ms=100, stride_ms=stride_ms, sensor=SENSOR_SIZE)
        seconds = np.median([measure_seconds(partial(replay_events, stream)) for _ in range(3)])
        title = f"1280x720, 100 ms windows every {stride_ms} ms"
        print(TableRow(title, f"{len(events) / seconds / 1e6:.0f} M events/s"))


def benchmark_memory_over_an_hour(model):
    stream = eventssl.Stream(model, window_ms=100, stride_ms=25, sensor=SENSOR_SIZE)
    events = _generate_noise(100_000, 10**6)
    resident_mb = []
    row_count = 0
    for _ in range(3600):
        row_count += sum(len(stream.push(chunk)) for chunk in np.split(events, 20))
        events["t"] += 10**6
        resident_mb.append(read_resident_bytes() / 1e6)
    title = f"memory after a minute and an hour; {row_count:,} rows"
    print(TableRow(title, f"{resident_mb[60]:.1f} and {resident_mb[-1]:.1f} MB"))


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classifier")
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--vgg11", action="store_true", help="also time two untrained VGG-11s")
    parser.add_argument("--hour", action="store_true", help="also replay an hour")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = eventssl.load_encoder(arguments.classifier)
    windows = load_windows(model, sorted(arguments.recordings.rglob("*.*")))
    print(TABLE_HEADER)
    benchmark_window_latency(model, windows, model.provenance.latest_training_dataset.geometry.sensor)
    benchmark_window_latency(model, list(map(move_to_large_sensor, windows)), SENSOR_SIZE)
    frames = torch.cat([eventssl.read_frames(model, events) for events in windows])
    benchmark_network_latency("its network alone", model, frames)
    benchmark_throughput(model)
    if arguments.vgg11:
        benchmark_vgg11_latency(windows)
    if arguments.hour:
        benchmark_memory_over_an_hour(model)


if __name__ == "__main__":
    main()
