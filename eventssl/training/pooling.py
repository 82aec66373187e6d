"""Pool the training clips of several datasets, without the events of any test or held-out set."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ..console import log_info
from ..data.clips.store import ClipStore
from ..data.dataset import Dataset, load_dataset
from ..data.discovery.discover import DataInput, format_dataset_identifier, is_path
from ..data.framing import Framing
from ..data.prepare import compute_test_event_ranges
from ..data.prepared_dataset import PreparedDataset
from ..data.recording import SplitMarker, parse_split_marker
from ..data.settings import DataSettings, get_configured_directory_role
from ..errors import EventSSLError, Parameter


class PooledTrainingDatasets(NamedTuple):
    datasets: list[PreparedDataset]
    dataset_clips: list[ClipStore]  # the training clips of each dataset that has any
    clips: ClipStore  # their concatenation


def pool_training_datasets(
    data: Sequence[DataInput],
    loaded: Sequence[Dataset],
    holdout: Sequence[DataInput],
    settings: DataSettings,
    framing: Framing,
    trained_ranges: ndarray,
    prepare: Callable[[Dataset], PreparedDataset],
) -> PooledTrainingDatasets:
    """Prepare the datasets, and pool their training clips.

    If no test data is named, by `holdout` or by a test directory in `data`, a held-out set is split off.

    Args:
        data: the datasets to pool. A test directory among others, as `data/*` gives, is held out whole.
        loaded: the result of `load_dataset` for each of them.
        holdout: datasets whose test recordings must not be trained on.
        settings: how to read and split each dataset.
        framing: how to frame it.
        trained_ranges: the event ranges [N, 3] that the model has been trained on, which cannot be held out.
        prepare: splits and frames one dataset.
    """
    is_held_out = [_is_test_directory(item, settings) for item in data]
    test_directories = {} if all(is_held_out) else {i: data[i] for i in range(len(data)) if is_held_out[i]}
    datasets = [prepare(dataset) for index, dataset in enumerate(loaded) if index not in test_directories]

    test_sets = [compute_test_event_ranges(load_dataset(item, settings), settings, framing) for item in holdout]
    for index, directory in test_directories.items():
        test_sets.append(compute_test_event_ranges(loaded[index], settings, framing, whole=True))
        option = Parameter("folders", f"{Path(directory).name}=train")
        message = f"{directory} is held out. To train on it, give {option.format_for_cli()}."
        datasets[0].notes.append(message)
        log_info(message)
    datasets = _exclude_test_events(datasets, test_sets)
    if not (holdout or test_directories):
        datasets = _split_off_holdout_sets(datasets, settings, trained_ranges)

    dataset_clips = [
        prepared.clips.select_recordings(prepared.get_recording_indices("train"))
        for prepared in datasets
        if len(prepared.get_recording_indices("train"))
    ]
    if not dataset_clips:
        raise EventSSLError("nothing is left to train on once the test recordings are held out")
    return PooledTrainingDatasets(datasets, dataset_clips, ClipStore.from_stores(dataset_clips))


def _is_test_directory(data: DataInput, settings: DataSettings) -> bool:
    name = Path(format_dataset_identifier(data)).name if is_path(data) and Path(data).is_dir() else ""
    role = get_configured_directory_role((name,), settings)
    return role == "test" if role else parse_split_marker(name) == SplitMarker("test", is_suffix=True)


def _split_off_holdout_sets(
    datasets: list[PreparedDataset], settings: DataSettings, trained_ranges: ndarray
) -> list[PreparedDataset]:
    """Split a held-out set off each dataset that has no test split, and exclude its events from the others."""
    datasets = [
        prepared
        if prepared.dataset.annotations.declares_test_split or prepared.splits.has_holdout
        else prepared.with_holdout(settings, trained_ranges)
        for prepared in datasets
    ]
    return _exclude_test_events(datasets, [])


def _exclude_test_events(
    datasets: list[PreparedDataset], other_test_sets: list[tuple[ndarray, ndarray]]
) -> list[PreparedDataset]:
    """Drop the clips that share events with any test split, or with `other_test_sets`: (event ranges, anchors)."""
    if len(datasets) == 1 and not other_test_sets:
        return datasets  # a dataset has already excluded its own test split
    test_sets = [(item.event_ranges[item.get_split_mask("test")], item.statistics.anchors) for item in datasets]
    ranges, anchors = map(np.concatenate, zip(*test_sets, *other_test_sets, strict=True))
    return [prepared.exclude_test_overlap(ranges, anchors) for prepared in datasets]
