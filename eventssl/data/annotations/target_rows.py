"""Parses the target columns of a label table, and joins the rows of each file and span or instant into one target."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...errors import EventSSLError, Parameter
from ..recording import MAX_TIME_US, Span
from ..settings import DataSettings
from ..targets import ITEM_WIDTHS, VALUE_NAME, Target
from .column_roles import BOOLEAN_VALUES, TRUE_VALUES, normalize_column_names, parse_time_unit_us
from .label_values import MISSING_VALUE_PATTERN, PLACEHOLDERS
from .numbers import NumberParser, parse_clock_time_us
from .spelling import normalize_unicode_and_strip
from .table import LabelTable, TableRow
from .table_cells import CellsByLine, TableHeader
from .target_columns import TargetColumns, normalize_flag

DEFAULT_POINT_NAME = "point"
_DEFAULT_ITEM_NAMES = {"keypoints": DEFAULT_POINT_NAME, "detection": "object", "regression": VALUE_NAME}


class TargetItem(NamedTuple):
    name: str
    values: tuple[float, ...] = ()


ParsedRow = tuple[TableRow, list[TargetItem] | None]  # None if the row is unlabelled


def _is_missing(cell: str) -> bool:
    return not cell or cell in PLACEHOLDERS or bool(MISSING_VALUE_PATTERN.fullmatch(cell))


def join_rows_into_targets(table: LabelTable, parsed_rows: Iterable[ParsedRow]) -> LabelTable:
    """Return `table` with one row for each file and span, whose target has the distinct items of all its rows."""
    joined: dict[tuple[str, Span | None], TableRow] = {}
    items_by_key: dict[tuple[str, Span | None], dict[object, tuple[TargetItem, int]]] = {}
    for row, items in parsed_rows:
        key = row.file, row.span
        first = joined.setdefault(key, row)
        if (first.group, first.split) != (row.group, row.split):
            raise EventSSLError(
                f"{table.format_location(row)}: its group or split differs from {table.row_noun} {first.line_number}'s"
            )
        if items is None:
            continue
        known_items = items_by_key.setdefault(key, {})
        for item in items:
            identity = item if table.task == "detection" else item.name
            known_item, line_number = known_items.setdefault(identity, (item, row.line_number))
            if known_item != item:
                hint = "; give each point a name in the column name" if item.name == DEFAULT_POINT_NAME else ""
                raise EventSSLError(
                    f"{table.format_location(row)}: {row.file} has another {item.name!r} at the same time in "
                    f"{table.row_noun} {line_number}{hint}"
                )
    origin = table.row_origin
    rows = []
    for key, row in joined.items():
        target = None
        if key in items_by_key:
            entries = items_by_key[key].values()
            values = np.array([item.values for item, _ in entries]).reshape(len(entries), ITEM_WIDTHS[table.task])
            line_numbers = tuple(line_number for _, line_number in entries) or (row.line_number,)
            target = Target(tuple(item.name for item, _ in entries), values, origin, line_numbers)
        rows.append(row._replace(label=None, is_literal=False, target=target))
    return table._replace(rows=rows)


class _TargetCellParser:
    """Parses the cells in `columns`. Its errors name the column, but not the row."""

    def __init__(
        self, columns: TargetColumns, header: TableHeader, rows: list[list[str]], settings: DataSettings
    ) -> None:
        self._columns = columns
        self._header = [normalize_unicode_and_strip(cell) for cell in header.cells]
        self._time_unit_us = None
        numeric_indices = [] if columns.task == "multilabel" else list(columns.value_indices)
        if columns.time_index is not None:
            names = normalize_column_names(header.cells, settings.label_columns)
            self._time_unit_us = parse_time_unit_us(names[columns.time_index])
            numeric_indices.append(columns.time_index)
        self._numbers = NumberParser((row[index] for row in rows for index in numeric_indices), header.delimiter)
        # If no cell spells out that a class is absent, a blank cell means that.
        self._is_blank_false = columns.task == "multilabel" and all(
            normalize_flag(row[index]) in TRUE_VALUES or _is_missing(row[index])
            for row in rows
            for index in columns.value_indices
        )

    def parse_instant(self, cells: list[str], time_index: int) -> Span | None:
        """Return the row's instant, or None if the row only lists its file."""
        text = cells[time_index]
        name = self._header[time_index]
        if _is_missing(text) and all(_is_missing(cells[index]) for index in self._columns.value_indices):
            return None
        time_us = parse_clock_time_us(text)
        if time_us is None:
            if self._time_unit_us is None:
                raise EventSSLError(
                    f"the column {name!r} has no unit; name it t_s, t_ms or t_us, or give ",
                    Parameter("label_columns", f"{name}=t_s"),
                )
            time = self._numbers.parse_number(text, name) * self._time_unit_us
            time_us = round(max(-MAX_TIME_US, min(time, MAX_TIME_US)))
        return Span(time_us, time_us + 1, is_instant=True)

    def parse_flags(self, cells: list[str]) -> list[TargetItem] | None:
        texts = {index: cells[index] for index in self._columns.value_indices}
        if all(map(_is_missing, texts.values())) and (any(texts.values()) or not self._is_blank_false):
            return None
        for index, text in texts.items():
            if normalize_flag(text) not in BOOLEAN_VALUES:
                raise EventSSLError(f"{self._header[index]} must be 0 or 1, not {text[:80]!r}")
        return [TargetItem(self._header[index]) for index, text in texts.items() if normalize_flag(text) in TRUE_VALUES]

    def parse_values(self, cells: list[str]) -> tuple[float, ...] | None:
        """Return a value, a point, or a box as x, y, width and height. Return None if the row has none."""
        columns = self._columns
        visible_flag = "" if columns.visible_index is None else normalize_flag(cells[columns.visible_index])
        is_hidden = visible_flag and visible_flag in BOOLEAN_VALUES - TRUE_VALUES
        if is_hidden or all(_is_missing(cells[index]) for index in columns.value_indices):
            return None
        values = tuple(self._numbers.parse_number(cells[i], self._header[i]) for i in columns.value_indices)
        if len(values) < 4:
            return values
        x, y, width, height = values
        if "x2" in columns.value_roles:
            return x, y, width - x, height - y
        return (x - width / 2, y - height / 2, width, height) if "cx" in columns.value_roles else values


