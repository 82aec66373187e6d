"""Decide which columns of a table are x, y, t and p, and which unit the time is in.

Arrays, HDF5, MATLAB and text share these rules. An ambiguous table is rejected, with the parameter that resolves it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from ..errors import Parameter
from .column_names import are_placeholder_column_names, match_column_roles, parse_column_name, remove_common_affix
from .errors import InvalidFileError
from .stream import MAX_SIDE, ReadingSettings, compute_max_outlier_count
from .units import infer_time_units

_COMMON_ORDERS = "txyp", "xytp", "xypt", "tpxy"
POLARITY_WORDS = {
    **dict.fromkeys(["on", "true", "pos", "positive", "up", "+"], 1),
    **dict.fromkeys(["off", "false", "neg", "negative", "down", "-"], 0),
}
# (OFF, ON). The last three are -1/1 in an unsigned column.
POLARITY_CODES = (0, 1), (-1, 1), (1, 2), (0, 255), (255, 1), (2**16 - 1, 1), (2**32 - 1, 1)


class TableChunk(NamedTuple):
    """Consecutive rows of a table, as the file stores them."""

    columns: dict[Any, ndarray]  # by name, or by index if they have no names
    row_numbers: Sequence[int]  # the 1-based position of each row in the file, for error messages
    row_noun: str = "row"  # what error messages call a row
    has_column_order: bool = True  # False for separate arrays, to which an order such as `txyp` cannot apply
    time_unit: str | None = None  # as a comment or an attribute states it
    total_row_count: int = 0  # of all chunks, if it is known in advance

    def build_invalid_cell_error(self, name: Any, is_invalid: ndarray, rule: str) -> InvalidFileError:
        """Return an error that quotes the first value of column `name` where `is_invalid`, and the broken `rule`."""
        index = int(is_invalid.argmax())
        value = self.columns[name][index].item()
        return InvalidFileError(f"{self.row_noun} {self.row_numbers[index]} has {value!r}, and {rule}")


def _parse_column_role_assignments(reading: ReadingSettings) -> dict[str, str]:
    """Return `{role: name}` from a `columns` setting such as `p=flag,t=stamp`. An order such as `txyp` gives {}."""
    assignments = (text.partition("=") for text in (reading.columns or reading.usual_columns or "").split(","))
    return {role: name for role, _, name in assignments if name}


def _parse_column_order(columns: str | None) -> str | None:
    """Return a `columns` setting if it is an order such as `txyp`, and otherwise None."""
    return columns if columns and "=" not in columns else None


def resolve_column_roles_by_name(names: Sequence[Any], reading: ReadingSettings) -> dict[str, Any]:
    """Return `{role: name}` for the roles that the `columns` setting assigns, or else that `names` state."""
    assigned = {role: name for role, name in _parse_column_role_assignments(reading).items() if name in names}
    return match_column_roles(name for name in names if name not in assigned.values()) | assigned


def mask_valid_coordinates(values: ndarray) -> ndarray:
    """Return a boolean array that is True where a value is a whole number in [0, MAX_SIDE)."""
    is_valid = (values >= 0) & (values < MAX_SIDE)
    if values.dtype.kind == "f":
        is_valid &= values == np.floor(values)
    return is_valid


def find_plausible_column_orders(columns: Sequence[ndarray]) -> list[str]:
    """Return the common orders, such as `txyp`, in which four columns are valid events but for a few outliers."""
    if len(columns) != 4:
        return []
    row_count = len(columns[0])
    outlier_limit = compute_max_outlier_count(row_count)
    orders = []
    for order in _COMMON_ORDERS:
        x, y, t, p = (columns[order.index(role)] for role in "xytp")
        if any(column.dtype.kind not in "biuf" for column in (x, y, t)):
            continue
        invalid_polarity_counts = (((p != off) & (p != on)).sum() for off, on in POLARITY_CODES)
        if p.dtype.kind not in "SU" and all(count > outlier_limit for count in invalid_polarity_counts):
            continue
        if np.count_nonzero(t[1:] < t[:-1]) > row_count // 5 or (row_count > 1 and (t == t[0]).all()):
            continue
        if all(np.count_nonzero(~mask_valid_coordinates(column)) <= outlier_limit for column in (x, y)):
            orders.append(order)
    return orders


def _choose_column_order_or_time_unit(
    candidates: Sequence[str], training_value: str | None, ambiguity: str, remedy: Sequence[str | Parameter]
) -> tuple[str, str]:
    """Choose the only candidate that fits the values, or else the value that the encoder's training data had.

    Args:
        candidates: the column orders or time units that fit the values.
        training_value: the order or unit of the encoder's training data, if there is one.
        ambiguity: the cause to report if nothing decides.
        remedy: the message parts that name the parameter which resolves the ambiguity.

    Returns:
        The chosen value, and its `source`.
    """
    if len(candidates) == 1 and training_value in (None, candidates[0]):
        return candidates[0], "the values"
    if len(candidates) == 1:
        conflict = f"it looks like {candidates[0]}, and the encoder's training data was {training_value}"
        raise InvalidFileError(f"{conflict}; say which with ", *remedy)
    if not training_value:
        raise InvalidFileError(f"{ambiguity}; say which with ", *remedy)
    return training_value, "the encoder's training data"


def resolve_column_roles(table: TableChunk, reading: ReadingSettings) -> tuple[dict[str, Any], str]:
    """Return `{role: name}` for all of x, y, t and p, and the `source` of that choice."""
    names = list(table.columns)
    roles = resolve_column_roles_by_name(names, reading)
    order = _parse_column_order(reading.columns)
    order_overrides_names = order and table.has_column_order and len(order) == len(names)
    if len(roles) == 4 and not order_overrides_names:
        is_assigned = set(_parse_column_role_assignments(reading).values()) & set(names)
        return roles, "--columns" if is_assigned else "their names"
    if len(names) < 4:
        raise InvalidFileError(f"it has only the columns {names}, and events need x, y, t and a polarity; add one")
    ambiguity = f"cannot tell which of its columns {names[:8]} are x, y, t and p"
    if not table.has_column_order:
        missing_role = next(role for role in "xytp" if role not in roles)
        raise InvalidFileError(f"{ambiguity}; say which with ", Parameter("columns"), f", as in {missing_role}=NAME")
    source = "--columns"
    if not order:
        candidates = (
            find_plausible_column_orders(list(table.columns.values())) if are_placeholder_column_names(names) else []
        )
        training_order = _parse_column_order(reading.usual_columns)
        order, source = _choose_column_order_or_time_unit(
            candidates, training_order, ambiguity, [Parameter("columns"), ", as in txyp"]
        )
    if len(order) != len(names) or sorted(order.replace("_", "")) != sorted("xytp"):
        raise InvalidFileError(
            Parameter("columns", order),
            f" must name each of x, y, t and p once, and the file's {len(names)} columns",
        )
    return {role: name for role, name in zip(order, names, strict=True) if role != "_"}, source


def resolve_time_unit(
    table: TableChunk, time_name: Any, x: ndarray, y: ndarray, t: ndarray, reading: ReadingSettings
) -> tuple[str, str]:
    """Return the unit of the timestamps `t`, which are the column `time_name`, and the `source` of it.

    The unit comes from the `time_unit` setting, or else from the file, or else from the event rate.
    """
    parsed_name = parse_column_name(remove_common_affix(table.columns).get(time_name, time_name))
    stated_unit = (parsed_name and parsed_name.unit) or table.time_unit
    if reading.time_unit and stated_unit in (None, reading.time_unit):
        return reading.time_unit, "--time-unit"
    if reading.time_unit:
        return reading.time_unit, f"--time-unit, although the file says {stated_unit}"
    if stated_unit:
        return stated_unit, "the file"
    if parsed_name and parsed_name.unparsed_text:
        candidates = []
        ambiguity = f"the name of its column {time_name!r} may give a unit that is not s, ms, us or ns"
    else:
        candidates = infer_time_units(x, y, t, max(table.total_row_count, len(t)))
        ambiguity = f"its times ({t.min():g} to {t.max():g}) could be in {' or '.join(candidates)}"
    training_unit = reading.usual_time_unit
    if len(candidates) > 1 and training_unit not in candidates:  # The values rule it out, so it decides nothing.
        training_unit = None
    return _choose_column_order_or_time_unit(candidates, training_unit, ambiguity, [Parameter("time_unit")])
