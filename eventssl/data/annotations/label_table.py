"""The parser of a label table's cells into rows of labels or targets, spans, groups and splits."""

import re
from collections import defaultdict
from itertools import groupby, pairwise
from pathlib import Path

from ...errors import EventSSLError, Parameter
from ..recording import MAX_TIME_US, SPLIT_ALIASES, SPLIT_WORDS, Span, SplitName
from ..settings import NO_LABEL_FILE, DataSettings
from .column_roles import find_file_column, parse_time_unit_us
from .label_values import MISSING_VALUE, MISSING_VALUE_PATTERN, PLACEHOLDERS, unescape_cell
from .numbers import parse_clock_time_us
from .spelling import compute_group_key, compute_integer_key, compute_label_key, map_to_canonical_spellings
from .table import LabelTable, TableRow
from .table_cells import CellsByLine, TableHeader, find_table_header, read_table_text, split_table_into_cells
from .table_columns import LabelTableColumnRoles, is_label_table_header, resolve_label_table_columns
from .target_columns import find_target_columns, is_target_table_header
from .target_rows import parse_target_rows


def find_label_table_header(text: str, settings: DataSettings, accept_targets: bool = True) -> TableHeader | None:
    """Return the first row of `text` that is the header of a table of classes, splits or groups, or else of targets.

    Only its rows show whether a table has a flag for each class, so any header with a file column is the last resort.
    """
    overrides = settings.label_columns
    header = find_table_header(text, lambda cells: is_label_table_header(cells, overrides))
    if header or not accept_targets:
        return header
    return find_table_header(text, lambda cells: is_target_table_header(cells, overrides)) or find_table_header(
        text, lambda cells: find_file_column(cells, overrides) is not None
    )


def build_table_row(line_number: int, file_cell: str, label_cell: str) -> TableRow:
    """Return a row whose label may still be a missing value, which `normalize_labels_and_groups` removes."""
    file = unescape_cell(file_cell)
    label = unescape_cell(label_cell)
    is_directory = label in re.split(r"[/\\]", file)[:-1] and label.lower() not in ("unlabelled", "unlabeled")
    if label_cell == MISSING_VALUE or not label:
        return TableRow(line_number, file, is_blank=not label)
    is_escaped = label != label_cell and (label in PLACEHOLDERS or bool(MISSING_VALUE_PATTERN.fullmatch(label)))
    return TableRow(line_number, file, label, is_literal=is_directory or is_escaped)


def _parse_time_us(text: str, role: str, columns: LabelTableColumnRoles, delimiter: str) -> int:
    """Parse the cell `text` of the column for `role`: [h:]mm:ss, or a number in the unit that the column names."""
    if (clock_us := parse_clock_time_us(text)) is not None:
        return clock_us
    name = columns.names[columns.indices[role]]
    unit_us = parse_time_unit_us(name)
    if not re.fullmatch(r"\+?(\d+(?:[.,]\d*)?|[.,]\d+)([eE](-\d\d?|\+?0?\d))?", text):
        raise EventSSLError(f"{name} must be a non-negative number or mm:ss, not {text[:80]!r}")
    if unit_us is None and text.strip("0"):
        raise EventSSLError(
            f"the column {name!r} has no unit; name it {role}_s, {role}_ms or {role}_us, or give ",
            Parameter("label_columns", f"{name}={role}_s"),
        )
    if (
        re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)
        and (delimiter == ";" or "," in text)
        and not (unit_us == 1e6 and delimiter == ";" and "," in text)
    ):
        raise EventSSLError(f"{name} {text!r} could have a decimal or a thousands separator; write it without one")
    return round(min(float(text.replace(",", ".")) * (unit_us or 1), MAX_TIME_US))


def _parse_row_time_span(cells: list[str], columns: LabelTableColumnRoles, delimiter: str) -> Span | None:
    texts = {role: cells[columns.indices[role]] for role in ("start", "end", "duration") if role in columns.indices}
    if all(not text or MISSING_VALUE_PATTERN.fullmatch(text) for text in texts.values()):
        return None
    times_us = {role: _parse_time_us(text, role, columns, delimiter) for role, text in texts.items()}
    stop_us = times_us["end"] if "end" in times_us else min(times_us["start"] + times_us["duration"], MAX_TIME_US)
    if stop_us <= times_us["start"]:
        raise EventSSLError("the span must end after it starts")
    return Span(times_us["start"], stop_us)


