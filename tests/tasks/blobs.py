"""Datasets of a blob of events on a 32x32 sensor, whose position or speed is the target."""

import numpy as np

from eventssl.events.stream import EVENT_DTYPE
from tests import factories


def generate_blob(x, y=16, duration_us=100_000, speed_px_per_s=0, seed=0):
    rng = np.random.default_rng(seed)
    events = np.zeros(round(duration_us / 200), EVENT_DTYPE)
    events["t"] = np.linspace(0, duration_us - 1, len(events))
    events["x"] = rng.normal(x + speed_px_per_s * events["t"] / 1e6, 2).clip(0, 31)
    events["y"] = rng.normal(y, 2, len(events)).clip(0, 31)
    events["p"] = rng.integers(2, size=len(events))
    return events


def write_labelled_recordings(root, column, events_and_labels):
    """Write a file for each pair, and a `labels.csv` that has its label in `column`."""
    lines = [f"file,{column}"]
    for index, (events, label) in enumerate(events_and_labels):
        factories.write_npy(root / f"{index}.npy", events)
        lines.append(f"{index}.npy,{label}")
    (root / "labels.csv").write_text("\n".join(lines) + "\n")
    return root
