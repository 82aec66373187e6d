"""Heuristics that tell a table of events, even a damaged one, from other tables such as poses, boxes or calibration."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from .column_names import has_box_or_pose_columns
from .columns import POLARITY_CODES, find_plausible_column_orders, resolve_column_roles_by_name
from .stream import MAX_SIDE, ReadingSettings

_SIDECAR_KEYWORD = re.compile(
    r"calib|trinsic|rectif|b?box|ground_?truth|annotat|label|target|trigger|odom|traj|timestamps|homograph|bias|"
    r"lidar|velodyne|model|weights|"
    r"(?<![a-z])(gt|imu|poses?|maps?|masks?|info|meta|metadata|config|index|stats|mean|std|aps|depth|flow|frames)(?![a-z])"
)
_DIGITS = re.compile(r"\d+")
_SAMPLE_ROW_COUNT = 64
_STRICT_ROW_COUNT = 500  # a table with a sidecar's name or an unusual width must have this many rows to be a recording
_MIN_VALID_FRACTION = 0.85  # of a column's values. It is below 1 so that a bad value does not hide a recording


@lru_cache(256)
def _contains_sidecar_keyword(file_name: str) -> bool:
    return bool(_SIDECAR_KEYWORD.search(file_name.lower()))


def has_sidecar_name(path: str) -> bool:
    """Return whether the file's name suggests auxiliary data. This only decides where the contents are ambiguous."""
    # A dataset's names differ mostly in their numbers, so replacing those makes the cache effective.
    return _contains_sidecar_keyword(_DIGITS.sub("0", path.rpartition("/")[2]))


def _is_mostly_increasing(values: ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).mean() >= _MIN_VALID_FRACTION and (values != values[0]).any())


def _is_polarity_column(values: ndarray) -> bool:
    return any(((values == off) | (values == on)).mean() >= _MIN_VALID_FRACTION for off, on in POLARITY_CODES)


def _is_coordinate_column(values: ndarray, *, require_integers: bool) -> bool:
    is_valid = (values >= 0) & (values < MAX_SIDE)
    if require_integers:
        is_valid &= values == np.floor(values)
    return bool(is_valid.mean() >= _MIN_VALID_FRACTION and len(np.unique(values)) > 2)


def _find_unsorted_coordinate_columns(columns: list[ndarray], *, require_integers: bool) -> list[ndarray]:
    return [
        column
        for column in columns
        if _is_coordinate_column(column, require_integers=require_integers) and not _is_mostly_increasing(column)
    ]


def _has_event_like_values(columns: list[ndarray]) -> bool:
    """Return whether the columns, in any order, could be a time, two coordinates and a polarity."""
    non_polarity = [column for column in columns if not _is_polarity_column(column)]
    has_time = any(map(_is_mostly_increasing, non_polarity))
    if len(columns) == 3:  # Without a polarity: the coordinates of events jump about, while a track's change smoothly.
        coordinates = _find_unsorted_coordinate_columns(non_polarity, require_integers=True)
        are_jumps_large = (np.median(np.abs(np.diff(column))) > np.std(column) / 2 for column in coordinates)
        return has_time and len(coordinates) == 2 and all(are_jumps_large)
    if len(non_polarity) == len(columns) or len(non_polarity) < 3:
        return False
    if len(columns) == 4 and not has_time:  # events that are not sorted by time
        return sum(_is_coordinate_column(column, require_integers=True) for column in non_polarity) >= 2
    # Undistorted events have fractional coordinates.
    may_be_undistorted = len(columns) == 4 and all(len(np.unique(column)) > 1 for column in columns)
    return (
        has_time and len(_find_unsorted_coordinate_columns(non_polarity, require_integers=not may_be_undistorted)) >= 2
    )


def is_event_table(
    names: Sequence[Any], read_first_rows: Callable[[int], list[ndarray]], reading: ReadingSettings, path: str
) -> bool:
    """Return whether a table seems to hold events.

    Args:
        names: the column names, or the column indices if the table has no names.
        read_first_rows: takes a row count and returns that many values of each column. It is called only if `names`
            do not decide.
        reading: the settings, whose `columns` may name or order the columns.
        path: the file's path, whose name decides ambiguous cases.
    """
    roles = resolve_column_roles_by_name(names, reading)
    if len(roles) == 4:
        return "z" not in names and not (has_box_or_pose_columns(names) and has_sidecar_name(path))
    if len(names) < 3 or has_box_or_pose_columns(names):
        return False
    has_typical_width = len(names) in (4, 5, len(reading.columns or "")) or len(roles) == len(names)
    is_strict = has_sidecar_name(path) or not has_typical_width
    columns = read_first_rows(_STRICT_ROW_COUNT if is_strict else _SAMPLE_ROW_COUNT)
    min_row_count = _STRICT_ROW_COUNT if is_strict else 2
    if any(column.ndim != 1 for column in columns) or len(columns[0]) < min_row_count:
        return False
    # A column of text may be a polarity in words, so it counts as all ON.
    values = [column.astype(float) if column.dtype.kind in "biuf" else np.ones(len(column)) for column in columns]
    with np.errstate(all="ignore"):
        has_known_order = any(values[order.index("x")].max() > 2 for order in find_plausible_column_orders(values))
        if len(values[0]) < 10:
            return has_known_order
        return _has_event_like_values(values) or (has_known_order and sum(map(_is_mostly_increasing, values)) == 1)
