"""Reader for ATIS `.bin` (N-MNIST, N-Caltech101) and SLAYER's `.bs2`: five bytes for each event, and no header."""

from collections.abc import Iterator
from io import BufferedReader

import numpy as np

from .binary import TimestampUnwrapper, read_binary_record_chunks
from .errors import UnrecognisedFormatError
from .stream import Events, EventStream, ReadingSettings

_RECORD_BYTES = 5
_TIME_BITS = 23
_OVERFLOW_MARKER_Y = 240  # a record with this y is not an event: it adds 2^13 us to every later timestamp
_CHECKED_RECORD_COUNT = 64


def _check_atis_format(file: BufferedReader) -> None:
    """Reject a file whose first timestamps often decrease. With no header, nothing else identifies ATIS records."""
    checked_bytes = _CHECKED_RECORD_COUNT * _RECORD_BYTES
    high_bytes = np.frombuffer(file.peek(checked_bytes)[2:checked_bytes:_RECORD_BYTES], np.int8)
    seconds = high_bytes >> 4 & 7  # the top three bits of the time, in units of 2^20 us
    if np.count_nonzero(seconds[1:] < seconds[:-1] - 1) > _CHECKED_RECORD_COUNT // 16:
        raise UnrecognisedFormatError(
            "it is not in the ATIS format that its suffix implies. If it is Prophesee data without a header, "
            "name it .raw and put a first line such as `% evt 2.0` before it"
        )


def _decode_atis_records(file: BufferedReader) -> Iterator[Events]:
    unwrap_counter = TimestampUnwrapper(_TIME_BITS)
    overflow_count = 0
    for records in read_binary_record_chunks(file, "u1", _RECORD_BYTES):
        x, y, high_byte, middle_byte, low_byte = records.T.astype(np.int32, order="C")
        events = Events.from_xytp_columns(x, y, (high_byte & 127) << 16 | middle_byte << 8 | low_byte, high_byte >> 7)
        is_marker = y == _OVERFLOW_MARKER_Y
        if overflow_count or is_marker.any():
            overflow_counts = overflow_count + np.cumsum(is_marker)
            events = events._replace(t=events.t + (overflow_counts << 13)).select_rows(~is_marker)
            overflow_count = int(overflow_counts[-1])
        yield events._replace(t=unwrap_counter(events.t & (1 << _TIME_BITS) - 1))


def read_atis(file: BufferedReader, reading: ReadingSettings) -> EventStream:
    _check_atis_format(file)
    return EventStream(_decode_atis_records(file))