def _parse_label_table_row(
    line_number: int, cells: list[str], columns: LabelTableColumnRoles, delimiter: str, evaluation_split: SplitName
) -> TableRow:
    """Parse one row. `evaluation_split` is the split that the word "eval" denotes in this table."""
    values = {role: cells[index] for role, index in columns.indices.items()}
    values |= {role: "" for role in ("group", "split") if MISSING_VALUE_PATTERN.fullmatch(values.get(role, ""))}
    split_word = columns.read_split_name_from_row(cells) if values.get("split") or columns.split_flags else ""
    if split_word and split_word not in SPLIT_WORDS:
        raise EventSSLError(
            f"split must be train, val or test, not {split_word[:80]!r}; or give ",
            Parameter("label_columns", "split=test:VALUE"),
        )
    return build_table_row(line_number, values["file"], values.get("label", ""))._replace(
        group=unescape_cell(values.get("group", "")).casefold() or None,
        split=SPLIT_ALIASES.get(split_word, evaluation_split) if split_word else None,
        span=_parse_row_time_span(cells, columns, delimiter),
    )


def normalize_labels_and_groups(path: Path, rows: list[TableRow]) -> list[TableRow]:
    """Remove missing labels, unify the spellings of labels and groups, and reject labels that differ only in case."""
    literal_labels = {row.label for row in rows if row.is_literal}
    names = {row.label for row in rows if row.label}
    missing = set(filter(MISSING_VALUE_PATTERN.fullmatch, names - literal_labels))
    literal_spellings = defaultdict(set)  # The class directories `1` and `01` stay two classes.
    for label in filter(None, literal_labels):
        literal_spellings[compute_integer_key(label)].add(label)

    def compute_key(label: str) -> str:
        key = compute_label_key(label)
        return key if len(literal_spellings[compute_integer_key(key)]) > 1 else compute_integer_key(key)

    labels = map_to_canonical_spellings((row.label for row in rows if row.label not in missing), compute_key)
    if any(len(name) > 1 for name in set(filter(None, labels.values())) - PLACEHOLDERS):
        labels |= dict.fromkeys(PLACEHOLDERS - literal_labels)
    spellings: dict[str, str] = {}
    for name in sorted(set(filter(None, labels.values()))):
        first = spellings.setdefault(name.casefold().removesuffix("."), name) if len(name) > 1 else name
        if first != name and not {first, name} <= literal_labels:
            raise EventSSLError(
                f"{path}: the labels {first!r} and {name!r} differ only in case or a period; "
                "make them equal, or rename one"
            )
    groups = map_to_canonical_spellings((row.group for row in rows), compute_group_key)
    return [
        row._replace(label=labels.get(row.label), group=groups[row.group], is_literal=row.label in literal_labels)
        for row in rows
    ]


def _fill_merged_cells(rows: list[TableRow]) -> list[TableRow]:
    """Copy a file's only group, and a split that only its first row has, to its other rows.

    A spreadsheet saves the value of merged cells in their first row only.
    """
    filled = []
    for _, file_group in groupby(sorted(rows, key=lambda row: row.file), lambda row: row.file):
        file_rows = list(file_group)
        groups = {row.group for row in file_rows} - {None}
        group = groups.pop() if len(groups) == 1 else None
        split = None if any(row.split for row in file_rows[1:]) else file_rows[0].split
        filled += [row._replace(group=group or row.group, split=split or row.split) for row in file_rows]
    return sorted(filled)


def _reject_cells_merged_across_files(path: Path, rows: list[TableRow]) -> None:
    """Raise an error if each value of a column occurs for one file only, and blank cells mostly follow it."""
    for field in ("label", "group", "split"):
        values = [getattr(row, field) for row in rows]
        pairs = {(value, row.file) for value, row in zip(values, rows, strict=True) if value}
        blank_run_count = sum(bool(value) and not following for value, following in pairwise(values))
        is_each_value_unique = len(pairs) == len(set(values) - {None}) and (
            field != "label" or sum(map(bool, values)) == len(pairs)
        )
        if is_each_value_unique and values and values[0] and blank_run_count >= max(2, len(pairs) / 2):
            raise EventSSLError(
                f"{path}, line {rows[values.index(None)].line_number}: its {field} is blank, and each {field} is given "
                "once, as when merged cells are saved. Fill the column down, or write NA where there is none"
            )


