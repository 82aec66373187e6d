"""A parsed label table, whatever its file format."""

from pathlib import Path
from typing import NamedTuple

from ..recording import Span, SplitName
from ..targets import Target, TaskName


class TableRow(NamedTuple):
    line_number: int  # from 1
    file: str
    label: str | None = None
    group: str | None = None
    split: SplitName | None = None
    span: Span | None = None
    is_literal: bool = False  # `label` is a class as it is spelt: it is escaped, or it names the file's directory
    is_blank: bool = False  # its label cell is empty, as opposed to a word such as NA
    target: Target | None = None  # it replaces `label`, and holds the items of all rows of this file and span


class LabelTable(NamedTuple):
    path: Path
    base_directory: Path  # the directory to which the file names in `rows` are relative
    rows: list[TableRow]
    fields: set[str]  # which of "label", "group", "split" and "span" the table gives. Targets count as labels
    notes: tuple[str, ...] = ()
    label_column: str = "label"  # the header cell
    is_per_recording: bool = False  # it has no file column, and is named after its recording
    row_noun: str = "line"  # what `TableRow.line_number` counts
    task: TaskName = "classification"
    target_names: tuple[str, ...] = ()  # the classes that the table declares, even if no row has them

    @property
    def row_origin(self) -> str:
        """The text that precedes a row's number in a message."""
        return f"{self.path}, {self.row_noun}"

    def format_location(self, row: TableRow) -> str:
        return f"{self.row_origin} {row.line_number}"
