"""Labels that are not one class each: lists and repeated rows give multilabel targets, and measurements give values."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ...errors import EventSSLError
from ..recording import Recording
from ..targets import VALUE_NAME, Target, TaskName
from .label_table import normalize_labels_and_groups
from .label_values import are_measurements, find_list_label
from .numbers import NumberParser, is_number
from .table import LabelTable, TableRow
from .target_rows import ParsedRow, TargetItem, join_rows_into_targets

_LIST_SEPARATORS = (r"[;|]", r",", r"[+&]", r"(?<=\d) +(?=\d)")  # the first that any label has is the only one
_MIN_MULTILABEL_FRACTION = 0.05  # of the recordings. Fewer with several labels may be mistakes
_MIN_MEASUREMENT_COUNT = 11  # fewer distinct numbers may be classes


def _create_list_splitter(labels: Sequence[str], has_repeated_rows: bool = False) -> Callable[[str], list[str]]:
    """Return a function from one of `labels`, such as `a;b` or `['a', 'b']`, to the classes that it lists.

    Args:
        has_repeated_rows: some recordings have several rows, so a comma may just be part of a name.
    """
    distinct = list(dict.fromkeys(labels))
    patterns = _LIST_SEPARATORS if find_list_label(distinct) else _LIST_SEPARATORS[: 1 if has_repeated_rows else 2]
    separator = next((pattern for pattern in patterns if any(re.search(pattern, label) for label in distinct)), ";")

    def split_label(label: str) -> list[str]:
        is_bracketed = label[0] + label[-1] in ("[]", "()", "{}")
        parts = re.split(separator, label[1:-1] if is_bracketed else label)
        return list(filter(None, (part.strip().strip("'\"" if is_bracketed else "") for part in parts)))

    return split_label


def _are_frequent(count: int, total_count: int) -> bool:
    return count >= max(2, _MIN_MULTILABEL_FRACTION * total_count)


def infer_task_from_labels(labels: Sequence[str]) -> TaskName:
    """Return the task that `labels`, one for each labelled row, leave no doubt about, or else "classification"."""
    distinct = list(dict.fromkeys(labels))
    if are_measurements(distinct, len(labels)):
        has_fractions = not all(label.lstrip("+-").isdecimal() for label in distinct)
        is_certain = has_fractions and len(distinct) >= _MIN_MEASUREMENT_COUNT and all(map(is_number, distinct))
        return "regression" if is_certain else "classification"
    list_label = find_list_label(distinct)
    if list_label is None:
        return "classification"
    lists = list(map(_create_list_splitter(distinct), labels))
    names = {name for names in lists for name in names}
    if all(map(is_number, names)):  # Lists of numbers may be coordinates; those of class indices vary in length.
        is_certain = len(set(map(len, lists))) > 1 and all(map(str.isdecimal, names))
    else:
        is_certain = ";" in list_label or _are_frequent(sum(len(names) > 1 for names in lists), len(lists))
    return "multilabel" if is_certain else "classification"


def _count_labels_per_recording(tables: Sequence[LabelTable]) -> list[int]:
    """Return the number of distinct labels of each labelled file or span."""
    entries = {(table.path, row.file, row.span, row.label) for table in tables for row in table.rows if row.label}
    return list(Counter(entry[:3] for entry in entries).values())


def infer_task_from_label_columns(tables: Sequence[LabelTable]) -> TaskName:
    """Return the task of `tables` that each have a label column. A file and span may have several rows."""
    labels = list_table_labels(tables)
    label_counts = _count_labels_per_recording(tables)
    is_repeated = _are_frequent(sum(count > 1 for count in label_counts), len(label_counts))
    if is_repeated and not are_measurements(list(set(labels)), len(labels)):
        return "multilabel"
    return infer_task_from_labels(labels)


def list_table_labels(tables: Sequence[LabelTable]) -> list[str]:
    """Return the label of each row that has one, except those that are certainly classes."""
    return [row.label for table in tables for row in table.rows if row.label and not row.is_literal]


def _parse_class_lists(table: LabelTable, split_label: Callable[[str], list[str]]) -> list[ParsedRow]:
    """A blank label is the empty list. NA and the like leave the recording unlabelled."""
    class_rows = [
        row._replace(label=name)
        for row in table.rows
        if row.label
        for name in ([row.label] if row.is_literal else split_label(row.label))
    ]
    normalized = normalize_labels_and_groups(table.path, class_rows)
    parsed_rows: list[ParsedRow] = [(row, [] if row.label or row.is_blank else None) for row in table.rows]
    return parsed_rows + [(row, [TargetItem(row.label)]) for row in normalized if row.label]


def _parse_measurement(table: LabelTable, row: TableRow, numbers: NumberParser) -> ParsedRow:
    try:
        value = None if row.label is None else numbers.parse_number(row.label, table.label_column)
    except EventSSLError as error:
        raise EventSSLError(f"{table.format_location(row)}: ", error) from None
    return row, None if value is None else [TargetItem(VALUE_NAME, (value,))]


def convert_label_columns(tables: Sequence[LabelTable], task: TaskName) -> list[LabelTable]:
    """Return `tables` with their labels as targets of `task`, which is "multilabel" or "regression"."""
    labels = list_table_labels(tables)
    if task == "multilabel":
        split_label = _create_list_splitter(labels, max(_count_labels_per_recording(tables), default=0) > 1)
        parsed_tables = [_parse_class_lists(table, split_label) for table in tables]
    else:
        numbers = NumberParser(labels)
        parsed_tables = [[_parse_measurement(table, row, numbers) for row in table.rows] for table in tables]
    return [
        join_rows_into_targets(table._replace(task=task), rows)
        for table, rows in zip(tables, parsed_tables, strict=True)
    ]


def convert_recording_labels(recordings: Sequence[Recording], task: TaskName) -> list[Recording]:
    """Do as `convert_label_columns` does, for the labels of directories or of data in memory."""
    labels = [recording.label for recording in recordings if recording.label]
    split_label = _create_list_splitter(labels)
    numbers = NumberParser(labels)

    def build_target(label: str, recording_name: str) -> Target:
        if task == "multilabel":
            names = tuple(dict.fromkeys(split_label(label)))
            return Target(names, np.empty((len(names), 0)))
        return Target((VALUE_NAME,), np.array([[numbers.parse_number(label, f"{recording_name}: its label")]]))

    return [r._replace(label=None, target=build_target(r.label, r.name)) if r.label else r for r in recordings]
