"""The text, the header and the cells of a label table, as people and spreadsheets save it."""

import csv
import io
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...errors import EventSSLError
from ...events.dialect import detect_delimiter, open_as_utf8_text
from .spelling import normalize_unicode_and_strip

MAX_TABLE_BYTES = 64 << 20
_MAX_CELL_COUNT = 20_000_000  # after short rows are padded
_MAX_COLUMN_COUNT = 20_000
_MAX_TITLE_LINE_COUNT = 50
_MAX_HEADER_SEARCH_LENGTH = 1 << 18  # characters
CellsByLine = dict[int, list[str]]  # the cells of each data row, by its line number from 1


class TableHeader(NamedTuple):
    line_index: int  # from 0
    delimiter: str
    cells: list[str]


def read_text_head(path: Path, max_length: int) -> str:
    """Return up to `max_length` characters of any file. Invalid bytes are replaced; an unreadable file is empty."""
    with suppress(OSError), open_as_utf8_text(path.open("rb")) as text:
        return text.read(max_length)
    return ""


def read_table_text(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> str:
    """Return the text of `path`, or raise an `EventSSLError` if it is unreadable, too large or not UTF-8."""
    try:
        if path.stat().st_size > max_bytes:
            raise EventSSLError(f"{path}: it is larger than the limit of {max_bytes >> 20} MiB for labels and splits")
        with open_as_utf8_text(path.open("rb"), "strict") as file:
            return file.read()
    except UnicodeDecodeError:
        raise EventSSLError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise EventSSLError(f"{path}: {error.strerror}") from None


def find_table_header(text: str, is_header: Callable[[list[str]], bool]) -> TableHeader | None:
    """Return the first row of `text` whose cells satisfy `is_header`. Title rows may precede it."""
    lines = io.StringIO(text[:_MAX_HEADER_SEARCH_LENGTH]).readlines()
    for line_index, line in enumerate(lines[:_MAX_TITLE_LINE_COUNT]):
        delimiter = detect_delimiter(line)
        with suppress(csv.Error):
            cells = next(csv.reader(lines[line_index:], delimiter=delimiter, skipinitialspace=True))
            if delimiter != " " and 1 < len(cells) <= _MAX_COLUMN_COUNT and is_header(cells):
                return TableHeader(line_index, delimiter, cells)
    return None


def require_cell_count_within_limit(path: Path, row_count: int, column_count: int) -> None:
    if row_count * column_count > _MAX_CELL_COUNT:
        raise EventSSLError(f"{path}: it has more than the limit of {_MAX_CELL_COUNT:,} cells")


def split_table_into_cells(path: Path, text: str, header: TableHeader) -> CellsByLine:
    """Return the data rows of the `text` of `path`, each padded to the length of `header`."""
    lines = islice(io.StringIO(text), header.line_index, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    rows: CellsByLine = {}
    try:
        for cells in reader:
            if "".join(cells[len(header.cells) :]).strip():
                raise csv.Error(
                    f"it has more values than the header has columns; quote those that hold {header.delimiter!r}"
                )
            if "".join(cells).strip() and cells != header.cells and not cells[0].startswith("# "):
                padding = [""] * (len(header.cells) - len(cells))
                rows[header.line_index + reader.line_num] = [*map(normalize_unicode_and_strip, cells), *padding]
                require_cell_count_within_limit(path, len(rows), len(header.cells))
    except csv.Error as error:
        raise EventSSLError(f"{path}, line {header.line_index + reader.line_num}: {error}") from None
    return rows
