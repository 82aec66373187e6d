import struct

import pytest

from eventssl import EventSSLError
from eventssl.events.ecf import decode_ecf_chunk
from tests.events.prophesee_writers import ECF_LAYOUTS, encode_ecf_chunk, generate_run_events
from tests.factories import are_events_equal


@pytest.mark.parametrize("layout", ECF_LAYOUTS)
def test_chunk_round_trips_and_is_rejected_when_truncated(layout):
    events = generate_run_events()
    chunk = encode_ecf_chunk(events, layout)
    assert are_events_equal(decode_ecf_chunk(chunk), events)
    for byte_count in (0, 11, 100, len(chunk) - 1):
        with pytest.raises(EventSSLError, match="cut off"):
            decode_ecf_chunk(chunk[:byte_count])


def test_mask_bits_beyond_the_event_count_are_ignored():
    # Three events at t = 1000 + 0x123 in row 7. The mask of column 9 has the offsets 1, 3 and 5.
    chunk = struct.pack("<Iq4B2H2B", 3 << 2, 1000, 0xF3, 0xF2, 0xF1, 3, 7 << 5 | 3, 9 << 5 | 0b10101, 0x82, 0x01)
    assert decode_ecf_chunk(chunk).tolist() == [(9, 7, 1, 1291), (10, 7, 1, 1291), (12, 7, 0, 1291)]


@pytest.mark.parametrize(
    ("event_count", "time_codes", "cause"),
    [(1 << 20, b"", "limit is 65,535"), (2, b"\x03", "longer than the chunk"), (2, b"\xff" * 20, "60 bits")],
)
def test_invalid_chunk_is_rejected(event_count, time_codes, cause):
    with pytest.raises(EventSSLError, match=cause):
        decode_ecf_chunk(struct.pack("<Iq", event_count << 2, 0) + time_codes)
