"""The label table that a user completes: rows for the clips to label, and rows for the existing annotations."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from .annotations.label_values import MISSING_VALUE, escape_reserved_value, unescape_cell
from .annotations.result import Annotations
from .annotations.table_cells import find_table_header, read_table_text, read_text_head, split_table_into_cells
from .annotations.table_columns import SHORTCUT_COLUMN
from .dataset import Dataset
from .event_ranges import EventStatisticsTable
from .recording import MAX_TIME_US, Recording

_MAX_HEADER_LENGTH = 1024  # characters


def read_class_shortcuts(annotations: Annotations) -> dict[str, str]:
    """Return the digit that each class has in the `SHORTCUT_COLUMN` of the label tables. No two classes share one."""
    class_by_shortcut: dict[str, str] = {}
    for path in map(Path, sorted(annotations.tables)):
        header = find_table_header(read_text_head(path, _MAX_HEADER_LENGTH), {"label", SHORTCUT_COLUMN}.issubset)
        if header is None:
            continue
        label_index = header.cells.index("label")
        shortcut_index = header.cells.index(SHORTCUT_COLUMN)
        for cells in split_table_into_cells(path, read_table_text(path), header).values():
            if digit := re.fullmatch(r"([0-9])(?:\.0)?", cells[shortcut_index]):  # pandas writes 1 as 1.0
                class_by_shortcut.setdefault(digit[1], unescape_cell(cells[label_index]))
    return {name: shortcut for shortcut, name in class_by_shortcut.items()}


def _format_seconds(time_us: int) -> str:
    """Return `time_us`, clamped to [0, MAX_TIME_US], as an exact decimal number of seconds."""
    seconds, microseconds = divmod(min(max(time_us, 0), MAX_TIME_US), 10**6)
    return f"{seconds}.{microseconds:06}".rstrip("0").rstrip(".")


class LabelTableTemplate:
    """A label table for `dataset`, with a row to complete for each of the `selected` clips.

    Attributes:
        header: the column names. A column for spans, groups or splits exists only if a recording has that value.
    """

    def __init__(self, dataset: Dataset, selected: list[Recording], statistics: EventStatisticsTable) -> None:
        self._recordings = dataset.recordings
        self._external_recordings = dataset.annotations.external_recordings
        self._name_prefix = dataset.annotations.name_prefix
        self._selected = selected
        self._statistics = statistics
        annotated = [*self._recordings, *self._external_recordings]
        self.header = [
            "file",
            "label",
            *(["start_s", "end_s"] if any(recording.span for recording in [*selected, *annotated]) else []),
            *(field for field in ("group", "split") if any(getattr(recording, field) for recording in annotated)),
        ]

    def _format_label_row(self, recording: Recording, missing_label: str, name_prefix: str) -> list[str]:
        """Return the cells of `recording`, with its span relative to the file's first event."""
        times_us = recording.span[:2] if recording.span else ()
        if recording.span and recording.span.is_absolute:
            times_us = self._statistics.get_event_ranges([recording])[0, 1:].tolist()
        file_name = name_prefix + recording.file_name
        cells = {
            "file": f"./{file_name}" if file_name.startswith("#") else file_name,
            "label": escape_reserved_value(recording.label) if recording.label else missing_label,
            "group": escape_reserved_value(recording.group) if recording.group else MISSING_VALUE,
            "split": recording.split or MISSING_VALUE,
            **dict(zip(("start_s", "end_s"), map(_format_seconds, times_us), strict=False)),
        }
        return [cells.get(column, "") for column in self.header]

    @cached_property
    def rows_to_label(self) -> list[list[str]]:
        """A row for each selected clip, with the group and the split of the recording that contains its start."""
        by_source = defaultdict(list)
        for recording in self._recordings:
            by_source[recording.source].append(recording)
        sources = {clip.source for clip in self._selected}
        ranges_by_source = {source: self._statistics.get_event_ranges(by_source[source]) for source in sources}
        rows = []
        for clip in self._selected:
            candidates = by_source[clip.source]
            start_us = clip.span.start_us if clip.span else 0
            ranges = ranges_by_source[clip.source]
            parent = candidates[((ranges[:, 1] <= start_us) & (start_us < ranges[:, 2])).argmax()]  # or else the first
            rows.append(
                self._format_label_row(clip._replace(group=parent.group, split=parent.split), "", self._name_prefix)
            )
        return rows

    @cached_property
    def _annotated_recordings(self) -> list[Recording]:
        return [
            recording
            for recording in self._recordings
            if not (recording.span and recording.span.is_implicit)
            if recording.label is not None or recording.span or recording.group or recording.split
        ]

    @cached_property
    def annotation_rows(self) -> list[list[str]]:
        """A row for each recording that has a label, span, group or split, and for each external recording."""
        rows = [self._format_label_row(r, MISSING_VALUE, self._name_prefix) for r in self._annotated_recordings]
        return rows + [self._format_label_row(recording, MISSING_VALUE, "") for recording in self._external_recordings]

    @cached_property
    def replaced_row_indices(self) -> list[list[int]]:
        """For each selected clip, the unlabelled `annotation_rows` that its row replaces: its own and its file's."""
        row_indices = {
            (recording.source, recording.span): index
            for index, recording in enumerate(self._annotated_recordings)
            if recording.label is None
        }
        return [
            sorted({row_indices[key] for key in ((clip.source, clip.span), (clip.source, None)) if key in row_indices})
            for clip in self._selected
        ]

    @property
    def existing_annotation_rows(self) -> list[list[str]]:
        """The `annotation_rows` that none of `rows_to_label` replaces."""
        replaced = {index for indices in self.replaced_row_indices for index in indices}
        return [row for index, row in enumerate(self.annotation_rows) if index not in replaced]
