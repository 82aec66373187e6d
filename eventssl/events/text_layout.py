"""Find the layout of a text table from its first lines: the preamble, delimiter, column names and time unit."""

import csv
import re
from collections.abc import Iterator
from io import BufferedReader
from itertools import islice
from typing import Any, NamedTuple, TextIO

from .column_names import TIME_UNIT_ALIASES, are_placeholder_column_names, match_column_roles, split_name_into_words
from .columns import POLARITY_WORDS
from .dialect import detect_delimiter, open_as_utf8_text
from .errors import InvalidFileError, NotEventDataError

MAX_LINE_LENGTH = 1 << 16
COMMENT_OR_BLANK = re.compile(r"\s*([#%](?!N/A|[A-Z/0]+[!?])|//|$)")  # but not a spreadsheet's #N/A or #DIV/0!
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_UNSIGNED_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_NAME_WITH_UNIT = re.compile(r"[^\s,;|:()\[\]<>]+(?: ?[(\[][\w ]{1,16}[)\]])?")
_TIME_WORDS = {"t", "ts", "time", "times", "timestamp", "timestamps", "stamp", "stamps", "unit", "units"}
_STOP_WORDS = {
    "are",
    "is",
    "in",
    "the",
    "all",
    "of",
    "given",
    "measured",
    "expressed",
    "px",
    "pixel",
    "pixels",
    "event",
}
_PYTHON_TUPLE = re.compile(r"[(\[]([-\d.e]+, ?){3}(-?[012]|True|False)[)\]],?$")
_MAX_COLUMN_COUNT = 256
# A row of a transposed table, which may start with its name.
_WIDE_ROW = re.compile(rf'[^\d]{{0,40}}([-\d.e+]++[, \t;|"]++){{{_MAX_COLUMN_COUNT}}}')
_MAX_TRANSPOSED_LINE_COUNT = 8
_MAX_HEADER_SEARCH_WIDTH = 16  # names are looked for among a comment's other words for a table up to this wide
_MAX_PREAMBLE_LINES = 100_000
_MAX_TITLE_LINES = 1000
_MAX_PREAMBLE_CHARACTERS = 16 << 20
_SAMPLE_LINE_COUNT = 500


class TextTableLayout(NamedTuple):
    preamble_line_count: int  # the lines before the first row of values, including the header
    delimiter: str  # a space stands for any run of whitespace
    column_names: list[Any]  # or the column indices, if there is no header
    decimal_separator: str
    time_unit: str | None  # as a comment states it
    sample_lines: list[str]  # the first lines after the preamble


def iterate_truncated_lines(text: TextIO) -> Iterator[str]:
    """Yield the lines of the first `_MAX_PREAMBLE_CHARACTERS`, each cut to `MAX_LINE_LENGTH` and without its ending."""
    character_count = 0
    is_line_start = True
    while character_count < _MAX_PREAMBLE_CHARACTERS and (fragment := text.readline(MAX_LINE_LENGTH)):
        character_count += len(fragment)
        if is_line_start:
            first_fragment = fragment
        is_line_start = fragment.endswith("\n") or len(fragment) < MAX_LINE_LENGTH
        if is_line_start:
            yield first_fragment.rstrip("\n")
    if not is_line_start:
        yield first_fragment


