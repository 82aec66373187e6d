"""Decoder for Prophesee's EVT3, in which each 16-bit word changes the decoder's state or emits events.

faery decodes EVT3 too, but its clock stalls when the time's high word skips a value as it wraps, as after a pause.
"""

from collections.abc import Iterable, Iterator

import numba
import numpy as np
from numpy import ndarray

from .stream import Events, FileReadDiagnostics
from .time_high import TIME_HIGH, repair_time_high_words

# Word types, in the top four bits.
_ROW = 0
_EXPOSURE_ROW = 1  # the addresses that follow are exposure measurements
_COLUMN = 2
_VECTOR_BASE = 3
_VECTOR_12 = 4
_VECTOR_8 = 5
_TIME_LOW = 6
_TIME_HIGH_PERIOD = 1 << 12
_MAX_LATE_TICKS = 16  # a TIME_HIGH value from this many ticks before a wrap may arrive after it
# State values that no address or time has.
_UNKNOWN = -(1 << 62)
_IN_EXPOSURE_ROW = -1


@numba.njit(cache=True, nogil=True)
def _decode_evt3_words(
    words: ndarray, state: ndarray, min_wrap_ticks: int
) -> tuple[ndarray, ndarray, ndarray, ndarray, int]:
    """Decode one block of words.

    Args:
        words: uint16 [n].
        state: int64 [5], updated in place: the time's unwrapped high part, its low 12 bits, the current row, and the
            next x and the polarity of vector words.
        min_wrap_ticks: as in `decode_evt3_blocks`.

    Returns:
        The columns x, y, t and p, and the number of events dropped for an unknown time or address.
    """
    time_high, time_low, row, vector_x, vector_polarity = state
    capacity = 0
    for word in words:
        capacity += (word >> 12 == _COLUMN) + 12 * (_VECTOR_12 <= word >> 12 <= _VECTOR_8)
    x = np.empty(capacity, np.int32)
    y = np.empty(capacity, np.int32)
    t = np.empty(capacity, np.int64)
    p = np.empty(capacity, np.int8)
    count = np.int64(0)
    dropped_count = np.int64(0)
    for word in words:
        word_type = np.int64(word) >> 12
        value = np.int64(word) & 0xFFF
        if word_type == _COLUMN:
            if row < 0:
                dropped_count += row == _UNKNOWN
                continue
            x[count] = value & 0x7FF
            y[count] = row
            t[count] = time_high << 12 | time_low
            p[count] = value >> 11
            count += 1
        elif _VECTOR_12 <= word_type <= _VECTOR_8:
            bit_count = 12 if word_type == _VECTOR_12 else 8
            if row < 0 or vector_x < 0:
                for bit in range(bit_count if row != _IN_EXPOSURE_ROW else 0):
                    dropped_count += value >> bit & 1
                vector_x += bit_count
                continue
            for bit in range(bit_count):
                # To avoid a branch, always write the event, and keep it only if its bit is set.
                x[count] = vector_x
                y[count] = row
                t[count] = time_high << 12 | time_low
                p[count] = vector_polarity
                count += value >> bit & 1
                vector_x += 1
        elif word_type == TIME_HIGH:
            step = value - (time_high & _TIME_HIGH_PERIOD - 1)
            if time_high == _UNKNOWN:
                step = value - time_high
            elif step <= -min_wrap_ticks:
                step += _TIME_HIGH_PERIOD
            elif step >= _TIME_HIGH_PERIOD - _MAX_LATE_TICKS and time_high >= _TIME_HIGH_PERIOD:
                step -= _TIME_HIGH_PERIOD
            if step:
                time_high += step
                time_low = 0
        elif time_high == _UNKNOWN:  # As in OpenEB, no word before the first TIME_HIGH sets any state.
            continue
        elif word_type == _ROW:
            row = value & 0x7FF
        elif word_type == _TIME_LOW:
            time_low = value
        elif word_type == _VECTOR_BASE:
            vector_x = value & 0x7FF
            vector_polarity = value >> 11
        elif word_type == _EXPOSURE_ROW:
            row = _IN_EXPOSURE_ROW
    state[:] = time_high, time_low, row, vector_x, vector_polarity
    return x[:count], y[:count], t[:count], p[:count], int(dropped_count)


def decode_evt3_blocks(
    blocks: Iterable[ndarray], diagnostics: FileReadDiagnostics, min_wrap_ticks: int = _TIME_HIGH_PERIOD // 2
) -> Iterator[Events]:
    """Decode successive blocks of words, from a file or from ROS packets.

    Args:
        blocks: uint16 arrays [n, 1].
        diagnostics: counts the events that precede the first time, row or vector base.
        min_wrap_ticks: the smallest decrease of TIME_HIGH that is a wrap and not a step back. The default is OpenEB's.
    """
    state = np.array([_UNKNOWN, 0, _UNKNOWN, _UNKNOWN, 0])
    for words in repair_time_high_words(blocks, tick_bits=12):
        x, y, t, p, dropped_count = _decode_evt3_words(words.ravel(), state, min_wrap_ticks)
        diagnostics.dropped_count += dropped_count
        yield Events(x, y, t, p)
