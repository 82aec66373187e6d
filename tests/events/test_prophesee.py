import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from eventssl.events.read import open_events
from eventssl.events.stream import ReadingSettings
from tests import factories
from tests.factories import are_events_equal, encode_evt2_words, generate_events, to_faery_events, write_file


@pytest.mark.parametrize("version", ["evt2", "evt3"])
def test_raw_file_written_by_faery_round_trips(tmp_path, version):
    import faery

    # The events are dense, so that EVT3 packs them into vector words.
    events = np.sort(generate_events(20_000, 40, 3, 200), order=["t", "y", "p", "x"])
    events = events[np.diff(events["x"], prepend=-1) != 0]
    faery.events_stream_from_array(to_faery_events(events), (40, 3)).to_file(tmp_path / "a.raw", version=version)
    assert are_events_equal(read_events(tmp_path / "a.raw"), events)


@pytest.mark.parametrize(
    ("header", "endianness"),
    [
        ("% format EVT21;endianness=little\n% system_ID 49", "little"),
        ("% format EVT21;endianness=legacy", "legacy"),
        ("% evt 2.1\n% system_ID 49", "legacy"),
        ("% evt 2.1\n% system_ID 64", "little"),
        ("% evt 2.1\n% integrator_name Other\n% system_ID 49", "little"),
        ("% evt 2.1", "legacy"),
    ],
)
def test_evt21_masks_decode_in_both_word_orders(tmp_path, header, endianness):
    words = [(8 << 28 | 5, 0), (1 << 28 | 3 << 22 | 64 << 11 | 9, 1 | 4 | 1 << 31), (10 << 28, 1), (4 << 22 | 7, 2)]
    body = np.array(words, "<u4")[:, :: 1 if endianness == "legacy" else -1].tobytes()
    path = write_file(tmp_path / "a.raw", f"{header}\n% end\n".encode() + body)
    assert read_events(path).tolist() == [(64, 9, 323, 1), (66, 9, 323, 1), (95, 9, 323, 1), (1, 7, 324, 0)]


def test_evt2_drops_events_before_the_first_time_word_and_unwraps_the_clock(tmp_path, small_chunks):
    events = generate_events(1000)
    events["t"] += 2**34 - 100_000
    words = encode_evt2_words(events)
    body = np.concatenate([words[:7, 1], words[7:].ravel()]).astype("<u4").tobytes()
    assert are_events_equal(read_events(write_file(tmp_path / "a.raw", b"% evt 2.0\n% end\n" + body)), events[7:])


@pytest.mark.parametrize(
    ("header", "version", "expected_size"),
    [
        ("% system_ID 21", 2, (640, 480)),
        ("% system_ID 40", 3, (640, 480)),
        ("% integrator_name Prophesee\n% system_ID 49", 3, (1280, 720)),
        ("% evt 2.0\n% sub_system_ID 21\n% system_ID 0x31", 2, (1280, 720)),
        ("% evt 2.0\n% format EVT3;width=320;height=320\n% system_ID 21", 3, (320, 320)),
        ("% evt 3.0\n% camera_integrator_name Other\n% system_ID 49", 3, None),
        ("% evt 3.0\n% system_ID 999", 3, None),
    ],
)
def test_system_id_gives_what_the_header_does_not_state(tmp_path, header, version, expected_size):
    events = generate_events(50, 300, 200)
    body = encode_evt2_words(events).astype("<u4").tobytes() if version == 2 else factories.encode_evt3_words(events)
    path = write_file(tmp_path / "a.raw", f"{header}\n% end\n".encode() + body)
    assert open_events(str(path), ReadingSettings()).sensor_size == expected_size
    assert are_events_equal(read_events(path), events)


def test_system_id_gives_no_sensor_that_is_smaller_than_the_events(tmp_path):
    body = encode_evt2_words(generate_events(50, 1280, 720)).astype("<u4").tobytes()
    path = write_file(tmp_path / "a.raw", b"% system_ID 21\n% end\n" + body)
    assert open_events(str(path), ReadingSettings()).sensor_size is None


def test_format_of_frames_is_not_decoded_as_the_systems_event_format(tmp_path):
    with pytest.raises(EventSSLError, match="format is HISTO3D"):
        read_events(write_file(tmp_path / "a.raw", b"% format HISTO3D;width=9\n% system_ID 49\n% end\n" + bytes(8)))
