"""Decoder for ECF, the HDF5 filter with which Prophesee's Metavision compresses each chunk of events.

A chunk is little-endian. A uint32 holds the event count above two layout bits, and a uint64 the first timestamp. Runs
of equal timestamps follow, and then the addresses in one of three layouts:

    bit 1 set   y, x and p packed into 24 bits an event
    bit 0 set   runs of y; x and p packed into 12 bits an event
    neither     runs of y; x with a mask of the next five columns; runs of p
"""

import numba
import numpy as np
from numpy import ndarray

from .errors import InvalidFileError

ECF_FILTER_ID = 0x8ECF
ECF_EVENT_DTYPE = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
_MAX_EVENT_COUNT = 65535
_HEADER_BYTES = 12
_PACKED_ADDRESS_FLAG = 2
_PACKED_COLUMN_FLAG = 1


@numba.njit(cache=True, nogil=True, inline="always")
def _read_integer(data: ndarray, offset: int, byte_count: int) -> int:
    if offset + byte_count > len(data):
        raise InvalidFileError("an ECF chunk is cut off")
    value = 0
    for i in range(byte_count):
        value |= int(np.int64(data[offset + i]) << 8 * i)
    return value


@numba.njit(cache=True, nogil=True, inline="always")
def _fill_run(column: ndarray, start: int, length: int, value: int) -> int:
    """Write `length` copies of `value` from `start` on, and return the index after them."""
    if start + length > len(column):
        raise InvalidFileError("a run in an ECF chunk is longer than the chunk's event count")
    for i in range(start, start + length):
        column[i] = value
    return start + length


@numba.njit(cache=True, nogil=True)
def _decode_timestamps(data: ndarray, t: ndarray) -> int:
    """Fill `t`, and return the offset of the addresses.

    A byte holds a time step above a run length, in four bits each. A length of 15 means that a uint16 length follows.
    A step of 15 means that the byte holds the next four bits of a longer step, and no run.
    """
    time_us = _read_integer(data, 4, 8)
    offset = _HEADER_BYTES
    count = 0
    shift = 0
    while count < len(t):
        code = _read_integer(data, offset, 1)
        offset += 1
        length = code & 15
        if code >> 4 == 15:
            if shift > 56:
                raise InvalidFileError("a time step in an ECF chunk is longer than 60 bits")
            time_us += length << shift
            shift += 4
            continue
        if length == 15:
            length = _read_integer(data, offset, 2)
            offset += 2
        time_us += code >> 4
        shift = 0
        count = _fill_run(t, count, length, time_us)
    return offset


@numba.njit(cache=True, nogil=True)
def _decode_runs(data: ndarray, offset: int, column: ndarray, code_bytes: int, length_bits: int) -> int:
    """Fill `column` from codes that hold a value above a run length, and return the next offset.

    A length with all bits set means that a uint16 length follows.
    """
    length_mask = (1 << length_bits) - 1
    count = 0
    while count < len(column):
        code = _read_integer(data, offset, code_bytes)
        offset += code_bytes
        length = code & length_mask
        if length == length_mask:
            length = _read_integer(data, offset, 2)
            offset += 2
        count = _fill_run(column, count, length, code >> length_bits)
    return offset


@numba.njit(cache=True, nogil=True)
def _decode_masked_columns(data: ndarray, offset: int, x: ndarray) -> int:
    """Fill `x` from uint16 codes, and return the next offset. Bits 4 to 0 add events 1 to 5 columns to the right."""
    count = 0
    while count < len(x):
        code = _read_integer(data, offset, 2)
        offset += 2
        for distance in range(6):
            # The encoder may set bits of the last code for columns beyond the event count.
            if (code | 32) >> 5 - distance & 1 and count < len(x):
                x[count] = (code >> 5) + distance
                count += 1
    return offset


def _unpack_values(data: ndarray, offset: int, count: int, word_bytes: int) -> ndarray:
    """Return `count` values, of which every four are packed into three words of `word_bytes` bytes."""
    group_count = -(-count // 4)
    if offset + 3 * group_count * word_bytes > len(data):
        raise InvalidFileError("an ECF chunk is cut off")
    first, second, third = np.frombuffer(data, f"<u{word_bytes}", 3 * group_count, offset).reshape(-1, 3).T
    quarter_bits = 2 * word_bytes
    half_bits = 2 * quarter_bits
    value_bits = 3 * quarter_bits
    values = [
        first >> quarter_bits,
        first & (1 << quarter_bits) - 1 | second >> half_bits << quarter_bits,
        second & (1 << half_bits) - 1 | third >> value_bits << half_bits,
        third & (1 << value_bits) - 1,
    ]
    return np.stack(values, 1).ravel()[:count]


def decode_ecf_chunk(chunk: bytes) -> ndarray:
    """Return the events of one compressed chunk as an array of `ECF_EVENT_DTYPE`."""
    header = int.from_bytes(chunk[:4], "little")
    event_count = header >> 2
    if event_count > _MAX_EVENT_COUNT:
        raise InvalidFileError(f"an ECF chunk claims {event_count:,} events; the limit is {_MAX_EVENT_COUNT:,}")
    data = np.frombuffer(chunk, np.uint8)
    events = np.empty(event_count, ECF_EVENT_DTYPE)
    t = np.empty(event_count, np.int64)
    x, y, p = np.empty((3, event_count), np.uint16)
    offset = _decode_timestamps(data, t)
    if not header & _PACKED_ADDRESS_FLAG:
        offset = _decode_runs(data, offset, y, 2, 5)
    if header & (_PACKED_ADDRESS_FLAG | _PACKED_COLUMN_FLAG):
        addresses = _unpack_values(data, offset, event_count, 4 if header & _PACKED_ADDRESS_FLAG else 2)
        x = addresses >> 1 & 0x7FF
        p = addresses & 1
        if header & _PACKED_ADDRESS_FLAG:
            y = addresses >> 12 & 0x7FF
    else:
        offset = _decode_masked_columns(data, offset, x)
        _decode_runs(data, offset, p, 1, 7)
    for name, column in zip("xypt", (x, y, p, t), strict=True):
        events[name] = column
    return events
