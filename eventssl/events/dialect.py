"""The encoding and the delimiter of text tables. Event tables and label tables are both read through this module."""

import csv
import io
from functools import lru_cache
from typing import BinaryIO, Literal

_DELIMITERS = ",;\t|"
_MAX_SAMPLE_LENGTH = 1000  # characters; the time of the sniffer's search for quotes is quadratic in this length


def open_as_utf8_text(file: BinaryIO, errors: Literal["strict", "replace"] = "replace") -> io.TextIOWrapper:
    """Decode `file` as UTF-8, with or without a byte-order mark, and translate every line ending to a line feed.

    Args:
        file: a binary file. Closing the result closes it.
        errors: "strict" raises `UnicodeDecodeError` for an invalid byte, and "replace" decodes it as U+FFFD.
    """
    return io.TextIOWrapper(file, "utf-8-sig", errors)


@lru_cache(64)
def detect_delimiter(row: str) -> str:
    """Return the comma, semicolon, tab or vertical bar that separates the cells of `row`, or else a space.

    Args:
        row: one line of a table. `csv.Sniffer` requires the same cell count in all lines of its sample, which
            does not hold for a table with title rows or omitted trailing cells.
    """
    sniffer = csv.Sniffer()
    sniffer.preferred = []  # The most frequent delimiter is chosen, even if the row also contains a comma.
    try:
        return sniffer.sniff(row[:_MAX_SAMPLE_LENGTH], _DELIMITERS).delimiter
    except csv.Error:
        return " "
