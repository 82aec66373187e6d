"""Reader for HDF5: groups that hold x, y, t and p, and datasets that are tables of events."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from .array_search import find_event_streams_in_arrays
from .arrays import COLUMN_NAMES_KEY, LazyArray, StreamOpeners
from .ecf import ECF_EVENT_DTYPE, ECF_FILTER_ID, decode_ecf_chunk
from .errors import InvalidFileError
from .sensor_metadata import assign_fitting_sensor_size, get_sensor_metadata_role, list_sensor_size_candidates
from .stream import EventStream, ReadingSettings

_MAX_COMPRESSION_RATIO = 2000
_MAX_METADATA_BYTES = 256


class _StorageCheckedHDF5Dataset:
    """An h5py dataset whose storage is checked before its first values are read."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._is_checked = False
        self.shape = dataset.shape
        self.dtype = dataset.dtype

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes of the file, the group and the dataset that may give a time unit or the column names."""
        attribute_sets = (node.attrs for node in (self._dataset.file, self._dataset.parent, self._dataset))
        is_metavision = str(self._dataset.name).endswith("/CD/events") and self.dtype.names == ECF_EVENT_DTYPE.names
        return ({"units": "us"} if is_metavision else {}) | {
            name: attributes[name]
            for attributes in attribute_sets
            for name in attributes
            if isinstance(name, str) and ("unit" in name.lower() or COLUMN_NAMES_KEY.search(name))
        }

    def __getitem__(self, index: Any) -> ndarray:
        if not self._is_checked:
            _check_hdf5_dataset_storage(self._dataset)
            self._is_checked = True
        return _read_ecf_rows(self._dataset, index) if _is_ecf_dataset(self._dataset) else self._dataset[index]


def _list_filters(dataset: Any) -> list[tuple[int, str]]:
    """Return the ID and the name of each of the dataset's filters."""
    properties = dataset.id.get_create_plist()
    filters = map(properties.get_filter, range(properties.get_nfilters()))
    return [(filter_id, name.decode("latin-1")) for filter_id, _, _, name in filters]


def _is_ecf_dataset(dataset: Any) -> bool:
    has_event_rows = dataset.dtype.names == ECF_EVENT_DTYPE.names and dataset.ndim == 1
    return has_event_rows and [filter_id for filter_id, _ in _list_filters(dataset)] == [ECF_FILTER_ID]


def _read_ecf_rows(dataset: Any, rows: slice) -> ndarray:
    """Read consecutive `rows` by decoding the stored chunks, since the ECF filter is not part of h5py or hdf5plugin."""
    start, stop, _ = rows.indices(len(dataset))
    (chunk_rows,) = dataset.chunks
    events = np.empty(max(stop - start, 0), ECF_EVENT_DTYPE)
    for chunk_start in range(start - start % chunk_rows, stop, chunk_rows):
        is_filter_skipped, data = dataset.id.read_direct_chunk((chunk_start,))
        chunk = np.frombuffer(data, dataset.dtype) if is_filter_skipped else decode_ecf_chunk(data)
        chunk_stop = min(chunk_start + chunk_rows, stop)
        if not chunk_stop - chunk_start <= len(chunk) <= chunk_rows:
            raise InvalidFileError(f"the chunk at row {chunk_start:,} of {dataset.name} has {len(chunk):,} events")
        first_row = max(start, chunk_start)
        events[first_row - start : chunk_stop - start] = chunk[first_row - chunk_start : chunk_stop - chunk_start]
    return events


def _check_hdf5_dataset_storage(dataset: Any) -> None:
    """Reject a dataset that is stored in other files, needs a missing codec, or claims an implausible size."""
    import h5py

    if dataset.external or dataset.is_virtual:
        raise InvalidFileError(f"{dataset.name} is stored in other files; make one whole file with `h5repack`")
    for filter_id, filter_name in [] if _is_ecf_dataset(dataset) else _list_filters(dataset):
        if not h5py.h5z.filter_avail(filter_id):
            import hdf5plugin  # noqa: F401 (importing it registers Blosc, Zstandard, LZ4 and others)
        if not h5py.h5z.filter_avail(filter_id):
            raise InvalidFileError(
                f"its HDF5 codec, {filter_name or filter_id}, is not installed; set HDF5_PLUGIN_PATH to the codec's "
                "plugin, or convert it with `h5repack -f GZIP=4`"
            )
    if dataset.nbytes > _MAX_COMPRESSION_RATIO * dataset.id.get_storage_size() + (64 << 20):
        raise InvalidFileError(f"{dataset.name} claims {dataset.size} values that are not in the file")


def _is_trigger_table(name: str, dataset: Any) -> bool:
    """Return whether `dataset` lists external triggers, as Metavision's `EXT_TRIGGER/events` does: no x and y."""
    if "trigger" not in name.lower():
        return False
    if dataset.dtype.names:
        return len(dataset.dtype.names) < 4
    return dataset.ndim == 2 and 3 in dataset.shape


def _open_with_sensor_size(
    open_stream: Callable[[], EventStream], file: Any, name: str, metadata_datasets: dict[str, dict[str, Any]]
) -> EventStream:
    """Open the set of events `name`, with the size that it or the nearest enclosing group states.

    Args:
        open_stream: the opener of that set.
        file: the open HDF5 file.
        name: the path of the set's group or dataset.
        metadata_datasets: the small datasets that may state a size, by their group's path and their own name.
    """
    parts = name.split("/")
    for depth in range(len(parts), -1, -1):
        node_path = "/".join(parts[:depth])
        attributes = getattr(file.get(f"/{node_path}"), "attrs", {})
        metadata = {key: dataset[()] for key, dataset in metadata_datasets.get(node_path, {}).items()}
        metadata |= {key: attributes[key] for key in attributes if get_sensor_metadata_role(key)}
        if candidates := list_sensor_size_candidates(metadata):
            return assign_fitting_sensor_size(open_stream(), candidates)
    return open_stream()


def open_hdf5(path: str, reading: ReadingSettings, stack: ExitStack) -> StreamOpeners:
    import h5py

    arrays: dict[str, LazyArray] = {}
    metadata_datasets: dict[str, dict[str, Any]] = {}

    def collect_hdf5_dataset(name: str | bytes, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or node.shape is None:
            return
        if isinstance(name, bytes):  # h5py does not decode a name that is not UTF-8.
            name = name.decode("latin-1")
        group_path, _, base_name = name.rpartition("/")
        if get_sensor_metadata_role(base_name) and node.nbytes <= _MAX_METADATA_BYTES:
            metadata_datasets.setdefault(group_path, {})[base_name] = _StorageCheckedHDF5Dataset(node)
        if node.shape and not node.dtype.hasobject:
            if not _is_trigger_table(name, node):
                arrays[name] = _StorageCheckedHDF5Dataset(node)
        elif COLUMN_NAMES_KEY.search(base_name) and 0 < node.size < 99:  # variable-length strings
            arrays[name] = np.array(_StorageCheckedHDF5Dataset(node)[()], "S")

    file = stack.enter_context(h5py.File(path))
    file.visititems(collect_hdf5_dataset)
    return {
        name: partial(_open_with_sensor_size, open_stream, file, name, metadata_datasets)
        for name, open_stream in find_event_streams_in_arrays(arrays, reading, path).items()
    }
