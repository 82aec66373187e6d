"""Readers for numpy's `.npy` and `.npz`. Nothing is ever unpickled."""

import io
import math
import zipfile
from contextlib import ExitStack
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy import ndarray
from numpy.lib import format as npy_format

from .array_search import attach_sensor_sizes, find_event_streams_in_arrays
from .arrays import StreamOpeners, is_event_array, read_events_from_array
from .errors import InvalidFileError, NotEventDataError, UnrecognisedFormatError
from .stream import EventStream, ReadingSettings

_MAX_HEADER_BYTES = 4096  # a damaged header could otherwise make numpy read gigabytes
_PICKLE_MESSAGE = "it holds pickled Python objects, which are never loaded; save plain arrays"


def _parse_npy_header(header: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Return `(shape, is_fortran_order, dtype)`, and leave `header` at the first value."""
    try:
        if npy_format.read_magic(header) == (1, 0):
            return npy_format.read_array_header_1_0(header)
        return npy_format.read_array_header_2_0(header)
    except (ValueError, TypeError, SyntaxError, TokenError):  # numpy's message quotes the whole header.
        raise InvalidFileError("its .npy header is damaged or cut off") from None


class _LazyNpyArray:
    """An array in a `.npy` file or archive member of `file_bytes` bytes. Indexing reads only the requested slice."""

    def __init__(self, file: IO[bytes], file_bytes: int) -> None:
        header = io.BytesIO(file.read(_MAX_HEADER_BYTES))
        self.shape, self._is_fortran_order, self.dtype = _parse_npy_header(header)
        self._file = file
        self._data_offset = header.tell()
        data_bytes = 0 if self.dtype.hasobject else math.prod(self.shape) * self.dtype.itemsize
        if min(self.shape, default=0) < 0 or data_bytes > file_bytes - self._data_offset:
            raise InvalidFileError(f"it is cut off: its header promises an array of shape {self.shape}")

    def __getitem__(self, index: slice | tuple[int, slice]) -> ndarray:
        """Read a slice of rows or, given `(row, slice)`, a slice of one row of a matrix."""
        row_count = self.shape[0] if self.shape else 1
        width = math.prod(self.shape[1:])
        if isinstance(index, tuple):
            row, column_slice = index
            start, stop, _ = column_slice.indices(width)
            if self._is_fortran_order:
                return self._read_flat_array_slice(start * row_count, (stop - start) * row_count)[row::row_count]
            return self._read_flat_array_slice(row * width + start, stop - start)
        start, stop, _ = index.indices(row_count)
        if self._is_fortran_order and len(self.shape) == 2:
            return np.stack(
                [self._read_flat_array_slice(column * row_count + start, stop - start) for column in range(width)], 1
            )
        return self._read_flat_array_slice(start * width, (stop - start) * width).reshape(-1, *self.shape[1:])

    def _read_flat_array_slice(self, start: int, count: int) -> ndarray:
        self._file.seek(self._data_offset + start * self.dtype.itemsize)
        return np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype).copy()


def _open_lazy_npy_array(file: io.BufferedReader) -> _LazyNpyArray:
    file_bytes = file.seek(0, io.SEEK_END)
    file.seek(0)
    array = _LazyNpyArray(file, file_bytes)
    if array.dtype.hasobject:
        raise UnrecognisedFormatError(_PICKLE_MESSAGE)
    return array


def read_npy(file: io.BufferedReader, reading: ReadingSettings) -> EventStream:
    return read_events_from_array(_open_lazy_npy_array(file), reading)


def read_npy_rows(file: io.BufferedReader) -> ndarray:
    """Return the whole array of a `.npy` file that is not a recording, such as one of boxes."""
    return _open_lazy_npy_array(file)[:]


def require_event_array(file: io.BufferedReader, reading: ReadingSettings) -> None:
    """Raise `NotEventDataError` unless the `.npy` file seems to hold events."""
    array = _open_lazy_npy_array(file)
    if not is_event_array(array, reading, file.name):
        raise NotEventDataError(f"it holds an array of {array.dtype.names or array.shape}, not a list of events")


def open_npz(path: str, reading: ReadingSettings, stack: ExitStack) -> StreamOpeners:
    archive = stack.enter_context(zipfile.ZipFile(path))
    arrays = {
        member.filename.removesuffix(".npy"): _LazyNpyArray(archive.open(member), member.file_size)
        for member in archive.infolist()
        if member.filename.endswith(".npy")
    }
    readable_arrays = {name: array for name, array in arrays.items() if not array.dtype.hasobject}
    try:
        return attach_sensor_sizes(find_event_streams_in_arrays(readable_arrays, reading, path), readable_arrays)
    except NotEventDataError:
        if len(readable_arrays) < len(arrays):
            raise UnrecognisedFormatError(_PICKLE_MESSAGE) from None
        raise
