"""Helpers for the formats that consist of a text header followed by fixed-size records."""

import os
import re
from collections.abc import Iterable, Iterator
from io import BufferedReader
from itertools import chain
from typing import TypeVar

import numba
import numpy as np
from numpy import ndarray

from .errors import InvalidFileError
from .stream import CHUNK_EVENTS

_MAX_HEADER_BYTES = 16 << 20
_MAX_LATENESS_US = 1_000_000  # how long after a counter wraps an event from before the wrap may still arrive
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_HEADER_TERMINATORS = (b"% end", b"#!END-HEADER", b"#End Of ASCII Header")
_Item = TypeVar("_Item")


def peek_first_item(items: Iterable[_Item]) -> tuple[_Item | None, Iterator[_Item]]:
    """Return the first of `items`, or None if there is none, and an iterator over all of them."""
    iterator = iter(items)
    first_item = next(iterator, None)
    return first_item, iterator if first_item is None else chain([first_item], iterator)


def _is_text_line(line: bytes, file: BufferedReader) -> bool:
    """Return whether `line`, which has just been read from `file`, is text and not the start of a binary record."""
    # A line that is shorter than a record may be a record that contains a newline, so check the record's other bytes.
    is_ambiguous = len(line) < 8 and line[1:2] not in b" \r"
    checked_bytes = line + file.peek(8)[:7] if is_ambiguous else line
    return line.endswith(b"\n") and not _CONTROL_CHARACTER.search(checked_bytes)


def read_text_header_lines(file: BufferedReader, prefix: bytes) -> str:
    """Read the text lines that start with the byte `prefix`, and leave `file` at the first record."""
    lines = []
    while True:
        line = file.read(1)
        if line == prefix:
            line += file.readline(1 << 16)
        if not line.startswith(prefix) or not _is_text_line(line, file):
            file.seek(-len(line), os.SEEK_CUR)
            break
        lines.append(line)
        if line.rstrip() in _HEADER_TERMINATORS:
            break
        if len(lines) % 64 == 0 and file.tell() > _MAX_HEADER_BYTES:
            raise InvalidFileError(f"its header is longer than {_MAX_HEADER_BYTES >> 20} MiB")
    return b"".join(lines).decode("latin-1")


def read_binary_record_chunks(file: BufferedReader, dtype: str, field_count: int) -> Iterator[ndarray]:
    """Yield the rest of `file` as read-only arrays [records, field_count] of at most `CHUNK_EVENTS` records."""
    record_bytes = np.dtype(dtype).itemsize * field_count
    total_bytes = os.fstat(file.fileno()).st_size - file.tell()
    partial_bytes = total_bytes % record_bytes
    if partial_bytes:
        raise InvalidFileError(f"it is cut off: the last record has {partial_bytes} of its {record_bytes} bytes")
    chunk_bytes = CHUNK_EVENTS * record_bytes
    for offset in range(0, total_bytes, chunk_bytes):
        yield np.frombuffer(file.read(min(chunk_bytes, total_bytes - offset)), dtype).reshape(-1, field_count)


@numba.njit(cache=True, nogil=True)
def _unwrap_timestamp_counter(t: ndarray, period: int, previous_t: int, offset: int) -> None:
    """Add a multiple of `period` to each counter value in `t` (int64, modified in place), starting with `offset`."""
    for i in range(len(t)):
        step = t[i] + offset - previous_t
        if step < -period * 3 // 4:
            offset += period
        elif step > period - _MAX_LATENESS_US and offset:  # a late event from before the wrap
            offset -= period
        t[i] = previous_t = t[i] + offset


class TimestampUnwrapper:
    """Converts a hardware counter that wraps after `bit_count` bits to int64 timestamps, across successive chunks."""

    def __init__(self, bit_count: int) -> None:
        self._period = 1 << bit_count
        self._previous_t = 0
        self._offset = 0

    def __call__(self, ticks: ndarray) -> ndarray:
        t = ticks.astype(np.int64)
        _unwrap_timestamp_counter(t, self._period, self._previous_t, self._offset)
        if len(t):
            self._previous_t = int(t[-1])
            self._offset = int(t[-1]) - int(ticks[-1])
        return t
