"""Discovery of data that is passed from Python: an event array, a tonic dataset, or a mapping of splits to datasets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import EventSSLError
from ...events.column_names import match_column_roles
from ...events.event_store import convert_event_store
from ...events.read import InMemoryRecording
from ...events.stream import EVENT_DTYPE, ReadingSettings
from ...files import compute_digest
from ..recording import SPLIT_ALIASES, Recording, SplitName
from ..settings import DataSettings
from .manifest import Manifest
from .registry import DATASET_SPECS
from .registry_match import apply_dataset_spec, detect_public_dataset
from .scan import discover_dataset_at_path

_MIN_EXTENT_FRACTION = 0.9  # transformed events that cover less of the sensor's side were cropped or resized


def _find_event_array(value: Any, is_top_level: bool = True) -> np.ndarray | None:
    """Return the first event array in `value`, which may also hold IMU readings, images or a second camera.

    An array without field names counts as events only if `is_top_level`, that is, if it is not inside a container.
    """
    value = convert_event_store(value)
    if hasattr(value, "to_records"):  # a DataFrame
        return value.to_records(index=False)
    if isinstance(value, np.ndarray):
        has_event_fields = len(match_column_roles(value.dtype.names or ())) == 4
        return value if has_event_fields or (is_top_level and value.ndim <= 2) else None
    if isinstance(value, Mapping):
        names = list(match_column_roles(value).values())
        if len(names) == 4:
            return np.rec.fromarrays([value[name] for name in names], names=names)  # type: ignore[call-overload]
        value = list(value.values())
    candidates = (_find_event_array(child, False) for child in value) if isinstance(value, list | tuple) else ()
    return next((events for events in candidates if events is not None), None)


def _convert_target_to_label(target: Any) -> str | None:
    """Return the label for a class name, a class index or a one-hot vector, and None for poses, boxes and maps."""
    if hasattr(target, "shape"):
        values = np.asarray(target)
        if values.size == 1 and not values.dtype.names:
            return _convert_target_to_label(values.item())
        is_one_hot = values.ndim == 1 and values.dtype.kind in "biuf" and np.count_nonzero(values) == values.sum() == 1
        return str(values.argmax()) if is_one_hot else None
    if isinstance(target, bytes):
        return target.decode(errors="replace")
    return str(target) if isinstance(target, str | int | float) else None


def _load_events_and_target(dataset: Any, index: int) -> tuple[np.ndarray, Any]:
    """Return the events and the target of `dataset[index]`."""
    item = dataset[index]
    data, target = item[:2] if isinstance(item, tuple | list) and len(item) > 1 else (item, None)
    events = _find_event_array(data)
    if events is not None:
        return events, item.get("label", item.get("target")) if isinstance(item, Mapping) else target
    if isinstance(item, str | PathLike):
        raise EventSSLError(f"data must be one path or a tonic dataset, not a {type(dataset).__name__}")
    raise EventSSLError(f"{type(dataset).__name__} must give (events, label); remove any transform that makes frames")


def _load_dataset_item_events(dataset: Any, index: int) -> np.ndarray:
    return _load_events_and_target(dataset, index)[0]


def _convert_dataset_to_recordings(
    dataset: Any, split: SplitName | None, type_name: str
) -> tuple[list[Recording], bool]:
    """Read each item once. Return the recordings, and whether the dataset's transform cropped or resized them."""
    if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")) or isinstance(dataset, str):
        raise EventSSLError(
            f"data must be one path, an array of events or a tonic dataset, not a {type(dataset).__name__}"
        )
    sensor = getattr(dataset, "sensor_size", None)
    size = (int(sensor[0]), int(sensor[1])) if sensor is not None else None
    is_transformed = size and (getattr(dataset, "transform", None) or getattr(dataset, "transforms", None))
    items = []
    extent = np.zeros(2)
    for index in range(len(dataset)):
        events, target = _load_events_and_target(dataset, index)
        items.append(
            (
                f"{split or type_name}[{index}]",
                compute_digest(events, str(events.dtype)),
                _convert_target_to_label(target),
            )
        )
        if is_transformed and {"x", "y"} <= set(events.dtype.names or ()):
            extent = np.maximum(extent, [events[axis].max(initial=0) + 1 for axis in "xy"])
    is_resized = bool(is_transformed and (extent < _MIN_EXTENT_FRACTION * np.array(size)).any())
    recordings = [
        Recording(
            InMemoryRecording(
                name, digest, partial(_load_dataset_item_events, dataset, index), None if is_resized else size
            ),
            name,
            label,
            split,
        )
        for index, (name, digest, label) in enumerate(items)
    ]
    return recordings, is_resized


