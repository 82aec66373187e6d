"""Lists without a header, such as `test.txt`: each line has a file name, and optionally a label or a split."""

import re
from pathlib import Path

from ...errors import EventSSLError
from ..recording import SPLIT_ALIASES, parse_split_marker
from .label_table import build_table_row, normalize_labels_and_groups
from .source_names import SourceNameLookup
from .spelling import normalize_unicode_and_strip
from .table import LabelTable
from .table_cells import read_table_text
from .table_columns import normalize_split_word

_MAX_WORDS_PER_LINE = 100


def _split_line(line: str, directory: Path, index: SourceNameLookup) -> tuple[str | None, list[str]]:
    """Return the word of `line` that names a source, if there is one, and the values that follow it."""
    if index.has_source_with_name(line, directory):
        return line, []
    words = re.split(r"[\s,;]+", line, maxsplit=_MAX_WORDS_PER_LINE)
    files = [word for word in words if index.has_source_with_name(word, directory)]
    file = max(files, key=lambda word: not word.isdecimal(), default=None)
    # Only the delimiter after the file separates values, so `a.raw 0;1` has the single value `0;1`.
    remainder = line.partition(file or words[0] or line)[2].strip()
    values = remainder.split(remainder[0]) if remainder.startswith((",", ";")) else remainder.split()
    return file, [value.strip() for value in values if value.strip()]


def read_file_list(path: Path, index: SourceNameLookup) -> LabelTable:
    """Read the list at `path`. The last value of each line is its label or its split."""
    entries = []
    for line_number, line in enumerate(map(normalize_unicode_and_strip, read_table_text(path).splitlines()), 1):
        if line and not line.startswith("#"):
            file, values = _split_line(line, path.parent, index)
            if file or line_number > 1:  # The first line may be a header.
                entries.append((line_number, file or re.split(r"[\s,;]", line, maxsplit=1)[0], values))
    has_varying_count = len({len(values) for _, _, values in entries}) > 1
    rows = []
    for line_number, file, values in entries:
        is_label_list = has_varying_count and all(map(str.isdecimal, values))
        rows.append(build_table_row(line_number, file, " ".join(values if is_label_list else values[-1:])))
    splits = [SPLIT_ALIASES.get(normalize_split_word(row.label or "")) for row in rows]
    if splits and all(splits):
        rows = [row._replace(label=None, split=split) for row, split in zip(rows, splits, strict=True)]
        return LabelTable(path, path.parent, rows, {"split"})
    has_labels = all(values for _, _, values in entries)
    if "split" in path.stem.lower() and (has_labels or not parse_split_marker(path.stem)):
        raise EventSSLError(f"{path}: it may give labels or a split; write it as a table of file, label and split")
    return LabelTable(path, path.parent, normalize_labels_and_groups(path, rows), {"label"} if has_labels else set())
