"""Find the sets of events among the named arrays of an HDF5, MATLAB or `.npz` file."""

import math
import re
from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy import ndarray

from .arrays import (
    COLUMN_NAMES_KEY,
    MAX_COLUMN_COUNT,
    LazyArray,
    MatrixColumn,
    StreamOpeners,
    find_time_unit_attribute,
    is_event_array,
    iterate_column_chunks,
    list_column_names_or_indices,
    read_events_from_array,
    read_first_rows,
)
from .camera_column import is_camera_column_name
from .column_names import group_names_by_affix, match_column_roles, split_name_into_words
from .columns import resolve_column_roles_by_name
from .errors import NotEventDataError
from .heuristics import is_event_table
from .polarity_pairs import find_polarity_pairs
from .sensor_metadata import assign_fitting_sensor_size, get_sensor_metadata_role, list_sensor_size_candidates
from .stream import EventStream, ReadingSettings
from .tables import convert_tables_to_stream

_MAX_METADATA_BYTES = 256


def _split_column_names(text: str, width: int) -> list[str]:
    """Split one string that names `width` columns, such as `txyp` or `t, x, y, p`."""
    if len(text) == width:
        return list(text)
    return re.split(r", *" if "," in text else " +", text)


def _find_matrix_column_names(matrix_name: str, arrays: Mapping[str, LazyArray]) -> list[str]:
    """Return a matrix's column names from an attribute or a sibling such as `columns` or pandas' `block0_items`."""
    matrix = arrays[matrix_name]
    width = matrix.shape[1]
    candidates = [value for key, value in getattr(matrix, "attrs", {}).items() if COLUMN_NAMES_KEY.search(key)]
    for name, array in arrays.items():
        may_list_names = name == matrix_name.replace("_values", "_items") or COLUMN_NAMES_KEY.search(name)
        if may_list_names and array.dtype.kind in "SU" and array.shape == (width,):
            candidates.append(array[:])
    for candidate in candidates:
        names = np.ravel(candidate).astype(str).tolist()
        if len(names) == 1:
            names = _split_column_names(names[0], width)
        if len(names) == width and match_column_roles(names):
            return names
    return []


def _collect_named_columns(arrays: Mapping[str, LazyArray]) -> dict[str, LazyArray]:
    """Return every named column of one group: vectors, the columns of matrices with names, and those of `xy` pairs."""
    columns = {}
    for name, array in arrays.items():
        if len(array.shape) == 1 and not array.dtype.names:
            columns[name] = array
        if len(array.shape) != 2:
            continue
        width = array.shape[1]
        column_names = _find_matrix_column_names(name, arrays) if width <= MAX_COLUMN_COUNT else []
        if column_names:
            columns |= {column_name: MatrixColumn(array, index) for index, column_name in enumerate(column_names)}
        elif 1 in array.shape:
            columns[name] = MatrixColumn(array, 0, is_transposed=width != 1)
        elif width == 2 and split_name_into_words(name)[-1:] in (["xy"], ["xys"]):
            columns |= {"x": MatrixColumn(array, 0), "y": MatrixColumn(array, 1)}
    return columns


def _find_event_columns(columns: dict[str, LazyArray], reading: ReadingSettings, path: str) -> dict[str, LazyArray]:
    """Return the `columns` of one group that together hold events, or {} if there are none."""
    roles = resolve_column_roles_by_name(list(columns), reading)
    if len(roles) == 4:
        shape = columns[roles["t"]].shape
        camera_names = [name for name in columns if is_camera_column_name(name) and columns[name].shape == shape]
        return {name: columns[name] for name in (*roles.values(), *camera_names)}
    max_length = max((column.shape[0] for column in columns.values()), default=0)
    columns = {name: column for name, column in columns.items() if column.shape[0] == max_length}
    read_sample = partial(read_first_rows, partial(iterate_column_chunks, columns))
    if len(columns) <= MAX_COLUMN_COUNT and is_event_table(list(columns), read_sample, reading, path):
        return columns
    return {}


