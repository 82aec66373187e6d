"""Decoder for Prophesee's EVT2 and EVT2.1, in which a 32-bit word is an event or the high bits of the time.

EVT2.1 pairs each word with a 32-bit mask. Bit k of the mask is an event k pixels to the right of the word's own x.
"""

from collections.abc import Iterable, Iterator

import numba
import numpy as np
from numpy import ndarray

from .binary import peek_first_item
from .stream import Events, FileReadDiagnostics
from .time_high import TIME_HIGH, repair_time_high_words

# Word types, in the top four bits. Type 0 is an OFF event.
_ON_EVENT = 1
_TIME_HIGH_PERIOD = 1 << 28
_UNKNOWN_TIME = -1
_MAX_INITIAL_TIME_HIGH = 10_000 >> 6  # a first time word within 10 ms of 0 means that the clock started with the file


@numba.njit(cache=True, nogil=True)
def _decode_evt2_words(
    words: ndarray, masks: ndarray | None, time_high: int
) -> tuple[ndarray, ndarray, ndarray, ndarray, int, int]:
    """Decode one block of words.

    Args:
        words: uint32 [n].
        masks: uint32 [n] for EVT2.1, or None for EVT2.
        time_high: the unwrapped time before the block in units of 64 us, or `_UNKNOWN_TIME`.

    Returns:
        The columns x, y, t and p; `time_high` after the block; and the number of events dropped for an unknown time.
    """
    capacity = len(words)
    if masks is not None:
        for mask in masks:
            bits = np.int64(mask)
            while bits:
                capacity += 1
                bits &= bits - 1
    x = np.empty(capacity, np.int32)
    y = np.empty(capacity, np.int32)
    t = np.empty(capacity, np.int64)
    p = np.empty(capacity, np.int8)
    count = 0
    dropped_count = 0
    for i in range(len(words)):
        word = np.int64(words[i])
        word_type = word >> 28
        if word_type == TIME_HIGH:
            value = word & _TIME_HIGH_PERIOD - 1
            wrap_count = (time_high - value + _TIME_HIGH_PERIOD // 4) // _TIME_HIGH_PERIOD if time_high >= 0 else 0
            time_high = int(value + max(wrap_count, 0) * _TIME_HIGH_PERIOD)
        elif word_type <= _ON_EVENT:
            column = word >> 11 & 0x7FF
            bits = np.int64(1 if masks is None else masks[i])
            while bits:
                if bits & 1 and time_high < 0:
                    dropped_count += 1
                elif bits & 1:
                    x[count] = column
                    y[count] = word & 0x7FF
                    t[count] = time_high << 6 | word >> 22 & 63
                    p[count] = word_type
                    count += 1
                column += 1
                bits >>= 1
    return x[:count], y[:count], t[:count], p[:count], time_high, dropped_count


def _infer_initial_time_high(words: ndarray) -> int:
    """Return 0 if the clock started with the file, or `_UNKNOWN_TIME` if the file was cut from a running stream."""
    time_words = words[words >> 28 == TIME_HIGH]
    if not len(time_words) or time_words[0] % _TIME_HIGH_PERIOD <= _MAX_INITIAL_TIME_HIGH:
        return 0
    return _UNKNOWN_TIME


def infer_evt21_word_field(records: ndarray) -> int:
    """Return the field of uint32 `records` [n, 2] that holds the word: the one with TIME_HIGH beside an empty mask."""
    counts = ((records >> 28 == TIME_HIGH) & (records[:, ::-1] == 0)).sum(0)
    return 0 if counts[0] > counts[1] else 1


def decode_evt2_blocks(
    blocks: Iterable[ndarray], diagnostics: FileReadDiagnostics, word_field: int = 0
) -> Iterator[Events]:
    """Decode successive blocks of records.

    Args:
        blocks: uint32 arrays [n, 1] for EVT2, or [n, 2] for EVT2.1.
        diagnostics: counts the events whose time is unknown.
        word_field: the field that holds the word. In EVT2.1, the other holds the mask.
    """
    first_block, blocks = peek_first_item(blocks)
    if first_block is None:
        return
    time_high = _infer_initial_time_high(first_block[:, word_field])
    for records in repair_time_high_words(blocks, tick_bits=6, word_field=word_field):
        masks = records[:, 1 - word_field] if records.shape[1] == 2 else None
        x, y, t, p, time_high, dropped_count = _decode_evt2_words(records[:, word_field], masks, time_high)
        diagnostics.dropped_count += dropped_count
        yield Events(x, y, t, p)
