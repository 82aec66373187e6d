import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from eventssl.events.read import open_events
from eventssl.events.stream import ReadingSettings
from tests.events.writers import EVENTS, encode_aedat3_packet
from tests.factories import are_events_equal, encode_aedat3, generate_events, write_file

HEADER = b"#!AER-DAT3.1\r\n#Source 1: DAVIS240C\r\n#Source 2: DVS128\r\n#!END-HEADER\r\n"


def test_aedat3_matches_spikingjelly(tmp_path):
    from spikingjelly.datasets.utils import load_aedat_v3

    path = write_file(tmp_path / "a.aedat", encode_aedat3(generate_events()))
    assert all(np.array_equal(read_events(path)[name], column) for name, column in load_aedat_v3(path).items())


def test_each_source_is_a_camera_with_its_own_sensor(tmp_path):
    second_events = generate_events()
    content = HEADER + encode_aedat3_packet(EVENTS, 1) + encode_aedat3_packet(second_events, 2)
    path = write_file(tmp_path / "a.aedat", content)
    for name, events, size in (("camera1", EVENTS, (240, 180)), ("camera2", second_events, (128, 128))):
        assert are_events_equal(read_events(path, select=name), events)
        assert open_events(str(path), ReadingSettings(select=name)).sensor_size == size


def test_compressed_packet_is_not_skipped(tmp_path):
    content = HEADER + encode_aedat3_packet(EVENTS, 1) + encode_aedat3_packet(EVENTS, 1, 0x8001)
    with pytest.raises(EventSSLError, match="compressed packets"):
        read_events(write_file(tmp_path / "a.aedat", content))
