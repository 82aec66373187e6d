"""Small datasets with targets, for the tests of the data stages."""

import numpy as np

from eventssl.data.dataset import load_dataset
from eventssl.data.framing import Framing
from eventssl.data.prepare import prepare_dataset
from eventssl.data.settings import DataSettings
from tests import factories

WIDTH = 40
HEIGHT = 30
BOX_DTYPE = [("t", "<i8"), ("x", "<f4"), ("y", "<f4"), ("w", "<f4"), ("h", "<f4"), ("class_id", "<u4")]


def write_dat(path, events, size=(WIDTH, HEIGHT)):
    header = f"% Version 2\n% Height {size[1]}\n% Width {size[0]}\n".encode()
    return factories.write_file(path, factories.encode_dat(events, header))


def write_noise_files(root, names, first_us=0, length_us=1_000_000):
    """Write a different recording of a sensor that states its size at each of the relative paths in `names`."""
    for name in names:
        events = factories.generate_events(200, WIDTH, HEIGHT, length_us, seed=list(name.encode()))
        events["t"] += first_us
        write_dat(root / name, events)
    return root


def write_table(root, header, rows, name="labels.csv"):
    factories.write_file(root / name, "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return root


def write_dot_dataset(root, file_count=3, size=(WIDTH, HEIGHT)):
    """Write files in which one pixel fires in each 100 ms, and label it at the end of that time. Return the rows."""
    rows = []
    for file_index in range(file_count):
        pixels = np.random.default_rng([file_index, *size]).integers((8, 8), np.subtract(size, 8), (10, 2))
        events = np.zeros(200, factories.EVENT_DTYPE)
        events["t"] = np.arange(200) * 5000
        events["x"], events["y"] = pixels.repeat(20, 0).T
        name = f"{size[0]}-{file_index}.dat"
        write_dat(root / name, events, size)
        rows += [(name, f"{index / 10 + 0.095:.3f}", x, y) for index, (x, y) in enumerate(pixels)]
    write_table(root, "file,t_s,x,y", rows)
    return rows


def prepare_targets(data, framing=None, provenance=None, split=False, labelled_only=True, **settings):
    data_settings = DataSettings(**settings)
    dataset = load_dataset(data, data_settings)
    dataset.annotations.require_unambiguous_annotations()
    framing = Framing(**{"size": (WIDTH, HEIGHT), "steps": 1, "bins_per_step": 1, **(framing or {})})
    return prepare_dataset(dataset, data_settings, framing, provenance, split=split, labelled_only=labelled_only)


def load_targets(data, **settings):
    """Return the task and, by the name of each recording that has a target, its items as (name, *values)."""
    annotations = load_dataset(data, DataSettings(**settings)).annotations
    annotations.require_unambiguous_annotations()
    return annotations.task, {
        recording.name: [(name, *values) for name, values in zip(target.names, target.values.tolist(), strict=True)]
        for recording in annotations.recordings
        if (target := recording.target)
    }
