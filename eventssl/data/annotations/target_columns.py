"""The columns of a label table that give values, points, boxes or one flag for each class, and the task they imply."""

import re
from functools import lru_cache
from typing import NamedTuple

from ...errors import EventSSLError, Parameter
from ..settings import DataSettings
from ..targets import TaskName
from .column_roles import (
    BOOLEAN_VALUES,
    TIMESTAMP_NAME,
    ColumnOverrides,
    find_columns_for_role,
    is_split_column_name,
    match_roles_to_columns,
    normalize_column_names,
    parse_time_unit_us,
)
from .label_values import MISSING_VALUE_PATTERN
from .numbers import is_number

_BOX_FORMS = (("x", "y", "w", "h"), ("x", "y", "x2", "y2"), ("cx", "cy", "w", "h"))
_POINT_FORMS = (("x", "y"), ("cx", "cy"))
_CLASS_LIKE_GROUP_NAMES = ("person", "driver", "drive")  # as a column of flags, such a name is a class


class TargetColumns(NamedTuple):
    task: TaskName
    value_indices: list[int]  # of the coordinates or the value; for multilabel, of each class's flags
    value_roles: tuple[str, ...] = ()  # the role of each of those, as in `_BOX_FORMS`
    time_index: int | None = None
    name_index: int | None = None  # of the names of points
    visible_index: int | None = None

    @property
    def indices(self) -> set[int]:
        optional = self.time_index, self.name_index, self.visible_index
        return {*self.value_indices, *(index for index in optional if index is not None)}


def _find_coordinate_roles(names: list[str], task: TaskName | None) -> tuple[str, ...]:
    """Return the roles of the columns that give a box or else a point, if there are any. A pose has a z column."""
    forms = {"detection": _BOX_FORMS, "keypoints": _POINT_FORMS, None: (*_BOX_FORMS, *_POINT_FORMS)}.get(task, ())
    if task is None and "z" in names:
        return ()
    for form in forms:
        if len({index for role in form for index in find_columns_for_role(names, role)[:1]}) == len(form):
            return form
    return ()


def is_instant_table_header(cells: list[str], overrides: ColumnOverrides) -> bool:
    """Return whether `cells` name a time with its unit, and the coordinates or the value at that time."""
    names = normalize_column_names(cells, overrides)
    time_indices = find_columns_for_role(names, "time")
    if not time_indices or not parse_time_unit_us(names[time_indices[0]]):
        return False
    return bool(_find_coordinate_roles(names, None) or find_columns_for_role(names, "value"))


def is_target_table_header(cells: list[str], overrides: ColumnOverrides) -> bool:
    """Return whether `cells` name a file column, and a value or coordinates."""
    names = normalize_column_names(cells, overrides)
    has_targets = _find_coordinate_roles(names, None) or find_columns_for_role(names, "value")
    return bool(has_targets and find_columns_for_role(names, "file"))


def _list_present_cells(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if row[index] and not MISSING_VALUE_PATTERN.fullmatch(row[index])]


def _is_numeric_column(rows: list[list[str]], index: int) -> bool:
    """Most cells decide, so that an invalid one is reported with its row."""
    cells = _list_present_cells(rows, index)
    return 2 * sum(map(is_number, cells)) > len(cells)


@lru_cache(64)
def normalize_flag(cell: str) -> str:
    """Return `cell` in lower case, or "0" or "1" if it is another spelling of that number, such as `1.0`."""
    number = re.fullmatch(r"([01])(?:[.,]0*)?(?:e[-+]?0+)?", cell.lower())
    return number[1] if number else cell.lower()


def _list_free_columns(names: list[str]) -> list[int]:
    """Return the indices of the named columns that give no file, group, split or time."""
    roles = ("file", "group", "time", "start", "end", "duration")
    taken = {index for role in roles for index in find_columns_for_role(names, role)}
    return [
        index
        for index, name in enumerate(names)
        if index not in taken and name not in ("", "ignore", "shortcut", "id", "index", "unnamed_0")
        if not is_split_column_name(name)
    ]