def _read_events_from_columns(columns: Mapping[str, LazyArray], reading: ReadingSettings) -> EventStream:
    time_unit = next(filter(None, map(find_time_unit_attribute, columns.values())), None)
    return convert_tables_to_stream(iterate_column_chunks(columns, time_unit=time_unit), reading)


def _find_event_streams_in_group(
    group: str, members: Mapping[str, LazyArray], reading: ReadingSettings, path: str
) -> StreamOpeners:
    """Return an opener for each set of events in `members`, which are the arrays of `group`."""
    columns = _collect_named_columns(members)
    if len(resolve_column_roles_by_name(list(columns), reading)) < 4:
        affix_groups = group_names_by_affix(columns)  # several sets, as in `left_x` and `right_x`
        if affix_groups:
            return {
                f"{group}/{affix}".lstrip("/") if len(affix_groups) > 1 else group: partial(
                    _read_events_from_columns, {names[name]: columns[name] for name in names}, reading
                )
                for affix, names in affix_groups.items()
            }
    event_columns = _find_event_columns(columns, reading, path)
    if event_columns:
        return {group: partial(_read_events_from_columns, event_columns, reading)}
    openers: StreamOpeners = {}
    for name, array in members.items():
        is_table_named_events = split_name_into_words(name) == ["events"] and list_column_names_or_indices(array)
        if is_table_named_events or is_event_array(array, reading, f"{path} {name}"):
            openers[f"{group}/{name}".lstrip("/")] = partial(read_events_from_array, array, reading)
    return openers


def _exclude_exposure_measurements(openers: StreamOpeners) -> StreamOpeners:
    """Remove an ATIS's exposure measurements, which have the same columns as its contrast events (TD or CD)."""
    words_by_name = {name: set(split_name_into_words(name)) for name in openers}
    has_contrast_events = any(words & {"td", "cd"} for words in words_by_name.values())
    exposure_words = {"em", "aps", "exposure", "exposures"} if has_contrast_events else set()
    return {
        name: opener for name, opener in openers.items() if name != "EM" and not words_by_name[name] & exposure_words
    }


def find_event_streams_in_arrays(arrays: Mapping[str, LazyArray], reading: ReadingSettings, path: str) -> StreamOpeners:
    """Return an opener for each set of events in the file `path`.

    Args:
        arrays: all arrays of the file, by their paths within it, such as `davis/left/events`.
        reading: the settings that the openers use.
        path: the file's path, whose name decides ambiguous cases.

    Raises:
        NotEventDataError: if there is no set of events.
    """
    openers, paired_paths = find_polarity_pairs(arrays, reading)
    groups: dict[str, dict[str, LazyArray]] = {}
    for array_path, array in arrays.items():
        if array_path not in paired_paths:
            group, _, name = array_path.rpartition("/")
            groups.setdefault(group, {})[name] = array
    for group, members in groups.items():
        openers |= _find_event_streams_in_group(group, members, reading, path)
    openers = _exclude_exposure_measurements(openers)
    if not openers:
        raise NotEventDataError(f"it holds {list(arrays)[:8]}, not arrays x, y, t and p or a table of events")
    return openers


def attach_sensor_sizes(openers: StreamOpeners, arrays: Mapping[str, LazyArray]) -> StreamOpeners:
    """Return `openers` whose streams have the size that small `arrays` of the nearest enclosing group state."""
    metadata_by_group: dict[str, dict[str, ndarray]] = {}
    for array_path, array in arrays.items():
        group, _, name = array_path.rpartition("/")
        if get_sensor_metadata_role(name) and math.prod(array.shape) * array.dtype.itemsize <= _MAX_METADATA_BYTES:
            metadata_by_group.setdefault(group, {})[name] = array[:]

    def open_with_sensor_size(name: str) -> EventStream:
        parts = name.split("/")
        groups = ("/".join(parts[:depth]) for depth in range(len(parts), -1, -1))
        candidates = (list_sensor_size_candidates(metadata_by_group.get(group, {})) for group in groups)
        return assign_fitting_sensor_size(openers[name](), next(filter(None, candidates), []))

    return {name: partial(open_with_sensor_size, name) for name in openers}
