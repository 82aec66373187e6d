import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from eventssl.errors import Parameter
from eventssl.events.read import open_events
from eventssl.events.stream import ReadingSettings
from tests.events.writers import encode_aedat2_addresses
from tests.factories import are_events_equal, generate_events, write_file

# From the event extractors of jAER's chip classes: the sensor size, and the address of (x, y, p).
CHIPS = {
    "DVS128": ((128, 128), lambda x, y, p: (127 - y) << 8 | (127 - x) << 1 | 1 - p),
    "DVS640": ((640, 480), lambda x, y, p: (479 - y) << 11 | (639 - x) << 1 | p),
    "Davis128": ((128, 128), lambda x, y, p: (127 - y) << 22 | (127 - x) << 12 | p << 11),
    "DVS240": ((240, 180), lambda x, y, p: (179 - y) << 22 | (239 - x) << 12 | p << 11),
    "Davis346blue": ((346, 260), lambda x, y, p: (259 - y) << 22 | (345 - x) << 12 | p << 11),
    "DVXplorer": ((640, 480), lambda x, y, p: y << 22 | x << 12 | p << 11),
}


def write_chip_file(path, chip, header_chip, extra_bits=0, count=2000):
    """Write events in the addresses of `chip` under a header that names `header_chip`, and return them."""
    size, encode_addresses = CHIPS[chip]
    events = generate_events(count, *size)
    addresses = encode_addresses(events["x"], events["y"], events["p"].astype(int)) | extra_bits
    write_file(path, encode_aedat2_addresses(addresses, events["t"], header_chip))
    return events


@pytest.mark.parametrize("chip", CHIPS)
def test_named_chip_gives_layout_and_sensor(tmp_path, chip):
    path = tmp_path / "a.aedat"
    events = write_chip_file(path, chip, chip)
    assert are_events_equal(read_events(path), events)
    assert open_events(str(path), ReadingSettings()).sensor_size == CHIPS[chip][0]


@pytest.mark.parametrize(("chip", "sensor"), [("DVS640", None), ("DVS640", "640x480"), ("Davis128", "128x128")])
def test_layout_is_inferred_without_chip_name(tmp_path, chip, sensor):
    events = write_chip_file(tmp_path / "a.aedat", chip, None)
    assert are_events_equal(read_events(tmp_path / "a.aedat", sensor=sensor), events)


def test_unknown_chip_is_not_assumed_to_be_a_dvs128(tmp_path):
    events = write_chip_file(tmp_path / "a.aedat", "DVS128", "CochleaAMS1c")
    with pytest.raises(EventSSLError, match=r"CochleaAMS1c.*sensor='128x128'"):
        read_events(tmp_path / "a.aedat")
    assert are_events_equal(read_events(tmp_path / "a.aedat", sensor="128x128"), events)


def test_sensor_smaller_than_the_addresses_is_rejected(tmp_path):
    write_chip_file(tmp_path / "a.aedat", "Davis346blue", None)
    with pytest.raises(EventSSLError, match=r"outside the sensor.*`sensor`"):
        read_events(tmp_path / "a.aedat", sensor="240x180")


@pytest.mark.parametrize(
    ("chip", "header_chip", "shift", "names"),
    [
        ("Davis346blue", "Davis346blue", 0, ["camera0", "camera1", "camera2", "camera3"]),
        ("Davis346blue", "MultiDAVIS346BCameraChip", 0, ["camera0", "camera1"]),
        ("Davis346blue", None, 0, ["camera0", "camera1"]),
        ("DVS128", "MultiDVS128CameraChip", 24, ["camera0", "camera1", "camera2"]),
        ("DVS128", None, 24, ["camera0", "camera1"]),
        ("DVS128", "DVS128StereoPair", 15, ["left", "right"]),
        ("DVS128", None, 15, ["left", "right"]),
    ],
)
def test_multiplexed_cameras_are_recordings_of_one_group(tmp_path, chip, header_chip, shift, names):
    path = tmp_path / "a.aedat"
    camera_indices = np.arange(2000) % len(names)
    events = write_chip_file(path, chip, header_chip, camera_indices << shift)
    for index, name in enumerate(names):
        assert are_events_equal(read_events(path, select=name, sensor=CHIPS[chip][0]), events[camera_indices == index])
    recordings = load_dataset(tmp_path, DataSettings()).recordings
    assert [recording.name for recording in recordings] == [f"a.aedat::{name}" for name in names]
    assert len({recording.group for recording in recordings} - {None}) == 1


def test_adc_bits_and_a_few_bit_errors_are_not_cameras(tmp_path):
    for extra_bits in (np.arange(2000) % 1024, np.arange(2000) % 500 == 0):
        events = write_chip_file(tmp_path / "a.aedat", "DVS240", "DVS240", extra_bits)
        assert are_events_equal(read_events(tmp_path / "a.aedat"), events)


def test_second_camera_between_the_sampled_blocks_is_not_merged(tmp_path):
    write_chip_file(tmp_path / "a.aedat", "DVS240", "DVS240", np.arange(64_000) // 1000 == 2, count=64_000)
    with pytest.raises(EventSSLError, match="second camera"):
        read_events(tmp_path / "a.aedat")


def test_davis_addresses_are_mirrored_as_in_jaer_and_non_events_are_skipped(tmp_path):
    words = [[3 << 22 | 10 << 12 | 1 << 11, 5], [1 << 31 | 7 << 12, 6], [1 << 10, 7]]
    content = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346B\r\n" + np.array(words, ">u4").tobytes()
    assert read_events(write_file(tmp_path / "a.aedat", content)).tolist() == [(335, 256, 5, 1)]


def test_davis_file_without_chip_name_requires_sensor(tmp_path):
    events = generate_events(width=346, height=260)
    addresses = (259 - events["y"]) << 22 | (345 - events["x"]) << 12 | events["p"] << 11
    records = np.stack([addresses, events["t"]], 1).astype(">u4")
    path = write_file(tmp_path / "a.aedat2", b"#!AER-DAT2.0\r\n" + records.tobytes())
    with pytest.raises(EventSSLError, match="sensor=") as raised:
        read_events(path)
    assert raised.value.parameters == (Parameter("sensor", "346x260"),)
    assert are_events_equal(read_events(path, sensor=(346, 260)), events)


def test_real_davis_file_without_chip_name_reads_with_sensor(field_directory):
    path = field_directory / "no_chip_davis240.aedat"
    with pytest.raises(EventSSLError, match="sensor="):
        read_events(path)
    events = read_events(path, sensor="240x180")
    assert (len(events), events["p"].sum(), np.ptp(events["t"])) == (16_000, 8_000, 4_950_000)
    assert (events["x"].min(), events["x"].max(), events["y"].min(), events["y"].max()) == (70, 209, 10, 149)
