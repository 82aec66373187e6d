"""Events that are stored as one table of ON events and another of OFF events."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from .arrays import LazyArray, MatrixColumn, StreamOpeners, find_time_unit_attribute, list_column_names_or_indices
from .column_names import match_column_roles, split_name_into_words
from .columns import TableChunk, mask_valid_coordinates
from .errors import InvalidFileError
from .stream import EventStream, ReadingSettings
from .tables import convert_tables_to_stream

_OFF_WORDS = {"on": "off", "pos": "neg", "positive": "negative"}  # by the word for ON
_ES_IMAGENET_PATHS = ("pos", "neg")
_ES_IMAGENET_SIDE = 256
_SAMPLE_ROW_COUNT = 64

_Columns = dict[Any, LazyArray]  # by name, or by index if they have no names


def _pair_array_paths(paths: list[str]) -> list[tuple[str, str, str]]:
    """Return `(path without the word, ON path, OFF path)` for paths that differ in a word such as `on` or `off`."""
    paths_by_words = {
        tuple(word for name in path.split("/") for word in (*split_name_into_words(name), "/")): path for path in paths
    }
    pairs = []
    for words, on_path in paths_by_words.items():
        for index, word in enumerate(words):
            off_path = word in _OFF_WORDS and paths_by_words.get(
                (*words[:index], _OFF_WORDS[word], *words[index + 1 :])
            )
            if off_path:
                names = "_".join(words[:index] + words[index + 1 :]).split("/")
                pairs.append(("/".join(name.strip("_") for name in names if name.strip("_")), on_path, off_path))
                break
    return pairs


def _split_table_into_columns(array: LazyArray) -> _Columns:
    """Return the columns of a structured array or a matrix, or {} for any other array."""
    keys = list_column_names_or_indices(array)
    if array.dtype.names:
        return {key: _StructuredField(array, key) for key in keys}
    return {key: MatrixColumn(array, key, is_transposed=array.shape[1] != len(keys)) for key in keys}


class _StructuredField:
    """A lazy view of `array[name]`."""

    def __init__(self, array: LazyArray, name: str) -> None:
        self._array = array
        self._name = name
        self.shape = array.shape

    def __getitem__(self, rows: slice) -> ndarray:
        return self._array[rows][self._name]


def _is_vector(array: LazyArray) -> bool:
    is_matrix_of_one_column = len(array.shape) == 2 and 1 in array.shape and array.shape[1] != 3
    return not array.dtype.names and (len(array.shape) == 1 or is_matrix_of_one_column)


def _is_split_by_polarity(on_columns: _Columns, off_columns: _Columns) -> bool:
    """Return whether two tables hold events with no polarity column, or with one that is constant in each."""
    if not on_columns or on_columns.keys() != off_columns.keys():
        return False
    roles = match_column_roles(on_columns)
    if not (roles.keys() >= set("xyt") or list(on_columns) in ([0, 1, 2], [0, 1, 2, 3])):
        return False
    samples = {key: (on_columns[key][:_SAMPLE_ROW_COUNT], off_columns[key][:_SAMPLE_ROW_COUNT]) for key in on_columns}
    if _has_polarity_column(on_columns):
        candidates = [samples[roles["p"]]] if roles else samples.values()
        return any(len(on) > 1 and (on == 1).all() and np.isin(off, (0, -1)).all() for on, off in candidates)
    values = (np.concatenate(pair) for pair in samples.values())
    return bool(roles) or sum(len(column) > 0 and mask_valid_coordinates(column).mean() > 0.9 for column in values) >= 2


def _has_polarity_column(columns: _Columns) -> bool:
    return 3 in columns or "p" in match_column_roles(columns)


def _read_polarity_pair(
    on_columns: _Columns, off_columns: _Columns, paths: tuple[str, str], time_unit: str | None, reading: ReadingSettings
) -> EventStream:
    """Read both tables whole, as one chunk, so that sorting interleaves them. A missing polarity is the last column."""
    lengths = [{column.shape[0] for column in columns.values()} for columns in (on_columns, off_columns)]
    if any(len(table_lengths) > 1 for table_lengths in lengths):
        raise InvalidFileError(f"the columns beside {paths[0]} or {paths[1]} differ in length")
    row_counts = [table_lengths.pop() for table_lengths in lengths]
    columns = {key: np.concatenate([on_columns[key][:], off_columns[key][:]]) for key in on_columns}
    if not _has_polarity_column(columns):
        has_names = 0 not in columns
        columns["p" if has_names else 3] = np.repeat(np.array([1, 0], np.int8), row_counts)
        may_be_es_imagenet = paths == _ES_IMAGENET_PATHS and not has_names
        if may_be_es_imagenet and all((columns[key] < _ES_IMAGENET_SIDE).all() for key in (0, 1)):
            columns = dict(zip("yxtp", columns.values(), strict=True))
    return convert_tables_to_stream([TableChunk(columns, range(1, sum(row_counts) + 1), time_unit=time_unit)], reading)


def find_polarity_pairs(arrays: Mapping[str, LazyArray], reading: ReadingSettings) -> tuple[StreamOpeners, set[str]]:
    """Return an opener for each pair of tables, such as `pos` and `neg`, `on/x` and `off/x`, or `x_on` and `x_off`.

    The second result holds the paths in `arrays` that the openers read.
    """
    pairs_by_name: dict[str, list[tuple[str, str]]] = {}
    tables: dict[str, tuple[_Columns, _Columns]] = {}
    for common_path, *paths in _pair_array_paths(list(arrays)):
        pair = [arrays[path] for path in paths]
        if all(map(_is_vector, pair)):
            name, _, column_name = common_path.rpartition("/")
            for columns, array in zip(tables.setdefault(name, ({}, {})), pair, strict=True):
                is_matrix = len(array.shape) == 2
                columns[column_name] = MatrixColumn(array, 0, is_transposed=array.shape[1] != 1) if is_matrix else array
        else:
            name = common_path
            tables[name] = _split_table_into_columns(pair[0]), _split_table_into_columns(pair[1])
        pairs_by_name.setdefault(name, []).append((paths[0], paths[1]))
    openers: StreamOpeners = {}
    paired_paths: set[str] = set()
    for name, (on_columns, off_columns) in tables.items():
        if _is_split_by_polarity(on_columns, off_columns):
            pairs = pairs_by_name[name]
            time_unit = next(filter(None, (find_time_unit_attribute(arrays[path]) for path, _ in pairs)), None)
            openers[name] = partial(_read_polarity_pair, on_columns, off_columns, pairs[0], time_unit, reading)
            paired_paths.update(*pairs)
    return openers, paired_paths
