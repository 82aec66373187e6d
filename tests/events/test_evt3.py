import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from eventssl.events.evt3 import decode_evt3_blocks
from eventssl.events.stream import Events, FileReadDiagnostics
from tests import factories
from tests.factories import are_events_equal, generate_events, write_file


def decode_words(words):
    """Decode one word at a time, and return the events and the dropped count."""
    diagnostics = FileReadDiagnostics()
    chunks = decode_evt3_blocks(np.array(words, np.uint16)[:, None, None], diagnostics)
    return Events.from_event_chunks(chunks).to_structured_array().tolist(), diagnostics.dropped_count


def test_events_before_the_first_time_row_and_vector_base_are_dropped_and_counted():
    before_time = [0x0003, 0x3000, 0x2001]
    before_row = [0x8002, 0x6005, 0x2002, 0x4003]
    before_vector_base = [0x0009, 0x5007, 0x2804]
    events, dropped_count = decode_words([*before_time, *before_row, *before_vector_base, 0x3820, 0x4001, 0x5002])
    assert events == [(4, 9, 8197, 1), (32, 9, 8197, 1), (45, 9, 8197, 1)]
    assert dropped_count == 1 + 3 + 3


def test_exposure_measurements_and_triggers_are_not_events():
    words = [0x8000, 0x0001, 0x2005, 0x1002, 0x2006, 0x3000, 0x4FFF, 0xA001, 0x0003, 0x2007]
    assert decode_words(words) == ([(5, 1, 0, 0), (7, 3, 0, 0)], 0)


def test_late_time_high_from_before_a_wrap_does_not_add_a_period():
    events, _ = decode_words([0x8FFF, 0x0001, 0x8000, 0x8FFF, 0x2001, 0x8000, 0x2002])
    assert [t for _, _, t, _ in events] == [4095 << 12, 4096 << 12]


def test_joined_recordings_are_rejected_and_not_read_as_a_wrap(tmp_path):
    words = factories.encode_evt3_words(generate_events(length_us=3_000_000))
    with pytest.raises(EventSSLError, match="jumps back"):
        read_events(write_file(tmp_path / "a.raw", factories.EVT3_HEADER + 2 * words))


def test_long_pauses_written_by_faery_round_trip(tmp_path):
    import faery

    events = generate_events(5)
    events["t"] = [0, 5, 9_000_000, 19_000_000, 60_000_000]
    faery.events_stream_from_array(factories.to_faery_events(events), (34, 34)).to_file(tmp_path / "a.raw")
    assert are_events_equal(read_events(tmp_path / "a.raw"), events)
