"""The registry of formats, and the entry points that open any supported source as time-ordered chunks of events."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from io import BufferedReader, FileIO
from os import PathLike, fspath
from pathlib import Path
from threading import get_ident
from typing import Any

import numpy as np
from numpy import ndarray

from ..console import format_count_with_noun, log_info
from ..errors import EventSSLError, Parameter
from ..settings import validate_settings
from . import aedat, arrays, atis, eventstream, hdf5, matlab, npy, prophesee, ros, text
from .arrays import StreamOpeners
from .errors import InvalidFileError
from .order import sort_chunks_by_time
from .stream import Events, EventStream, ReadingSettings, Size, compute_max_outlier_count

FileReader = Callable[[BufferedReader, ReadingSettings], EventStream]
# It takes a path and returns an opener for each member. The file stays open until the ExitStack closes.
ContainerReader = Callable[[str, ReadingSettings, ExitStack], StreamOpeners]

# Formats that hold one recording, by suffix.
READERS: dict[str, FileReader] = {
    ".bin": atis.read_atis,
    ".bs2": atis.read_atis,
    ".csv": text.read_text_table,
    ".dat": prophesee.read_prophesee_dat,
    ".es": eventstream.read_es_file,
    ".npy": npy.read_npy,
    ".raw": prophesee.read_prophesee_raw,
    ".tsv": text.read_text_table,
    ".txt": text.read_text_table,
}
# Formats that can hold several cameras or recordings, by suffix.
CONTAINERS: dict[str, ContainerReader] = {
    ".aedat": aedat.open_aedat,
    ".aedat2": aedat.open_aedat,
    ".aedat3": aedat.open_aedat,
    ".aedat4": aedat.open_aedat,
    ".bag": ros.open_bag,
    ".db3": ros.open_bag,
    ".h5": hdf5.open_hdf5,
    ".hdf": hdf5.open_hdf5,
    ".hdf5": hdf5.open_hdf5,
    ".mat": matlab.open_matlab,
    ".mcap": ros.open_bag,
    ".npz": npy.open_npz,
}
SUPPORTED_SUFFIXES = sorted([*READERS, *CONTAINERS])


@dataclass(frozen=True)
class InMemoryRecording:
    """A recording that is not a file: an array, or an item of a Python dataset."""

    name: str
    fingerprint: str
    load: Callable[[], ndarray]
    sensor_size: Size | None = None  # None unless the dataset states it

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class ContainerMember:
    """One of the cameras or recordings in a file that holds several."""

    path: str
    name: str

    def __str__(self) -> str:
        return f"{self.path}::{self.name}"


RecordingSource = str | InMemoryRecording | ContainerMember


def get_recording_source_path(source: RecordingSource) -> str:
    """Return the path of the file that holds `source`, or the name of an in-memory recording."""
    return source.path if isinstance(source, ContainerMember) else str(source)


def get_suffix(path: str) -> str:
    """Return the suffix in lower case. pathlib would take longer than reading a small file."""
    dot_index = path.rfind(".")
    return path[dot_index:].lower() if dot_index > 0 and "/" not in path[dot_index - 1 :] else ""


def select_container_members(names: list[str], pattern: str | None) -> list[str]:
    """Return the member names that the `select` setting matches.

    `pattern` is one whole name, or a glob of consecutive path components such as `left` or `0/000*`. It does not apply
    to a container with only one member.
    """
    if pattern is None or len(names) == 1:
        return names
    pattern = pattern.strip("/")
    if pattern in names:
        return [pattern]
    return [name for name in names if fnmatchcase(f"/{name}/", f"*/{pattern}/*")]


def find_container_reader(path: str) -> ContainerReader | None:
    """Return the reader for a container file or a ROS 2 bag directory, or None if `path` is neither."""
    return CONTAINERS.get(get_suffix(path)) or (ros.open_bag if ros.is_bag_directory(path) else None)


@lru_cache(8)
def _open_container_cached(path: str, reading: ReadingSettings, thread_id: int) -> tuple[StreamOpeners, ExitStack]:
    """Open a container once for each thread. Listing its members again for each member would take quadratic time."""
    container_reader = find_container_reader(path)
    assert container_reader
    stack = ExitStack()
    return container_reader(path, reading, stack), stack


def close_containers() -> None:
    """Release the files that reading a `ContainerMember` keeps open."""
    _open_container_cached.cache_clear()


def _open_unsorted_stream(source: RecordingSource, reading: ReadingSettings, stack: ExitStack) -> EventStream:
    if isinstance(source, InMemoryRecording):
        return replace(arrays.read_events_from_array(source.load(), reading), sensor_size=source.sensor_size)
    if isinstance(source, ContainerMember):
        openers, _ = _open_container_cached(source.path, reading, get_ident())
        return openers[source.name]()
    suffix = get_suffix(source)
    if suffix in READERS:
        return READERS[suffix](stack.enter_context(BufferedReader(FileIO(source))), reading)
    Path(source).stat()  # Report a missing file as missing, and not as an unknown format.
    container_reader = find_container_reader(source)
    if container_reader is None:
        raise InvalidFileError(f"unknown format; the known ones are {' '.join(SUPPORTED_SUFFIXES)}")
    openers = container_reader(source, reading, stack)
    selected_names = select_container_members(list(openers), reading.select)
    if len(selected_names) != 1:
        raise InvalidFileError(
            f"it holds {len(openers)} sets of events, such as {list(openers)[:4]}; choose one with ",
            Parameter("select"),
        )
    return openers[selected_names[0]]()


@contextmanager
def wrap_read_errors(source: RecordingSource) -> Iterator[None]:
    """Re-raise any error as an `EventSSLError` that starts with the name of `source`, with the original as cause."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # Decoders raise many types, and a Rust panic is not an Exception.
        cause: str | EventSSLError
        if isinstance(error, EventSSLError):
            cause = error
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        else:
            cause = str(error).strip() or type(error).__name__
        if isinstance(error, InvalidFileError | FileNotFoundError | PermissionError | IsADirectoryError):
            raise EventSSLError(f"{source}: ", cause) from error
        raise EventSSLError(f"{source}: it cannot be decoded (", cause, ")") from error


