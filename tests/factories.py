"""Writers of recordings and datasets, from the formats' bit layouts, independent of the readers."""

import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
EVENT_DTYPE = [("x", "i8"), ("y", "i8"), ("t", "i8"), ("p", "i8")]
STORED_DIRECTORY = Path(__file__).parent / "stored/v1"


def generate_events(count=500, width=34, height=34, length_us=300_000, seed=0, kind=None):
    """Return random events that span the sensor. `kind` 0 or 1 puts most of them in a horizontal or a vertical band."""
    rng = np.random.default_rng(seed)
    events = np.zeros(count, EVENT_DTYPE)
    events["x"], events["y"], events["p"] = (rng.integers(limit, size=count) for limit in (width, height, 2))
    events["t"] = np.sort(rng.integers(length_us, size=count))
    if kind is not None:
        axis, side = ("x", width) if kind % 2 else ("y", height)
        band = rng.random(count) < 0.9
        events[axis][band] = rng.integers(side // 4, side // 2) + rng.integers(max(2, side // 8), size=band.sum())
    events["t"][0] = 0
    events["x"][-1] = width - 1
    events["y"][-1] = height - 1
    return events


def are_events_equal(actual, expected):
    return len(actual) == len(expected) and all(np.array_equal(actual[name], expected[name]) for name in "xytp")


def get_columns(events):
    return [events[name] for name in "xytp"]


def encode_atis(events):
    x, y, t, p = get_columns(events)
    return np.stack([x, y, p << 7 | t >> 16 & 127, t >> 8, t], 1).astype("u1").tobytes()


def encode_dat(events, header=b"% Data file containing CD events.\n% Version 2\n"):
    x, y, t, p = get_columns(events)
    return header + b"\x00\x08" + np.stack([t, x | y << 14 | p << 28], 1).astype("<u4").tobytes()


def encode_aedat2(events, header=b"#!AER-DAT2.0\r\n# This is a raw AE data file - do not edit\r\n"):
    address = (127 - events["x"]) << 1 | (127 - events["y"]) << 8 | 1 - events["p"]
    return header + np.stack([address, events["t"]], 1).astype(">u4").tobytes()


def encode_aedat3(events):
    packets = [b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DVS128\r\n#!END-HEADER\r\n"]
    packets.append(struct.pack("<HHIIIIII", 0, 1, 8, 4, 0, 1, 1, 1) + bytes(8))  # a special event
    for overflows in np.unique(events["t"] >> 31):
        for packet in np.array_split(events[events["t"] >> 31 == overflows], 3):
            words = np.stack([packet["x"] << 17 | packet["y"] << 2 | packet["p"] << 1 | 1, packet["t"] & 0x7FFFFFFF], 1)
            packets.append(struct.pack("<HHIIIIII", 1, 1, 8, 4, overflows, *[len(packet)] * 3))
            packets.append(words.astype("<u4").tobytes())
    return b"".join(packets)


EVT3_HEADER = b"% evt 3.0\n% format EVT3;height=720;width=1280\n% end\n"


def encode_evt3_words(events):
    """Encode each event as four words: time high, time low, row and column. The 24-bit clock wraps every 16.8 s."""
    x, y, t, p = get_columns(events)
    words = [0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, y, 0x2000 | p << 11 | x]
    return np.stack(words, 1).astype("<u2").tobytes()


def encode_evt2_words(events):
    """Return words [events, 2]: the timestamp's high word, and the event."""
    x, y, t, p = get_columns(events)
    return np.stack([8 << 28 | t >> 6 & 0xFFFFFFF, p << 28 | (t & 63) << 22 | x << 11 | y], 1)


def to_faery_events(events):
    import faery

    packed = np.zeros(len(events), faery.EVENTS_DTYPE)
    packed["x"], packed["y"], packed["t"], packed["on"] = get_columns(events)
    return packed


def write_aedat4(events, path, size=(128, 128)):
    import faery

    path.parent.mkdir(parents=True, exist_ok=True)
    faery.events_stream_from_array(to_faery_events(events), size).to_file(path, zero_t0=False)
    return path


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_npy(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, events)
    return path


def write_recordings(root, names, **options):
    """Write a different recording at each of the relative paths in `names`."""
    for name in names:
        write_file(root / name, encode_dat(generate_events(seed=list(name.encode()), **options)))
    return root


def write_class_directories(root, per_class=10, names=("across", "upright"), seed=0):
    for kind, name in enumerate(names):
        for i in range(per_class):
            write_file(root / name / f"{i}.bin", encode_atis(generate_events(seed=[seed, kind, i], kind=kind)))
    return root


def write_split_dataset(root, train=20, test=8, **options):
    write_class_directories(root / "train", train, seed=1, **options)
    write_class_directories(root / "test", test, seed=2, **options)
    return root


def write_cifar10_dvs(root, ids=(0, 1, 100, 101, 102, 900), count=2000, names=CIFAR_CLASSES[:2]):
    for kind, name in enumerate(names):
        for i in ids:
            events = generate_events(count, 128, 128, 1_300_000, [3, kind, i], kind)
            write_file(root / name / f"cifar10_{name}_{i}.aedat", encode_aedat2(events))
    return root


def write_n_caltech101(root, per_class=10):
    for kind, name in enumerate(("accordion", "BACKGROUND_Google")):
        for i in range(per_class):
            write_file(
                root / "Caltech101" / name / f"image_{i:04}.bin",
                encode_atis(generate_events(900, 200, 160, seed=[4, kind, i], kind=kind)),
            )
            write_file(root / "Caltech101_annotations" / name / f"annotation_{i:04}.bin", b"\x02\x00\x05")
    return root


def write_n_cars(root, per_class=6):
    for split_index, split in enumerate(("n-cars_train", "n-cars_test")):
        for kind, name in enumerate(("cars", "background")):
            for i in range(per_class):
                write_file(
                    root / split / name / f"obj_{i:06}_td.dat",
                    encode_dat(generate_events(600, 30 + 9 * i, 25, 100_000, [5, split_index, kind, i], kind)),
                )
    return root


def write_n_mnist(root, per_class=6):
    for split_index, split in enumerate(("Train", "Test")):
        for digit in range(2):
            for i in range(per_class):
                write_file(
                    root / split / str(digit) / f"{2 * i + digit:05}.bin",
                    encode_atis(generate_events(seed=[6, split_index, digit, i], kind=digit)),
                )
    return root


def run_cli(*arguments, **options):
    """Run the command in a subprocess."""
    return subprocess.run(
        [sys.executable, "-m", "eventssl", *map(str, arguments)], capture_output=True, text=True, **options
    )


def write_concatenated_recording(path, clips, gap_us=200_000):
    """Write (events, label) pairs as one recording with gaps. Return each clip's (start_s, end_s, label)."""
    chunks = []
    spans = []
    start_us = 0
    for clip, label in clips:
        clip = clip[["x", "y", "t", "p"]].astype(EVENT_DTYPE)
        clip["t"] = clip["t"] - clip["t"][0] + start_us
        chunks.append(clip)
        spans.append((start_us / 1e6, (start_us + 300_000) / 1e6, label))
        start_us += 300_000 + gap_us
    write_file(path, encode_dat(np.concatenate(chunks)))
    return spans


def write_long_recordings(root, files=3, clips=30, seed=0):
    """Write unlabelled long recordings of horizontal and vertical bands. Return each file's spans."""
    return {
        f"take{seed}{file}.dat": write_concatenated_recording(
            root / f"take{seed}{file}.dat",
            [(generate_events(900, seed=[seed, file, i], kind=i), ("across", "upright")[i % 2]) for i in range(clips)],
        )
        for file in range(files)
    }
