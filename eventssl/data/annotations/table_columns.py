"""The roles of a label table's columns. An unrecognised column that may give a split or a span is an error."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ...errors import EventSSLError, Parameter
from ..recording import SPLIT_ALIASES, SPLIT_WORDS, parse_split_marker
from .column_roles import (
    BOOLEAN_VALUES,
    SPLIT_FLAG_NAME,
    SPLIT_HINTS,
    TIMESTAMP_NAME,
    TRUE_VALUES,
    ColumnOverrides,
    find_columns_for_role,
    match_roles_to_columns,
    normalize_column_names,
    require_valid_overrides,
    to_snake_case,
)

SHORTCUT_COLUMN = "shortcut"  # the labelling page stores each class's key in it
_SPAN_HINTS = {"start", "begin", "onset", "end", "stop", "finish", "from", "until", "span", "interval", "t0", "t1"}
_INDEX_WORDS = {"ev", "idx", "index", "frame", "frames", "row"}


class LabelTableColumnRoles(NamedTuple):
    """The roles of a label table's columns."""

    indices: dict[str, int]  # the column of each role that the table has
    names: list[str]  # each column's name in snake_case, after the user's overrides
    split_flags: dict[int, tuple[str, set[str]]]  # for a column such as `is_test`: its split word and its true values
    unused: list[str]  # the header cells of the columns that have no role

    def read_split_name_from_row(self, cells: list[str]) -> str:
        """Return the split word of the row `cells`, or "". If the only flag is `is_train`, false means test."""
        if "split" in self.indices:
            return normalize_split_word(cells[self.indices["split"]])
        flagged = [word for index, (word, values) in self.split_flags.items() if cells[index].lower() in values]
        if len(flagged) > 1:
            raise EventSSLError(f"it is marked as both {flagged[0]} and {flagged[1]}")
        if flagged:
            return flagged[0]
        has_only_train_flag = [SPLIT_ALIASES.get(word) for word, _ in self.split_flags.values()] == ["train"]
        return "test" if has_only_train_flag and cells[next(iter(self.split_flags))] else ""


@lru_cache(256)
def normalize_split_word(cell: str) -> str:
    """Return "train", "val", "test" or "eval" if `cell` ends with a word for one, and otherwise `cell`."""
    marker = parse_split_marker(cell)
    return marker.split if marker and marker.is_suffix else {"tr": "train", "te": "test"}.get(cell.lower(), cell)


def is_span_table_header(cells: list[str], overrides: ColumnOverrides) -> bool:
    """Return whether `cells` name a label column, and a column that may give a span."""
    names = normalize_column_names(cells, overrides)
    return bool(find_columns_for_role(names, "label")) and (
        bool(find_columns_for_role(names, "start")) or any(_SPAN_HINTS.intersection(name.split("_")) for name in names)
    )


def is_label_table_header(cells: list[str], overrides: ColumnOverrides) -> bool:
    """Return whether `cells` name a file column, and also a label, split or group column."""
    names = normalize_column_names(cells, overrides)
    return bool(find_columns_for_role(names, "file")) and (
        any(find_columns_for_role(names, role) for role in ("label", "split", "group"))
        or any(name in SPLIT_HINTS or SPLIT_FLAG_NAME.fullmatch(name) for name in names)
    )


def _build_ambiguous_column_error(name: str, subject: str, first_role: str, second_role: str) -> EventSSLError:
    return EventSSLError(
        f"its column {name!r} may give {subject}; specify its role with ",
        Parameter("label_columns", f"{name}={first_role}"),
        " or ",
        Parameter("label_columns", f"{name}={second_role}"),
        " or ",
        Parameter("label_columns", f"{name}=ignore"),
    )


def resolve_label_table_columns(
    header: list[str], rows: list[list[str]], overrides: ColumnOverrides, target_indices: Collection[int] = ()
) -> LabelTableColumnRoles:
    """Return the role of each column, from `overrides`, its name in `header`, or its values in `rows`.

    The columns at `target_indices` give targets, so they get no role here.

    Raises:
        EventSSLError: an override is invalid or a column is ambiguous. The message does not name the table.
    """
    require_valid_overrides(overrides)
    names = normalize_column_names(header, overrides)
    names = [
        "ignore" if index in target_indices or name == SHORTCUT_COLUMN else name for index, name in enumerate(names)
    ]
    indices = match_roles_to_columns(header, names, ("file", "label", "group", "split", "start", "end", "duration"))
    if "end" in indices or "start" not in indices:
        indices.pop("duration", None)
    test_values = {to_snake_case(name): role[5:].lower() for name, role in overrides if role.startswith("test:")}
    flags = {
        index: ("test", {test_values[name]})
        for index, name in enumerate(map(to_snake_case, header))
        if name in test_values
    }
    unused = []
    for index, name in enumerate(names):
        if index in indices.values() or index in flags or name == "ignore":
            continue
        values = {row[index] for row in rows} - {""}
        if not values:
            continue
        flag = SPLIT_FLAG_NAME.fullmatch(name)
        if "split" not in indices and not flags and set(map(normalize_split_word, values)) <= set(SPLIT_WORDS):
            indices["split"] = index
        elif "split" not in indices and flag and set(map(str.lower, values)) <= BOOLEAN_VALUES:
            flags[index] = (flag[1].replace("_", ""), TRUE_VALUES)
        else:
            unused.append(index)
    has_end = bool(indices.keys() & {"end", "duration"})
    for index in unused:
        words = set(names[index].split("_"))
        splits = (SPLIT_ALIASES.get(normalize_split_word(row[index])) for row in rows)
        if (
            "split" not in indices
            and not flags
            and (words & SPLIT_HINTS or ("note" not in names[index] and "test" in splits))
        ):
            raise _build_ambiguous_column_error(
                header[index], "a split, in words other than train, val and test", "test:VALUE", "group"
            )
        if (words & _SPAN_HINTS or TIMESTAMP_NAME.fullmatch(names[index])) and not ("start" in indices and has_end):
            if words & _INDEX_WORDS:
                raise EventSSLError(
                    f"its column {header[index]!r} may give a span, in events or frames; convert it to the times "
                    "start_s and end_s, or give ",
                    Parameter("label_columns", f"{header[index]}=ignore"),
                )
            raise _build_ambiguous_column_error(header[index], "a span", "start_s", "end_s")
    if ("start" in indices) != has_end:
        raise EventSSLError(
            "a span needs both a start and an end column, such as start_s and end_s; add one, or give ",
            Parameter("label_columns", f"{header[indices.get('start', indices.get('end', 0))]}=ignore"),
        )
    return LabelTableColumnRoles(indices, names, flags, [header[index] for index in unused])
