"""Reader for text and CSV files with one event on each line, with or without a header."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader, TextIOBase
from itertools import islice
from typing import Any, TextIO

import numpy as np
from numpy import ndarray

from .camera_column import is_camera_column_name
from .column_names import find_ros_time_columns
from .columns import POLARITY_WORDS, TableChunk, resolve_column_roles_by_name
from .dialect import open_as_utf8_text
from .errors import InvalidFileError, NotEventDataError
from .heuristics import is_event_table
from .stream import CHUNK_EVENTS, EventStream, ReadingSettings
from .tables import convert_tables_to_stream
from .text_layout import (
    COMMENT_OR_BLANK,
    MAX_LINE_LENGTH,
    TextTableLayout,
    detect_text_table_layout,
    iterate_truncated_lines,
    read_first_lines,
    split_cells,
)

# How a spreadsheet shortens a long number, as in 1.58916E+15.
_SCIENTIFIC_NOTATION = re.compile(r"\d[.,](?P<decimals>\d{1,5})E\+(?P<exponent>\d\d)")
_MAX_CHUNK_CELLS = 9 * CHUNK_EVENTS


class _LineLengthCheckedText(TextIOBase):
    """Text for pandas that stops at a line of `MAX_LINE_LENGTH` characters, which pandas would hold in memory whole."""

    def __init__(self, text: TextIO, first_line_number: int) -> None:
        self._text = text
        self._line_number = first_line_number
        self._line_length = 0  # the characters of the current line that have been read

    def read(self, size: int | None = -1) -> str:
        block = self._text.read(MAX_LINE_LENGTH - self._line_length)
        line_start = block.rfind("\n") + 1
        self._line_length = len(block) - line_start if line_start else self._line_length + len(block)
        if self._line_length == MAX_LINE_LENGTH:
            raise InvalidFileError(
                f"line {self._line_number} has {MAX_LINE_LENGTH:,} characters or more; save the events one to a line"
            )
        self._line_number += block.count("\n")
        return block


def _parse_sample_rows(layout: TextTableLayout, row_count: int) -> list[ndarray]:
    """Return the columns of the first `row_count` lines as float64, with NaN for a missing or invalid value."""
    lines = [line for line in layout.sample_lines[:row_count] if not COMMENT_OR_BLANK.match(line)]
    values = np.full((len(layout.column_names), len(lines)), np.nan)
    for row, line in enumerate(lines):
        for column, cell in enumerate(split_cells(line, layout.delimiter)[: len(values)]):
            with suppress(ValueError):
                values[column, row] = float(POLARITY_WORDS.get(cell.lower(), cell.replace(",", ".")))
    return list(values)


def require_event_table(file: BufferedReader, reading: ReadingSettings) -> None:
    """Raise `NotEventDataError` for notes and sidecar files. UTF-16 events pass, so that reading them reports that."""
    layout = detect_text_table_layout([line.replace("\0", "") for line in read_first_lines(file)])
    if not is_event_table(layout.column_names, partial(_parse_sample_rows, layout), reading, file.name):
        raise NotEventDataError("it holds a table, but not of events")


def _parse_numeric_column(column: Any, layout: TextTableLayout) -> ndarray:
    """Convert a pandas Series of numbers or polarity words to an array, or raise with the first invalid line."""
    import pandas as pd

    values = column
    if column.dtype.kind not in "biuf":
        cells = column.astype(str).str.strip().str.lower().str.replace(layout.decimal_separator, ".")
        values = cells.map(POLARITY_WORDS)
        if values.isna().mean() > 0.5:
            values = pd.to_numeric(cells, errors="coerce")
    if values.isna().any():
        row = values.isna().idxmax()
        cell = "no value" if pd.isna(column[row]) else repr(column[row])
        raise InvalidFileError(f"line {row + layout.preamble_line_count + 1} has {cell} where a number should be")
    return np.asarray(values)


def _find_required_columns(names: list[Any], reading: ReadingSettings) -> list[int]:
    """Return the indices of the columns that must hold numbers: all of them, unless the roles are already known."""
    if reading.columns and "=" not in reading.columns and len(reading.columns) == len(names):
        return [index for index, role in enumerate(reading.columns) if role != "_"]
    roles = {} if find_ros_time_columns(names) else resolve_column_roles_by_name(names, reading)
    return [index for index, name in enumerate(names) if len(roles) < 4 or name in roles.values()]


def _reject_spreadsheet_rounded_numbers(lines: list[str]) -> None:
    for match in _SCIENTIFIC_NOTATION.finditer("\n".join(lines)):
        if len(match["decimals"]) < int(match["exponent"]):
            raise InvalidFileError(
                f"a spreadsheet has rounded its numbers, as in {match[0]}; export them with all their digits"
            )


def _iterate_text_table_chunks(
    file: BufferedReader, layout: TextTableLayout, required_indices: list[int]
) -> Iterator[TableChunk]:
    """Parse the rows with pandas. Other columns than `required_indices` and the camera's are replaced by zeros."""
    import pandas as pd

    width = len(layout.column_names)
    first_line_number = layout.preamble_line_count + 1
    text = open_as_utf8_text(file)
    # If pandas skipped the preamble, a quote in a comment would join lines.
    for _ in islice(iterate_truncated_lines(text), layout.preamble_line_count):
        pass
    frames = pd.read_csv(
        _LineLengthCheckedText(text, first_line_number),
        sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
        names=range(width + 4),  # The extra columns take trailing delimiters.
        decimal=layout.decimal_separator,
        skipinitialspace=True,
        skip_blank_lines=False,
        index_col=False,
        low_memory=False,
        chunksize=min(CHUNK_EVENTS, _MAX_CHUNK_CELLS // (width + 4)),
        dtype_backend="numpy_nullable",
    )
    for frame in frames:
        rows = frame.dropna(how="all")
        extra_values = rows.iloc[:, width:].dropna(how="all")
        if len(extra_values):
            raise InvalidFileError(f"line {extra_values.index[0] + first_line_number} has more than {width} values")
        columns = {
            name: _parse_numeric_column(rows[index], layout) if index in required_indices else np.zeros(len(rows))
            for index, name in enumerate(layout.column_names)
        }
        for index, name in enumerate(layout.column_names):
            if index not in required_indices and is_camera_column_name(name):
                columns[name] = rows[index].astype("string").fillna("").to_numpy("U32")
        yield TableChunk(columns, rows.index + first_line_number, "line", time_unit=layout.time_unit)


def read_text_table(file: BufferedReader, reading: ReadingSettings) -> EventStream:
    lines = read_first_lines(file)
    if any("\0" in line for line in lines):
        raise InvalidFileError("it is not UTF-8 text; save it as UTF-8")
    layout = detect_text_table_layout(lines)
    _reject_spreadsheet_rounded_numbers(layout.sample_lines)
    required_indices = _find_required_columns(layout.column_names, reading)
    return convert_tables_to_stream(_iterate_text_table_chunks(file, layout, required_indices), reading)
