"""Validate the values of a table and convert them to events. Arrays, HDF5, MATLAB and text all end here."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from .binary import TimestampUnwrapper
from .camera_column import select_camera_rows
from .column_names import find_ros_time_columns, match_column_roles
from .columns import (
    POLARITY_CODES,
    POLARITY_WORDS,
    TableChunk,
    mask_valid_coordinates,
    resolve_column_roles,
    resolve_time_unit,
)
from .errors import InvalidFileError
from .stream import (
    MAX_SIDE,
    DataInterpretationDecision,
    Events,
    EventStream,
    FileReadDiagnostics,
    ReadingSettings,
    compute_max_outlier_count,
)
from .units import convert_to_microseconds

_UNKNOWN_POLARITY = -9  # stands for an unrecognised word, and is in none of the polarity codes


def _validate_coordinates(table: TableChunk, name: Any) -> ndarray:
    """Return the column `name`. A few out-of-range values become -1, so that framing counts them as outliers."""
    values = table.columns[name]
    if values.dtype.kind != "f" and values.min() >= 0 and values.max() < MAX_SIDE:
        return values
    rule = f"x and y must be whole numbers from 0 to {MAX_SIDE - 1}"
    is_not_integer = ~np.isfinite(values) | (values != np.floor(values))
    if is_not_integer.any():
        raise table.build_invalid_cell_error(name, is_not_integer, rule)
    is_invalid = ~mask_valid_coordinates(values)
    if is_invalid.sum() > compute_max_outlier_count(len(values)):
        raise table.build_invalid_cell_error(name, is_invalid, rule)
    return np.where(is_invalid, -1, values.astype(np.float64))


def _infer_polarity_encoding(p: ndarray) -> tuple[int, int]:
    """Return the first (OFF, ON) code that holds the minimum and maximum of `p`, or else the best-matching code."""
    low = p.min().item()
    high = p.max().item()
    for code in POLARITY_CODES:
        if low in code and high in code:
            return code
    return max(POLARITY_CODES, key=lambda code: np.isin(p, code).sum())


class _PolarityDecoder:
    """Decodes all chunks of a file with one (OFF, ON) code. While every value so far is 1, that is taken as ON."""

    def __init__(self) -> None:
        self.code: tuple[int, int] | None = None
        self._has_decoded_one_as_on = False

    def __call__(self, table: TableChunk, name: Any) -> ndarray:
        """Return a boolean array that is True where the column `name` is ON."""
        p = table.columns[name]
        if p.dtype.kind in "SU":
            words, word_indices = np.unique(p.astype(str), return_inverse=True)
            p = np.array([POLARITY_WORDS.get(word.strip().lower(), _UNKNOWN_POLARITY) for word in words])[word_indices]
        if self.code is None and (p == 1).all():
            self._has_decoded_one_as_on = True
            return p == 1
        if self.code is None:
            self.code = _infer_polarity_encoding(p)
            if self._has_decoded_one_as_on and self.code[1] != 1:
                self.code = POLARITY_CODES[0]
        off, on = self.code
        is_on = p == on
        is_invalid = ~is_on & (p != off)
        if is_invalid.any():
            raise table.build_invalid_cell_error(
                name, is_invalid, "polarity must be 0/1, -1/1, 1/2, true/false or on/off"
            )
        return is_on


def _normalise_time_columns(table: TableChunk) -> TableChunk:
    """Merge ROS's seconds and nanoseconds into one column, and convert datetime64 or timedelta64 to integers."""
    columns = dict(table.columns)
    ros_time_names = find_ros_time_columns(columns)
    if ros_time_names:
        seconds, nanoseconds = (columns.pop(name).astype(np.int64) for name in ros_time_names)
        columns["t_ns"] = seconds * 1_000_000_000 + nanoseconds
    for name, column in table.columns.items():
        if column.dtype.kind in "mM" and match_column_roles([name]).keys() == {"t"}:
            columns["t_us"] = columns.pop(name).astype(f"{column.dtype.kind}8[us]").astype(np.int64)
    return table._replace(columns=columns)


def _check_column_types(table: TableChunk, roles: dict[str, Any]) -> None:
    for role, name in roles.items():
        allowed_kinds = "biufSU" if role == "p" else "biuf"
        if table.columns[name].dtype.kind not in allowed_kinds or table.columns[name].ndim != 1:
            raise InvalidFileError("its x, y, t and p must each be a column of numbers")


def _decode_table_chunks_to_events(
    tables: Iterable[TableChunk], reading: ReadingSettings, decisions: list[DataInterpretationDecision]
) -> Iterator[Events]:
    """Yield the events of each table, and append the choices made to `decisions`."""
    roles: dict[str, Any] = {}
    time_unit = ""
    unwrap_counter = TimestampUnwrapper(32)
    decode_polarity = _PolarityDecoder()
    for table in map(_normalise_time_columns, select_camera_rows(tables, reading.select)):
        if not len(table.row_numbers):
            continue
        if not roles:
            roles, source = resolve_column_roles(table, reading)
            order = [role for name in table.columns for role in roles if roles[role] == name]
            decisions.append(DataInterpretationDecision("columns", ", ".join(order), source))
        _check_column_types(table, roles)
        x = _validate_coordinates(table, roles["x"])
        y = _validate_coordinates(table, roles["y"])
        p = decode_polarity(table, roles["p"])
        t = table.columns[roles["t"]]
        if t.dtype.kind == "f" and not np.isfinite(t).all():
            raise table.build_invalid_cell_error(roles["t"], ~np.isfinite(t), "a time must be a number")
        if t.dtype.itemsize == 4 and t.dtype.kind in "iu":  # It may be a camera's 32-bit counter, which wraps.
            t = unwrap_counter(t)
        if not time_unit:
            time_unit, source = resolve_time_unit(table, roles["t"], x, y, t, reading)
            decisions.append(DataInterpretationDecision("time unit", time_unit, source))
        yield Events.from_xytp_columns(x, y, convert_to_microseconds(t, time_unit), p)
    if decode_polarity.code not in (None, *POLARITY_CODES[:2]):
        decisions.append(
            DataInterpretationDecision("polarity", "OFF is {}, ON is {}".format(*decode_polarity.code), "the values")
        )


def convert_tables_to_stream(tables: Iterable[TableChunk], reading: ReadingSettings) -> EventStream:
    """Convert the chunks of one table lazily. The first chunk decides the column roles and the time unit for all."""
    diagnostics = FileReadDiagnostics()
    return EventStream(
        _decode_table_chunks_to_events(tables, reading, diagnostics.decisions), None, diagnostics, from_camera=False
    )