def read_first_lines(file: BufferedReader) -> list[str]:
    """Return the preamble and the first rows, and rewind `file`. Comments count only towards the size limits."""
    text = open_as_utf8_text(file)
    lines = []
    title_count = 0
    row_count = 0
    for line in islice(iterate_truncated_lines(text), _MAX_PREAMBLE_LINES):
        lines.append(line)
        if line[:1].isdigit():
            row_count += 1
        elif not COMMENT_OR_BLANK.match(line):
            title_count += 1
        if row_count == _SAMPLE_LINE_COUNT or title_count == _MAX_TITLE_LINES:
            break
    text.detach()  # Otherwise, collecting the wrapper would close the file.
    file.seek(0)
    return lines


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the unquoted and stripped cells of `line`, without trailing empty cells."""
    if delimiter == " ":
        line = line.strip()
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_number_or_polarity_word(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in POLARITY_WORDS


def _is_pandas_default_header(cells: list[str]) -> bool:
    """pandas writes 0,1,2,3 above columns that have no names."""
    return [cell for cell in cells if cell] == ["0", "1", "2", "3"]


def _detect_row_format(line: str, min_width: int) -> tuple[str, int] | None:
    """Return `(delimiter, width)` if `line` has at least `min_width` cells, of which at least three are values."""
    separators = _UNSIGNED_NUMBER.split(line, 4 * _MAX_COLUMN_COUNT)
    if len(line) == MAX_LINE_LENGTH or len(separators) > 4 * _MAX_COLUMN_COUNT:
        return None
    # Only the text between the numbers is sampled, so that a decimal comma or a trailing remark is not the delimiter.
    delimiter = detect_delimiter("0".join(separators[1:-1]))
    cells = split_cells(line, delimiter)
    if (
        min_width <= len(cells) <= _MAX_COLUMN_COUNT
        and sum(map(_is_number_or_polarity_word, cells)) >= 3
        and not _is_pandas_default_header(cells)
    ):
        return delimiter, len(cells)
    return None


def _find_first_data_row(lines: list[str], min_width: int) -> tuple[int, str, int] | None:
    """Return `(line_index, delimiter, width)` of the first row of values that has at least `min_width` cells."""
    for index, line in enumerate(lines):
        row_format = None if COMMENT_OR_BLANK.match(line) else _detect_row_format(line, min_width)
        if row_format is None:
            continue
        if line.lstrip('"')[:1].isalpha() and index + 1 < len(lines):
            is_title_with_numbers = _detect_row_format(lines[index + 1], min_width) not in (None, row_format)
            if is_title_with_numbers:
                continue
        return index, *row_format
    return None


def _extract_column_names_from_text(text: str, width: int) -> list[str]:
    """Return the `width` adjacent words that name the most roles, as in `format: t, x, y, p`; the last if tied."""
    words = _NAME_WITH_UNIT.findall(text[:1000]) if width <= _MAX_HEADER_SEARCH_WIDTH else []
    windows = [words[start : start + width] for start in range(min(len(words) - width + 1, 64))]
    return max(reversed(windows), key=lambda window: len(match_column_roles(window)), default=[])


def _find_column_names(preamble: list[str], delimiter: str, width: int) -> list[Any]:
    """Return the names from the last line of `preamble` that gives them, or else the column indices."""
    lines = [line for line in reversed(preamble[-_MAX_TITLE_LINES:]) if line.strip(f" {delimiter}")]
    for distance, line in enumerate(lines):
        text = line.lstrip("#%/ ")
        cells = split_cells(text, delimiter)
        if len(cells) > _MAX_COLUMN_COUNT:
            if distance == 0 and not COMMENT_OR_BLANK.match(line):
                raise InvalidFileError(f"its header has more than {_MAX_COLUMN_COUNT} columns")
            continue
        cell_role_count = len(match_column_roles(cells))
        if cell_role_count == 4 and len(cells) >= width and (delimiter != " " or len(cells) == width):
            return cells
        # A comment may use another delimiter than the rows, or have other words before the names.
        words = _extract_column_names_from_text(text, width)
        word_role_count = len(match_column_roles(words))
        if word_role_count == 4 and len(cells) != width:
            return words
        is_header_row = distance == 0 and not COMMENT_OR_BLANK.match(line) and (delimiter != " " or cell_role_count)
        if len(cells) == width and (cell_role_count >= 2 or is_header_row):
            return list(range(width)) if are_placeholder_column_names(cells) else cells
        if word_role_count >= 3:
            return words
    return list(range(width))


def _find_time_unit_comment(preamble: list[str]) -> str | None:
    """Return the unit from a line such as `# timestamps in ms`."""
    for line in preamble[-_MAX_TITLE_LINES:]:
        words = set(split_name_into_words(line[:80])) - _STOP_WORDS
        other_words = words - _TIME_WORDS
        if words & _TIME_WORDS and len(other_words) == 1 and other_words <= TIME_UNIT_ALIASES.keys():
            return TIME_UNIT_ALIASES[other_words.pop()]
    return None


def _has_unsupported_event_layout(lines: list[str]) -> bool:
    """Return whether `lines` are events as Python or `rostopic echo` prints them, or a transposed table."""
    if any("events0.x" in line or _PYTHON_TUPLE.match(line) for line in lines[:2]):
        return True
    rows = [line for line in lines if not COMMENT_OR_BLANK.match(line)]
    return len(rows) <= _MAX_TRANSPOSED_LINE_COUNT and any(map(_WIDE_ROW.match, rows))


def detect_text_table_layout(lines: list[str]) -> TextTableLayout:
    """Return the layout of the table whose `read_first_lines` are `lines`.

    Raises:
        InvalidFileError: if the events are not one to a line, or there is only a header.
        NotEventDataError: if there is no table of numbers.
    """
    if _has_unsupported_event_layout(lines):
        raise InvalidFileError("its events are not one to a line, as plain numbers; save them that way")
    first_row = _find_first_data_row(lines, min_width=4) or _find_first_data_row(lines, min_width=3)
    if first_row is None:
        if lines and len(lines[-1]) < 40 and len(match_column_roles(_NAME_WITH_UNIT.findall(lines[-1]))) == 4:
            raise InvalidFileError("it has a header, and no events")
        raise NotEventDataError("it holds no table of numbers")
    first_row_index, delimiter, width = first_row
    preamble = lines[:first_row_index]
    if first_row_index and _WIDE_ROW.match(preamble[-1]) and not COMMENT_OR_BLANK.match(preamble[-1]):
        raise InvalidFileError(f"line {first_row_index} has more than {_MAX_COLUMN_COUNT} values")
    sample_lines = lines[first_row_index : first_row_index + _SAMPLE_LINE_COUNT]
    has_decimal_comma = delimiter != "," and re.search(r"\d,\d", "\n".join(sample_lines))
    names = _find_column_names(preamble, delimiter, width)
    return TextTableLayout(
        preamble_line_count=first_row_index,
        delimiter=delimiter,
        column_names=[f"{name} ({index})" if names.count(name) > 1 else name for index, name in enumerate(names)],
        decimal_separator="," if has_decimal_comma else ".",
        time_unit=_find_time_unit_comment(preamble),
        sample_lines=sample_lines,
    )