def _build_in_memory_manifest(
    datasets: Sequence[tuple[SplitName | None, Any]], type_name: str, spec_name: str | None, settings: DataSettings
) -> Manifest:
    """Return the manifest of `datasets`, which are (split, dataset) pairs of the class `type_name`.

    Args:
        spec_name: the registry's name of the dataset, if it has one.
    """
    scans = [_convert_dataset_to_recordings(dataset, split, type_name) for split, dataset in datasets]
    recordings = tuple(recording for items, _ in scans for recording in items)
    if not recordings:
        raise EventSSLError(f"{type_name} holds no recordings")
    manifest = Manifest(type_name, tuple(recording.source for recording in recordings), provided_recordings=recordings)
    manifest = apply_dataset_spec(manifest, spec_name, settings)
    return replace(manifest, kind=None, geometry=None) if any(is_resized for _, is_resized in scans) else manifest


def _discover_tonic_dataset(data: Any, settings: DataSettings) -> Manifest:
    """Return the manifest of a dataset with tonic's interface, or of a mapping of split names to such datasets."""
    if isinstance(data, Mapping) and not data.keys() <= SPLIT_ALIASES.keys():
        raise EventSSLError(f"the keys of the data must be train, val or test, not {list(data)}")
    is_cifar = type(data).__name__ == "CIFAR10DVS"
    if is_cifar and not (data.transform or data.target_transform or data.transforms):
        return discover_dataset_at_path(Path(data.location_on_system), settings)
    datasets = [(SPLIT_ALIASES[key], data[key]) for key in data] if isinstance(data, Mapping) else [(None, data)]
    type_name = type(datasets[0][1] if datasets else data).__name__
    spec_name = next((name for name in DATASET_SPECS if name.replace("-", "") == type_name.lower()), None)
    manifest = _build_in_memory_manifest(datasets, type_name, settings.dataset or spec_name, settings)
    if is_cifar:  # Its official split is derived from the file names.
        paths = tuple(Path(path).absolute().as_posix() for path in data.data)
        parsed_paths = detect_public_dataset(Manifest(type_name, paths), settings).parsed_paths
        manifest = replace(
            manifest,
            parsed_paths={
                source: parsed_paths[path] for source, path in zip(manifest.sources, paths, strict=True) if parsed_paths
            },
        )
    return replace(manifest, reading=ReadingSettings(time_unit="us"))  # tonic's convention


def discover_in_memory(data: Any, settings: DataSettings) -> Manifest:
    """Return the manifest of an event array or DataFrame, a tonic dataset, or a mapping of split names to datasets."""
    data = convert_event_store(data)
    if hasattr(data, "to_records") or (isinstance(data, Mapping) and len(match_column_roles(data)) == 4):
        data = _find_event_array(data)
    if not isinstance(data, np.ndarray):
        return _discover_tonic_dataset(data, settings)
    if data.ndim > 2:
        raise EventSSLError(f"an array of shape {data.shape} is not a list of events")
    reading = ReadingSettings(time_unit="us" if data.dtype == EVENT_DTYPE else None)
    return replace(_build_in_memory_manifest([(None, [data])], "events", None, settings), reading=reading)