def parse_target_rows(
    table: LabelTable, columns: TargetColumns, header: TableHeader, cells_by_line: CellsByLine, settings: DataSettings
) -> LabelTable:
    """Return `table`, whose rows have the other columns of `cells_by_line`, with targets instead of labels.

    The label of a row is the name of its point or the class of its box.
    """
    parser = _TargetCellParser(columns, header, list(cells_by_line.values()), settings)
    has_names = columns.task != "regression" and any(row.label for row in table.rows)

    def parse_row(row: TableRow, cells: list[str]) -> ParsedRow:
        if columns.task == "multilabel":
            return row, parser.parse_flags(cells)
        if columns.time_index is not None:
            row = row._replace(span=parser.parse_instant(cells, columns.time_index))
        values = parser.parse_values(cells)
        if values is None:
            return row, [] if columns.task == "detection" and row.span else None
        name = row.label if has_names else _DEFAULT_ITEM_NAMES[columns.task]
        if name is None:
            raise EventSSLError(f"its {table.label_column} is blank, and other rows have one")
        return row, [TargetItem(name, values)]

    def iterate_parsed_rows() -> Iterator[ParsedRow]:
        for row in table.rows:
            try:
                yield parse_row(row, cells_by_line[row.line_number])
            except EventSSLError as error:
                raise EventSSLError(f"{table.format_location(row)}: ", error) from None

    class_indices = columns.value_indices if columns.task == "multilabel" else ()
    classes = tuple(normalize_unicode_and_strip(header.cells[index]) for index in class_indices)
    fields = table.fields | ({"label"} if columns.time_index is None else {"label", "span"})
    typed_table = table._replace(task=columns.task, fields=fields, target_names=classes)
    return join_rows_into_targets(typed_table, iterate_parsed_rows())
