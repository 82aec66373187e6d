"""Decoders for the encodings of event_camera_codecs, which fill the `events` field of a ROS `EventPacket`."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numba
import numpy as np
from numpy import ndarray

from . import evt3
from .errors import InvalidFileError
from .stream import Events, FileReadDiagnostics

TRIGGER_ENCODING = "trigger"  # external triggers, which are not contrast events
# A bag can be paused or lose packets, so event_camera_codecs takes all but a small decrease of TIME_HIGH as a wrap.
_MIN_EVT3_WRAP_TICKS = 11
_LIBCAER_PERIOD_US = 1 << 31
# The word types of libcaer_cmp, in the top four bits.
_TIME_HIGH = 0
_TIME_LOW = 1
_COLUMN = 2
_ROW = 3
_VECTOR_BASE = 4
_VECTOR_8 = 5


class EventPacket(NamedTuple):
    encoding: str
    time_base_ns: int
    is_big_endian: bool
    payload: memoryview

    def read_words(self, word_bytes: int) -> ndarray:
        """Return the payload as a new array of unsigned integers in native byte order."""
        if len(self.payload) % word_bytes:
            raise InvalidFileError(f"a {self.encoding} packet has {len(self.payload)} bytes, and ends within a word")
        byte_order = ">" if self.is_big_endian else "<"
        return np.frombuffer(self.payload, f"{byte_order}u{word_bytes}").astype(f"u{word_bytes}")


def _decode_evt3_packets(packets: Iterable[EventPacket], diagnostics: FileReadDiagnostics) -> Iterator[Events]:
    blocks = (packet.read_words(2)[:, None] for packet in packets)
    return evt3.decode_evt3_blocks(blocks, diagnostics, _MIN_EVT3_WRAP_TICKS)


def _decode_mono_packets(packets: Iterable[EventPacket], diagnostics: FileReadDiagnostics) -> Iterator[Events]:
    """Each event is a uint64: nanoseconds since the time base in bits 0-31, x in 32-47, y in 48-62, and p in 63."""
    for packet in packets:
        words = packet.read_words(8)
        base_us, remainder_ns = divmod(packet.time_base_ns, 1000)
        t = base_us + ((words & 0xFFFFFFFF) + remainder_ns) // 1000
        yield Events.from_xytp_columns(words >> 32 & 0xFFFF, words >> 48 & 0x7FFF, t, words >> 63)


def _decode_libcaer_packets(packets: Iterable[EventPacket], diagnostics: FileReadDiagnostics) -> Iterator[Events]:
    """Each event is libcaer's polarity event, which is little-endian on every host: an address, then a 31-bit time."""
    for packet in packets:
        words = packet._replace(is_big_endian=False).read_words(8)
        ticks = (words >> 32).astype(np.int64)
        # The time base includes the wraps before the packet, but not one within it.
        has_wrapped = ticks < ticks[:1] - _LIBCAER_PERIOD_US // 2
        t = packet.time_base_ns // 1000 + ticks + _LIBCAER_PERIOD_US * has_wrapped
        yield Events.from_xytp_columns(words >> 17 & 0x7FFF, words >> 2 & 0x7FFF, t, words >> 1 & 1)


@numba.njit(cache=True, nogil=True)
def _decode_libcaer_cmp_words(words: ndarray, base_us: int, state: ndarray) -> tuple[ndarray, ...]:
    """Decode one packet into the columns x, y, t and p. The time restarts from `base_us` in each packet.

    Args:
        words: uint16 [n], with no type above `_VECTOR_8`.
        base_us: the packet's time base.
        state: int64 [3], updated in place: the current column, and the next y and the polarity of vector words.
    """
    column, vector_y, vector_polarity = state
    capacity = 0
    for word in words:
        capacity += (word >> 12 == _ROW) + 8 * (word >> 12 == _VECTOR_8)
    x = np.empty(capacity, np.int32)
    y = np.empty(capacity, np.int32)
    t = np.empty(capacity, np.int64)
    p = np.empty(capacity, np.int8)
    count = np.int64(0)
    time_high = np.int64(0)
    time_low = np.int64(0)
    for word in words:
        word_type = np.int64(word) >> 12
        value = np.int64(word) & 0xFFF
        if word_type == _TIME_HIGH:
            time_high = value
        elif word_type == _TIME_LOW:
            time_low = value
        elif word_type == _COLUMN:
            column = value & 0x7FF
        elif word_type == _VECTOR_BASE:
            vector_y = value & 0x7FF
            vector_polarity = value >> 11
        elif word_type == _ROW:
            x[count] = column
            y[count] = value & 0x7FF
            t[count] = base_us + (time_high << 12 | time_low)
            p[count] = value >> 11
            count += 1
        else:
            for bit in range(8):
                x[count] = column
                y[count] = vector_y
                t[count] = base_us + (time_high << 12 | time_low)
                p[count] = vector_polarity
                count += value >> bit & 1
                vector_y += 1
    state[:] = column, vector_y, vector_polarity
    return x[:count], y[:count], t[:count], p[:count]


def _decode_libcaer_cmp_packets(packets: Iterable[EventPacket], diagnostics: FileReadDiagnostics) -> Iterator[Events]:
    state = np.zeros(3, np.int64)
    for packet in packets:
        words = packet.read_words(2)
        max_word_type = words.max(initial=0) >> 12
        if max_word_type > _VECTOR_8:
            raise InvalidFileError(f"a libcaer_cmp packet has a word of the unknown type {max_word_type}")
        yield Events(*_decode_libcaer_cmp_words(words, packet.time_base_ns // 1000, state))


# For each encoding, a function that decodes all packets of one topic.
PACKET_DECODERS: dict[str, Callable[[Iterable[EventPacket], FileReadDiagnostics], Iterator[Events]]] = {
    "evt3": _decode_evt3_packets,
    "libcaer": _decode_libcaer_packets,
    "libcaer_cmp": _decode_libcaer_cmp_packets,
    "mono": _decode_mono_packets,
}
