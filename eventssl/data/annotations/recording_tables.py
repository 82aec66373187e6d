"""Tables of one recording's spans or instants. They have no file column, and are named after the recording."""

import re
from pathlib import Path

from ..settings import DataSettings
from .label_table import parse_label_table
from .source_names import SourceNameLookup
from .table import LabelTable
from .table_cells import find_table_header, read_table_text, split_table_into_cells
from .table_columns import is_span_table_header
from .target_columns import is_instant_table_header

_STEM_SUFFIX = re.compile(
    r"[-_. ](labels?|tags?|annotations?|segments?|spans?|b?box(es)?|(key)?points)$", re.IGNORECASE
)
_GESTURE_HEADER = ["class", "startTime_usec", "endTime_usec"]  # DVS-Gesture's, whose times are timestamps


def read_recording_table(
    path: Path, head: str, index: SourceNameLookup, settings: DataSettings, has_other_labels: bool
) -> LabelTable | None:
    """Return the table at `path`, whose text starts with `head`, or None if it is not the table of a recording."""
    names = (path.stem, _STEM_SUFFIX.sub("", path.stem))
    name = next((name for name in names if index.has_source_with_name(name, path.parent)), None)
    if name is None or not re.search(r"[^\W\d]{3}", head):
        return None
    header = find_table_header(head, lambda cells: is_span_table_header(cells, settings.label_columns))
    if header is None and not has_other_labels:
        header = find_table_header(head, lambda cells: is_instant_table_header(cells, settings.label_columns))
    if header is None:
        return None
    rows = split_table_into_cells(path, read_table_text(path), header)
    table = parse_label_table(
        path,
        header._replace(cells=["file", *header.cells]),
        {line_number: [name, *cells] for line_number, cells in rows.items()},
        settings,
        has_other_labels,
    )
    is_absolute = header.cells == _GESTURE_HEADER
    return table._replace(
        rows=[row._replace(span=row.span and row.span._replace(is_absolute=is_absolute)) for row in table.rows],
        notes=(),
        is_per_recording=True,
    )