def parse_label_table(
    path: Path,
    header: TableHeader,
    cells_by_line: CellsByLine,
    settings: DataSettings,
    has_other_labels: bool,
    row_noun: str = "line",
) -> LabelTable:
    """Parse the cells of the table at `path`. Raises an `EventSSLError` that names the row of any invalid value.

    Args:
        has_other_labels: as for `find_target_columns`.
    """
    line_number = header.line_index + 1
    names = [cell.strip() for cell in header.cells]
    rows = []
    try:
        cell_rows = list(cells_by_line.values())
        targets = find_target_columns(names, cell_rows, settings, has_other_labels)
        columns = resolve_label_table_columns(
            names, cell_rows, settings.label_columns, targets.indices if targets else ()
        )
        if targets and targets.name_index is not None:
            columns.indices["label"] = targets.name_index
        has_test_rows = "split" in columns.indices and "test" in map(
            columns.read_split_name_from_row, cells_by_line.values()
        )
        evaluation_split: SplitName = "val" if has_test_rows else "test"
        for line_number, cells in cells_by_line.items():
            rows.append(_parse_label_table_row(line_number, cells, columns, header.delimiter, evaluation_split))
    except EventSSLError as error:
        raise EventSSLError(f"{path}, {row_noun} {line_number}: ", error) from None
    has_placeholders = any(row.label in PLACEHOLDERS for row in rows)
    rows = _fill_merged_cells(normalize_labels_and_groups(path, rows))
    # A table that spells out any missing value, as NA does, is taken to mean its blank cells.
    if not has_placeholders and not any(
        MISSING_VALUE_PATTERN.fullmatch(cell) for cells in cells_by_line.values() for cell in cells
    ):
        _reject_cells_merged_across_files(path, rows)
    fields = {"span" if role == "start" else role for role in columns.indices} & {"label", "group", "split", "span"}
    unused_note = f"{path}: the columns {columns.unused} are not used. To split by one, name it group."
    table = LabelTable(
        path,
        path.parent,
        rows,
        fields | ({"split"} if columns.split_flags else set()),
        (unused_note,) if columns.unused else (),
        names[columns.indices["label"]] if "label" in fields else "label",
        row_noun=row_noun,
    )
    return parse_target_rows(table, targets, header, cells_by_line, settings) if targets else table


def read_label_table(path: Path, settings: DataSettings, has_other_labels: bool) -> LabelTable | None:
    """Read and parse the CSV or TSV table at `path`. Return None if it gives no labels, targets, splits or groups."""
    text = read_table_text(path)
    header = find_label_table_header(text, settings)
    if header is None:
        return None
    cells_by_line = split_table_into_cells(path, text, header)
    if is_label_table_header(header.cells, settings.label_columns):
        return parse_label_table(path, header, cells_by_line, settings, has_other_labels)
    try:
        targets = find_target_columns(header.cells, list(cells_by_line.values()), settings, has_other_labels=False)
    except EventSSLError as error:
        raise EventSSLError(f"{path}, line {header.line_index + 1}: ", error) from None
    return targets and parse_label_table(path, header, cells_by_line, settings, has_other_labels=False)


def require_label_table(path: Path, settings: DataSettings, has_other_labels: bool) -> LabelTable:
    """Do as `read_label_table` does, but raise an `EventSSLError` instead of returning None."""
    table = read_label_table(path, settings, has_other_labels)
    if table is None:
        raise EventSSLError(
            f"{path}: it needs a header with the columns file and label; or file and a numeric value; or file, t_s, x "
            "and y. Name other columns with ",
            Parameter("label_columns"),
            ", as in clip=file,kind=label, or ignore the table with ",
            Parameter("label_file", NO_LABEL_FILE),
        )
    return table
