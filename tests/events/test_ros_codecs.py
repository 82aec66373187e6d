import numpy as np
import pytest

from eventssl import EventSSLError
from eventssl.events.ros_codecs import PACKET_DECODERS, EventPacket
from eventssl.events.stream import Events, FileReadDiagnostics
from tests.events.prophesee_writers import encode_packet_payload
from tests.events.writers import EVENTS


def decode_packets(encoding, payloads, is_big_endian=False):
    """Decode `payloads`, which are pairs of a time base in nanoseconds and an array of words."""
    packets = [EventPacket(encoding, base, is_big_endian, memoryview(words.tobytes())) for base, words in payloads]
    chunks = PACKET_DECODERS[encoding](packets, FileReadDiagnostics())
    return Events.from_event_chunks(chunks).to_structured_array().tolist()


@pytest.mark.parametrize("is_big_endian", [False, True])
@pytest.mark.parametrize("encoding", PACKET_DECODERS)
def test_packets_round_trip_with_a_time_base_each(encoding, is_big_endian):
    events = EVENTS.copy()
    events["t"] += 0 if encoding == "evt3" else 1_744_227_144_732_712
    payloads = [encode_packet_payload(encoding, part) for part in np.split(events, [1, 1, 100])]
    if is_big_endian and encoding != "libcaer":
        payloads = [(base, words.byteswap()) for base, words in payloads]
    assert decode_packets(encoding, payloads, is_big_endian) == events.tolist()


def test_libcaer_cmp_keeps_its_address_and_resets_its_time_between_packets():
    first = np.array([0x0001, 0x1002, 0x2007, 0x4810, 0x5081], "<u2")
    second = np.array([0x5002, 0x3003], "<u2")
    expected = [(7, 16, 4098, 1), (7, 23, 4098, 1), (7, 25, 9000, 1), (7, 3, 9000, 0)]
    assert decode_packets("libcaer_cmp", [(0, first), (9_000_000, second)]) == expected


def test_libcaer_unwraps_within_a_packet_but_not_at_a_late_event():
    words = np.array([[1, 2**31 - 5], [1, 2**31 - 6], [1, 3]], "<u4")
    assert [t for _, _, t, _ in decode_packets("libcaer", [(0, words)])] == [2**31 - 5, 2**31 - 6, 2**31 + 3]


def test_evt3_gap_between_packets_is_a_pause_across_the_wrap():
    payloads = [(0, np.array([0x8000 | time_high, 0, 0x2000], "<u2")) for time_high in (900, 100, 101)]
    assert [t >> 12 for _, _, t, _ in decode_packets("evt3", payloads)] == [900, 4196, 4197]


@pytest.mark.parametrize(("encoding", "cause"), [("libcaer_cmp", "unknown type 6"), ("mono", "ends within a word")])
def test_invalid_payload_is_rejected(encoding, cause):
    with pytest.raises(EventSSLError, match=cause):
        decode_packets(encoding, [(0, np.array([0x6000], "<u2"))])