def open_events(source: RecordingSource, reading: ReadingSettings) -> EventStream:
    """Open `source` as a stream of chunks in time order.

    The file closes when the chunks are exhausted or garbage-collected.

    Raises:
        EventSSLError: on opening or while iterating, with a message that names `source`.
    """

    def generate_stream_then_sorted_chunks() -> Iterator[Any]:
        # One generator covers opening and reading, so that both share the open file and the error handling.
        with wrap_read_errors(source), ExitStack() as stack:
            unsorted_stream = _open_unsorted_stream(source, reading, stack)
            yield unsorted_stream
            yield from sort_chunks_by_time(unsorted_stream)

    chunks = generate_stream_then_sorted_chunks()
    stream = next(chunks)
    return EventStream(chunks, stream.sensor_size, stream.diagnostics)


def _drop_negative_coordinates(events: Events) -> Events:
    """Drop the few events that a reader has marked as outliers, or has mirrored from beyond the sensor's edge."""
    is_invalid = (events.x | events.y) < 0
    invalid_count = int(np.count_nonzero(is_invalid))
    if invalid_count > compute_max_outlier_count(len(is_invalid)):
        raise InvalidFileError(
            f"{invalid_count:,} of its events are outside the sensor; it is damaged, or needs a larger ",
            Parameter("sensor"),
        )
    return events.select_rows(~is_invalid) if invalid_count else events


def read_events(
    path: str | PathLike[str],
    *,
    time_unit: str | None = None,
    columns: str | None = None,
    sensor: str | tuple[int, int] | None = None,
    select: str | None = None,
) -> ndarray:
    """Read a whole recording in time order, as a structured array of x, y, t (int64 microseconds) and p (1 for ON).

    Args:
        path: the recording's file.
        time_unit: "s", "ms", "us" or "ns", if a table's time unit is ambiguous.
        columns: the order of a table's columns, such as "txyp".
        sensor: the sensor's size, if the file cannot be decoded without it.
        select: which camera or recording to read from a file that holds several.

    Example:
        read_events("stereo.hdf5", select="left")
    """
    options = {"time_unit": time_unit, "columns": columns, "sensor": sensor, "select": select}
    stream = open_events(fspath(path), validate_settings(ReadingSettings, options))
    events = Events.from_event_chunks(stream.chunks)
    with wrap_read_errors(fspath(path)):
        valid_events = _drop_negative_coordinates(events)
    dropped_count = stream.diagnostics.dropped_count + len(events.t) - len(valid_events.t)
    if dropped_count:
        log_info(f"{path}: dropped {format_count_with_noun(dropped_count, 'event')} with an invalid time or coordinate")
    return valid_events.to_structured_array()