def _find_flag_columns(names: list[str], rows: list[list[str]]) -> list[int]:
    """Return the columns of flags, one for each class. `stop`, `person` and `train` may be classes too."""
    has_split_flags = any(is_split_column_name(name) for name in names if name not in ("train", "split"))
    class_words = {*_CLASS_LIKE_GROUP_NAMES, "start", "stop", *(() if has_split_flags else ("train",))}
    indices = []
    for index in sorted({*_list_free_columns(names), *(i for i, name in enumerate(names) if name in class_words)}):
        flags = [normalize_flag(cell) for cell in _list_present_cells(rows, index)]
        invalid_count = sum(flag not in BOOLEAN_VALUES for flag in flags)
        # A rare invalid cell is reported with its row, and does not make its class vanish.
        max_invalid_count = 0 if names[index] in class_words else min(len(flags) // 4, max(1, len(flags) // 50))
        if flags and invalid_count <= max_invalid_count:
            indices.append(index)
    return indices


def _is_valid_class_table(names: list[str], rows: list[list[str]], has_other_labels: bool) -> bool:
    """Return whether a table with a time column also is a valid table of classes, in which that is only a remark."""
    if find_columns_for_role(names, "start"):
        return True
    if TIMESTAMP_NAME.fullmatch(names[find_columns_for_role(names, "time")[0]]):
        return False
    file_index = find_columns_for_role(names, "file")[0]
    has_one_row_per_file = len({row[file_index] for row in rows}) == len(rows)
    return has_other_labels or (has_one_row_per_file and bool(find_columns_for_role(names, "label")))


def _find_spatial_columns(header: list[str], names: list[str], roles: tuple[str, ...]) -> TargetColumns:
    indices = match_roles_to_columns(header, names, ("time", *roles))
    value_indices = [indices[role] for role in roles]
    if len(roles) == 4:
        return TargetColumns("detection", value_indices, roles, indices["time"])
    optional = match_roles_to_columns(header, names, ("point", "visible"))
    name_index = None if [optional.get("point")] == find_columns_for_role(names, "file") else optional.get("point")
    return TargetColumns("keypoints", value_indices, roles, indices["time"], name_index, optional.get("visible"))


def _find_columns_for_task(
    header: list[str], names: list[str], rows: list[list[str]], task: TaskName | None, has_other_labels: bool
) -> TargetColumns | None:
    """Return the columns that give the targets of `task` or, if it is None, of the first task that they fit."""
    has_time = bool(find_columns_for_role(names, "time"))
    has_instants = has_time and (task is not None or not _is_valid_class_table(names, rows, has_other_labels))
    if has_instants and (roles := _find_coordinate_roles(names, task)):
        if task is None and len(roles) == 2 and any(find_columns_for_role(names, role) for role in ("w", "h")):
            raise EventSSLError(
                "a box needs the columns x, y, w and h; add the missing one, or give ", Parameter("task", "keypoints")
            )
        return _find_spatial_columns(header, names, roles)
    has_label_column = bool(find_columns_for_role(names, "label"))
    if task is None and (has_label_column or (has_other_labels and not has_instants)):
        return None
    if task in (None, "regression"):
        value_index = match_roles_to_columns(header, names, ("value",)).get("value")
        if task and value_index is None and not has_label_column:
            numeric_indices = [index for index in _list_free_columns(names) if _is_numeric_column(rows, index)]
            value_index = numeric_indices[0] if len(numeric_indices) == 1 else None
        if value_index is not None and (task or _is_numeric_column(rows, value_index)):
            has_instants = has_instants and not find_columns_for_role(names, "start")
            time_index = match_roles_to_columns(header, names, ("time",))["time"] if has_instants else None
            return TargetColumns("regression", [value_index], ("value",), time_index)
    if task in (None, "multilabel") and not has_label_column:
        flag_indices = _find_flag_columns(names, rows)
        if len(flag_indices) >= (1 if task else 2):
            return TargetColumns("multilabel", flag_indices)
    return None


def find_target_columns(
    header: list[str], rows: list[list[str]], settings: DataSettings, has_other_labels: bool
) -> TargetColumns | None:
    """Return the columns that give targets, preferably those of `settings.task`, or None if there are none.

    Args:
        has_other_labels: class directories or another table label the recordings. A table that is valid beside them
            gives targets only for `settings.task`.
    """
    names = normalize_column_names(header, settings.label_columns)
    columns = _find_columns_for_task(header, names, rows, settings.task, False) if settings.task else None
    return columns or _find_columns_for_task(header, names, rows, None, has_other_labels)
