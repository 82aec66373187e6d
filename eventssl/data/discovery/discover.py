"""The entry function of the discovery stage, for a path, the built-in simulated dataset or data in memory."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...console import create_progress_bar
from ...events.stream import ReadingSettings
from ...files import write_json
from ...simulation.shapes import SENSOR_SIDE, SHAPE_NAMES, simulate_moving_shape_events
from ..cache_directory import METADATA_FILE, build_cache_directory_or_roll_back, get_cache_directory, lock_directory
from ..geometry import SensorGeometry
from ..recording import DeclaredSplit, Recording
from ..settings import DataSettings
from .in_memory import discover_in_memory
from .manifest import Manifest
from .scan import discover_dataset_at_path

DataInput = Any  # a path, "simulated", events, a tonic dataset, or a mapping from split names to tonic datasets
SIMULATED = "simulated"
_RECORDINGS_PER_CLASS: dict[DeclaredSplit, int] = {"train": 400, "test": 100}


def _build_simulated_manifest() -> Manifest:
    """Return the manifest of the built-in dataset, after simulating its files if the cache does not have them."""
    directory = get_cache_directory(SIMULATED)
    recordings = [
        Recording((directory / name).as_posix(), name, shape, split)
        for split, count in _RECORDINGS_PER_CLASS.items()
        for shape in SHAPE_NAMES
        for name in (f"{split}/{shape}/{index:03}.npy" for index in range(count))
    ]
    with lock_directory(directory):
        if not (directory / METADATA_FILE).exists():
            rng = np.random.default_rng(0)
            with build_cache_directory_or_roll_back(directory), create_progress_bar() as bar:
                for recording in bar.track(recordings, description="Simulating the built-in dataset"):
                    (directory / recording.name).parent.mkdir(parents=True, exist_ok=True)
                    np.save(directory / recording.name, simulate_moving_shape_events(str(recording.label), rng))
                write_json(directory / METADATA_FILE, {"name": "simulated events", "recordings": len(recordings)})
    recordings.sort(key=lambda recording: recording.name)
    return Manifest(
        SIMULATED,
        tuple(recording.source for recording in recordings),
        provided_recordings=tuple(recordings),
        kind=SIMULATED,
        geometry=SensorGeometry(sensor=(SENSOR_SIDE, SENSOR_SIDE), source="dataset"),
        invariant_to=("flip", "polarity", "time"),
        reading=ReadingSettings(time_unit="us"),
    )


def is_path(data: DataInput) -> bool:
    return isinstance(data, str | PathLike)


def format_dataset_identifier(data: DataInput) -> str:
    """Return the text that identifies `data` in a run: an absolute path, "simulated", or a type such as "<NMNIST>"."""
    if not is_path(data):
        return f"<{type(data).__name__}>"
    return SIMULATED if data == SIMULATED and not Path(data).exists() else str(Path(data).absolute())


def discover_dataset(data: DataInput, settings: DataSettings) -> Manifest:
    """Find the event sources of `data`, account for every other file, and identify a public dataset.

    A file is opened only if its name does not show whether it holds events. No label table is parsed.
    """
    if not is_path(data):
        return discover_in_memory(data, settings)
    return (
        _build_simulated_manifest()
        if format_dataset_identifier(data) == SIMULATED
        else discover_dataset_at_path(Path(data), settings)
    )
