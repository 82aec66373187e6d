"""Tables that interleave several cameras, with a column that gives each event's camera."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..errors import Parameter
from .column_names import split_name_into_words
from .columns import TableChunk
from .errors import InvalidFileError

_CAMERA_COLUMN_NAME = re.compile(r"(cam|camera)(id|idx|index|number|name)?|sensor(id|idx|index)")


def is_camera_column_name(name: Any) -> bool:
    return bool(_CAMERA_COLUMN_NAME.fullmatch("".join(split_name_into_words(name))))


def _format_camera_name(value: Any) -> str:
    """Return `camera2` for the number 2, and a word such as `left` unchanged."""
    text = (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip().removesuffix(".0")
    return f"camera{text}" if text.isdigit() else text


def select_camera_rows(tables: Iterable[TableChunk], selected_name: str | None) -> Iterator[TableChunk]:
    """Yield the rows of the camera `selected_name`. A table of one camera is yielded unchanged.

    Raises:
        InvalidFileError: if there are several cameras, and `selected_name` is none of them.
    """
    camera_names: set[str] = set()
    has_yielded_other_camera = False
    for table in tables:
        column_name = next(filter(is_camera_column_name, table.columns), None)
        if column_name is None or table.columns[column_name].ndim != 1:
            yield table
            continue
        values, value_indices = np.unique(table.columns[column_name], return_inverse=True)
        names = [_format_camera_name(value) for value in values.tolist()]
        camera_names.update(names)
        if len(camera_names) <= 1:
            has_yielded_other_camera |= any(name != selected_name for name in names)
            yield table
        elif selected_name in camera_names and not has_yielded_other_camera:
            rows = np.flatnonzero(np.array([name == selected_name for name in names], bool)[value_indices])
            columns = {name: column[rows] for name, column in table.columns.items()}
            yield table._replace(columns=columns, row_numbers=np.asarray(table.row_numbers)[rows].tolist())
        else:
            example_names = sorted(camera_names)[:4]
            raise InvalidFileError(
                f"its column {column_name!r} names several cameras, such as {example_names}; save each as a file of "
                "its own, or choose one with ",
                Parameter("select", example_names[0]),
            )
