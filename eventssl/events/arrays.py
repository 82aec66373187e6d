"""Read one table of events from lazy arrays: a structured array, a matrix, or an array for each column."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from .column_names import TIME_UNIT_ALIASES, split_name_into_words
from .columns import TableChunk
from .errors import InvalidFileError, NotEventDataError
from .heuristics import is_event_table
from .stream import CHUNK_EVENTS, EventStream, ReadingSettings
from .tables import convert_tables_to_stream

LazyArray = Any  # has `shape` and `dtype`, and returns an ndarray for a slice of rows
StreamOpeners = dict[str, Callable[[], EventStream]]  # for each set of events in a file, by name
# Matches the name of an attribute or an array that lists a matrix's column names.
COLUMN_NAMES_KEY = re.compile(r"^(col(umn)?s?|fields?|header|order|format)(_?names)?$", re.IGNORECASE)
MAX_COLUMN_COUNT = 16
_MIN_BATCHED_EVENT_COUNT = 100  # an array [batch, n, 4] may be a batch of recordings if n is at least this


class MatrixColumn:
    """A lazy view of `matrix[:, index]` or, if `is_transposed`, of `matrix[index, :]`."""

    def __init__(self, matrix: LazyArray, index: int, *, is_transposed: bool = False) -> None:
        self._matrix = matrix
        self._index = index
        self._is_transposed = is_transposed
        self.shape = (matrix.shape[1 if is_transposed else 0],)
        self.dtype = matrix.dtype

    def __getitem__(self, rows: slice) -> ndarray:
        return self._matrix[self._index, rows] if self._is_transposed else self._matrix[rows][:, self._index]


def find_time_unit_attribute(array: LazyArray) -> str | None:
    """Return the time unit that an HDF5 attribute such as `units` states."""
    attributes = getattr(array, "attrs", {})
    for name, value in attributes.items():
        if {"unit", "units"} & set(split_name_into_words(name)):
            words = split_name_into_words(value.decode("latin-1") if isinstance(value, bytes) else value)
            if len(words) == 1 and words[0] in TIME_UNIT_ALIASES:
                return TIME_UNIT_ALIASES[words[0]]
    return None


def list_column_names_or_indices(array: LazyArray) -> list[Any]:
    """Return a structured array's field names, or the field indices of a matrix with an event in each row or column.

    The result is empty for an array that cannot be a table.
    """
    if array.dtype.names:
        return list(array.dtype.names) if len(array.shape) == 1 else []
    if len(array.shape) != 2 or array.dtype.kind not in "biuf":
        return []
    row_count, width = array.shape
    if 3 <= width <= MAX_COLUMN_COUNT:
        return list(range(width))
    if 3 <= row_count <= MAX_COLUMN_COUNT < width:
        return list(range(row_count))
    return []


def _iterate_array_chunks(array: LazyArray, chunk_rows: int = CHUNK_EVENTS) -> Iterator[TableChunk]:
    """Read a structured array or a matrix, `chunk_rows` events at a time."""
    keys = list_column_names_or_indices(array)
    time_unit = find_time_unit_attribute(array)
    if not array.dtype.names and array.shape[1] != len(keys):
        views = {index: MatrixColumn(array, index, is_transposed=True) for index in keys}
        yield from iterate_column_chunks(views, chunk_rows, time_unit=time_unit, has_column_order=True)
        return
    for start in range(0, array.shape[0], chunk_rows):
        rows = np.asarray(array[start : start + chunk_rows])
        columns = {key: rows[key] if array.dtype.names else rows[:, key] for key in keys}
        yield TableChunk(
            columns, range(start + 1, start + 1 + len(rows)), time_unit=time_unit, total_row_count=array.shape[0]
        )


def iterate_column_chunks(
    columns: Mapping[Any, LazyArray],
    chunk_rows: int = CHUNK_EVENTS,
    *,
    time_unit: str | None = None,
    has_column_order: bool = False,
) -> Iterator[TableChunk]:
    """Read separate columns of equal length, `chunk_rows` events at a time."""
    lengths = {column.shape[0] for column in columns.values()}
    if len(lengths) != 1:
        raise InvalidFileError(f"its columns differ in length: {sorted(lengths)}")
    row_count = lengths.pop()
    for start in range(0, row_count, chunk_rows):
        values = {name: np.asarray(column[start : start + chunk_rows]) for name, column in columns.items()}
        row_numbers = range(start + 1, min(start + chunk_rows, row_count) + 1)
        yield TableChunk(
            values, row_numbers, has_column_order=has_column_order, time_unit=time_unit, total_row_count=row_count
        )


def read_first_rows(iterate_chunks: Callable[[int], Iterator[TableChunk]], row_count: int) -> list[ndarray]:
    """Return the first `row_count` values of each column, or one empty column if there are no rows."""
    first_chunk = next(iterate_chunks(row_count), None)
    return [np.empty(0)] if first_chunk is None else list(first_chunk.columns.values())


def is_event_array(array: LazyArray, reading: ReadingSettings, path: str) -> bool:
    """Return whether `array` seems to hold events. A batch of recordings counts, so that reading it reports that."""
    if len(array.shape) == 3 and array.shape[2] == 4 and array.shape[1] >= _MIN_BATCHED_EVENT_COUNT:
        return len(array[:1]) > 0 and is_event_array(array[:1][0], reading, path)
    read_sample = partial(read_first_rows, partial(_iterate_array_chunks, array))
    return is_event_table(list_column_names_or_indices(array), read_sample, reading, path)


def read_events_from_array(array: LazyArray, reading: ReadingSettings) -> EventStream:
    """Read a structured array, or a matrix with an event in each row or column."""
    if not list_column_names_or_indices(array):
        raise NotEventDataError(f"it holds an array of shape {array.shape}, not a list of events")
    return convert_tables_to_stream(_iterate_array_chunks(array), reading)
